//! Installing, showing and removing the schedule. Nothing is installed that fails a trial in a bare environment.

use std::path::PathBuf;
use std::time::Duration;

use jiff::civil::Time;
use jiff::{SignedDuration, Timestamp};

use super::times::{Installed, Times};
use super::{cron, launchd, line, systemd};
use crate::base::error::{At, ErrorKind, Optional, Result};
use crate::config::Context;
use crate::os::Program;
use crate::report::{InstalledSchedule, Schedule, ScheduleRemoved, Scheduler};

/// What cron gives a job.
const BARE_PATH: &str = "PATH=/usr/bin:/bin";

/// The trial opens every remote, and each may take a minute to give up.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(300);

/// When the nightly job runs, and what starts it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScheduleOptions {
    /// The local time of day. By default it is 03:00.
    pub at: Time,
    /// How often it runs, counted from `at`: minutes that divide an hour, or hours that divide a day. By default it is
    /// once a day.
    pub every: Option<SignedDuration>,
    /// By default it is the one that has the job already, or else systemd or launchd if that is running, or else cron.
    pub scheduler: Option<Scheduler>,
}

impl Default for ScheduleOptions {
    fn default() -> Self {
        Self { at: Time::constant(3, 0, 0, 0), every: None, scheduler: None }
    }
}

/// The schedule as the scheduler has it now.
pub(crate) fn show(context: &Context) -> Result<Schedule> {
    if let Some(installed) = systemd::installed(context)? {
        return Ok(describe(context, Scheduler::Systemd, installed));
    }
    if let Some(installed) = launchd::installed(context)? {
        return Ok(describe(context, Scheduler::Launchd, installed));
    }
    if cron_mark(context).exists()
        && let Some(installed) = cron::installed(&context.system)?
    {
        return Ok(describe(context, Scheduler::Cron, installed));
    }
    Ok(Schedule { installed: None, next_run: None })
}

fn describe(context: &Context, scheduler: Scheduler, Installed { times, text }: Installed) -> Schedule {
    let at = times.and_then(Times::once_a_day);
    let installed = InstalledSchedule { scheduler, at, every_minutes: times.and_then(Times::every_minutes), text };
    Schedule { installed: Some(installed), next_run: times.and_then(|times| next_run(context, times)) }
}

/// Installs the job in place of any earlier schedule.
pub(crate) fn install(context: &Context, options: &ScheduleOptions) -> Result<Schedule> {
    let times = Times::new(options.at, options.every)?;
    let job = line::job(context)?;
    let line = job.to_string();
    try_in_bare_environment(context, &line)?;
    let in_use = show(context)?.installed.map(|installed| installed.scheduler);
    let scheduler = match options.scheduler.or(in_use) {
        Some(scheduler) => scheduler,
        None if systemd::is_running(&context.system) => Scheduler::Systemd,
        None if launchd::is_running(&context.system) => Scheduler::Launchd,
        None => Scheduler::Cron,
    };
    // The new schedule is in place before the old one goes, so that a failure never leaves none.
    let text = match scheduler {
        Scheduler::Cron => {
            let text = cron::install(&context.system, &line, times)?;
            context.system.disk.save(&cron_mark(context), b"").at("write", cron_mark(context))?;
            text
        }
        Scheduler::Systemd => systemd::install(context, &line, times)?,
        Scheduler::Launchd => launchd::install(context, &job, times)?,
    };
    if scheduler != Scheduler::Systemd {
        systemd::remove(context)?;
    }
    if scheduler != Scheduler::Launchd {
        launchd::remove(context)?;
    }
    if scheduler != Scheduler::Cron && in_use == Some(Scheduler::Cron) {
        remove_from_cron(context)?;
    }
    Ok(describe(context, scheduler, Installed { times: Some(times), text }))
}

pub(crate) fn remove(context: &Context) -> Result<ScheduleRemoved> {
    let from_systemd = systemd::remove(context)?;
    let from_launchd = launchd::remove(context)?;
    let from_cron = remove_from_cron(context)?;
    Ok(ScheduleRemoved { removed: from_systemd || from_launchd || from_cron })
}

fn try_in_bare_environment(context: &Context, line: &str) -> Result<()> {
    let trial = Program::new(&["env", "-i", BARE_PATH, "/bin/sh", "-c", &format!("cd / && {line} --check")])
        .shown_as("a trial of the job with cron's bare environment");
    trial.run(TRIAL_TIMEOUT, &context.system).map_err(|error| {
        error.with_kind(ErrorKind::Refused).with_hint(
            "nothing was installed; the job gets no password, credential or PATH from your shell, \
             so put what it needs in files and in the config",
        )
    })
}

fn next_run(context: &Context, times: Times) -> Option<Timestamp> {
    let now = context.system.clock.now();
    let zone = context.zone.get();
    let today = zone.to_datetime(now).date();
    let candidates = [today, today.tomorrow().ok()?].map(|day| times.each().map(move |at| day.to_datetime(at)));
    candidates.into_iter().flatten().filter_map(|time| zone.to_timestamp(time).ok()).find(|time| *time > now)
}

/// It exists while we have a line in the crontab, so that no other verb has to run `crontab`.
fn cron_mark(context: &Context) -> PathBuf {
    context.places.state.join("in-crontab")
}

fn remove_from_cron(context: &Context) -> Result<bool> {
    // Without a `crontab` command there is no crontab.
    let removed = cron::remove(&context.system).optional()?.unwrap_or(false);
    std::fs::remove_file(cron_mark(context)).optional().at("remove", cron_mark(context))?;
    Ok(removed)
}
