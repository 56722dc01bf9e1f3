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
    /// A source's name, or a directory [default: every source, as `backup-all`]
    #[arg(value_name = "SOURCE|DIR")]
    source: Option<PathBuf>,
    #[command(flatten)]
    flags: create::Flags,
    /// Without a source: only try whether each store, root and hook can be reached
    #[arg(long, conflicts_with = "source")]
    check: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let Args { source, flags, check } = args;
    match source {
        Some(source) => create::run(create::Args { source, flags }, app),
        None if flags == create::Flags::default() => backup_all::run(backup_all::Args { check }, app),
        // Above all, `backup --dry-run` must not run the real job, which forgets snapshots.
        None => Err(Error::new(ErrorKind::Usage, "the flags of a snapshot need a source or a directory")
            .with_hint("name one, or run `snapkeep backup` alone to save every source")),
    }
}
