//! Locking one root, and rolling it back under that lock. Snapshots share a root, and a restore has it alone.

use super::root::LiveRoot;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::text::escape_path;
use crate::os::{File, Lock};
use crate::root::{HeldLock, LockOutcome, LockRequest};

/// While this lives, no restore but ours touches the root.
pub(crate) struct RootLock {
    /// This user's lock, which lies beside the root's journal.
    _own: File,
    /// The lock on the root itself, which other users see too. A missing root has none.
    root: Option<HeldLock>,
    /// Shows this user's calls on overlapping roots that this one runs.
    pub(super) announcement: Option<File>,
}

impl RootLock {
    /// It never waits.
    pub(super) fn take(live: &LiveRoot<'_>, lock: Lock) -> Result<Self> {
        let own = live.journal().try_lock(lock)?.ok_or_else(|| busy(live, lock))?;
        let mut taken = Self { _own: own, root: None, announcement: None };
        taken.lock_root_itself(live, lock)?;
        Ok(taken)
    }

    /// Call it again after making a root that was missing.
    pub fn lock_root_itself(&mut self, live: &LiveRoot<'_>, lock: Lock) -> Result<()> {
        if self.root.is_none() {
            match live.root().lock(&LockRequest::Root(lock))? {
                LockOutcome::Held(held) => self.root = Some(held),
                LockOutcome::Taken(..) => return Err(busy(live, lock)),
                LockOutcome::NotNeeded => {}
            }
        }
        Ok(())
    }
}

fn busy(live: &LiveRoot<'_>, lock: Lock) -> Error {
    let root = &live.source.root;
    let other = if lock == Lock::Shared { "a restore" } else { "another restore or a snapshot" };
    Error::new(ErrorKind::Busy, format!("{other} of {} is running", escape_path(root)))
        .with_path(root)
        .with_hint("try again when it has ended")
}

/// Takes back a restore that was cut short. Call it with the root locked exclusively.
pub(super) fn roll_back(live: &LiveRoot<'_>) -> Result<()> {
    let recovered = live.journal().recover(live.writable_root());
    let recovered = recovered.map_err(|error| error.within("cannot roll back an interrupted restore"))?;
    if recovered.rolled_back {
        let message = format!("rolled back an interrupted restore of {}", escape_path(&live.source.root));
        live.context.warn(Topic::Rollback, message);
    }
    for kept in &recovered.kept {
        live.context.warn(Topic::Rollback, kept.to_string());
    }
    live.writable_root().clear_foreign_staging()
}
