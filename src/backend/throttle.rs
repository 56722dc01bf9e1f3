//! The limit on bytes a second. Time left unused is not saved up, so a pause is never followed by a burst.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tracing::trace;

use crate::base::error::Result;
use crate::base::threads::lock;

/// How often a wait checks whether it should end, which is often enough for Ctrl-C to seem immediate.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How far in the past a reservation may start. It makes up for sleeps that last longer than they should.
const SLACK: Duration = Duration::from_millis(50);

/// A second's bytes go in this many pieces, so that the flow is even. The bounds keep a piece worth a call at
/// a very low rate, and its buffer small at a very high one.
const PIECES_PER_SECOND: u64 = 20;
const MIN_PIECE: u64 = 256;
const MAX_PIECE: u64 = 256 << 10;

pub(super) struct Throttle {
    bytes_per_second: u64,
    /// When the time that has been reserved so far ends.
    reserved_until: Mutex<Instant>,
}

impl Throttle {
    /// A rate of zero is no limit.
    pub fn new(bytes_per_second: u64) -> Option<Self> {
        if bytes_per_second == 0 {
            return None;
        }
        Some(Self { bytes_per_second, reserved_until: Mutex::new(Instant::now()) })
    }

    /// How many bytes to move at a time.
    pub fn piece_size(&self) -> usize {
        (self.bytes_per_second / PIECES_PER_SECOND).clamp(MIN_PIECE, MAX_PIECE) as usize
    }

    /// Reserves the time that `bytes` take, and returns when it ends. The caller waits until then.
    pub fn reserve(&self, bytes: usize) -> Instant {
        let now = Instant::now();
        let earliest = now.checked_sub(SLACK).unwrap_or(now);
        let duration = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
        let mut reserved_until = lock(&self.reserved_until);
        let end = (*reserved_until).max(earliest) + duration;
        *reserved_until = end;
        drop(reserved_until);
        if end > now {
            trace!(bytes, wait = ?(end - now), "waiting for the rate limit");
        }
        end
    }
}

/// Sleeps until `end`, unless `check` fails first.
pub(super) fn sleep_until(end: Instant, check: impl Fn() -> Result<()>) -> Result<()> {
    loop {
        check()?;
        match end.checked_duration_since(Instant::now()) {
            Some(left) => std::thread::sleep(left.min(POLL_INTERVAL)),
            None => return Ok(()),
        }
    }
}
