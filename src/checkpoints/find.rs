//! Which project a directory means.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::without_dots;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::config::{Context, Project, Sources, Stores, Subject, link_target, real_path};
use crate::format::store::State;
use crate::root::GIT;
use crate::snapshot::SourceRef;
use crate::store::Store;

/// The store of checkpoints, unless none has been taken yet.
pub(super) fn open_store(context: &Context) -> Result<Option<Store>> {
    Stores::new(&context.about(Subject::Checkpoints)).main_if_any()
}

/// That store's state, which is empty if there is none.
pub(super) fn current_state(context: &Context) -> Result<Arc<State>> {
    Ok(open_store(context)?.map(|store| store.state()).unwrap_or_default())
}

/// The directory's path with its links followed. It need not exist, even if it is the working directory.
pub(super) fn real_directory(context: &Context, typed: &Path) -> Result<PathBuf> {
    let absolute = match (std::path::absolute(typed), context.variables.get("PWD")) {
        (Ok(absolute), _) => absolute,
        (Err(_), Some(last_known)) => Path::new(last_known).join(typed),
        (Err(cause), None) => return Err(Error::io("find", typed, &cause)),
    };
    Ok(without_dots(&real_path(&link_target(&absolute))))
}

pub(super) fn is_work_tree(dir: &Path) -> bool {
    let git = dir.join(GIT);
    git.is_file() || git.join("HEAD").exists()
}

/// The root of the project that a checkpoint in `dir` would be of.
pub(crate) fn project_of(context: &Context, dir: &Path) -> Result<PathBuf> {
    let state = current_state(context)?;
    Ok(project_to_save(context, &state, dir)?.root)
}

/// The project that a checkpoint in `dir` is of: the enclosing work tree, or else the directory.
pub(super) fn project_to_save(context: &Context, state: &State, typed: &Path) -> Result<Project> {
    let dir = real_directory(context, typed)?;
    if let Some(project) = enclosing_work_tree(context, state, &dir)? {
        return Ok(project);
    }
    if is_too_wide(context, &dir) {
        let message = format!("{} is a home directory or holds one, so it gets no checkpoints", escape_path(&dir));
        return Err(Error::new(ErrorKind::Refused, message)
            .with_path(&dir)
            .with_hint("work in a project's directory, or add this one to `allow` under [checkpoints] in the config"));
    }
    if !std::fs::metadata(&dir).at("open", &dir)?.is_dir() {
        return Err(Error::new(ErrorKind::Usage, format!("{} is not a directory", escape_path(&dir))).with_path(&dir));
    }
    Project::new(&dir, &dir)
}

/// The nearest directory at or above `dir` that is a work tree, or was one at some checkpoint.
fn enclosing_work_tree(context: &Context, state: &State, dir: &Path) -> Result<Option<Project>> {
    // A repository of dotfiles does not make the whole home one project.
    for ancestor in dir.ancestors().take_while(|ancestor| !is_too_wide(context, ancestor)) {
        let project = Project::new(ancestor, dir)?;
        if is_work_tree(ancestor) || state.project(&project.history).is_some_and(|root| root.is_work_tree) {
            return Ok(Some(project));
        }
    }
    Ok(None)
}

fn is_too_wide(context: &Context, dir: &Path) -> bool {
    let Context { places, config, .. } = context;
    let homes = Path::new("/home");
    let is_a_home = dir == Path::new("/root") || dir == homes || dir.parent() == Some(homes);
    (is_a_home || real_path(&places.home).starts_with(dir))
        && !config.checkpoints.allow.iter().any(|allowed| real_path(&places.resolve(allowed)) == dir)
}

/// The project of `dir`, if it has checkpoints: the enclosing work tree, or else the nearest directory that has some.
/// One outside that work tree never counts, since its checkpoints may be from before the tree was there.
pub(super) fn project_with_checkpoints(context: &Context, state: &State, dir: &Path) -> Result<Option<Project>> {
    let has_checkpoints = |project: &Project| !state.snapshots(&project.history).is_empty();
    let work_tree = enclosing_work_tree(context, state, dir)?;
    if work_tree.as_ref().is_some_and(has_checkpoints) {
        return Ok(work_tree);
    }
    for ancestor in dir.ancestors().take_while(|ancestor| work_tree.as_ref().is_none_or(|tree| tree.root != *ancestor))
    {
        let project = Project::new(ancestor, dir)?;
        if has_checkpoints(&project) {
            return Ok(Some(project));
        }
    }
    Ok(None)
}

pub(super) fn no_checkpoints(dir: &Path) -> Error {
    Error::new(ErrorKind::NotFound, format!("{} has no checkpoints", escape_path(dir)))
        .with_path(dir)
        .with_remedy(Remedy::TakeCheckpoint)
}

/// What a user means by a word that may be a source's name or a directory. They are told if it is a directory.
pub(crate) fn locate(context: &Context, typed: &Path) -> Result<(Subject, SourceRef)> {
    let text = typed.to_string_lossy();
    let named = text.parse::<SourceRef>();
    if let Ok(source) = &named
        && (Sources::new(context).contains(&source.name)
            || !typed.is_dir() && !context.places.checkpoint_store().exists())
    {
        return Ok((Subject::Sources, source.clone()));
    }
    if typed.is_file()
        && let Ok(file) = std::path::absolute(typed)
        && let Some(name) = Sources::new(context).of_file(&file)
    {
        return Ok((Subject::Sources, name.into()));
    }
    let meaning = match (meaning_of_directory(context, typed), named) {
        (Ok(Some(meaning)), Err(_)) => meaning,
        (Ok(Some(meaning)), Ok(source)) if !may_be_in_main_store(context, &source) => meaning,
        (_, Ok(source)) => return Ok((Subject::Sources, source)),
        (Err(error), Err(_)) => return Err(error),
        (Ok(None), Err(error)) if !typed.is_dir() => {
            return Err(error.with_hint("give the name of a source, or a directory"));
        }
        (Ok(None), Err(_)) => {
            let dir = real_directory(context, typed)?;
            let message = format!("{} has no checkpoints, and is the root of no source", escape_path(&dir));
            return Err(Error::new(ErrorKind::NotFound, message).with_path(dir).with_remedy(Remedy::TakeCheckpoint));
        }
    };
    let which = match &meaning {
        (Subject::Project(project), _) => format!("the checkpoints of {}", escape_path(&project.root)),
        (_, source) => format!("the snapshots of the source {source}"),
    };
    context.note(Topic::Project, format!("Using {which}."));
    Ok(meaning)
}

/// Its own checkpoints, or else its source, or else, if it exists, the checkpoints of a project around it.
fn meaning_of_directory(context: &Context, typed: &Path) -> Result<Option<(Subject, SourceRef)>> {
    let dir = real_directory(context, typed)?;
    let state = current_state(context)?;
    let project =
        project_with_checkpoints(context, &state, &dir)?.filter(|project| typed.is_dir() || project.root == dir);
    if project.as_ref().is_none_or(|project| project.root != dir)
        && let Some(name) = Sources::new(context).with_root(&dir)
    {
        return Ok(Some((Subject::Sources, name.into())));
    }
    Ok(project.map(|project| (Subject::Project(project.clone()), project.history.name.into())))
}

/// Another host's source, or one that was removed, has snapshots under its name and no place in the config.
fn may_be_in_main_store(context: &Context, source: &SourceRef) -> bool {
    let without_asking = Context { prompt: None, ..context.clone() };
    match Stores::new(&without_asking).main_if_any() {
        Ok(Some(store)) => store.state().histories.keys().any(|history| history.name == source.name),
        Ok(None) => false,
        Err(_) => true,
    }
}
