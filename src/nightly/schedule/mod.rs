//! Having cron or systemd run the job. Nothing is installed that fails a trial in a bare environment.

mod cron;
mod line;
mod systemd;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::config::Machine;
use crate::os::{command, one_line};

/// What cron gives a job.
const BARE_PATH: &str = "PATH=/usr/bin:/bin";
const TRIAL_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scheduler {
    Cron,
    Systemd,
}

#[derive(Serialize)]
pub(crate) struct Installed {
    pub scheduler: Scheduler,
    /// `None` if the user has edited it into something other than one time a day.
    pub at: Option<Time>,
    /// The crontab's line, or the units.
    pub text: String,
}

impl Installed {
    pub fn next_run(&self, machine: &Machine) -> Option<Timestamp> {
        let now = machine.system.clock.now();
        let today = machine.zone.to_datetime(now).date();
        let on = |day: jiff::civil::Date| machine.zone.to_timestamp(day.to_datetime(self.at?)).ok();
        on(today).filter(|time| *time > now).or_else(|| on(today.tomorrow().ok()?))
    }
}

/// It exists while we have a line in the crontab, so that no other command has to run `crontab`.
fn cron_mark(machine: &Machine) -> PathBuf {
    machine.places.state.join("in-crontab")
}

/// The schedule as the scheduler has it now.
pub(crate) fn installed(machine: &Machine) -> Result<Option<Installed>> {
    match systemd::installed(machine)? {
        None if cron_mark(machine).exists() => cron::installed(),
        installed => Ok(installed),
    }
}

/// Installs the job in place of any earlier schedule. Without a choice, that one's scheduler stays.
pub(crate) fn install(machine: &Machine, choice: Option<Scheduler>, at: Time) -> Result<Installed> {
    let line = line::job(machine)?;
    let trial = ["env", "-i", BARE_PATH, "/bin/sh", "-c", &format!("cd / && {line} --check")].map(String::from);
    command::run_as("a trial of the job with cron's bare environment", &trial, &[], TRIAL_TIMEOUT, &machine.system)
        .map_err(|error| {
            error.with_kind(ErrorKind::Refused).with_hint(
                "nothing was installed; the job gets no password, credential or PATH from your shell, \
                 so put what it needs in files and in the config",
            )
        })?;

    let earlier = installed(machine)?.map(|installed| installed.scheduler);
    let usual = || if systemd::is_running() { Scheduler::Systemd } else { Scheduler::Cron };
    let scheduler = choice.or(earlier).unwrap_or_else(usual);
    let text = match scheduler {
        Scheduler::Cron => {
            let text = cron::install(&line, at)?;
            machine.system.disk.save(&cron_mark(machine), b"").at("write", cron_mark(machine))?;
            systemd::remove(machine).map(|_| text)?
        }
        Scheduler::Systemd => {
            let text = systemd::install(machine, &line, at)?;
            if earlier == Some(Scheduler::Cron) {
                remove_from_cron(machine)?;
            }
            text
        }
    };
    Ok(Installed { scheduler, at: Some(at), text })
}

/// Returns whether there was a schedule.
pub(crate) fn remove(machine: &Machine) -> Result<bool> {
    Ok(systemd::remove(machine)? | remove_from_cron(machine)?)
}

fn remove_from_cron(machine: &Machine) -> Result<bool> {
    // Without a `crontab` command there is no crontab.
    let removed = cron::remove().optional()?.unwrap_or(false);
    std::fs::remove_file(cron_mark(machine)).optional().at("remove", cron_mark(machine))?;
    Ok(removed)
}

/// Runs one of a scheduler's commands, and returns what it printed. A missing command is `NotFound`.
fn ask(program: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let mut command = Command::new(program);
    command.args(arguments).env("LC_ALL", "C").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().at("run", program)?;
    let written = child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input));
    let output = child.wait_with_output().at("run", program)?;
    if !output.status.success() {
        let said = one_line(&output.stderr).unwrap_or_else(|| output.status.to_string());
        return Err(Error::new(ErrorKind::Io, format!("`{program} {}` failed: {said}", arguments.join(" "))));
    }
    written.at("write to", program).map(|()| output.stdout)
}
