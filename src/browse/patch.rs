//! A text file's changes as a unified diff, in bounded time and memory, and inert on a terminal.

use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline, group_diff_ops};

use super::{Difference, Kind, Side};
use crate::base::error::Result;
use crate::base::text::escape_lines;
use crate::manifest::MAX_TEXT;
use crate::snapshot::{Entry, Form, Node};

const MAX_LINES: usize = 500_000;

/// After this long, the search settles for a patch that is right but longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);

const CONTEXT: usize = 3;

pub(crate) enum Patch {
    /// Whole lines, in hunks.
    Text(String),
    /// Why there is none.
    Withheld(String),
}

/// `None` where no file's content changed, and for a settings file, whose keys say it all.
pub(crate) fn patch(old: &Side<'_>, new: &Side<'_>, difference: &Difference<'_>) -> Result<Option<Patch>> {
    let is_file = |entry: &&Entry| entry.content().is_some();
    let (before, after) = (difference.old.filter(is_file), difference.new.filter(is_file));
    let files = || before.into_iter().chain(after);
    if !matches!(difference.kind, Kind::Added | Kind::Removed | Kind::Changed)
        || difference.keys.is_some()
        || files().all(|file| file.size() == 0)
    {
        return Ok(None);
    }
    let withheld = |reason: String| Ok(Some(Patch::Withheld(reason)));
    if files().any(|file| matches!(file.node, Node::File(_, Form::Database))) {
        return withheld("binary file".to_owned());
    }
    if files().any(|file| file.size() > MAX_TEXT) {
        return withheld(format!("larger than {} MiB", MAX_TEXT >> 20));
    }
    let read = |side: &Side<'_>, file: Option<&Entry>| file.map(|file| side.read(difference.path, file)).transpose();
    let texts = [read(old, before)?.unwrap_or_default(), read(new, after)?.unwrap_or_default()];
    if texts.iter().any(|text| text.contains(&0)) {
        return withheld("binary file".to_owned());
    }
    let [before, after] =
        texts.each_ref().map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n').take(MAX_LINES + 1)));
    if before.len().max(after.len()) > MAX_LINES {
        return withheld(format!("more than {}", crate::base::text::count(MAX_LINES, "line")));
    }
    Ok(Some(Patch::Text(hunks(&before, &after))))
}

fn hunks(old: &[&[u8]], new: &[&[u8]]) -> String {
    let steps = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE));
    let mut text = String::new();
    for hunk in group_diff_ops(steps, CONTEXT) {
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
