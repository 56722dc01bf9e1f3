//! `export`.

use std::error::Error as _;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use snapkeep::options::ExportOptions;
use snapkeep::report::ExportReport;
use snapkeep::text::{count, size, some_of};
use snapkeep::{Error, ErrorKind, OpenSnapshot, Result};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SelectorArgs;
use crate::cli::show::words::each_with_reason;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep export pi --output pi.tar.zst
  snapkeep export pi v3 --path sessions --output sessions.tar
  snapkeep export projects v3 --output - | ssh other tar -x -C projects")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    #[command(flatten)]
    selector: SelectorArgs,
    /// A new file, compressed if its name ends in .zst or .gz; or - for a plain tar on standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Export only this path and what lies beneath it
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Leave out the paths that the snapshot's rules mark as secret
    #[arg(long)]
    omit_secrets: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let is_piped = args.output == Path::new("-");
    if is_piped && (ui.json || io::stdout().is_terminal()) {
        return Err(Error::new(
            ErrorKind::Usage,
            "an archive cannot go to a terminal, or share the output with --json",
        )
        .with_hint("give --output a file, or pipe the archive into a command"));
    }
    let snapshot = call.open(&source, &args.selector.get())?;
    let mut options = ExportOptions::default();
    options.omit_secrets = args.omit_secrets;
    options.paths = args.path;
    let report = if is_piped {
        let Some(report) = to_stdout(&snapshot, &options)? else { return Ok(Exit::Done) };
        // Standard output holds the archive.
        ui.note(&summary(&report).join("\n"));
        report
    } else {
        let report = snapshot.export_to_file(&args.output, &options)?;
        ui.say_all(&summary(&report));
        report
    };
    if !report.secrets.is_empty() && !report.secrets_omitted {
        ui.warn(&format!(
            "the archive is not encrypted, and these paths in it are secret: {}",
            some_of(&report.secrets)
        ));
    }
    ui.warn_all(&each_with_reason(&report.gaps));
    ui.document(&report);
    Ok(Exit::gaps_unless(report.is_complete()))
}

/// `None` if the reader has closed the pipe.
fn to_stdout(snapshot: &OpenSnapshot, options: &ExportOptions) -> Result<Option<ExportReport>> {
    // The standard library's own handle would search the archive for line ends.
    let stdout = io::stdout().as_fd().try_clone_to_owned();
    let stdout = stdout.map_err(|cause| Error::io("write to", Path::new("standard output"), &cause))?;
    let error = match snapshot.export(File::from(stdout), options) {
        Ok(report) => return Ok(Some(report)),
        Err(error) => error,
    };
    // A store's server can break a pipe too, and that is a failure. Only the archive's own errors have this path.
    let is_about_output = error.path() == Some(Path::new("-"));
    match error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if is_about_output && cause.kind() == io::ErrorKind::BrokenPipe => Ok(None),
        Some(cause) if is_about_output => Err(Error::io("write to", Path::new("standard output"), cause)),
        _ => Err(error),
    }
}

fn summary(report: &ExportReport) -> Vec<String> {
    let ExportReport { snapshot, files, bytes, .. } = report;
    let totals = format!("{}, {}", count(*files, "file"), size(*bytes));
    let mut lines = vec![format!("Exported {} {}: {totals}", snapshot.source, snapshot.version_text())];
    if !report.keys_only.is_empty() {
        lines.push(format!("Only the accepted keys are in: {}", some_of(&report.keys_only)));
    }
    if !report.secrets.is_empty() && report.secrets_omitted {
        lines.push(format!("Left out as secret: {}", some_of(&report.secrets)));
    }
    lines
}
