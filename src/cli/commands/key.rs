//! `key add`, `list`, `remove` and `rotate`.

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use clap::Subcommand;
use snapkeep::options::{KeySource, RotateOptions};
use snapkeep::report::{KeyInfo, KeyKind};
use snapkeep::text::size;
use snapkeep::{Result, Secret};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::table::table;

#[derive(Subcommand)]
pub(crate) enum Command {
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
    /// Replace the master key, and seal every snapshot again under the new one
    #[command(after_help = "\
The key that opens the store stays, unless it is dropped. Every other key has to be kept or dropped.

Examples:
  snapkeep key rotate
  snapkeep key rotate --keep-key-file spare.key --drop 3fa2")]
    Rotate {
        /// Another key file that is to go on working
        #[arg(long, value_name = "FILE")]
        keep_key_file: Vec<PathBuf>,
        /// A shell command that prints another password that is to go on working
        #[arg(long, value_name = "COMMAND")]
        keep_password_command: Vec<String>,
        /// A key that is to stop working, as `key list` shows it
        #[arg(long, value_name = "ID")]
        drop: Vec<String>,
    },
}

pub(crate) fn run(command: Command, app: &App) -> Result<Exit> {
    let App { call, ui, .. } = app;
    match command {
        Command::Add { new_key_file, new_password_command } => {
            let added = call.add_key(new_key(new_key_file, new_password_command)?)?;
            ui.say(format!("Added key {}.", added.id));
            ui.document(&added);
        }
        Command::List => {
            let keys = call.keys()?;
            let rows: Vec<_> = keys.iter().map(|key| row(key, app)).collect();
            ui.show_all(&table(["ID", "KIND", "CREATED", "NOTE"], &rows));
            ui.document(&keys);
        }
        Command::Remove { id } => {
            let removed = call.remove_key(&id)?;
            ui.say(format!("Removed key {}.", removed.removed));
            ui.document(&removed);
        }
        Command::Rotate { keep_key_file, keep_password_command, drop } => {
            let mut options = RotateOptions::default();
            options.keep.extend(keep_key_file.into_iter().map(KeySource::File));
            options.keep.extend(keep_password_command.into_iter().map(KeySource::Command));
            options.drop = drop;
            let report = call.rotate_key(&options)?;
            ui.say(format!("Replaced the master key, and sealed {} again.", size(report.written_bytes)));
            for key in &report.kept {
                ui.say(format!("Key {} goes on working, as {}.", key.old_id, key.id));
            }
            for id in &report.dropped {
                ui.say(format!("Key {id} no longer opens the store."));
            }
            ui.document(&report);
        }
    }
    Ok(Exit::Done)
}

fn new_key(file: Option<PathBuf>, command: Option<String>) -> Result<Option<KeySource>> {
    if let Some(given) = file.map(KeySource::File).or(command.map(KeySource::Command)) {
        return Ok(Some(given));
    }
    match std::env::var_os("SNAPKEEP_NEW_PASSWORD") {
        Some(password) if !password.is_empty() => Ok(Some(KeySource::Password(Secret::new(password.into_vec())?))),
        _ => Ok(None),
    }
}

fn row(key: &KeyInfo, app: &App) -> [String; 4] {
    let kind = if key.kind == KeyKind::Password { "password" } else { "key file" };
    let note = if key.in_use { "in use" } else { "" };
    [key.id.clone(), kind.to_owned(), app.local(key.created), note.to_owned()]
}
