//! Storing the scope of a safety snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use super::writer::SnapshotWriter;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::codec;
use crate::format::snapshot::{Content, NOTES_START, Note, PATH_END};
use crate::root::Readable;

impl SnapshotWriter<'_> {
    pub fn store_scope(&self, paths: &BTreeSet<RelPath>, notes: BTreeMap<RelPath, Note>) -> Result<Content> {
        let scope = ScopeBytes::new(paths, notes);
        self.store_readable(&scope, scope.size(), None)
    }
}

/// A scope in its stored form. The paths can be long and many, so their bytes are made only as they are read.
struct ScopeBytes<'a> {
    /// Each path comes with the offset at which it ends.
    paths: Vec<(u64, &'a RelPath)>,
    /// All that follows the paths.
    notes: Vec<u8>,
    notes_offset: u64,
}

impl<'a> ScopeBytes<'a> {
    fn new(paths: &'a BTreeSet<RelPath>, notes: BTreeMap<RelPath, Note>) -> Self {
        let mut scope = Self { paths: Vec::with_capacity(paths.len()), notes: Vec::new(), notes_offset: 0 };
        for path in paths {
            scope.notes_offset += (path.bytes().len() + size_of_val(&PATH_END)) as u64;
            scope.paths.push((scope.notes_offset, path));
        }
        if !notes.is_empty() {
            scope.notes.push(NOTES_START);
            codec::encode_into(&notes, &mut scope.notes);
        }
        scope
    }

    fn size(&self) -> u64 {
        self.notes_offset + self.notes.len() as u64
    }
}

impl Readable for ScopeBytes<'_> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let mut count = 0;
        let first = self.paths.partition_point(|(end, _)| *end <= range.start);
        for (end, path) in &self.paths[first..] {
            let bytes = [&path.bytes()[..], &[PATH_END]].concat();
            count += append_overlap(&bytes, end - bytes.len() as u64, &range, buffer)?;
            if *end >= range.end {
                break;
            }
        }
        count += append_overlap(&self.notes, self.notes_offset, &range, buffer)?;
        Ok(count)
    }
}

/// Appends the part of `bytes` that lies in `range`, given that they begin at `offset`.
fn append_overlap(bytes: &[u8], offset: u64, range: &Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
    bytes.read_into(range.start.saturating_sub(offset)..range.end.saturating_sub(offset), buffer)
}
