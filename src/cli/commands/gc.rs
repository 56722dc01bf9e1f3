//! `gc`.

use snapkeep::Result;
use snapkeep::options::GcOptions;
use snapkeep::text::size;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::words::gc_summary;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep gc
  snapkeep gc --full                After forgetting a snapshot that held a secret
  snapkeep gc --store offsite")]
pub(crate) struct Args {
    /// Also remove what is under a day old; a create that is running then stores its data again
    #[arg(long)]
    now: bool,
    /// Leave no byte of forgotten data, however much has to be rewritten; implies --now
    #[arg(long)]
    full: bool,
    /// Estimate what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Thin the checkpoints now, and free their space
    #[arg(long)]
    checkpoints: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let mut options = GcOptions::default();
    options.now = args.now;
    options.full = args.full;
    options.dry_run = args.dry_run;
    let report = app.call_on(args.checkpoints).gc(&options)?;
    let collected = &report.collected;
    ui.say(gc_summary(if report.dry_run { "Would free about" } else { "Freed" }, collected));
    if collected.waste_bytes > 0 {
        ui.say(format!("{} of waste is not worth a rewrite; --full removes it.", size(collected.waste_bytes)));
    }
    if collected.spared_bytes > 0 {
        ui.say(format!("{} of uncommitted files is under a day old; --now removes it.", size(collected.spared_bytes)));
    }
    ui.document(&report);
    Ok(Exit::Done)
}
