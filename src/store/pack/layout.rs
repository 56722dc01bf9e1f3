//! One pack as a file: sealed blocks, then a sealed directory of the objects in them, then that directory's length.
//!
//! Whatever is not as it was written is reported as damage to the pack, by name.

use super::compress::{Compression, decompress};
use crate::backend::Upload;
use crate::base::error::{Error, Result};
use crate::format::codec::{self, MAX_OBJECT};
use crate::format::store::frame::LENGTH_BYTES;
use crate::format::store::pack::MAX_PACK_SIZE;
use crate::format::store::segment::rows_of;
use crate::format::store::{Base, Block, Member, Row};
use crate::format::{FileName, Folder, ObjectId};
use crate::store::crypto::Seal;
use crate::store::damage::damaged_file;
use crate::store::storage::Storage;

/// How much of a pack's end is read to find its directory. Most directories fit, and need no second request.
const TAIL_SIZE: u64 = 256 << 10;

/// A pack that is being written.
pub(super) struct OpenPack {
    name: FileName,
    size: u64,
    blocks: Vec<Block>,
    rows: usize,
    /// The bytes so far, if the pack is to be cached.
    copy_for_cache: Option<Vec<u8>>,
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
    pub fn begin(storage: &Storage, name: FileName, is_cached: bool) -> Result<Self> {
        let upload = storage.backend.upload(&Folder::Packs.path(&name))?;
        let seal = storage.seal_for(Folder::Packs, &name);
        let copy_for_cache = is_cached.then(Vec::new);
        Ok(Self { name, size: 0, blocks: Vec::new(), rows: 0, copy_for_cache, seal, upload })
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
        if let Some(copy) = &mut self.copy_for_cache {
            copy.extend_from_slice(bytes);
        }
        self.upload.write(bytes)
    }

    /// Appends the directory. The pack exists in the store once the upload that is returned has been finished.
    pub fn close(mut self, storage: &Storage) -> Result<(ClosedPack, Box<dyn Upload>)> {
        let mut directory = Compression::Fast.compress(codec::encode(&self.blocks));
        self.seal.seal(self.size, &mut directory);
        directory.extend((directory.len() as u32).to_le_bytes());
        self.write(&directory)?;
        if let Some(copy) = &self.copy_for_cache {
            storage.cache.put(&Folder::Packs.path(&self.name), copy);
        }
        Ok((ClosedPack { name: self.name, size: self.size, blocks: self.blocks, rows: self.rows }, self.upload))
    }
}

/// Reads a pack's own directory, as rows in the order of the pack. They all get `pack` as their pack.
pub(in crate::store) fn read_directory(storage: &Storage, name: &FileName, size: u64, pack: u32) -> Result<Vec<Row>> {
    let (offset, frame) = read_directory_frame(storage, name, size)?;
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
fn read_directory_frame(storage: &Storage, name: &FileName, size: u64) -> Result<(u64, Vec<u8>)> {
    let path = Folder::Packs.path(name);
    let tail_start = size.saturating_sub(TAIL_SIZE);
    let tail = storage.backend.read(&path, tail_start..size)?;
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
        None => storage.backend.read(&path, offset..end)?,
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
