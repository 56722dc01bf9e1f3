//! What a capture reads from: any bytes, and an open file in a root that may change while it is read.

use std::io;
use std::ops::Range;

use crate::format::{ObjectId, Xattr};
use crate::os::{self, Stat};

/// A file's extended attributes, or why they cannot be listed.
pub(crate) type Xattrs = Result<Vec<Xattr>, String>;

/// Bytes to be captured.
pub(crate) trait Readable: Send + Sync {
    /// Appends the bytes of `range` to `buffer` and returns their number. They are fewer only at the end of the file.
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize>;

    /// The first range at or after `offset` that is not a hole. It may run past the end of the file.
    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        Ok(Some(offset..u64::MAX))
    }

    /// Whether it has no holes, and hashing a range of it costs much less than reading that range.
    fn is_remote(&self) -> bool {
        false
    }

    /// Whether ranges may be read in any order. If not, as for a stream, they are read from front to back, one at a time.
    fn allows_any_order(&self) -> bool {
        false
    }

    /// The hash of each range, as the bytes are now.
    fn hash(&self, ranges: &[Range<u64>]) -> io::Result<Vec<ObjectId>> {
        let mut hashes = Vec::with_capacity(ranges.len());
        let mut bytes = Vec::new();
        for range in ranges {
            bytes.clear();
            self.read_into(range.clone(), &mut bytes)?;
            hashes.push(ObjectId::of(&bytes));
        }
        Ok(hashes)
    }

    /// The bytes of a few small ranges, one after the other. A remote file sends them in one answer.
    fn read_together(&self, ranges: &[Range<u64>]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for range in ranges {
            self.read_into(range.clone(), &mut bytes)?;
        }
        Ok(bytes)
    }

    /// Announces the ranges that are about to be read, in order, so that a remote file can read ahead.
    fn expect(&self, _ranges: &[Range<u64>]) -> io::Result<()> {
        Ok(())
    }
}

impl Readable for &[u8] {
    fn allows_any_order(&self) -> bool {
        true
    }

    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let start = self.len().min(range.start as usize);
        let end = self.len().min(range.end as usize);
        buffer.extend_from_slice(&self[start..end]);
        Ok(end - start)
    }
}

/// An open regular file in a root.
pub(crate) trait LiveFile: Readable {
    /// Its status when it was opened.
    fn stat(&self) -> &Stat;

    fn xattrs(&self) -> Xattrs;

    /// Its status now, if it may have changed since it was opened. That status can equal the first one, because
    /// some changes do not show in it; the caller then has to compare the bytes.
    fn changed(&self) -> io::Result<Option<Stat>>;

    /// Whether it has been read already, and was not in use as a database meanwhile.
    fn is_known_to_be_no_database(&self) -> bool {
        false
    }
}

/// Reads a file into memory, or fails if it is longer than `limit`.
pub(crate) fn read_whole(file: &dyn LiveFile, limit: u64) -> io::Result<Vec<u8>> {
    if file.stat().size > limit {
        return Err(os::too_large(limit));
    }
    let mut bytes = Vec::new();
    file.read_into(0..file.stat().size, &mut bytes)?;
    Ok(bytes)
}
