//! `gc`.

use serde_json::json;

use super::Exit;
use super::report::gc_summary;
use super::ui::Ui;
use crate::base::error::Result;
use crate::base::text::size;
use crate::config::{Machine, Open};
use crate::maintain::{GcOptions, gc};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep gc
  snapkeep gc --full                After forgetting a snapshot that held a secret
  snapkeep gc --store offsite")]
pub(super) struct Args {
    /// Also remove what is under a day old; a create that is running then stores its data again
    #[arg(long)]
    now: bool,
    /// Leave no byte of forgotten data, however much has to be rewritten; implies --now
    #[arg(long)]
    full: bool,
    /// Estimate what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let Args { now, full, dry_run } = *args;
    let collected = gc(&machine.store(Open::Existing)?, GcOptions { now, full, dry_run })?;
    ui.say(gc_summary(if dry_run { "Would free about" } else { "Freed" }, &collected));
    if collected.waste_bytes > 0 {
        ui.say(format!("{} of waste is not worth a rewrite; --full removes it.", size(collected.waste_bytes)));
    }
    if collected.spared_bytes > 0 {
        ui.say(format!("{} of uncommitted files is under a day old; --now removes it.", size(collected.spared_bytes)));
    }
    let mut document = json!(collected);
    document["dry_run"] = dry_run.into();
    ui.document(&document);
    Ok(Exit::Done)
}
