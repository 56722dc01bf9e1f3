//! `--verbose` and `SNAPKEEP_LOG`: the library's `tracing` events, on standard error.

use std::io::{self, Write};
use std::sync::Arc;

use snapkeep::text::escape;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt;
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::ui::Ui;

const VARIABLE: &str = "SNAPKEEP_LOG";

/// What the targets of the library's events start with.
const OURS: &str = "snapkeep";

/// The variable beats the flag, since it says more. A mistake in it must not stop a backup.
pub(super) fn start(verbosity: u8, ui: &Arc<Ui>) {
    let mut targets = match verbosity {
        0 => None,
        1 => Some(Targets::new().with_default(Level::DEBUG)),
        _ => Some(Targets::new().with_default(Level::TRACE)),
    };
    if let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
        match parse(&value.to_string_lossy()) {
            Some(asked) => targets = Some(asked),
            None => ui.warn(&format!(
                "{VARIABLE} is \"{}\", which is ignored; write a level such as `debug`, or `snapkeep::backend=trace`",
                escape(value.as_encoded_bytes())
            )),
        }
    }
    let Some(targets) = targets else { return };
    // The HTTP client's own events show signed requests, so no other crate's are ever let through.
    let only_ours = filter_fn(|event| event.target().starts_with(OURS));
    let ui = ui.clone();
    let lines = fmt::layer().with_timer(fmt::time::uptime()).with_writer(move || BesideProgress(ui.clone()));
    tracing_subscriber::registry().with(lines.with_filter(targets).with_filter(only_ours)).init();
}

/// Any word would pass for the name of a target, and `1` for the level of errors. Either would quietly log nothing.
fn parse(text: &str) -> Option<Targets> {
    if text.trim().parse::<u8>().is_ok() {
        return None;
    }
    let targets: Targets = text.trim().parse().ok()?;
    let all_are_ours = targets.iter().all(|(target, _)| target.starts_with(OURS));
    if all_are_ours { Some(targets) } else { None }
}

/// Standard error, with any progress bar out of the way.
struct BesideProgress(Arc<Ui>);

impl Write for BesideProgress {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A log that nobody reads any more must not fail the work, nor have the subscriber complain of each line.
        let _ = self.0.bars.suspend(|| io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
