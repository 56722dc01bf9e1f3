//! Logs each request to a backend: what was asked of which file, how it ended, and how long it took.
//!
//! It sits above the protocols, so it never sees a credential, a header or a URL. Of an error it logs only the
//! kind, because a server's message may repeat parts of the request.

use std::ops::Range;
use std::time::Instant;

use tracing::{debug, trace};

use super::interface::{Backend, Creation, StoredFile, Upload};
use super::room::Room;
use crate::base::error::Result;
use crate::base::text::escape;

pub(super) struct LoggedBackend<B>(pub B);

/// `success` is only called if the event is logged, so a request costs no allocation otherwise.
fn outcome<T>(result: &Result<T>, success: impl FnOnce(&T) -> String) -> String {
    match result {
        Ok(value) => success(value),
        Err(error) => format!("failed ({:?})", error.kind()),
    }
}

fn log_creation(name: &str, bytes: usize, started: Instant, result: &Result<Creation>) {
    let words = |created: &Creation| match created {
        Creation::New => "created".to_owned(),
        Creation::Taken => "the name is taken".to_owned(),
    };
    debug!(bytes, time = ?started.elapsed(), "write {}: {}", escape(name), outcome(result, words));
}

impl<B: Backend> Backend for LoggedBackend<B> {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let started = Instant::now();
        let result = self.0.read(name, range.clone());
        let length = |bytes: &Vec<u8>| format!("{} bytes", bytes.len());
        // A local store is read block by block, which would drown everything else.
        if self.is_remote() || result.is_err() {
            debug!(?range, time = ?started.elapsed(), "read {}: {}", escape(name), outcome(&result, length));
        } else {
            trace!(?range, time = ?started.elapsed(), "read {}: {}", escape(name), outcome(&result, length));
        }
        result
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        match self.0.upload(name) {
            Ok(upload) => Ok(Box::new(LoggedUpload { upload, name: name.to_owned(), bytes: 0 })),
            Err(error) => {
                debug!("write {}: failed ({:?})", escape(name), error.kind());
                Err(error)
            }
        }
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Creation> {
        let started = Instant::now();
        let result = self.0.create(name, bytes);
        log_creation(name, bytes.len(), started, &result);
        result
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<StoredFile>> {
        let started = Instant::now();
        let result = self.0.list(folder, from);
        let found = |files: &Vec<StoredFile>| format!("{} found", files.len());
        debug!(from = %escape(from), time = ?started.elapsed(), "list {}: {}", escape(folder), outcome(&result, found));
        result
    }

    fn delete(&self, name: &str) -> Result<()> {
        let started = Instant::now();
        let result = self.0.delete(name);
        debug!(time = ?started.elapsed(), "delete {}: {}", escape(name), outcome(&result, |()| "done".to_owned()));
        result
    }

    fn sync(&self, folder: &str) -> Result<()> {
        let started = Instant::now();
        let result = self.0.sync(folder);
        debug!(time = ?started.elapsed(), "sync {}: {}", escape(folder), outcome(&result, |()| "done".to_owned()));
        result
    }

    fn is_remote(&self) -> bool {
        self.0.is_remote()
    }

    fn write_as_only_writer(&self) {
        self.0.write_as_only_writer();
    }

    fn can_sync(&self) -> bool {
        self.0.can_sync()
    }

    fn endpoint(&self) -> &str {
        self.0.endpoint()
    }

    fn room(&self) -> Option<&Room> {
        self.0.room()
    }

    fn tidy(&self, folder: &str) {
        self.0.tidy(folder);
    }
}

struct LoggedUpload {
    upload: Box<dyn Upload>,
    name: String,
    bytes: usize,
}

impl Upload for LoggedUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes.len());
        let result = self.upload.write(bytes);
        if let Err(error) = &result {
            debug!("write {}: failed ({:?})", escape(&self.name), error.kind());
        }
        result
    }

    /// The time that is logged is that of this call alone, which is when a server is sent the file.
    fn finish(self: Box<Self>) -> Result<Creation> {
        let started = Instant::now();
        let result = self.upload.finish();
        log_creation(&self.name, self.bytes, started, &result);
        result
    }
}
