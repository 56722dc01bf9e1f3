//! Progress bars. They are drawn only on a terminal, and only once work has lasted a moment.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use snapkeep::{Phase, Progress};

use super::mutex::lock;

const TEMPLATE: &str = "{msg} {wide_bar} {decimal_bytes} / {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";

/// A bar that came and went sooner than this would only flicker.
const DELAY: Duration = Duration::from_millis(300);

/// The rate and the time left are drawn again this often, even while nothing advances.
const TICK: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct Bars(Mutex<Option<ProgressBar>>);

impl Bars {
    fn current(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        lock(&self.0)
    }

    /// Takes the bar off the terminal while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match &*self.current() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

impl Progress for Bars {
    fn begin(&self, phase: Phase, total: u64) {
        self.end();
        if !ProgressDrawTarget::stderr().is_hidden() {
            let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
            let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
            *self.current() = Some(bar.with_style(style).with_message(phase.to_string()));
        }
    }

    fn advance(&self, bytes: u64) {
        if let Some(bar) = &*self.current() {
            if bar.is_hidden() && bar.elapsed() >= DELAY {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.enable_steady_tick(TICK);
            }
            bar.inc(bytes);
        }
    }

    fn end(&self) {
        if let Some(bar) = self.current().take() {
            bar.finish_and_clear();
        }
    }
}
