//! A local store under a rate limit, which is of use on a network mount.

use std::ops::Range;
use std::sync::Arc;

use super::interface::{Backend, Creation, MAX_ROLLBACK_WRITE, StoredFile, Upload};
use super::local::LocalBackend;
use super::room::Room;
use super::throttle::{Throttle, sleep_until};
use crate::base::error::Result;
use crate::os::System;

pub(super) struct ThrottledBackend {
    local: LocalBackend,
    pace: Pace,
}

#[derive(Clone)]
struct Pace {
    throttle: Arc<Throttle>,
    system: System,
}

impl Pace {
    /// Waits until the limit lets `bytes` more pass. Only an interrupt makes it fail.
    fn wait(&self, bytes: usize) -> Result<()> {
        self.system.check_interrupt()?;
        sleep_until(self.throttle.reserve(bytes), || self.system.check_interrupt())
    }
}

impl ThrottledBackend {
    pub fn new(local: LocalBackend, throttle: Throttle, system: &System) -> Self {
        Self { local, pace: Pace { throttle: Arc::new(throttle), system: system.clone() } }
    }
}

// An interrupt ends the waits of `read` and of a small `create` without failing them: a rollback needs both.
impl Backend for ThrottledBackend {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let bytes = self.local.read(name, range)?;
        let _ = self.pace.wait(bytes.len());
        Ok(bytes)
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(ThrottledUpload { upload: self.local.upload(name)?, pace: self.pace.clone() }))
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Creation> {
        if bytes.len() <= MAX_ROLLBACK_WRITE {
            let _ = self.pace.wait(bytes.len());
            return self.local.create(name, bytes);
        }
        let mut upload = self.upload(name)?;
        upload.write(bytes)?;
        upload.finish()
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<StoredFile>> {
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

    fn write_as_only_writer(&self) {
        self.local.write_as_only_writer();
    }

    fn room(&self) -> Option<&Room> {
        self.local.room()
    }

    fn tidy(&self, folder: &str) {
        self.local.tidy(folder);
    }
}

struct ThrottledUpload {
    upload: Box<dyn Upload>,
    pace: Pace,
}

impl Upload for ThrottledUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(self.pace.throttle.piece_size()) {
            self.pace.wait(piece.len())?;
            self.upload.write(piece)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Creation> {
        self.upload.finish()
    }
}
