//! `verify`.

use std::path::PathBuf;

use snapkeep::options::{VerifyDepth, VerifyOptions};
use snapkeep::text::{count, size};
use snapkeep::{Result, Selector};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::words::damage_lines;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep verify                              Read and check the whole store
  snapkeep verify pi v3
  snapkeep verify --store offsite --sample 5%")]
pub(crate) struct Args {
    /// Check only what this source's snapshots need: NAME, NAME@HOST or a directory
    source: Option<PathBuf>,
    /// Check only what this snapshot needs
    selector: Option<Selector>,
    /// Check only what the last snapshot up to the end of this day or moment needs
    #[arg(long, value_name = "DATE", conflicts_with = "selector", requires = "source", value_parser = Selector::parse_as_of)]
    as_of: Option<Selector>,
    /// Check all but the contents of files
    #[arg(long)]
    quick: bool,
    /// Check the contents of a random share of the packs, such as 5%
    #[arg(long, value_name = "PERCENT", conflicts_with = "quick", value_parser = share)]
    sample: Option<f64>,
    /// Check the store of checkpoints
    #[arg(long, conflicts_with = "source")]
    checkpoints: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
    let share = percent.map(|percent| percent / 100.0).filter(|share| *share > 0.0 && *share <= 1.0);
    share.ok_or("expected a percentage above 0 and up to 100, such as 5%")
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let (call, source) = app.locate_if_any(args.source.as_deref())?;
    let call = if args.checkpoints { call.on_checkpoints() } else { call };
    let mut options = VerifyOptions::default();
    options.source = source;
    options.selector = args.selector.or(args.as_of);
    options.depth = match args.sample {
        Some(share) => VerifyDepth::Sample(share),
        None if args.quick => VerifyDepth::Structure,
        None => VerifyDepth::Everything,
    };
    let report = call.verify(&options)?;
    let verified = &report.verified;
    ui.show_all(&damage_lines(verified));
    if let Some(why) = &verified.not_recorded {
        ui.warn(&format!("the damage is not recorded in the store: {why}"));
    }
    if verified.unprotected_files > 0 {
        let files = count(verified.unprotected_files, "file");
        ui.note(&format!("`snapkeep repair` adds the parity or the second copy that is lacking for {files}."));
    }
    match &report.error {
        Some(error) => ui.error(error),
        None => {
            let snapshots = count(verified.snapshots, "snapshot");
            ui.say(format!("No damage found: {snapshots}, {} read", size(verified.read_bytes)));
        }
    }
    ui.document(&report);
    Ok(Exit::failed_unless(verified.sound))
}
