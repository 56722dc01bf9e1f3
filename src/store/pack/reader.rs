//! Reading single objects. Whatever is handed out has been checked against its id.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use tracing::debug;

use super::block_cache::{BlockCache, BlockKey};
use super::class::{PackClass, PerClass};
use super::compress::decompress;
use super::layout::{checked_object, damaged_pack, open_frame, part_of};
use super::unstored::Unstored;
use crate::base::error::At;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::store::{MAX_DELTA_DEPTH, Row, State};
use crate::format::{FileName, Folder, ObjectId};
use crate::os::File;
use crate::store::damage::is_damage;
use crate::store::handle::Store;
use crate::store::index::Index;
use crate::store::parity::mended_pack;

/// What errors call the spool, which has no name.
const SPOOL: &str = "a temporary file in the cache";

/// Bounds the work on one object in a store that was crafted to have countless bad copies.
const MAX_TRIES: u32 = 1024;

/// No pack of structure that we write is larger, so a larger one is not fetched whole.
const MAX_CACHED_PACK: u64 = 16 << 20;

/// Room for one decoded block of chunks, 4.5 MiB: a block closes at 4 MiB, and its last chunk runs over that.
const CHUNK_BLOCK_ROOM: usize = 4608 << 10;

/// Room for 32 decoded blocks of structure, as a walk keeps coming back to the trees of its ancestors.
const STRUCTURE_CACHE: usize = 8 << 20;

/// Room for two of the largest packs, as their parity gives them.
const MENDED_CACHE: usize = 80 << 20;

/// Enough locks that threads which fetch different packs seldom share one.
const FETCH_LOCKS: usize = 64;

pub(crate) struct Reader {
    store: Store,
    index: Mutex<Arc<Index>>,
    /// Whether to look at the log again when an object is not where it was.
    follows_log: bool,
    blocks: PerClass<BlockCache>,
    /// Keeps threads from fetching one pack of structure several times over. A pack's salt picks its lock.
    fetch_locks: [Mutex<()>; FETCH_LOCKS],
    failed_packs: Mutex<BTreeSet<FileName>>,
    /// Damaged packs as their parity gives them. One that it cannot mend is empty.
    mended: BlockCache,
    unstored: Mutex<Unstored>,
}

impl Reader {
    /// A reader of the store as it is now, which follows objects that gc moves meanwhile.
    pub fn open(store: &Store) -> Result<Self> {
        Ok(Self { follows_log: true, ..Self::at(store, store.state_for_reading()?)? })
    }

    /// A reader that keeps to `state`, which need not be a committed one.
    pub fn at(store: &Store, state: Arc<State>) -> Result<Self> {
        // Each thread of the pool, and the one that calls it, may be working through a block of its own.
        let chunk_cache = (rayon::current_num_threads() + 1) * CHUNK_BLOCK_ROOM;
        Ok(Self {
            store: store.clone(),
            index: Mutex::new(Arc::new(Index::open(store, state)?)),
            follows_log: false,
            blocks: PerClass { chunks: BlockCache::new(chunk_cache), structure: BlockCache::new(STRUCTURE_CACHE) },
            fetch_locks: [const { Mutex::new(()) }; FETCH_LOCKS],
            failed_packs: Mutex::default(),
            mended: BlockCache::new(MENDED_CACHE),
            unstored: Mutex::default(),
        })
    }

    /// Keeps this many bytes of decoded chunks, for a caller that reads in no particular order.
    pub fn with_chunk_cache(mut self, bytes: usize) -> Self {
        self.blocks.chunks = BlockCache::new(bytes);
        self
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn index(&self) -> Arc<Index> {
        lock(&self.index).clone()
    }

    /// The pack and the offset of the block that has to be decoded for an object. Once it is, the others that give the
    /// same answer are cheap to read. `None` if there is no such block, or if the object takes further round trips.
    pub fn block_of(&self, id: &ObjectId) -> Result<Option<(FileName, u32)>> {
        let index = self.index();
        Ok(match index.chain(id)?.as_deref() {
            Some([whole, deltas @ ..]) if deltas.is_empty() || !self.store.is_slow() => {
                Some((*index.pack_name(whole), whole.offset))
            }
            _ => None,
        })
    }

    /// The packs in which this reader has met missing or wrong bytes, even if parity made up for them.
    pub fn failed_packs(&self) -> BTreeSet<FileName> {
        lock(&self.failed_packs).clone()
    }

    /// Keeps an object in memory, for as long as this reader lasts.
    pub fn remember(&self, id: ObjectId, bytes: &[u8]) {
        lock(&self.unstored).keep_in_memory(id, bytes);
    }

    /// Gives the reader an empty file for [`Self::spool`], unless it has one.
    pub fn attach_spool(&self, file: File) {
        lock(&self.unstored).spool.get_or_insert(file);
    }

    /// As [`Self::remember`], but in the spool, and only if the store lacks the object.
    pub fn spool(&self, id: ObjectId, bytes: &[u8]) -> Result<()> {
        if self.index().chain(&id)?.is_none() {
            lock(&self.unstored).keep_in_spool(id, bytes).at("write", SPOOL)?;
        }
        Ok(())
    }

    /// Tries each copy in turn. If all fail, gc may have moved the object, so the log is read again.
    pub fn get(&self, id: &ObjectId) -> Result<Vec<u8>> {
        if let Some(bytes) = lock(&self.unstored).get(id).at("read", SPOOL)? {
            return Ok(bytes);
        }
        loop {
            let index = self.index();
            let mut tries_left = MAX_TRIES;
            let error = match self.read_any_copy(&index, id, MAX_DELTA_DEPTH + 1, &mut tries_left) {
                Err(error) if self.follows_log && is_damage(&error) => error,
                outcome => return outcome,
            };
            self.store.refresh()?;
            let state = self.store.state_for_reading()?;
            if state.packs == index.state().packs {
                return Err(error);
            }
            debug!(object = ?id, "an object cannot be read and the store's packs have changed; looking again");
            let newer = Arc::new(Index::open(&self.store, state)?);
            // A reader that stays open for weeks would otherwise keep every segment that it has ever seen.
            self.store.segments().close_all_but_live(newer.state());
            *lock(&self.index) = newer;
        }
    }

    /// Only copies of a depth below `depth` count. So the reading ends even if two objects are deltas on each other.
    fn read_any_copy(&self, index: &Index, id: &ObjectId, depth: u8, tries_left: &mut u32) -> Result<Vec<u8>> {
        let mut problem = None;
        for row in index.copies(id)?.iter().filter(|row| row.depth() < depth) {
            if *tries_left == 0 {
                break;
            }
            *tries_left -= 1;
            let error = match self.read_copy(index, row, tries_left) {
                Ok(bytes) => return Ok(bytes),
                Err(error) => error,
            };
            // If a disk or the network failed for one copy, that copy may be sound. So such an error is reported in
            // preference to damage, which would tell the caller that the object is lost.
            if problem.as_ref().is_none_or(is_damage) {
                problem = Some(error);
            }
        }
        Err(problem.unwrap_or_else(|| Error::damaged(format!("object {id:?} is missing from the store"))))
    }

    fn read_copy(&self, index: &Index, row: &Row, tries_left: &mut u32) -> Result<Vec<u8>> {
        let base = match row.base {
            Some(base) => Some(self.read_any_copy(index, &base.id, base.depth, tries_left)?),
            None => None,
        };
        // Only from here on is damage the fault of this row's pack, and not of its base's.
        let error = match self.decode_object(index, row, base) {
            Err(error) if is_damage(&error) => error,
            outcome => return outcome,
        };
        let name = index.pack_name(row);
        if lock(&self.failed_packs).insert(*name) {
            debug!(pack = ?name, %error, "a pack is missing or damaged");
        }
        if error.kind() == ErrorKind::NotFound {
            let path = Folder::Packs.path(name);
            return Err(Error::damaged(format!("{path} is missing")).with_path(path));
        }
        Err(error)
    }

    fn decode_object(&self, index: &Index, row: &Row, base: Option<Vec<u8>>) -> Result<Vec<u8>> {
        let name = index.pack_name(row);
        let block = match base {
            // A delta's block holds no other object, so it is not worth caching.
            Some(base) => Arc::new(self.decode_block(index, row, &base)?),
            None => {
                let key = BlockKey { offset: row.offset, pack: *name };
                self.blocks.get(PackClass::of(row.kind)).get(key, || self.decode_block(index, row, &[]))?
            }
        };
        Ok(checked_object(name, row, &block)?.to_vec())
    }

    fn decode_block(&self, index: &Index, row: &Row, base: &[u8]) -> Result<Vec<u8>> {
        let storage = self.store.storage();
        let (name, info) = index.pack(row);
        let opened = if storage.is_slow() && row.kind.is_structure() && info.size <= MAX_CACHED_PACK {
            self.open_through_cache(name, info.size, row)
        } else {
            storage.read_pack(name, row.frame()).and_then(|sealed| open_frame(storage, name, row, sealed))
        };
        let inside = match opened {
            Err(error) if is_damage(&error) => self.open_with_parity(name, info.size, row)?.ok_or(error)?,
            opened => opened?,
        };
        decompress(inside, base).ok_or_else(|| damaged_pack(name))
    }

    /// Opens a row's frame in a damaged pack. `None` if the pack has no parity, or too little.
    fn open_with_parity(&self, name: &FileName, size: u64, row: &Row) -> Result<Option<Vec<u8>>> {
        let storage = self.store.storage();
        let mend = || Ok(mended_pack(storage, name, size)?.unwrap_or_default());
        let pack = self.mended.get(BlockKey { offset: 0, pack: *name }, mend)?;
        let inside = open_frame(storage, name, row, part_of(&pack, row.frame())).ok();
        if inside.is_some() {
            lock(&self.failed_packs).insert(*name);
        }
        Ok(inside)
    }

    /// Opens a row's frame from the cached copy of its pack. If that fails, the whole pack is fetched and cached.
    fn open_through_cache(&self, name: &FileName, size: u64, row: &Row) -> Result<Vec<u8>> {
        let storage = self.store.storage();
        let path = Folder::Packs.path(name);
        let _fetching = lock(&self.fetch_locks[usize::from(name.salt[0]) % FETCH_LOCKS]);
        let mut cached = Vec::new();
        if let Some(file) = storage.cache.open(&path)
            && file.read_into(row.frame(), &mut cached).is_ok()
            && let Ok(inside) = open_frame(storage, name, row, cached)
        {
            return Ok(inside);
        }
        debug!(pack = ?name, size, "fetching a pack of structure into the cache");
        let whole = storage.read_pack(name, 0..size)?;
        storage.cache.put(&path, &whole);
        open_frame(storage, name, row, part_of(&whole, row.frame()))
    }
}
