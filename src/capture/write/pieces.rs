//! Reading a file in pieces of whole chunks, on as many threads as take a share.
//!
//! Each cut depends on the one before, so a share waits for what lay beyond the last cut of the one before it. Only that
//! cutting is done in turn. The reading, which takes several times as long, is not, if the file allows any order.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::chunker::Cut;
use crate::root::Readable;

/// How much one thread reads at a time. It is several chunks, so that little has to be carried over to the next piece.
const MAX_SHARE: u64 = 1 << 20;

/// A stretch of a file: either a hole, or some whole chunks.
pub(super) struct Piece {
    pub offset: u64,
    /// The length of the hole, or zero.
    pub hole: u64,
    pub bytes: Vec<u8>,
    /// Where each chunk is in `bytes`. They follow each other, and the first is at `offset`.
    pub chunks: Vec<Range<usize>>,
}

/// Divides the first `size` bytes of a file among threads, from front to back.
pub(super) struct Shares<'a> {
    file: &'a dyn Readable,
    cut: Cut,
    size: u64,
    position: u64,
    /// Where the next hole begins, or `size`.
    data_end: u64,
    /// Gives what the last share has read beyond its last cut.
    tail: Option<Receiver<Vec<u8>>>,
    /// Set when the file turns out shorter than its status said, or cannot be read.
    has_ended: Arc<AtomicBool>,
}

/// A piece that is still to be read. Whoever takes one has to read or drop it without waiting for a later one.
pub(super) struct Share<'a> {
    file: &'a dyn Readable,
    cut: Cut,
    range: Range<u64>,
    is_hole: bool,
    /// Whether a hole or the end of the file follows.
    is_last: bool,
    /// `None` for the first. It is closed without a message if the file has ended before this share.
    tail_before: Option<Receiver<Vec<u8>>>,
    /// `None` if nothing can follow.
    tail_after: Option<SyncSender<Vec<u8>>>,
    has_ended: Arc<AtomicBool>,
}

impl<'a> Shares<'a> {
    pub fn new(file: &'a dyn Readable, size: u64, cut: Cut) -> Self {
        Self { file, cut, size, position: 0, data_end: 0, tail: None, has_ended: Arc::default() }
    }

    fn next_share(&mut self) -> io::Result<Share<'a>> {
        let start = self.position;
        if start == self.data_end {
            self.seek_data()?;
        }
        let is_hole = self.position > start;
        if !is_hole {
            self.position += (self.data_end - start).min(MAX_SHARE);
        }
        let tail_before = self.tail.take();
        let mut tail_after = None;
        if self.position < self.size {
            let (sender, receiver) = sync_channel(1);
            tail_after = Some(sender);
            self.tail = Some(receiver);
        }
        Ok(Share {
            file: self.file,
            cut: self.cut,
            range: start..self.position,
            is_hole,
            is_last: self.position == self.data_end,
            tail_before,
            tail_after,
            has_ended: self.has_ended.clone(),
        })
    }

    /// Moves to the next data, or to the end if there is none.
    fn seek_data(&mut self) -> io::Result<()> {
        let data = match self.file.next_data(self.position)? {
            // An answer that is empty or points backwards would keep the reading from ever ending.
            Some(data) if data.start >= self.position && data.end > data.start => data,
            _ => self.size..self.size,
        };
        self.position = data.start.min(self.size);
        self.data_end = data.end.min(self.size);
        Ok(())
    }
}

impl<'a> Iterator for Shares<'a> {
    type Item = io::Result<Share<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.position >= self.size || self.has_ended.load(Ordering::Relaxed) {
            return None;
        }
        let share = self.next_share();
        if share.is_err() {
            self.size = 0;
        }
        Some(share)
    }
}

impl Share<'_> {
    /// The piece is empty if the file has ended before it.
    pub fn read(self) -> io::Result<Piece> {
        let piece = self.read_and_cut();
        if piece.is_err() {
            self.has_ended.store(true, Ordering::Relaxed);
        }
        piece
    }

    fn read_and_cut(&self) -> io::Result<Piece> {
        let length = self.range.end - self.range.start;
        let mut piece = Piece { offset: self.range.start, hole: 0, bytes: Vec::new(), chunks: Vec::new() };
        // The tail is put in front once it comes.
        let room = if self.tail_before.is_some() && !self.is_hole { self.cut.longest() as usize } else { 0 };
        let is_read_early = !self.is_hole && self.file.allows_any_order();
        if is_read_early {
            piece.bytes = self.read_after(room)?;
        }
        let Ok(tail) = self.tail_before.as_ref().map_or(Ok(Vec::new()), Receiver::recv) else { return Ok(piece) };
        if self.is_hole {
            piece.hole = length;
            self.hand_on(&[]);
            return Ok(piece);
        }
        if !is_read_early {
            piece.bytes = self.read_after(room)?;
        }

        let is_cut_short = ((piece.bytes.len() - room) as u64) < length;
        let mut start = room - tail.len();
        piece.bytes[start..room].copy_from_slice(&tail);
        piece.offset -= tail.len() as u64;
        while let Some(length) = self.cut.first(&piece.bytes[start..], self.is_last || is_cut_short) {
            piece.chunks.push(start..start + length);
            start += length;
        }
        if is_cut_short {
            self.has_ended.store(true, Ordering::Relaxed);
        } else {
            self.hand_on(&piece.bytes[start..]);
        }
        Ok(piece)
    }

    fn read_after(&self, room: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(room + (self.range.end - self.range.start) as usize);
        bytes.resize(room, 0);
        self.file.read_into(self.range.clone(), &mut bytes)?;
        Ok(bytes)
    }

    fn hand_on(&self, tail: &[u8]) {
        if let Some(next) = &self.tail_after {
            // The next share may have failed already.
            let _ = next.send(tail.to_vec());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use rayon::prelude::*;

    use super::*;
    use crate::base::threads::thread_pool;

    /// Each chunk's offset and bytes, when eight threads read a file that was said to have `size` bytes.
    fn chunks(file: &[u8], size: usize, cut: Cut) -> Vec<(u64, Vec<u8>)> {
        let read = || Shares::new(&file, size as u64, cut).par_bridge().map(|share| share?.read()).collect();
        let pieces: io::Result<Vec<Piece>> = thread_pool(8).unwrap().install(read);
        let mut chunks = Vec::new();
        for Piece { mut offset, bytes, chunks: ranges, .. } in pieces.unwrap() {
            for range in ranges {
                chunks.push((offset, bytes[range.clone()].to_vec()));
                offset += range.len() as u64;
            }
        }
        chunks.sort();
        chunks
    }

    /// It fails a read that does not begin where the last one ended.
    struct Stream(Mutex<u64>);

    impl Readable for Stream {
        fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
            if std::mem::replace(&mut *self.0.lock().unwrap(), range.end) != range.start {
                return Err(io::Error::other("out of order"));
            }
            let length = (range.end - range.start) as usize;
            buffer.resize(buffer.len() + length, 0);
            Ok(length)
        }
    }

    #[test]
    fn a_share_of_a_stream_is_never_read_before_the_one_in_front() {
        let stream = Stream(Mutex::new(0));
        let mut shares = Shares::new(&stream, 2 * MAX_SHARE, Cut::ByPages).map(Result::unwrap);
        drop(shares.next());

        assert!(shares.next().unwrap().read().unwrap().chunks.is_empty());
    }

    #[test]
    fn threads_cut_a_file_as_one_would_that_had_all_of_it_even_if_it_has_shrunk() {
        let share = MAX_SHARE as usize;
        let mut noise = vec![0; 5 * share + 1];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        for cut in [Cut::ByContent, Cut::ByPages] {
            for length in [0, 1, share - 1, share, share + 1, 3 * share, noise.len()] {
                let file = &noise[..length];
                let mut expected = Vec::new();
                let mut offset = 0;
                while let Some(length) = cut.first(&file[offset..], true) {
                    expected.push((offset as u64, file[offset..offset + length].to_vec()));
                    offset += length;
                }
                assert!(chunks(file, length, cut) == expected, "{cut:?} {length}");
                assert!(chunks(file, usize::MAX, cut) == expected, "{cut:?} {length}, shrunk");
            }
        }
    }
}
