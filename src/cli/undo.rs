//! `undo`.

use super::Exit;
use super::restore::{Asking, in_place};
use super::ui::Ui;
use crate::base::error::Result;
use crate::config::{Machine, Open};
use crate::restore::Options;
use crate::snapshot::{Selector, SourceRef};
use crate::store::Version;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep undo pi          Take back the last restore; a second undo redoes it
  snapkeep undo pi u3       Take back an earlier one (see `snapshot list --all`)")]
pub(super) struct Args {
    /// The source that was restored into
    source: SourceRef,
    /// The safety snapshot to put back, such as u3 [default: the newest]
    #[arg(value_parser = safety_version)]
    safety: Option<Version>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

fn safety_version(text: &str) -> Result<Version, &'static str> {
    match text.parse() {
        Ok(Selector::Version(version @ Version::Safety(_))) => Ok(version),
        _ => Err("expected a safety snapshot, such as u3"),
    }
}

pub(super) fn run(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let store = machine.store(Open::Existing)?;
    let target = machine.source(&args.source.name)?;
    // A restore that was cut short is rolled back first, and then is not the one to undo.
    machine.recover(&target, Some(&store))?;
    let chosen = machine.choose_undo(&store, &args.source, args.safety)?;
    in_place(&chosen, &target, &Options::default(), Asking { dry_run: args.dry_run, yes: args.yes }, machine, ui)
}
