//! What a search finds. A hit that several versions of a file have is kept once.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::matcher::Excerpt;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::browse::version_set::VersionSet;
use crate::browse::versions::Unread;
use crate::format::ObjectId;
use crate::format::snapshot::Content;

/// No more hits than this are held at once. Each takes about 500 bytes.
pub(super) const MAX_HITS: usize = 2_000_000;

/// Counts the hits of a batch. Once they are too many, its scans look no further and its findings are void.
#[derive(Default)]
pub(super) struct Tally(AtomicUsize);

impl Tally {
    pub fn add(&self, hits: usize) {
        self.0.fetch_add(hits, Ordering::Relaxed);
    }

    pub fn is_over(&self) -> bool {
        self.0.load(Ordering::Relaxed) > MAX_HITS
    }
}

/// One content that a file has had.
pub(super) struct FileVersion {
    /// The file's place in its batch.
    pub file: usize,
    pub content: Content,
    pub versions: VersionSet,
}

/// A value in a database.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Cell {
    pub table: Arc<str>,
    /// `None` in a table without rowids.
    pub rowid: Option<i64>,
    pub column: Arc<str>,
    /// What tells rows without rowids apart: a hash of the whole row.
    pub row_hash: Option<ObjectId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Place {
    /// Its number, from 1, in the last version that has the hit.
    Line(u64),
    Cell(Cell),
    /// A line that has a NUL. All such hits in a file are one.
    Binary,
}

pub(crate) struct Hit {
    pub place: Place,
    pub excerpt: Arc<Excerpt>,
    pub versions: VersionSet,
}

pub(crate) struct FileHits {
    pub path: RelPath,
    /// In the order of their places.
    pub hits: Vec<Hit>,
}

/// What makes a hit the same in two versions. Lines move, so their numbers are no part of it.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// With how many equal ones stand before it in the file.
    Line(Arc<Excerpt>, usize),
    Cell(Cell, Arc<Excerpt>),
    Binary,
}

/// The hits of a batch of files, and what could not be searched.
pub(super) struct Findings {
    files: Vec<FileHits>,
    /// Where each hit stands among its file's.
    known: HashMap<(usize, Identity), usize>,
    pub unread: Vec<Unread>,
}

impl Findings {
    pub fn new(paths: Vec<RelPath>) -> Self {
        let files = paths.into_iter().map(|path| FileHits { path, hits: Vec::new() }).collect();
        Self { files, known: HashMap::new(), unread: Vec::new() }
    }

    /// Adds all hits of one version of a text file, which come in the order of their lines.
    pub fn add_lines(&mut self, version: &FileVersion, lines: Vec<(u64, &Arc<Excerpt>)>) {
        let mut repeats: HashMap<&Excerpt, usize> = HashMap::new();
        for (line, excerpt) in lines {
            let (identity, place) = if excerpt.is_binary {
                (Identity::Binary, Place::Binary)
            } else {
                let earlier = repeats.entry(excerpt).or_default();
                *earlier += 1;
                (Identity::Line(excerpt.clone(), *earlier - 1), Place::Line(line))
            };
            self.add(version.file, identity, place, excerpt, &version.versions);
        }
    }

    pub fn add_cell(&mut self, file: usize, cell: Cell, excerpt: &Arc<Excerpt>, versions: &VersionSet) {
        self.add(file, Identity::Cell(cell.clone(), excerpt.clone()), Place::Cell(cell), excerpt, versions);
    }

    fn add(&mut self, file: usize, identity: Identity, place: Place, excerpt: &Arc<Excerpt>, versions: &VersionSet) {
        let hits = &mut self.files[file].hits;
        let at = *self.known.entry((file, identity)).or_insert(hits.len());
        let Some(hit) = hits.get_mut(at) else {
            hits.push(Hit { place, excerpt: excerpt.clone(), versions: versions.clone() });
            return;
        };
        if versions.last() > hit.versions.last() {
            hit.place = place;
        }
        hit.versions.add(versions);
    }

    /// Notes that some versions were not searched to the end, once for all that fail alike. Only damage is passed over.
    pub fn pass_over(&mut self, file: usize, versions: &VersionSet, error: Error) -> Result<()> {
        let new = Unread::new(&self.files[file].path, versions, error)?;
        match self.unread.last_mut() {
            Some(last) if last.path == new.path && last.error.to_string() == new.error.to_string() => {
                last.versions.add(&new.versions);
            }
            _ => self.unread.push(new),
        }
        Ok(())
    }

    /// The files that have hits.
    pub fn into_files(mut self) -> Vec<FileHits> {
        self.files.retain(|file| !file.hits.is_empty());
        for file in &mut self.files {
            file.hits.sort_by(|a, b| (&a.place, a.versions.first()).cmp(&(&b.place, b.versions.first())));
        }
        self.files
    }
}
