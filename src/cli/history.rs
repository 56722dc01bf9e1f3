//! `history`.

use std::path::PathBuf;

use serde_json::json;

use super::Exit;
use super::args::one_path;
use super::report::entry::{Described, caveat};
use super::report::{age, snapshot_json};
use super::table::table;
use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{count, size};
use crate::browse::{Kind, Revision, history};
use crate::config::{Machine, Open, User};
use crate::snapshot::{SourceRef, Trees, printed_times};
use crate::store::Listing;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep history openclaw --path workspace/SOUL.md    When was it rewritten?
  snapkeep cat openclaw v3 --path workspace/SOUL.md     What did it say before?")]
pub(super) struct Args {
    /// NAME or NAME@HOST
    source: SourceRef,
    /// The file or directory to follow
    #[arg(long)]
    path: PathBuf,
}

pub(super) fn run(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let store = machine.store(Open::Existing)?;
    let (source, path) = (machine.history(&store, &args.source)?, one_path(machine, &args.source, Some(args.path))?);
    let (revisions, mut damage) = history(&Trees::open(&store)?, &source, &path)?;
    if revisions.is_empty() {
        return Err(damage.pop().unwrap_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("{path} is in no snapshot of {}", args.source))
                .with_hint("`snapkeep ls` shows what a snapshot holds, and `snapkeep source explain` what is left out")
        }));
    }
    damage.iter().for_each(|error| ui.warn(&format!("passed over: {error}")));

    // A printed time has to select its snapshot among all, not only among those shown.
    let state = store.state();
    let all: Vec<&Listing> = state.snapshots(&source).iter().collect();
    let times: std::collections::HashMap<_, _> =
        all.iter().map(|one| one.id).zip(printed_times(&all, &machine.zone)).collect();
    let row = |Revision { listing, kind, entry, beneath }: &Revision| {
        let file = entry.as_ref().filter(|entry| entry.content().is_some());
        [
            listing.version.to_string(),
            listing.name.as_ref().map(ToString::to_string).unwrap_or_default(),
            times.get(&listing.id).cloned().unwrap_or_default(),
            age(listing.created, machine.system.clock.now()),
            kind.word().to_owned(),
            file.map(|file| size(file.size())).unwrap_or_default(),
            file.map(|file| format!("{:.0}", machine.zone.to_datetime(file.meta.mtime.timestamp())))
                .unwrap_or_default(),
            match entry {
                _ if *kind == Kind::Changed && *beneath > 0 => count(*beneath, "path"),
                entry => entry.as_ref().and_then(caveat).unwrap_or_default(),
            },
        ]
    };
    let headings = ["VERSION", "NAME", "CREATED", "AGE", "CHANGE", ">SIZE", "MODIFIED", "NOTE"];
    ui.show(table(headings, &revisions.iter().map(row).collect::<Vec<_>>()).join("\n"));
    let document = |Revision { listing, kind, entry, .. }: &Revision| {
        let mut document = snapshot_json(&source, listing);
        document["change"] = kind.word().into();
        document["entry"] = json!(entry.as_ref().map(|entry| Described::new(&path, entry)));
        document
    };
    ui.document(&revisions.iter().map(document).collect::<Vec<_>>());
    Ok(Exit::gaps_if(!damage.is_empty()))
}
