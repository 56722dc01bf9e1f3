//! The job as a user timer, which catches up on a run that sleep or a shutdown made it miss.

use std::path::{Path, PathBuf};

use jiff::civil::Time;

use super::{Installed, Scheduler, ask};
use crate::base::error::{At, Optional, Result};
use crate::base::text::{escape_lines, escape_path};
use crate::config::Machine;
use crate::os;

const TIMER: &str = "snapkeep.timer";
const UNITS: [&str; 2] = ["snapkeep.service", TIMER];
const CALENDAR: &str = "OnCalendar=*-*-* ";

fn paths(machine: &Machine) -> [PathBuf; 2] {
    UNITS.map(|unit| machine.places.config.with_file_name("systemd").join("user").join(unit))
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    ask("systemctl", &[&["--user"], arguments].concat(), &[]).map(drop)
}

pub(super) fn is_running() -> bool {
    systemctl(&["show-environment"]).is_ok()
}

fn read(machine: &Machine, path: &Path) -> Result<Option<Vec<u8>>> {
    machine.system.disk.read(path, 1 << 20).optional().at("read", path)
}

pub(super) fn installed(machine: &Machine) -> Result<Option<Installed>> {
    let mut text = String::new();
    for path in paths(machine) {
        let Some(unit) = read(machine, &path)? else { return Ok(None) };
        text += &format!("# {}\n{}\n", escape_path(&path), escape_lines(&unit));
    }
    let at = text.lines().find_map(|line| line.strip_prefix(CALENDAR)?.parse().ok());
    Ok(Some(Installed { scheduler: Scheduler::Systemd, at, text: text.trim_end().to_owned() }))
}

fn units(job: &str, at: Time) -> [String; 2] {
    let quoted = job.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('$', "$$");
    let service = format!(
        "[Unit]\nDescription=snapkeep backup-all\n\n\
         [Service]\nType=oneshot\nExecStart=/bin/sh -c \"{quoted}\"\nSuccessExitStatus=3\n"
    );
    let timer = format!(
        "[Unit]\nDescription=Nightly snapkeep backup-all\n\n\
         [Timer]\n{CALENDAR}{at}\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
    );
    [service, timer]
}

/// If systemd does not take the units, those that were there before come back.
pub(super) fn install(machine: &Machine, job: &str, at: Time) -> Result<String> {
    let paths = paths(machine);
    let earlier = [read(machine, &paths[0])?, read(machine, &paths[1])?];
    let start = || {
        for (path, unit) in paths.iter().zip(units(job, at)) {
            machine.system.disk.save(path, unit.as_bytes()).at("write", path)?;
        }
        [&["daemon-reload"][..], &["enable", TIMER], &["restart", TIMER]].into_iter().try_for_each(systemctl)
    };
    if let Err(error) = start() {
        for (path, unit) in paths.iter().zip(earlier) {
            let _ = unit.map_or_else(|| std::fs::remove_file(path), |unit| machine.system.disk.save(path, &unit));
        }
        return Err(error.with_hint("nothing was installed; --cron needs no systemd"));
    }
    let user = os::user_name(os::own_ids().0).unwrap_or_default();
    if !ask("loginctl", &["show-user", "--property=Linger", "--", &user], &[])
        .is_ok_and(|said| said.ends_with(b"=yes\n"))
    {
        machine.user.warn("the timer stops when you log out; `loginctl enable-linger` keeps it running");
    }
    Ok(installed(machine)?.map(|installed| installed.text).unwrap_or_default())
}

/// Returns whether there was anything to remove.
pub(super) fn remove(machine: &Machine) -> Result<bool> {
    let paths = paths(machine);
    if !paths.iter().any(|path| path.exists()) {
        return Ok(false);
    }
    let stopped = systemctl(&["disable", "--now", TIMER]);
    for path in &paths {
        std::fs::remove_file(path).optional().at("remove", path)?;
    }
    if let Err(error) = stopped.and_then(|()| systemctl(&["daemon-reload"])) {
        machine.user.warn(&format!("the units are removed, but the timer may run until you log in again: {error}"));
    }
    Ok(true)
}
