//! A pack: sealed blocks, then a sealed directory of the objects in them, then that directory's length.

use serde::{Deserialize, Serialize};

use super::Store;
use super::compress::{self, Compression};
use super::seal::Seal;
use crate::backend::Upload;
use crate::base::error::{Error, Result};
use crate::format::codec::{self, MAX_OBJECT};
use crate::format::{FileName, Folder, ObjectId, ObjectKind};

/// The longest chain of deltas.
pub(crate) const MAX_DELTA_DEPTH: u8 = 8;

/// What a delta is decoded against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Base {
    pub id: ObjectId,
    /// Of the delta itself, from 1. The base must be present at a smaller depth.
    pub depth: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Member {
    pub id: ObjectId,
    pub kind: ObjectKind,
    pub size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Block {
    /// Of the sealed frame.
    pub length: u32,
    /// A delta is alone in its block.
    pub base: Option<Base>,
    pub members: Vec<Member>,
}

/// Where one copy of an object lies. Rows sort by id, and then by place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Row {
    pub id: ObjectId,
    /// A position in the list of packs that comes with the row.
    pub pack: u32,
    /// The block's frame in the pack.
    pub offset: u32,
    pub length: u32,
    /// The object in the decoded block.
    pub start: u32,
    pub size: u32,
    pub kind: ObjectKind,
    pub base: Option<Base>,
}

impl Row {
    pub fn depth(&self) -> u8 {
        self.base.map_or(0, |base| base.depth)
    }

    pub fn frame(&self) -> std::ops::Range<u64> {
        u64::from(self.offset)..u64::from(self.offset) + u64::from(self.length)
    }

    /// Whether a reader could follow the row within the limits.
    pub(super) fn is_sane(&self) -> bool {
        self.length as usize <= MAX_OBJECT + 4096
            && u64::from(self.start) + u64::from(self.size) <= MAX_OBJECT as u64
            && self.base.is_none_or(|base| (1..=MAX_DELTA_DEPTH).contains(&base.depth))
    }
}

/// The rows for a directory, in the order of the pack.
pub(super) fn rows_of(blocks: &[Block], pack: u32) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut offset = 0u32;
    for Block { length, base, members } in blocks {
        let mut start = 0u32;
        for &Member { id, kind, size } in members {
            rows.push(Row { id, pack, offset, length: *length, start, size, kind, base: *base });
            start = start.saturating_add(size);
        }
        offset = offset.saturating_add(*length);
    }
    rows
}

/// A pack that is being written.
pub(super) struct OpenPack {
    pub name: FileName,
    pub size: u64,
    pub blocks: Vec<Block>,
    /// The bytes so far, if the pack is to be cached.
    pub copy: Option<Vec<u8>>,
    seal: Seal,
    upload: Box<dyn Upload>,
}

impl OpenPack {
    pub fn begin(store: &Store, name: FileName, cached: bool) -> Result<Self> {
        let upload = store.backend().upload(&Folder::Packs.path(&name))?;
        let seal = store.seal_for(Folder::Packs, &name);
        Ok(Self { name, size: 0, blocks: Vec::new(), copy: cached.then(Vec::new), seal, upload })
    }

    /// Seals `inside` where it lies and appends it.
    pub fn append(&mut self, inside: &mut Vec<u8>, base: Option<Base>, members: Vec<Member>) -> Result<()> {
        self.seal.seal(self.size, inside);
        self.blocks.push(Block { length: inside.len() as u32, base, members });
        self.write(inside)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        self.copy.iter_mut().for_each(|copy| copy.extend_from_slice(bytes));
        self.upload.write(bytes)
    }

    /// Appends the directory. The pack exists once its upload is finished.
    pub fn close(&mut self) -> Result<()> {
        let mut directory = Compression::Fast.packed(codec::encode(&self.blocks));
        self.seal.seal(self.size, &mut directory);
        directory.extend((directory.len() as u32).to_le_bytes());
        self.write(&directory)
    }

    pub fn into_parts(self) -> (Vec<Block>, Option<Vec<u8>>, Box<dyn Upload>) {
        (self.blocks, self.copy, self.upload)
    }
}

pub(super) fn damaged(name: &FileName) -> Error {
    Error::damaged(format!("{} is damaged", Folder::Packs.path(name)))
}

impl Store {
    /// Reads a pack's own directory, as rows in the order of the pack that all have `pack` as their pack.
    pub fn pack_rows(&self, name: &FileName, size: u64, pack: u32) -> Result<Vec<Row>> {
        let path = Folder::Packs.path(name);
        let tail_start = size.saturating_sub(256 << 10);
        let tail = self.backend().read(&path, tail_start..size)?;
        let whole = tail.len() as u64 == size - tail_start && size <= u64::from(u32::MAX);
        let (before, length) = tail.split_last_chunk::<4>().filter(|_| whole).ok_or_else(|| damaged(name))?;
        let length = Some(u32::from_le_bytes(*length) as usize).filter(|length| *length <= MAX_OBJECT);
        let offset = length.and_then(|length| (size - 4).checked_sub(length as u64)).ok_or_else(|| damaged(name))?;
        let frame = match offset.checked_sub(tail_start) {
            Some(within) => before[within as usize..].to_vec(),
            None => self.backend().read(&path, offset..size - 4)?,
        };
        let inside = self.seal_for(Folder::Packs, name).open(offset, frame);
        let plain = inside.and_then(|inside| compress::unpack(inside, &[])).ok_or_else(|| damaged(name))?;
        let blocks: Vec<Block> = codec::decode(&plain, &path)?;
        let rows = rows_of(&blocks, pack);
        let covered = blocks.iter().map(|block| u64::from(block.length)).sum::<u64>() == offset;
        if covered && rows.iter().all(Row::is_sane) { Ok(rows) } else { Err(damaged(name)) }
    }
}
