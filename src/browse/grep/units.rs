//! The stretches of files that a search reads. A chunk is one unit, however many files and versions have it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::base::error::{Error, Result};
use crate::base::threads::lock;
use crate::format::ObjectId;
use crate::format::snapshot::{Content, Extent};
use crate::snapshot::{ContentReader, Trees, of_size};

/// So many versions have their chunk lists read side by side.
pub(super) const VERSIONS_AT_ONCE: usize = 32;

/// A unit's place among the [`Units`].
pub(super) type UnitId = u32;

enum Unit {
    Chunk(ObjectId, u64),
    Bytes(Box<[u8]>),
    /// For a database whose chunks are not cut at its pages.
    Slice {
        file: Arc<ContentReader>,
        offset: u64,
        size: usize,
    },
}

pub(super) struct Units<'a> {
    trees: &'a Trees,
    units: Vec<Unit>,
    chunks: HashMap<(ObjectId, u64), UnitId>,
}

impl<'a> Units<'a> {
    pub fn new(trees: &'a Trees) -> Self {
        Self { trees, units: Vec::new(), chunks: HashMap::new() }
    }

    pub fn chunk(&mut self, id: ObjectId, size: u64) -> UnitId {
        let next = self.units.len() as UnitId;
        let unit = *self.chunks.entry((id, size)).or_insert(next);
        if unit == next {
            self.units.push(Unit::Chunk(id, size));
        }
        unit
    }

    pub fn bytes(&mut self, bytes: Box<[u8]>) -> UnitId {
        self.push(Unit::Bytes(bytes))
    }

    pub fn slice(&mut self, file: &Arc<ContentReader>, offset: u64, size: usize) -> UnitId {
        self.push(Unit::Slice { file: file.clone(), offset, size })
    }

    fn push(&mut self, unit: Unit) -> UnitId {
        self.units.push(unit);
        self.units.len() as UnitId - 1
    }

    /// Reads every unit once, and returns what `scan` makes of each.
    pub fn scan_all<T: Send>(&self, scan: impl Fn(&[u8]) -> T + Sync) -> Result<Vec<Result<T>>> {
        let all: Vec<UnitId> = (0..self.units.len() as UnitId).collect();
        let scans = Mutex::new(Vec::with_capacity(all.len()));
        self.read_each(&all, |unit, bytes| {
            let scanned = bytes.map(&scan);
            lock(&scans).push((unit, scanned));
        })?;
        let mut scans = std::mem::take(&mut *lock(&scans));
        scans.sort_unstable_by_key(|(unit, _)| *unit);
        Ok(scans.into_iter().map(|(_, scanned)| scanned).collect())
    }

    /// Gives each of these units to `take`, from several threads and in no particular order.
    pub fn read_each(&self, wanted: &[UnitId], take: impl Fn(UnitId, Result<&[u8]>) + Sync) -> Result<()> {
        let mut ids = Vec::new();
        let mut chunks = Vec::new();
        for unit in wanted {
            match &self.units[*unit as usize] {
                Unit::Chunk(id, size) => {
                    ids.push(*id);
                    chunks.push((*unit, *size));
                }
                Unit::Bytes(bytes) => take(*unit, Ok(bytes)),
                Unit::Slice { file, offset, size } => {
                    self.trees.system().check_interrupt()?;
                    let mut bytes = vec![0; *size];
                    take(*unit, file.read_at(*offset, &mut bytes).map(|_| &bytes[..]));
                }
            }
        }
        self.trees.reader().get_many(&ids, |batch| {
            for (position, bytes) in batch {
                let (unit, size) = chunks[*position];
                take(
                    unit,
                    bytes.as_ref().map_err(Error::clone).and_then(|bytes| of_size(&ids[*position], bytes, size)),
                );
            }
            Ok(())
        })
    }
}

/// The chunks, holes and inline bytes of each content, in order.
pub(super) fn flatten(trees: &Trees, contents: &[&Content]) -> Vec<Result<Vec<Extent>>> {
    let flatten_one = |content: &&Content| {
        trees.system().check_interrupt()?;
        let mut extents = Vec::new();
        trees.extents(content, &mut |_, extent| {
            if !matches!(extent, Extent::List(..)) {
                extents.push(extent);
            }
            Ok(())
        })?;
        Ok(extents)
    };
    contents.par_iter().map(flatten_one).collect()
}
