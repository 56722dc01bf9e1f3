//! Fetching only that part of a remote file which differs from its previous version.
//!
//! A chunk is reused only where the chunker would have cut that very chunk, so the snapshot is the same as if every
//! byte had been read. The remote end is told where to hash, but never which hash is expected, so it learns nothing of
//! the previous snapshot's content.

use std::io;
use std::ops::Range;

use super::chunker::Cut;
use crate::format::ObjectId;
use crate::format::snapshot::Extent;
use crate::root::Readable;

/// A chunk and its offset in the file.
pub(super) type PlacedChunk = (u64, Extent);

/// A stretch of a database that is a chunk, and was another.
pub(super) struct ChangedChunk {
    pub offset: u64,
    pub size: u64,
    pub old: ObjectId,
    pub new: ObjectId,
}

/// How a remote file differs from its previous version.
pub(super) struct Comparison {
    /// In order of offset.
    pub reused: Vec<PlacedChunk>,
    /// There are none unless the file is cut by pages.
    pub changed: Vec<ChangedChunk>,
}

impl Comparison {
    /// `file` has no holes. `previous` are those chunks of its previous version that the store still has.
    pub fn of(file: &dyn Readable, size: u64, cut: Cut, mut previous: Vec<PlacedChunk>) -> io::Result<Self> {
        previous.retain(|(offset, chunk)| range_of(*offset, chunk).end <= size && chunk.size() <= cut.longest());
        if cut == Cut::ByPages {
            previous.retain(|(offset, chunk)| is_cut_by_pages(range_of(*offset, chunk), size));
        }
        let ranges: Vec<Range<u64>> = previous.iter().map(|(offset, chunk)| range_of(*offset, chunk)).collect();
        let mut reused = Vec::new();
        let mut changed = Vec::new();
        for ((offset, chunk), new) in previous.into_iter().zip(file.hash(&ranges)?) {
            match chunk.id() {
                Some(old) if old == new => reused.push((offset, chunk)),
                Some(old) if cut == Cut::ByPages => changed.push(ChangedChunk { offset, size: chunk.size(), old, new }),
                _ => {}
            }
        }
        if cut == Cut::ByContent {
            reused.truncate(count_cut_by_content(&reused, size));
        }
        Ok(Self { reused, changed })
    }
}

/// A view of a file in which the chunks that need not be read look like holes.
pub(super) struct Remainder<'a> {
    file: &'a dyn Readable,
    /// These two are each in order of offset. Together they cover the file.
    reused: Vec<PlacedChunk>,
    to_read: Vec<Range<u64>>,
}

impl<'a> Remainder<'a> {
    /// `reused` are the chunks that need not be read.
    pub fn of(file: &'a dyn Readable, size: u64, mut reused: Vec<PlacedChunk>) -> io::Result<Self> {
        reused.sort_unstable_by_key(|(offset, _)| *offset);
        let to_read = ranges_between(&reused, size);
        file.expect(&to_read)?;
        Ok(Self { file, reused, to_read })
    }

    /// Takes the extents that reading this view gave, and puts the reused chunks in place of the holes.
    pub fn fill(self, extents: Vec<Extent>) -> Vec<Extent> {
        let mut reused = self.reused.into_iter().peekable();
        let mut filled = Vec::new();
        let mut end = 0;
        for extent in extents {
            end += extent.size();
            if let Extent::Hole(_) = extent {
                while let Some((_, chunk)) = reused.next_if(|(offset, _)| *offset < end) {
                    filled.push(chunk);
                }
            } else {
                filled.push(extent);
            }
        }
        filled
    }
}

impl Readable for Remainder<'_> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.file.read_into(range, buffer)
    }

    fn allows_any_order(&self) -> bool {
        self.file.allows_any_order()
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        let next = self.to_read.get(self.to_read.partition_point(|range| range.end <= offset));
        Ok(next.map(|range| range.start.max(offset)..range.end))
    }
}

fn range_of(offset: u64, chunk: &Extent) -> Range<u64> {
    offset..offset.saturating_add(chunk.size())
}

/// Whether cutting a file of `size` bytes by pages gives a chunk with this range.
fn is_cut_by_pages(range: Range<u64>, size: u64) -> bool {
    let length = Cut::ByPages.longest();
    range.start.is_multiple_of(length) && (range.end - range.start == length || range.end == size)
}

/// How many of the `unchanged` chunks, from the first on, cutting the file by content is certain to give again.
fn count_cut_by_content(unchanged: &[PlacedChunk], size: u64) -> usize {
    // Each cut depends on the one before it, so only an unbroken run from the start of the file counts.
    let mut run_length = 0;
    let mut run_end = 0;
    for (offset, chunk) in unchanged {
        if *offset != run_end {
            break;
        }
        run_length += 1;
        run_end = range_of(*offset, chunk).end;
    }
    // A cut also depends on the bytes that the longest chunk would cover, so those have to lie within the run. A chunk
    // that is shorter than the shortest was cut by the old end of the file, and counts only if the file still
    // ends there.
    for (count, (offset, chunk)) in unchanged[..run_length].iter().enumerate() {
        let ends_the_file = range_of(*offset, chunk).end == size;
        let is_decided = offset + Cut::ByContent.longest() < run_end && chunk.size() >= Cut::ByContent.shortest();
        if !ends_the_file && !is_decided {
            return count;
        }
    }
    run_length
}

/// The ranges of a file of `size` bytes that none of the chunks covers.
fn ranges_between(chunks: &[PlacedChunk], size: u64) -> Vec<Range<u64>> {
    let mut ranges = Vec::new();
    let mut position = 0;
    for (offset, chunk) in chunks {
        if position < *offset {
            ranges.push(position..*offset);
        }
        position = range_of(*offset, chunk).end;
    }
    if position < size {
        ranges.push(position..size);
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::super::pieces::Shares;
    use super::*;

    fn extents(file: &dyn Readable, size: usize, cut: Cut) -> Vec<Extent> {
        let mut extents = Vec::new();
        for piece in Shares::new(file, size as u64, cut).map(|share| share.unwrap().read().unwrap()) {
            if piece.hole > 0 {
                extents.push(Extent::Hole(piece.hole));
            }
            let chunks = piece.chunks.into_iter().map(|chunk| &piece.bytes[chunk]);
            extents.extend(chunks.map(|bytes| Extent::Chunk(ObjectId::of(bytes), bytes.len() as u64)));
        }
        extents
    }

    #[test]
    fn reuse_gives_the_extents_that_reading_everything_would() {
        let mut noise = vec![0; 2 << 20];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        let old = &noise[..1_500_000];
        let flipped = |at: usize| [&old[..at], &[!old[at]], &old[at + 1..]].concat();
        let mut versions = vec![old.to_vec(), noise.clone(), noise[..1_500_001].to_vec(), noise[1..].to_vec()];
        versions.extend((0..old.len()).step_by(299_999).map(flipped));
        for cut in [Cut::ByContent, Cut::ByPages] {
            let mut offset = 0;
            let mut previous = Vec::new();
            for chunk in extents(&old, old.len(), cut) {
                previous.push((offset, chunk.clone()));
                offset += chunk.size();
            }
            let shortened = previous.iter().step_by(3).map(|(offset, _)| old[..*offset as usize].to_vec());
            for (number, new) in versions.iter().cloned().chain(shortened).enumerate() {
                let file = &new.as_slice();
                let comparison = Comparison::of(file, new.len() as u64, cut, previous.clone()).unwrap();
                let remainder = Remainder::of(file, new.len() as u64, comparison.reused).unwrap();
                assert!(number > 2 || remainder.reused.len() >= previous.len() / 2, "{cut:?} {number}");
                let read = extents(&remainder, new.len(), cut);
                assert_eq!(remainder.fill(read), extents(file, new.len(), cut), "{cut:?} {number}");
            }
        }
    }
}
