//! The store: objects in packs, an index that finds them, and a log that says what exists.
//!
//! Objects are opaque here. `store-format.md` describes every byte.

mod audit;
mod bulk;
mod cache;
mod commit;
mod compress;
mod config;
mod copy;
mod entry;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzz;
mod index;
mod keys;
mod log;
mod merge;
mod open;
mod outbox;
mod pack;
mod pin;
mod reader;
mod reindex;
mod seal;
mod segment;
mod state;
mod table;
#[cfg(test)]
mod vectors;
mod writer;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use bulk::Batch;
pub(crate) use cache::Cache;
pub(crate) use commit::retry_if_overtaken;
pub use compress::Compression;
pub(crate) use copy::{Wanted, copy};
#[cfg(test)]
pub(crate) use entry::LogEntry;
pub(crate) use entry::{LOG, name_of as entry_name};
pub(crate) use index::{Index, is_damage, unless_damaged};
pub(crate) use keys::KeyId;
pub use keys::Secret;
pub(crate) use open::Location;
pub(crate) use pack::{MAX_DELTA_DEPTH, Row};
pub(crate) use pin::check_never_pinned;
pub(crate) use reader::Reader;
#[cfg(test)]
pub(crate) use state::ResumePoint;
pub(crate) use state::{Change, History, Listing, PackInfo, State, Version};
pub(crate) use writer::{PendingCommit, Writer};

use crate::backend::Backend;
use crate::base::error::Result;
use crate::base::threads::lock;
use crate::format::{FileName, Folder};
use crate::os::System;

/// How many requests to a remote store may be in flight.
const REQUESTS_IN_FLIGHT: usize = 12;

/// An open store. Clones share it.
#[derive(Clone)]
pub(crate) struct Store(Arc<Inner>);

struct Inner {
    backend: Arc<dyn Backend>,
    address: String,
    system: System,
    compression: Compression,
    config: config::Config,
    sealer: seal::Sealer,
    key: Option<KeyId>,
    cache: Cache,
    pin_path: PathBuf,
    log: Mutex<log::Log>,
    segments: Mutex<HashMap<FileName, Arc<segment::Segment>>>,
    requests: OnceLock<Option<rayon::ThreadPool>>,
}

impl Store {
    pub fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    pub fn address(&self) -> &str {
        &self.0.address
    }

    pub fn system(&self) -> &System {
        &self.0.system
    }

    /// This store's part of the local cache.
    pub fn cache(&self) -> &Cache {
        &self.0.cache
    }

    pub fn is_encrypted(&self) -> bool {
        self.0.config.encrypted
    }

    /// Whether the two are one store at one address.
    pub fn is(&self, other: &Self) -> bool {
        (self.0.config.id, self.address()) == (other.0.config.id, other.address())
    }

    fn compression(&self) -> Compression {
        self.0.compression
    }

    fn seal_for(&self, folder: Folder, name: &FileName) -> seal::Seal {
        self.0.sealer.for_file(&folder.path(name), &name.salt)
    }

    /// Runs parallel work that mostly waits for the backend, on more threads than cores if that is remote.
    pub fn overlapped<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let pool = self.0.requests.get_or_init(|| {
            let threads = REQUESTS_IN_FLIGHT.max(rayon::current_num_threads());
            self.backend().is_remote().then(|| crate::base::threads::thread_pool(threads).ok()).flatten()
        });
        match pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Records that packs hold wrong bytes, so that writers store their objects afresh.
    pub fn mark_damaged(&self, packs: BTreeSet<FileName>) -> Result<()> {
        if !packs.is_empty() {
            self.commit(|state| {
                let sound = packs.iter().filter(|name| state.is_sound(name));
                Ok(sound.copied().map(Change::MarkDamaged).collect())
            })?;
        }
        Ok(())
    }

    /// Drops the cached copies of files that are no longer live.
    pub fn prune_cache(&self) {
        let log::Log { state, head, .. } = self.log();
        lock(&self.0.segments).retain(|name, _| state.segments.contains_key(name));
        let cache = &self.0.cache;
        cache.prune(Folder::Index.name(), |path| {
            Folder::Index.parse(path).is_some_and(|name| state.segments.contains_key(&name))
        });
        if self.backend().is_remote() {
            cache.prune(Folder::Packs.name(), |path| {
                Folder::Packs.parse(path).is_some_and(|name| state.packs.contains_key(&name))
            });
            let recent: BTreeSet<String> = (head - head % log::SUMMARY_INTERVAL..=head).map(log::cache_name).collect();
            cache.prune(LOG, |path| recent.contains(path));
        }
    }
}
