//! Adding objects: each at most once, as a delta where that pays, and otherwise in a block with others.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rayon::prelude::*;
use tracing::debug;

use super::class::{PackClass, PerClass};
use super::outbox::Outbox;
use super::reader::Reader;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::codec::MAX_OBJECT;
use crate::format::store::{Base, Change, MAX_DELTA_DEPTH, Member, State};
use crate::format::{ObjectId, ObjectKind};
use crate::store::damage::{is_damage, unless_damaged};
use crate::store::handle::Store;
use crate::store::index::Index;

/// The plain size at which any block is closed. A larger block compresses better, but all of it is decoded to get
/// at one member.
const LARGEST_BLOCK: usize = 4 << 20;

/// A block with this many chunks holds small files, which are often read singly. It is closed at a smaller size.
const MANY_CHUNKS: usize = 48;
const BLOCK_OF_MANY_CHUNKS: usize = LARGEST_BLOCK / 2;

/// The plain size at which a block of structure is closed. Looking up one path decodes a block for each level.
const STRUCTURE_BLOCK: usize = 256 << 10;

/// The plain size at which any block is closed in a store whose deltas have to be made within milliseconds.
const SMALL_BLOCK: usize = 256 << 10;

/// A block is closed only once it is over its size. This holds the longest chunk, and what sealing adds.
const ROOM_FOR_LAST_MEMBER: usize = 400 << 10;

/// Bounds the rows that one block of tiny objects adds to a pack.
const MAX_MEMBERS: usize = 8192;

/// The largest object. It may join a block that is all but full, and that block must still be readable.
const LARGEST_OBJECT: usize = MAX_OBJECT - LARGEST_BLOCK;

/// Below this size, a delta's own frame and row would outweigh what it saves.
const MIN_DELTA: usize = 512;

/// Enough shards that threads seldom wait for each other.
const SHARDS: usize = 64;

/// Takes objects from any number of threads. Dropping it removes whatever it has not committed.
pub(crate) struct Writer {
    /// What the store held at the start. Nothing present here is stored again.
    index: Arc<Index>,
    /// Where the bytes of delta bases come from.
    bases: Arc<Reader>,
    taken: Taken,
    /// The objects that were not stored because the store has them, if those are to be read back.
    relied_on: Option<Mutex<Vec<ObjectId>>>,
    /// One for each thread of the pool.
    lanes: Vec<Mutex<Lane>>,
    largest_block: usize,
    outbox: Outbox,
}

/// What a writer is about to commit.
pub(crate) struct PendingCommit<'a> {
    store: &'a Store,
    /// The store's state now, before this commit.
    pub state: &'a State,
    /// The changes that add the writer's packs and segments.
    files: &'a [Change],
    /// Whether a pack has been retired or marked as damaged that was sound when the writer began, or that one of its
    /// resume points committed. Objects that it counted on may then be absent.
    pub lost_packs: bool,
    /// All that the writer has added to the store.
    pub added_bytes: u64,
}

impl PendingCommit<'_> {
    /// The store as it would be after the writer's files were committed.
    pub fn reader(&self) -> Result<Reader> {
        Reader::at(self.store, Arc::new(self.state.after(self.files)))
    }
}

impl Writer {
    /// A writer to the store that `reader` reads.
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
            taken: Taken::new(),
            relied_on: None,
            lanes: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect(),
            largest_block: LARGEST_BLOCK,
            outbox: Outbox::new(store),
        }
    }

    /// Sets how often finished packs are committed, so that a rerun resumes; `None` for never.
    pub fn resume_point_every(mut self, interval: Option<Duration>) -> Self {
        self.outbox.set_resume_point_interval(interval);
        self
    }

    /// Makes it fail as on a full disk once it has added about this many bytes. It then leaves nothing behind, since
    /// it commits no resume points.
    pub fn within_allowance(mut self, bytes: u64) -> Self {
        self.outbox.set_allowance(bytes);
        self.resume_point_every(None)
    }

    /// Gives up some compression, so that a later delta decodes little to get at its base.
    pub fn with_small_blocks(self) -> Self {
        Self { largest_block: SMALL_BLOCK, ..self }
    }

    /// For data whose original is about to go: the commit first reads back all that the store was found to have
    /// already. If any of it is damaged, its packs are marked and the writer is overtaken.
    pub fn reading_back(mut self) -> Self {
        self.relied_on = Some(Mutex::default());
        self
    }

    /// Whether the object is in the store or on its way there.
    pub fn has(&self, id: &ObjectId) -> Result<bool> {
        Ok(self.store_has(id)? || self.taken.contains(id))
    }

    pub fn has_taken_nothing(&self) -> bool {
        self.taken.is_empty()
    }

    fn store_has(&self, id: &ObjectId) -> Result<bool> {
        let is_present = self.index.has(id)?;
        if is_present && let Some(relied_on) = &self.relied_on {
            lock(relied_on).push(*id);
        }
        Ok(is_present)
    }

    /// Stores `bytes`, whose hash is `id`, unless they are there already. `propose_base` is asked, only for a new
    /// object that is large enough for a delta, for an object that it probably resembles.
    pub fn put(
        &self,
        id: ObjectId,
        kind: ObjectKind,
        bytes: &[u8],
        propose_base: impl FnOnce() -> Option<ObjectId>,
    ) -> Result<()> {
        self.put_on(id, kind, bytes, || match propose_base() {
            Some(proposed) => self.load_base(proposed, None),
            None => Ok(None),
        })
    }

    /// As [`Self::put`], for a chunk whose previous version the caller has read from this store already.
    pub fn put_new_version(&self, id: ObjectId, bytes: &[u8], old_id: ObjectId, old_bytes: &[u8]) -> Result<()> {
        self.put_on(id, ObjectKind::Chunk, bytes, || self.load_base(old_id, Some(old_bytes)))
    }

    fn put_on(
        &self,
        id: ObjectId,
        kind: ObjectKind,
        bytes: &[u8],
        load_base: impl FnOnce() -> Result<Option<(Base, Vec<u8>)>>,
    ) -> Result<()> {
        if bytes.len() > LARGEST_OBJECT {
            return Err(Error::new(ErrorKind::Limit, "an object is larger than the limit of 64 MiB"));
        }
        if self.store_has(&id)? || !self.taken.claim(id) {
            return Ok(());
        }
        let base = if bytes.len() >= MIN_DELTA { load_base()? } else { None };
        let depth = self.encode(Member { id, kind, size: bytes.len() as u32 }, bytes, base)?;
        self.taken.set_depth(id, depth);
        self.outbox.resume_point_if_due()
    }

    /// The base to use for a proposed one, with its bytes. `None` if there is none, or it cannot be read.
    fn load_base(&self, proposed: ObjectId, its_bytes: Option<&[u8]>) -> Result<Option<(Base, Vec<u8>)>> {
        let Some(base) = self.choose_base(proposed)? else { return Ok(None) };
        if let Some(bytes) = its_bytes.filter(|_| base.id == proposed) {
            return Ok(Some((base, bytes.to_vec())));
        }
        Ok(unless_damaged(self.bases.get(&base.id))?.map(|bytes| (base, bytes)))
    }

    /// The proposed base or, if its chain is full, the whole object at the start of that chain.
    fn choose_base(&self, proposed: ObjectId) -> Result<Option<Base>> {
        Ok(match self.index.chain(&proposed)?.as_deref() {
            Some([.., last]) if last.depth() < MAX_DELTA_DEPTH => Some(Base { id: proposed, depth: last.depth() + 1 }),
            Some([whole, ..]) => Some(Base { id: whole.id, depth: 1 }),
            _ => match self.taken.depth(&proposed) {
                Some(depth) if depth < MAX_DELTA_DEPTH => Some(Base { id: proposed, depth: depth + 1 }),
                _ => None,
            },
        })
    }

    /// Stores an object as a delta if that pays, and otherwise in this thread's open block. Returns its depth.
    fn encode(&self, member: Member, bytes: &[u8], base: Option<(Base, Vec<u8>)>) -> Result<u8> {
        let mut lane = lock(&self.lanes[rayon::current_thread_index().unwrap_or(0) % self.lanes.len()]);
        if let Some((base, base_bytes)) = base
            && self.outbox.store().compression().try_delta(bytes, &base_bytes, &mut lane.spare)
        {
            self.outbox.append(PackClass::of(member.kind), &mut lane.spare, Some(base), vec![member])?;
            return Ok(base.depth);
        }
        let class = PackClass::of(member.kind);
        let block = lane.blocks.get_mut(class);
        if block.plain.is_empty() {
            // Room that is never written to takes no memory, whereas a buffer that grows leaves its old copies behind.
            block.plain.reserve_exact(OpenBlock::largest(class, self.largest_block) + ROOM_FOR_LAST_MEMBER);
        }
        block.plain.extend_from_slice(bytes);
        block.members.push(member);
        if block.is_full(class, self.largest_block) {
            self.close_block(&mut lane, class)?;
        }
        Ok(0)
    }

    fn close_block(&self, lane: &mut Lane, class: PackClass) -> Result<()> {
        let OpenBlock { plain, members } = lane.blocks.get_mut(class);
        if members.is_empty() {
            return Ok(());
        }
        let inside = self.outbox.store().compression().compress_with_spare(plain, &mut lane.spare);
        self.outbox.append(class, inside, None, std::mem::take(members))?;
        plain.clear();
        Ok(())
    }

    /// Commits the packs that are already whole, without a snapshot, so that a rerun need not send them.
    pub fn resume_point(&self) -> Result<()> {
        self.outbox.resume_point()
    }

    /// Makes all objects durable, then commits them in one entry with the changes that `decide` makes.
    /// `decide` is asked again whenever another writer was quicker.
    pub fn commit(mut self, mut decide: impl FnMut(&PendingCommit<'_>) -> Result<Vec<Change>>) -> Result<Arc<State>> {
        for class in PackClass::ALL {
            self.lanes.par_iter().with_max_len(1).try_for_each(|lane| self.close_block(&mut lock(lane), class))?;
        }
        self.lanes.clear();
        // No more objects can come, and indexing them needs the memory.
        self.taken = Taken::new();

        let all_read_back = self.read_back()?;
        let store = self.outbox.store();
        // Damage that was met on the way is recorded first, so that a retry does not rely on the same packs.
        if self.bases.store().is_same_store(store) && store.check_writable().is_ok() {
            store.mark_damaged(self.bases.failed_packs())?;
        }
        if !all_read_back {
            debug!("some objects that the store was found to have cannot be read back");
            return Err(Error::overtaken());
        }

        let committed_earlier = self.outbox.packs_in_resume_points();
        self.outbox.commit(|state, files, added_bytes| {
            let lost_packs = state.has_lost_packs_since(self.index.state())
                || committed_earlier.iter().any(|pack| !state.is_sound(pack));
            decide(&PendingCommit { store, state, files, lost_packs, added_bytes })
        })
    }

    /// Reads the objects that were relied on, if that was asked for. Returns whether none of them is damaged.
    fn read_back(&mut self) -> Result<bool> {
        let Some(relied_on) = self.relied_on.take() else { return Ok(true) };
        let mut ids = std::mem::take(&mut *lock(&relied_on));
        if ids.is_empty() {
            return Ok(true);
        }
        ids.sort_unstable();
        ids.dedup();
        let all_sound = AtomicBool::new(true);
        self.bases.get_many(&ids, |batch| {
            for (_, bytes) in batch {
                match bytes {
                    Ok(_) => {}
                    Err(error) if is_damage(error) => all_sound.store(false, Ordering::Relaxed),
                    Err(error) => return Err(error.clone()),
                }
            }
            Ok(())
        })?;
        Ok(all_sound.into_inner())
    }
}

/// The buffers of one thread.
#[derive(Default)]
struct Lane {
    blocks: PerClass<OpenBlock>,
    /// What blocks and deltas are compressed into. It is kept so that it is allocated only once.
    spare: Vec<u8>,
}

/// A block that is being filled.
#[derive(Default)]
struct OpenBlock {
    plain: Vec<u8>,
    members: Vec<Member>,
}

impl OpenBlock {
    fn largest(class: PackClass, largest_of_any: usize) -> usize {
        match class {
            PackClass::Structure => STRUCTURE_BLOCK.min(largest_of_any),
            PackClass::Chunks => largest_of_any,
        }
    }

    fn is_full(&self, class: PackClass, largest_of_any: usize) -> bool {
        let has_many_chunks = class == PackClass::Chunks && self.members.len() >= MANY_CHUNKS;
        self.plain.len() >= Self::largest(class, largest_of_any)
            || (has_many_chunks && self.plain.len() >= BLOCK_OF_MANY_CHUNKS)
            || self.members.len() >= MAX_MEMBERS
    }
}

/// The objects that a writer has taken, each with its depth, in shards by the id's first byte.
/// The shards are B-trees because a hash table doubles its memory each time that it grows.
struct Taken([Mutex<BTreeMap<ObjectId, u8>>; SHARDS]);

impl Taken {
    /// Stands for the depth of an object that is still being encoded. It is too deep for a delta to be built on.
    const UNDECIDED: u8 = u8::MAX;

    fn new() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }

    fn shard(&self, id: &ObjectId) -> &Mutex<BTreeMap<ObjectId, u8>> {
        &self.0[usize::from(id.0[0]) % SHARDS]
    }

    fn is_empty(&self) -> bool {
        self.0.iter().all(|shard| lock(shard).is_empty())
    }

    fn contains(&self, id: &ObjectId) -> bool {
        lock(self.shard(id)).contains_key(id)
    }

    fn depth(&self, id: &ObjectId) -> Option<u8> {
        lock(self.shard(id)).get(id).copied()
    }

    /// Returns whether the caller is the first to take the object, and so has to store it.
    fn claim(&self, id: ObjectId) -> bool {
        match lock(self.shard(&id)).entry(id) {
            Entry::Occupied(_) => false,
            Entry::Vacant(vacant) => {
                vacant.insert(Self::UNDECIDED);
                true
            }
        }
    }

    fn set_depth(&self, id: ObjectId, depth: u8) {
        lock(self.shard(&id)).insert(id, depth);
    }
}
