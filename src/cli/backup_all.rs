//! `backup-all`.

use serde_json::{Value, json};

use super::Exit;
use super::report::{created, gc_summary, sent_summary, verified_json};
use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{count, size};
use crate::config::{Machine, User};
use crate::format::Label;
use crate::nightly::{Event, Failed, Job, Report, Step, notify, trial};
use crate::ops::Created;

#[derive(clap::Args)]
#[command(after_help = "\
It snapshots every source, applies retention, pushes to the remotes, runs gc when enough is dead, and
verifies a sample. It never prompts.

Examples:
  snapkeep backup-all --quiet        Prints only when something is wrong
  snapkeep backup-all --check")]
pub(super) struct Args {
    /// Only try whether each store, root and hook can be reached
    #[arg(long)]
    check: bool,
}

pub(super) fn run(args: &Args, machine: &mut Machine, ui: &Ui) -> Result<Exit> {
    machine.settings.unattended = true;
    if machine.config.sources.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "there are no sources to back up")
            .with_hint("add them with `snapkeep source add --detect` or `snapkeep source add NAME DIR`"));
    }
    if args.check {
        return Ok(check(machine, ui));
    }
    let tell = |event: Event<'_>| show(&event, ui);
    let mut job = Job::begin(machine, &tell)?;
    job.run();
    let succeeded = job.report.failed.is_empty() && job.report.skipped.is_empty();
    if let Err(error) = notify(machine, succeeded, format!("{:#}\n", report_json(&job.report)).as_bytes()) {
        job.fail(Step::Notify, None, None, error);
    }

    let Report { backed_up, failed, skipped, .. } = &job.report;
    let exit = match failed.is_empty() {
        true => Exit::gaps_if(!skipped.is_empty() || backed_up.iter().any(Created::has_gaps)),
        false if machine.system.check_interrupt().is_err() => Exit::Interrupted,
        false => Exit::Failed,
    };
    let totals = format!("{} backed up, {} failed, {} skipped", backed_up.len(), failed.len(), skipped.len());
    if exit == Exit::Done {
        ui.say(totals)
    } else {
        ui.show(totals)
    }
    ui.document(&report_json(&job.report));
    Ok(exit)
}

fn check(machine: &Machine, ui: &Ui) -> Exit {
    let problems = trial(machine);
    problems.iter().for_each(|error| ui.error(error));
    ui.document(&json!({ "problems": problems }));
    if problems.is_empty() {
        ui.say("Every store, root and hook can be reached.");
    }
    if problems.is_empty() { Exit::Done } else { Exit::Failed }
}

fn show(event: &Event<'_>, ui: &Ui) {
    let at = |remote: Option<&Label>| remote.map(|remote| format!(" at {remote}")).unwrap_or_default();
    match event {
        Event::Saved(created) => {
            ui.say(created::summary(created));
            let name = &created.snapshot.source.name;
            // Without a gap, a warning would be the same mail from cron every night.
            if created.has_gaps() || !ui.quiet {
                created::warnings(created).iter().for_each(|warning| ui.warn(&format!("{name}: {warning}")));
            }
        }
        Event::Failed(Failed { source, remote, error, .. }) => {
            let remote = remote.as_ref().map(|remote| format!("remote {remote}"));
            let about = source.as_ref().map(ToString::to_string).into_iter().chain(remote);
            ui.error(&about.fold(error.clone(), Error::within));
        }
        Event::Skipped(skipped, hint) => {
            ui.warn(&hint.iter().fold(format!("skipped: {}", skipped.reason), |text, hint| format!("{text}. {hint}")));
        }
        Event::Forgot(remote, source, number) => {
            ui.say(format!("Forgot {} of {source}{}", count(*number, "snapshot"), at(*remote)));
        }
        Event::Pushed(remote, sent) => ui.say(format!("{}{}", sent_summary("Pushed", sent), at(Some(remote)))),
        Event::Collected(remote, collected) => ui.say(format!("{}{}", gc_summary("Freed", collected), at(*remote))),
        Event::Verified(verified) if verified.is_sound() => {
            ui.say(format!("Verified a sample of {}", size(verified.read_bytes)));
        }
        Event::Verified(verified) => verified.lines().iter().for_each(|line| ui.warn(line)),
    }
}

fn report_json(report: &Report) -> Value {
    let pushed = report.pushed.iter().map(|(remote, sent)| {
        let mut document = json!(sent);
        document["remote"] = json!(remote);
        document
    });
    json!({
        "backed_up": report.backed_up.iter().map(created::to_json).collect::<Vec<_>>(),
        "failed": report.failed,
        "skipped": report.skipped,
        "forgotten": report.forgotten,
        "pushed": pushed.collect::<Vec<_>>(),
        "gc": report.collected,
        "verify": report.verified.as_ref().map(verified_json),
    })
}
