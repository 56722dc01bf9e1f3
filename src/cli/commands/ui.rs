//! `ui`.

use std::io::{self, IsTerminal};

use snapkeep::Result;
use snapkeep::report::AddressDocument;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::web::{Server, open_in_browser};

#[derive(clap::Args)]
#[command(after_help = "\
It listens on 127.0.0.1 until Ctrl-C. Whoever has the address that it prints can read every snapshot.

Examples:
  snapkeep ui
  snapkeep ui --store offsite --read-only        Look at a remote
  ssh -L 8765:127.0.0.1:8765 -t server snapkeep ui --port 8765")]
pub(crate) struct Args {
    /// Offer no restore, rewind or undo
    #[arg(long)]
    read_only: bool,
    /// The port to listen on [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Only print the address, and start no browser
    #[arg(long)]
    no_open: bool,
}

pub(crate) fn run(args: &Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let server = Server::bind(app, args.port, args.read_only)?;
    let address = server.address();
    ui.show(&address);
    ui.document(&AddressDocument { address: address.clone() });
    ui.finish()?;
    ui.note("Open that address in a browser. Ctrl-C stops the page.");
    let _launcher = if args.no_open || !io::stdout().is_terminal() { None } else { open_in_browser(&address) };
    server.run(&ui.cancel)?;
    Ok(Exit::Done)
}
