//! `cat`. A pipe or a file gets the exact bytes, a chunk at a time; a terminal gets no control characters.

use std::io::IsTerminal;
use std::path::PathBuf;

use serde_json::json;

use super::Exit;
use super::args::SelectorArgs;
use super::args::one_path;
use super::report::entry::{Described, caveat, link_target, type_of};
use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_lines;
use crate::browse::Side;
use crate::config::{Machine, Open, User};
use crate::manifest::MAX_TEXT;
use crate::ops::Chosen;
use crate::snapshot::{Content, Entry, SourceRef, Trees};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep cat openclaw v3 --path workspace/SOUL.md
  snapkeep cat projects --as-of 2026-08-04 --path logo.png > old-logo.png")]
pub(super) struct Args {
    /// NAME or NAME@HOST
    source: SourceRef,
    #[command(flatten)]
    selector: SelectorArgs,
    /// The file to print
    #[arg(long)]
    path: PathBuf,
}

pub(super) fn run(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let Chosen { trees, snapshot } =
        machine.choose(&machine.store(Open::Existing)?, &args.source, &args.selector.get())?;
    let path = one_path(machine, &args.source, Some(args.path))?;
    let entry = Side::stored(&trees, &snapshot.record)?.get(&path)?;
    let content = entry.content().ok_or_else(|| not_a_file(&path, &entry))?;
    caveat(&entry).inspect(|caveat| ui.note(&format!("{path}: {caveat}")));
    if ui.json {
        let mut document = json!(Described::new(&path, &entry));
        document["content"] = text(&trees, content).map_err(|error| error.within(&path))?.into();
        ui.document(&document);
    } else {
        stream(&trees, content, ui).map_err(|error| error.within(&path))?;
    }
    Ok(Exit::Done)
}

fn not_a_file(path: &RelPath, entry: &Entry) -> Error {
    let what = link_target(entry).map_or(type_of(entry).0.replace('_', " "), |to| format!("symbolic link to {to}"));
    Error::new(ErrorKind::Refused, format!("{path} is a {what}, not a regular file"))
        .with_hint("`snapkeep ls -l` shows what a snapshot holds")
}

fn text(trees: &Trees, content: &Content) -> Result<String> {
    let bytes = trees.read(content, MAX_TEXT);
    let not_text = |_| Error::new(ErrorKind::Invalid, "JSON cannot hold it, as it is not UTF-8 text");
    bytes.and_then(|bytes| String::from_utf8(bytes).map_err(not_text)).map_err(|error| match error.kind() {
        ErrorKind::Invalid | ErrorKind::Limit => error.with_hint("leave out --json to get the bytes themselves"),
        _ => error,
    })
}

fn stream(trees: &Trees, content: &Content, ui: &Ui) -> Result<()> {
    let (on_terminal, mut heard, mut waiting) = (std::io::stdout().is_terminal(), true, Vec::new());
    let streamed = trees.stream(content, &mut |piece| {
        heard = if on_terminal {
            // A chunk may end in the middle of a character.
            waiting.extend_from_slice(piece);
            let whole = waiting.len() - waiting.utf8_chunks().last().map_or(0, |last| last.invalid().len());
            ui.write(escape_lines(waiting.drain(..whole).as_slice()).as_bytes())
        } else {
            ui.write(piece)
        };
        if heard { Ok(()) } else { Err(Error::new(ErrorKind::Interrupted, "nobody is reading")) }
    });
    ui.write(escape_lines(&waiting).as_bytes());
    if heard { streamed } else { Ok(()) }
}
