//! Where a writer's blocks go: into open packs, which are uploaded when they are full and committed in the end.
//!
//! A long run also commits its finished packs now and then, as a resume point, so that a rerun need not send them
//! again.
//! Locks are taken in this order: an open pack, then the uncommitted files, then the resume points.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use tracing::debug;

use super::class::{PackClass, PerClass};
use super::layout::OpenPack;
use super::uncommitted::Uncommitted;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::store::segment::BYTES_PER_OBJECT;
use crate::format::store::{Base, Change, Member, ResumePoint, State, StoreFormat};
use crate::format::{FileName, Folder};
use crate::store::handle::Store;
use crate::store::parity;

/// The size at which a pack is closed. Large packs keep the number of files and requests down. Those of structure
/// are smaller, because a reader of a slow store fetches them whole.
const PACK_SIZE: PerClass<u64> = PerClass { chunks: 32 << 20, structure: 4 << 20 };

/// Bounds the directory of a pack, and the rows that wait in memory for a segment.
const MAX_ROWS: usize = 1 << 16;

/// A pack takes one block at a time, and sealing and writing that is most of the work for data that does not compress. So
/// once a run has filled a pack, every so many threads get an open pack of their own.
const THREADS_PER_PACK: usize = 3;

/// How many packs are uploaded at once. A remote backend holds each of them in memory.
const MAX_UPLOADS: usize = 3;

/// About as much work as a killed run may lose. Each resume point costs a segment and a log entry.
const RESUME_POINT_INTERVAL: Duration = Duration::from_secs(180);

pub(super) struct Outbox {
    store: Store,
    open: PerClass<Vec<Mutex<Option<OpenPack>>>>,
    files: Mutex<Uncommitted>,
    /// Random. It tells gc which resume points belong to one run.
    writer_id: u64,
    /// `None` if resume points are made only on request.
    resume_point_interval: Option<Duration>,
    resume_point_is_due: AtomicBool,
    /// How many bytes of blocks it takes in all, and has taken.
    allowance: u64,
    taken: AtomicU64,
    resume_points: Mutex<ResumePoints>,
}

/// The resume points so far.
struct ResumePoints {
    /// When the last one was made, or else when the writer began.
    last: Timestamp,
    /// The packs that they committed. No snapshot needs those yet, so gc is free to retire them.
    packs: Vec<FileName>,
}

impl Outbox {
    pub fn new(store: &Store) -> Self {
        // A slow store's packs wait in memory, and its network is the limit.
        let packs_of_chunks = if store.is_slow() { 1 } else { rayon::current_num_threads().div_ceil(THREADS_PER_PACK) };
        let places = |count| (0..count).map(|_| Mutex::default()).collect();
        Self {
            store: store.clone(),
            open: PerClass { chunks: places(packs_of_chunks), structure: places(1) },
            files: Mutex::new(Uncommitted::new(store)),
            writer_id: u64::from_le_bytes(store.system().random_bytes()),
            resume_point_interval: Some(RESUME_POINT_INTERVAL),
            resume_point_is_due: AtomicBool::new(false),
            allowance: u64::MAX,
            taken: AtomicU64::new(0),
            resume_points: Mutex::new(ResumePoints { last: store.system().clock.now(), packs: Vec::new() }),
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn set_resume_point_interval(&mut self, interval: Option<Duration>) {
        self.resume_point_interval = interval;
    }

    pub fn set_allowance(&mut self, bytes: u64) {
        self.allowance = bytes;
    }

    /// Counts a block against the allowance, with the rows that it adds to the pack's directory and to the index.
    fn charge(&self, block: &[u8], members: usize) -> Result<()> {
        let bytes = block.len() as u64 + BYTES_PER_OBJECT * members as u64;
        if self.taken.fetch_add(bytes, Ordering::Relaxed) + bytes > self.allowance {
            let error = Error::new(ErrorKind::Limit, "there is not enough room for the data");
            return Err(error.with_cause(&std::io::ErrorKind::QuotaExceeded.into()));
        }
        Ok(())
    }

    /// Adds one block. `inside` is its compressed bytes with their trailer, which are sealed in place to make the
    /// frame.
    pub fn append(
        &self,
        class: PackClass,
        inside: &mut Vec<u8>,
        base: Option<Base>,
        members: Vec<Member>,
    ) -> Result<()> {
        let mut open = lock(self.open_pack_for_this_thread(class));
        let outcome = match self.charge(inside, members.len()) {
            Ok(()) => self.append_to(&mut open, class, |pack| pack.append(inside, base, members)),
            Err(error) => Err(error),
        };
        if let Err(error) = &outcome {
            lock(&self.files).record_failure(error);
        }
        outcome
    }

    fn open_pack_for_this_thread(&self, class: PackClass) -> &Mutex<Option<OpenPack>> {
        let places = self.open.get(class);
        if self.taken.load(Ordering::Relaxed) < PACK_SIZE.chunks {
            return &places[0];
        }
        &places[rayon::current_thread_index().unwrap_or(0) % places.len()]
    }

    /// Lets `append` add to the open pack of a class. After an error that pack is abandoned, as it may hold half a
    /// block.
    fn append_to(
        &self,
        open: &mut Option<OpenPack>,
        class: PackClass,
        append: impl FnOnce(&mut OpenPack) -> Result<()>,
    ) -> Result<()> {
        let mut pack = match open.take() {
            Some(pack) => pack,
            None => self.begin_pack(class)?,
        };
        append(&mut pack)?;
        if pack.size() >= *PACK_SIZE.get(class) || pack.rows() >= MAX_ROWS {
            return self.send(pack);
        }
        *open = Some(pack);
        // Whoever holds the lock may be waiting for an upload. The next block can make this check just as well.
        if let Ok(files) = self.files.try_lock() {
            self.note_if_resume_point_is_due(&files);
        }
        Ok(())
    }

    fn begin_pack(&self, class: PackClass) -> Result<OpenPack> {
        let parity = parity::due(&self.store, class == PackClass::Structure);
        let name = lock(&self.files).begin_pack(parity.is_some());
        // The next snapshot will read this one's trees, and need not fetch them if they are cached now.
        let is_cached = class == PackClass::Structure && self.store.is_slow();
        OpenPack::begin(self.store.storage(), name, is_cached, parity)
    }

    /// Closes a pack and finishes its upload in the background.
    fn send(&self, pack: OpenPack) -> Result<()> {
        let (pack, uploads) = pack.close(self.store.storage())?;
        let mut files = lock(&self.files);
        files.wait_for_uploads(MAX_UPLOADS - 1)?;
        files.start_upload(pack, uploads)?;
        if files.unindexed_rows() >= MAX_ROWS {
            files.index_arrived()?;
        }
        self.note_if_resume_point_is_due(&files);
        Ok(())
    }

    /// A resume point is due once the interval is over and there is something to keep.
    fn note_if_resume_point_is_due(&self, files: &Uncommitted) {
        if let Some(interval) = self.resume_point_interval
            && files.has_arrivals()
        {
            // The distance counts in either direction, so that a clock which is set back does not stop resume points.
            let now = self.store.system().clock.now();
            let waited = now.duration_since(lock(&self.resume_points).last).unsigned_abs();
            self.resume_point_is_due.store(waited >= interval, Ordering::Relaxed);
        }
    }

    /// Commits the packs that have arrived, if a resume point is due. It does not wait for the others.
    pub fn resume_point_if_due(&self) -> Result<()> {
        // This runs for every object, and a load is cheaper than the swap, which picks one thread to do the work.
        if self.resume_point_is_due.load(Ordering::Relaxed) && self.resume_point_is_due.swap(false, Ordering::Relaxed) {
            let mut files = lock(&self.files);
            files.wait_for_uploads(MAX_UPLOADS)?;
            self.commit_arrived(&mut files)?;
        }
        Ok(())
    }

    /// Waits for the packs that are on their way, and commits each as it arrives.
    pub fn resume_point(&self) -> Result<()> {
        let mut files = lock(&self.files);
        loop {
            let all_but_one = files.uploads_in_flight().saturating_sub(1);
            // A failed upload is remembered for the final commit. The packs that did arrive are still worth keeping.
            let _ = files.wait_for_uploads(all_but_one);
            self.commit_arrived(&mut files)?;
            if files.uploads_in_flight() == 0 {
                return Ok(());
            }
        }
    }

    fn commit_arrived(&self, files: &mut Uncommitted) -> Result<()> {
        files.index_arrived()?;
        let packs = files.ready_packs();
        if packs.is_empty() {
            return Ok(());
        }
        debug!(packs = packs.len(), "committing a resume point");
        let now = self.store.system().clock.now();
        lock(&self.resume_points).last = now;
        let resume_point = ResumePoint { writer: self.writer_id, time: now.into() };
        files.commit(Some(resume_point), &[], |_, _, _| Ok(Vec::new()))?;
        lock(&self.resume_points).packs.extend(packs);
        Ok(())
    }

    pub fn packs_in_resume_points(&self) -> Vec<FileName> {
        lock(&self.resume_points).packs.clone()
    }

    /// Commits every file. `decide` gets the state, the changes for the files, and all bytes added.
    pub fn commit(&self, decide: impl FnMut(&State, &[Change], u64) -> Result<Vec<Change>>) -> Result<Arc<State>> {
        for place in self.open.chunks.iter().chain(&self.open.structure) {
            let open = lock(place).take();
            if let Some(pack) = open {
                self.send(pack)?;
            }
        }
        let mut files = lock(&self.files);
        let replaced = files.index_all(&self.store.state())?;
        files.check_no_failure()?;
        let state = files.commit(None, &replaced, decide)?;
        if self.store.format() == StoreFormat::Two {
            // Left to gc, these would be most of the files of a store that takes many small snapshots.
            let retired = replaced.iter().filter(|name| !state.segments.contains_key(name));
            let paths: Vec<String> = retired.map(|name| Folder::Index.path(name)).collect();
            if let Err(error) = self.store.delete_files(&paths.iter().map(String::as_str).collect::<Vec<_>>()) {
                debug!(%error, "cannot delete the segments that were merged; they are left to gc");
            }
        }
        self.store.prune_cache();
        Ok(state)
    }
}
