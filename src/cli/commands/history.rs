//! `history`.

use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::options::HistoryOptions;
use snapkeep::report::{ChangeKind, EntryType, Revision};
use snapkeep::text::{count, size};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::change::change_lines;
use crate::cli::show::table::table;
use crate::cli::show::words::{age, name_of};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep history openclaw --path workspace/SOUL.md     When was it rewritten?
  snapkeep history openclaw --path workspace/SOUL.md -p  And how?
  snapkeep cat openclaw v3 --path workspace/SOUL.md      What did it say before?")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    /// The file or directory to follow
    #[arg(long)]
    path: PathBuf,
    /// Show what changed each time, with the lines that differ in text files
    #[arg(long, short)]
    patch: bool,
    /// List safety snapshots in JSON too
    #[arg(long)]
    all: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let mut options = HistoryOptions::default();
    options.safety = args.all || !ui.json;
    options.patch = args.patch;
    let history = call.history_with(&source, &args.path, &options)?;
    for error in &history.passed_over {
        ui.warn(&format!("passed over: {error}"));
    }
    let rows: Vec<_> = history.revisions.iter().map(|revision| row(revision, app)).collect();
    ui.show_all(&table(["VERSION", "NAME", "CREATED", "AGE", "CHANGE", ">SIZE", "MODIFIED", "NOTE"], &rows));
    for revision in &history.revisions {
        let Some(changes) = &revision.changes else { continue };
        ui.show(format!("\n{} ({})", revision.snapshot.version_text(), revision.local_time));
        for change in changes {
            ui.show(change_lines(change, true).trim_end_matches('\n'));
        }
    }
    ui.document(&history);
    Ok(Exit::gaps_unless(history.is_complete()))
}

fn row(revision: &Revision, app: &App) -> [String; 8] {
    let Revision { snapshot, change, entry, changed_beneath, local_time, .. } = revision;
    let file = entry.as_ref().filter(|entry| entry.entry_type == EntryType::File);
    let note = if *change == ChangeKind::Changed && *changed_beneath > 0 {
        count(*changed_beneath, "path")
    } else {
        entry.as_ref().and_then(|entry| entry.note.clone()).unwrap_or_default()
    };
    [
        snapshot.version_text(),
        name_of(snapshot),
        local_time.clone(),
        age(snapshot.created),
        change.to_string(),
        file.map(|file| size(file.size)).unwrap_or_default(),
        file.map(|file| app.local(file.modified)).unwrap_or_default(),
        note,
    ]
}
