//! The job as a launchd agent, which catches up on a run that sleep made it miss. It runs only while the user is logged in.

use std::path::{Path, PathBuf};

use super::ask::ask;
use super::line::{Job, waiting_for_network};
use super::times::{Installed, Times};
use crate::base::error::{At, Optional, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::escape_lines;
use crate::config::Context;
use crate::manifest::MAX_TEXT;
use crate::os::{self, System};

const LABEL: &str = "snapkeep.backup-all";

fn path(context: &Context) -> PathBuf {
    context.places.home.join("Library/LaunchAgents").join(format!("{LABEL}.plist"))
}

/// launchd's name for the user's login session.
fn domain() -> String {
    format!("gui/{}", os::own_ids().0)
}

fn service() -> String {
    format!("{}/{LABEL}", domain())
}

fn is_known(system: &System, target: &str) -> bool {
    ask(system, &["launchctl", "print", target], &[]).is_ok()
}

pub(super) fn is_running(system: &System) -> bool {
    is_known(system, &domain())
}

fn read(context: &Context) -> Result<Option<Vec<u8>>> {
    context.system.disk.read(&path(context), MAX_TEXT).optional().at("read", path(context))
}

pub(super) fn installed(context: &Context) -> Result<Option<Installed>> {
    let Some(list) = read(context)? else { return Ok(None) };
    let text = escape_lines(&list).trim_end().to_owned();
    let times = Times::from_fields(&field(&text, "Hour"), &field(&text, "Minute"));
    Ok(Some(Installed { times, text }))
}

/// The numbers that a key has anywhere in the property list, as cron would write them.
fn field(list: &str, key: &str) -> String {
    let mut numbers = Vec::new();
    for after_key in list.split(&format!("<key>{key}</key>")).skip(1) {
        let number = after_key.split_once("<integer>").and_then(|(_, rest)| rest.split_once('<'));
        numbers.extend(number.and_then(|(digits, _)| digits.parse::<u32>().ok()));
    }
    numbers.sort_unstable();
    numbers.dedup();
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

fn as_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// launchd drops what a job says, unless it is given a file for that: `errors`.
fn property_list(job: &Job, times: Times, errors: &Path) -> String {
    // The shell gives way to snapkeep, which is then the job's own process.
    let command = as_xml(&format!("export {}; exec {}", job.variables, waiting_for_network(&job.command)));
    let errors = as_xml(&errors.to_string_lossy());
    let mut calendar = String::new();
    for time in times.each() {
        let hour = format!("<key>Hour</key><integer>{}</integer>", time.hour());
        let minute = format!("<key>Minute</key><integer>{}</integer>", time.minute());
        calendar += &format!("    <dict>{hour}{minute}</dict>\n");
    }
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>/bin/sh</string><string>-c</string><string>{command}</string></array>
  <key>StandardErrorPath</key><string>{errors}</string>
  <key>StartCalendarInterval</key>
  <array>
{calendar}  </array>
</dict>
</plist>
"#
    )
}

/// If launchd does not take the agent, the one that was there before comes back.
pub(super) fn install(context: &Context, job: &Job, times: Times) -> Result<String> {
    let path = path(context);
    let before = read(context)?;
    let state = &context.places.state;
    context.system.disk.make_private_dirs(state).at("make", state)?;
    let list = property_list(job, times, &state.join("launchd.log"));
    if let Err(error) = write_and_load(&context.system, &path, list.as_bytes()) {
        let _ = match before {
            Some(list) => write_and_load(&context.system, &path, &list),
            None => std::fs::remove_file(&path).at("remove", &path),
        };
        return Err(error.with_remedy(Remedy::UseCron));
    }
    let advice = "the job runs only while you are logged in; to read folders such as Documents, \
                  snapkeep needs Full Disk Access in System Settings, under Privacy & Security";
    context.note(Topic::Schedule, advice);
    Ok(escape_lines(list.trim_end().as_bytes()))
}

fn write_and_load(system: &System, path: &Path, list: &[u8]) -> Result<()> {
    system.disk.save(path, list).at("write", path)?;
    unload(system)?;
    // launchd remembers a service that was once disabled, and refuses to load it.
    ask(system, &["launchctl", "enable", &service()], &[])?;
    ask(system, &["launchctl", "bootstrap", &domain(), &path.to_string_lossy()], &[])?;
    Ok(())
}

fn unload(system: &System) -> Result<()> {
    if is_known(system, &service()) {
        ask(system, &["launchctl", "bootout", &service()], &[])?;
    }
    Ok(())
}

/// Returns whether there was anything to remove.
pub(super) fn remove(context: &Context) -> Result<bool> {
    if std::fs::remove_file(path(context)).optional().at("remove", path(context))?.is_none() {
        return Ok(false);
    }
    if let Err(error) = unload(&context.system) {
        context.warn(Topic::Schedule, format!("the agent is removed, but may run until you log in again: {error}"));
    }
    Ok(true)
}
