//! The job as one line of the user's crontab. Every other byte of that stays as it is.

use jiff::civil::Time;

use super::{Installed, Scheduler, ask};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;

const MARK: &str = " # installed by snapkeep";
/// Some crons silently cut a longer line.
const MAX_LINE: usize = 990;

/// Any failure but that of having no crontab is an error, or we would replace one that we could not read.
fn read() -> Result<Vec<u8>> {
    ask("crontab", &["-l"], &[]).or_else(|error| {
        let has_none = ["no crontab", "No such file"].iter().any(|words| error.to_string().contains(words));
        if has_none && error.kind() == ErrorKind::Io { Ok(Vec::new()) } else { Err(error) }
    })
}

fn lines(crontab: &[u8]) -> impl Iterator<Item = &[u8]> {
    crontab.split_inclusive(|byte| *byte == b'\n')
}

fn is_ours(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(MARK.as_bytes()) && !line.trim_ascii_start().starts_with(b"#")
}

pub(super) fn installed() -> Result<Option<Installed>> {
    Ok(lines(&read()?).find(|line| is_ours(line)).map(|line| {
        let text = escape(line.trim_ascii());
        let at = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [minute, hour, "*", "*", "*", ..] => format!("{hour:0>2}:{minute:0>2}").parse().ok(),
            _ => None,
        };
        Installed { scheduler: Scheduler::Cron, at, text }
    }))
}

pub(super) fn install(job: &str, at: Time) -> Result<String> {
    let line = format!("{} {} * * * {job}{MARK}", at.minute(), at.hour());
    if line.len() > MAX_LINE {
        return Err(Error::new(ErrorKind::Limit, format!("the crontab line would be longer than {MAX_LINE} bytes"))
            .with_hint("put the settings in the config, and pass fewer of them"));
    }
    let no_cron = |error: Error| match error.kind() {
        ErrorKind::NotFound => error.with_hint("install cron, or use --systemd"),
        _ => error,
    };
    replace_ours(Some(&line)).map_err(no_cron).map(|_| line)
}

pub(super) fn remove() -> Result<bool> {
    replace_ours(None)
}

/// Puts `line` where ours was, or else at the end. Returns whether that changed anything.
fn replace_ours(line: Option<&str>) -> Result<bool> {
    let (old, mut new, mut line) = (read()?, Vec::new(), line.map(|line| format!("{line}\n")));
    for theirs in lines(&old) {
        new.extend(if is_ours(theirs) { line.take().unwrap_or_default().into_bytes() } else { theirs.to_vec() });
    }
    if let Some(line) = line {
        new.extend(new.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        new.extend(line.bytes());
    }
    if new != old {
        ask("crontab", &["-"], &new)?;
    }
    Ok(new != old)
}
