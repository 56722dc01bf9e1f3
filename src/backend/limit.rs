//! The limit on bytes a second. Time left unused is not saved up, so a pause is never followed by a burst.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::watch::TICK;
use super::{Backend, Creation, Listed, Local, SMALL, Upload};
use crate::base::error::Result;
use crate::base::threads::lock;
use crate::os::System;

pub(super) struct Throttle {
    rate: u64,
    /// When all the bytes booked so far will have had their time.
    free: Mutex<Instant>,
}

impl Throttle {
    /// A rate of zero is no limit.
    pub fn new(rate: u64) -> Option<Self> {
        (rate > 0).then(|| Self { rate, free: Mutex::new(Instant::now()) })
    }

    /// How many bytes to move at a time for the flow to be even.
    pub fn step(&self) -> usize {
        (self.rate / 20).clamp(256, 256 << 10) as usize
    }

    /// Books time for `bytes`, and tells when it ends.
    pub fn book(&self, bytes: usize) -> Instant {
        let now = Instant::now();
        let mut free = lock(&self.free);
        // A little slack makes up for sleeps that run over.
        *free = (*free).max(now.checked_sub(TICK).unwrap_or(now));
        *free += Duration::from_secs_f64(bytes as f64 / self.rate as f64);
        *free
    }
}

/// Sleeps until `end`, unless `check` fails first.
pub(super) fn sleep_until<E>(end: Instant, check: impl Fn() -> Result<(), E>) -> Result<(), E> {
    loop {
        check()?;
        match end.checked_duration_since(Instant::now()) {
            Some(left) => std::thread::sleep(left.min(TICK)),
            None => return Ok(()),
        }
    }
}

/// A local store under a limit, which is of use on a network mount.
pub(super) struct Limited {
    local: Local,
    pace: Pace,
}

#[derive(Clone)]
struct Pace {
    throttle: Arc<Throttle>,
    system: System,
}

impl Pace {
    fn wait(&self, bytes: usize) -> Result<()> {
        self.system.check_interrupt()?;
        sleep_until(self.throttle.book(bytes), || self.system.check_interrupt())
    }
}

impl Limited {
    pub fn new(local: Local, throttle: Throttle, system: &System) -> Self {
        Self { local, pace: Pace { throttle: Arc::new(throttle), system: system.clone() } }
    }
}

// An interrupt ends the waits of `read` and of a small `create` without failing them: a rollback needs both.
impl Backend for Limited {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let bytes = self.local.read(name, range)?;
        let _ = self.pace.wait(bytes.len());
        Ok(bytes)
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(LimitedUpload { upload: self.local.upload(name)?, pace: self.pace.clone() }))
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Creation> {
        if bytes.len() <= SMALL {
            let _ = self.pace.wait(bytes.len());
            return self.local.create(name, bytes);
        }
        let mut upload = self.upload(name)?;
        upload.write(bytes)?;
        upload.finish()
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<Listed>> {
        self.local.list(folder, from)
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.local.delete(name)
    }

    fn sync(&self, folder: &str) -> Result<()> {
        self.local.sync(folder)
    }

    fn is_remote(&self) -> bool {
        self.local.is_remote()
    }
}

struct LimitedUpload {
    upload: Box<dyn Upload>,
    pace: Pace,
}

impl Upload for LimitedUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        bytes.chunks(self.pace.throttle.step()).try_for_each(|piece| {
            self.pace.wait(piece.len())?;
            self.upload.write(piece)
        })
    }

    fn finish(self: Box<Self>) -> Result<Creation> {
        self.upload.finish()
    }
}
