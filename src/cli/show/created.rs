//! A snapshot that has just been made, by `snapshot create`, `import` or `backup-all`.

use snapkeep::report::{CreateReport, PathReason};
use snapkeep::text::{count, escape, size};

use super::words::by_reason;
use crate::cli::exit::Exit;
use crate::cli::ui::Ui;

/// "Saved pi v3: 12 files, 1.20 MB, 3.10 kB added".
pub(crate) fn summary(created: &CreateReport) -> String {
    let snapshot = &created.snapshot;
    if created.unchanged {
        return format!("Nothing has changed in {} since {}", snapshot.source, snapshot.version_text());
    }
    let mut line = format!("Saved {} {}", snapshot.source, snapshot.version_text());
    if let Some(name) = &snapshot.name {
        line += &format!(" ({name})");
    }
    line += ": ";
    if !created.items.is_empty() {
        line += &format!("{}, ", count(created.items.len(), "item"));
    }
    line + &format!("{}, {}, {} added", count(snapshot.files, "file"), size(snapshot.bytes), size(snapshot.added_bytes))
}

/// What the rules left out and why, with what the manifest has to say about that.
pub(crate) fn account(left_out: &[PathReason], remarks: &[String]) -> Vec<String> {
    let mut lines = by_reason("Left out", left_out);
    lines.extend(remarks.iter().map(escape));
    lines
}

/// All that follows the summary, in words.
pub(crate) fn tell(created: &CreateReport, ui: &Ui) {
    ui.say_all(&account(created.left_out_by_rules(), &created.remarks));
    ui.warn_all(&created.warnings);
}

pub(crate) fn finish(created: &CreateReport, ui: &Ui) -> Exit {
    tell(created, ui);
    ui.document(created);
    Exit::gaps_unless(created.is_complete())
}
