//! `ls`.

use std::path::PathBuf;

use snapkeep::options::EntriesOptions;
use snapkeep::report::{EntryInfo, EntryType};
use snapkeep::text::escape;
use snapkeep::{OpenSnapshot, Result};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SelectorArgs;
use crate::cli::show::entry::{mode_of, name_of};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep ls pi                              Everything in the latest snapshot
  snapkeep ls projects v3 --path docs -l
  snapkeep ls projects --depth 1              Only the top level")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    #[command(flatten)]
    selector: SelectorArgs,
    /// List only this path and what lies beneath it
    #[arg(long)]
    path: Option<PathBuf>,
    /// Show mode, owner, size and time too
    #[arg(short, long)]
    long: bool,
    /// Go no more than this many levels down
    #[arg(long, value_name = "N")]
    depth: Option<std::num::NonZeroUsize>,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let snapshot = call.open(&source, &args.selector.get())?;
    let mut options = EntriesOptions::default();
    options.path = args.path;
    options.depth = args.depth;
    if ui.json {
        ui.document(&snapshot.entries(&options)?);
        return Ok(Exit::Done);
    }
    let listed = snapshot.each_entry(&options, |entry| {
        let line = if args.long { long_line(&entry, &snapshot, app) } else { short_line(&entry) };
        ui.stream(line.as_bytes())
    });
    ui.unless_unread(listed)?;
    Ok(Exit::Done)
}

fn short_line(entry: &EntryInfo) -> String {
    let remark = if entry.entry_type == EntryType::Gap { "  (not saved)" } else { "" };
    format!("{}{remark}\n", name_of(entry))
}

fn long_line(entry: &EntryInfo, snapshot: &OpenSnapshot, app: &App) -> String {
    let user = snapshot.user_name(entry.uid).map_or_else(|| entry.uid.to_string(), escape);
    let group = snapshot.group_name(entry.gid).map_or_else(|| entry.gid.to_string(), escape);
    let time = app.local(entry.modified);
    let mut line = format!("{} {user:<8} {group:<8} {:>12} {time} {}", mode_of(entry), entry.size, name_of(entry));
    if let Some(target) = &entry.target {
        line += &format!(" -> {target}");
    }
    if let Some(note) = &entry.note {
        line += &format!("  ({note})");
    }
    line + "\n"
}
