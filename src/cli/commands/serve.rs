//! `serve`. It looks at no setting, config or home, and needs no key.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use snapkeep::{Error, Result, process};

use crate::cli::exit::Exit;

#[derive(clap::Args)]
#[command(after_help = "\
It speaks SFTP on its standard input and output. The client's address is sftp://USER@HOST/~.

Example, as a line in ~/.ssh/authorized_keys:
  restrict,command=\"snapkeep serve --append-only /srv/store\" ssh-ed25519 AAAA...")]
pub(crate) struct Args {
    /// Let the client read and add files, and neither change nor delete any
    #[arg(long, required = true)]
    append_only: bool,
    /// The store's directory
    dir: PathBuf,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    process::serve_append_only(&args.dir, unbuffered(io::stdin().as_fd())?, unbuffered(io::stdout().as_fd())?)?;
    Ok(Exit::Done)
}

fn unbuffered(stream: BorrowedFd<'_>) -> Result<File> {
    stream
        .try_clone_to_owned()
        .map(File::from)
        .map_err(|cause| Error::io("open", Path::new("a standard stream"), &cause))
}
