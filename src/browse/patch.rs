//! A text file's changes as a unified diff. Time and memory are bounded, and control characters are escaped, so that
//! a file cannot send commands to the terminal that shows it.

use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline, group_diff_ops};

use super::diff::{Difference, DifferenceKind};
use super::side::Side;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::text::{count, escape_lines};
use crate::format::snapshot::{Entry, Form, Node};
use crate::manifest::MAX_TEXT;

/// The search keeps several words of memory for each line, so the limit on bytes alone would not bound it.
const MAX_LINES: usize = 500_000;

/// After this long, the search settles for a patch that is right but longer than it need be.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(1);

/// The unchanged lines around each change, as many as `diff -u` shows.
const CONTEXT_LINES: usize = 3;

const BINARY: &str = "binary file";

pub(crate) enum Patch {
    /// Whole lines, in hunks.
    Text(String),
    /// No patch is shown, for this reason.
    NotShown(String),
}

/// `None` where no file's content changed, and for a settings file, whose changed keys are shown instead.
pub(crate) fn patch(old: &Side<'_>, new: &Side<'_>, difference: &Difference<'_>) -> Result<Option<Patch>> {
    if !matches!(difference.kind, DifferenceKind::Added | DifferenceKind::Removed | DifferenceKind::Changed)
        || difference.keys.is_some()
    {
        return Ok(None);
    }
    let old_file = difference.old.filter(|entry| entry.content().is_some());
    let new_file = difference.new.filter(|entry| entry.content().is_some());
    let files = [old_file, new_file];
    if files.iter().flatten().all(|file| file.size() == 0) {
        return Ok(None);
    }
    if files.iter().flatten().any(|file| matches!(file.node, Node::File(_, Form::Database))) {
        return Ok(Some(Patch::NotShown(BINARY.to_owned())));
    }
    if files.iter().flatten().any(|file| file.size() > MAX_TEXT) {
        return Ok(Some(Patch::NotShown(format!("larger than {} MiB", MAX_TEXT >> 20))));
    }
    let old_text = read_or_empty(old, difference.path, old_file)?;
    let new_text = read_or_empty(new, difference.path, new_file)?;
    Ok(Some(patch_of_texts(&old_text, &new_text)))
}

fn read_or_empty(side: &Side<'_>, path: &RelPath, file: Option<&Entry>) -> Result<Vec<u8>> {
    match file {
        Some(file) => side.read(path, file),
        None => Ok(Vec::new()),
    }
}

fn patch_of_texts(old: &[u8], new: &[u8]) -> Patch {
    if old.contains(&0) || new.contains(&0) {
        return Patch::NotShown(BINARY.to_owned());
    }
    match (lines(old), lines(new)) {
        (Some(old), Some(new)) => Patch::Text(hunks(&old, &new)),
        _ => Patch::NotShown(format!("more than {}", count(MAX_LINES, "line"))),
    }
}

/// The lines with their line ends, or `None` if there are too many.
fn lines(text: &[u8]) -> Option<Vec<&[u8]>> {
    let lines: Vec<&[u8]> = text.split_inclusive(|byte| *byte == b'\n').take(MAX_LINES + 1).collect();
    if lines.len() > MAX_LINES { None } else { Some(lines) }
}

fn hunks(old: &[&[u8]], new: &[&[u8]]) -> String {
    let steps = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + SEARCH_TIMEOUT));
    let mut text = String::new();
    for hunk in group_diff_ops(steps, CONTEXT_LINES) {
        text += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
        for change in hunk.iter().flat_map(|step| step.iter_changes(old, new)) {
            text.push(match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            });
            text += &escape_lines(change.value());
            if !change.value().ends_with(b"\n") {
                text += "\n\\ No newline at end of file\n";
            }
        }
    }
    text
}
