//! The job as one line of the user's crontab. Every other byte of that stays as it is.

use super::ask::ask;
use super::times::{Installed, Times};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::os::System;

const MARK: &str = " # installed by snapkeep";
/// Some crons silently cut a longer line.
const MAX_LINE: usize = 990;

/// What the various `crontab` commands print for a user who has none. Their exit code is that of any other failure.
const NO_CRONTAB: [&str; 2] = ["no crontab", "No such file"];

/// Any failure but that of having no crontab is an error, or we would replace one that we could not read.
fn read(system: &System) -> Result<Vec<u8>> {
    match ask(system, &["crontab", "-l"], &[]) {
        Err(error) if error.printed().is_some_and(|said| NO_CRONTAB.iter().any(|words| said.contains(words))) => {
            Ok(Vec::new())
        }
        other => other,
    }
}

fn lines(crontab: &[u8]) -> impl Iterator<Item = &[u8]> {
    crontab.split_inclusive(|byte| *byte == b'\n')
}

fn is_ours(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(MARK.as_bytes()) && !line.trim_ascii_start().starts_with(b"#")
}

pub(super) fn installed(system: &System) -> Result<Option<Installed>> {
    let crontab = read(system)?;
    let Some(line) = lines(&crontab).find(|line| is_ours(line)) else { return Ok(None) };
    let text = escape(line.trim_ascii());
    let times = match text.split_whitespace().collect::<Vec<_>>()[..] {
        [minute, hour, "*", "*", "*", ..] => Times::from_fields(hour, minute),
        _ => None,
    };
    Ok(Some(Installed { times, text }))
}

pub(super) fn install(system: &System, job: &str, times: Times) -> Result<String> {
    let (hours, minutes) = times.fields(1);
    let line = format!("{minutes} {hours} * * * {job}{MARK}");
    if line.len() > MAX_LINE {
        return Err(Error::new(ErrorKind::Limit, format!("the crontab line would be longer than {MAX_LINE} bytes"))
            .with_hint("put the settings in the config, and pass fewer of them"));
    }
    match replace_ours(system, Some(&line)) {
        Ok(_) => Ok(line),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(error.with_remedy(Remedy::InstallCron)),
        Err(error) => Err(error),
    }
}

pub(super) fn remove(system: &System) -> Result<bool> {
    replace_ours(system, None)
}

/// Puts `line` where ours was, or else at the end. Returns whether that changed anything.
fn replace_ours(system: &System, line: Option<&str>) -> Result<bool> {
    let old = read(system)?;
    let mut new = Vec::new();
    let mut unplaced = line.map(|line| format!("{line}\n"));
    for existing in lines(&old) {
        if !is_ours(existing) {
            new.extend(existing);
        } else if let Some(line) = unplaced.take() {
            new.extend(line.bytes());
        }
    }
    if let Some(line) = unplaced {
        if !new.is_empty() && !new.ends_with(b"\n") {
            new.push(b'\n');
        }
        new.extend(line.bytes());
    }
    if new != old {
        ask(system, &["crontab", "-"], &new)?;
    }
    Ok(new != old)
}
