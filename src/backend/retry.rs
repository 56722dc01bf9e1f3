//! Retrying requests to a server, with exponential backoff. Every request ends: by an answer, a bounded
//! number of failures, or an interrupt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tracing::debug;

use super::address::Address;
use super::attempt::{Attempt, AttemptError};
use super::deadline::{Deadline, OnInterrupt, RequestLimits};
use super::throttle::POLL_INTERVAL;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{count, escape};
use crate::os::System;

/// The attempts at one request. The pauses between them add up to between 13 and 26 seconds.
const MAX_ATTEMPTS: u32 = 9;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

/// The attempts when more are likely to be wasted: on stalls, on a server that has never answered
/// (the address is probably wrong), and after an interrupt.
const FEW_ATTEMPTS: u32 = 3;

/// Makes the requests to one store.
pub(super) struct Retrier {
    address: String,
    limits: Arc<RequestLimits>,
    server_has_answered: AtomicBool,
}

impl Retrier {
    pub fn new(address: &Address, limits: RequestLimits) -> Self {
        Self { address: address.to_string(), limits: Arc::new(limits), server_has_answered: AtomicBool::new(false) }
    }

    pub fn system(&self) -> &System {
        &self.limits.system
    }

    /// Calls `attempt` until it succeeds or is not worth repeating. An error reads "cannot `action` `name`".
    pub fn retry<T>(
        &self,
        action: &str,
        name: &str,
        on_interrupt: OnInterrupt,
        mut attempt: impl FnMut(&Deadline) -> Attempt<T>,
    ) -> Result<T> {
        let deadline = Deadline::new(self.limits.clone(), on_interrupt);
        let mut attempts = 0;
        let mut stalls = 0;
        let error = loop {
            let failure = match self.attempt_once(&deadline, &mut attempt) {
                Ok(value) => return Ok(value),
                Err(AttemptError::Permanent(error)) => break error,
                Err(failure) => failure,
            };
            attempts += 1;
            if matches!(failure, AttemptError::Stalled) {
                stalls += 1;
            }
            if attempts >= self.allowed_attempts(stalls) {
                debug!(attempts, "giving up trying to {action} {}: {failure}", self.url(name));
                deadline.check_interrupt()?;
                break Error::new(ErrorKind::Io, format!("{failure} (after {})", count(attempts, "attempt")))
                    .with_hint("check the address, the network and the server, then try again");
            }
            let wait = self.backoff(attempts);
            debug!(attempts, ?wait, "will retry, having failed to {action} {}: {failure}", self.url(name));
            self.sleep(wait);
        };
        if error.kind() == ErrorKind::Interrupted {
            return Err(error);
        }
        Err(error.within(format_args!("cannot {action} {}", self.url(name))))
    }

    fn attempt_once<T>(&self, deadline: &Deadline, attempt: impl FnOnce(&Deadline) -> Attempt<T>) -> Attempt<T> {
        deadline.renew();
        deadline.check()?;
        let outcome = attempt(deadline);
        if !outcome.as_ref().is_err_and(AttemptError::is_unanswered) {
            self.server_has_answered.store(true, Ordering::Relaxed);
        }
        outcome
    }

    fn allowed_attempts(&self, stalls: u32) -> u32 {
        let has_answered = self.server_has_answered.load(Ordering::Relaxed);
        if has_answered && stalls < FEW_ATTEMPTS && !self.limits.is_interrupted() { MAX_ATTEMPTS } else { FEW_ATTEMPTS }
    }

    /// The pause doubles with each attempt. A random part of up to half is taken off (jitter), so that writers
    /// who failed together do not return together.
    fn backoff(&self, attempts: u32) -> Duration {
        let half = FIRST_BACKOFF * (1 << (attempts - 1)) / 2;
        let [random] = self.system().random_bytes();
        half + half * u32::from(random) / 256
    }

    /// An interrupt ends the sleep early.
    fn sleep(&self, mut left: Duration) {
        while !left.is_zero() && !self.limits.is_interrupted() {
            self.system().clock.sleep(left.min(POLL_INTERVAL));
            left = left.saturating_sub(POLL_INTERVAL);
        }
    }

    /// The store's address with `name` added. An address holds no credential.
    fn url(&self, name: &str) -> String {
        let separator = if name.is_empty() || self.address.ends_with('/') { "" } else { "/" };
        format!("{}{separator}{}", self.address, escape(name))
    }
}
