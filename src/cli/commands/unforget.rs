//! `unforget`.

use std::path::PathBuf;

use snapkeep::report::SnapshotInfo;
use snapkeep::text::some_of;
use snapkeep::{Result, Selector};

use crate::cli::app::App;
use crate::cli::exit::Exit;

#[derive(clap::Args)]
#[command(after_help = "\
It works until gc has taken the snapshots. `snapkeep snapshot list --forgotten` shows which are left.

Examples:
  snapkeep unforget pi v3
  snapkeep unforget pi@laptop-k3f9 --all --store offsite")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    /// The forgotten snapshots to bring back: versions, names, timestamps or ids
    #[arg(value_name = "SELECTOR", required_unless_present = "all")]
    selectors: Vec<Selector>,
    /// Bring back all of the source's
    #[arg(long, conflicts_with = "selectors")]
    all: bool,
}

pub(crate) fn run(args: &Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let report = call.unforget(&source, &args.selectors)?;
    let versions: Vec<String> = report.snapshots.iter().map(SnapshotInfo::version_text).collect();
    app.ui.say(format!("Listed again: {source} {}.", some_of(&versions)));
    if report.snapshots.iter().any(|snapshot| snapshot.name.is_none() && snapshot.version.is_some()) {
        app.ui.say("A policy may forget it anew, unless `snapkeep snapshot edit --name` gives it a name.");
    }
    app.ui.document(&report);
    Ok(Exit::Done)
}
