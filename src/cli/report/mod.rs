//! What more than one command shows, in words and in JSON.

pub(super) mod created;
pub(super) mod entry;
mod fold;
pub(super) mod keys;
pub(super) mod plan;
pub(super) mod source;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::base::text::{count, escape, size, some_of};
use crate::format::{Label, SourceId, Time};
use crate::maintain::{Collected, Verified};
use crate::manifest::LeftOut;
use crate::snapshot::other_hosts;
use crate::store::{Listing, State, Version};
use crate::transfer::Sent;

pub(super) fn snapshot_json(source: &SourceId, listing: &Listing) -> Value {
    let (kind, version) = match listing.version {
        Version::Saved(number) => ("snapshot", Some(number)),
        Version::Safety(number) => ("safety", Some(number)),
        Version::Salvaged => ("salvaged", None),
    };
    json!({
        "source": source.name,
        "host": source.host,
        "version": version,
        "kind": kind,
        "name": listing.name,
        "created": listing.created.timestamp(),
        "id": listing.id.to_string(),
        "files": listing.files,
        "bytes": listing.bytes,
        "added_bytes": listing.added_bytes,
        "gaps": listing.gaps,
    })
}

pub(super) fn verified_json(verified: &Verified) -> Value {
    let mut document = json!(verified);
    document["sound"] = verified.is_sound().into();
    document
}

/// "3 days ago".
pub(super) fn age(then: Time, now: Timestamp) -> String {
    const UNITS: [(i64, &str); 5] =
        [(31_557_600, "year"), (2_629_800, "month"), (86_400, "day"), (3600, "hour"), (60, "minute")];
    let seconds = now.as_second().saturating_sub(then.seconds);
    match UNITS.into_iter().find(|(unit, _)| seconds >= 2 * unit) {
        Some((unit, name)) => format!("{} ago", count(seconds / unit, name)),
        None if seconds < -60 => "in the future".to_owned(),
        None => "just now".to_owned(),
    }
}

pub(super) fn overdue(source: &Label, latest: Option<&Listing>, now: Timestamp) -> String {
    match latest {
        Some(latest) => format!("{source} is overdue: its latest snapshot is dated {}", age(latest.created, now)),
        None => format!("{source} is overdue: it has no snapshot"),
    }
}

/// A heading, then a line for each reason with the first few paths that it applies to.
pub(super) fn by_reason(heading: &str, paths: &[LeftOut]) -> Vec<String> {
    let mut groups: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for LeftOut { path, reason } in paths {
        groups.entry(reason.as_str()).or_default().push(path.to_string());
    }
    let lines = groups.iter().map(|(reason, paths)| format!("  {}: {}", escape(reason), some_of(paths)));
    (!paths.is_empty()).then(|| format!("{heading}:")).into_iter().chain(lines).collect()
}

/// Points to other hosts' histories of a source's name.
pub(super) fn others_note(state: &State, source: &SourceId) -> Option<String> {
    let others: Vec<String> = other_hosts(state, source).iter().map(ToString::to_string).collect();
    (!others.is_empty()).then(|| format!("Other hosts have this name too: {}", others.join(", ")))
}

/// "Pushed pi@laptop v4 to v6: 3 snapshots, 1.20 MB added".
pub(super) fn sent_summary(verb: &str, sent: &Sent) -> String {
    let Sent { source, host, snapshots, bytes } = sent;
    let versions = match snapshots.as_slice() {
        [] => return format!("{source}@{host} is up to date"),
        [only] => format!("v{only}"),
        [first, .., last] => format!("v{first} to v{last}"),
    };
    format!("{verb} {source}@{host} {versions}: {}, {} added", count(snapshots.len(), "snapshot"), size(*bytes))
}

/// "Freed 1.20 MB: 3 files deleted, 1 pack rewritten".
pub(super) fn gc_summary(verb: &str, collected: &Collected) -> String {
    let (deleted, repacked) = (count(collected.deleted_files, "file"), count(collected.repacked_packs, "pack"));
    format!("{verb} {}: {deleted} deleted, {repacked} rewritten", size(collected.freed_bytes))
}
