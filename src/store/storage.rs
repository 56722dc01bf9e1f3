//! What the parts of an open store share: the backend, the means to seal its files, and the local cache.
//!
//! This is the only place in the store that asks whether the backend is remote. Each consequence has its own method.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use super::cache::Cache;
use super::crypto::{Seal, Sealer};
use super::gate::Gate;
use super::machine::ThisMachine;
use super::pages::Pages;
use crate::backend::Backend;
use crate::base::error::Result;
use crate::base::threads::thread_pool;
use crate::format::store::KeyId;
use crate::format::{FileName, Folder};
use crate::os::System;

/// How many requests to a slow store may be in flight. It is enough to hide the round trips of a distant server.
pub(super) const REQUESTS_IN_FLIGHT: usize = 12;

pub(super) struct Storage {
    /// It is the gate.
    pub backend: Arc<dyn Backend>,
    pub gate: Arc<Gate>,
    pub machine: ThisMachine,
    /// The address as it is printed in messages.
    pub address: String,
    pub system: System,
    pub sealer: Sealer,
    /// The key that opened the store; `None` in a plain one.
    pub opened_by: Option<KeyId>,
    pub cache: Cache,
    pub pages: Pages,
    /// While this is set, no commit takes back the room that was released.
    pub is_spending_reserve: AtomicBool,
    /// Started at the first use. It holds `None` if the usual threads will do.
    request_pool: OnceLock<Option<rayon::ThreadPool>>,
}

impl Storage {
    pub fn new(
        gate: Gate,
        machine: ThisMachine,
        address: String,
        system: System,
        sealer: Sealer,
        opened_by: Option<KeyId>,
        cache: Cache,
    ) -> Self {
        let gate = Arc::new(gate);
        Self {
            backend: gate.clone(),
            gate,
            machine,
            address,
            system,
            sealer,
            opened_by,
            cache,
            pages: Pages::default(),
            is_spending_reserve: AtomicBool::new(false),
            request_pool: OnceLock::new(),
        }
    }

    /// Whether a request costs a round trip, so that reads are worth merging, overlapping and caching.
    pub fn is_slow(&self) -> bool {
        self.backend.is_remote()
    }

    /// Whether an I/O error may pass, as a network's does. On a local disk it says that the file is unreadable.
    pub fn has_transient_errors(&self) -> bool {
        self.backend.is_remote()
    }

    /// Whether a request that has failed may still take effect afterwards, as one on a network may.
    pub fn may_deliver_late(&self) -> bool {
        self.backend.is_remote()
    }

    pub fn seal_for(&self, folder: Folder, name: &FileName) -> Seal {
        self.sealer.for_file(&folder.path(name), &name.salt)
    }

    /// Reads a pack's bytes in order to use them. Whoever checks a pack asks the backend itself.
    pub fn read_pack(&self, name: &FileName, range: Range<u64>) -> Result<Vec<u8>> {
        self.pages.read(&*self.backend, name, range)
    }

    /// Runs parallel work that mostly waits for the backend, on more threads than cores if the store is slow.
    pub fn overlapped<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.request_pool.get_or_init(|| self.start_request_pool()) {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    fn start_request_pool(&self) -> Option<rayon::ThreadPool> {
        if !self.is_slow() {
            return None;
        }
        // If the threads cannot be started, the work is still done, only with fewer requests in flight.
        thread_pool(REQUESTS_IN_FLIGHT.max(rayon::current_num_threads())).ok()
    }
}
