//! Pages of packs, kept in memory for work that comes back to the same bytes again and again, as gc does.
//!
//! Every delta of a chain is read for each object that rests on it, and each of those reads would be a request.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::damage::unless_damaged;
use crate::backend::Backend;
use crate::base::error::Result;
use crate::base::threads::lock;
use crate::format::{FileName, Folder};

/// Most of the packs that gc gathers fit in one page, and so cost one request.
const PAGE: u64 = 1 << 20;

const CAPACITY: usize = 64 << 20;

/// A pack, and the number of a page in it.
type PageKey = (FileName, u64);

/// It passes every read on, except while it is [held](Self::hold).
#[derive(Default)]
pub(super) struct Pages(Mutex<Option<Held>>);

#[derive(Default)]
struct Held {
    pages: HashMap<PageKey, Arc<[u8]>>,
    oldest_first: VecDeque<PageKey>,
    bytes: usize,
}

impl Held {
    fn insert(&mut self, key: PageKey, page: Arc<[u8]>) {
        if self.pages.contains_key(&key) {
            return;
        }
        self.bytes += page.len();
        self.pages.insert(key, page);
        self.oldest_first.push_back(key);
        while self.bytes > CAPACITY
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= self.pages.remove(&oldest).map_or(0, |page| page.len());
        }
    }
}

impl Pages {
    /// Keeps what is read while `work` runs.
    pub fn hold<T>(&self, work: impl FnOnce() -> T) -> T {
        *lock(&self.0) = Some(Held::default());
        let outcome = work();
        *lock(&self.0) = None;
        outcome
    }

    pub fn read(&self, backend: &dyn Backend, pack: &FileName, range: Range<u64>) -> Result<Vec<u8>> {
        let is_held = lock(&self.0).is_some();
        // A bad sector elsewhere in a page must not spoil this read, so after damage it is made as it was asked.
        if is_held && let Some(bytes) = unless_damaged(self.read_pages(backend, pack, &range))? {
            return Ok(bytes);
        }
        backend.read(&Folder::Packs.path(pack), range)
    }

    fn read_pages(&self, backend: &dyn Backend, pack: &FileName, range: &Range<u64>) -> Result<Vec<u8>> {
        let numbers = range.start / PAGE..range.end.div_ceil(PAGE);
        let mut pages: Vec<Option<Arc<[u8]>>> = numbers.clone().map(|number| self.get((*pack, number))).collect();
        if let Some(first) = pages.iter().position(Option::is_none)
            && let Some(last) = pages.iter().rposition(Option::is_none)
        {
            let wanted = (numbers.start + first as u64) * PAGE..(numbers.start + last as u64 + 1) * PAGE;
            let fetched = backend.read(&Folder::Packs.path(pack), wanted)?;
            for (position, page) in (first..).zip(fetched.chunks(PAGE as usize)) {
                let page: Arc<[u8]> = page.into();
                if let Some(held) = &mut *lock(&self.0) {
                    held.insert((*pack, numbers.start + position as u64), page.clone());
                }
                pages[position] = Some(page);
            }
        }
        let mut bytes = Vec::new();
        for (number, page) in numbers.zip(pages) {
            let page = page.as_deref().unwrap_or_default();
            let within = |offset: u64| offset.saturating_sub(number * PAGE).min(page.len() as u64) as usize;
            bytes.extend_from_slice(&page[within(range.start)..within(range.end)]);
        }
        Ok(bytes)
    }

    fn get(&self, key: PageKey) -> Option<Arc<[u8]>> {
        lock(&self.0).as_ref()?.pages.get(&key).cloned()
    }
}
