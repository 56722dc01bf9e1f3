//! Running a command from the user's own config, for no longer than it is allowed.

use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::base::error::{Error, ErrorKind, Result, describe};
use crate::base::text::{escape, shell_word};
use crate::os::System;
use crate::os::one_line;

/// How much of what a failed command printed is shown.
const TAIL: i64 = 2000;

/// Splits a command line as a shell would, expanding nothing.
pub(crate) fn words(line: &str) -> Result<Vec<String>> {
    shlex::split(line).filter(|words| !words.is_empty()).ok_or_else(|| {
        Error::new(
            ErrorKind::Usage,
            format!("\"{}\" is not a command: it is empty, or a quote is not closed", escape(line)),
        )
    })
}

/// Runs `argv` with `input`. Unless it exits with 0, the error names it and says what it printed.
pub(crate) fn run(argv: &[String], input: &[u8], timeout: Duration, system: &System) -> Result<()> {
    let shown = argv.iter().map(shell_word).collect::<Vec<_>>().join(" ");
    run_as(&format!("`{shown}`"), argv, input, timeout, system)
}

/// As [`run`], but the error calls it `shown`.
pub(crate) fn run_as(shown: &str, argv: &[String], input: &[u8], timeout: Duration, system: &System) -> Result<()> {
    let failure = attempt(argv, input, timeout, system)
        .unwrap_or_else(|cause| Some(format!("cannot start: {}", describe(&cause))));
    failure.map_or(Ok(()), |failure| {
        system.check_interrupt().and(Err(Error::new(ErrorKind::Io, format!("{shown} {failure}"))))
    })
}

/// Files stand in for pipes, so that nothing which the command leaves running can hold us up.
fn attempt(argv: &[String], input: &[u8], timeout: Duration, system: &System) -> io::Result<Option<String>> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let (mut stdin, mut output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let (stdout, stderr) = (Stdio::from(output.try_clone()?), Stdio::from(output.try_clone()?));
    let mut child =
        Command::new(program).args(arguments).stdin(stdin).stdout(stdout).stderr(stderr).process_group(0).spawn()?;
    let started = Instant::now();
    let ending = loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(None),
            Some(status) => break format!("failed ({status})"),
            None if started.elapsed() >= timeout || system.check_interrupt().is_err() => {
                let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
                child.wait()?;
                break format!("timed out after {timeout:?}");
            }
            None => {
                std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)))
            }
        }
    };
    let mut printed = Vec::new();
    output.seek(io::SeekFrom::End(-TAIL)).or_else(|_| output.seek(io::SeekFrom::Start(0)))?;
    output.take(TAIL as u64).read_to_end(&mut printed)?;
    Ok(Some(one_line(&printed).into_iter().fold(ending, |ending, said| format!("{ending}: {said}"))))
}
