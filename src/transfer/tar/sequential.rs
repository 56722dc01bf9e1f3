//! A member's data as a file that can be captured. An archive cannot seek, so this works only because the
//! chunker reads each byte once, from front to back.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use super::sparse::Layout;
use crate::base::threads::lock;
use crate::root::Readable;

pub(super) struct Sequential<'a, R> {
    /// Gives the layout's stretches, one after another.
    stream: Mutex<R>,
    layout: &'a Layout,
}

impl<'a, R> Sequential<'a, R> {
    pub fn new(stream: R, layout: &'a Layout) -> Self {
        Self { stream: Mutex::new(stream), layout }
    }
}

impl<R: Read + Send> Readable for Sequential<'_, R> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let end = range.end.min(self.layout.size);
        let length = end.saturating_sub(range.start) as usize;
        let before = buffer.len();
        // The zeros that no stretch overwrites are the holes.
        buffer.resize(before + length, 0);
        let place = |offset: u64| before + (offset.clamp(range.start, end) - range.start) as usize;
        let mut stream = lock(&self.stream);
        for stretch in self.layout.after(range.start).iter().take_while(|stretch| stretch.start < end) {
            stream.read_exact(&mut buffer[place(stretch.start)..place(stretch.end)])?;
        }
        Ok(length)
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        Ok(self.layout.after(offset).first().map(|stretch| stretch.start.max(offset)..stretch.end))
    }
}
