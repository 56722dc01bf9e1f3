//! The files of a store that an audit has found at fault, by kind, and how they are reported.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::log::LogFaults;
use crate::base::text::escape;
use crate::format::store::log::{self, entry_name};
use crate::format::{FileName, Folder};
use crate::maintain::inventory::Fault;
use crate::store::DuplicatedFile;

#[derive(Clone, Debug)]
pub(crate) struct DamagedFile {
    /// As the store names it.
    pub file: String,
    pub problem: String,
}

impl DamagedFile {
    pub fn new(file: impl Into<String>, problem: impl Display) -> Self {
        Self { file: file.into(), problem: problem.to_string() }
    }
}

#[derive(Default)]
pub(in crate::maintain) struct Faults {
    /// Copies of the config and of keys, by name.
    pub duplicated: BTreeMap<String, (DuplicatedFile, Fault)>,
    pub log: LogFaults,
    pub segments: BTreeMap<FileName, Fault>,
    pub packs: BTreeMap<FileName, Fault>,
    pub parity: BTreeMap<FileName, Fault>,
    /// How many packs lack the parity that is due. That is no damage: the setting may be newer than they are.
    pub packs_without_parity: u64,
    /// The index lacks a row that a pack's own directory has.
    pub index_is_wrong: bool,
    /// Files were written after this entry, which lies beyond the log's end.
    pub lost_tail: Option<u64>,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.duplicated.is_empty()
            && self.log.is_empty()
            && self.parity.is_empty()
            && self.segments.is_empty()
            && self.packs.is_empty()
            && !self.index_is_wrong
            && self.lost_tail.is_none()
    }

    /// Adds packs that a reader has failed on. A fault that is already known says more, and stays.
    pub fn add_damaged_packs(&mut self, packs: BTreeSet<FileName>) {
        for name in packs {
            self.packs.entry(name).or_insert(Fault::Damaged);
        }
    }

    pub fn described(&self) -> Vec<DamagedFile> {
        let mut files = Vec::new();
        for (name, (_, fault)) in &self.duplicated {
            files.push(DamagedFile::new(name, fault));
        }
        for (file, fault) in &self.log.redundant {
            files.push(DamagedFile::new(file.path(), fault));
        }
        for (number, fault) in &self.log.lost {
            files.push(DamagedFile::new(entry_name(*number), fault));
        }
        for path in &self.log.conflicts {
            files.push(DamagedFile::new(escape(path), Fault::Conflict));
        }
        if let Some(seen) = self.lost_tail {
            files.push(DamagedFile::new(log::FOLDER, format!("has lost its end, up to entry {seen} at least")));
        }
        for (name, fault) in &self.segments {
            files.push(DamagedFile::new(Folder::Index.path(name), fault));
        }
        if self.index_is_wrong {
            files.push(DamagedFile::new(Folder::Index.name(), "disagrees with the packs"));
        }
        for (name, fault) in &self.packs {
            files.push(DamagedFile::new(Folder::Packs.path(name), fault));
        }
        for (name, fault) in &self.parity {
            files.push(DamagedFile::new(Folder::Parity.path(name), fault));
        }
        files
    }
}
