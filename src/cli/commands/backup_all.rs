//! `backup-all`.

use snapkeep::jiff::SignedDuration;
use snapkeep::options::BackupOptions;
use snapkeep::report::{Event, Healed, StepFailure};
use snapkeep::text::{count, size};
use snapkeep::{Label, Result};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::duration;
use crate::cli::show::created;
use crate::cli::show::words::{copy_summary, damage_lines, gc_summary, repair_lines, undeclared_line};
use crate::cli::ui::Ui;

#[derive(clap::Args, Default)]
#[command(after_help = "\
It snapshots every source and the config, applies retention, verifies a sample and mends any damage, pushes to the
remotes, and runs gc when enough is dead. It never prompts.

Examples:
  snapkeep backup-all --quiet        Prints only when something is wrong
  snapkeep backup-all --check")]
pub(crate) struct Args {
    /// Save and push only these [default: all]
    #[arg(value_name = "SOURCE")]
    pub(super) sources: Vec<Label>,
    /// Keep trying a server that cannot be reached, for this long
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(super) wait_for_network: Option<SignedDuration>,
    /// Only try whether each store, root and hook can be reached
    #[arg(long, conflicts_with = "sources")]
    pub(super) check: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    if args.check {
        return check(app);
    }
    let ui = &app.ui;
    let listener = ui.clone();
    let mut options = BackupOptions::default();
    options.sources = args.sources;
    options.wait_for_network = args.wait_for_network.unwrap_or_default().unsigned_abs();
    let report = app.call.clone().on_event(move |event| show(event, &listener)).backup(&options)?;
    let exit = if report.failed.is_empty() {
        Exit::gaps_unless(report.is_complete())
    } else if ui.cancel.is_cancelled() {
        Exit::Interrupted
    } else {
        Exit::Failed
    };
    let totals = format!(
        "{} backed up, {} failed, {} skipped",
        report.backed_up.len(),
        report.failed.len(),
        report.skipped.len()
    );
    if exit == Exit::Done {
        ui.say(totals);
    } else {
        ui.show(totals);
    }
    ui.document(&report);
    Ok(exit)
}

fn check(app: &App) -> Result<Exit> {
    let report = app.call.check_backup_all()?;
    for problem in &report.problems {
        app.ui.error(problem);
    }
    if report.problems.is_empty() {
        app.ui.say("Every store, root and hook can be reached.");
    }
    app.ui.document(&report);
    Ok(Exit::failed_unless(report.problems.is_empty()))
}

pub(super) fn show(event: Event<'_>, ui: &Ui) {
    let at = |remote: Option<&Label>| remote.map(|remote| format!(" at {remote}")).unwrap_or_default();
    match event {
        Event::Saved(created) => {
            ui.say(created::summary(created));
            if !created.undeclared.is_empty() {
                ui.say(undeclared_line(&created.snapshot.source, &created.undeclared));
            }
            // Without a gap, a warning would be the same mail from cron every night.
            if !created.is_complete() || !ui.quiet {
                for warning in &created.warnings {
                    ui.warn(&format!("{}: {warning}", created.snapshot.source));
                }
            }
        }
        Event::Failed(StepFailure { source, remote, error, .. }) => {
            let mut error = error.clone();
            if let Some(source) = source {
                error = error.within(source);
            }
            if let Some(remote) = remote {
                error = error.within(format!("remote {remote}"));
            }
            ui.error(&error);
        }
        Event::Skipped(skipped) => match &skipped.hint {
            Some(hint) => ui.warn(&format!("skipped: {}. {hint}", skipped.reason)),
            None => ui.warn(&format!("skipped: {}", skipped.reason)),
        },
        Event::Forgot { remote, source, snapshots, .. } => {
            ui.say(format!("Forgot {} of {source}{}", count(snapshots, "snapshot"), at(remote)));
        }
        Event::Copied { remote, history, .. } => ui.say(format!("{} at {remote}", copy_summary("Pushed", history))),
        Event::Collected { remote, collected, .. } => {
            ui.say(format!("{}{}", gc_summary("Freed", collected), at(remote)))
        }
        Event::Verified(verified) if verified.sound => {
            ui.say(format!("Verified a sample of {}", size(verified.read_bytes)));
        }
        Event::Healed(Healed { remote, repair, .. }) => {
            // Even damage that is mended is worth a mail, as the disk may be failing.
            ui.warn(&format!("repaired the store{}:\n  {}", at(remote.as_ref()), repair_lines(repair).join("\n  ")));
            for affected in &repair.affected {
                ui.warn(&affected.to_string());
            }
            if repair.is_complete() {
                ui.note("Every listed snapshot is whole.");
            }
        }
        Event::Verified(verified) => ui.warn_all(&damage_lines(verified)),
        _ => {}
    }
}
