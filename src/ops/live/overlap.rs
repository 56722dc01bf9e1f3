//! Roots that lie inside a source's root, or around it. A restore of either changes both.

use std::path::{Path, PathBuf};

use super::lock::{RootLock, roll_back};
use super::root::{LiveRoot, journal_of};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::config::{Context, Source, Sources};
use crate::manifest::LeftOut;
use crate::os::Lock;
use crate::restore::{Held, Journal};
use crate::root::{LocalRoot, Root, STAGING, Scratch};

/// Fails if a call on an overlapping root rules out `lock`, and rolls back any restore of one that was cut short.
pub(super) fn settle_overlapping(context: &Context, source: &Source, lock: Lock) -> Result<()> {
    for journal in journal_of(context, source).others()? {
        let conflicts = journal.conflicts_with(lock, Held::Whole)?;
        let conflicts_in_files = journal.conflicts_with(lock, Held::SomeFiles)?;
        if !conflicts && !conflicts_in_files && !journal.exists()? && !journal.has_dormant()? {
            continue;
        }
        let Some(other) = overlapping(context, source, &journal)? else { continue };
        // Files in a directory around the root, such as the home, are no part of the root.
        if conflicts || (conflicts_in_files && other.root.starts_with(source.real_root())) {
            return Err(busy(&other, source, lock));
        }
        let live = LiveRoot::open(context, &other)?;
        if journal.is_pending(live.writable_root())? {
            let _lock = RootLock::take(&live, Lock::Exclusive)?;
            roll_back(&live)?;
        }
    }
    Ok(())
}

pub(super) fn extent_of(source: &Source) -> Held {
    if source.files.is_empty() { Held::Whole } else { Held::SomeFiles }
}

/// `source` with the journal's root for its own, if the two overlap.
fn overlapping(context: &Context, source: &Source, journal: &Journal) -> Result<Option<Source>> {
    let owns_journal = |source: &Source| journal_of(context, source).is_same_root(journal);
    // A journal of release 0.1 does not say which root it is of, so the config has to.
    let root = match journal.root()? {
        Some(root) => Some(root),
        None => Sources::new(context).loadable().find(owns_journal).map(|other| other.real_root()),
    };
    let Some(root) = root.filter(|root| overlaps(source, root)) else { return Ok(None) };
    let mut other = source.clone();
    other.root = root;
    // The same path behind another command is another place, and has another journal.
    Ok(if owns_journal(&other) { Some(other) } else { None })
}

/// A sentence for each restore in or around the root that has not ended. Call it once the root is entered:
/// they are then other users', or were begun through another `via` command, and we cannot roll them back.
pub(crate) fn foreign_restores(live: &LiveRoot<'_>, left_out: &[LeftOut]) -> Result<Vec<String>> {
    let mut dirs = unfinished_within(live.root(), left_out)?;
    if live.root().is_local() {
        for ancestor in live.source.real_root().ancestors().skip(1) {
            let outer = LocalRoot::new(ancestor, &live.context.system, Scratch::default());
            // A directory above the root may be closed to us.
            if outer.stat(&RelPath::new(STAGING.as_bytes())?).is_ok_and(|stat| stat.is_some())
                && outer.has_unfinished_restore(&RelPath::root())?
            {
                dirs.push(ancestor.to_owned());
            }
        }
    }
    Ok(dirs.iter().map(|dir| half_restored(dir)).collect())
}

/// Refuses to restore around someone else's unfinished restore, whose rollback would then mix the two.
pub(crate) fn check_no_foreign_restore(root: &dyn Root, left_out: &[LeftOut]) -> Result<()> {
    let Some(dir) = unfinished_within(root, left_out)?.pop() else { return Ok(()) };
    Err(Error::new(ErrorKind::Refused, half_restored(&dir)).with_path(&dir).with_hint(format!(
        "take a snapshot of that source as the user who began its restore; \
         if the journal is lost, move {STAGING} out of that directory"
    )))
}

/// The directories beneath the root in which a restore has not ended, by the staging directories that a walk left out.
fn unfinished_within(root: &dyn Root, left_out: &[LeftOut]) -> Result<Vec<PathBuf>> {
    let mut dirs = Vec::new();
    for (dir, name) in left_out.iter().filter_map(|left_out| left_out.path.split()) {
        if name.as_bytes() == STAGING.as_bytes() && !dir.is_root() && root.has_unfinished_restore(&dir)? {
            dirs.push(root.path().join(dir.to_path()));
        }
    }
    Ok(dirs)
}

fn half_restored(dir: &Path) -> String {
    format!(
        "{} may be half restored: it holds the {STAGING} of a restore that this user has no journal of",
        escape_path(dir)
    )
}

/// Whether one root lies in the other. An inner root does not count if the source's rules keep nothing of it.
fn overlaps(source: &Source, other: &Path) -> bool {
    let own = source.real_root();
    let Ok(inside) = other.strip_prefix(&own) else { return own.starts_with(other) };
    match RelPath::typed(inside, None) {
        Ok(inside) => source.compiled.may_keep_beneath(&inside),
        // The rules cannot be asked about such a path, so the safe answer is given.
        Err(_) => true,
    }
}

fn busy(other: &Source, source: &Source, lock: Lock) -> Error {
    let verb = if lock == Lock::Shared { "a restore" } else { "a restore or a snapshot" };
    let theirs = escape_path(&other.root);
    let ours = escape_path(&source.root);
    Error::new(ErrorKind::Busy, format!("{verb} of {theirs}, which overlaps {ours}, is running"))
        .with_path(&other.root)
        .with_hint("try again when it has ended")
}
