//! Taking a path out of existing snapshots, and saying where it is still to be found.

use std::collections::BTreeSet;
use std::path::Path;

use super::choose::choose_exact_history;
use crate::base::error::Result;
use crate::base::notice::Topic;
use crate::base::text::count;
use crate::config::{Context, RootPlace, Settings, Source, Sources, Stores, anchored_or_refused, host_for_reading};
use crate::format::HistoryId;
use crate::maintain::{self, Patterns, RewritePlan};
use crate::report::{RemoteHolding, RewriteReport, RewrittenSnapshot, SnapshotDetails, SnapshotInfo};
use crate::snapshot::{Snapshot, SourceRef, Trees, in_other_root, latest};
use crate::store::Store;

/// What a rewrite takes out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RewriteOptions {
    /// Patterns, as in `.gitignore`. None may start with `!`.
    pub exclude: Vec<String>,
    /// Make the plan, and change nothing.
    pub dry_run: bool,
}

pub(crate) fn rewrite(
    context: &Context,
    source: &SourceRef,
    options: &RewriteOptions,
    approve: &mut dyn FnMut(&RewriteReport) -> Result<()>,
) -> Result<RewriteReport> {
    let store = Stores::new(context).main()?;
    store.need_format_2("a rewrite")?;
    store.check_writable()?;
    store.check_may_remove()?;
    let history = choose_exact_history(context, &store.state(), source)?;
    let trees = Trees::open(&store)?;
    let patterns = Patterns::new(&from_the_root(context, &trees, &history, &options.exclude)?)?;
    let plan = RewritePlan::make(&trees, &history, &patterns)?;
    let mut report = RewriteReport {
        dry_run: options.dry_run,
        paths: plan.paths.keys().cloned().collect(),
        rewritten: Vec::new(),
        other_names: plan.other_names.iter().cloned().collect(),
        still_saved: is_still_saved(context, &history, &plan)?,
        remotes: if context.is_about_checkpoints() {
            Vec::new()
        } else {
            remotes_holding(context, &store, &history, &patterns)?
        },
        history: history.to_string(),
    };
    warn_of_usual_store(context, &store, &history, &patterns);
    for affected in &plan.affected {
        report.rewritten.push(RewrittenSnapshot {
            snapshot: SnapshotInfo::new(&history, &affected.listing),
            removed_files: affected.removal.totals.files,
            removed_bytes: affected.removal.totals.bytes,
        });
    }
    if options.dry_run || plan.affected.is_empty() {
        return Ok(report);
    }
    approve(&report)?;
    for (rewritten, listing) in report.rewritten.iter_mut().zip(maintain::rewrite(&plan)?) {
        rewritten.snapshot = SnapshotInfo::new(&history, &listing);
    }
    Ok(report)
}

/// Users also write whole paths, as they may in a source's excludes. Those start from the source's root or, if this
/// machine has no such source, from the root that the latest snapshot was made from.
fn from_the_root(context: &Context, trees: &Trees, history: &HistoryId, written: &[String]) -> Result<Vec<String>> {
    let others = other_roots(context, trees, history)?;
    if let Some(source) = own_source(context, history)? {
        return anchored_or_refused(written, &source.root, &others, source.home(&context.places));
    }
    let state = trees.store().state();
    let Some(listing) = latest(state.snapshots(history)) else { return Ok(written.to_vec()) };
    let SnapshotDetails { root, home, .. } = SnapshotDetails::of(&Snapshot::load(trees, history, listing)?);
    anchored_or_refused(written, root.as_deref().unwrap_or(Path::new("/")), &others, home.as_deref())
}

/// Each other root that any snapshot of the history has, at the place that it has in this home.
fn other_roots(context: &Context, trees: &Trees, history: &HistoryId) -> Result<Vec<RootPlace>> {
    let mut places = BTreeSet::new();
    for listing in trees.store().state().snapshots(history) {
        let index = trees.record(&listing.id).and_then(|record| trees.root_index(&record));
        for (name, indexed) in index.map_err(|error| error.within(format!("{history} {}", listing.version)))? {
            let root = context.places.resolve(&indexed.root);
            places.insert(RootPlace { name: Some(name), root });
        }
    }
    Ok(places.into_iter().collect())
}

/// The source of the config that adds to this history, if there is one.
fn own_source(context: &Context, history: &HistoryId) -> Result<Option<Source>> {
    let is_ours = history.host == host_for_reading(context)?;
    Ok(Sources::new(context).get(&history.name).ok().filter(|_| is_ours))
}

/// Whether this machine's next snapshot would take in one of the paths again, if it is still in the root.
fn is_still_saved(context: &Context, history: &HistoryId, plan: &RewritePlan<'_>) -> Result<bool> {
    let Some(source) = own_source(context, history)? else { return Ok(false) };
    for (path, is_dir) in &plan.paths {
        let in_other =
            source.others.iter().find_map(|other| Some((other, in_other_root(other.root_name.as_ref()?, path)?)));
        let (root, path) = in_other.unwrap_or((&source, path.clone()));
        if root.compiled.classify(&path, *is_dir).reason().is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The remotes in which the history holds what the patterns match, and those that cannot be asked.
fn remotes_holding(
    context: &Context,
    store: &Store,
    history: &HistoryId,
    patterns: &Patterns,
) -> Result<Vec<RemoteHolding>> {
    let mut holding = Vec::new();
    for name in context.config.remotes.keys() {
        let counted = Stores::new(context).remote(name).and_then(|remote| count_in(&remote, store, history, patterns));
        context.system.check_interrupt()?;
        match counted {
            Ok(0) => {}
            Ok(count) => holding.push(RemoteHolding { remote: name.clone(), snapshots: Some(count), error: None }),
            Err(error) => holding.push(RemoteHolding {
                remote: name.clone(),
                snapshots: None,
                error: Some(context.reword(error)),
            }),
        }
    }
    Ok(holding)
}

/// With a remote as the store in use, the config's own store is the one that every push comes from.
fn warn_of_usual_store(context: &Context, store: &Store, history: &HistoryId, patterns: &Patterns) {
    if context.settings.store.is_none() {
        return;
    }
    let usual =
        Context { settings: Settings { store: None, ..context.settings.clone() }, prompt: None, ..context.clone() };
    if let Ok(Some(usual)) = Stores::new(&usual).main_if_any()
        && let Ok(snapshots @ 1..) = count_in(&usual, store, history, patterns)
    {
        let snapshots = count(snapshots, "snapshot");
        context.warn(Topic::Exclude, format!("the store at {} still holds it, in {snapshots}", usual.address()));
    }
}

/// How many snapshots of the history in `remote` hold what the patterns match.
fn count_in(remote: &Store, store: &Store, history: &HistoryId, patterns: &Patterns) -> Result<u64> {
    if remote.is_same_store(store) {
        return Ok(0);
    }
    let first_id = store.state().histories.get(history).and_then(|history| history.first_id);
    let trees = Trees::open(remote)?;
    let mut count = 0;
    for (id, theirs) in &remote.state().histories {
        // The remote may file it under another host.
        if id == history || (first_id.is_some() && theirs.first_id == first_id) {
            count += RewritePlan::make(&trees, id, patterns)?.affected.len() as u64;
        }
    }
    Ok(count)
}
