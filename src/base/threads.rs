//! Thread pools, their stacks, and mutexes.

use std::panic::Location;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tracing::{Level, enabled, trace};

use super::error::{Error, ErrorKind, Result};

/// Locks a mutex. A panic in another thread already ends the work, so poisoning adds nothing.
#[track_caller]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if let Ok(guard) = mutex.try_lock() {
        return guard;
    }
    let began = enabled!(Level::TRACE).then(Instant::now);
    let guard = mutex.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(began) = began {
        trace!(at = %Location::caller(), micros = began.elapsed().as_micros(), "waited for a lock");
    }
    guard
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
