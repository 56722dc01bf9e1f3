//! `du`.

use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::options::UsageOptions;
use snapkeep::report::{EntryType, Freed, PathUsage};
use snapkeep::text::{count, size};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SelectorArgs;
use crate::cli::show::entry::with_slash;
use crate::cli::show::restored::title;
use crate::cli::show::table::table;
use crate::cli::show::usage::worth_showing;

/// Without `--all`, so many entries are shown.
const ENTRIES: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "\
SIZE is that of the files. STORED is what they take in the store, OVER TIME what all their versions up to this
one take, and IN 30 DAYS how much of that came in the 30 days before it.

Examples:
  snapkeep du pi                                 What makes this backup big?
  snapkeep du pi v30 --path sessions")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    #[command(flatten)]
    selector: SelectorArgs,
    /// List what is in this directory [default: the root]
    #[arg(long)]
    path: Option<PathBuf>,
    /// List every entry and every snapshot
    #[arg(long)]
    all: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let mut options = UsageOptions::default();
    options.skip_forgetting = args.path.is_some() && !ui.json;
    options.path = args.path;
    let usage = call.usage(&source, &args.selector.get(), &options)?;

    ui.say(title(&usage.snapshot, app));
    let shown = if args.all { usage.entries.len() } else { usage.entries.len().min(ENTRIES) };
    let mut rows: Vec<_> = usage.entries[..shown].iter().map(|entry| row(entry, name_of(entry))).collect();
    let total = match usage.entries.len() - shown {
        0 => "in all".to_owned(),
        more => format!("in all, with {} (--all lists them)", count(more, "more path")),
    };
    rows.push(row(&usage.total, total));
    ui.show_all(&table([">SIZE", ">FILES", ">STORED", ">OVER TIME", ">IN 30 DAYS", "PATH"], &rows));

    if !usage.largest.is_empty() {
        let rows: Vec<_> = usage.largest.iter().map(|file| [size(file.size), file.path.to_string()]).collect();
        ui.show("");
        ui.show_all(&table([">SIZE", "LARGEST FILES"], &rows));
    }
    if !usage.forgetting.is_empty() {
        let shown = if args.all { usage.forgetting.iter().collect() } else { worth_showing(&usage) };
        let rows: Vec<_> = shown.into_iter().map(|freed| freed_row(freed, app)).collect();
        ui.show("");
        ui.show_all(&table(["FORGETTING", "CREATED", ">WOULD FREE", ">WITH ALL OLDER"], &rows));
    }
    if !usage.is_complete() {
        ui.warn("the store is damaged, so not everything is counted; `snapkeep verify` says more");
    }
    ui.document(&usage);
    Ok(Exit::gaps_unless(usage.is_complete()))
}

fn name_of(entry: &PathUsage) -> String {
    with_slash(&entry.path, entry.entry_type == EntryType::Directory) + if entry.deleted { "  (deleted)" } else { "" }
}

fn row(usage: &PathUsage, name: String) -> [String; 6] {
    [
        size(usage.bytes),
        usage.files.to_string(),
        size(usage.stored_bytes),
        size(usage.stored_bytes_over_time),
        size(usage.recent_bytes),
        name,
    ]
}

fn freed_row(freed: &Freed, app: &App) -> [String; 4] {
    [freed.version.clone(), app.local(freed.created), size(freed.alone_bytes), size(freed.with_older_bytes)]
}
