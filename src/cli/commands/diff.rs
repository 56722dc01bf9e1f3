//! `diff`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use snapkeep::options::DiffOptions;
use snapkeep::report::{Change, SnapshotInfo};
use snapkeep::{Result, Selector};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SelectorArgs;
use crate::cli::show::change::change_lines;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep diff pi                            What has changed since the latest snapshot
  snapkeep diff pi v3 v5
  snapkeep diff openclaw v3 --path workspace/SOUL.md --patch")]
#[command(mut_arg("selector", |from| from.value_name("FROM").index(2)))]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    #[arg(index = 1)]
    source: PathBuf,
    #[command(flatten)]
    from: SelectorArgs,
    /// The snapshot to compare it with [default: the live root]
    #[arg(index = 3)]
    to: Option<Selector>,
    /// Compare only this path and what lies beneath it
    #[arg(long)]
    path: Option<PathBuf>,
    /// Show the lines that differ in text files, and the values of accepted keys
    #[arg(long, short)]
    patch: bool,
    /// Exit with 1 if anything differs
    #[arg(long)]
    exit_code: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let mut options = DiffOptions::default();
    options.from = args.from.get();
    options.to = args.to;
    options.path = args.path;
    options.patch = args.patch;
    let exit =
        |differs, is_complete| if args.exit_code && differs { Exit::Failed } else { Exit::gaps_unless(is_complete) };
    if ui.json {
        let diff = call.diff(&source, &options)?;
        ui.document(&diff);
        return Ok(exit(diff.changes.iter().any(Change::is_certain), diff.is_complete()));
    }

    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    let mut differs = false;
    let compared = call.diff_each(&source, &options, |change| {
        *counts.entry(change.change.to_string()).or_default() += 1;
        differs |= change.is_certain();
        ui.stream(change_lines(&change, options.patch).as_bytes())
    });
    let Some(sides) = ui.unless_unread(compared)? else { return Ok(exit(differs, true)) };
    let totals: Vec<String> = counts.iter().map(|(word, number)| format!("{number} {word}")).collect();
    let totals = if totals.is_empty() { "no changes".to_owned() } else { totals.join(", ") };
    let to = sides.to.as_ref().map_or("the live root".to_owned(), SnapshotInfo::version_text);
    ui.say(format!("From {} to {to}: {totals}", sides.from.version_text()));
    Ok(exit(differs, sides.is_complete()))
}
