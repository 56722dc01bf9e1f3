//! `snapshot show`.

use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::text::{count, escape, escape_path, size};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SelectorArgs;
use crate::cli::show::words::{history_of, name_of, tags_of};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  snapkeep snapshot show pi@laptop-k3f9 v3")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    #[command(flatten)]
    selector: SelectorArgs,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let details = call.open(&source, &args.selector.get())?.details();
    let snapshot = &details.snapshot;
    let mut rows = vec![
        ("Snapshot", format!("{} {}", history_of(snapshot, None), snapshot.version_text())),
        ("Id", snapshot.id.clone()),
        ("Name", name_of(snapshot)),
        ("Tags", tags_of(snapshot)),
        ("Created", app.local(snapshot.created)),
        ("Holds", format!("{}, {}", count(snapshot.files, "file"), size(snapshot.bytes))),
        ("Root", details.root.as_deref().map(escape_path).unwrap_or_default()),
        ("Home", details.home.as_deref().map(escape_path).unwrap_or_default()),
    ];
    if snapshot.gaps > 0 {
        rows.push(("Lacks", count(snapshot.gaps, "path")));
    }
    rows.extend(details.taken_out.iter().map(|pattern| ("Taken out", escape(pattern))));
    for (title, text) in rows {
        if !text.is_empty() {
            ui.show(format!("{title:<10} {text}"));
        }
    }
    if let Some(message) = &snapshot.message {
        ui.show("");
        for line in message.lines() {
            ui.show(format!("    {}", escape(line)));
        }
    }
    ui.document(&details);
    Ok(Exit::Done)
}
