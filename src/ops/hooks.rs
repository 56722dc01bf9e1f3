//! The user's own commands around a snapshot and after the nightly job. They come from the config, and from nowhere else.

use std::time::Duration;

use crate::base::error::Result;
use crate::config::{Context, SourceConfig};
use crate::os::{CancelToken, Program, System};
use crate::report::BackupReport;

/// A hook may dump a large database, so it gets long unless the config says otherwise.
const TIMEOUT: Duration = Duration::from_secs(60 * 60);

pub(crate) fn before(context: &Context, source: &SourceConfig) -> Result<()> {
    let Some(hook) = &source.before else { return Ok(()) };
    let program = Program::new(&hook.argv(&context.places));
    program.run(timeout(context, Some(source)), &context.system).map_err(|error| error.within("before"))
}

/// It runs whatever happened, an interrupt included, since it may restart what `before` has stopped.
pub(crate) fn after(context: &Context, source: &SourceConfig) -> Result<()> {
    let Some(hook) = &source.after else { return Ok(()) };
    let program = Program::new(&hook.argv(&context.places));
    program.run(timeout(context, Some(source)), &uninterrupted(context)).map_err(|error| error.within("after"))
}

/// Gives the job's report to `on_success` or to `on_failure`, after an interrupt too.
pub(crate) fn notify(context: &Context, report: &BackupReport) -> Result<()> {
    let config = &context.config;
    let (name, hook) =
        if report.succeeded() { ("on_success", &config.on_success) } else { ("on_failure", &config.on_failure) };
    let Some(hook) = hook else { return Ok(()) };
    let document = serde_json::to_string_pretty(report).expect("plain fields") + "\n";
    let program = Program::new(&hook.argv(&context.places)).input(document);
    program.run(timeout(context, None), &uninterrupted(context)).map_err(|error| error.within(name))
}

fn timeout(context: &Context, source: Option<&SourceConfig>) -> Duration {
    let own = source.and_then(|source| source.hook_timeout);
    own.or(context.config.hook_timeout).map_or(TIMEOUT, |timeout| timeout.0)
}

fn uninterrupted(context: &Context) -> System {
    System { interrupt: CancelToken::new(), ..context.system.clone() }
}
