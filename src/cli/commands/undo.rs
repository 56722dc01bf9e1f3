//! `undo`.

use std::path::PathBuf;

use snapkeep::options::UndoOptions;
use snapkeep::{Result, Selector};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::restored::{approve, finish};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep undo pi          Take back the last restore; a second undo redoes it
  snapkeep undo .           Go forward after a rewind, a step at a time
  snapkeep undo pi u3       Take back an earlier one (see `snapshot list --all`)")]
pub(crate) struct Args {
    /// The source that was restored into, or the directory that was rewound
    source: PathBuf,
    /// The safety snapshot to put back, such as u3 [default: the newest]
    #[arg(value_parser = safety_number)]
    safety: Option<u64>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

fn safety_number(text: &str) -> Result<u64, &'static str> {
    let number = text.parse::<Selector>().ok().and_then(|selector| selector.safety_number());
    number.ok_or("expected a safety snapshot, such as u3")
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let mut options = UndoOptions::default();
    options.safety = args.safety;
    options.dry_run = args.dry_run;
    let report = call.undo(&source, &options, |plan| approve(plan, args.yes, app))?;
    Ok(finish(&report, app))
}
