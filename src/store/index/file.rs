//! A segment as a file in the store, read and written as a stream so that its size does not matter.
//!
//! Reading checks every row, so that nothing which uses a row later has to.

use super::table::TableBuilder;
use crate::backend::{Backend, Creation, Upload};
use crate::base::error::Result;
use crate::format::codec::{self, MAX_OBJECT};
use crate::format::store::frame::LENGTH_BYTES;
use crate::format::store::segment::Header;
use crate::format::store::{Row, SegmentInfo};
use crate::format::{FileName, Folder};
use crate::store::crypto::Seal;
use crate::store::damage::damaged_file;
use crate::store::pack::{Compression, decompress};
use crate::store::storage::Storage;

/// A frame of this many rows takes a few hundred KiB, which is all that a stream has to decode at a time.
const ROWS_PER_FRAME: usize = 4096;

/// How much of a segment one request asks for. It is large enough to make up for a round trip.
const READ_STEP: u64 = 4 << 20;

/// Reads and checks a segment in the store itself, giving each row to `each`. Returns its packs.
pub(super) fn read(
    storage: &Storage,
    name: &FileName,
    info: &SegmentInfo,
    mut each: impl FnMut(&Row),
) -> Result<Header> {
    let path = Folder::Index.path(name);
    let mut frames = FrameReader {
        backend: &*storage.backend,
        path: &path,
        size: info.size,
        seal: storage.seal_for(Folder::Index, name),
        offset: 0,
        buffer: Vec::new(),
        used: 0,
    };
    let packs: Header = codec::decode(&frames.next_content()?, &path)?;
    let mut count = 0;
    let mut last_id = None;
    while frames.offset < info.size {
        let rows: Vec<Row> = codec::decode(&frames.next_content()?, &path)?;
        for row in rows {
            if !row.is_within_limits() || row.pack as usize >= packs.len() || last_id > Some(row.id) {
                return Err(damaged_file(&path));
            }
            count += 1;
            last_id = Some(row.id);
            each(&row);
        }
    }
    if count != info.rows {
        return Err(damaged_file(&path));
    }
    Ok(packs)
}

struct FrameReader<'a> {
    backend: &'a dyn Backend,
    path: &'a str,
    size: u64,
    seal: Seal,
    /// The position in the file of the next byte to take.
    offset: u64,
    /// What the last request returned, of which `used` bytes have been taken.
    buffer: Vec<u8>,
    used: usize,
}

impl FrameReader<'_> {
    fn next_content(&mut self) -> Result<Vec<u8>> {
        let length = self.take(LENGTH_BYTES)?.try_into().map_err(|_| damaged_file(self.path))?;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_OBJECT {
            return Err(damaged_file(self.path));
        }
        let start = self.offset;
        let frame = self.take(length)?;
        self.seal.open(start, frame).and_then(|inside| decompress(inside, &[])).ok_or_else(|| damaged_file(self.path))
    }

    fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        if self.buffer.len() - self.used < length {
            let end = self.offset.saturating_add(READ_STEP.max(length as u64)).min(self.size);
            self.buffer = self.backend.read(self.path, self.offset..end)?;
            self.used = 0;
        }
        let bytes = self.buffer.get(self.used..self.used + length).ok_or_else(|| damaged_file(self.path))?;
        self.used += length;
        self.offset += length as u64;
        Ok(bytes.to_vec())
    }
}

/// Writes rows that are sorted by id as a durable segment, and caches it if the cache will take it.
pub(super) fn write(
    storage: &Storage,
    name: &FileName,
    packs: &[FileName],
    mut rows: impl Iterator<Item = Result<Row>>,
) -> Result<SegmentInfo> {
    let path = Folder::Index.path(name);
    let seal = storage.seal_for(Folder::Index, name);
    let mut frames = FrameWriter { seal, upload: storage.backend.upload(&path)?, size: 0 };
    let mut cached = storage.cache.begin_file(&path).ok().map(|pending| TableBuilder::in_cache(pending, name));
    frames.write(codec::encode(&packs))?;
    let mut count = 0;
    loop {
        let batch: Vec<Row> = rows.by_ref().take(ROWS_PER_FRAME).collect::<Result<_>>()?;
        if batch.is_empty() {
            break;
        }
        if let Some(table) = &mut cached {
            for row in &batch {
                table.push(row);
            }
        }
        count += batch.len() as u64;
        frames.write(codec::encode(&batch))?;
    }
    // The name is random, so only an earlier try of this upload can have taken it.
    let _: Creation = frames.upload.finish()?;
    if let Some(table) = cached {
        table.finish(packs);
    }
    Ok(SegmentInfo { size: frames.size, rows: count })
}

struct FrameWriter {
    seal: Seal,
    upload: Box<dyn Upload>,
    size: u64,
}

impl FrameWriter {
    fn write(&mut self, content: Vec<u8>) -> Result<()> {
        let mut frame = Compression::Fast.compress(content);
        let start = self.size + LENGTH_BYTES as u64;
        self.seal.seal(start, &mut frame);
        self.size = start + frame.len() as u64;
        let length = (frame.len() as u32).to_le_bytes();
        self.upload.write(&[&length[..], &frame].concat())
    }
}
