//! The names in the two levels above the snapshots, for one state of the store. No name comes twice in a directory.

use std::collections::BTreeMap;

use crate::config::short_project_name;
use crate::format::store::{Listing, State, Version};
use crate::format::{HistoryId, Label};
use crate::snapshot::{SourceRef, is_config_history, latest};

/// Enough of its id to tell one salvaged snapshot from another.
const ID_DIGITS: usize = 12;

/// What a name stands for.
pub(super) enum Named<T> {
    Directory(T),
    /// A symbolic link to another name in the same directory.
    Link(String),
}

pub(super) type Names<T> = BTreeMap<String, Named<T>>;

/// A directory for each history that has snapshots. A bare name means what it does to the other verbs: this host's
/// history or else, as a link, the only other host's. A project is also linked under its own name, if that is unique.
pub(super) fn sources<'a>(state: &'a State, host: &Label, only: Option<&SourceRef>) -> Names<&'a HistoryId> {
    let mut names = Names::new();
    let mut projects: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (id, history) in &state.histories {
        if history.snapshots.is_empty() || !is_shown(id, only) {
            continue;
        }
        let bare = id.name.to_string();
        let has_bare_name = SourceRef::from(id.name.clone()).resolve(state, host).is_ok_and(|meant| meant == *id);
        let name = if has_bare_name && id.host == *host { bare.clone() } else { id.to_string() };
        if has_bare_name && id.host != *host {
            names.insert(bare, Named::Link(name.clone()));
        }
        if state.project(id).is_some() {
            projects.entry(short_project_name(id)).or_default().push(name.clone());
        }
        names.insert(name, Named::Directory(id));
    }
    for (short_name, namesakes) in projects {
        if let [only] = namesakes.as_slice() {
            names.entry(short_name.to_owned()).or_insert(Named::Link(only.clone()));
        }
    }
    names
}

/// snapkeep's own saved config is shown only if it is asked for, as in a list.
fn is_shown(id: &HistoryId, only: Option<&SourceRef>) -> bool {
    match only {
        Some(source) => source.on(&id.host) == *id,
        None => !is_config_history(id),
    }
}

/// A directory for each snapshot, and links for `latest` and for names. A version wins over a name that looks like it.
pub(super) fn snapshots(listings: &[Listing]) -> Names<&Listing> {
    let mut names = Names::new();
    for listing in listings {
        names.insert(directory_name(listing), Named::Directory(listing));
    }
    if let Some(listing) = latest(listings) {
        names.insert("latest".to_owned(), Named::Link(directory_name(listing)));
    }
    for listing in listings {
        if let Some(name) = &listing.name {
            names.entry(name.to_string()).or_insert(Named::Link(directory_name(listing)));
        }
    }
    names
}

fn directory_name(listing: &Listing) -> String {
    match listing.version {
        Version::Salvaged => format!("salvaged-{:.ID_DIGITS$}", listing.id),
        Version::Saved(_) | Version::Safety(_) => listing.version_text(),
    }
}
