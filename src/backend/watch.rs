//! When to wait, try again or give up on a server. Every request ends: by an answer, a bounded
//! number of failures, or an interrupt. A slow transfer is never cut, only one that stands still.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::Address;
use super::limit::Throttle;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{count, escape};
use crate::base::threads::lock;
use crate::os::System;

/// How often a wait looks up to see whether it should end.
pub(super) const TICK: Duration = Duration::from_millis(50);

/// The tries of one request, whose pauses add up to between 13 and 26 seconds.
const TRIES: u32 = 9;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// The tries when more are likely to be wasted: on stalls, on a server that has never answered
/// (the address is probably wrong), and after an interrupt.
const FEW_TRIES: u32 = 3;

/// How long a read may go on after an interrupt, and how long a rollback then bears a stall.
const GRACE: Duration = Duration::from_secs(1);
const ROLLBACK_PATIENCE: Duration = Duration::from_secs(5);

/// Why one try failed.
#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// The server is there, but cannot do it now.
    Busy(String),
    /// The connection could not be made, or broke.
    Broken(String),
    Stalled,
    /// Another try would end the same way.
    Lasting(Error),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Busy(cause) | Self::Broken(cause) => f.write_str(cause),
            Self::Stalled => f.write_str("the server stopped answering"),
            Self::Lasting(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Failure {}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

/// What an interrupt does to a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnInterrupt {
    Stop,
    /// It stops unless it is quick, as the reads that settle a commit are.
    Hurry,
    /// It may be part of the rollback.
    Finish,
}

/// What all requests to one store share.
pub(super) struct Line {
    address: String,
    pub system: System,
    throttle: Option<Throttle>,
    patience: Duration,
    answered: AtomicBool,
}

impl Line {
    pub fn new(address: &Address, system: &System, throttle: Option<Throttle>, patience: Duration) -> Arc<Self> {
        let (address, system) = (address.to_string(), system.clone());
        Arc::new(Self { address, system, throttle, patience, answered: AtomicBool::new(false) })
    }

    /// Calls `attempt` until it succeeds or is not worth repeating. An error reads "cannot `action` `name`".
    pub fn persist<T>(
        self: &Arc<Self>,
        action: &str,
        name: &str,
        on_interrupt: OnInterrupt,
        mut attempt: impl FnMut(&Watch) -> Result<T, Failure>,
    ) -> Result<T> {
        let state =
            State { line: self.clone(), on_interrupt, moved: Mutex::new(Instant::now()), noticed: OnceLock::new() };
        let watch = Watch(Arc::new(state));
        let (mut tries, mut stalls) = (0, 0);
        let error = loop {
            watch.progress();
            let outcome = watch.check().and_then(|()| attempt(&watch));
            if !matches!(outcome, Err(Failure::Broken(_) | Failure::Stalled)) {
                self.answered.store(true, Ordering::Relaxed);
            }
            let failure = match outcome {
                Ok(value) => return Ok(value),
                Err(Failure::Lasting(error)) => break error,
                Err(failure) => failure,
            };
            tries += 1;
            stalls += u32::from(matches!(failure, Failure::Stalled));
            let hopeful = self.answered.load(Ordering::Relaxed) && stalls < FEW_TRIES && !self.interrupted();
            if tries >= if hopeful { TRIES } else { FEW_TRIES } {
                let message = format!("{failure} (after {})", count(tries, "attempt"));
                let error = Error::new(ErrorKind::Io, message)
                    .with_hint("check the address, the network and the server, then try again");
                break watch.check_interrupt().err().unwrap_or(error);
            }
            self.pause(tries);
        };
        if error.kind() == ErrorKind::Interrupted {
            return Err(error);
        }
        let separator = if name.is_empty() || self.address.ends_with('/') { "" } else { "/" };
        Err(error.within(format_args!("cannot {action} {}{separator}{}", self.address, escape(name))))
    }

    /// Doubles with each try, and is spread so that writers who failed together do not return together.
    fn pause(&self, tries: u32) {
        let [spread] = self.system.random_bytes();
        let mut left = FIRST_PAUSE * (1 << (tries - 1)) * (256 + u32::from(spread)) / 512;
        while !left.is_zero() && !self.interrupted() {
            self.system.clock.sleep(left.min(TICK));
            left = left.saturating_sub(TICK);
        }
    }

    fn interrupted(&self) -> bool {
        self.system.check_interrupt().is_err()
    }
}

/// Follows one request. Whoever waits on a server calls [`Watch::check`] every [`TICK`].
#[derive(Clone)]
pub(super) struct Watch(Arc<State>);

struct State {
    line: Arc<Line>,
    on_interrupt: OnInterrupt,
    /// When the request last made progress, or when the rate limit lets it go on.
    moved: Mutex<Instant>,
    /// When it first saw the interrupt.
    noticed: OnceLock<Instant>,
}

impl Watch {
    pub fn progress(&self) {
        *lock(&self.0.moved) = Instant::now();
    }

    /// How many bytes to move at a time, `most` at most.
    pub fn step(&self, most: usize) -> usize {
        self.0.line.throttle.as_ref().map_or(most, |throttle| throttle.step().min(most))
    }

    /// Notes progress of `bytes`, and tells until when the rate limit wants the request to wait.
    pub fn book(&self, bytes: usize) -> Option<Instant> {
        let line = &self.0.line;
        let now = Instant::now();
        let end = line.throttle.as_ref().filter(|_| !line.interrupted()).map(|throttle| throttle.book(bytes));
        let end = end.filter(|end| *end > now);
        *lock(&self.0.moved) = end.unwrap_or(now);
        end
    }

    pub fn check(&self) -> Result<(), Failure> {
        self.check_interrupt()?;
        let line = &self.0.line;
        let patience = if line.interrupted() { line.patience.min(ROLLBACK_PATIENCE) } else { line.patience };
        if lock(&self.0.moved).elapsed() > patience { Err(Failure::Stalled) } else { Ok(()) }
    }

    pub fn check_interrupt(&self) -> Result<()> {
        let Err(error) = self.0.line.system.check_interrupt() else { return Ok(()) };
        match self.0.on_interrupt {
            OnInterrupt::Finish => Ok(()),
            OnInterrupt::Hurry if self.0.noticed.get_or_init(Instant::now).elapsed() < GRACE => Ok(()),
            _ => Err(error),
        }
    }
}
