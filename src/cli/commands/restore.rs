//! `snapshot restore`.

use std::path::{Path, PathBuf};

use snapkeep::options::{ExtractOptions, Owner, PathMove, RestoreOptions};
use snapkeep::text::{count, escape_path, size};
use snapkeep::{Call, Result, SourceRef};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SelectorArgs;
use crate::cli::show::restored::{approve, finish, title, warn_of_gaps};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep snapshot restore pi                        The latest snapshot, in place
  snapkeep snapshot restore pi v3 --path prompts --dry-run
  snapkeep snapshot restore pi v3 --exclude sessions  Keep the conversations since
  snapkeep snapshot restore projects --as-of 2026-08-04 --to /tmp/old")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    #[command(flatten)]
    selector: SelectorArgs,
    /// Restore into this directory, overwriting nothing
    #[arg(long, value_name = "DIR", conflicts_with_all = ["into", "no_delete", "no_undo", "replace_broken"])]
    to: Option<PathBuf>,
    /// Restore in place into another source, under that source's rules too
    #[arg(long, value_name = "SOURCE")]
    into: Option<SourceRef>,
    /// Restore only this path and what lies beneath it; a glob takes each path that it matches
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Leave as it is what matches, as in .gitignore
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Only bring back what is missing, and change nothing that is there
    #[arg(long, conflicts_with_all = ["to", "replace_broken"])]
    missing_only: bool,
    /// Rewrite the paths by which an agent finds its sessions, for this home and for any other move
    #[arg(long, value_name = "OLD=NEW", num_args = 0..=1, action = clap::ArgAction::Append)]
    relocate: Option<Vec<PathMove>>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Keep the files that the snapshot lacks
    #[arg(long)]
    no_delete: bool,
    /// Take no safety snapshot, so that nothing can be undone
    #[arg(long)]
    no_undo: bool,
    /// Move a malformed settings file aside, and write a new one
    #[arg(long)]
    replace_broken: bool,
    /// With --to: restore all that is undamaged, and name the rest
    #[arg(long, requires = "to")]
    allow_partial: bool,
    /// Give the files to this owner
    #[arg(long, value_name = "USER[:GROUP]")]
    owner: Option<Owner>,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    if let Some(to) = &args.to {
        return into_directory(&args, &call, &source, to, app);
    }
    let mut options = RestoreOptions::default();
    options.into = args.into;
    options.paths = args.path;
    options.excludes = args.exclude;
    options.missing_only = args.missing_only;
    options.relocate = args.relocate;
    options.no_delete = args.no_delete;
    options.no_undo = args.no_undo;
    options.replace_broken = args.replace_broken;
    options.owner = args.owner;
    options.dry_run = args.dry_run;
    let report = call.restore(&source, &args.selector.get(), &options, |plan| approve(plan, args.yes, app))?;
    Ok(finish(&report, app))
}

fn into_directory(args: &Args, call: &Call, source: &SourceRef, to: &Path, app: &App) -> Result<Exit> {
    let mut options = ExtractOptions::default();
    options.paths = args.path.clone();
    options.excludes = args.exclude.clone();
    options.relocate = args.relocate.clone();
    options.owner = args.owner;
    options.allow_partial = args.allow_partial;
    options.dry_run = args.dry_run;
    let report = call.restore_to(source, &args.selector.get(), to, &options)?;
    let verb = if report.dry_run { "Would restore" } else { "Restored" };
    let totals = format!("{}, {}", count(report.files, "file"), size(report.bytes));
    app.ui.say(format!("{verb} {} to {}: {totals}", title(&report.snapshot, app), escape_path(to)));
    app.ui.document(&report);
    warn_of_gaps(&report.gaps, &report.unmet, &app.ui);
    Ok(Exit::gaps_unless(report.is_complete()))
}
