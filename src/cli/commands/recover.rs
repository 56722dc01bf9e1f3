//! `recover`.

use snapkeep::options::{PathMove, RecoverOptions};
use snapkeep::report::{HeldSetting, RecoverReport};
use snapkeep::text::{count, escape, shell_word};
use snapkeep::{Label, Remedy, Result, Selector};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::plan::Detail;
use crate::cli::show::restored::{plan_with_heading, warn_of_gaps};
use crate::cli::show::words::{by_reason, each_with_reason};
use crate::cli::ui::can_ask;

#[derive(clap::Args)]
#[command(after_help = "\
Every source comes back where it was, counted from the home, with the config. Nothing is deleted.
A saved setting that runs a program, names another destination or limits checkpoints stays off until you approve it.

Examples:
  snapkeep recover --store s3://backups/agents --key-file offsite.key
  snapkeep recover pi --store /mnt/disk/store --as-of 2026-08-04 --dry-run
  snapkeep recover --undo")]
pub(crate) struct Args {
    /// Only these [default: every source that the lost machine had]
    #[arg(value_name = "SOURCE")]
    sources: Vec<Label>,
    /// The lost machine, if the store has snapshots of several
    #[arg(long, value_name = "HOST")]
    from_host: Option<Label>,
    /// The last snapshots up to the end of this day or moment [default: the latest]
    #[arg(long, value_name = "TIME", value_parser = Selector::parse_as_of)]
    as_of: Option<Selector>,
    /// Turn on the saved setting with this key, as the plan names it
    #[arg(long, value_name = "KEY")]
    approve: Vec<String>,
    /// Rewrite the agents' paths for this move too, besides that of the home
    #[arg(long, value_name = "OLD=NEW")]
    relocate: Vec<PathMove>,
    /// Change only the config, and restore no file
    #[arg(long)]
    settings_only: bool,
    /// Take back the last recovery
    #[arg(long, conflicts_with_all = ["sources", "from_host", "as_of", "approve", "relocate", "settings_only"])]
    undo: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask. It approves no setting
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let approve = |plan: &RecoverReport| {
        let lines = plan_lines(plan, args.undo, Detail::Folded, app);
        ui.warn_all(&plan.warnings);
        ui.confirm_unless(args.yes, &lines, "Go ahead?")
    };
    let ask = |setting: &HeldSetting| {
        if args.yes || args.dry_run || !can_ask() {
            return Ok(false);
        }
        if setting.key == HeldSetting::TAKE_OVER {
            let writer = escape(&setting.value);
            return ui.agrees(&format!(
                "Only {writer} may write to the store. Is it gone for good, and shall this machine take over?"
            ));
        }
        ui.agrees(&format!("The store has {}. Is that yours, and shall it be on?", assignment(setting)))
    };
    let report = if args.undo {
        app.call.undo_recovery(args.dry_run, approve)?
    } else {
        let mut options = RecoverOptions::default();
        options.sources = args.sources;
        options.host = args.from_host;
        options.selector = args.as_of.unwrap_or_default();
        options.approved = args.approve;
        options.relocate = args.relocate;
        options.settings_only = args.settings_only;
        options.dry_run = args.dry_run;
        app.call.recover(&options, ask, approve)?
    };
    if report.dry_run {
        ui.show_all(&plan_lines(&report, args.undo, Detail::EveryPath, app));
        ui.warn_all(&report.warnings);
    }
    show_shortfalls(&report, app);
    if !report.dry_run {
        show_outcome(&report, args.undo, app);
    }
    ui.document(&report);
    Ok(Exit::gaps_unless(report.is_complete()))
}

fn assignment(setting: &HeldSetting) -> String {
    format!("{} = {}", escape(&setting.key), escape(&setting.value))
}

fn plan_lines(plan: &RecoverReport, is_undo: bool, detail: Detail, app: &App) -> Vec<String> {
    let mut lines = vec![format!("{} {}", if is_undo { "Undo the recovery of" } else { "Recover" }, plan.host)];
    for restore in &plan.restores {
        lines.extend(plan_with_heading(restore, detail, app));
        lines.extend(by_reason("Not restored", &restore.not_restored));
        if !plan.dry_run {
            // A dry run ends with a warning for each.
            lines.extend(each_with_reason(&restore.gaps));
        }
    }
    let verb = if is_undo { "Take out of the config" } else { "Add to the config" };
    if !plan.sources.is_empty() {
        let names: Vec<&str> = plan.sources.iter().map(Label::as_str).collect();
        lines.push(format!("{verb}: {} ({})", count(names.len(), "source"), names.join(", ")));
    }
    for remote in &plan.remotes {
        lines.push(format!("{verb}: the remote {} at {}", remote.name, escape(&remote.store)));
    }
    for setting in &plan.held {
        if setting.key == HeldSetting::TAKE_OVER {
            let writer = escape(&setting.value);
            lines.push(if setting.approved {
                format!("Take the store over from {writer}, which can no longer write to it")
            } else {
                format!("Only {writer} may write to the store; `--approve take-over` hands it to this machine")
            });
            continue;
        }
        lines.push(format!("{}: {}", if setting.approved { "Approved" } else { "Stays off" }, assignment(setting)));
    }
    for failure in &plan.not_recovered {
        lines.push(format!("Left out of {}: {}", failure.source, failure.error));
    }
    lines
}

fn show_shortfalls(report: &RecoverReport, app: &App) {
    let ui = &app.ui;
    for restore in &report.restores {
        warn_of_gaps(&restore.gaps, &restore.unmet, ui);
        for kept in &restore.kept {
            ui.warn(&kept.to_string());
        }
    }
    for failure in &report.not_recovered {
        ui.error(&failure.error.clone().within(format!("not all of {} is recovered", failure.source)));
    }
    // One that keeps files away has had its own hint.
    let is_named = |key: &str| {
        report.not_recovered.iter().any(
            |failure| matches!(failure.error.remedy(), Some(Remedy::ApproveSetting { key: named }) if named == key),
        )
    };
    let off = report.held.iter().filter(|setting| !setting.approved && !is_named(&setting.key));
    let flags: Vec<String> = off.map(|setting| format!("--approve {}", shell_word(&setting.key))).collect();
    if !flags.is_empty() {
        ui.warn(&format!(
            "some settings stay off; to turn yours on, recover again with --settings-only and any of: {}",
            flags.join(" ")
        ));
    }
}

fn show_outcome(report: &RecoverReport, is_undo: bool, app: &App) {
    let ui = &app.ui;
    if is_undo {
        ui.say("Undone. To get at what that has removed or changed:");
        for restore in &report.restores {
            if let Some(safety) = &restore.undo {
                ui.say(format!("  snapkeep restore {} {safety} --to DIR", restore.target));
            }
        }
        return;
    }
    ui.say(format!("Recovered {}. To undo: snapkeep recover --undo", count(report.restores.len(), "source")));
    ui.say("Left to do:");
    for sign_in in &report.sign_ins {
        ui.say(format!("  {}: {}", sign_in.name, sign_in.how));
    }
    ui.say("  Run `snapkeep setup`, for this machine's hooks and schedule.");
}
