//! Objects that are in no store, and that a reader gives out like any other.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use crate::format::ObjectId;
use crate::os::File;

#[derive(Default)]
pub(super) struct Unstored {
    in_memory: HashMap<ObjectId, Vec<u8>>,
    /// A temporary file for those that may be too many for memory, and where each lies in it.
    pub spool: Option<File>,
    spooled: HashMap<ObjectId, Range<u64>>,
    spool_size: u64,
}

impl Unstored {
    pub fn keep_in_memory(&mut self, id: ObjectId, bytes: &[u8]) {
        self.in_memory.insert(id, bytes.to_vec());
    }

    pub fn keep_in_spool(&mut self, id: ObjectId, bytes: &[u8]) -> io::Result<()> {
        if !self.spooled.contains_key(&id) {
            let start = self.spool_size;
            self.spool.as_ref().ok_or(io::ErrorKind::Unsupported)?.write_at(bytes, start)?;
            self.spool_size += bytes.len() as u64;
            self.spooled.insert(id, start..self.spool_size);
        }
        Ok(())
    }

    pub fn get(&self, id: &ObjectId) -> io::Result<Option<Vec<u8>>> {
        let (Some(spool), Some(range)) = (&self.spool, self.spooled.get(id)) else {
            return Ok(self.in_memory.get(id).cloned());
        };
        let mut bytes = Vec::new();
        spool.read_into(range.clone(), &mut bytes)?;
        if ObjectId::of(&bytes) != *id {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Some(bytes))
    }
}
