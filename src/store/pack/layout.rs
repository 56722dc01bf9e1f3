//! One pack as a file: sealed blocks, then a sealed directory of the objects in them, then that directory's length.
//!
//! Whatever is not as it was written is reported as damage to the pack, by name.

use std::ops::Range;

use super::compress::{Compression, decompress};
use crate::backend::Upload;
use crate::base::error::{Error, Result};
use crate::format::codec::{self, MAX_OBJECT};
use crate::format::store::frame::LENGTH_BYTES;
use crate::format::store::pack::MAX_PACK_SIZE;
use crate::format::store::segment::rows_of;
use crate::format::store::{Base, Block, Member, Parity, Row};
use crate::format::{FileName, Folder, ObjectId};
use crate::store::crypto::Seal;
use crate::store::damage::{damaged_file, unless_damaged};
use crate::store::parity::{mended_pack, protect};
use crate::store::storage::Storage;

/// How much of a pack's end is read to find its directory. Most directories fit, and need no second request.
const TAIL_SIZE: u64 = 256 << 10;

/// A pack that is being written.
pub(super) struct OpenPack {
    name: FileName,
    size: u64,
    blocks: Vec<Block>,
    rows: usize,
    is_cached: bool,
    parity: Option<Parity>,
    /// The bytes so far, if the pack is to be cached or protected.
    bytes: Option<Vec<u8>>,
    seal: Seal,
    upload: Box<dyn Upload>,
}

/// What the index and the log need to know of a pack whose bytes are all written.
pub(super) struct ClosedPack {
    pub name: FileName,
    pub size: u64,
    pub blocks: Vec<Block>,
    pub rows: usize,
}

impl OpenPack {
    pub fn begin(storage: &Storage, name: FileName, is_cached: bool, parity: Option<Parity>) -> Result<Self> {
        let upload = storage.backend.upload(&Folder::Packs.path(&name))?;
        let seal = storage.seal_for(Folder::Packs, &name);
        let bytes = (is_cached || parity.is_some()).then(Vec::new);
        Ok(Self { name, size: 0, blocks: Vec::new(), rows: 0, is_cached, parity, bytes, seal, upload })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// How many objects it holds.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Seals `inside` in place, and appends it as a block.
    pub fn append(&mut self, inside: &mut Vec<u8>, base: Option<Base>, members: Vec<Member>) -> Result<()> {
        self.seal.seal(self.size, inside);
        self.rows += members.len();
        self.blocks.push(Block { length: inside.len() as u32, base, members });
        self.write(inside)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        if let Some(copy) = &mut self.bytes {
            copy.extend_from_slice(bytes);
        }
        self.upload.write(bytes)
    }

    /// Appends the directory. The pack exists in the store once the uploads that are returned have been finished.
    pub fn close(mut self, storage: &Storage) -> Result<(ClosedPack, Vec<Box<dyn Upload>>)> {
        let mut directory = Compression::Fast.compress(codec::encode(&self.blocks));
        self.seal.seal(self.size, &mut directory);
        directory.extend((directory.len() as u32).to_le_bytes());
        self.write(&directory)?;
        let mut uploads = vec![self.upload];
        let bytes = self.bytes.unwrap_or_default();
        if self.is_cached {
            storage.cache.put(&Folder::Packs.path(&self.name), &bytes);
        }
        if let Some(parity) = self.parity {
            let mut upload = storage.backend.upload(&Folder::Parity.path(&self.name))?;
            upload.write(&protect(&bytes, parity))?;
            uploads.push(upload);
        }
        Ok((ClosedPack { name: self.name, size: self.size, blocks: self.blocks, rows: self.rows }, uploads))
    }
}

/// Reads a range of one pack, or as much of it as there is.
type ReadRange<'a> = &'a dyn Fn(Range<u64>) -> Result<Vec<u8>>;

/// Reads a pack's own directory, as rows in the order of the pack. They all get `pack` as their pack.
pub(in crate::store) fn read_directory(storage: &Storage, name: &FileName, size: u64, pack: u32) -> Result<Vec<Row>> {
    directory_from(&|range| storage.backend.read(&Folder::Packs.path(name), range), storage, name, size, pack)
}

/// As [`read_directory`], with the help of the pack's parity if that is needed. `None` if it cannot be read at all.
pub(in crate::store) fn find_directory(
    storage: &Storage,
    name: &FileName,
    size: u64,
    pack: u32,
) -> Result<Option<Vec<Row>>> {
    if let Some(rows) = unless_damaged(read_directory(storage, name, size, pack))? {
        return Ok(Some(rows));
    }
    let Some(mended) = mended_pack(storage, name, size)? else { return Ok(None) };
    unless_damaged(directory_from(&|range| Ok(part_of(&mended, range)), storage, name, size, pack))
}

/// A range of a pack that is in memory; nothing if the pack is too short for it.
pub(super) fn part_of(pack: &[u8], range: Range<u64>) -> Vec<u8> {
    pack.get(range.start as usize..range.end as usize).unwrap_or_default().to_vec()
}

fn directory_from(read: ReadRange<'_>, storage: &Storage, name: &FileName, size: u64, pack: u32) -> Result<Vec<Row>> {
    let (offset, frame) = read_directory_frame(read, name, size)?;
    let inside = storage.seal_for(Folder::Packs, name).open(offset, frame).ok_or_else(|| damaged_pack(name))?;
    let content = decompress(inside, &[]).ok_or_else(|| damaged_pack(name))?;
    let blocks: Vec<Block> = codec::decode(&content, &Folder::Packs.path(name))?;
    let rows = rows_of(&blocks, pack);
    let end_of_blocks: u64 = blocks.iter().map(|block| u64::from(block.length)).sum();
    if end_of_blocks != offset || !rows.iter().all(Row::is_within_limits) {
        return Err(damaged_pack(name));
    }
    Ok(rows)
}

/// Returns the offset of the directory's frame, and its sealed bytes.
fn read_directory_frame(read: ReadRange<'_>, name: &FileName, size: u64) -> Result<(u64, Vec<u8>)> {
    let tail_start = size.saturating_sub(TAIL_SIZE);
    let tail = read(tail_start..size)?;
    if tail.len() as u64 != size - tail_start || size > MAX_PACK_SIZE {
        return Err(damaged_pack(name));
    }
    let (before_length, length) = tail.split_last_chunk::<LENGTH_BYTES>().ok_or_else(|| damaged_pack(name))?;
    let length = u64::from(u32::from_le_bytes(*length));
    let end = size - LENGTH_BYTES as u64;
    if length > MAX_OBJECT as u64 || length > end {
        return Err(damaged_pack(name));
    }
    let offset = end - length;
    let frame = match offset.checked_sub(tail_start) {
        Some(start_in_tail) => before_length[start_in_tail as usize..].to_vec(),
        None => read(offset..end)?,
    };
    Ok((offset, frame))
}

/// Opens the frame of a row's block, and returns its inside.
pub(super) fn open_frame(storage: &Storage, name: &FileName, row: &Row, sealed: Vec<u8>) -> Result<Vec<u8>> {
    storage.seal_for(Folder::Packs, name).open(row.offset.into(), sealed).ok_or_else(|| damaged_pack(name))
}

/// A row's object within its decoded block, checked against its id.
pub(super) fn checked_object<'a>(name: &FileName, row: &Row, block: &'a [u8]) -> Result<&'a [u8]> {
    match row.object_in(block) {
        Some(bytes) if ObjectId::of(bytes) == row.id => Ok(bytes),
        _ => Err(damaged_pack(name)),
    }
}

pub(super) fn damaged_pack(name: &FileName) -> Error {
    damaged_file(&Folder::Packs.path(name))
}
