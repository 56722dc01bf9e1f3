//! Not fetching the chunks that a far file has in common with its earlier version.
//!
//! A chunk is named again only where the chunker would have cut that very chunk, so the snapshot is
//! the same as if every byte had been read. The far end is told where to hash, never what to find.

use std::io;
use std::ops::Range;

use super::chunker::Cut;
use crate::root::Readable;
use crate::snapshot::Extent;

/// A file in which the chunks that need not be read look like holes.
pub(super) struct Remainder<'a> {
    file: &'a dyn Readable,
    /// Both in order of offset. Together they cover the file.
    reused: Vec<(u64, Extent)>,
    to_read: Vec<Range<u64>>,
}

impl<'a> Remainder<'a> {
    /// `file` has no holes. `earlier` are the chunks of its earlier version that are still present, with their offsets.
    pub fn of(file: &'a dyn Readable, size: u64, cut: Cut, mut earlier: Vec<(u64, Extent)>) -> io::Result<Self> {
        let stretch = |(offset, chunk): &(u64, Extent)| *offset..offset.saturating_add(chunk.size());
        earlier.retain(|chunk| stretch(chunk).end <= size && chunk.1.size() <= cut.longest());
        let hashes = file.hash(&earlier.iter().map(stretch).collect::<Vec<_>>())?;
        let same = earlier.into_iter().zip(hashes).filter(|((_, chunk), hash)| chunk.id() == Some(*hash));
        let mut reused: Vec<(u64, Extent)> = same.map(|(chunk, _)| chunk).collect();
        if cut == Cut::ByPages {
            let is_whole = |Range { start, end }| end - start == cut.longest() || end == size;
            reused.retain(|chunk| chunk.0.is_multiple_of(cut.longest()) && is_whole(stretch(chunk)));
        } else {
            // Each cut depends on the one before, and on the longest chunk's worth of bytes after that.
            let mut same_until = 0;
            let unbroken =
                |chunk: &&(u64, Extent)| (chunk.0 == same_until).then(|| same_until = stretch(chunk).end).is_some();
            reused.truncate(reused.iter().take_while(unbroken).count());
            let is_certain = |chunk: &&(u64, Extent)| {
                stretch(chunk).end == size || (chunk.0 + cut.longest() < same_until && chunk.1.size() >= cut.shortest())
            };
            reused.truncate(reused.iter().take_while(is_certain).count());
        }
        let ends = std::iter::once(0).chain(reused.iter().map(|chunk| stretch(chunk).end));
        let starts = reused.iter().map(|(offset, _)| *offset).chain([size]);
        let to_read: Vec<_> = ends.zip(starts).map(|(from, to)| from..to).filter(|gap| !gap.is_empty()).collect();
        file.expect(&to_read)?;
        Ok(Self { file, reused, to_read })
    }

    /// Puts the reused chunks in place of the holes that stand for them.
    pub fn fill(self, extents: Vec<Extent>) -> Vec<Extent> {
        let (mut reused, mut filled, mut end) = (self.reused.into_iter().peekable(), Vec::new(), 0);
        for extent in extents {
            end += extent.size();
            match extent {
                Extent::Hole(_) => {
                    filled.extend(std::iter::from_fn(|| Some(reused.next_if(|(offset, _)| *offset < end)?.1)))
                }
                chunk => filled.push(chunk),
            }
        }
        filled
    }
}

impl Readable for Remainder<'_> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.file.read_into(range, buffer)
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        let next = self.to_read.get(self.to_read.partition_point(|stretch| stretch.end <= offset));
        Ok(next.map(|stretch| stretch.start.max(offset)..stretch.end))
    }
}

#[cfg(test)]
mod tests {
    use super::super::chunker::Pieces;
    use super::*;
    use crate::format::ObjectId;

    fn extents(file: &dyn Readable, size: usize, cut: Cut) -> Vec<Extent> {
        let mut extents = Vec::new();
        for piece in Pieces::new(file, size as u64, cut).map(Result::unwrap) {
            extents.extend((piece.hole > 0).then_some(Extent::Hole(piece.hole)));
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
            let place = |chunk: Extent| {
                offset += chunk.size();
                (offset - chunk.size(), chunk)
            };
            let earlier: Vec<_> = extents(&old, old.len(), cut).into_iter().map(place).collect();
            let shortened = earlier.iter().step_by(3).map(|(offset, _)| old[..*offset as usize].to_vec());
            for (number, new) in versions.iter().cloned().chain(shortened).enumerate() {
                let file = &new.as_slice();
                let remainder = Remainder::of(file, new.len() as u64, cut, earlier.clone()).unwrap();
                assert!(number > 2 || remainder.reused.len() >= earlier.len() / 2, "{cut:?} {number}");
                let read = extents(&remainder, new.len(), cut);
                assert_eq!(remainder.fill(read), extents(file, new.len(), cut), "{cut:?} {number}");
            }
        }
    }
}
