//! When to stop waiting for a server. A request's deadline moves on whenever the request makes progress,
//! so a slow transfer is never cut, only one that stands still.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::attempt::{Attempt, AttemptError};
use super::throttle::Throttle;
use crate::base::error::Result;
use crate::base::threads::lock;
use crate::os::System;

/// How long a read may go on after an interrupt, which is enough for one round trip.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);

/// The stall timeout after an interrupt, when the user is waiting for the rollback to end.
const ROLLBACK_STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// What an interrupt does to a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnInterrupt {
    Stop,
    /// It stops unless it ends within a grace period. A short read may be finding out whether a commit landed.
    StopSoon,
    /// It goes on, since it may be part of the rollback.
    Finish,
}

/// What bounds all requests to one store.
pub(super) struct RequestLimits {
    pub system: System,
    pub throttle: Option<Throttle>,
    /// How long a request may make no progress.
    pub stall_timeout: Duration,
}

impl RequestLimits {
    pub fn is_interrupted(&self) -> bool {
        self.system.interrupt.is_cancelled()
    }
}

/// The deadline of one request, shared by its clones.
///
/// Whoever waits on a server calls [`Deadline::check`] every [`POLL_INTERVAL`](super::throttle::POLL_INTERVAL).
#[derive(Clone)]
pub(super) struct Deadline(Arc<DeadlineState>);

struct DeadlineState {
    limits: Arc<RequestLimits>,
    on_interrupt: OnInterrupt,
    /// While the rate limit holds the request back, this lies in the future, so that the wait is not a stall.
    last_progress: Mutex<Instant>,
    interrupt_seen: OnceLock<Instant>,
}

impl Deadline {
    pub fn new(limits: Arc<RequestLimits>, on_interrupt: OnInterrupt) -> Self {
        let last_progress = Mutex::new(Instant::now());
        Self(Arc::new(DeadlineState { limits, on_interrupt, last_progress, interrupt_seen: OnceLock::new() }))
    }

    /// Notes progress, so that the stall timeout starts afresh.
    pub fn renew(&self) {
        *lock(&self.0.last_progress) = Instant::now();
    }

    /// How many bytes to move at a time under the rate limit, and `most` at most.
    pub fn piece_size(&self, most: usize) -> usize {
        match &self.0.limits.throttle {
            Some(throttle) => throttle.piece_size().min(most),
            None => most,
        }
    }

    /// Notes progress of `bytes`. If the rate limit wants the request to wait, returns until when.
    pub fn count_bytes(&self, bytes: usize) -> Option<Instant> {
        let limits = &self.0.limits;
        let now = Instant::now();
        let resume_at = match &limits.throttle {
            // A rollback is not held back by the limit.
            Some(throttle) if !limits.is_interrupted() => throttle.reserve(bytes).max(now),
            _ => now,
        };
        *lock(&self.0.last_progress) = resume_at;
        if resume_at > now { Some(resume_at) } else { None }
    }

    /// Fails if the request has stalled, or must stop for an interrupt.
    pub fn check(&self) -> Attempt<()> {
        self.check_interrupt()?;
        let limits = &self.0.limits;
        let mut timeout = limits.stall_timeout;
        if limits.is_interrupted() {
            timeout = timeout.min(ROLLBACK_STALL_TIMEOUT);
        }
        if lock(&self.0.last_progress).elapsed() > timeout {
            return Err(AttemptError::Stalled);
        }
        Ok(())
    }

    /// Fails if the request must stop for an interrupt.
    pub fn check_interrupt(&self) -> Result<()> {
        let Err(interrupted) = self.0.limits.system.check_interrupt() else { return Ok(()) };
        let may_go_on = match self.0.on_interrupt {
            OnInterrupt::Stop => false,
            OnInterrupt::StopSoon => self.0.interrupt_seen.get_or_init(Instant::now).elapsed() < INTERRUPT_GRACE,
            OnInterrupt::Finish => true,
        };
        if may_go_on { Ok(()) } else { Err(interrupted) }
    }
}
