//! Which files need not be read again.
//!
//! The cache is a set of fingerprints, each a hash of a file's status together with what was found in the file. So a
//! cache that is lost, corrupt or from elsewhere can only fail to match, and then the file is read.

use std::io::{BufWriter, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tracing::{debug, trace};

use crate::base::sorted::merge_sorted;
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

/// The ending of a source's second file. No host's label has this character.
const RECENT: &str = "~recent";

/// A checkpoint that learns a few files rewrites only that one, until it would have more fingerprints than this.
const MAX_RECENT: usize = 2048;

const SHARDS: usize = 32;

/// How much of the cache is written at a time.
const WRITE_BUFFER: usize = 64 << 10;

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
    main: SavedFingerprints,
    /// What has been learnt since the main file was written, by runs that could drop nothing from it.
    recent: SavedFingerprints,
    /// In shards by their first bits, so that threads seldom wait for each other.
    learnt: [Mutex<Vec<Fingerprint>>; SHARDS],
    /// Some files were not asked about although they are still there, so nothing may be dropped.
    keeps_all: AtomicBool,
}

/// One file of the cache.
#[derive(Default)]
struct SavedFingerprints {
    /// They are sorted.
    bytes: Vec<u8>,
    /// Whether each has been met again.
    confirmed: Vec<AtomicBool>,
}

fn names_for(source: &HistoryId) -> [String; 2] {
    [format!("{FOLDER}/{source}"), format!("{FOLDER}/{source}{RECENT}")]
}

impl StatCache {
    pub fn load(cache: &Cache, source: &HistoryId) -> Self {
        let [main, recent] = names_for(source).map(|name| SavedFingerprints::load(cache, &name));
        let loaded = Self { main, recent, ..Self::default() };
        if loaded.size() == 0 {
            debug!("the stat cache is empty, so every file will be read");
        } else {
            debug!(entries = loaded.size(), "loaded the stat cache");
        }
        loaded
    }

    /// Drops the caches of all sources.
    pub fn clear(cache: &Cache) {
        cache.prune(FOLDER, |_| false);
    }

    /// Whether the fingerprint is known. If so, it is kept for the next run.
    pub fn confirm(&self, fingerprint: Fingerprint) -> bool {
        let is_known = self.keep(fingerprint);
        if !is_known {
            trace!("not in the stat cache: the file's status has changed, or it was not quiet when it was last read");
        }
        is_known
    }

    fn keep(&self, fingerprint: Fingerprint) -> bool {
        self.main.confirm(fingerprint) || self.recent.confirm(fingerprint)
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
        if !self.keep(fingerprint) {
            lock(&self.learnt[(fingerprint.0 >> (u128::BITS - SHARDS.ilog2())) as usize]).push(fingerprint);
        }
    }

    /// How many fingerprints were loaded.
    pub fn size(&self) -> usize {
        self.main.len() + self.recent.len()
    }

    /// Keeps every fingerprint for the next run, confirmed or not.
    pub fn keep_all(&self) {
        self.keeps_all.store(true, Ordering::Relaxed);
    }

    /// Replaces the cache with what was confirmed or learnt since it was loaded.
    pub fn save(&self, cache: &Cache, source: &HistoryId) {
        let mut learnt = self.learnt.each_ref().map(|shard| std::mem::take(&mut *lock(shard)));
        let count: usize = learnt.iter().map(Vec::len).sum();
        let keeps_all = self.keeps_all.load(Ordering::Relaxed);
        if count == 0 && (keeps_all || (self.main.is_all_confirmed() && self.recent.is_all_confirmed())) {
            return;
        }
        debug!(learnt = count, "saving the stat cache");
        learnt.par_iter_mut().for_each(|shard| {
            shard.sort_unstable();
            shard.dedup();
        });
        let newer = merged(learnt.into_iter().flatten(), self.recent.kept(keeps_all));
        let [main, recent] = names_for(source);
        if keeps_all && self.recent.len() + count <= MAX_RECENT {
            write(cache, &recent, newer);
        } else {
            write(cache, &main, merged(newer, self.main.kept(keeps_all)));
            if self.recent.len() > 0 {
                cache.remove(&recent);
            }
        }
    }
}

impl SavedFingerprints {
    fn load(cache: &Cache, name: &str) -> Self {
        let mut loaded = Self { bytes: cache.get(name).unwrap_or_default(), confirmed: Vec::new() };
        loaded.confirmed = loaded.entries().iter().map(|_| AtomicBool::new(false)).collect();
        loaded
    }

    fn entries(&self) -> &[[u8; size_of::<u128>()]] {
        self.bytes.as_chunks().0
    }

    fn len(&self) -> usize {
        self.confirmed.len()
    }

    fn confirm(&self, fingerprint: Fingerprint) -> bool {
        let found = self.entries().binary_search_by_key(&fingerprint.0, |entry| u128::from_le_bytes(*entry));
        if let Ok(position) = found {
            self.confirmed[position].store(true, Ordering::Relaxed);
        }
        found.is_ok()
    }

    fn is_all_confirmed(&self) -> bool {
        self.confirmed.iter().all(|confirmed| confirmed.load(Ordering::Relaxed))
    }

    fn kept(&self, keeps_all: bool) -> impl Iterator<Item = Fingerprint> {
        let all = self.entries().iter().zip(&self.confirmed);
        let kept = all.filter(move |(_, confirmed)| keeps_all || confirmed.load(Ordering::Relaxed));
        kept.map(|(entry, _)| Fingerprint(u128::from_le_bytes(*entry)))
    }
}

fn merged(
    first: impl Iterator<Item = Fingerprint>,
    second: impl Iterator<Item = Fingerprint>,
) -> impl Iterator<Item = Fingerprint> {
    merge_sorted(first, second, |one, other| one < other)
}

fn write(cache: &Cache, name: &str, fingerprints: impl Iterator<Item = Fingerprint>) {
    let written = cache.begin_file(name).and_then(|pending| {
        let mut file = BufWriter::with_capacity(WRITE_BUFFER, pending.file());
        for fingerprint in fingerprints {
            file.write_all(&fingerprint.0.to_le_bytes())?;
        }
        file.flush()?;
        drop(file);
        pending.keep()
    });
    if let Err(cause) = written {
        debug!(%cause, "cannot save the stat cache");
    }
}
