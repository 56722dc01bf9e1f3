//! Mounts inside a root that ignore case. Beneath one, a rule has to match every spelling.
//!
//! Only a walk tells which mounts are there and are not left out, so only those that it entered are asked.
//! Work that began under rules that did not know of one starts again, before it has read any file.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::{Directory, Filter, Root, Scan};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::manifest::CompiledRules;
use crate::os::Stat;

/// Has to see each walk before anything is done with it. Its error has to end the work.
pub(crate) type CaseCheck<'a> = dyn Fn(&Scan) -> Result<()> + Sync + 'a;

/// Runs `work` until its walks meet no mount that ignores case and that `compiled` has yet to learn of.
pub(crate) fn fitting_rules_to_mounts<T>(
    root: &dyn Root,
    compiled: &mut Arc<CompiledRules>,
    work: impl Fn(&Arc<CompiledRules>, &CaseCheck<'_>) -> Result<T>,
) -> Result<T> {
    loop {
        let found = Mutex::new(Vec::new());
        let check = |scan: &Scan| {
            let mut found = lock(&found);
            for mount in scan.mounts() {
                let is_known = compiled.ignores_case_in(&mount) || found.iter().any(|outer| mount.starts_with(outer));
                if !is_known
                    && scan.find(&mount).is_some_and(|one| one.directory().is_some())
                    && root.ignores_case(&mount)? == Some(true)
                {
                    found.push(mount);
                }
            }
            match found.first() {
                Some(mount) => Err(Error::new(ErrorKind::Busy, format!("the disk at {mount} ignores case"))),
                None => Ok(()),
            }
        };
        let outcome = work(compiled, &check);
        let found = std::mem::take(&mut *lock(&found));
        if found.is_empty() {
            return outcome;
        }
        *compiled = Arc::new(compiled.ignoring_case_in(found)?);
    }
}

impl Filter {
    /// As [`fitting_rules_to_mounts`], for work to which case matters only through the rules.
    pub fn fitting_to_mounts<T>(
        &mut self,
        root: &dyn Root,
        work: impl Fn(&Self, &CaseCheck<'_>) -> Result<T>,
    ) -> Result<T> {
        if !self.compiled.has_patterns() {
            return work(self, &|_| Ok(()));
        }
        let rest = self.clone();
        fitting_rules_to_mounts(root, &mut self.compiled, |compiled, check| {
            work(&Self { compiled: compiled.clone(), ..rest.clone() }, check)
        })
    }

    /// Walks the root, under rules that fit its mounts. `None` if it is missing.
    pub fn scan(&mut self, root: &dyn Root) -> Result<Option<Scan>> {
        self.fitting_to_mounts(root, |filter, check| {
            let Some(scan) = root.scan(filter)? else { return Ok(None) };
            check(&scan)?;
            Ok(Some(scan))
        })
    }
}

impl Scan {
    /// The mount points that the walk took in.
    pub fn mounts(&self) -> BTreeSet<RelPath> {
        let mut mounts = BTreeSet::new();
        find_mounts(&RelPath::root(), &self.stat, &self.root, &mut mounts);
        mounts
    }
}

fn find_mounts(path: &RelPath, stat: &Stat, directory: &Directory, mounts: &mut BTreeSet<RelPath>) {
    for found in &directory.children {
        // A Btrfs subvolume is no mount, but has a device of its own, and no rename leaves it either.
        if found.stat.mount || (found.stat.is_dir() && found.stat.device != stat.device) {
            mounts.insert(path.join(&found.name));
        }
        if let Some(inner) = found.directory() {
            find_mounts(&path.join(&found.name), &found.stat, inner, mounts);
        }
    }
}
