//! Ending a restore by its journal: rolling it back unless it was done, and then tidying up.
//!
//! Recovery may itself be killed at any point, so every step of it can be repeated.

use std::io;

use tracing::debug;

use super::encoding::JournalStatus;
use super::file::Journal;
use crate::base::error::{At, Optional, Result};
use crate::base::text::escape_path;
use crate::format::journal::{CURRENT, DORMANT, RestoreState, SafetyMark, needless_name};
use crate::format::store::{Change, Listing, Version};
use crate::format::{HistoryId, Time};
use crate::os::Dir;
use crate::root::{Kept, Swap, WritableRoot};
use crate::store::{Store, unless_damaged};

/// What recovery did.
#[derive(Debug, Default)]
pub(crate) struct Recovered {
    pub rolled_back: bool,
    pub kept: Vec<Kept>,
}

impl Journal {
    /// Whether there is anything to recover: a journal, or a dormant one whose staging directory is back.
    pub fn is_pending(&self, root: &dyn WritableRoot) -> Result<bool> {
        if self.exists()? {
            return Ok(true);
        }
        match unless_damaged(self.read(DORMANT))?.flatten() {
            Some((status, _)) => has_staging_directory(root, &status),
            None => Ok(false),
        }
    }

    /// Finishes whatever a journal says was cut short. Call it with the root locked exclusively.
    pub fn recover(&self, root: &dyn WritableRoot) -> Result<Recovered> {
        let mut recovered = Recovered::default();
        let Some(dir) = self.dir()? else { return Ok(recovered) };
        self.wake_dormant(&dir, root)?;
        let Some((mut status, swap)) = self.read(CURRENT)? else { return Ok(recovered) };
        debug!(root = %escape_path(root.path()), state = ?status.state, "recovering from a restore's journal");
        // The process that wrote the journal may have died before it was durable.
        dir.sync().at("sync", &self.path)?;

        if status.state != RestoreState::Staging && !has_staging_directory(root, &status)? {
            // The disk that the restore began on may only be unmounted, so the journal is kept for its return.
            debug!("the staging directory is not there, so the journal becomes dormant");
            if status.state == RestoreState::Done {
                // The process may have died between removing that directory and mending its base's attributes.
                root.end_staging(&status.staging, None)?;
            }
            rename_current(&dir, DORMANT).at("write", &self.path)?;
            return Ok(recovered);
        }
        if status.state == RestoreState::Swapping {
            recovered.kept = root.roll_back(&status.staging, &swap)?;
            debug!(steps = swap.steps.len(), kept = recovered.kept.len(), "rolled back the swap");
            // A rollback tells from the staging directory how far the swap had got. So before any of that is
            // removed, the journal has to say that there is nothing left to roll back.
            status.state = RestoreState::Staging;
            self.write(&status, &Swap::default())?;
        }
        recovered.rolled_back = status.state == RestoreState::Staging;
        recovered.kept.extend(self.close(root, &status, &swap)?);
        Ok(recovered)
    }

    /// Makes the dormant journal the current one, if there is no other and its staging directory is back.
    fn wake_dormant(&self, dir: &Dir, root: &dyn WritableRoot) -> Result<()> {
        if !self.exists()?
            && let Some((status, _)) = self.read(DORMANT)?
            && has_staging_directory(root, &status)?
        {
            debug!("the staging directory of a dormant journal is back");
            dir.rename(DORMANT, dir, CURRENT).at("write", &self.path)?;
        }
        Ok(())
    }

    /// Removes the staging directory, and then the journal.
    pub fn close(&self, root: &dyn WritableRoot, status: &JournalStatus, swap: &Swap) -> Result<Vec<Kept>> {
        debug!(state = ?status.state, "removing the staging directory and the journal");
        let is_done = status.state == RestoreState::Done;
        let kept = root.end_staging(&status.staging, if is_done { Some(swap) } else { None })?;
        let Some(dir) = self.dir()? else { return Ok(kept) };
        let closed = match &status.safety {
            // The store may be out of reach now, so the journal stays as a reminder to forget the safety snapshot.
            Some(mark) if !is_done => rename_current(&dir, &mark.needless_name),
            _ => dir.remove(CURRENT),
        };
        closed.at("remove", self.path.join(CURRENT))?;
        Ok(kept)
    }

    /// Forgets the safety snapshot of a restore that was rolled back, which the next undo would otherwise take.
    pub fn forget_needless_safety(&self, store: &Store) -> Result<()> {
        let name = needless_name(store.address());
        let Some((JournalStatus { safety: Some(mark), .. }, _)) = self.read(&name)? else { return Ok(()) };
        debug!(source = %mark.source, "forgetting the safety snapshot of a restore that was rolled back");
        store.commit(|state| {
            let needless = state.snapshots(&mark.source).iter().filter(|listing| is_marked(listing, &mark));
            Ok(needless.map(|listing| Change::Forget(mark.source.clone(), listing.id)).collect())
        })?;
        if let Some(dir) = self.dir()? {
            dir.remove(&name).optional().at("remove", self.path.join(&name))?;
        }
        Ok(())
    }
}

/// Identifies the safety snapshot that is about to be committed with this time.
pub(crate) fn safety_mark(store: &Store, source: &HistoryId, created: Time) -> SafetyMark {
    let after = store.state().histories.get(source).map_or(0, |history| history.last_safety);
    SafetyMark { needless_name: needless_name(store.address()), source: source.clone(), after, created }
}

fn is_marked(listing: &Listing, mark: &SafetyMark) -> bool {
    matches!(listing.version, Version::Safety(number) if number > mark.after) && listing.created == mark.created
}

/// Gives the current journal another name, in place of any older journal of that name.
fn rename_current(dir: &Dir, name: &str) -> io::Result<()> {
    dir.remove(name).optional()?;
    dir.rename(CURRENT, dir, name)
}

fn has_staging_directory(root: &dyn WritableRoot, status: &JournalStatus) -> Result<bool> {
    let path = status.staging.path()?;
    // The parent is looked at first. It is usually absent, and a root behind a command knows that without a request.
    let parent = path.parent().unwrap_or_default();
    Ok(root.stat(&parent)?.is_some() && root.stat(&path)?.is_some())
}
