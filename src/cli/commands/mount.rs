//! `mount`.

use std::path::PathBuf;
use std::sync::Arc;

use snapkeep::options::ViewOptions;
use snapkeep::report::Mounted;
use snapkeep::text::escape_path;
use snapkeep::{Result, process};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::fuse::{Mount, Warnings};

#[derive(clap::Args)]
#[command(after_help = "\
It runs until it is interrupted or unmounted. Only you can read the mount.

Examples:
  snapkeep mount ~/mnt                    Then look in ~/mnt/SOURCE/v3 or ~/mnt/SOURCE/latest
  snapkeep mount ~/mnt --store offsite
  snapkeep mount ~/mnt ~/projects/app     The checkpoints of one project")]
pub(crate) struct Args {
    /// An empty directory
    dir: PathBuf,
    /// Show only this one: NAME, NAME@HOST or a directory
    source: Option<PathBuf>,
    /// Show the checkpoints of all projects
    #[arg(long, conflicts_with = "source")]
    checkpoints: bool,
}

pub(crate) fn run(args: &Args, app: &App) -> Result<Exit> {
    process::share_one_heap();
    let ui = &app.ui;
    let mount_point = app.call.check_mount_point(&args.dir)?;
    let (call, source) = app.locate_if_any(args.source.as_deref())?;
    let call = if args.checkpoints { call.on_checkpoints() } else { call };

    let warnings = Arc::new(Warnings::new(ui.clone()));
    let listener = warnings.clone();
    let mut options = ViewOptions::default();
    options.source = source;
    let view = call.on_notice(move |notice| listener.notice(notice)).view(&options)?;

    let mount = Mount::new(view, &mount_point, warnings)?;
    let shown = escape_path(&mount_point);
    ui.show(format!("Mounted on {shown}. Press Ctrl-C to unmount."));
    ui.document(&Mounted { mount_point: shown });
    // The command's one document has been printed, so a failure from here on is told only in words.
    if let Err(error) = mount.serve_until(&ui.cancel) {
        ui.error(&error);
        return Ok(Exit::Failed);
    }
    Ok(Exit::Done)
}
