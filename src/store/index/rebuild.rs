//! Replacing all segments by one, which has no rows for packs that are gone.
//!
//! The old segments are only retired here. gc and repair delete their files once that is durable.

use std::sync::Arc;

use super::lookup::{Index, read_directories};
use super::merge;
use super::segment::Segment;
use crate::base::error::{ErrorKind, Result};
use crate::format::store::{Change, State};
use crate::format::{FileName, Folder};

/// The result of replacing an index's segments.
pub(crate) struct Replacement {
    /// The size of the new segment.
    pub written_bytes: u64,
    /// The state after the commit.
    pub state: Arc<State>,
}

impl Index {
    /// Merges all segments into one, and commits it.
    pub fn compact(&self) -> Result<Replacement> {
        self.replace_segments(&self.segments())
    }

    /// Commits one segment that is made from the packs' own directories. Where one of those cannot be read,
    /// that pack keeps the rows that this index has for it.
    pub fn rebuild(&self) -> Result<Replacement> {
        let directories = read_directories(self.store(), self.packs())?;
        let mut rows = Vec::new();
        for row in self.rows() {
            let row = row?;
            if directories[row.pack as usize].is_none() {
                rows.push(row);
            }
        }
        for directory in directories.into_iter().flatten() {
            rows.extend(directory);
        }
        let names: Vec<FileName> = self.packs().iter().map(|(name, _)| *name).collect();
        self.replace_segments(&[Arc::new(Segment::in_memory(rows, &names)?)])
    }

    fn replace_segments(&self, inputs: &[Arc<Segment>]) -> Result<Replacement> {
        let store = self.store();
        let name = store.new_file_name();
        let outcome = self.write_and_commit(name, inputs);
        // If the outcome is unknown, an entry that names the new segment may still land, so the file has to stay.
        if let Err(error) = &outcome
            && error.kind() != ErrorKind::OutcomeUnknown
        {
            let _ = store.backend().delete(&Folder::Index.path(&name));
        }
        outcome
    }

    fn write_and_commit(&self, name: FileName, inputs: &[Arc<Segment>]) -> Result<Replacement> {
        let store = self.store();
        let old = self.state();
        let written = if old.packs.is_empty() {
            None
        } else {
            Some(merge::write(store.segments(), &name, inputs, |pack| old.packs.contains_key(pack))?)
        };
        let state = store.commit(|state| {
            let still_live = old.segments.keys().filter(|name| state.segments.contains_key(name));
            let mut changes: Vec<Change> = still_live.copied().map(Change::RetireSegment).collect();
            if let Some(info) = written {
                changes.push(Change::AddSegment(name, info));
            }
            Ok(changes)
        })?;
        Ok(Replacement { written_bytes: written.map_or(0, |info| info.size), state })
    }
}
