//! The most recently used decoded blocks, so that reading neighbouring objects decodes their block once.
//!
//! Threads that want the same block wait for the one that is loading it. A failure to load is not kept.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use crate::base::error::Result;
use crate::base::threads::lock;
use crate::format::FileName;

/// The cache is searched linearly, so it holds no more blocks than this, however small they are.
const MAX_BLOCKS: usize = 512;

/// Where a block lies. The offset comes first because it is the cheaper field to compare.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct BlockKey {
    pub offset: u32,
    pub pack: FileName,
}

/// Empty while the block is being loaded.
type BlockCell = Arc<OnceLock<Result<Arc<Vec<u8>>>>>;

pub(super) struct BlockCache {
    /// In bytes.
    capacity: usize,
    /// The most recently used block comes first.
    recent: Mutex<VecDeque<(BlockKey, BlockCell)>>,
}

impl BlockCache {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, recent: Mutex::default() }
    }

    pub fn get(&self, key: BlockKey, load: impl FnOnce() -> Result<Vec<u8>>) -> Result<Arc<Vec<u8>>> {
        let cell = self.move_to_front(key);
        let mut was_loaded = false;
        let block = cell.get_or_init(|| {
            was_loaded = true;
            load().map(Arc::new)
        });
        if was_loaded {
            self.trim();
        }
        block.clone()
    }

    /// Returns the block's cell, which is a new one if the block is not in the cache.
    fn move_to_front(&self, key: BlockKey) -> BlockCell {
        let mut recent = lock(&self.recent);
        let cell = match recent.iter().position(|(other, _)| *other == key) {
            Some(position) => recent.remove(position).expect("it was just found there").1,
            None => BlockCell::default(),
        };
        recent.push_front((key, cell.clone()));
        cell
    }

    /// Drops failures, and the oldest blocks beyond the limits. The newest stays even if it alone is too large.
    fn trim(&self) {
        let mut bytes = 0;
        let mut count = 0;
        lock(&self.recent).retain(|(_, cell)| match cell.get() {
            None => true,
            Some(Err(_)) => false,
            Some(Ok(block)) => {
                bytes += block.len();
                count += 1;
                count == 1 || (bytes <= self.capacity && count <= MAX_BLOCKS)
            }
        });
    }
}
