//! Ages, lists of paths and one-line summaries.

use std::collections::BTreeMap;

use snapkeep::jiff::Timestamp;
use snapkeep::report::{Collected, CopiedHistory, PathReason, RepairReport, SnapshotInfo, Verified};
use snapkeep::text::{count, escape, size, some_of};
use snapkeep::{Label, RelPath};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY + DAY / 4;
const MONTH: i64 = YEAR / 12;

/// How many bytes of a value are shown as text. Nobody reads more than this on a terminal.
const MAX_SHOWN_VALUE: usize = 64 << 10;

/// "3 days ago", in the largest unit of which there are at least two.
pub(crate) fn age(then: Timestamp) -> String {
    let seconds = Timestamp::now().as_second().saturating_sub(then.as_second());
    for (unit, name) in [(YEAR, "year"), (MONTH, "month"), (DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")] {
        if seconds >= 2 * unit {
            return format!("{} ago", count(seconds / unit, name));
        }
    }
    if seconds < -MINUTE { "in the future" } else { "just now" }.to_owned()
}

pub(crate) fn overdue(source: &Label, latest: Option<&SnapshotInfo>) -> String {
    match latest {
        Some(latest) => format!("{source} is overdue: its latest snapshot is dated {}", age(latest.created)),
        None => format!("{source} is overdue: it has no snapshot"),
    }
}

/// A snapshot's name, for a table's cell.
pub(crate) fn name_of(snapshot: &SnapshotInfo) -> String {
    snapshot.name.as_ref().map(Label::to_string).unwrap_or_default()
}

pub(crate) fn tags_of(snapshot: &SnapshotInfo) -> String {
    snapshot.tags.iter().map(Label::as_str).collect::<Vec<_>>().join(",")
}

/// "v1, v2, v3 and 4 more".
pub(crate) fn some_versions(numbers: &[u64]) -> String {
    some_of(&numbers.iter().map(|number| format!("v{number}")).collect::<Vec<_>>())
}

pub(crate) fn history_of(snapshot: &SnapshotInfo, this_host: Option<&Label>) -> String {
    history_name(&snapshot.source, &snapshot.host, this_host)
}

/// `NAME` for one of this host's histories, and `NAME@HOST` for another's.
pub(crate) fn history_name(source: &Label, host: &Label, this_host: Option<&Label>) -> String {
    if Some(host) == this_host { source.to_string() } else { format!("{source}@{host}") }
}

/// A heading, then a line for each reason with the first few paths that it applies to. Without paths, it is nothing.
pub(crate) fn by_reason(heading: &str, paths: &[PathReason]) -> Vec<String> {
    grouped(heading, paths.iter().map(|one| (&one.path, one.reason.as_str())))
}

/// The paths that each reason applies to.
pub(crate) fn paths_by_reason<'a>(
    paths: impl Iterator<Item = (&'a RelPath, &'a str)>,
) -> BTreeMap<&'a str, Vec<&'a RelPath>> {
    let mut groups: BTreeMap<&str, Vec<&RelPath>> = BTreeMap::new();
    for (path, reason) in paths {
        groups.entry(reason).or_default().push(path);
    }
    groups
}

pub(crate) fn grouped<'a>(heading: &str, paths: impl Iterator<Item = (&'a RelPath, &'a str)>) -> Vec<String> {
    let groups = paths_by_reason(paths);
    if groups.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("{heading}:")];
    for (reason, paths) in groups {
        lines.push(format!("  {}: {}", escape(reason), some_of(&paths)));
    }
    lines
}

/// A line for each path.
pub(crate) fn each_with_reason(paths: &[PathReason]) -> Vec<String> {
    paths.iter().map(|one| format!("{}: {}", one.path, escape(&one.reason))).collect()
}

pub(crate) fn namesakes_note(namesakes: &[String]) -> Option<String> {
    if namesakes.is_empty() {
        return None;
    }
    Some(format!("Other hosts have this name too: {}", namesakes.join(", ")))
}

/// The value of a settings file's key, or `absent` if it has none.
pub(crate) fn key_value(value: Option<&str>, absent: &str) -> String {
    let Some(value) = value else { return absent.to_owned() };
    if value.len() <= MAX_SHOWN_VALUE {
        return escape(value);
    }
    let start = &value[..value.floor_char_boundary(MAX_SHOWN_VALUE)];
    format!("{}... ({} in all; --json has the whole value)", escape(start), size(value.len() as u64))
}

/// "Pushed pi@laptop v4 to v6: 3 snapshots, 1.20 MB added".
pub(crate) fn copy_summary(verb: &str, copied: &CopiedHistory) -> String {
    let CopiedHistory { source, host, snapshots, bytes, .. } = copied;
    let versions = match snapshots.as_slice() {
        [] => return format!("{source}@{host} is up to date"),
        [only] => format!("v{only}"),
        [first, .., last] => format!("v{first} to v{last}"),
    };
    format!("{verb} {source}@{host} {versions}: {}, {} added", count(snapshots.len(), "snapshot"), size(*bytes))
}

/// "Freed 1.20 MB: 3 files deleted, 1 pack rewritten".
pub(crate) fn gc_summary(verb: &str, collected: &Collected) -> String {
    let deleted = count(collected.deleted_files, "file");
    let repacked = count(collected.repacked_packs, "pack");
    format!("{verb} {}: {deleted} deleted, {repacked} rewritten", size(collected.freed_bytes))
}

/// A line for each damaged file, then for each snapshot that is affected.
pub(crate) fn damage_lines(verified: &Verified) -> Vec<String> {
    let files = verified.damaged_files.iter().map(ToString::to_string);
    files.chain(verified.affected.iter().map(ToString::to_string)).collect()
}

/// A line for each thing that a repair found, and for each that it did.
pub(crate) fn repair_lines(report: &RepairReport) -> Vec<String> {
    let mut lines: Vec<String> = report.damaged_files.iter().map(|damaged| format!("Found that {damaged}")).collect();
    if report.recovered_objects > 0 {
        lines.push(format!("Recovered {} from this store's own files", count(report.recovered_objects, "object")));
    }
    if report.fetched_objects > 0 {
        lines.push(format!("Recovered {} from the other store", count(report.fetched_objects, "object")));
    }
    for snapshot in &report.salvaged {
        lines.push(format!("Salvaged {snapshot}"));
    }
    for snapshot in &report.withheld {
        lines.push(format!("Did not salvage {snapshot}, as it holds a path that a rewrite took out"));
    }
    for rewrite in &report.redone_rewrites {
        lines.push(format!("Redid a rewrite that the log had no record of: {rewrite}"));
    }
    if report.protected_packs > 0 {
        lines.push(format!("Added parity for {}", count(report.protected_packs, "pack")));
    }
    lines
}

/// What a source's manifest does not know of, and therefore leaves out.
pub(crate) fn undeclared_line(source: &Label, paths: &[RelPath]) -> String {
    format!("Source {source} leaves out what its rules do not declare: {}", some_of(paths))
}
