//! Where the agents that have a built-in profile keep their state on this machine.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::links::real_path;
use super::sources::Sources;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::format::Label;
use crate::manifest::{Manifest, profile};
use crate::root::UsualRoot;

/// A built-in profile, and its usual root here.
pub(crate) struct ProfileRoot {
    pub profile: &'static str,
    pub root: PathBuf,
}

/// Where a manifest's program keeps its state here: where its own variable says, or else in its usual place.
pub(crate) fn usual_root(context: &Context, manifest: &Manifest) -> Option<PathBuf> {
    let root = UsualRoot::of(manifest).locate(&context.places.home, |name| context.variables.get(name))?;
    Some(context.places.resolve(std::path::absolute(root).ok()?))
}

/// Of two profiles with one root, the preferred comes first.
pub(crate) fn usual_roots(context: &Context) -> Vec<ProfileRoot> {
    let mut roots = Vec::new();
    for profile in profile::names() {
        if let Ok(manifest) = profile::load(profile)
            && let Some(root) = usual_root(context, &manifest)
        {
            roots.push(ProfileRoot { profile, root });
        }
    }
    roots
}

/// The name and the profile under which a directory or a file that is no source yet would become one.
pub(crate) fn name_for_directory(context: &Context, dir: &Path) -> Result<(Label, Option<&'static str>)> {
    let real = real_path(dir);
    let last_name = dir.file_name().or(real.file_name()).map_or("root".into(), |name| name.to_string_lossy());
    let name = match Label::closest_to(&last_name, usize::MAX) {
        Some(name) => name,
        None => "files".parse()?,
    };
    if Sources::new(context).contains(&name) {
        return Err(Error::new(ErrorKind::Conflict, format!("the name {name} belongs to another directory"))
            .with_path(dir)
            .with_remedy(Remedy::AddSourceUnderOwnName { dir: dir.to_owned() }));
    }
    let mut roots = usual_roots(context);
    roots.retain(|usual| profile::is_implied_for_directories(usual.profile));
    if let Some(usual) = roots.iter().find(|usual| real_path(&usual.root) == real) {
        return Ok((name, Some(usual.profile)));
    }
    // `~/.pi` would be named `pi` and keep everything, where the user expects the `pi` profile of `~/.pi/agent`.
    let namesake = roots.into_iter().find(|usual| usual.profile == name.as_str());
    if let Some(ProfileRoot { root, .. }) = namesake
        && real_path(&root).starts_with(&real)
    {
        let message =
            format!("{} would be saved whole, credentials too, under the name of the {name} profile", escape_path(dir));
        return Err(Error::new(ErrorKind::Conflict, message)
            .with_path(dir)
            .with_remedy(Remedy::SaveProfileRoot { name: name.to_string(), root }));
    }
    Ok((name, None))
}

/// The agents that are installed here and are no sources yet.
pub(crate) fn installed_agents(context: &Context) -> Vec<ProfileRoot> {
    let mut found: Vec<ProfileRoot> = Vec::new();
    for usual in usual_roots(context) {
        if usual.root.is_dir() && !found.iter().any(|other| usual.root.starts_with(&other.root)) {
            found.push(usual);
        }
    }
    found.retain(|usual| Sources::new(context).with_root(&usual.root).is_none());
    found
}
