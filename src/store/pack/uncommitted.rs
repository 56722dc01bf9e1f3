//! A writer's closed packs and its segments, from their upload to their commit.
//!
//! A pack is first uploading, then durable, then covered by a segment, and only then named in the log. A file that is
//! never named is removed again, unless a commit that names it may still land.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::JoinHandle;

use tracing::debug;

use super::layout::ClosedPack;
use crate::backend::{Creation, Upload};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::segment::rows_of;
use crate::format::store::{Change, PackInfo, ResumePoint, Row, SegmentInfo, State};
use crate::format::{FileName, Folder};
use crate::store::damage::unless_damaged;
use crate::store::handle::Store;
use crate::store::index::{Segment, merge};

/// A pack whose upload is being finished on a thread of its own.
struct Uploading {
    pack: ClosedPack,
    thread: JoinHandle<Result<()>>,
}

/// Dropping it deletes the files that were not committed.
pub(super) struct Uncommitted {
    store: Store,
    /// The oldest comes first.
    uploading: VecDeque<Uploading>,
    /// Durable packs that no segment covers yet.
    unindexed: Vec<ClosedPack>,
    /// The sizes of the durable packs that a segment covers. These are ready to be committed.
    packs: BTreeMap<FileName, u64>,
    segments: BTreeMap<FileName, SegmentInfo>,
    /// The paths of all files that may exist and that no commit names.
    begun: Vec<String>,
    /// The size of the files that have been committed so far.
    committed_bytes: u64,
    /// After any failure some object is lost, so no snapshot may follow.
    failure: Option<Error>,
}

impl Uncommitted {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            uploading: VecDeque::new(),
            unindexed: Vec::new(),
            packs: BTreeMap::new(),
            segments: BTreeMap::new(),
            begun: Vec::new(),
            committed_bytes: 0,
            failure: None,
        }
    }

    /// Names a new file, and remembers to delete it unless it is committed.
    fn begin_file(&mut self, folder: Folder) -> FileName {
        let name = self.store.new_file_name();
        self.begun.push(folder.path(&name));
        name
    }

    pub fn begin_pack(&mut self, has_parity: bool) -> FileName {
        let name = self.begin_file(Folder::Packs);
        if has_parity {
            self.begun.push(Folder::Parity.path(&name));
        }
        name
    }

    pub fn record_failure(&mut self, error: &Error) {
        self.failure = Some(error.clone());
    }

    /// Fails if anything has failed before, even if that was reported to another thread.
    pub fn check_no_failure(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub fn uploads_in_flight(&self) -> usize {
        self.uploading.len()
    }

    pub fn unindexed_rows(&self) -> usize {
        self.unindexed.iter().map(|pack| pack.rows).sum()
    }

    /// Whether some pack's upload has ended, so that a resume point would have something to keep.
    pub fn has_arrivals(&self) -> bool {
        self.uploading.iter().any(|upload| upload.thread.is_finished())
            || !self.unindexed.is_empty()
            || !self.packs.is_empty()
    }

    /// The packs that the next commit will add.
    pub fn ready_packs(&self) -> Vec<FileName> {
        self.packs.keys().copied().collect()
    }

    /// Finishes the uploads of a pack and of its parity in the background.
    pub fn start_upload(&mut self, pack: ClosedPack, uploads: Vec<Box<dyn Upload>>) -> Result<()> {
        debug!(pack = ?pack.name, size = pack.size, objects = pack.rows, "storing a pack");
        let thread = std::thread::Builder::new()
            .spawn(move || finish_together(uploads))
            .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start a thread: {cause}")).with_cause(&cause))?;
        self.uploading.push_back(Uploading { pack, thread });
        Ok(())
    }

    /// Takes in the uploads that have ended, and waits for the oldest others until at most `allowed` are in flight.
    pub fn wait_for_uploads(&mut self, allowed: usize) -> Result<()> {
        while let Some(Uploading { pack, thread }) = self.next_to_join(allowed) {
            match thread.join().unwrap_or_else(|panic| resume_unwind(panic)) {
                Ok(()) => self.unindexed.push(pack),
                Err(error) => {
                    self.record_failure(&error);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn next_to_join(&mut self, allowed: usize) -> Option<Uploading> {
        match self.uploading.iter().position(|upload| upload.thread.is_finished()) {
            Some(position) => self.uploading.remove(position),
            None if self.uploading.len() > allowed => self.uploading.pop_front(),
            None => None,
        }
    }

    /// Writes a segment for the durable packs that have none.
    pub fn index_arrived(&mut self) -> Result<()> {
        if self.unindexed.is_empty() {
            return Ok(());
        }
        let fresh = FreshRows::of(&self.unindexed);
        let name = self.begin_file(Folder::Index);
        let info = fresh.write(&self.store, &name)?;
        self.mark_indexed(name, info);
        Ok(())
    }

    /// Writes the writer's last segment while its last uploads go on, then waits for those. The segment takes in
    /// others, of `state` or of this writer, whose tiers are full. Returns the names of those that it replaces.
    pub fn index_all(&mut self, state: &State) -> Result<Vec<FileName>> {
        let fresh = FreshRows::of(self.unindexed.iter().chain(self.uploading.iter().map(|upload| &upload.pack)));
        if fresh.packs.is_empty() {
            return Ok(Vec::new());
        }
        let mut known = state.segments.clone();
        known.extend(&self.segments);
        let mut replaced = Vec::new();
        let mut inputs = Vec::new();
        // A client's segment must never take the place of another, or a false one could hide where objects lie.
        let merging =
            if self.store.role().is_client() { Vec::new() } else { merge::choose(&known, fresh.rows.len() as u64) };
        for name in merging {
            if let Some(segment) = unless_damaged(self.store.segments().open(&name, &known[&name]))? {
                replaced.push(name);
                inputs.push(segment);
            }
        }

        let name = self.begin_file(Folder::Index);
        let info = if inputs.is_empty() {
            fresh.write(&self.store, &name)?
        } else {
            inputs.push(Arc::new(Segment::in_memory(fresh.rows, &fresh.packs)?));
            let is_live = |pack: &FileName| {
                state.packs.contains_key(pack) || self.packs.contains_key(pack) || fresh.packs.contains(pack)
            };
            merge::write(self.store.segments(), &name, &inputs, is_live)?
        };
        self.wait_for_uploads(0)?;
        self.segments.retain(|name, _| !replaced.contains(name));
        self.mark_indexed(name, info);
        Ok(replaced)
    }

    /// Records that a new segment covers all durable packs.
    fn mark_indexed(&mut self, segment: FileName, info: SegmentInfo) {
        for pack in self.unindexed.drain(..) {
            self.packs.insert(pack.name, pack.size);
        }
        self.segments.insert(segment, info);
    }

    /// Commits the files that are ready, retires the `replaced` segments, and adds the changes that `decide` makes.
    /// `decide` gets the state, the changes for the files, and all bytes that the writer will then have added.
    pub fn commit(
        &mut self,
        resume_point: Option<ResumePoint>,
        replaced: &[FileName],
        mut decide: impl FnMut(&State, &[Change], u64) -> Result<Vec<Change>>,
    ) -> Result<Arc<State>> {
        let mut additions = Vec::new();
        let mut added_bytes = self.committed_bytes;
        for (&name, &size) in &self.packs {
            additions.push(Change::AddPack(name, PackInfo { size, resume_point, damaged: false }));
            added_bytes += size;
        }
        for (&name, &info) in &self.segments {
            additions.push(Change::AddSegment(name, info));
            added_bytes += info.size;
        }
        let outcome = self.store.commit(|state| {
            let mut changes = additions.clone();
            let still_live = replaced.iter().filter(|name| state.segments.contains_key(name));
            changes.extend(still_live.copied().map(Change::RetireSegment));
            changes.extend(decide(state, &changes, added_bytes)?);
            Ok(changes)
        });

        let may_have_landed = match &outcome {
            Ok(_) => true,
            Err(error) => error.kind() == ErrorKind::OutcomeUnknown,
        };
        if may_have_landed {
            self.release_ready_files();
            self.committed_bytes = added_bytes;
        }
        if let Err(error) = &outcome {
            self.record_failure(error);
        }
        outcome
    }

    /// Leaves the files that were ready to the log, which names them now or may come to. They are not deleted.
    fn release_ready_files(&mut self) {
        let packs = std::mem::take(&mut self.packs).into_keys();
        let packs = packs.flat_map(|name| [Folder::Packs.path(&name), Folder::Parity.path(&name)]);
        let segments = std::mem::take(&mut self.segments).into_keys().map(|name| Folder::Index.path(&name));
        let named: HashSet<String> = packs.chain(segments).collect();
        self.begun.retain(|path| !named.contains(path));
    }
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        // An upload that ended after the deletions would leave its pack behind.
        for upload in self.uploading.drain(..) {
            let _ = upload.thread.join();
        }
        for path in &self.begun {
            self.store.cache().remove(path);
            if self.store.backend().delete(path).is_ok() {
                continue;
            }
            // If a deletion fails twice, the store is out of reach and each of the others would wait in vain.
            if let Err(error) = self.store.backend().delete(path) {
                debug!(%error, "cannot delete an uncommitted file; the rest are left to gc");
                break;
            }
        }
    }
}

/// Each upload waits for a sync or a round trip, so they do that at the same time.
fn finish_together(mut uploads: Vec<Box<dyn Upload>>) -> Result<()> {
    let Some(last) = uploads.pop() else { return Ok(()) };
    std::thread::scope(|scope| {
        let others: Vec<_> = uploads.into_iter().map(|upload| scope.spawn(|| upload.finish())).collect();
        // The names are random, so only an earlier try of an upload can have taken its name.
        let _: Creation = last.finish()?;
        for other in others {
            let _: Creation = other.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        }
        Ok(())
    })
}

/// The rows of packs that no segment covers yet.
struct FreshRows {
    packs: Vec<FileName>,
    /// Unsorted. A row's `pack` is a position in `packs`.
    rows: Vec<Row>,
}

impl FreshRows {
    fn of<'a>(closed: impl IntoIterator<Item = &'a ClosedPack>) -> Self {
        let mut fresh = Self { packs: Vec::new(), rows: Vec::new() };
        for pack in closed {
            fresh.rows.extend(rows_of(&pack.blocks, fresh.packs.len() as u32));
            fresh.packs.push(pack.name);
        }
        fresh
    }

    /// Writes them as a segment of their own.
    fn write(mut self, store: &Store, name: &FileName) -> Result<SegmentInfo> {
        self.rows.sort_unstable();
        store.segments().write(name, &self.packs, self.rows.into_iter().map(Ok))
    }
}
