//! `key add`, `list` and `remove`.

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;

use super::Exit;
use super::table::table;
use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::config::{KeySetting, Machine, Open, User};
use crate::store::Secret;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Let another key file or password open the store
    #[command(after_help = "\
Without a flag, the new password is taken from SNAPKEEP_NEW_PASSWORD, or asked for.

Example:
  snapkeep key add --key-file old.key --new-key-file spare.key")]
    Add {
        /// The new key file, which is made if it is absent
        #[arg(long, value_name = "FILE", conflicts_with = "new_password_command")]
        new_key_file: Option<PathBuf>,
        /// A shell command that prints the new password
        #[arg(long, value_name = "COMMAND")]
        new_password_command: Option<String>,
    },
    /// Show the store's keys
    List,
    /// Remove a key; the last one always stays
    Remove {
        /// As `key list` shows it, or its first characters
        id: String,
    },
}

pub(super) fn run(command: Command, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let store = machine.store(Open::Existing)?;
    let keys = store.keys()?;
    match command {
        Command::Add { new_key_file, new_password_command: command } => {
            let password = ui.variable("SNAPKEEP_NEW_PASSWORD").filter(|_| command.is_none());
            let password = password.map(|password| Secret::new(password.into_vec())).transpose()?;
            let file = new_key_file.map(|path| std::path::absolute(&path).unwrap_or(path));
            let setting = KeySetting { file, password, command };
            if !setting.is_set() && !ui.can_ask() {
                return Err(Error::new(ErrorKind::Usage, "no new key or password was given")
                    .with_hint("pass --new-key-file or --new-password-command, or set SNAPKEEP_NEW_PASSWORD"));
            }
            let id = store.add_key(&machine.new_secret(&setting, "New password")?)?;
            ui.say(format!("Added key {id}."));
            ui.document(&json!({ "id": id.to_string() }));
        }
        Command::List => {
            let (mut rows, mut documents) = (Vec::new(), Vec::new());
            for key in &keys {
                let (kind, in_use) =
                    (if key.is_password() { "password" } else { "key file" }, store.key_in_use() == Some(key.id));
                let created = format!("{:.0}", machine.zone.to_datetime(key.created.timestamp()));
                rows.push([
                    key.id.to_string(),
                    kind.to_owned(),
                    created,
                    if in_use { "in use" } else { "" }.to_owned(),
                ]);
                documents.push(json!({ "id": key.id.to_string(), "kind": kind.replace(' ', "_"), "created": key.created.timestamp(), "in_use": in_use }));
            }
            ui.show(table(["ID", "KIND", "CREATED", "NOTE"], &rows).join("\n"));
            ui.document(&documents);
        }
        Command::Remove { id } => {
            let matching: Vec<_> =
                keys.iter().filter(|key| !id.is_empty() && key.id.to_string().starts_with(&id)).collect();
            let [key] = matching[..] else {
                let (kind, how_many) = if matching.is_empty() {
                    (ErrorKind::NotFound, "no")
                } else {
                    (ErrorKind::Ambiguous, "more than one")
                };
                return Err(Error::new(kind, format!("{how_many} key matches \"{}\"", escape(&id)))
                    .with_hint("`snapkeep key list` shows them"));
            };
            store.remove_key(key.id)?;
            ui.say(format!("Removed key {}.", key.id));
            if store.key_in_use() == Some(key.id) {
                ui.warn("that was the key in use: from now on, open the store with another");
            }
            ui.document(&json!({ "removed": key.id.to_string() }));
        }
    }
    Ok(Exit::Done)
}
