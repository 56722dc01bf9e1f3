//! `checkpoint`.

use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::options::CheckpointOptions;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::checkpoints::summary;
use crate::cli::show::words::{by_reason, each_with_reason};

#[derive(clap::Args)]
#[command(after_help = "\
The project is the enclosing git work tree, or else the directory. If nothing has changed, nothing is recorded.

Examples:
  snapkeep checkpoint -m 'before the refactoring'
  snapkeep checkpoint ~/projects/app")]
pub(crate) struct Args {
    /// A directory in the project
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// What the timeline is to say of it
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let mut options = CheckpointOptions::default();
    options.message = args.message;
    let report = app.call.checkpoint(&args.dir, &options)?;
    ui.say(summary(&report));
    ui.say_all(&by_reason("Left out", &report.left_out));
    ui.warn_all(&each_with_reason(&report.not_saved));
    ui.document(&report);
    Ok(Exit::gaps_unless(report.is_complete()))
}
