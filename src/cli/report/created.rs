//! A snapshot that has just been made, by `snapshot create`, `import` or `backup-all`.

use serde_json::{Value, json};

use super::{by_reason, snapshot_json};
use crate::base::path::RelPath;
use crate::base::text::{count, escape, size};
use crate::capture::Problem;
use crate::config::Source;
use crate::manifest::{LeftOut, Reason};
use crate::ops::Created;

/// "Saved pi v3: 12 files, 1.20 MB, 3.10 kB added".
pub(crate) fn summary(created: &Created) -> String {
    let (source, listing) = (&created.snapshot.source.name, &created.snapshot.listing);
    let name = listing.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let items =
        if created.items.is_empty() { String::new() } else { format!("{}, ", count(created.items.len(), "item")) };
    let (files, bytes, added) = (count(listing.files, "file"), size(listing.bytes), size(listing.added_bytes));
    format!("Saved {source} {}{name}: {items}{files}, {bytes}, {added} added", listing.version)
}

/// What the rules left out and why, with what the manifest has to say about that.
pub(crate) fn account(source: &Source, left_out: &[LeftOut]) -> Vec<String> {
    let rules = source.compiled.rules();
    let undeclared = left_out.iter().any(|one| one.reason == Reason::Undeclared);
    let remarks = rules.hint.iter().filter(|_| undeclared).chain(&rules.note).map(escape);
    by_reason("Left out", left_out).into_iter().chain(remarks).collect()
}

fn in_words(problem: &Problem) -> String {
    match problem {
        Problem::Unreadable(reason) => format!("not saved: {}", escape(reason)),
        Problem::Busy => "not saved: the database never held still for a consistent copy; if its program runs \
                          on the far side of a mount, reach the root there with --via"
            .to_owned(),
        Problem::Moving => "not saved: it was moved or removed at every look".to_owned(),
        Problem::Replaced => "was replaced at every look, so what had this name before may not be saved".to_owned(),
        Problem::MayBeTorn => "is locked by a writer that keeps no journal on disk, so what was saved may hold \
                               part of a transaction"
            .to_owned(),
        Problem::NoAttributes(reason) => format!("its extended attributes were not saved: {}", escape(reason)),
        Problem::Unsteady => "kept changing while it was read, so what was saved may be a mixture".to_owned(),
        Problem::Vanished => "vanished before it could be read".to_owned(),
        Problem::NotADatabase(reason) => {
            format!("has SQLite's header but is no sound database, and was saved as it lay ({})", escape(reason))
        }
        Problem::RejectedKey(key) => {
            format!("the key {} was left out, as its value is not an accepted one", escape(key))
        }
    }
}

pub(crate) fn warnings(created: &Created) -> Vec<String> {
    let problems = created.problems.iter().map(|(path, problem)| format!("{path}: {}", in_words(problem)));
    problems.chain(created.snapshot.record.outside.iter().cloned()).collect()
}

pub(crate) fn to_json(created: &Created) -> Value {
    let lacking = created
        .problems
        .iter()
        .filter(|(_, problem)| problem.reason_for_gap().is_some() || matches!(problem, Problem::RejectedKey(_)));
    let lacking = lacking.map(|(path, problem)| LeftOut { path: path.clone(), reason: in_words(problem).into() });
    let outside = created
        .snapshot
        .record
        .outside
        .iter()
        .map(|reason| LeftOut { path: RelPath::root(), reason: reason.clone().into() });
    let mut document = snapshot_json(&created.snapshot.source, &created.snapshot.listing);
    let not_saved: Vec<LeftOut> = lacking.chain(outside).collect();
    document["left_out"] = json!(created.left_out.iter().chain(&not_saved).collect::<Vec<_>>());
    document["not_saved"] = json!(not_saved);
    document["warnings"] = json!(warnings(created));
    if !created.items.is_empty() {
        document["items"] = json!(created.items);
    }
    document
}
