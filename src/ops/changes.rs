//! Counting what differs between two states of a project or a source.

use std::collections::BTreeMap;

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::{Entry, Record};
use crate::report::Changes;
use crate::root::is_in_git;
use crate::snapshot::{Next, Trees, compare};

/// The paths that a state leaves out, each with its reason.
pub(crate) type LeftOutPaths = BTreeMap<RelPath, String>;

pub(crate) fn left_out_of(record: &Record) -> LeftOutPaths {
    record.fields.get(&Record::LEFT_OUT).into_iter().flatten().collect()
}

/// The reason, if the path is one of them or lies beneath one.
pub(crate) fn why_left_out<'a>(path: &RelPath, left_out: &'a LeftOutPaths) -> Option<&'a str> {
    path.ancestors().find_map(|ancestor| left_out.get(&ancestor)).map(String::as_str)
}

pub(crate) fn is_left_out(path: &RelPath, left_out: &LeftOutPaths) -> bool {
    why_left_out(path, left_out).is_some()
}

/// `old` and `new` are root entries. What the new state has `left_out` is not removed.
pub(crate) fn count_changes(trees: &Trees, old: &Entry, new: &Entry, left_out: &LeftOutPaths) -> Result<Changes> {
    let mut changes = Changes::default();
    compare(trees, &RelPath::root(), Some(old), Some(new), &mut |path, old, new| {
        if left_out.contains_key(path) {
            return Ok(Next::Skip);
        }
        if is_in_git(path) {
            changes.git = true;
            return Ok(Next::Skip);
        }
        // Nothing is known of what could not be read.
        if old.iter().chain(&new).any(|entry| entry.is_gap()) {
            return Ok(Next::Skip);
        }
        match (old.filter(|entry| !entry.is_dir()), new.filter(|entry| !entry.is_dir())) {
            (None, Some(_)) => changes.added += 1,
            (Some(_), None) => changes.removed += 1,
            (Some(old), Some(new)) if !old.holds_the_same(new) || !old.has_mode(new.meta.mode) => changes.changed += 1,
            _ => {}
        }
        Ok(Next::Descend)
    })?;
    Ok(changes)
}
