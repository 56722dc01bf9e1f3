//! `repair`.

use std::ffi::OsString;

use snapkeep::Result;
use snapkeep::options::RepairOptions;
use snapkeep::text::count;

use crate::cli::app::App;
use crate::cli::exit::Exit;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep repair
  snapkeep repair --from offsite        Also fetch what is lost from a remote")]
pub(crate) struct Args {
    /// Fetch lost data from this store: a remote's name, or an address
    #[arg(long, value_name = "STORE")]
    from: Option<OsString>,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let mut options = RepairOptions::default();
    options.from = args.from;
    let report = app.call.repair(&options)?;
    for damaged in &report.damaged_files {
        ui.say(format!("Found that {damaged}"));
    }
    if report.recovered_objects > 0 {
        ui.say(format!("Recovered {} from this store's own files", count(report.recovered_objects, "object")));
    }
    if report.fetched_objects > 0 {
        ui.say(format!("Recovered {} from the other store", count(report.fetched_objects, "object")));
    }
    for snapshot in &report.salvaged {
        ui.say(format!("Salvaged {snapshot}"));
    }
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
