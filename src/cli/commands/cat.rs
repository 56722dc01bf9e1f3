//! `cat`. A pipe or a file gets the exact bytes, a chunk at a time; a terminal gets no control characters.

use std::io::IsTerminal;
use std::path::PathBuf;

use snapkeep::text::escape_lines;
use snapkeep::{Result, SnapshotFile};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SelectorArgs;
use crate::cli::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep cat openclaw v3 --path workspace/SOUL.md
  snapkeep cat projects --as-of 2026-08-04 --path logo.png > old-logo.png")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    #[command(flatten)]
    selector: SelectorArgs,
    /// The file to print
    #[arg(long)]
    path: PathBuf,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let file = call.open(&source, &args.selector.get())?.file(&args.path)?;
    let entry = file.entry();
    if let Some(note) = &entry.note {
        ui.note(&format!("{}: {note}", entry.path));
    }
    if ui.json {
        ui.document(&file.text()?);
    } else if std::io::stdout().is_terminal() {
        ui.unless_unread(print_escaped(&file, ui))?;
    } else {
        ui.unless_unread(file.stream(|piece| ui.stream(piece)))?;
    }
    Ok(Exit::Done)
}

fn print_escaped(file: &SnapshotFile, ui: &Ui) -> Result<()> {
    // A piece may end in the middle of a character, whose start then waits for the next piece.
    let mut waiting = Vec::new();
    file.stream(|piece| {
        waiting.extend_from_slice(piece);
        let unfinished = waiting.utf8_chunks().last().map_or(0, |last| last.invalid().len());
        let text = escape_lines(waiting.drain(..waiting.len() - unfinished).as_slice());
        ui.stream(text.as_bytes())
    })?;
    ui.stream(escape_lines(&waiting).as_bytes())
}
