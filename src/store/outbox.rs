//! A writer's files on their way to being committed: open packs, uploads in flight, and segments.
//!
//! A file is named in the log only once it is durable. One that is never named is removed again,
//! unless a commit that names it may still land.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;

use super::index::unless_damaged;
use super::pack::{Base, Block, Member, OpenPack, rows_of};
use super::segment::Segment;
use super::state::{Change, PackInfo, ResumePoint, SegmentInfo, State};
use super::{Store, merge};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::{FileName, Folder};

/// The size at which a pack of chunks, or of structure, is closed.
const PACK_SIZE: [u64; 2] = [32 << 20, 4 << 20];

/// Bounds the directory of a pack, and the rows that wait in memory for a segment.
const MAX_ROWS: usize = 1 << 16;

const MAX_UPLOADS: usize = 3;

struct Closed {
    name: FileName,
    size: u64,
    blocks: Vec<Block>,
}

#[derive(Default)]
struct Files {
    uploading: VecDeque<(Closed, JoinHandle<Result<()>>)>,
    /// Durable packs that no segment covers yet.
    unindexed: Vec<Closed>,
    /// Durable, covered, and not yet committed.
    packs: BTreeMap<FileName, u64>,
    segments: BTreeMap<FileName, SegmentInfo>,
    /// Committed without a snapshot, so gc is free to retire them.
    resume_pointed: Vec<FileName>,
    /// All that may exist and is not committed.
    begun: Vec<String>,
    added_bytes: u64,
    /// After any failure some object is lost, so no snapshot may follow.
    failure: Option<Error>,
}

pub(super) struct Outbox {
    pub store: Store,
    pub resume_point_interval: Option<Duration>,
    writer: u64,
    /// The open pack of chunks and of structure, each with its number of rows.
    open: [Mutex<Option<(OpenPack, usize)>>; 2],
    files: Mutex<Files>,
    last_resume_point: Mutex<Timestamp>,
    resume_point_due: AtomicBool,
}

impl Outbox {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            resume_point_interval: Some(Duration::from_secs(180)),
            writer: u64::from_le_bytes(store.system().random_bytes()),
            open: Default::default(),
            files: Mutex::default(),
            last_resume_point: Mutex::new(store.system().clock.now()),
            resume_point_due: AtomicBool::new(false),
        }
    }

    fn new_name(&self, folder: Folder, files: &mut Files) -> FileName {
        let name = FileName { seen: self.store.log().head, salt: self.store.system().random_bytes() };
        files.begun.push(folder.path(&name));
        name
    }

    /// Adds one block, whose packed bytes are `inside`.
    pub fn append(&self, inside: &mut Vec<u8>, base: Option<Base>, members: Vec<Member>) -> Result<()> {
        let structure = members.first().is_some_and(|member| member.kind.is_structure());
        let mut open = lock(&self.open[usize::from(structure)]);
        let append = || {
            let (mut pack, rows) = match open.take() {
                Some(open) => open,
                None => {
                    let name = self.new_name(Folder::Packs, &mut lock(&self.files));
                    (OpenPack::begin(&self.store, name, structure && self.store.backend().is_remote())?, 0)
                }
            };
            let rows = rows + members.len();
            pack.append(inside, base, members)?;
            if pack.size >= PACK_SIZE[usize::from(structure)] || rows >= MAX_ROWS {
                return self.send(pack);
            }
            *open = Some((pack, rows));
            if let Ok(files) = self.files.try_lock() {
                self.note_arrivals(&files);
            }
            Ok(())
        };
        append().inspect_err(|error| lock(&self.files).failure = Some(error.clone()))
    }

    /// Closes a pack and finishes its upload in the background.
    fn send(&self, mut pack: OpenPack) -> Result<()> {
        pack.close()?;
        let (name, size) = (pack.name, pack.size);
        let (blocks, copy, upload) = pack.into_parts();
        copy.inspect(|bytes| self.store.0.cache.put(&Folder::Packs.path(&name), bytes));
        let mut files = lock(&self.files);
        files.wait_for_uploads(MAX_UPLOADS - 1)?;
        // The name is random, so only an earlier try of this upload can have taken it.
        let thread = std::thread::Builder::new().spawn(move || upload.finish().map(drop));
        let thread = thread.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start a thread: {cause}")))?;
        files.uploading.push_back((Closed { name, size, blocks }, thread));
        if files.unindexed.iter().flat_map(|pack| &pack.blocks).map(|block| block.members.len()).sum::<usize>()
            >= MAX_ROWS
        {
            self.index(&mut files, None)?;
        }
        self.note_arrivals(&files);
        Ok(())
    }

    /// A resume point is due once the interval is over and there is something to keep.
    fn note_arrivals(&self, files: &Files) {
        let finished = files.uploading.iter().any(|(_, thread)| thread.is_finished());
        if let Some(interval) = self.resume_point_interval
            && (finished || !files.unindexed.is_empty() || !files.packs.is_empty())
        {
            // A clock that steps back must not put resume points off for good.
            let waited = self.store.system().clock.now().duration_since(*lock(&self.last_resume_point)).unsigned_abs();
            self.resume_point_due.store(waited >= interval, Ordering::Relaxed);
        }
    }

    /// Writes a segment for the unindexed packs. Given a state, it takes in that state's segments as
    /// their tiers fill up, and returns the names of those that it replaces.
    fn index(&self, files: &mut Files, merging: Option<&State>) -> Result<Vec<FileName>> {
        let mut fresh: Vec<&Closed> = files.unindexed.iter().collect();
        fresh.extend(files.uploading.iter().filter(|_| merging.is_some()).map(|(pack, _)| pack));
        if fresh.is_empty() {
            return Ok(Vec::new());
        }
        let names: Vec<FileName> = fresh.iter().map(|pack| pack.name).collect();
        let mut rows: Vec<_> = fresh.iter().zip(0..).flat_map(|(pack, at)| rows_of(&pack.blocks, at)).collect();
        let mut known = merging.map(|state| state.segments.clone()).unwrap_or_default();
        known.extend(files.segments.iter().filter(|_| merging.is_some()));
        let mut inputs = Vec::new();
        for name in merge::choose(&known, rows.len() as u64) {
            inputs.extend(unless_damaged(self.store.segment(&name, &known[&name]))?);
        }
        let replaced: Vec<FileName> = inputs.iter().filter_map(|input| input.origin).map(|(name, _)| name).collect();
        let name = self.new_name(Folder::Index, files);
        let info = match merging.filter(|_| !inputs.is_empty()) {
            Some(state) => {
                inputs.push(Arc::new(Segment::of(rows, &names)?));
                let live = |pack: &FileName| {
                    state.packs.contains_key(pack) || files.packs.contains_key(pack) || names.contains(pack)
                };
                self.store.write_merged(&name, &inputs, live)?
            }
            None => {
                rows.sort_unstable();
                self.store.write_segment(&name, &names, rows.into_iter().map(Ok))?
            }
        };
        if merging.is_some() {
            files.wait_for_uploads(0)?;
        }
        files.packs.extend(files.unindexed.drain(..).map(|pack| (pack.name, pack.size)));
        files.segments.retain(|name, _| !replaced.contains(name));
        files.segments.insert(name, info);
        Ok(replaced)
    }

    pub fn resume_point_if_due(&self) -> Result<()> {
        if self.resume_point_due.load(Ordering::Relaxed) && self.resume_point_due.swap(false, Ordering::Relaxed) {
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
            // A failure is remembered, and the packs that did arrive are still worth keeping.
            let others = files.uploading.len().saturating_sub(1);
            let _ = files.wait_for_uploads(others);
            self.commit_arrived(&mut files)?;
            if files.uploading.is_empty() {
                return Ok(());
            }
        }
    }

    fn commit_arrived(&self, files: &mut Files) -> Result<()> {
        self.index(files, None)?;
        if files.packs.is_empty() {
            return Ok(());
        }
        let time = self.store.system().clock.now();
        *lock(&self.last_resume_point) = time;
        let resume_point = Some(ResumePoint { writer: self.writer, time: time.into() });
        let packs: Vec<FileName> = files.packs.keys().copied().collect();
        self.commit_files(files, resume_point, &[], |_, _, _| Ok(Vec::new()))?;
        files.resume_pointed.extend(packs);
        Ok(())
    }

    pub fn resume_pointed(&self) -> Vec<FileName> {
        lock(&self.files).resume_pointed.clone()
    }

    /// Commits every file. `decide` gets the state, the changes for the files, and all bytes added.
    pub fn commit(&self, decide: impl FnMut(&State, &[Change], u64) -> Result<Vec<Change>>) -> Result<Arc<State>> {
        for open in &self.open {
            lock(open).take().map_or(Ok(()), |(pack, _)| self.send(pack))?;
        }
        let mut files = lock(&self.files);
        let replaced = self.index(&mut files, Some(&self.store.state()))?;
        files.failure.clone().map_or(Ok(()), Err)?;
        let state = self.commit_files(&mut files, None, &replaced, decide)?;
        self.store.prune_cache();
        Ok(state)
    }

    fn commit_files(
        &self,
        files: &mut Files,
        resume_point: Option<ResumePoint>,
        replaced: &[FileName],
        mut decide: impl FnMut(&State, &[Change], u64) -> Result<Vec<Change>>,
    ) -> Result<Arc<State>> {
        let add_pack = |(name, size): (&FileName, &u64)| {
            Change::AddPack(*name, PackInfo { size: *size, resume_point, damaged: false })
        };
        let mut added: Vec<Change> = files.packs.iter().map(add_pack).collect();
        added.extend(files.segments.iter().map(|(name, info)| Change::AddSegment(*name, *info)));
        let bytes = files.packs.values().sum::<u64>() + files.segments.values().map(|info| info.size).sum::<u64>();
        let outcome = self.store.commit(|state| {
            let retired = replaced.iter().filter(|name| state.segments.contains_key(name));
            let mut changes: Vec<Change> =
                added.iter().cloned().chain(retired.copied().map(Change::RetireSegment)).collect();
            changes.extend(decide(state, &changes, files.added_bytes + bytes)?);
            Ok(changes)
        });
        if outcome.as_ref().map_or_else(|error| error.kind() == ErrorKind::OutcomeUnknown, |_| true) {
            let packs = std::mem::take(&mut files.packs).into_keys().map(|name| Folder::Packs.path(&name));
            let segments = std::mem::take(&mut files.segments).into_keys().map(|name| Folder::Index.path(&name));
            let named: std::collections::HashSet<String> = packs.chain(segments).collect();
            files.begun.retain(|path| !named.contains(path));
            files.added_bytes += bytes;
        }
        outcome.inspect_err(|error| files.failure = Some(error.clone()))
    }
}

impl Files {
    /// Waits until at most `allowed` uploads are in flight.
    fn wait_for_uploads(&mut self, allowed: usize) -> Result<()> {
        loop {
            let finished = self.uploading.iter().position(|(_, thread)| thread.is_finished());
            let next = finished.or((self.uploading.len() > allowed).then_some(0));
            let Some((pack, thread)) = next.and_then(|at| self.uploading.remove(at)) else {
                return Ok(());
            };
            let outcome = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.inspect_err(|error| self.failure = Some(error.clone()))?;
            self.unindexed.push(pack);
        }
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        let mut files = lock(&self.files);
        files.uploading.drain(..).for_each(|(_, thread)| drop(thread.join()));
        // Once one deletion has failed twice the store is out of reach, and gc will get the rest.
        let delete = |path: &String| self.store.backend().delete(path);
        let _ = files.begun.iter().try_for_each(|path| {
            self.store.0.cache.remove(path);
            delete(path).or_else(|_| delete(path))
        });
    }
}
