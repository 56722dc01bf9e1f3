//! A stream as something that can be captured, given that the chunker reads from front to back.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use crate::live::Readable;
use crate::system::lock;

pub(super) struct Sequential<R>(Mutex<R>);

impl<R> Sequential<R> {
    pub fn new(stream: R) -> Self {
        Self(Mutex::new(stream))
    }
}

impl<R: Read + Send> Readable for Sequential<R> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        lock(&self.0).by_ref().take(range.end - range.start).read_to_end(buffer)
    }
}
