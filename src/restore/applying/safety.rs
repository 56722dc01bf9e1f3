//! The safety snapshot: exactly the paths that a restore changes, the absent ones too.
//!
//! Like any snapshot, it holds no more of a settings file than its accepted keys.

use std::collections::{BTreeMap, BTreeSet};

use tracing::debug;

use super::work::RootWork;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::capture::{Capture, Draft, Extras, SecretsGate, SnapshotWriter, StoredRoot, Totals};
use crate::format::snapshot::{Note, Origin};
use crate::format::store::Listing;
use crate::format::{Fields, Time};
use crate::os::Phase;
use crate::restore::plan::Plan;
use crate::restore::request::Restore;
use crate::restore::settings::{Rewrites, rewrite_all};
use crate::root::{Scan, Staging, StatCache};
use crate::snapshot::{Snapshot, Trees, in_snapshot};
use crate::store::{Reader, retry_if_overtaken};

/// The plan's paths as they are just before the restore. The swap fails if it finds that any has changed since.
pub(super) struct BeforeRestore {
    pub scan: Scan,
    /// They are worked out after the scan. So if a program writes a settings file after it was read for its
    /// rewrite, the swap notices, and that write is not lost.
    pub rewrites: Rewrites,
}

/// Walks the plans' paths and, unless told not to, commits one snapshot of them all.
pub(super) fn save(
    first: &Restore<'_>,
    roots: &[RootWork<'_>],
    stagings: &[Staging],
    created: Time,
) -> Result<(Option<Snapshot>, Vec<BeforeRestore>)> {
    if !first.options.no_undo {
        debug!("taking the safety snapshot");
        return retry_if_overtaken(|| commit(first, roots, stagings, created));
    }
    debug!("taking no safety snapshot, as asked");
    let mut saved = Vec::new();
    for RootWork { restore, plan, .. } in roots {
        let filter = restore.filter_for_exactly(paths_of(plan));
        let scan = restore.root.scan(&filter)?.ok_or_else(|| restore.root_gone())?;
        saved.push(BeforeRestore { scan, rewrites: rewrite_all(restore, plan)? });
    }
    Ok((None, saved))
}

fn paths_of(plan: &Plan) -> BTreeSet<RelPath> {
    plan.items.iter().map(|item| &item.path).chain(&plan.stale_journals).cloned().collect()
}

fn commit(
    first: &Restore<'_>,
    roots: &[RootWork<'_>],
    stagings: &[Staging],
    created: Time,
) -> Result<(Option<Snapshot>, Vec<BeforeRestore>)> {
    let trees = Trees::new(Reader::open(first.safety_store()).map_err(explain)?.into());
    let mut writer = SnapshotWriter::new(&trees).map_err(explain)?.reading_back();
    if let Some(bytes) = first.options.safety_allowance {
        writer = writer.within_allowance(bytes);
    }
    if roots.iter().any(|work| work.restore.other_root.is_some()) {
        writer = writer.remembering_trees();
    }

    let mut saved = Vec::new();
    let mut first_root = None;
    let mut other_roots = Vec::new();
    let mut paths = BTreeSet::new();
    let mut notes: BTreeMap<RelPath, Note> = BTreeMap::new();
    for (work, staging) in roots.iter().zip(stagings) {
        let (stored, before) = store_root(work, &writer)?;
        let whole = |path: &RelPath| in_snapshot(work.restore.root_name(), path);
        paths.extend(paths_of(work.plan).iter().map(whole));
        for (path, rewrite) in &before.rewrites {
            notes.extend(rewrite.note(staging.aside_number()).map(|note| (whole(path), note)));
        }
        saved.push(before);
        match work.restore.other_root {
            Some(other) => other_roots.push((other.clone(), stored)),
            None => first_root = Some(stored),
        }
    }
    let first_root = match first_root {
        Some(stored) => stored,
        None => StoredRoot {
            entry: writer.store_directory(first.wanted_root().meta.clone(), BTreeMap::new()).map_err(explain)?,
            totals: Totals::default(),
            rules: first.compiled.rules().clone(),
        },
    };
    let StoredRoot { entry, totals, rules } = writer.join_roots(first_root, other_roots).map_err(explain)?;
    let scope = writer.store_scope(&paths, notes).map_err(explain)?;

    let mut in_listing = Fields::default();
    if let Some(moved) = &first.options.moved {
        in_listing.set(&Listing::MOVE, moved);
    }
    let draft = Draft {
        source: first.target.clone(),
        name: None,
        created,
        origin: Origin::Safety(scope),
        root: entry,
        totals,
        outside: Vec::new(),
        rules: &rules,
        extras: Extras { root: Some(first.root.path()), in_listing, ..Extras::default() },
    };
    let safety = writer.commit(draft, &mut || Ok(())).map_err(explain)?;
    debug!(version = %safety.listing.version, "committed the safety snapshot");
    Ok((Some(safety), saved))
}

fn store_root(work: &RootWork<'_>, writer: &SnapshotWriter<'_>) -> Result<(StoredRoot, BeforeRestore)> {
    let RootWork { restore, plan, .. } = work;
    let filter = restore.filter_for_exactly(paths_of(plan));
    let gate = SecretsGate::refusing_known_secrets(restore.safety_store());
    let capture = Capture {
        root: restore.root,
        filter: &filter,
        writer,
        previous: restore.previous.filter(|_| restore.options.safety_store.is_none()),
        // These files are about to go, so each is read, even if its status says that it has not changed.
        stat_cache: &StatCache::default(),
        // A file that is set aside stays in the root, so it does no harm if it cannot be saved.
        tolerates: &|path, _| plan.item(path).is_some_and(|item| item.action.sets_aside()),
        ignore_constraints: true,
        reuses_directories: false,
        vet: &|scan| gate.check_walk(&filter.compiled, scan),
    };
    let captured = capture.run(Phase::SavingForUndo).map_err(explain)?.ok_or_else(|| restore.root_gone())?;
    let stored = StoredRoot { entry: captured.root, totals: captured.totals, rules: filter.compiled.rules().clone() };
    Ok((stored, BeforeRestore { scan: captured.scan, rewrites: rewrite_all(restore, plan)? }))
}

fn explain(error: Error) -> Error {
    if error.kind() == ErrorKind::Interrupted {
        return error;
    }
    error.within("cannot take the safety snapshot").with_remedy(Remedy::SkipSafetySnapshot)
}
