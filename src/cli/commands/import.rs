//! `import`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use snapkeep::options::{ImportFrom, ImportOptions};
use snapkeep::{Error, ErrorKind, Moment, Result, SnapshotName, SourceRef};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::AnnotationArgs;
use crate::cli::show::created::{finish, summary};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep import pi pi.tar.zst
  snapkeep import openclaw-workspace ~/.nemoclaw/backups/20260320-120000
  xz -dc old.tar.xz | snapkeep import projects - --time 2025-11-02 --strip-components 1")]
pub(crate) struct Args {
    /// The source whose next snapshot it becomes: NAME or NAME@HOST
    source: SourceRef,
    /// A tar (plain, gzip or zstd), a directory, or - for a tar on standard input
    #[arg(value_name = "FILE|DIR|-")]
    from: PathBuf,
    /// A name to find the snapshot by
    #[arg(long)]
    name: Option<SnapshotName>,
    #[command(flatten)]
    annotations: AnnotationArgs,
    /// When the data is from [default: the timestamp that its name ends in, or else now]
    #[arg(long, value_name = "TIMESTAMP")]
    time: Option<Moment>,
    /// Keep what this built-in profile declares, whatever the source's rules are
    #[arg(long, conflicts_with = "manifest")]
    profile: Option<String>,
    /// Keep what this manifest declares, whatever the source's rules are
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Drop this many names from the start of each path in the archive
    #[arg(long, value_name = "N", default_value_t = 0)]
    strip_components: usize,
    /// Take an archive that lacks its end mark, or what can be read of a directory, and name the gaps
    #[arg(long)]
    allow_partial: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let mut options = ImportOptions::default();
    options.name = args.name;
    options.message = args.annotations.message;
    options.tags = args.annotations.tags;
    options.time = args.time;
    options.profile = args.profile;
    options.manifest = args.manifest;
    options.strip_components = args.strip_components;
    options.allow_partial = args.allow_partial;
    let mut stdin = io::stdin();
    let from = if args.from.as_os_str() != "-" {
        ImportFrom::Path(&args.from)
    } else if stdin.is_terminal() {
        return Err(Error::new(ErrorKind::Usage, "no archive is piped in"));
    } else {
        ImportFrom::Stream(&mut stdin)
    };
    let created = app.call.import(&args.source, from, &options)?;
    app.ui.say(format!("{}, dated {}", summary(&created), app.local(created.snapshot.created)));
    if created.snapshot.backdated {
        app.ui.say("It is older than the latest snapshot, which stays the latest.");
    }
    Ok(finish(&created, &app.ui))
}
