//! Searching the text in SQLite databases, from their chunks. No version is put together, and none is opened.

mod page;
mod scan;
mod schema;
mod tables;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rayon::prelude::*;

use super::hits::{Cell, FileVersion, Findings, Tally};
use super::matcher::Matcher;
use super::stitch::Candidates;
use super::units::{UnitId, Units, VERSIONS_AT_ONCE, flatten};
use crate::base::error::{Error, Result};
use crate::browse::version_set::VersionSet;
use crate::format::snapshot::Extent;
use crate::root::DATABASE_HEADER_SIZE;
use crate::snapshot::{ContentReader, Trees};
use page::Layout;
use scan::{HitId, Scanner, UnitScan};
use schema::{Tables, malformed, schema_records};
use tables::{TableFindings, TableWalk};

/// The units of a database whose chunks are not cut at its pages. It is a multiple of every page size.
const SLICE: u64 = 1 << 20;

/// One version of a database.
struct Database<'a> {
    version: &'a FileVersion,
    /// Its units in order, each with the number of its pages.
    units: Vec<(UnitId, u32)>,
    /// The numbers of its tables.
    tables: Vec<usize>,
}

/// The databases whose pages are read alike.
struct Group<'a> {
    units: Units<'a>,
    tables: Tables,
    databases: Vec<Database<'a>>,
}

/// What has to be known of a database before its pages can be scanned.
struct Outline {
    layout: Layout,
    schema: Vec<Vec<u8>>,
}

pub(super) fn search(
    trees: &Arc<Trees>,
    matcher: &Matcher,
    tally: &Tally,
    versions: &[FileVersion],
    findings: &mut Findings,
) -> Result<()> {
    let mut groups: BTreeMap<Layout, Group<'_>> = BTreeMap::new();
    for some in versions.chunks(VERSIONS_AT_ONCE) {
        let outlines: Vec<_> = some.par_iter().map(|version| outline(trees, version)).collect();
        let contents: Vec<_> = some.iter().map(|version| &version.content).collect();
        for ((version, outline), extents) in some.iter().zip(outlines).zip(flatten(trees, &contents)) {
            match (outline, extents) {
                (Ok(Some(outline)), Ok(extents)) => {
                    let empty = || Group { units: Units::new(trees), tables: Tables::default(), databases: Vec::new() };
                    groups.entry(outline.layout).or_insert_with(empty).add(trees, version, &outline, &extents);
                }
                (Ok(None), _) => {
                    findings.pass_over(version.file, &version.versions, Error::damaged("the database is encrypted"))?
                }
                (Err(error), _) | (_, Err(error)) => findings.pass_over(version.file, &version.versions, error)?,
            }
        }
    }
    for (layout, group) in groups {
        group.search(Scanner::new(matcher, tally, layout), findings)?;
    }
    Ok(())
}

/// `None` if it has no header that can be read.
fn outline(trees: &Arc<Trees>, version: &FileVersion) -> Result<Option<Outline>> {
    let file = ContentReader::new(trees.clone(), version.content.clone());
    let mut header = [0; DATABASE_HEADER_SIZE];
    file.read_at(0, &mut header)?;
    let Some(layout) = Layout::of(&header) else { return Ok(None) };
    Ok(Some(Outline { layout, schema: schema_records(&file, layout)? }))
}

impl<'a> Group<'a> {
    fn add(&mut self, trees: &Arc<Trees>, version: &'a FileVersion, outline: &Outline, extents: &[Extent]) {
        let page_size = outline.layout.page_size as u64;
        let mut units = Vec::new();
        if extents.iter().all(|extent| matches!(extent, Extent::Chunk(_, size) if size % page_size == 0)) {
            for extent in extents {
                if let Extent::Chunk(id, size) = extent {
                    units.push((self.units.chunk(*id, *size), (size / page_size) as u32));
                }
            }
        } else {
            let file = Arc::new(ContentReader::new(trees.clone(), version.content.clone()));
            for offset in (0..file.size()).step_by(SLICE as usize) {
                let size = SLICE.min(file.size() - offset);
                units.push((self.units.slice(&file, offset, size as usize), (size / page_size) as u32));
            }
        }
        let mut tables = Vec::new();
        for record in &outline.schema {
            tables.extend(self.tables.number_of(record, outline.layout));
        }
        self.databases.push(Database { version, units, tables });
    }

    fn search(self, scanner: Scanner<'_>, findings: &mut Findings) -> Result<()> {
        let scans = self.units.scan_all(|bytes| scanner.scan(bytes))?;

        // By the file, the table, and the hit or the candidate.
        let mut hits: HashMap<(usize, usize, HitId), VersionSet> = HashMap::new();
        let mut long_rows: HashMap<(usize, usize, usize), VersionSet> = HashMap::new();
        let mut candidates = Candidates::new();
        for some in self.databases.chunks(VERSIONS_AT_ONCE) {
            let walked: Vec<_> = some.par_iter().map(|database| self.walk(scanner.matcher, database, &scans)).collect();
            for (found, Database { version, .. }) in walked.into_iter().zip(some) {
                for (table, hit) in found.hits {
                    hits.entry((version.file, table, hit)).or_default().add(&version.versions);
                }
                for (table, pieces, rowid) in found.candidates {
                    let candidate = candidates.add(pieces, rowid);
                    long_rows.entry((version.file, table, candidate)).or_default().add(&version.versions);
                }
                if let Some(error) = found.problem {
                    findings.pass_over(version.file, &version.versions, error)?;
                }
            }
        }

        let stitched = candidates.search(&self.units, |record, rowid| scanner.search_record(record, *rowid))?;
        for ((file, table, candidate), versions) in long_rows {
            match &stitched[candidate] {
                Ok(Some(found)) => {
                    for hit in found {
                        hits.entry((file, table, *hit)).or_default().add(&versions);
                    }
                }
                Ok(None) => findings.pass_over(file, &versions, malformed())?,
                Err(error) => findings.pass_over(file, &versions, error.clone())?,
            }
        }

        let distinct = scanner.into_hits();
        for ((file, table, hit), versions) in hits {
            let table = &self.tables.all[table];
            let hit = &distinct[hit as usize];
            let cell = Cell {
                table: table.name.clone(),
                rowid: hit.rowid,
                column: table.column(hit.column),
                row_hash: hit.row_hash,
            };
            findings.add_cell(file, cell, &hit.excerpt, &versions);
        }
        Ok(())
    }

    fn walk(&self, matcher: &Matcher, database: &Database<'_>, scans: &[Result<UnitScan>]) -> TableFindings {
        let is_hopeless =
            |(unit, _): &(UnitId, u32)| scans[*unit as usize].as_ref().is_ok_and(|scan| !scan.is_promising);
        if database.units.iter().all(is_hopeless) {
            return TableFindings::default();
        }
        let mut walk = TableWalk::new(matcher, &database.units, scans);
        for table in &database.tables {
            walk.visit_table(*table, self.tables.all[*table].root);
        }
        walk.found
    }
}
