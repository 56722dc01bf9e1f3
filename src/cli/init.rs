//! `init`.

use serde_json::json;

use super::Exit;
use super::ui::Ui;
use crate::base::error::Result;
use crate::config::{Machine, User};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep init --store /mnt/backup/store
  snapkeep init --encrypt --key-file ~/snapkeep.key --store s3://backups/agents")]
pub(super) struct Args {
    /// Encrypt it, under a key file (made if absent) or a password
    #[arg(long)]
    encrypt: bool,
}

pub(super) fn run(args: Args, machine: &mut Machine, ui: &Ui) -> Result<Exit> {
    let spec = machine.store_spec()?;
    let store = machine.init_store(&spec, args.encrypt)?;
    ui.say(format!(
        "Made {} store at {}",
        if args.encrypt { "an encrypted" } else { "an unencrypted" },
        store.address()
    ));
    if !args.encrypt && spec.key.is_set() {
        ui.warn("a key or password is set, but without --encrypt it is not used");
    }
    if args.encrypt && machine.settings.store.is_none() {
        match machine.save_key_setting() {
            Ok(true) => ui.say("Saved the key setting in the config, so that later commands need no flag."),
            Ok(false) => {}
            Err(error) => ui.warn(&format!("the key setting was not saved: {error}")),
        }
    }
    ui.document(&json!({ "store": store.address(), "encrypted": args.encrypt }));
    Ok(Exit::Done)
}
