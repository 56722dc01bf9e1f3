//! All that the engine takes from its surroundings, passed in so that tests can simulate it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;

use crate::disk::Disk;
use crate::error::{Error, ErrorKind, Result};

/// Time of day. It may be wrong, so it orders nothing.
pub(crate) trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    fn sleep(&self, duration: Duration);
}

/// The source of salts, keys and unique names.
pub(crate) trait Random: Send + Sync {
    fn fill(&self, bytes: &mut [u8]);
}

/// Hears how long work is going.
pub(crate) trait Progress: Send + Sync {
    /// A phase of `total` bytes begins, which ends the one before.
    fn begin(&self, _phase: &str, _total: u64) {}
    fn advance(&self, _bytes: u64) {}
    fn end(&self) {}
    /// Keeps whatever shows the progress out of the way of a message.
    fn suspend(&self, print: &mut dyn FnMut()) {
        print();
    }
}

#[derive(Clone)]
pub(crate) struct System {
    pub disk: Disk,
    pub clock: Arc<dyn Clock>,
    pub random: Arc<dyn Random>,
    pub progress: Arc<dyn Progress>,
    /// The number of the signal that asked the work to stop, or zero.
    pub interrupt: Arc<AtomicUsize>,
}

impl System {
    pub fn real() -> Self {
        Self {
            disk: Disk::default(),
            clock: Arc::new(Real),
            random: Arc::new(Real),
            progress: Arc::new(Real),
            interrupt: Arc::default(),
        }
    }

    pub fn random_bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.random.fill(&mut bytes);
        bytes
    }

    /// Long work calls this between steps.
    pub fn check_interrupt(&self) -> Result<()> {
        match self.interrupt.load(Ordering::Relaxed) {
            0 => Ok(()),
            _ => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
        }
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

/// Locks a mutex. A panic in another thread already ends the work, so poisoning adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Room for any walk to the greatest depth that stays on one thread. Address space may be limited, so it is no larger.
const STACK: usize = 8 << 20;

/// A parallel walk nests the scheduler's frames, and other threads' work, between its own levels. So it
/// moves to a new stack of `STACK` bytes when less than this is left.
const STACK_RESERVE: usize = 1 << 20;

/// Runs one level of a parallel walk.
pub(crate) fn with_room_on_the_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_RESERVE, STACK, level)
}

pub(crate) fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK).build();
    pool.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start threads: {cause}")))
}
