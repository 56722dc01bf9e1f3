//! `profile list` and `profile show`.

use clap::Subcommand;
use serde_json::json;

use super::Exit;
use super::table::table;
use super::ui::Ui;
use crate::base::error::Result;
use crate::manifest::profile;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show the built-in profiles
    List,
    /// Print a profile's manifest
    #[command(after_help = "Example:\n  snapkeep profile show pi > ~/.config/snapkeep/my-pi.toml")]
    Show { profile: String },
}

pub(super) fn run(command: Command, ui: &Ui) -> Result<Exit> {
    match command {
        Command::List => {
            let row = |name| {
                Ok([String::from(name), profile::load(name)?.root.unwrap_or_default(), profile::about(name).to_owned()])
            };
            let rows: Vec<[String; 3]> = profile::names().map(row).collect::<Result<_>>()?;
            ui.show(table(["PROFILE", "USUAL ROOT", "KEEPS"], &rows).join("\n"));
            ui.document(
                &rows
                    .iter()
                    .map(|[name, root, about]| json!({ "name": name, "root": root, "about": about }))
                    .collect::<Vec<_>>(),
            );
        }
        Command::Show { profile } => {
            let text = profile::text(&profile)?;
            ui.show(text.trim_end());
            ui.document(&json!({ "name": profile, "manifest": text }));
        }
    }
    Ok(Exit::Done)
}
