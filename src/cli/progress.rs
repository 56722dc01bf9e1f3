//! Progress bars. They are drawn only on a terminal, and only once work has lasted a moment.

use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::base::threads::lock;
use crate::os::{Phase, Progress};

const TEMPLATE: &str = "{msg} {wide_bar} {decimal_bytes} / {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";
const DELAY: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct Bars(Mutex<Option<ProgressBar>>);

impl Progress for Bars {
    fn begin(&self, phase: Phase, total: u64) {
        self.end();
        if !ProgressDrawTarget::stderr().is_hidden() {
            let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
            let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
            *lock(&self.0) = Some(bar.with_style(style).with_message(phase.to_string()));
        }
    }

    fn advance(&self, bytes: u64) {
        if let Some(bar) = &*lock(&self.0) {
            if bar.is_hidden() && bar.elapsed() >= DELAY {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.enable_steady_tick(Duration::from_millis(200));
            }
            bar.inc(bytes);
        }
    }

    fn end(&self) {
        lock(&self.0).take().inspect(ProgressBar::finish_and_clear);
    }

    fn suspend(&self, print: &mut dyn FnMut()) {
        match &*lock(&self.0) {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}
