//! A source: where it is, and what it keeps.

use std::path::Path;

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
    let Some(root) = &source.root else { return String::new() };
    let mut places = places_in(root, &source.files);
    for other in &source.roots {
        places.extend(places_in(&other.root, &other.files));
    }
    match &source.via {
        Some(via) => format!("{} via `{}`", places.join(", "), escape(via)),
        None => places.join(", "),
    }
}

fn places_in(root: &Path, files: &[String]) -> Vec<String> {
    if files.is_empty() {
        return vec![escape_path(root)];
    }
    files.iter().map(|file| escape_path(&root.join(file))).collect()
}

/// "pi: /home/ann/.pi/agent, by profile pi".
pub(crate) fn described(source: &SourceInfo) -> String {
    let by = if source.profile.is_some() || source.manifest.is_some() { "by" } else { "keeping" };
    format!("{}: {}, {by} {}", source.name, place_of(source), rules_of(source))
}

pub(crate) fn added(source: &SourceInfo) -> String {
    format!("Added source {}.", described(source))
}
