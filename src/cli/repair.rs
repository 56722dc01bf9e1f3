//! `repair`.

use std::ffi::OsString;

use super::Exit;
use super::ui::Ui;
use crate::base::error::Result;
use crate::base::text::count;
use crate::config::{Machine, Open, User};
use crate::maintain::{Repaired, repair};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep repair
  snapkeep repair --from offsite        Also fetch what is lost from a remote")]
pub(super) struct Args {
    /// Fetch lost data from this store: a remote's name, or an address
    #[arg(long, value_name = "STORE")]
    from: Option<OsString>,
}

pub(super) fn run(args: &Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let store = machine.store(Open::Existing)?;
    let other = args.from.as_ref().map(|name| machine.open_store(&machine.other_spec(name)?)).transpose()?;
    let repaired = repair(&store, other.as_ref())?;
    let Repaired { damaged_files, recovered_objects, fetched_objects, salvaged, affected } = &repaired;

    damaged_files.iter().for_each(|damaged| ui.say(format!("Found that {} {}", damaged.file, damaged.problem)));
    let sources = [(recovered_objects, "this store's own files"), (fetched_objects, "the other store")];
    for (objects, from) in sources.into_iter().filter(|(objects, _)| **objects > 0) {
        ui.say(format!("Recovered {} from {from}", count(*objects, "object")));
    }
    salvaged.iter().for_each(|snapshot| ui.say(format!("Salvaged {snapshot}")));
    ui.say(format!("Rebuilt the index.{}", if affected.is_empty() { " Every listed snapshot is whole." } else { "" }));
    if !affected.is_empty() {
        affected.iter().for_each(|one| ui.warn(&one.line()));
        ui.warn(
            "the next snapshot stores again what is still in the root; `repair --from STORE` fetches the rest, \
             and `snapshot restore --to DIR --allow-partial` gets the undamaged files",
        );
    }
    ui.document(&repaired);
    Ok(Exit::gaps_if(!affected.is_empty()))
}
