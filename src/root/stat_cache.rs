//! Which files need not be read again.
//!
//! The cache is a set of fingerprints, each a hash of a file's status together with what was found in the file. So a
//! cache that is lost, corrupt or from elsewhere can only fail to match, and then the file is read.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracing::{debug, trace};

use crate::base::threads::lock;
use crate::format::{HistoryId, Time, codec};
use crate::os::Stat;
use crate::store::Cache;

/// Its place in a store's cache.
const FOLDER: &str = "stat";

/// Goes into every fingerprint. Release 0.1 learnt files that a memory mapping could still change, so its
/// fingerprints must not match.
const REVISION: u8 = 2;

/// A file that changed this recently could change again without its ctime showing it.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// Room for the status and content of a file of one chunk, so that most fingerprints need one allocation.
const USUAL_INPUT_SIZE: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint(u128);

impl Fingerprint {
    /// `stats` are those of a file and of its journals, if it has any.
    pub fn new<'a>(stats: impl IntoIterator<Item = &'a Stat>, found: &impl Serialize) -> Self {
        let mut input = Vec::with_capacity(USUAL_INPUT_SIZE);
        input.push(REVISION);
        for stat in stats {
            codec::encode_into(&(stat.inode, stat.size, stat.mtime, stat.ctime), &mut input);
        }
        codec::encode_into(found, &mut input);
        let mut start = [0; size_of::<u128>()];
        start.copy_from_slice(&blake3::hash(&input).as_bytes()[..size_of::<u128>()]);
        Self(u128::from_le_bytes(start))
    }
}

#[derive(Default)]
pub(crate) struct StatCache {
    /// What the last run saved, sorted.
    known: Vec<Fingerprint>,
    /// Whether each of those has been met again.
    confirmed: Vec<AtomicBool>,
    learnt: Mutex<Vec<Fingerprint>>,
    /// Some files were not asked about although they are still there, so nothing may be dropped.
    keeps_all: AtomicBool,
}

fn name_for(source: &HistoryId) -> String {
    format!("{FOLDER}/{source}")
}

impl StatCache {
    pub fn load(cache: &Cache, source: &HistoryId) -> Self {
        let bytes = cache.get(&name_for(source)).unwrap_or_default();
        let (entries, _) = bytes.as_chunks();
        let known: Vec<_> = entries.iter().map(|entry| Fingerprint(u128::from_le_bytes(*entry))).collect();
        if known.is_empty() {
            debug!("the stat cache is empty, so every file will be read");
        } else {
            debug!(entries = known.len(), "loaded the stat cache");
        }
        let confirmed = known.iter().map(|_| AtomicBool::new(false)).collect();
        Self { known, confirmed, ..Self::default() }
    }

    /// Drops the caches of all sources.
    pub fn clear(cache: &Cache) {
        cache.prune(FOLDER, |_| false);
    }

    /// Whether the fingerprint is known. If so, it is kept for the next run.
    pub fn confirm(&self, fingerprint: Fingerprint) -> bool {
        let Ok(position) = self.known.binary_search(&fingerprint) else {
            trace!("not in the stat cache: the file's status has changed, or it was not quiet when it was last read");
            return false;
        };
        self.confirmed[position].store(true, Ordering::Relaxed);
        true
    }

    /// Notes what was found in a file, unless the file had changed shortly before `reading_began`.
    ///
    /// A file's content is offered here only if the file had settled, which is the stricter test. So this one guards
    /// a single case: the finding that a file is no database, which is made without that test. A program could turn
    /// a new file into a database within one tick of the clock, and later runs would then not read it ahead of the
    /// files that its rows name.
    pub fn learn<'a>(
        &self,
        stats: impl IntoIterator<Item = &'a Stat> + Clone,
        found: &impl Serialize,
        reading_began: Time,
    ) {
        let settled = reading_began.minus(SETTLING_TIME);
        if let Some(recent) = stats.clone().into_iter().find(|stat| stat.ctime > settled) {
            trace!(inode = recent.inode, "not added to the stat cache: the file changed too recently");
            return;
        }
        let fingerprint = Fingerprint::new(stats, found);
        lock(&self.learnt).push(fingerprint);
    }

    /// How many fingerprints were loaded.
    pub fn size(&self) -> usize {
        self.known.len()
    }

    /// Keeps every fingerprint for the next run, confirmed or not.
    pub fn keep_all(&self) {
        self.keeps_all.store(true, Ordering::Relaxed);
    }

    /// Replaces the cache with what was confirmed or learnt since it was loaded.
    pub fn save(&self, cache: &Cache, source: &HistoryId) {
        let mut next = std::mem::take(&mut *lock(&self.learnt));
        let learnt = next.len();
        let keeps_all = self.keeps_all.load(Ordering::Relaxed);
        if keeps_all && learnt == 0 {
            return;
        }
        for (fingerprint, confirmed) in self.known.iter().zip(&self.confirmed) {
            if keeps_all || confirmed.load(Ordering::Relaxed) {
                next.push(*fingerprint);
            }
        }
        debug!(learnt, confirmed = next.len() - learnt, "saving the stat cache");
        // This sort is quick with what is mostly in order already.
        next.sort();
        next.dedup();
        if next != self.known {
            let bytes: Vec<u8> = next.iter().flat_map(|fingerprint| fingerprint.0.to_le_bytes()).collect();
            cache.put(&name_for(source), &bytes);
        }
    }
}
