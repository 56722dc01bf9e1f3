//! Waiting for a child process, and stopping one. Every wait here has an end.

use std::io;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::os::{System, platform};

/// How long a process is given for what it should do at once, such as to exit after a signal.
const GRACE_PERIOD: Duration = Duration::from_millis(500);

/// The bounds of the pause between two looks at a process. It grows with the time that the process has taken,
/// so that a quick one is not held up and a slow one costs little.
const MIN_PAUSE: Duration = Duration::from_millis(1);
pub(super) const MAX_PAUSE: Duration = Duration::from_millis(50);

/// Why a wait ended.
pub(super) enum WaitOutcome {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
}

/// Waits until `child` exits, `timeout` passes or the call is cancelled. In the last two cases it is still running.
///
/// Between looks it calls `pause`, which must return within the time that it is given.
pub(super) fn wait(
    child: &mut Child,
    timeout: Duration,
    system: &System,
    mut pause: impl FnMut(Duration) -> io::Result<()>,
) -> io::Result<WaitOutcome> {
    let started = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(WaitOutcome::Exited(status));
        }
        if system.interrupt.is_cancelled() {
            return Ok(WaitOutcome::Cancelled);
        }
        let elapsed = started.elapsed();
        if elapsed >= timeout {
            return Ok(WaitOutcome::TimedOut);
        }
        pause((elapsed / 10).clamp(MIN_PAUSE, MAX_PAUSE))?;
    }
}

/// Asks `child` to exit before killing it, so that it can put the terminal right if it was prompting.
pub(super) fn terminate(child: &mut Child) {
    if !stop_with(child, Signal::TERM) {
        kill(child);
    }
}

pub(super) fn kill(child: &mut Child) {
    stop_with(child, Signal::KILL);
}

/// Signals `child`, with its whole group if it leads one, and returns whether it then exits.
fn stop_with(child: &mut Child, signal: Signal) -> bool {
    // Once a child has been reaped, its id may belong to another process.
    if has_exited(child) {
        return true;
    }
    let pid = Pid::from_child(child);
    if kill_process_group(pid, signal).is_err() {
        // It shares our group. Its descendants are listed first, since they lose their parent when it dies.
        for process in with_descendants(pid) {
            let _ = kill_process(process, signal);
        }
    }
    exits_soon(child)
}

/// A process, its children, theirs and so on, as far as they can be seen.
fn with_descendants(pid: Pid) -> Vec<Pid> {
    let mut parents = platform::parents().unwrap_or_default();
    let mut family = vec![pid];
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        let children = parents.extract_if(.., |(_, parent)| *parent == member.as_raw_pid());
        family.extend(children.filter_map(|(child, _)| Pid::from_raw(child)));
        next += 1;
    }
    family
}

fn has_exited(child: &mut Child) -> bool {
    !matches!(child.try_wait(), Ok(None))
}

pub(super) fn exits_soon(child: &mut Child) -> bool {
    happens_soon(|| has_exited(child))
}

/// Whether `condition` comes true within the grace period.
pub(super) fn happens_soon(mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > GRACE_PERIOD {
            return false;
        }
        std::thread::sleep(MIN_PAUSE);
    }
    true
}
