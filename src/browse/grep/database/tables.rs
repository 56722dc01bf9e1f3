//! Following the tables of one version of a database through what the scans have left of its pages. So free pages,
//! which may still have deleted rows, and indexes, which repeat rows, give no hits.

use super::scan::{HitId, LongRow, PageScan, UnitScan};
use super::schema::malformed;
use crate::base::error::{Error, Result};
use crate::browse::grep::matcher::Matcher;
use crate::browse::grep::stitch::{Piece, Stitch};
use crate::browse::grep::units::UnitId;

#[derive(Clone, Copy)]
enum Page<'a> {
    /// A leaf with nothing of note.
    Plain,
    Scanned(UnitId, &'a PageScan),
    Unreadable(&'a Error),
    /// No page is reached twice, unless the database is malformed.
    Reached,
}

/// What the tables of one version have. Each item is given with the number of its table.
#[derive(Default)]
pub(super) struct TableFindings {
    pub hits: Vec<(usize, HitId)>,
    /// The long rows that may match, with their rowids.
    pub candidates: Vec<(usize, Vec<Piece>, Option<i64>)>,
    /// What kept some of it from being searched.
    pub problem: Option<Error>,
}

pub(super) struct TableWalk<'a> {
    matcher: &'a Matcher,
    pages: Vec<Page<'a>>,
    stitch: Stitch,
    pub found: TableFindings,
}

impl<'a> TableWalk<'a> {
    /// `units` are the database's in order, each with the number of its pages.
    pub fn new(matcher: &'a Matcher, units: &[(UnitId, u32)], scans: &'a [Result<UnitScan>]) -> Self {
        let mut pages = Vec::new();
        for (unit, page_count) in units {
            let first = pages.len();
            match &scans[*unit as usize] {
                Err(error) => pages.resize(first + *page_count as usize, Page::Unreadable(error)),
                Ok(scan) => {
                    pages.resize(first + scan.page_count, Page::Plain);
                    for (at, page) in &scan.pages {
                        pages[first + at] = Page::Scanned(*unit, page);
                    }
                }
            }
        }
        Self { matcher, pages, stitch: Stitch::default(), found: TableFindings::default() }
    }

    /// Pages count from 1.
    fn reach(&mut self, number: u32) -> Page<'a> {
        match (number as usize).checked_sub(1).and_then(|at| self.pages.get_mut(at)) {
            Some(page) => std::mem::replace(page, Page::Reached),
            None => Page::Reached,
        }
    }

    fn pass_over(&mut self, page: Page<'_>) {
        if self.found.problem.is_none() {
            self.found.problem = Some(if let Page::Unreadable(error) = page { error.clone() } else { malformed() });
        }
    }

    pub fn visit_table(&mut self, table: usize, root: u32) {
        let mut waiting = vec![root];
        while let Some(number) = waiting.pop() {
            match self.reach(number) {
                Page::Plain => {}
                Page::Scanned(unit, PageScan::Tree(branch)) => {
                    waiting.extend(&branch.children);
                    self.found.hits.extend(branch.hits.iter().map(|hit| (table, *hit)));
                    for row in &branch.long_rows {
                        self.visit_long_row(table, unit, row);
                    }
                }
                other => self.pass_over(other),
            }
        }
    }

    fn visit_long_row(&mut self, table: usize, unit: UnitId, row: &LongRow) {
        self.stitch.clear();
        self.stitch.push(self.matcher, unit, &row.start, row.size);
        let mut number = row.overflow;
        while self.stitch.size < row.size {
            let page = self.reach(number);
            let Page::Scanned(unit, PageScan::Overflow { next, fragment }) = page else {
                return self.pass_over(page);
            };
            self.stitch.push(self.matcher, unit, fragment, row.size - self.stitch.size);
            number = *next;
        }
        if self.stitch.has_clue {
            self.found.candidates.push((table, self.stitch.pieces.clone(), row.rowid));
        }
    }
}
