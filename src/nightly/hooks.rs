//! The user's own commands around a snapshot and after the job. They come from the config, and from nowhere else.

use std::time::Duration;

use crate::base::error::Result;
use crate::config::{Hook, Machine, SourceConfig};
use crate::os::{System, command};

const TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// Runs `work` between a source's hooks. Returns its outcome, and that of `after`, which runs whatever happened.
pub(super) fn around<T>(
    machine: &Machine,
    source: &SourceConfig,
    work: impl FnOnce() -> Result<T>,
) -> (Result<T>, Result<()>) {
    let timeout = source.hook_timeout.or(machine.config.hook_timeout).map_or(TIMEOUT, |timeout| timeout.0);
    let before = run("before", source.before.as_ref(), &[], timeout, &machine.system, machine);
    let outcome = before.and_then(|()| work());
    (outcome, run("after", source.after.as_ref(), &[], timeout, &uninterrupted(machine), machine))
}

/// Gives the job's report to `on_success` or to `on_failure`.
pub(crate) fn notify(machine: &Machine, succeeded: bool, report: &[u8]) -> Result<()> {
    let config = &machine.config;
    let (name, hook) = if succeeded { ("on_success", &config.on_success) } else { ("on_failure", &config.on_failure) };
    let timeout = config.hook_timeout.map_or(TIMEOUT, |timeout| timeout.0);
    run(name, hook.as_ref(), report, timeout, &uninterrupted(machine), machine)
}

/// For the hooks that have to run after an interrupt too.
fn uninterrupted(machine: &Machine) -> System {
    System { interrupt: Default::default(), ..machine.system.clone() }
}

fn run(
    name: &str,
    hook: Option<&Hook>,
    input: &[u8],
    timeout: Duration,
    system: &System,
    machine: &Machine,
) -> Result<()> {
    let Some(hook) = hook else { return Ok(()) };
    command::run(&hook.argv(&machine.places), input, timeout, system).map_err(|error| error.within(name))
}
