//! Roots that lie inside a source's root, or around it. A restore of either changes both.

use std::path::Path;

use crate::disk::Lock;
use crate::error::{Error, ErrorKind, Result};
use crate::machine::{Machine, Source};
use crate::path::RelPath;
use crate::restore::Journal;
use crate::text::escape_path;

impl Machine {
    /// Fails if a command on an overlapping root rules out `lock`, and rolls back any restore of one that was cut short.
    pub(super) fn settle_overlapping(&self, source: &Source, lock: Lock) -> Result<()> {
        for journal in self.journal_of(source).others()? {
            let conflicts = journal.conflicts_with(lock)?;
            if !conflicts && !journal.exists()? && !journal.has_dormant()? {
                continue;
            }
            let Some(other) = self.overlapping(source, &journal)? else { continue };
            if conflicts {
                return Err(busy(&other, source, lock));
            }
            let root = self.root_of(&other)?;
            if journal.is_pending(&*root)? {
                let _locked = self.lock(&other, &*root, Lock::Exclusive)?;
                self.roll_back(&other, &*root)?;
            }
        }
        Ok(())
    }

    /// `source` with the journal's root for its own, if the two overlap.
    fn overlapping(&self, source: &Source, journal: &Journal) -> Result<Option<Source>> {
        let configured = || {
            let mut sources = self.config.sources.keys().filter_map(|name| self.source(name).ok());
            sources.find(|other| self.journal_of(other).is(journal)).map(|other| other.real_root())
        };
        let Some(root) = journal.root()?.or_else(configured).filter(|root| overlaps(source, root)) else {
            return Ok(None);
        };
        // The same path behind another command is another place.
        Ok(Some(Source { root, ..source.clone() }).filter(|other| self.journal_of(other).is(journal)))
    }
}

/// An inner root that the source's rules leave out altogether is nothing to it.
fn overlaps(source: &Source, other: &Path) -> bool {
    let own = source.real_root();
    match other.strip_prefix(&own) {
        Ok(inside) => RelPath::typed(inside, None).map_or(true, |inside| source.compiled.may_keep_beneath(&inside)),
        Err(_) => own.starts_with(other),
    }
}

fn busy(other: &Source, source: &Source, lock: Lock) -> Error {
    let verb = if lock == Lock::Shared { "a restore" } else { "a restore or a snapshot" };
    let (theirs, ours) = (escape_path(&other.root), escape_path(&source.root));
    Error::new(ErrorKind::Busy, format!("{verb} of {theirs}, which overlaps {ours}, is running"))
        .with_hint("try again when it has ended")
}
