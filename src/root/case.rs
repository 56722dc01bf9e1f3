//! Mounts inside a root that ignore case. Beneath one, a rule for `auth.json` has to match `Auth.json` too.
//!
//! Only a walk tells which mounts are there and are not left out, so only those that it entered are asked. Work that
//! began under rules that did not know of such a mount starts again, before it has read any file.

use std::sync::{Arc, Mutex};

use tracing::debug;

use super::filter::Filter;
use super::scan::Scan;
use super::traits::Root;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::manifest::CompiledRules;

/// The work has to call this with each walk before it uses the walk, and has to stop if it fails.
pub(crate) type CaseCheck<'a> = dyn Fn(&Scan) -> Result<()> + Sync + 'a;

/// Runs `work`, and runs it again with amended rules whenever it meets a mount that ignores case and that `compiled`
/// does not know of.
pub(crate) fn retry_if_a_mount_ignores_case<T>(
    root: &dyn Root,
    compiled: &mut Arc<CompiledRules>,
    work: impl Fn(&Arc<CompiledRules>, &CaseCheck<'_>) -> Result<T>,
) -> Result<T> {
    loop {
        let new_mounts = Mutex::new(Vec::new());
        let check = |scan: &Scan| check_mounts(root, compiled, scan, &mut lock(&new_mounts));
        let outcome = work(compiled, &check);
        let new_mounts = std::mem::take(&mut *lock(&new_mounts));
        if new_mounts.is_empty() {
            return outcome;
        }
        *compiled = Arc::new(compiled.ignoring_case_in(new_mounts)?);
    }
}

/// Adds to `new_mounts` those that ignore case unknown to the rules. If there are any, it fails to stop the work.
fn check_mounts(root: &dyn Root, compiled: &CompiledRules, scan: &Scan, new_mounts: &mut Vec<RelPath>) -> Result<()> {
    for mount in scan.mounts() {
        if compiled.ignores_case_in(&mount) || new_mounts.iter().any(|outer| mount.starts_with(outer)) {
            continue;
        }
        let was_entered = scan.find(&mount).is_some_and(|found| found.directory().is_some());
        if was_entered && root.ignores_case(&mount)? == Some(true) {
            debug!(%mount, "starting again, because a mount ignores case");
            new_mounts.push(mount);
        }
    }
    match new_mounts.first() {
        Some(mount) => {
            let error = Error::new(ErrorKind::Busy, format!("the disk at {mount} ignores case"));
            Err(error.with_path(root.path().join(mount.to_path())))
        }
        None => Ok(()),
    }
}

impl Filter {
    /// As [`retry_if_a_mount_ignores_case`], for work to which case matters only through the rules.
    pub fn retry_if_a_mount_ignores_case<T>(
        &mut self,
        root: &dyn Root,
        work: impl Fn(&Self, &CaseCheck<'_>) -> Result<T>,
    ) -> Result<T> {
        if !self.compiled.has_patterns() {
            return work(self, &|_| Ok(()));
        }
        let original = self.clone();
        retry_if_a_mount_ignores_case(root, &mut self.compiled, |compiled, check| {
            work(&Self { compiled: compiled.clone(), ..original.clone() }, check)
        })
    }

    /// Walks the root, under rules that fit its mounts. `None` if it is missing.
    pub fn scan(&mut self, root: &dyn Root) -> Result<Option<Scan>> {
        self.retry_if_a_mount_ignores_case(root, |filter, check| {
            let Some(scan) = root.scan(filter)? else { return Ok(None) };
            check(&scan)?;
            Ok(Some(scan))
        })
    }
}
