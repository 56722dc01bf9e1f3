//! Fetching only the pages that have changed in a chunk of a remote database.
//!
//! A night changes a page or two in each of many chunks. The old chunk has to be read from the store anyway, as the base of
//! a delta, so the new one is that with those pages put in. It counts only if it then has the hash that the remote end gave.

use std::io;
use std::ops::Range;
use std::sync::Mutex;

use super::content::CaptureFailure;
use super::remainder::{ChangedChunk, PlacedChunk};
use super::writer::SnapshotWriter;
use crate::base::error::Result;
use crate::base::threads::lock;
use crate::format::ObjectId;
use crate::format::snapshot::Extent;
use crate::root::Readable;

/// SQLite's usual size of a page.
const PAGE: usize = 4096;

/// How many chunks share two round trips. Their pages have to fit in one answer.
const CHUNKS_AT_ONCE: usize = 32;

impl SnapshotWriter<'_> {
    /// Stores the new versions of these chunks, and returns those for which that has worked.
    pub(super) fn patch(
        &self,
        file: &dyn Readable,
        changed: &[ChangedChunk],
    ) -> Result<Vec<PlacedChunk>, CaptureFailure> {
        let Some(objects) = &self.objects else { return Ok(Vec::new()) };
        let stored = Mutex::new(Vec::new());
        let read_failure = Mutex::new(None);
        let old_ids: Vec<ObjectId> = changed.iter().map(|chunk| chunk.old).collect();
        self.trees.reader().get_many(&old_ids, |batch| {
            let readable = batch.iter().filter_map(|(at, old)| Some((&changed[*at], *old.as_ref().ok()?)));
            let chunks: Vec<_> = readable.filter(|(chunk, old)| old.len() as u64 == chunk.size).collect();
            for some in chunks.chunks(CHUNKS_AT_ONCE) {
                if lock(&read_failure).is_some() {
                    break;
                }
                let new_versions = patched(file, some).unwrap_or_else(|cause| {
                    *lock(&read_failure) = Some(cause);
                    Vec::new()
                });
                for ((chunk, old), new) in some.iter().zip(new_versions) {
                    if ObjectId::of(&new) == chunk.new {
                        objects.put_new_version(chunk.new, &new, chunk.old, old)?;
                        lock(&stored).push((chunk.offset, Extent::Chunk(chunk.new, chunk.size)));
                    }
                }
            }
            Ok(())
        })?;
        match lock(&read_failure).take() {
            Some(cause) => Err(CaptureFailure::Read(cause)),
            None => Ok(std::mem::take(&mut *lock(&stored))),
        }
    }
}

/// Each of the old chunks, with the pages that differ in the file now.
fn patched(file: &dyn Readable, chunks: &[(&ChangedChunk, &[u8])]) -> io::Result<Vec<Vec<u8>>> {
    let mut pages: Vec<(usize, Range<usize>)> = Vec::new();
    for (number, (_, old)) in chunks.iter().enumerate() {
        pages.extend((0..old.len()).step_by(PAGE).map(|start| (number, start..old.len().min(start + PAGE))));
    }
    let in_file = |pages: &[(usize, Range<usize>)]| -> Vec<Range<u64>> {
        let offset = |number: &usize| chunks[*number].0.offset;
        pages
            .iter()
            .map(|(number, page)| offset(number) + page.start as u64..offset(number) + page.end as u64)
            .collect()
    };

    let mut hashes = file.hash(&in_file(&pages))?.into_iter();
    pages.retain(|(number, page)| hashes.next() != Some(ObjectId::of(&chunks[*number].1[page.clone()])));

    let mut new_versions: Vec<Vec<u8>> = chunks.iter().map(|(_, old)| old.to_vec()).collect();
    let fetched = file.read_together(&in_file(&pages))?;
    let mut rest = fetched.as_slice();
    for (number, page) in pages {
        let Some(bytes) = rest.split_off(..page.len()) else { break };
        new_versions[number][page].copy_from_slice(bytes);
    }
    Ok(new_versions)
}
