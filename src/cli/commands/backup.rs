//! `backup`, which people type for two things: saving one directory, as with other backup tools, and saving all.

use std::path::PathBuf;

use snapkeep::{Error, ErrorKind, Result};

use super::{backup_all, create};
use crate::cli::app::App;
use crate::cli::exit::Exit;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep backup ~/projects         The same as `snapkeep snapshot create ~/projects`
  snapkeep backup                    The same as `snapkeep backup-all`")]
pub(crate) struct Args {
    /// Sources, directories or files [default: every source, as `backup-all`]
    #[arg(value_name = "SOURCE|DIR")]
    sources: Vec<PathBuf>,
    #[command(flatten)]
    flags: create::Flags,
    /// Without a source: only try whether each store, root and hook can be reached
    #[arg(long, conflicts_with = "sources")]
    check: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let Args { sources, flags, check } = args;
    if !sources.is_empty() {
        return create::run(create::Args { sources, flags }, app);
    }
    // Above all, `backup --dry-run` must not run the real job, which forgets snapshots.
    if flags != create::Flags::default() {
        return Err(Error::new(ErrorKind::Usage, "the flags of a snapshot need a source or a directory")
            .with_hint("name one, or run `snapkeep backup` alone to save every source"));
    }
    backup_all::run(backup_all::Args { check, ..backup_all::Args::default() }, app)
}
