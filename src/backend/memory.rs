//! A store in memory, for simulations and fuzzing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use super::{Backend, Creation, Listed, Upload};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;

/// Is given each call to make, once or not at all, with the time to stamp new files with.
pub(crate) type Gate = dyn Fn(&mut dyn FnMut(Timestamp)) -> Result<()> + Send + Sync;

type Files = BTreeMap<String, (Vec<u8>, Timestamp)>;

#[derive(Clone)]
pub(crate) struct Memory {
    files: Arc<Mutex<Files>>,
    gate: Arc<Gate>,
}

impl Memory {
    pub fn new() -> Self {
        let open = |call: &mut dyn FnMut(Timestamp)| {
            call(Timestamp::UNIX_EPOCH);
            Ok(())
        };
        Self { files: Arc::default(), gate: Arc::new(open) }
    }

    /// The same files, for a client whose calls pass a gate.
    #[cfg(test)]
    pub fn behind(&self, gate: Arc<Gate>) -> Self {
        Self { files: self.files.clone(), gate }
    }

    fn call<T>(&self, mut work: impl FnMut(&mut Files, Timestamp) -> T) -> Result<T> {
        let mut answer = None;
        (self.gate)(&mut |now| answer = Some(work(&mut lock(&self.files), now)))?;
        Ok(answer.expect("a gate fails the calls that it does not make"))
    }
}

impl Backend for Memory {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let part =
            |bytes: &[u8]| bytes[bytes.len().min(range.start as usize)..bytes.len().min(range.end as usize)].to_vec();
        let found = self.call(|files, _| files.get(name).map(|(bytes, _)| part(bytes)))?;
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{name} is missing")))
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(Arriving { memory: self.clone(), name: name.to_owned(), bytes: Vec::new(), outcome: None }))
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<Listed>> {
        self.call(|files, _| {
            let wanted =
                files.iter().filter(|(name, _)| name.starts_with(&format!("{folder}/")) && name.as_str() >= from);
            wanted
                .map(|(name, (bytes, modified))| Listed {
                    name: name.clone(),
                    size: bytes.len() as u64,
                    modified: *modified,
                })
                .collect()
        })
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.call(|files, _| drop(files.remove(name)))
    }

    fn sync(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    fn is_remote(&self) -> bool {
        false
    }
}

struct Arriving {
    memory: Memory,
    name: String,
    bytes: Vec<u8>,
    outcome: Option<Result<Creation>>,
}

impl Arriving {
    fn store(&self) -> Result<Creation> {
        self.memory.call(|files, now| match files.contains_key(&self.name) {
            true => Creation::Taken,
            false => {
                files.insert(self.name.clone(), (self.bytes.clone(), now)).map_or(Creation::New, |_| Creation::Taken)
            }
        })
    }
}

impl Upload for Arriving {
    /// A pack is finished on a thread of its own, whose timing no seed decides. So it arrives with its
    /// directory, which is the piece that ends in its own length.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        if self.name.starts_with("packs/") && bytes.ends_with(&(bytes.len() as u32).wrapping_sub(4).to_le_bytes()) {
            self.outcome = Some(self.store());
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Creation> {
        self.outcome.take().unwrap_or_else(|| self.store())
    }
}
