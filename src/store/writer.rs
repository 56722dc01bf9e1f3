//! Adding objects: each at most once, as a delta where that pays, and otherwise in a solid block.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::index::{Index, unless_damaged};
use super::outbox::Outbox;
use super::pack::{Base, MAX_DELTA_DEPTH, Member};
use super::state::{Change, State};
use super::{Reader, Store};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::codec::MAX_OBJECT;
use crate::format::{ObjectId, ObjectKind};

/// The plain size at which any block is closed.
const LARGEST_BLOCK: usize = 4 << 20;

/// Below this, a delta's own frame and row would outweigh what it saves.
const MIN_DELTA: usize = 512;

/// A depth that no delta can be built on, for an object that is still being encoded.
const UNDECIDED: u8 = u8::MAX;

/// A block being filled by one thread.
#[derive(Default)]
struct OpenBlock {
    plain: Vec<u8>,
    members: Vec<Member>,
}

impl OpenBlock {
    /// A larger block compresses better, but all of it is decoded to get at one member. So one of small objects closes sooner.
    fn is_full(&self, kind: ObjectKind) -> bool {
        let (size, count) = (self.plain.len(), self.members.len());
        let enough = if kind.is_structure() {
            256 << 10
        } else if count >= 48 {
            LARGEST_BLOCK / 2
        } else {
            LARGEST_BLOCK
        };
        size >= enough || count >= 8192
    }
}

#[derive(Default)]
struct Lane {
    blocks: [OpenBlock; 2],
    spare: Vec<u8>,
}

/// Takes objects from any number of threads. Dropping it removes whatever it has not committed.
pub(crate) struct Writer {
    /// What the store held at the start. Nothing present here is stored again.
    index: Arc<Index>,
    /// Where the bytes of delta bases come from.
    bases: Arc<Reader>,
    /// What this writer has taken, each with its depth, in shards by the id's first byte. A hash table would double in size.
    taken: [Mutex<BTreeMap<ObjectId, u8>>; 64],
    /// What it has counted on the store to have, if that is to be read back.
    relied_on: Option<Mutex<Vec<ObjectId>>>,
    lanes: Vec<Mutex<Lane>>,
    outbox: Outbox,
}

/// What a writer is about to commit.
pub(crate) struct PendingCommit<'a> {
    store: &'a Store,
    /// The store's state now, before this commit.
    pub state: &'a State,
    files: &'a [Change],
    /// Whether something that was present when the writer began, or that it has resume pointed, may be so no longer.
    pub lost_packs: bool,
    /// All that the writer has added to the store.
    pub added_bytes: u64,
}

impl PendingCommit<'_> {
    /// The store as it would be after the writer's files and `changes` were committed.
    pub fn reader_after(&self, changes: &[Change]) -> Result<Reader> {
        Reader::at(self.store, Arc::new(self.state.after(self.files.iter().chain(changes))))
    }
}

impl Writer {
    pub fn new(reader: &Arc<Reader>) -> Result<Self> {
        reader.store().check_writable()?;
        Ok(Self::copying(reader.store(), reader.index(), reader))
    }

    /// A writer to `store` that counts as present only what `index` has, and reads delta bases from
    /// `bases`, which may be another store.
    pub fn copying(store: &Store, index: Arc<Index>, bases: &Arc<Reader>) -> Self {
        Self {
            index,
            bases: bases.clone(),
            taken: std::array::from_fn(|_| Mutex::default()),
            relied_on: None,
            lanes: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect(),
            outbox: Outbox::new(store),
        }
    }

    /// Sets how often finished packs are committed, so that a rerun resumes; `None` for never.
    pub fn resume_point_every(mut self, interval: Option<Duration>) -> Self {
        self.outbox.resume_point_interval = interval;
        self
    }

    /// For data whose original is about to go: the commit first reads back all that the store was found to have
    /// already. If any of it is damaged, its packs are marked and the writer is overtaken.
    pub fn reading_back(mut self) -> Self {
        self.relied_on = Some(Mutex::default());
        self
    }

    fn store_has(&self, id: &ObjectId) -> Result<bool> {
        let has = self.index.has(id)?;
        self.relied_on.as_ref().filter(|_| has).inspect(|ids| lock(ids).push(*id));
        Ok(has)
    }

    /// Returns whether all that was relied on could be read.
    fn read_back(&mut self) -> Result<bool> {
        let mut ids = self.relied_on.take().map(|ids| std::mem::take(&mut *lock(&ids))).unwrap_or_default();
        ids.sort_unstable();
        ids.dedup();
        let whole = AtomicBool::new(true);
        if !ids.is_empty() {
            self.bases.get_many(&ids, |batch| {
                batch.iter().try_for_each(|(_, bytes)| {
                    whole.fetch_and(unless_damaged(bytes.clone())?.is_some(), Ordering::Relaxed);
                    Ok(())
                })
            })?;
        }
        Ok(whole.into_inner())
    }

    fn shard(&self, id: &ObjectId) -> &Mutex<BTreeMap<ObjectId, u8>> {
        &self.taken[usize::from(id.0[0]) % self.taken.len()]
    }

    /// Whether the object is in the store or on its way there.
    pub fn has(&self, id: &ObjectId) -> Result<bool> {
        Ok(self.store_has(id)? || lock(self.shard(id)).contains_key(id))
    }

    /// Stores `bytes`, whose hash is `id`, unless they are there already.
    /// `predecessor` is asked, only for a new object, for one that it probably resembles.
    pub fn put(
        &self,
        id: ObjectId,
        kind: ObjectKind,
        bytes: &[u8],
        predecessor: impl FnOnce() -> Option<ObjectId>,
    ) -> Result<()> {
        if bytes.len() > MAX_OBJECT - LARGEST_BLOCK {
            return Err(Error::new(ErrorKind::Limit, "an object is larger than the limit of 64 MiB"));
        }
        if self.store_has(&id)? {
            return Ok(());
        }
        match lock(self.shard(&id)).entry(id) {
            std::collections::btree_map::Entry::Occupied(_) => return Ok(()),
            vacant => drop(vacant.or_insert(UNDECIDED)),
        }
        let member = Member { id, kind, size: bytes.len() as u32 };
        let base = match (bytes.len() >= MIN_DELTA).then(predecessor).flatten() {
            Some(predecessor) => self.base_for(predecessor)?,
            None => None,
        };
        let compression = self.outbox.store.compression();
        let mut lane = lock(&self.lanes[rayon::current_thread_index().unwrap_or(0) % self.lanes.len()]);
        let depth = match base {
            Some((base, base_bytes)) if compression.delta(bytes, &base_bytes, &mut lane.spare) => {
                self.outbox.append(&mut lane.spare, Some(base), vec![member])?;
                base.depth
            }
            _ => {
                let class = usize::from(kind.is_structure());
                lane.blocks[class].plain.extend_from_slice(bytes);
                lane.blocks[class].members.push(member);
                if lane.blocks[class].is_full(kind) {
                    self.close_block(&mut lane, class)?;
                }
                0
            }
        };
        drop(lane);
        lock(self.shard(&id)).insert(id, depth);
        self.outbox.resume_point_if_due()
    }

    /// The predecessor as a base or, if its chain is full, the whole object at the start of that chain.
    fn base_for(&self, predecessor: ObjectId) -> Result<Option<(Base, Vec<u8>)>> {
        let base = match self.index.chain(&predecessor)?.as_deref() {
            Some([.., last]) if last.depth() < MAX_DELTA_DEPTH => Base { id: predecessor, depth: last.depth() + 1 },
            Some([whole, ..]) => Base { id: whole.id, depth: 1 },
            _ => match lock(self.shard(&predecessor)).get(&predecessor) {
                Some(&depth) if depth < MAX_DELTA_DEPTH => Base { id: predecessor, depth: depth + 1 },
                _ => return Ok(None),
            },
        };
        Ok(unless_damaged(self.bases.get(&base.id))?.map(|bytes| (base, bytes)))
    }

    fn close_block(&self, lane: &mut Lane, class: usize) -> Result<()> {
        let OpenBlock { plain, members } = &mut lane.blocks[class];
        if !members.is_empty() {
            let inside = self.outbox.store.compression().pack(plain, &mut lane.spare);
            self.outbox.append(inside, None, std::mem::take(members))?;
            plain.clear();
        }
        Ok(())
    }

    /// Commits the packs that are already whole, without a snapshot, so that a rerun need not send them.
    pub fn resume_point(&self) -> Result<()> {
        self.outbox.resume_point()
    }

    /// Makes all objects durable, then commits them in one entry with the changes that `decide` makes.
    /// `decide` is asked again whenever another writer was quicker.
    pub fn commit(mut self, mut decide: impl FnMut(&PendingCommit<'_>) -> Result<Vec<Change>>) -> Result<Arc<State>> {
        for lane in std::mem::take(&mut self.lanes) {
            (0..2).try_for_each(|class| self.close_block(&mut lock(&lane), class))?;
        }
        self.taken = std::array::from_fn(|_| Mutex::default());
        let (store, is_whole) = (self.outbox.store.clone(), self.read_back()?);
        if self.bases.store().is(&store) && store.check_writable().is_ok() {
            store.mark_damaged(self.bases.failed_packs())?;
        }
        if !is_whole {
            return Err(Error::overtaken());
        }
        let resume_pointed = self.outbox.resume_pointed();
        self.outbox.commit(|state, files, added_bytes| {
            let lost_packs = state.has_lost_packs_since(self.index.state())
                || !resume_pointed.iter().all(|pack| state.is_sound(pack));
            decide(&PendingCommit { store: &store, state, files, lost_packs, added_bytes })
        })
    }
}
