//! A source: where it is, and what it keeps.

use snapkeep::report::SourceInfo;
use snapkeep::text::{escape, escape_path};

pub(crate) fn rules_of(source: &SourceInfo) -> String {
    match (&source.profile, &source.manifest) {
        (Some(profile), _) => format!("profile {}", escape(profile)),
        (_, Some(manifest)) => format!("manifest {}", escape_path(manifest)),
        _ if source.exclude.is_empty() && source.exclude_files.is_empty() => "everything".to_owned(),
        _ => "everything but its excludes".to_owned(),
    }
}

pub(crate) fn place_of(source: &SourceInfo) -> String {
    match (&source.root, &source.via) {
        (Some(root), Some(via)) => format!("{} via `{}`", escape_path(root), escape(via)),
        (Some(root), None) => escape_path(root),
        (None, _) => String::new(),
    }
}

pub(crate) fn added(source: &SourceInfo) -> String {
    let by = if source.profile.is_some() || source.manifest.is_some() { "by" } else { "keeping" };
    format!("Added source {}: {}, {by} {}.", source.name, place_of(source), rules_of(source))
}
