//! `profile list` and `profile show`.

use clap::Subcommand;
use snapkeep::Result;
use snapkeep::report::ProfileText;

use crate::cli::exit::Exit;
use crate::cli::hints;
use crate::cli::show::table::table;
use crate::cli::ui::Ui;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show the built-in profiles
    List,
    /// Print a profile's manifest
    #[command(after_help = "Example:\n  snapkeep profile show pi > ~/.config/snapkeep/my-pi.toml")]
    Show { profile: String },
}

pub(crate) fn run(command: Command, ui: &Ui) -> Result<Exit> {
    match command {
        Command::List => {
            let profiles = snapkeep::profiles()?;
            let rows: Vec<_> =
                profiles.iter().map(|one| [one.name.clone(), one.root.clone(), one.about.clone()]).collect();
            ui.show_all(&table(["PROFILE", "USUAL ROOT", "KEEPS"], &rows));
            ui.document(&profiles);
        }
        Command::Show { profile } => {
            let profile = snapkeep::profile(&profile).map_err(|error| error.reworded(hints::in_words))?;
            ui.show(profile.manifest.trim_end());
            // They are comments, so that the output is still a manifest.
            ui.show("");
            ui.show(format!("# Brings back credentials: {}", in_words(&profile.credentials, &profile)));
            ui.show(format!("# Brings back things that run: {}", in_words(&profile.runs, &profile)));
            ui.document(&profile);
        }
    }
    Ok(Exit::Done)
}

fn in_words(patterns: &[String], profile: &ProfileText) -> String {
    if !patterns.is_empty() {
        format!("yes ({})", patterns.join(", "))
    } else if profile.keeps_only_declared {
        "no".to_owned()
    } else {
        "none that are known".to_owned()
    }
}
