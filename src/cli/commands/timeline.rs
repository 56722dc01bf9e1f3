//! `timeline`.

use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::options::TimelineOptions;
use snapkeep::report::{Changes, Checkpoint, CheckpointStep, PathReason, ProjectInfo, Trigger};
use snapkeep::text::{count, escape, escape_path, size, some_of};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::checkpoints::warn_of_failures;
use crate::cli::show::table::table;
use crate::cli::show::words::{age, paths_by_reason};

/// How many characters of a message and of a session's id are shown. `--json` has more.
const MESSAGE_WIDTH: usize = 72;
const SESSION_WIDTH: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "\
Each checkpoint is the state before the steps that stand beside it.

Examples:
  snapkeep timeline --last 10
  snapkeep timeline --all               Every project, with its size")]
pub(crate) struct Args {
    /// A directory in the project
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Show only so many of the newest
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// List every project instead
    #[arg(long, conflicts_with_all = ["dir", "last"])]
    all: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    if args.all {
        return list_projects(app);
    }
    let ui = &app.ui;
    let mut options = TimelineOptions::default();
    options.last = args.last;
    let timeline = app.call.timeline(&args.dir, &options)?;
    let root = escape_path(&timeline.root);
    if timeline.checkpoints.is_empty() && args.last != Some(0) {
        ui.note(&format!("{root} has no checkpoints; `snapkeep checkpoint` takes one."));
    } else {
        ui.say(format!("Checkpoints of {root}"));
    }
    let mut rows = Vec::new();
    let mut left_out_before: &[PathReason] = &[];
    for checkpoint in &timeline.checkpoints {
        rows.extend(rows_of(checkpoint, left_out_before, app));
        left_out_before = &checkpoint.left_out;
    }
    ui.show_all(&table(["", "TIME", "AGENT", "SESSION", "WHAT HAPPENED NEXT"], &rows));
    warn_of_failures(&timeline.failures, ui);
    ui.document(&timeline);
    Ok(Exit::Done)
}

/// A row for each step, the last with what then changed, and a row for each remark.
fn rows_of(checkpoint: &Checkpoint, left_out_before: &[PathReason], app: &App) -> Vec<[String; 5]> {
    let mut rows = Vec::new();
    for (at, step) in checkpoint.steps.iter().enumerate() {
        let mut what = in_words(step);
        if at + 1 == checkpoint.steps.len()
            && let Some(outcome) = outcome_of(checkpoint)
        {
            what += if matches!(step.trigger, Trigger::Prompt | Trigger::Tool) { ": " } else { "; then " };
            what += &outcome;
        }
        let number = if at == 0 { checkpoint.checkpoint.clone() } else { String::new() };
        let agent = escape(step.agent.as_deref().unwrap_or_default());
        rows.push([number, app.local(step.time), agent, end_of(step.session.as_deref().unwrap_or_default()), what]);
    }
    for remark in remarks(checkpoint, left_out_before) {
        rows.push([String::new(), String::new(), String::new(), String::new(), format!("({remark})")]);
    }
    rows
}

fn in_words(step: &CheckpointStep) -> String {
    let message = step.message.as_deref().unwrap_or_default();
    let mut shown = escape(message.chars().take(MESSAGE_WIDTH).collect::<String>());
    if message.chars().count() > MESSAGE_WIDTH {
        shown += "...";
    }
    match step.trigger {
        Trigger::Prompt => format!("\"{shown}\""),
        Trigger::Tool => format!("`{shown}`"),
        _ if !shown.is_empty() => shown,
        Trigger::TurnEnd => "end of turn".to_owned(),
        Trigger::Watch => "watched".to_owned(),
        _ => "checkpoint".to_owned(),
    }
}

/// Many agents' ids begin with the time, so it is their ends that differ.
fn end_of(session: &str) -> String {
    escape(session.chars().skip(session.chars().count().saturating_sub(SESSION_WIDTH)).collect::<String>())
}

fn outcome_of(checkpoint: &Checkpoint) -> Option<String> {
    if let Some(target) = &checkpoint.rewound_to {
        return Some(format!("rewound to {target}"));
    }
    let Changes { added, changed, removed, git, .. } = checkpoint.changes?;
    let counts = [(removed, "removed"), (changed, "changed"), (added, "added")];
    let mut parts: Vec<String> =
        counts.iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}")).collect();
    if git {
        parts.push(".git changed".to_owned());
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn remarks(checkpoint: &Checkpoint, left_out_before: &[PathReason]) -> Vec<String> {
    let mut remarks = Vec::new();
    if checkpoint.overlapping {
        remarks.push("overlapping the command: a rewind to it removes nothing".to_owned());
    }
    if checkpoint.gaps > 0 {
        remarks.push(format!("{} could not be saved", count(checkpoint.gaps, "path")));
    }
    let is_new = |one: &&PathReason| left_out_before.binary_search_by(|other| other.path.cmp(&one.path)).is_err();
    let new = checkpoint.left_out.iter().filter(is_new);
    for (reason, paths) in paths_by_reason(new.map(|one| (&one.path, one.reason.as_str()))) {
        remarks.push(format!("left out, as {}: {}", escape(reason), some_of(&paths)));
    }
    remarks
}

fn list_projects(app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let all = app.call.projects()?;
    let row = |project: &ProjectInfo| {
        let note = if project.gone { "gone" } else { "" };
        [
            escape_path(&project.root),
            project.checkpoints.to_string(),
            age(project.latest),
            size(project.stored_bytes),
            note.to_owned(),
        ]
    };
    let rows: Vec<_> = all.projects.iter().map(row).collect();
    ui.show_all(&table(["PROJECT", ">CHECKPOINTS", "LATEST", ">SIZE", "NOTE"], &rows));
    ui.say(format!(
        "{} in {}, of a budget of {}",
        count(rows.len(), "project"),
        size(all.used_bytes),
        size(all.budget_bytes)
    ));
    warn_of_failures(&all.failures, ui);
    ui.document(&all);
    Ok(Exit::Done)
}
