//! All that the engine takes from its surroundings, passed in so that tests can simulate it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::disk::Disk;
use super::progress::{CancelToken, Progress};
use super::{File, Lock};
use crate::base::error::{Error, ErrorKind, Result};

/// Time of day. It may be wrong or jump back, so nothing relies on it to put events in order.
pub(crate) trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    fn sleep(&self, duration: Duration);
}

/// The source of salts, keys and unique names.
pub(crate) trait Random: Send + Sync {
    fn fill(&self, bytes: &mut [u8]);
}

#[derive(Clone)]
pub(crate) struct System {
    pub disk: Disk,
    pub clock: Arc<dyn Clock>,
    pub random: Arc<dyn Random>,
    pub progress: Arc<dyn Progress>,
    pub interrupt: CancelToken,
}

impl System {
    pub fn real() -> Self {
        Self {
            disk: Disk::default(),
            clock: Arc::new(Real),
            random: Arc::new(Real),
            progress: Arc::new(Real),
            interrupt: CancelToken::new(),
        }
    }

    pub fn random_bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.random.fill(&mut bytes);
        bytes
    }

    /// Long work calls this between steps.
    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.is_cancelled() {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        Ok(())
    }

    /// Takes the exclusive lock on `file`, trying again after each `pause` until it is free or the call is cancelled.
    /// On a filesystem that has no locks, it returns without one.
    pub fn wait_for_lock(&self, file: &File, pause: Duration) -> Result<()> {
        while !file.try_lock(Lock::Exclusive).unwrap_or(true) {
            self.check_interrupt()?;
            self.clock.sleep(pause);
        }
        Ok(())
    }
}

struct Real;

impl Clock for Real {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

impl Random for Real {
    fn fill(&self, bytes: &mut [u8]) {
        getrandom::fill(bytes).expect("the kernel supplies random bytes");
    }
}

impl Progress for Real {}
