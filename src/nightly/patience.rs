//! Waiting for the network. A run that catches up after sleep begins before the machine is online again.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use crate::base::error::{ErrorKind, Result};
use crate::base::notice::Topic;
use crate::config::{Context, StoreSpec};

/// Each pause is twice the one before, up to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// How soon a cancellation is noticed during a pause.
const STEP: Duration = Duration::from_millis(100);

/// How much longer one run may wait, for all its servers together.
#[derive(Clone)]
pub(super) struct Patience(Rc<Cell<Duration>>);

impl Patience {
    pub fn new(total: Duration) -> Self {
        Self(Rc::new(Cell::new(total)))
    }

    /// Does `work` again for as long as it fails to reach a server, and there is patience left.
    pub fn retry<T>(&self, context: &Context, store: &StoreSpec, work: impl Fn() -> Result<T>) -> Result<T> {
        let clock = &context.system.clock;
        let mut pause = FIRST_PAUSE;
        loop {
            let began = clock.now();
            let error = match work() {
                Err(error) if error.kind() == ErrorKind::Io && store.address.local_path().is_none() => error,
                outcome => return outcome,
            };
            let spent = clock.now().duration_since(began).unsigned_abs() + pause;
            let Some(left) = self.0.get().checked_sub(spent) else { return Err(error) };
            self.0.set(left);
            context.note(Topic::Schedule, format!("Trying again in {} s: {error}.", pause.as_secs()));
            for _ in 0..pause.div_duration_f64(STEP) as u64 {
                clock.sleep(STEP);
                context.system.check_interrupt()?;
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}
