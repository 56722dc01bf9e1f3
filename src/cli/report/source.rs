//! A source: where it is, and what it keeps.

use std::path::Path;

use crate::base::text::{escape, escape_path};
use crate::config::{Source, SourceConfig};

pub(crate) fn rules_of(config: &SourceConfig) -> String {
    match (&config.profile, &config.manifest) {
        (Some(profile), _) => format!("profile {}", escape(profile)),
        (_, Some(manifest)) => format!("manifest {}", escape_path(manifest)),
        _ if config.exclude.is_empty() && config.exclude_file.is_empty() => "everything".to_owned(),
        _ => "everything but its excludes".to_owned(),
    }
}

pub(crate) fn place_of(root: &Path, config: &SourceConfig) -> String {
    config.via.iter().fold(escape_path(root), |root, via| format!("{root} via `{}`", escape(via)))
}

pub(crate) fn added(source: &Source) -> String {
    let by = if source.config.profile.is_some() || source.config.manifest.is_some() { "by" } else { "keeping" };
    format!(
        "Added source {}: {}, {by} {}.",
        source.name,
        place_of(&source.root, &source.config),
        rules_of(&source.config)
    )
}
