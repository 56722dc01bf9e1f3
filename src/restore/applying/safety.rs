//! The safety snapshot: exactly the paths that a restore changes, the absent ones too.
//!
//! Like any snapshot, it holds no more of a settings file than its accepted keys.

use std::collections::{BTreeMap, BTreeSet};

use tracing::debug;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::capture::{Capture, Draft, Extras, SnapshotWriter, check_secrets};
use crate::format::snapshot::Origin;
use crate::format::store::Listing;
use crate::format::{Fields, Time};
use crate::os::Phase;
use crate::restore::plan::Plan;
use crate::restore::request::Restore;
use crate::restore::settings::{Rewrites, rewrite_all};
use crate::root::{Scan, StatCache};
use crate::snapshot::{Snapshot, Trees};
use crate::store::{Reader, retry_if_overtaken};

/// The plan's paths as they are just before the restore. The swap fails if it finds that any has changed since.
pub(super) struct BeforeRestore {
    pub safety: Option<Snapshot>,
    pub scan: Scan,
    /// They are worked out after the scan. So if a program writes a settings file after it was read for its
    /// rewrite, the swap notices, and that write is not lost.
    pub rewrites: Rewrites,
}

/// Walks the plan's paths and, unless told not to, commits a snapshot of them. `aside_number` is what this restore puts
/// in the names of the files that it sets aside.
pub(super) fn save(restore: &Restore<'_>, plan: &Plan, created: Time, aside_number: u32) -> Result<BeforeRestore> {
    let paths: BTreeSet<RelPath> =
        plan.items.iter().map(|item| &item.path).chain(&plan.stale_journals).cloned().collect();
    if restore.options.no_undo {
        debug!("taking no safety snapshot, as asked");
        let filter = restore.filter_for_exactly(paths);
        let scan = restore.root.scan(&filter)?.ok_or_else(|| restore.root_gone())?;
        return Ok(BeforeRestore { safety: None, scan, rewrites: rewrite_all(restore, plan)? });
    }
    debug!(paths = paths.len(), "taking the safety snapshot");
    retry_if_overtaken(|| commit(restore, plan, &paths, created, aside_number))
}

fn commit(
    restore: &Restore<'_>,
    plan: &Plan,
    paths: &BTreeSet<RelPath>,
    created: Time,
    aside_number: u32,
) -> Result<BeforeRestore> {
    let store = restore.trees.store();
    let trees = Trees::new(Reader::open(store).map_err(explain)?.into());
    let mut writer = SnapshotWriter::new(&trees).map_err(explain)?.reading_back();
    if let Some(bytes) = restore.options.safety_allowance {
        writer = writer.within_allowance(bytes);
    }
    let filter = restore.filter_for_exactly(paths.clone());
    let capture = Capture {
        root: restore.root,
        filter: &filter,
        writer: &writer,
        previous: restore.previous,
        // These files are about to go, so each is read, even if its status says that it has not changed.
        stat_cache: &StatCache::default(),
        // A file that is set aside stays in the root, so it does no harm if it cannot be saved.
        tolerates: &|path, _| plan.item(path).is_some_and(|item| item.action.sets_aside()),
        ignore_constraints: true,
        reuses_directories: false,
        vet: &|scan| check_secrets(store, &filter.compiled, scan),
    };
    let captured = capture.run(Phase::SavingForUndo).map_err(explain)?.ok_or_else(|| restore.root_gone())?;

    let rewrites = rewrite_all(restore, plan)?;
    let mut notes = BTreeMap::new();
    for (path, rewrite) in &rewrites {
        if let Some(note) = rewrite.note(aside_number) {
            notes.insert(path.clone(), note);
        }
    }
    let scope = writer.store_scope(paths, notes).map_err(explain)?;

    let mut in_listing = Fields::default();
    if let Some(moved) = &restore.options.moved {
        in_listing.set(&Listing::MOVE, moved);
    }
    let draft = Draft {
        source: restore.target.clone(),
        name: None,
        created,
        origin: Origin::Safety(scope),
        root: captured.root,
        totals: captured.totals,
        outside: Vec::new(),
        rules: filter.compiled.rules(),
        extras: Extras { root: Some(restore.root.path()), in_listing, ..Extras::default() },
    };
    let safety = writer.commit(draft, &mut || Ok(())).map_err(explain)?;
    debug!(version = %safety.listing.version, "committed the safety snapshot");
    Ok(BeforeRestore { safety: Some(safety), scan: captured.scan, rewrites })
}

fn explain(error: Error) -> Error {
    if error.kind() == ErrorKind::Interrupted {
        return error;
    }
    error.within("cannot take the safety snapshot").with_remedy(Remedy::SkipSafetySnapshot)
}
