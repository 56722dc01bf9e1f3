//! What one reading of some pages leaves. Whether a page is in use, and by which table, is not known yet.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::page::{Encoding, LINK_SIZE, Layout, TreePage, Value, overflow_link, values};
use crate::base::threads::lock;
use crate::browse::grep::matcher::{Excerpt, Matcher};
use crate::browse::grep::stitch::Fragment;

/// A value that matches.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ValueHit {
    pub rowid: Option<i64>,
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
    pub pages: Box<[(usize, PageScan)]>,
    /// If no unit of a database is promising, it has no hit.
    pub is_promising: bool,
}

pub(super) struct Scanner<'a> {
    pub matcher: &'a Matcher,
    pub layout: Layout,
    /// A row is in every version of its chunk, and its hit is kept once.
    hits: Mutex<HashMap<ValueHit, HitId>>,
}

impl<'a> Scanner<'a> {
    pub fn new(matcher: &'a Matcher, layout: Layout) -> Self {
        Self { matcher, layout, hits: Mutex::default() }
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

    pub fn scan(&self, unit: &[u8]) -> UnitScan {
        let unit_has_clue = self.has_clue(unit);
        let mut is_promising = unit_has_clue;
        let mut parsed = TreePage::default();
        let mut pages = Vec::new();
        for (at, page) in unit.chunks_exact(self.layout.page_size).enumerate() {
            let offset = at * self.layout.page_size;
            let has_clue = unit_has_clue && self.has_clue(page);
            if let Some(next) = overflow_link(page) {
                let fragment = Fragment::new(unit, offset + LINK_SIZE..offset + self.layout.usable, has_clue);
                pages.push((at, PageScan::Overflow { next, fragment }));
                continue;
            }
            match parsed.parse(page, 0, self.layout).and_then(|()| self.branch(unit, offset, &parsed, has_clue)) {
                None => pages.push((at, PageScan::Malformed)),
                Some(branch) if branch.children.is_empty() && branch.hits.is_empty() && branch.long_rows.is_empty() => {
                }
                Some(branch) => {
                    is_promising |= !branch.long_rows.is_empty();
                    pages.push((at, PageScan::Tree(branch)));
                }
            }
        }
        UnitScan { page_count: unit.len() / self.layout.page_size, pages: pages.into(), is_promising }
    }

    fn branch(&self, unit: &[u8], offset: usize, page: &TreePage, page_has_clue: bool) -> Option<Branch> {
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
        Some(Branch { children: page.children.as_slice().into(), hits: hits.into(), long_rows: long_rows.into() })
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
            if let Some(excerpt) = excerpt {
                let hit = ValueHit { rowid, column, excerpt: Arc::new(excerpt) };
                let mut hits = lock(&self.hits);
                let next = hits.len() as HitId;
                found.push(*hits.entry(hit).or_insert(next));
            }
        }
        Some(found)
    }
}
