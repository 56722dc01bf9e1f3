//! `watch`.

use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::report::{CheckpointReport, Event};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::checkpoints::summary;
use crate::cli::show::words::each_with_reason;

#[derive(clap::Args)]
#[command(after_help = "\
It runs until it is interrupted. With --json it then prints the list of the checkpoints that it took.

Examples:
  snapkeep watch
  snapkeep watch ~/projects/app ~/projects/site")]
pub(crate) struct Args {
    /// A directory in each project
    #[arg(default_value = ".", value_name = "DIR")]
    dirs: Vec<PathBuf>,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = app.ui.clone();
    let (sender, taken) = std::sync::mpsc::channel();
    let call = app.call.clone().on_event(move |event| {
        if let Event::Checkpoint(report) = event {
            ui.say(summary(report));
            ui.warn_all(&each_with_reason(&report.not_saved));
            if ui.json {
                let _ = sender.send(report.clone());
            }
        }
    });
    call.watch(&args.dirs)?;
    app.ui.document(&taken.try_iter().collect::<Vec<CheckpointReport>>());
    Ok(Exit::Done)
}
