//! What is to be saved: a source of the config, or a directory or a profile that becomes one.

use std::path::{Path, PathBuf};

use super::options::ExcludeOptions;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::config::{Context, NewSource, Registry, Source, SourceConfig, Sources, name_for_directory};
use crate::format::Label;
use crate::manifest::profile;
use crate::snapshot::SourceRef;

/// What a create saves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CreateTarget {
    /// A source of the config. With a host, the snapshot is filed under that host.
    Source(SourceRef),
    /// A directory, or a single file. If it is no source's root, it becomes a source once it has been saved, under its own name, and
    /// with the built-in profile whose usual root it is.
    Directory(PathBuf),
    /// What a user typed. It is a source's name, or else a directory or a file, or else the name of a built-in profile.
    Typed(PathBuf),
}

pub(super) struct FoundTarget {
    pub source: Source,
    /// What has to be added to the config, if the source is a new one.
    pub new: Option<NewSource>,
    /// The host to file the snapshot under, if not this one.
    pub host: Option<Label>,
}

pub(super) fn find_target(context: &Context, target: &CreateTarget, excludes: &ExcludeOptions) -> Result<FoundTarget> {
    let excludes = excludes.to_config(context)?;
    match target {
        CreateTarget::Source(source) => known_source(context, source, &excludes),
        CreateTarget::Directory(dir) => directory(context, dir, excludes),
        CreateTarget::Typed(typed) => guess(context, typed, excludes),
    }
}

/// The source of the config that a target stands for, if any. Nothing of it is loaded.
pub(super) fn configured_name(context: &Context, target: &CreateTarget) -> Option<Label> {
    let sources = Sources::new(context);
    let (named, path) = match target {
        CreateTarget::Source(source) => (Some(source.clone()), None),
        CreateTarget::Directory(path) => (None, Some(path)),
        CreateTarget::Typed(typed) => (typed.to_str().and_then(|text| text.parse::<SourceRef>().ok()), Some(typed)),
    };
    if let Some(named) = named.filter(|named| context.config.sources.contains_key(&named.name)) {
        return Some(named.name);
    }
    let path = std::path::absolute(path?).ok()?;
    if path.is_file() { sources.of_file(&path) } else { sources.with_root(&path) }
}

fn guess(context: &Context, typed: &Path, excludes: SourceConfig) -> Result<FoundTarget> {
    let sources = Sources::new(context);
    let Some(named) = typed.to_str().and_then(|text| text.parse::<SourceRef>().ok()) else {
        return directory(context, typed, excludes);
    };
    if sources.contains(&named.name) {
        let found = known_source(context, &named, &excludes)?;
        warn_of_namesake_directory(context, typed, &found.source);
        Ok(found)
    } else if typed.exists() {
        directory(context, typed, excludes)
    } else if named.host.is_none() && profile::text(named.name.as_str()).is_ok() {
        new_source(context, &named.name, SourceConfig { profile: Some(named.name.to_string()), ..excludes })
    } else {
        Err(sources.not_found(&named.name))
    }
}

/// The user may have meant a directory of that name in the working directory, which would go unsaved.
fn warn_of_namesake_directory(context: &Context, typed: &Path, source: &Source) {
    if let Ok(dir) = std::fs::canonicalize(typed)
        && dir.is_dir()
        && dir != source.root
        && Sources::new(context).with_root(&dir).is_none()
    {
        let Source { name, root, .. } = source;
        let message = format!("{name} means the source at {}, and not the directory ./{name}", escape_path(root));
        context.warn(Topic::Source, message);
    }
}

fn known_source(context: &Context, named: &SourceRef, excludes: &SourceConfig) -> Result<FoundTarget> {
    let source = Registry::new(context).narrowed(&named.name, excludes)?;
    Ok(FoundTarget { source, new: None, host: named.host.clone() })
}

fn directory(context: &Context, typed: &Path, excludes: SourceConfig) -> Result<FoundTarget> {
    let kind = std::fs::metadata(typed).at("open", typed)?.file_type();
    if !kind.is_dir() && !kind.is_file() {
        let message = format!("{} is neither a directory nor a regular file", escape_path(typed));
        return Err(Error::new(ErrorKind::Usage, message).with_path(typed).with_remedy(Remedy::SaveStream));
    }
    let dir = std::path::absolute(typed).at("find", typed)?;
    if let Some(name) = configured_name(context, &CreateTarget::Directory(dir.clone())) {
        return known_source(context, &name.into(), &excludes);
    }
    let (name, profile) = name_for_directory(context, &dir)?;
    new_source(context, &name, SourceConfig { root: Some(dir), profile: profile.map(String::from), ..excludes })
}

fn new_source(context: &Context, name: &Label, config: SourceConfig) -> Result<FoundTarget> {
    let new = NewSource::from(config);
    let source = Registry::new(context).draft(name, &new)?;
    std::fs::metadata(&source.root).at("open", &source.root)?;
    Ok(FoundTarget { source, new: Some(new), host: None })
}
