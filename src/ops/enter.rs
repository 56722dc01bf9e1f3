//! The first step of every verb on a root: lock it, and roll back any restore that was cut short.
//! Both cover the roots that overlap it.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::config::{Machine, Source};
use crate::os::{File, Lock};
use crate::root::{HeldLock, LockOutcome, LockRequest, STAGING, WritableRoot};
use crate::store::Store;

/// While this lives the root is whole, and no restore but ours touches it.
pub(crate) struct Entered {
    /// This user's lock on the root.
    _own: File,
    /// Shows commands on overlapping roots that this one runs.
    announced: Option<File>,
    /// The lock on the root itself, which other users see too. A missing root has none.
    root: Option<HeldLock>,
}

fn busy(source: &Source, lock: Lock) -> Error {
    let other = if lock == Lock::Shared { "a restore" } else { "another restore or a snapshot" };
    Error::new(ErrorKind::Busy, format!("{other} of {} is running", escape_path(&source.root)))
        .with_hint("try again when it has ended")
}

impl Entered {
    /// Locks the root itself, if it has come into being.
    pub fn lock_root(&mut self, source: &Source, root: &dyn WritableRoot, lock: Lock) -> Result<()> {
        if self.root.is_none() {
            match root.lock(&LockRequest::Root(lock))? {
                LockOutcome::Held(held) => self.root = Some(held),
                LockOutcome::Taken(..) => return Err(busy(source, lock)),
                LockOutcome::NotNeeded => {}
            }
        }
        Ok(())
    }
}

impl Machine {
    /// Rolls back an interrupted restore of the source, if there is one.
    pub fn recover(&self, source: &Source, store: Option<&Store>) -> Result<()> {
        let journal = self.journal_of(source);
        if journal.exists()? {
            self.enter(source, &*self.root_of(source)?, Lock::Exclusive, None)?;
        }
        store.map_or(Ok(()), |store| journal.forget_needless_safety(store))
    }

    /// Every command on a source ends an interrupted restore of it, if it can; those on its root insist.
    pub fn recover_if_possible(&self, name: &crate::format::Label, store: Option<&Store>) {
        if let Ok(source) = self.source(name) {
            self.recover(&source, store).unwrap_or_else(|error| self.user.note(&format!("{error}.")));
        }
    }

    /// Given the store, it also forgets the safety snapshot of a restore that it rolls back.
    pub fn enter(
        &self,
        source: &Source,
        root: &dyn WritableRoot,
        lock: Lock,
        store: Option<&Store>,
    ) -> Result<Entered> {
        let journal = self.journal_of(source);
        let announced = journal.announce(&source.real_root(), lock)?;
        // This comes before the root is opened, since rolling back an outer root can remove this one and make it anew.
        self.settle_overlapping(source, lock)?;
        let mut entered = self.lock(source, root, lock)?;
        if root.stat(&RelPath::new(STAGING.as_bytes())?)?.is_some() || journal.is_pending(root)? {
            if lock == Lock::Shared {
                drop(entered);
                entered = self.lock(source, root, Lock::Exclusive)?;
            }
            self.roll_back(source, root)?;
        }
        // A full store must not stand in the way of a restore. Only `undo` insists on this.
        let _ = store.map(|store| journal.forget_needless_safety(store));
        entered.announced = Some(announced);
        Ok(entered)
    }

    pub(super) fn lock(&self, source: &Source, root: &dyn WritableRoot, lock: Lock) -> Result<Entered> {
        let own = self.journal_of(source).try_lock(lock)?.ok_or_else(|| busy(source, lock))?;
        let mut entered = Entered { _own: own, announced: None, root: None };
        entered.lock_root(source, root, lock)?;
        Ok(entered)
    }

    /// Call it with the root locked exclusively.
    pub(super) fn roll_back(&self, source: &Source, root: &dyn WritableRoot) -> Result<()> {
        let recovered = self.journal_of(source).recover(root);
        let recovered = recovered.map_err(|error| error.within("cannot roll back an interrupted restore"))?;
        if recovered.rolled_back {
            self.user.warn(&format!("rolled back an interrupted restore of {}", escape_path(&source.root)));
        }
        for kept in &recovered.kept {
            self.user.warn(&kept.to_string());
        }
        root.clear_foreign_staging()
    }
}
