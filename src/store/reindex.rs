//! Replacing all segments by one, which has no rows for packs that are gone.

use std::sync::Arc;

use rayon::prelude::*;

use super::Store;
use super::index::{Index, unless_damaged};
use super::segment::Segment;
use super::state::{Change, State};
use crate::base::error::{ErrorKind, Result};
use crate::format::{FileName, Folder};

impl Store {
    /// Merges the segments of `index` and commits the result. Returns its size, and the state afterwards.
    pub fn compact_index(&self, index: &Index) -> Result<(u64, Arc<State>)> {
        self.replace_segments(index.state(), &index.segments())
    }

    /// Commits an index made from the packs' own directories. Where one of those cannot be read,
    /// that pack keeps the rows that `index` has for it.
    pub fn rebuild_index(&self, index: &Index) -> Result<Arc<State>> {
        let read = |(at, (name, info)): (usize, &(_, super::PackInfo))| {
            unless_damaged(self.pack_rows(name, info.size, at as u32))
        };
        let directories: Vec<_> =
            self.overlapped(|| index.packs().par_iter().enumerate().map(read).collect::<Result<_>>())?;
        let mut rows = Vec::new();
        for row in index.rows() {
            rows.extend(Some(row?).filter(|row| directories[row.pack as usize].is_none()));
        }
        rows.extend(directories.into_iter().flatten().flatten());
        let names: Vec<FileName> = index.state().packs.keys().copied().collect();
        self.replace_segments(index.state(), &[Arc::new(Segment::of(rows, &names)?)]).map(|(_, after)| after)
    }

    fn replace_segments(&self, old: &State, inputs: &[Arc<Segment>]) -> Result<(u64, Arc<State>)> {
        let name = FileName { seen: self.log().head, salt: self.system().random_bytes() };
        let replace = || {
            let live = |pack: &FileName| old.packs.contains_key(pack);
            let info = (!old.packs.is_empty()).then(|| self.write_merged(&name, inputs, live)).transpose()?;
            let state = self.commit(|state| {
                let retired = old.segments.keys().filter(|name| state.segments.contains_key(name));
                let added = info.map(|info| Change::AddSegment(name, info));
                Ok(retired.copied().map(Change::RetireSegment).chain(added).collect())
            })?;
            Ok((info.map_or(0, |info| info.size), state))
        };
        replace().inspect_err(|error: &crate::Error| {
            if error.kind() != ErrorKind::OutcomeUnknown {
                let _ = self.backend().delete(&Folder::Index.path(&name));
            }
        })
    }
}
