//! Keeping other programs away from the databases and settings files that a restore swaps.

use std::collections::BTreeSet;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::restore::plan::Plan;
use crate::restore::request::Restore;
use crate::restore::settings::SettingsFile;
use crate::root::{LockOutcome, LockRequest};

/// Takes every lock that the swap needs. They are held until the result is dropped.
pub(super) fn lock_for_swap(restore: &Restore<'_>, plan: &Plan) -> Result<Vec<LockOutcome>> {
    let mut locks = vec![restore.lock_databases(plan)?];
    let mut lock_dirs = BTreeSet::new();
    // A file that is removed is not locked. Its lock is a directory beside it, which would keep their parent from
    // being removed too.
    for item in plan.items.iter().filter(|item| item.is_settings && !item.action.removes()) {
        let file = SettingsFile::new(restore, plan, &item.path);
        let Some(rules) = file.lock_rules() else { continue };
        // Files may share a lock, and taking it twice would wait for ourselves.
        let is_new = lock_dirs.insert(rules.lock_dir.clone());
        if is_new && let Some(lock) = file.lock()? {
            locks.push(lock);
        }
    }
    Ok(locks)
}

impl Restore<'_> {
    /// Locks the databases that the plan replaces, or fails if a process has one open.
    pub fn lock_databases(&self, plan: &Plan) -> Result<LockOutcome> {
        match self.root.lock(&LockRequest::Databases(self.live_databases(plan)))? {
            LockOutcome::Taken(path, holder) => {
                let path = self.full_path(&path);
                let message = format!("the database {} is open in {holder}", escape_path(&path));
                let error = Error::new(ErrorKind::Busy, message).with_path(path);
                Err(error.with_hint("stop that program or have it close the database, then restore again"))
            }
            outcome => Ok(outcome),
        }
    }

    /// The live files that are databases and go, or that a database replaces.
    ///
    /// They are spelled as the walk found them, not as the snapshot has them. Locking opens a file, and FUSE refuses
    /// to make a name while the file that had it in another case is still open under that name.
    fn live_databases(&self, plan: &Plan) -> Vec<RelPath> {
        let names = plan.database_names(self.compiled);
        let mut paths = Vec::new();
        for item in &plan.items {
            if item.live().is_some() && names.contains(&*self.compiled.comparable(&item.path)) {
                paths.push(item.path.clone());
            }
        }
        paths
    }
}
