//! Running a scheduler's own commands.

use std::time::Duration;

use crate::base::error::Result;
use crate::os::{Program, System};

/// They answer at once, unless the service behind them hangs.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Returns what it printed. A missing command is `NotFound`.
pub(super) fn ask(system: &System, argv: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    // In the C locale, `crontab` says in known words that there is no crontab.
    let printed = Program::new(argv).env("LC_ALL", "C").input(input).output(TIMEOUT, system)?;
    Ok(printed.to_vec())
}
