//! `forget`.

use std::path::PathBuf;

use snapkeep::options::{ForgetOptions, ForgetWhich};
use snapkeep::report::ForgetReport;
use snapkeep::text::{count, distinct_times};
use snapkeep::{Result, Selector};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::{Keep, TagFilter};
use crate::cli::show::table::table;
use crate::cli::show::words::name_of;

#[derive(clap::Args)]
#[command(after_help = "\
With neither selectors nor --keep flags, the source's `keep` in the config is the policy.

Examples:
  snapkeep forget pi v3 v4
  snapkeep forget projects --keep-daily 14 --keep-monthly 12 --dry-run
  snapkeep forget pi --tag hourly --keep-within 48h")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    /// The snapshots to forget: versions, names or timestamps
    #[arg(value_name = "SELECTOR", conflicts_with = "Keep")]
    selectors: Vec<Selector>,
    /// Forget one snapshot: the last up to the end of this day or moment
    #[arg(long, value_name = "DATE", conflicts_with_all = ["selectors", "Keep"], value_parser = Selector::parse_as_of)]
    as_of: Option<Selector>,
    #[command(flatten)]
    keep: Option<Keep>,
    #[command(flatten)]
    filter: TagFilter,
    /// Show what would be forgotten and why the rest is kept, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let mut options = ForgetOptions::default();
    options.which = which(&args);
    options.tags = args.filter.tags.clone();
    options.dry_run = args.dry_run;
    let report = call.forget(&source, &options, |plan| {
        let is_approved = args.yes || plan.forgotten.is_empty();
        ui.confirm_unless(is_approved, &plan_lines(plan, app), &format!("Forget {}?", how_many(plan)))
    })?;
    if report.dry_run {
        ui.show_all(&plan_lines(&report, app));
        ui.say(format!("Would forget {}.", how_many(&report)));
    } else {
        let next = if report.forgotten.is_empty() { "" } else { " `snapkeep gc` frees the space." };
        ui.say(format!("Forgot {}.{next}", how_many(&report)));
    }
    ui.document(&report);
    Ok(Exit::Done)
}

fn which(args: &Args) -> ForgetWhich {
    if let Some(as_of) = &args.as_of {
        return ForgetWhich::Selected(vec![as_of.clone()]);
    }
    if !args.selectors.is_empty() {
        return ForgetWhich::Selected(args.selectors.clone());
    }
    match &args.keep {
        Some(keep) => ForgetWhich::ByPolicy(keep.counts()),
        None => ForgetWhich::ByConfig,
    }
}

fn how_many(report: &ForgetReport) -> String {
    format!("{} of {}", count(report.forgotten.len(), "snapshot"), report.history)
}

fn plan_lines(report: &ForgetReport, app: &App) -> Vec<String> {
    let times = distinct_times(report.plan.iter().map(|judged| judged.snapshot.created), app.client.time_zone());
    let mut rows = Vec::new();
    for (judged, time) in report.plan.iter().zip(times) {
        let action = if judged.reasons.is_empty() { "forget" } else { "keep" };
        let why = judged.reasons.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        rows.push([action.to_owned(), judged.snapshot.version_text(), name_of(&judged.snapshot), time, why]);
    }
    table(["ACTION", "VERSION", "NAME", "CREATED", "WHY"], &rows)
}
