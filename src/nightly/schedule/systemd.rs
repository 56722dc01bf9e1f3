//! The job as a user timer, which catches up on a run that sleep or a shutdown made it miss.

use std::path::{Path, PathBuf};

use super::ask::ask;
use super::line::waiting_for_network;
use super::times::{Installed, Times};
use crate::base::error::{At, Optional, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::{escape_lines, escape_path};
use crate::config::Context;
use crate::manifest::MAX_TEXT;
use crate::os::{self, System};

const TIMER: &str = "snapkeep.timer";
const UNITS: [&str; 2] = ["snapkeep.service", TIMER];
const CALENDAR: &str = "OnCalendar=*-*-* ";

/// The job exits with this if it has saved every source, but with gaps. systemd must not mark the unit as failed.
const EXIT_WITH_GAPS: u8 = 3;

fn paths(context: &Context) -> [PathBuf; 2] {
    UNITS.map(|unit| context.places.config.with_file_name("systemd").join("user").join(unit))
}

fn systemctl(system: &System, arguments: &[&str]) -> Result<()> {
    ask(system, &[&["systemctl", "--user"], arguments].concat(), &[])?;
    Ok(())
}

pub(super) fn is_running(system: &System) -> bool {
    systemctl(system, &["show-environment"]).is_ok()
}

fn read(context: &Context, path: &Path) -> Result<Option<Vec<u8>>> {
    context.system.disk.read(path, MAX_TEXT).optional().at("read", path)
}

pub(super) fn installed(context: &Context) -> Result<Option<Installed>> {
    let mut text = String::new();
    for path in paths(context) {
        let Some(unit) = read(context, &path)? else { return Ok(None) };
        text += &format!("# {}\n{}\n", escape_path(&path), escape_lines(&unit));
    }
    let times = text.lines().find_map(|line| {
        let mut fields = line.strip_prefix(CALENDAR)?.split(':');
        Times::from_fields(fields.next()?, fields.next()?)
    });
    Ok(Some(Installed { times, text: text.trim_end().to_owned() }))
}

fn units(job: &str, times: Times) -> [String; 2] {
    let (hours, minutes) = times.fields(2);
    let quoted =
        waiting_for_network(job).replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('$', "$$");
    let service = format!(
        "[Unit]\nDescription=snapkeep backup-all\n\n\
         [Service]\nType=oneshot\nExecStart=/bin/sh -c \"{quoted}\"\nSuccessExitStatus={EXIT_WITH_GAPS}\n"
    );
    let timer = format!(
        "[Unit]\nDescription=Nightly snapkeep backup-all\n\n\
         [Timer]\n{CALENDAR}{hours}:{minutes}:00\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
    );
    [service, timer]
}

/// If systemd does not take the units, those that were there before come back.
pub(super) fn install(context: &Context, job: &str, times: Times) -> Result<String> {
    let paths = paths(context);
    let before = [read(context, &paths[0])?, read(context, &paths[1])?];
    if let Err(error) = write_and_start(&context.system, &paths, units(job, times)) {
        for (path, unit) in paths.iter().zip(before) {
            let _ = match unit {
                Some(unit) => context.system.disk.save(path, &unit),
                None => std::fs::remove_file(path),
            };
        }
        return Err(error.with_remedy(Remedy::UseCron));
    }
    if !runs_while_logged_out(&context.system) {
        context.warn(Topic::Schedule, "the timer stops when you log out; `loginctl enable-linger` keeps it running");
    }
    Ok(installed(context)?.map(|installed| installed.text).unwrap_or_default())
}

fn write_and_start(system: &System, paths: &[PathBuf; 2], units: [String; 2]) -> Result<()> {
    for (path, unit) in paths.iter().zip(units) {
        system.disk.save(path, unit.as_bytes()).at("write", path)?;
    }
    systemctl(system, &["daemon-reload"])?;
    systemctl(system, &["enable", TIMER])?;
    systemctl(system, &["restart", TIMER])
}

fn runs_while_logged_out(system: &System) -> bool {
    let user = os::user_name(os::own_ids().0).unwrap_or_default();
    let answer = ask(system, &["loginctl", "show-user", "--property=Linger", "--", &user], &[]);
    answer.is_ok_and(|answer| answer.ends_with(b"=yes\n"))
}

/// Returns whether there was anything to remove.
pub(super) fn remove(context: &Context) -> Result<bool> {
    let paths = paths(context);
    if !paths.iter().any(|path| path.exists()) {
        return Ok(false);
    }
    let stopped = systemctl(&context.system, &["disable", "--now", TIMER]);
    for path in &paths {
        std::fs::remove_file(path).optional().at("remove", path)?;
    }
    if let Err(error) = stopped.and_then(|()| systemctl(&context.system, &["daemon-reload"])) {
        let message = format!("the units are removed, but the timer may run until you log in again: {error}");
        context.warn(Topic::Schedule, message);
    }
    Ok(true)
}
