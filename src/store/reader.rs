//! Reading single objects. Whatever is handed out has been checked against its id.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use super::index::{Index, is_damage};
use super::pack::{self, MAX_DELTA_DEPTH, Row};
use super::state::State;
use super::{Store, compress};
use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::format::{FileName, Folder, ObjectId};

/// Bounds the work on one object in a store that was crafted to have countless bad copies.
const MAX_TRIES: u32 = 1024;

/// No pack of structure that we write is larger.
const MAX_CACHED_PACK: u64 = 16 << 20;

pub(crate) struct Reader {
    store: Store,
    index: Mutex<Arc<Index>>,
    /// Whether to look at the log again when an object is not where it was.
    follows_log: bool,
    /// Decoded blocks of chunks, and of structure.
    blocks: [Blocks; 2],
    /// Keeps threads from fetching one pack of structure several times over.
    fetching: [Mutex<()>; 64],
    failed_packs: Mutex<BTreeSet<FileName>>,
}

impl Reader {
    pub fn open(store: &Store) -> Result<Self> {
        Ok(Self { follows_log: true, ..Self::at(store, store.state_for_reading()?)? })
    }

    /// A reader that keeps to `state`, which need not be a committed one.
    pub fn at(store: &Store, state: Arc<State>) -> Result<Self> {
        Ok(Self {
            store: store.clone(),
            index: Mutex::new(Arc::new(Index::open(store, state)?)),
            follows_log: false,
            blocks: [Blocks::new((rayon::current_num_threads() + 1) * (9 << 19)), Blocks::new(8 << 20)],
            fetching: [const { Mutex::new(()) }; 64],
            failed_packs: Mutex::default(),
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn index(&self) -> Arc<Index> {
        lock(&self.index).clone()
    }

    /// The packs in which this reader has met missing or wrong bytes.
    pub fn failed_packs(&self) -> BTreeSet<FileName> {
        lock(&self.failed_packs).clone()
    }

    /// Tries each copy in turn. If all fail, gc may have moved the object, so the log is read again.
    pub fn get(&self, id: &ObjectId) -> Result<Vec<u8>> {
        loop {
            let index = self.index();
            let error = match self.any_copy(&index, id, MAX_DELTA_DEPTH + 1, &mut MAX_TRIES.clone()) {
                Err(error) if self.follows_log && is_damage(&error) => error,
                other => return other,
            };
            let state = self.store.refresh().and_then(|_| self.store.state_for_reading())?;
            if state.packs == index.state().packs {
                return Err(error);
            }
            *lock(&self.index) = Arc::new(Index::open(&self.store, state)?);
        }
    }

    fn any_copy(&self, index: &Index, id: &ObjectId, depth: u8, tries: &mut u32) -> Result<Vec<u8>> {
        let mut problem = None;
        for row in index.copies(id)?.iter().filter(|row| row.depth() < depth) {
            let Some(left) = tries.checked_sub(1) else { break };
            *tries = left;
            match self.one_copy(index, row, tries) {
                Ok(bytes) => return Ok(bytes),
                // A failing disk or network says more than damage does, as it may pass.
                Err(error) => problem = problem.filter(|earlier| !is_damage(earlier)).or(Some(error)),
            }
        }
        Err(problem.unwrap_or_else(|| Error::damaged(format!("object {id:?} is missing from the store"))))
    }

    fn one_copy(&self, index: &Index, row: &Row, tries: &mut u32) -> Result<Vec<u8>> {
        let base = row.base.map(|base| self.any_copy(index, &base.id, base.depth, tries)).transpose()?;
        let name = &index.pack(row).0;
        let decode = |base: &[u8]| compress::unpack(self.frame(index, row)?, base).ok_or_else(|| pack::damaged(name));
        let block = match base {
            Some(base) => decode(&base).map(Arc::new),
            None => self.blocks[usize::from(row.kind.is_structure())].get((*name, row.offset), || decode(&[])),
        };
        let object = block.and_then(|block| Ok(checked(name, row, &block)?.to_vec()));
        object.map_err(|error| match error.kind() {
            _ if !is_damage(&error) => error,
            kind => {
                lock(&self.failed_packs).insert(*name);
                let missing = || Error::damaged(format!("{} is missing", Folder::Packs.path(name)));
                if kind == crate::ErrorKind::NotFound { missing() } else { error }
            }
        })
    }

    /// The opened frame of a row. From a remote store, structure comes through the cache, a pack at a time.
    fn frame(&self, index: &Index, row: &Row) -> Result<Vec<u8>> {
        let (name, info) = index.pack(row);
        let path = Folder::Packs.path(name);
        let (backend, cache) = (self.store.backend(), &self.store.0.cache);
        if !(backend.is_remote() && row.kind.is_structure() && info.size <= MAX_CACHED_PACK) {
            return self.store.open_frame(name, row, backend.read(&path, row.frame())?);
        }
        let _fetching = lock(&self.fetching[usize::from(name.salt[0]) % self.fetching.len()]);
        let mut cached = Vec::new();
        if cache.open(&path).is_some_and(|file| file.read_into(row.frame(), &mut cached).is_ok())
            && let Ok(inside) = self.store.open_frame(name, row, cached)
        {
            return Ok(inside);
        }
        let whole = backend.read(&path, 0..info.size)?;
        cache.put(&path, &whole);
        let frame = whole.get(row.frame().start as usize..row.frame().end as usize).unwrap_or_default();
        self.store.open_frame(name, row, frame.to_vec())
    }
}

impl Store {
    pub(super) fn open_frame(&self, name: &FileName, row: &Row, sealed: Vec<u8>) -> Result<Vec<u8>> {
        self.seal_for(Folder::Packs, name).open(row.offset.into(), sealed).ok_or_else(|| pack::damaged(name))
    }
}

/// A row's object within its decoded block, not yet checked.
pub(super) fn member<'a>(row: &Row, block: &'a [u8]) -> Option<&'a [u8]> {
    block.get(row.start as usize..)?.get(..row.size as usize)
}

pub(super) fn checked<'a>(name: &FileName, row: &Row, block: &'a [u8]) -> Result<&'a [u8]> {
    member(row, block).filter(|bytes| ObjectId::of(bytes) == row.id).ok_or_else(|| pack::damaged(name))
}

type Slot = Arc<OnceLock<Result<Arc<Vec<u8>>>>>;

/// The most recently used blocks, up to a number of bytes.
struct Blocks {
    capacity: usize,
    recent: Mutex<VecDeque<((FileName, u32), Slot)>>,
}

impl Blocks {
    const MAX_COUNT: usize = 512;

    fn new(capacity: usize) -> Self {
        Self { capacity, recent: Mutex::default() }
    }

    fn get(&self, key: (FileName, u32), load: impl FnOnce() -> Result<Vec<u8>>) -> Result<Arc<Vec<u8>>> {
        let slot = {
            let mut recent = lock(&self.recent);
            let known = recent.iter().position(|(other, _)| other.1 == key.1 && other.0 == key.0);
            let slot = known.and_then(|at| recent.remove(at)).map_or_else(Slot::default, |(_, slot)| slot);
            recent.push_front((key, slot.clone()));
            slot
        };
        let mut loaded = false;
        let block = slot.get_or_init(|| {
            loaded = true;
            load().map(Arc::new)
        });
        if loaded {
            self.trim();
        }
        block.clone()
    }

    fn trim(&self) {
        let (mut bytes, mut count) = (0, 0);
        lock(&self.recent).retain(|(_, slot)| match slot.get() {
            None => true,
            Some(Err(_)) => false,
            Some(Ok(block)) => {
                (bytes, count) = (bytes + block.len(), count + 1);
                count == 1 || (bytes <= self.capacity && count <= Self::MAX_COUNT)
            }
        });
    }
}
