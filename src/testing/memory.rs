//! A store in memory, for simulations and fuzzing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use crate::backend::{Backend, Creation, StoredFile, Upload};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::os::{Disk, System};
use crate::store::Stance;
use crate::store::{Compression, Location};

/// Stands between a client and the files, so that a simulation can delay or fail each call. It makes the call
/// at most once, passing the time that new files get.
pub(crate) type Gate = dyn Fn(&mut dyn FnMut(Timestamp)) -> Result<()> + Send + Sync;

type FilesByName = BTreeMap<String, MemoryFile>;

struct MemoryFile {
    bytes: Vec<u8>,
    modified: Timestamp,
}

#[derive(Clone)]
pub(crate) struct Memory {
    files: Arc<Mutex<FilesByName>>,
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

    fn call<T>(&self, mut work: impl FnMut(&mut FilesByName, Timestamp) -> T) -> Result<T> {
        let mut answer = None;
        (self.gate)(&mut |now| answer = Some(work(&mut lock(&self.files), now)))?;
        Ok(answer.expect("a gate fails the calls that it does not make"))
    }
}

/// A place for a store in memory. Its local disk fails every call, so that it has no cache and no pin.
pub(crate) fn location_in_memory(backend: Memory, system: System) -> Location {
    let disk = Disk::simulated(Arc::new(|_, _, _| Err(std::io::ErrorKind::NotFound.into())));
    Location {
        backend: Arc::new(backend),
        address: "memory".to_owned(),
        system: System { disk, ..system },
        is_pinned: true,
        state_dir: "/state".into(),
        cache_dir: "/cache".into(),
        compression: Compression::Fast,
        accept_change: false,
        digest_will_do: false,
        stance: Stance::default(),
        taking_turns: Vec::new(),
        wanted: None,
        is_proven: true,
    }
}

impl Backend for Memory {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let found = self.call(|files, _| {
            let bytes = &files.get(name)?.bytes;
            let start = bytes.len().min(range.start as usize);
            let end = bytes.len().min(range.end as usize);
            Some(bytes[start..end].to_vec())
        })?;
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{name} is missing")))
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(MemoryUpload { memory: self.clone(), name: name.to_owned(), bytes: Vec::new(), outcome: None }))
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<StoredFile>> {
        let prefix = format!("{folder}/");
        self.call(|files, _| {
            let mut listed = Vec::new();
            for (name, file) in files {
                if name.starts_with(&prefix) && name.as_str() >= from {
                    listed.push(StoredFile {
                        name: name.clone(),
                        size: file.bytes.len() as u64,
                        modified: file.modified,
                    });
                }
            }
            listed
        })
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.call(|files, _| files.remove(name))?;
        Ok(())
    }

    fn sync(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    fn is_remote(&self) -> bool {
        false
    }
}

struct MemoryUpload {
    memory: Memory,
    name: String,
    bytes: Vec<u8>,
    /// Set if the file was stored before `finish`.
    outcome: Option<Result<Creation>>,
}

impl MemoryUpload {
    fn store(&self) -> Result<Creation> {
        self.memory.call(|files, now| {
            if files.contains_key(&self.name) {
                return Creation::Taken;
            }
            files.insert(self.name.clone(), MemoryFile { bytes: self.bytes.clone(), modified: now });
            Creation::New
        })
    }
}

impl Upload for MemoryUpload {
    /// `finish` is called for a pack on a background thread, whose timing would make a seeded simulation differ
    /// from run to run. So a pack is stored as soon as its last piece is written, and so is its parity,
    /// which has only one.
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        if self.name.starts_with("parity/") || (self.name.starts_with("packs/") && is_pack_directory(bytes)) {
            self.outcome = Some(self.store());
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Creation> {
        match self.outcome.take() {
            Some(outcome) => outcome,
            None => self.store(),
        }
    }
}

/// The last piece of a pack is its directory, followed by the directory's length in four bytes.
fn is_pack_directory(piece: &[u8]) -> bool {
    piece.split_last_chunk().is_some_and(|(directory, length)| directory.len() as u32 == u32::from_le_bytes(*length))
}
