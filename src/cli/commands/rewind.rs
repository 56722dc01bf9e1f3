//! `rewind`.

use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::options::{RewindOptions, When};
use snapkeep::report::Action;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::restored::{approve, finish};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep rewind                       Take back the last step; again for the one before
  snapkeep rewind prompt                All that the agent did since the last prompt
  snapkeep rewind 20m --path src
  snapkeep undo .                       Go forward again")]
pub(crate) struct Args {
    /// c12, 20m, "2 hours ago", 16:19 or prompt [default: the newest checkpoint that would change something]
    when: Option<When>,
    /// A directory in the project
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Rewind only this path and what lies beneath it
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Rewind .git too, which takes back later commits
    #[arg(long)]
    git: bool,
    /// Give the files that come back the present time, so that build tools notice them
    #[arg(long)]
    touch: bool,
    /// Take no safety snapshot, so that nothing can be undone
    #[arg(long)]
    no_undo: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let mut options = RewindOptions::default();
    options.when = args.when.unwrap_or_default();
    options.paths = args.path;
    options.git = args.git;
    options.touch = args.touch;
    options.no_undo = args.no_undo;
    options.dry_run = args.dry_run;
    let report = app.call.rewind(&args.dir, &options, |plan| approve(plan, args.yes, app))?;
    let exit = finish(&report, app);
    if !args.touch && report.changes.iter().any(|change| change.action == Action::Change) {
        app.ui.say("Files get their old times back, so make or cargo may not rebuild them; --touch avoids that.");
    }
    if !args.git && report.changes.is_empty() && report.root.join(".git").exists() {
        app.ui.say("If it is the repository that is harmed, --git rewinds that too.");
    }
    Ok(exit)
}
