//! Asking before a restore in place or an undo, and telling how any restore went.

use snapkeep::Result;
use snapkeep::report::{PathReason, RestoreReport, SnapshotInfo, Unmet};
use snapkeep::text::{escape_path, shell_word};

use super::plan::{Detail, plan_lines};
use super::source::added;
use super::words::{age, by_reason, each_with_reason, grouped, history_of, namesakes_note};
use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::ui::Ui;

/// "pi v3 (2026-08-04T09:40:09, 3 days ago)".
pub(crate) fn title(snapshot: &SnapshotInfo, app: &App) -> String {
    if snapshot.is_checkpoint {
        return version_and_time(snapshot, app);
    }
    format!("{} {}", history_of(snapshot, app.call.host().ok().as_ref()), version_and_time(snapshot, app))
}

fn version_and_time(snapshot: &SnapshotInfo, app: &App) -> String {
    format!("{} ({}, {})", snapshot.version_text(), app.local(snapshot.created), age(snapshot.created))
}

fn heading(plan: &RestoreReport, app: &App) -> String {
    let root = escape_path(&plan.root);
    match (plan.is_of_project, plan.is_undo) {
        (true, true) => format!("Put back {} in {root}", version_and_time(&plan.snapshot, app)),
        (true, false) => format!("Rewind {root} to {}", version_and_time(&plan.snapshot, app)),
        (false, true) => format!("Put back {} in {root}", title(&plan.snapshot, app)),
        (false, false) => format!("Restore {} in {root}", title(&plan.snapshot, app)),
    }
}

pub(crate) fn plan_with_heading(plan: &RestoreReport, detail: Detail, app: &App) -> Vec<String> {
    let mut lines = vec![heading(plan, app)];
    if plan.removes_nothing {
        lines.push("This checkpoint overlaps a command, so nothing is removed.".to_owned());
    }
    if !plan.is_undo {
        lines.extend(namesakes_note(&plan.namesakes));
    }
    lines.extend(plan_lines(plan, detail));
    lines
}

/// Shows the plan, and asks unless `--yes` was given or there is nothing to do.
pub(crate) fn approve(plan: &RestoreReport, yes: bool, app: &App) -> Result<()> {
    let mut lines = plan_with_heading(plan, Detail::Folded, app);
    lines.extend(plan.advice.clone());
    app.ui.confirm_unless(yes || !plan.changes_root, &lines, "Go ahead?")
}

pub(crate) fn finish(report: &RestoreReport, app: &App) -> Exit {
    let ui = &app.ui;
    if report.dry_run {
        // The plan is what was asked for, so --quiet leaves it.
        ui.show_all(&plan_with_heading(report, Detail::EveryPath, app));
    } else if report.changes_root {
        let done = if report.is_of_project { "Rewound." } else { "Restored." };
        ui.say(if report.is_undo { "Undone." } else { done });
    }
    ui.say_all(&by_reason("Not restored", &report.not_restored));
    ui.say_all(&by_reason("Left as it is", &report.left_as_it_is));
    if let Some(advice) = report.advice.as_ref().filter(|_| report.dry_run) {
        ui.say(advice);
    }
    if let Some(safety) = &report.undo {
        let verb = if report.is_undo { "redo" } else { "undo" };
        let arguments = if report.is_of_project {
            format!("{} {safety}", shell_word(report.root.as_os_str().as_encoded_bytes()))
        } else {
            format!("{} {safety}{}", report.target, store_flags(app))
        };
        ui.say(format!("To {verb}: snapkeep undo {arguments}"));
    }
    for kept in &report.kept {
        ui.warn(&kept.to_string());
    }
    if let Some(error) = &report.untidy {
        ui.warn(&format!("{error}; the next snapshot or restore of this source tidies up"));
    }
    ui.document(report);
    warn_of_gaps(&report.gaps, &report.unmet, ui);
    if let Some(source) = &report.added_source {
        ui.note(&added(source));
    }
    Exit::gaps_unless(report.is_complete())
}

/// The flags with which a suggested command finds the same store.
fn store_flags(app: &App) -> String {
    let mut flags = String::new();
    if let Some(store) = app.client.store_override() {
        flags += &format!(" --store {}", shell_word(store.as_encoded_bytes()));
    }
    if let Some(path) = app.client.key_file_override() {
        flags += &format!(" --key-file {}", shell_word(path.as_os_str().as_encoded_bytes()));
    }
    flags
}

pub(crate) fn warn_of_gaps(gaps: &[PathReason], unmet: &[Unmet], ui: &Ui) {
    ui.warn_all(&each_with_reason(gaps));
    let lines = grouped("the target cannot hold everything", unmet.iter().map(|one| (&one.path, one.what.as_str())));
    if !lines.is_empty() {
        ui.warn(&lines.join("\n"));
    }
}
