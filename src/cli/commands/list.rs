//! `snapshot list`.

use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::options::ListOptions;
use snapkeep::report::{SnapshotInfo, SnapshotKind};
use snapkeep::text::{count, distinct_times, escape, size};
use thousands::Separable;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::TagFilter;
use crate::cli::show::table::table;
use crate::cli::show::words::{age, history_of, name_of, namesakes_note, overdue, tags_of};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep snapshot list
  snapkeep snapshot list pi@laptop-k3f9 --store s3://backups/agents")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory [default: every source of every host]
    source: Option<PathBuf>,
    /// Show safety snapshots too
    #[arg(long)]
    all: bool,
    /// Show instead what has been forgotten, and `unforget` can still bring back
    #[arg(long)]
    forgotten: bool,
    #[command(flatten)]
    filter: TagFilter,
}

/// How much of a message's first line the table has room for.
const MESSAGE_WIDTH: usize = 60;

const HEADINGS: [&str; 11] =
    ["SOURCE", "VERSION", "NAME", "CREATED", "AGE", ">FILES", ">SIZE", ">ADDED", "NOTE", "TAGS", "MESSAGE"];

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let (call, source) = app.locate_if_any(args.source.as_deref())?;
    let mut options = ListOptions::default();
    options.source = source;
    options.all = args.all;
    options.forgotten = args.forgotten;
    options.tags = args.filter.tags;
    let list = call.list(&options)?;
    for latest in &list.overdue {
        ui.warn(&overdue(&latest.source, Some(latest)));
    }
    if ui.json {
        ui.document(&list);
        return Ok(Exit::Done);
    }
    if list.snapshots.is_empty() {
        ui.show(if options.forgotten { "No forgotten snapshot is left." } else { "No snapshots." });
    } else {
        ui.show_all(&table(HEADINGS, &rows(list.snapshots, app)?));
    }
    if let Some(note) = namesakes_note(&list.namesakes) {
        ui.note(&note);
    }
    Ok(Exit::Done)
}

/// The table has each history by itself, where JSON interleaves them by time.
fn rows(mut snapshots: Vec<SnapshotInfo>, app: &App) -> Result<Vec<[String; 11]>> {
    let this_host = app.call.host()?;
    snapshots.sort_by(|a, b| (&a.source, &a.host).cmp(&(&b.source, &b.host)));
    let mut rows = Vec::new();
    for history in snapshots.chunk_by(|a, b| a.source == b.source && a.host == b.host) {
        let times = distinct_times(history.iter().map(|snapshot| snapshot.created), app.client.time_zone());
        for (snapshot, time) in history.iter().zip(times) {
            rows.push([
                history_of(snapshot, Some(&this_host)),
                snapshot.version_text(),
                name_of(snapshot),
                time,
                age(snapshot.created),
                snapshot.files.separate_with_commas(),
                size(snapshot.bytes),
                size(snapshot.added_bytes),
                remarks(snapshot).join(", "),
                tags_of(snapshot),
                short_message(snapshot),
            ]);
        }
    }
    Ok(rows)
}

fn short_message(snapshot: &SnapshotInfo) -> String {
    let first_line = snapshot.message.iter().flat_map(|message| message.trim().lines()).next().unwrap_or_default();
    console::truncate_str(&escape(first_line), MESSAGE_WIDTH, "...").into_owned()
}

fn remarks(snapshot: &SnapshotInfo) -> Vec<String> {
    let mut remarks = Vec::new();
    match snapshot.kind {
        // It has no version, so it can be selected only by the start of its id.
        SnapshotKind::Salvaged => remarks.push(format!("id {}", snapshot.selector_text())),
        SnapshotKind::Safety => remarks.push("before a restore".to_owned()),
        _ => {}
    }
    if snapshot.backdated {
        remarks.push("imported".to_owned());
    }
    if snapshot.gaps > 0 {
        remarks.push(count(snapshot.gaps, "gap"));
    }
    remarks
}
