//! `setup`.

use std::ffi::OsString;
use std::path::PathBuf;

use snapkeep::Result;
use snapkeep::options::SetupOptions;
use snapkeep::report::{PlannedSource, SetupPlan, SetupReport};
use snapkeep::text::{count, escape_path, size};

use super::backup_all;
use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::S3Args;
use crate::cli::show::card::recovery_card;
use crate::cli::show::created::account;
use crate::cli::show::source::described;
use crate::cli::ui::{Ui, can_ask};

#[derive(clap::Args)]
#[command(after_help = "\
It finds your agents, shows what it will keep, and adds what this machine lacks. It then takes a
backup and reads that back. Run it again whenever you have installed another agent.

Examples:
  snapkeep setup
  snapkeep setup --remote s3://backups/agents --yes")]
pub(crate) struct Args {
    /// Copy every backup to this store, which is made and encrypted if it is not there
    #[arg(long, value_name = "STORE")]
    remote: Option<OsString>,
    /// If that store is new, let only this machine write it, for a place that has no atomic create
    #[arg(long, requires = "remote")]
    single_writer: bool,
    /// Only ever add to that store, and leave retention and gc to its trusted machine
    #[arg(long, requires = "remote", conflicts_with = "single_writer")]
    append_only: bool,
    #[command(flatten)]
    s3: S3Args,
    /// Do not put the nightly job on the schedule
    #[arg(long)]
    no_schedule: bool,
    /// Install no hooks for checkpoints
    #[arg(long)]
    no_hooks: bool,
    /// Also save this place, which an agent's link or setting points to
    #[arg(long, value_name = "PATH")]
    cover: Vec<PathBuf>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask. It covers no place outside an agent's roots
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let mut options = SetupOptions::default();
    options.remote = args.remote;
    options.remote_options = args.s3.into_options();
    options.remote_options.single_writer = args.single_writer;
    options.remote_options.append_only = args.append_only;
    options.no_schedule = args.no_schedule;
    options.no_hooks = args.no_hooks;
    options.cover = args.cover;
    let mut plan = app.call.plan_setup(&options)?;
    if args.dry_run {
        ui.show_all(&plan_lines(&plan));
        ui.document(&plan);
        return Ok(Exit::Done);
    }
    if !args.yes && can_ask() {
        ask_what_is_open(&plan, &mut options, ui)?;
        plan = app.call.plan_setup(&options)?;
    }
    ui.confirm_unless(args.yes, &plan_lines(&plan), "Go ahead?")?;

    let listener = ui.clone();
    let report = app.call.clone().on_event(move |event| backup_all::show(event, &listener)).setup(&options)?;
    show_outcome(&report, app);
    ui.document(&report);
    Ok(if report.succeeded() { Exit::gaps_unless(report.backup.is_complete()) } else { Exit::Failed })
}

fn ask_what_is_open(plan: &SetupPlan, options: &mut SetupOptions, ui: &Ui) -> Result<()> {
    for planned in &plan.sources {
        for place in &planned.coverable {
            let name = &planned.source.name;
            if ui.agrees(&format!("A link or a setting of {name} points to {}. Save that too?", escape_path(place)))? {
                options.cover.push(place.clone());
            }
        }
    }
    if !plan.has_second_place {
        let answer =
            ui.ask("Where shall a second copy go? Give a path, s3://... or sftp://..., or nothing for none:")?;
        options.remote = Some(answer).filter(|answer| !answer.is_empty()).map(OsString::from);
    }
    Ok(())
}

fn plan_lines(plan: &SetupPlan) -> Vec<String> {
    let mut lines = Vec::new();
    for planned in &plan.sources {
        lines.extend(source_lines(planned));
    }
    let with_policy = plan.sources.iter().filter(|planned| planned.gets_policy);
    let with_policy: Vec<&str> = with_policy.map(|planned| planned.source.name.as_str()).collect();
    if !with_policy.is_empty() {
        lines.push(format!("Retention for {}: {}", with_policy.join(", "), plan.policy));
    }
    lines.push(match plan.parity_percent {
        Some(percent) => format!("Store: {}, with {percent}% parity", plan.store),
        None => format!("Store: {}", plan.store),
    });
    lines.extend(plan.remote.as_ref().map(|remote| format!("Remote: {remote}")));
    if !plan.hooks.is_empty() {
        lines.push(format!("Hooks for checkpoints: {}", plan.hooks.join(", ")));
    }
    if plan.schedule {
        lines.push("Schedule: every night".to_owned());
    }
    lines
}

fn source_lines(planned: &PlannedSource) -> Vec<String> {
    let mut details = Vec::new();
    match &planned.error {
        Some(error) => details.push(format!("Cannot be saved now: {error}")),
        None if planned.file_count > 0 => {
            details.push(format!("Keeps {}, {}", count(planned.file_count, "file"), size(planned.bytes)))
        }
        None => {}
    }
    details.extend(account(&planned.left_out, &planned.remarks));
    details.extend(planned.covered.iter().map(|place| format!("Also keeps {}", escape_path(place))));
    details.extend(planned.warnings.iter().map(|warning| format!("Outside: {warning}")));
    let mut lines = vec![format!("{} {}", if planned.is_new { "Add" } else { "Keep" }, described(&planned.source))];
    lines.extend(details.iter().map(|line| format!("  {line}")));
    lines
}

fn show_outcome(report: &SetupReport, app: &App) {
    let ui = &app.ui;
    for address in &report.read_back {
        ui.say(format!("Read the backup back from {address}: it is whole."));
    }
    if let Some(time) = report.schedule.as_ref().and_then(|schedule| schedule.next_run) {
        ui.say(format!("The next backup is at {}.", app.local(time)));
    }
    for advice in report.hooks.iter().filter_map(|hook| hook.advice.as_ref()) {
        ui.note(advice);
    }
    for problem in &report.problems {
        ui.error(problem);
    }
    if !report.plan.has_second_place {
        ui.warn("the only copy is on this machine, and is lost with it; `snapkeep setup --remote STORE` adds another");
    }
    ui.say("");
    ui.show_all(&recovery_card(&report.recovery));
}
