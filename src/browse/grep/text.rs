//! Searching files line by line.

use std::sync::Arc;

use memchr::{memchr, memchr_iter, memrchr};

use super::hits::{FileVersion, Findings, Tally};
use super::matcher::{Excerpt, Matcher};
use super::stitch::{Candidates, Fragment, Stitch};
use super::units::{UnitId, Units, VERSIONS_AT_ONCE, flatten};
use crate::base::error::Result;
use crate::format::snapshot::Extent;
use crate::root::is_database_header;
use crate::snapshot::Trees;

/// A longer line is searched in parts of this size, each of which overlaps the next by a chunk.
const MAX_LINE: usize = 16 << 20;

/// What a hole of any length is searched as.
const HOLE: [u8; 1] = [0];

/// What one reading of a unit leaves.
struct Scan {
    /// Up to its first line feed, or all of it.
    head: Fragment,
    /// After its last line feed; `None` if it has none.
    tail: Option<Fragment>,
    line_feeds: u64,
    /// The hits in the lines between, each with the number of line feeds before it.
    hits: Vec<(u64, Arc<Excerpt>)>,
    starts_like_a_database: bool,
}

/// Where a version of a file may have hits, with the number of the line that this starts in.
enum Lead {
    Unit(u64, UnitId),
    Candidate(u64, usize),
}

/// Returns the versions that turn out to be databases, which it has not searched.
pub(super) fn search(
    trees: &Trees,
    matcher: &Matcher,
    tally: &Tally,
    versions: Vec<FileVersion>,
    findings: &mut Findings,
) -> Result<Vec<FileVersion>> {
    let mut units = Units::new(trees);
    let rows_of_units = units_of(trees, &versions, &mut units, findings)?;
    let scans = units.scan_all(|bytes| scan(matcher, tally, bytes))?;
    if tally.is_over() {
        return Ok(Vec::new());
    }

    let mut databases = Vec::new();
    let mut candidates = Candidates::new();
    let mut promising = Vec::new();
    for (version, row) in versions.into_iter().zip(rows_of_units) {
        let first = row.first().map(|unit| &scans[*unit as usize]);
        if matches!(first, Some(Ok(Scan { starts_like_a_database: true, .. }))) {
            databases.push(version);
            continue;
        }
        if let Some(error) = row.iter().find_map(|unit| scans[*unit as usize].as_ref().err()) {
            findings.pass_over(version.file, &version.versions, error.clone())?;
        }
        let leads = leads_in(matcher, &row, &scans, &mut candidates);
        if !leads.is_empty() {
            promising.push((version, leads));
        }
    }

    let stitched: Vec<Result<Vec<Arc<Excerpt>>>> = candidates.search(&units, |line, end| {
        let found = if tally.is_over() { Vec::new() } else { matcher.search_line(line, *end) };
        tally.add(found.len());
        found.into_iter().map(Arc::new).collect()
    })?;
    for (version, leads) in promising {
        let mut lines = Vec::new();
        for lead in leads {
            match lead {
                Lead::Unit(line, unit) => {
                    let hits = scans[unit as usize].iter().flat_map(|scan| &scan.hits);
                    lines.extend(hits.map(|(line_feeds, excerpt)| (line + line_feeds, excerpt)));
                }
                Lead::Candidate(line, number) => match &stitched[number] {
                    Ok(excerpts) => lines.extend(excerpts.iter().map(|excerpt| (line, excerpt))),
                    Err(error) => findings.pass_over(version.file, &version.versions, error.clone())?,
                },
            }
        }
        findings.add_lines(&version, lines);
    }
    Ok(databases)
}

/// The units of each version, in order. One whose lists cannot be read has none.
fn units_of(
    trees: &Trees,
    versions: &[FileVersion],
    units: &mut Units<'_>,
    findings: &mut Findings,
) -> Result<Vec<Vec<UnitId>>> {
    let hole = units.bytes(HOLE.into());
    let mut rows = Vec::with_capacity(versions.len());
    for some in versions.chunks(VERSIONS_AT_ONCE) {
        let contents: Vec<_> = some.iter().map(|version| &version.content).collect();
        for (extents, version) in flatten(trees, &contents).into_iter().zip(some) {
            let mut row = Vec::new();
            match extents {
                Err(error) => findings.pass_over(version.file, &version.versions, error)?,
                Ok(extents) => {
                    for extent in extents {
                        row.push(match extent {
                            Extent::Chunk(id, size) => units.chunk(id, size),
                            Extent::Inline(bytes) => units.bytes(bytes),
                            Extent::Hole(_) | Extent::List(..) => hole,
                        });
                    }
                }
            }
            rows.push(row);
        }
    }
    Ok(rows)
}

fn scan(matcher: &Matcher, tally: &Tally, bytes: &[u8]) -> Scan {
    let fragment = |start, end| Fragment::new(bytes, start..end, matcher.has_clue(&bytes[start..end]));
    let starts_like_a_database = is_database_header(bytes);
    let (Some(first), Some(last)) = (memchr(b'\n', bytes), memrchr(b'\n', bytes)) else {
        return Scan {
            head: fragment(0, bytes.len()),
            tail: None,
            line_feeds: 0,
            hits: Vec::new(),
            starts_like_a_database,
        };
    };
    let between = &bytes[first + 1..last + 1];
    let mut hits = Vec::new();
    let mut line_feeds = 1;
    let mut counted = 0;
    let found = if tally.is_over() { Vec::new() } else { matcher.search_lines(between) };
    tally.add(found.len());
    for (start, excerpt) in found {
        line_feeds += count_line_feeds(&between[counted..start]);
        counted = start;
        hits.push((line_feeds, Arc::new(excerpt)));
    }
    line_feeds += count_line_feeds(&between[counted..]);
    Scan {
        head: fragment(0, first),
        tail: Some(fragment(last + 1, bytes.len())),
        line_feeds,
        hits,
        starts_like_a_database,
    }
}

fn count_line_feeds(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// Goes through the units of one version. A candidate's note is the offset before which its matches count.
fn leads_in(
    matcher: &Matcher,
    row: &[UnitId],
    scans: &[Result<Scan>],
    candidates: &mut Candidates<usize>,
) -> Vec<Lead> {
    let mut leads = Vec::new();
    let mut line = 1;
    let mut stitch = Stitch::default();
    let mut finish = |stitch: &mut Stitch, line, end, leads: &mut Vec<Lead>| {
        if stitch.has_clue {
            leads.push(Lead::Candidate(line, candidates.add(stitch.pieces.clone(), end)));
        }
        stitch.clear();
    };
    for &unit in row {
        let Ok(scan) = &scans[unit as usize] else {
            finish(&mut stitch, line, usize::MAX, &mut leads);
            continue;
        };
        let size_before = stitch.size;
        stitch.push(matcher, unit, &scan.head, usize::MAX);
        // An empty line has no piece to carry a clue, and a pattern without clues may match it.
        stitch.has_clue |= scan.head.has_clue;
        if let Some(tail) = &scan.tail {
            finish(&mut stitch, line, usize::MAX, &mut leads);
            if !scan.hits.is_empty() {
                leads.push(Lead::Unit(line, unit));
            }
            line += scan.line_feeds;
            stitch.push(matcher, unit, tail, usize::MAX);
        } else if stitch.size > MAX_LINE {
            finish(&mut stitch, line, size_before, &mut leads);
            stitch.push(matcher, unit, &scan.head, usize::MAX);
        }
    }
    finish(&mut stitch, line, usize::MAX, &mut leads);
    leads
}
