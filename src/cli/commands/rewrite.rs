//! `rewrite`.

use std::path::PathBuf;

use snapkeep::options::RewriteOptions;
use snapkeep::report::{RemoteHolding, RewriteReport};
use snapkeep::text::{count, distinct_times, shell_word, size, some_of};
use snapkeep::{Result, SourceRef};
use thousands::Separable;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::table::table;
use crate::cli::show::words::name_of;
use crate::cli::ui::Ui;

/// How many of the paths a plan lists. JSON has them all.
const PATHS_SHOWN: usize = 50;

#[derive(clap::Args)]
#[command(after_help = "\
The snapshots keep their versions and names. The bytes stay in the store until `snapkeep gc --full`.

Examples:
  snapkeep rewrite projects --exclude .env --dry-run
  snapkeep rewrite projects --exclude /videos/raw --store offsite")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    /// Take out what matches, as in .gitignore
    #[arg(long, value_name = "PATTERN", required = true)]
    exclude: Vec<String>,
    /// Show what would be taken out, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let mut options = RewriteOptions::default();
    options.exclude = args.exclude.clone();
    options.dry_run = args.dry_run;
    let report = call.rewrite(&source, &options, |plan| {
        ui.confirm_unless(
            args.yes,
            &plan_lines(plan, app),
            &format!("Rewrite {}? It cannot be undone.", how_many(plan)),
        )
    })?;
    let is_of_project = report.rewritten.iter().any(|one| one.snapshot.is_checkpoint);
    if report.rewritten.is_empty() {
        ui.show(format!("No snapshot of {} holds a path that matches.", report.history));
    } else if report.dry_run {
        ui.show_all(&plan_lines(&report, app));
        ui.say(format!("Would rewrite {}.", how_many(&report)));
    } else {
        let flag = if is_of_project { " --checkpoints" } else { "" };
        ui.say(format!("Rewrote {}. `snapkeep gc --full{flag}` removes the bytes.", how_many(&report)));
    }
    warn_of_other_copies(&report, &args, &source, is_of_project, ui);
    ui.document(&report);
    Ok(Exit::Done)
}

fn how_many(report: &RewriteReport) -> String {
    format!("{} of {}", count(report.rewritten.len(), "snapshot"), report.history)
}

fn plan_lines(report: &RewriteReport, app: &App) -> Vec<String> {
    let mut lines: Vec<String> =
        report.paths.iter().take(PATHS_SHOWN).map(|path| format!("take out  {path}")).collect();
    if report.paths.len() > PATHS_SHOWN {
        lines.push(format!("and {} more, which --json lists", count(report.paths.len() - PATHS_SHOWN, "path")));
    }
    let times = distinct_times(report.rewritten.iter().map(|one| one.snapshot.created), app.client.time_zone());
    let mut rows = Vec::new();
    for (one, time) in report.rewritten.iter().zip(times) {
        let files = one.removed_files.separate_with_commas();
        rows.push([one.snapshot.version_text(), name_of(&one.snapshot), time, files, size(one.removed_bytes)]);
    }
    lines.extend(table(["VERSION", "NAME", "CREATED", ">FILES OUT", ">SIZE OUT"], &rows));
    lines
}

fn warn_of_other_copies(report: &RewriteReport, args: &Args, source: &SourceRef, is_of_project: bool, ui: &Ui) {
    if !report.other_names.is_empty() {
        ui.warn(&format!("the same bytes stay under other names, as hard links: {}", some_of(&report.other_names)));
    }
    if report.still_saved && is_of_project {
        ui.warn("the next checkpoint saves it again if it is still in the project");
    } else if report.still_saved {
        ui.warn(&format!(
            "the next snapshot saves it again if it is still in the root; add the pattern to `exclude` of {} in the config",
            source.name
        ));
    }
    let flags: String = args.exclude.iter().map(|pattern| format!(" --exclude {}", shell_word(pattern))).collect();
    for RemoteHolding { remote, snapshots, error, .. } in &report.remotes {
        if let Some(snapshots) = snapshots {
            ui.warn(&format!(
                "the remote {remote} still holds it, in {}; run `snapkeep rewrite {}{flags} --store {remote}`, after an upgrade if it has format 1",
                count(*snapshots, "snapshot"),
                report.history
            ));
        }
        if let Some(error) = error {
            ui.warn(&format!("the remote {remote} may still hold it: {error}"));
        }
    }
}
