//! `repair`.

use std::ffi::OsString;

use snapkeep::Result;
use snapkeep::options::RepairOptions;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::words::repair_lines;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep repair
  snapkeep repair --from offsite        Also fetch what is lost from a remote")]
pub(crate) struct Args {
    /// Fetch lost data from this store: a remote's name, or an address
    #[arg(long, value_name = "STORE")]
    from: Option<OsString>,
    /// Mend the store of checkpoints
    #[arg(long)]
    checkpoints: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let mut options = RepairOptions::default();
    options.from = args.from;
    let report = app.call_on(args.checkpoints).repair(&options)?;
    ui.say_all(&repair_lines(&report));
    if report.is_complete() {
        ui.say("Rebuilt the index. Every listed snapshot is whole.");
    } else {
        ui.say("Rebuilt the index.");
        for affected in &report.affected {
            ui.warn(&affected.to_string());
        }
        ui.warn(
            "the next snapshot stores again what is still in the root; `repair --from STORE` fetches the rest, \
             and `snapshot restore --to DIR --allow-partial` gets the undamaged files",
        );
    }
    ui.document(&report);
    Ok(Exit::gaps_unless(report.is_complete()))
}
