//! The first step of every verb on a root: lock it, and roll back any restore that was cut short.
//! Both cover the roots that overlap it.

use tracing::debug;

use super::lock::{RootLock, roll_back};
use super::overlap::{extent_of, settle_overlapping};
use super::root::{LiveRoot, journal_of};
use crate::base::error::Result;
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::config::{Context, Source, Sources};
use crate::format::Label;
use crate::os::Lock;
use crate::root::STAGING;
use crate::store::Store;

/// While the returned lock lives, the root is whole.
///
/// Given the store, it also forgets the safety snapshot of a restore that it rolls back.
pub(crate) fn enter(live: &LiveRoot<'_>, lock: Lock, store: Option<&Store>) -> Result<RootLock> {
    let journal = live.journal();
    let announcement = journal.announce(&live.source.real_root(), lock, extent_of(live.source))?;
    // This comes before the root is opened, since rolling back an outer root can remove this one and make it anew.
    settle_overlapping(live.context, live.source, lock)?;
    let mut held = RootLock::take(live, lock)?;
    let has_staging = live.root().stat(&RelPath::new(STAGING.as_bytes())?)?.is_some();
    if has_staging || journal.is_pending(live.writable_root())? {
        // A rollback needs the root to itself. The lock then stays exclusive, so that no restore slips in between.
        if lock == Lock::Shared {
            drop(held);
            held = RootLock::take(live, Lock::Exclusive)?;
        }
        roll_back(live)?;
    }
    // A full store must not stand in the way of a restore. Only an undo insists on this step, through `recover`.
    if let Some(store) = store
        && let Err(error) = journal.forget_needless_safety(store)
    {
        debug!("the safety snapshot of a restore that was rolled back stays for now: {error}");
    }
    held.announcement = Some(announcement);
    Ok(held)
}

/// Rolls back an interrupted restore of the source, if there is one.
pub(crate) fn recover(context: &Context, source: &Source, store: Option<&Store>) -> Result<()> {
    for root in source.each_root() {
        let journal = journal_of(context, root);
        if journal.exists()? {
            enter(&LiveRoot::open(context, root)?, Lock::Exclusive, None)?;
        }
        if let Some(store) = store {
            journal.forget_needless_safety(store)?;
        }
    }
    Ok(())
}

/// For verbs that only read the store. They end an interrupted restore if they can, and go on if they cannot.
pub(crate) fn recover_if_possible(context: &Context, name: &Label, store: Option<&Store>) {
    if let Ok(source) = Sources::new(context).get(name)
        && let Err(error) = recover(context, &source, store)
    {
        context.note(Topic::Rollback, format!("{error}."));
    }
}
