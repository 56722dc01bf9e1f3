//! What one reading of some pages leaves. Whether a page is in use, and by which table, is not known yet.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::page::{Encoding, LINK_SIZE, Layout, TreePage, Value, overflow_link, values};
use crate::base::threads::lock;
use crate::browse::grep::hits::Tally;
use crate::browse::grep::matcher::{Excerpt, Matcher};
use crate::browse::grep::stitch::Fragment;
use crate::format::ObjectId;

/// A value that matches.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ValueHit {
    pub rowid: Option<i64>,
    pub row_hash: Option<ObjectId>,
    pub column: usize,
    pub excerpt: Arc<Excerpt>,
}

/// A hit's place among the distinct ones of a search.
pub(super) type HitId = u32;

/// A row that goes on in overflow pages.
pub(super) struct LongRow {
    pub rowid: Option<i64>,
    pub size: usize,
    pub start: Fragment,
    pub overflow: u32,
}

pub(super) struct Branch {
    pub children: Box<[u32]>,
    pub hits: Box<[HitId]>,
    pub long_rows: Box<[LongRow]>,
}

/// A leaf without hits and without long rows, which most pages are, leaves nothing.
pub(super) enum PageScan {
    Tree(Branch),
    Overflow { next: u32, fragment: Fragment },
    Malformed,
}

pub(super) struct UnitScan {
    pub page_count: usize,
    /// Each with its place in the unit.
    pub pages: Vec<(usize, Arc<PageScan>)>,
    /// If no unit of a database is promising, it has no hit.
    pub is_promising: bool,
}

struct KnownPage {
    bytes: Vec<u8>,
    has_clue: bool,
    found: Option<Arc<PageScan>>,
}

pub(super) struct Scanner<'a> {
    pub matcher: &'a Matcher,
    tally: &'a Tally,
    layout: Layout,
    /// A row is in every version of its chunk, and its hit is kept once.
    hits: Mutex<HashMap<ValueHit, HitId>>,
    /// For each thread, the pages of the last unit that it scanned.
    last_units: Vec<Mutex<Vec<KnownPage>>>,
}

impl<'a> Scanner<'a> {
    pub fn new(matcher: &'a Matcher, tally: &'a Tally, layout: Layout) -> Self {
        let last_units = (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect();
        Self { matcher, tally, layout, hits: Mutex::default(), last_units }
    }

    /// In the order of their ids.
    pub fn into_hits(self) -> Vec<ValueHit> {
        let mut hits: Vec<_> = lock(&self.hits).drain().collect();
        hits.sort_unstable_by_key(|(_, id)| *id);
        hits.into_iter().map(|(hit, _)| hit).collect()
    }

    /// Clues are in UTF-8, so they say nothing of a database in another encoding.
    fn has_clue(&self, bytes: &[u8]) -> bool {
        self.layout.encoding != Encoding::Utf8 || self.matcher.has_clue(bytes)
    }

    /// The versions of a chunk come one after the other, and differ in few pages. Only those are looked into.
    pub fn scan(&self, unit: &[u8]) -> UnitScan {
        let page_size = self.layout.page_size;
        let mut last = lock(&self.last_units[rayon::current_thread_index().unwrap_or(0) % self.last_units.len()]);
        let mut scan = UnitScan { page_count: unit.len() / page_size, pages: Vec::new(), is_promising: false };
        for (at, page) in unit.chunks_exact(page_size).enumerate() {
            if last.get(at).is_none_or(|known| known.bytes != page) {
                let has_clue = self.has_clue(page);
                let found = self.scan_page(unit, at * page_size, has_clue).map(Arc::new);
                let known = KnownPage { bytes: page.to_vec(), has_clue, found };
                match last.get_mut(at) {
                    Some(place) => *place = known,
                    None => last.push(known),
                }
            }
            scan.is_promising |= last[at].has_clue;
            if let Some(found) = &last[at].found {
                scan.is_promising |= matches!(&**found, PageScan::Tree(branch) if !branch.long_rows.is_empty());
                scan.pages.push((at, found.clone()));
            }
        }
        scan.pages.shrink_to_fit();
        scan
    }

    fn scan_page(&self, unit: &[u8], offset: usize, has_clue: bool) -> Option<PageScan> {
        let page = &unit[offset..][..self.layout.page_size];
        if let Some(next) = overflow_link(page) {
            let fragment = Fragment::new(unit, offset + LINK_SIZE..offset + self.layout.usable, has_clue);
            return Some(PageScan::Overflow { next, fragment });
        }
        match TreePage::parse(page, 0, self.layout).and_then(|parsed| self.branch(unit, offset, parsed, has_clue)) {
            None => Some(PageScan::Malformed),
            Some(branch) if branch.children.is_empty() && branch.hits.is_empty() && branch.long_rows.is_empty() => None,
            Some(branch) => Some(PageScan::Tree(branch)),
        }
    }

    fn branch(&self, unit: &[u8], offset: usize, page: TreePage, page_has_clue: bool) -> Option<Branch> {
        let mut hits = Vec::new();
        let mut long_rows = Vec::new();
        for payload in &page.payloads {
            let local = offset + payload.local.start..offset + payload.local.end;
            let has_clue = page_has_clue && self.has_clue(&unit[local.clone()]);
            if let Some(overflow) = payload.overflow {
                let start = Fragment::new(unit, local, has_clue);
                long_rows.push(LongRow { rowid: payload.rowid, size: payload.size, start, overflow });
            } else if has_clue {
                hits.extend(self.search_record(&unit[local], payload.rowid)?);
            }
        }
        Some(Branch { children: page.children.into(), hits: hits.into(), long_rows: long_rows.into() })
    }

    /// `None` if the record is malformed. A blob counts as text if it is UTF-8 without a NUL.
    pub fn search_record(&self, record: &[u8], rowid: Option<i64>) -> Option<Vec<HitId>> {
        let mut found = Vec::new();
        for (column, value) in values(record)?.into_iter().enumerate() {
            let excerpt = match value {
                Value::Text(text) => self.matcher.search_value(&self.layout.to_utf8(text)),
                Value::Blob(bytes) if !bytes.contains(&0) && str::from_utf8(bytes).is_ok() => {
                    self.matcher.search_value(bytes)
                }
                _ => None,
            };
            if let Some(excerpt) = excerpt.filter(|_| !self.tally.is_over()) {
                let row_hash = if rowid.is_none() { Some(ObjectId::of(record)) } else { None };
                let hit = ValueHit { rowid, row_hash, column, excerpt: Arc::new(excerpt) };
                let mut hits = lock(&self.hits);
                let next = hits.len() as HitId;
                let id = *hits.entry(hit).or_insert(next);
                self.tally.add(usize::from(id == next));
                found.push(id);
            }
        }
        Some(found)
    }
}
