//! Which files need not be read again.
//!
//! The cache is a set of fingerprints, each binding a file's status to what was found in it. So a
//! cache that is lost, corrupt or from elsewhere can only fail to match.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use crate::base::threads::lock;
use crate::format::{SourceId, Time, codec};
use crate::os::Stat;
use crate::store::Cache;

/// Its place in a store's cache.
const FOLDER: &str = "stat";

/// Goes into every fingerprint. Release 0.1 learnt files that a mapping could still change, so its own must not match.
const REVISION: u8 = 2;

/// A file changed this recently could change again without its ctime showing it.
const SETTLING_SECONDS: i64 = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint(u128);

impl Fingerprint {
    /// `stats` are those of a file and of its journals, if it has any.
    pub fn new<'a>(stats: impl IntoIterator<Item = &'a Stat>, found: &impl Serialize) -> Self {
        let mut bytes = Vec::with_capacity(160);
        bytes.push(REVISION);
        for stat in stats {
            codec::encode_into(&(stat.inode, stat.size, stat.mtime, stat.ctime), &mut bytes);
        }
        codec::encode_into(found, &mut bytes);
        Self(u128::from_le_bytes(std::array::from_fn({
            let hash = blake3::hash(&bytes);
            move |at| hash.as_bytes()[at]
        })))
    }
}

#[derive(Default)]
pub(crate) struct StatCache {
    known: Vec<Fingerprint>,
    /// Whether each of those has been met again.
    confirmed: Vec<AtomicBool>,
    learnt: Mutex<Vec<Fingerprint>>,
}

fn name_for(source: &SourceId) -> String {
    format!("{FOLDER}/{source}")
}

impl StatCache {
    pub fn load(cache: &Cache, source: &SourceId) -> Self {
        let bytes = cache.get(&name_for(source)).unwrap_or_default();
        let known: Vec<_> = bytes.as_chunks().0.iter().map(|bytes| Fingerprint(u128::from_le_bytes(*bytes))).collect();
        Self { confirmed: known.iter().map(|_| AtomicBool::new(false)).collect(), known, learnt: Mutex::default() }
    }

    /// Drops the caches of all sources.
    pub fn clear(cache: &Cache) {
        cache.prune(FOLDER, |_| false);
    }

    /// Whether the fingerprint is known. If so, it stays known.
    pub fn confirm(&self, fingerprint: Fingerprint) -> bool {
        self.known.binary_search(&fingerprint).map(|at| self.confirmed[at].store(true, Ordering::Relaxed)).is_ok()
    }

    /// Notes what reading a file found, unless it had changed shortly before `reading_began`.
    pub fn learn<'a>(
        &self,
        stats: impl IntoIterator<Item = &'a Stat> + Clone,
        found: &impl Serialize,
        reading_began: Time,
    ) {
        let settled = Time { seconds: reading_began.seconds.saturating_sub(SETTLING_SECONDS), ..reading_began };
        if stats.clone().into_iter().all(|stat| stat.ctime <= settled) {
            let fingerprint = Fingerprint::new(stats, found);
            lock(&self.learnt).push(fingerprint);
        }
    }

    /// Replaces the cache with what was confirmed or learnt since it was loaded.
    pub fn save(&self, cache: &Cache, source: &SourceId) {
        let mut next = std::mem::take(&mut *lock(&self.learnt));
        let confirmed = self.known.iter().zip(&self.confirmed).filter(|(_, met)| met.load(Ordering::Relaxed));
        next.extend(confirmed.map(|(fingerprint, _)| fingerprint));
        next.sort_unstable();
        next.dedup();
        if next != self.known {
            cache.put(&name_for(source), &next.iter().flat_map(|one| one.0.to_le_bytes()).collect::<Vec<u8>>());
        }
    }
}
