//! `verify`.

use std::collections::HashSet;

use serde_json::json;

use super::Exit;
use super::report::verified_json;
use super::ui::Ui;
use crate::base::error::Result;
use crate::base::text::{count, size, some_of};
use crate::config::{Machine, Open, User};
use crate::format::ObjectId;
use crate::maintain::{Affected, DamagedFile, Depth, Verified, verify};
use crate::nightly::note_verify;
use crate::snapshot::{Moment, Selector, SourceRef, select};
use crate::store::Store;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep verify                              Read and check the whole store
  snapkeep verify pi v3
  snapkeep verify --store offsite --sample 5%")]
pub(super) struct Args {
    /// Check only what this source's snapshots need: NAME or NAME@HOST
    source: Option<SourceRef>,
    /// Check only what this snapshot needs
    selector: Option<Selector>,
    /// Check only what the last snapshot up to the end of this day or moment needs
    #[arg(long, value_name = "DATE", conflicts_with = "selector", requires = "source")]
    as_of: Option<Moment>,
    /// Check all but the contents of files
    #[arg(long)]
    quick: bool,
    /// Check the contents of a random share of the packs, such as 5%
    #[arg(long, value_name = "PERCENT", conflicts_with = "quick", value_parser = share)]
    sample: Option<f64>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
    let share = percent.map(|percent| percent / 100.0).filter(|share| *share > 0.0 && *share <= 1.0);
    share.ok_or("expected a percentage above 0 and up to 100, such as 5%")
}

pub(super) fn run(args: &Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let store = machine.store(Open::Existing)?;
    let selector = args.selector.clone().or(args.as_of.clone().map(Selector::AsOf));
    let only = args.source.as_ref().map(|source| snapshots(&store, source, selector.as_ref(), machine));
    let depth = args.sample.map_or(if args.quick { Depth::Structure } else { Depth::Everything }, Depth::Sample);
    let verified = verify(&store, only.transpose()?.as_ref(), depth)?;

    // It only feeds `status`, and a machine whose state is read-only can verify too.
    if args.source.is_none() || !verified.is_sound() {
        let _ = note_verify(machine, &verified, None);
    }
    verified.lines().iter().for_each(|line| ui.show(line));
    verified.not_recorded.iter().for_each(|why| ui.warn(&format!("the damage is not recorded in the store: {why}")));
    let mut document = verified_json(&verified);
    match verified.damage() {
        None => ui.say(format!(
            "No damage found: {}, {} read",
            count(verified.snapshots, "snapshot"),
            size(verified.read_bytes)
        )),
        Some(error) => {
            ui.error(&error);
            document["error"] = json!(error);
        }
    }
    ui.document(&document);
    Ok(if verified.is_sound() { Exit::Done } else { Exit::Failed })
}

fn snapshots(
    store: &Store,
    source: &SourceRef,
    selector: Option<&Selector>,
    machine: &Machine,
) -> Result<HashSet<ObjectId>> {
    let (source, state) = (machine.history(store, source)?, store.state());
    Ok(match selector {
        Some(selector) => [select(&state, &source, selector, &machine.zone)?.id].into(),
        None => state.snapshots(&source).iter().map(|listing| listing.id).collect(),
    })
}

impl Verified {
    /// A line for each damaged file, then for each snapshot that is affected.
    pub fn lines(&self) -> Vec<String> {
        let files = self.damaged_files.iter().map(|DamagedFile { file, problem }| format!("{file} {problem}"));
        files.chain(self.affected.iter().map(Affected::line)).collect()
    }
}

impl Affected {
    pub fn line(&self) -> String {
        let Self { source, host, selector, paths, path_count, .. } = self;
        if *path_count == 1 && paths.iter().all(|path| path.is_root()) {
            return format!("{source}@{host} {selector} cannot be read at all");
        }
        let paths: Vec<String> = paths.iter().map(ToString::to_string).collect();
        format!("{source}@{host} {selector} has lost {}: {}", count(*path_count, "path"), some_of(&paths))
    }
}
