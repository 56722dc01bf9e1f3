//! Taking a path out of existing snapshots, and saying where it is still to be found.

use super::choose::choose_exact_history;
use crate::base::error::Result;
use crate::config::{Context, Sources, Stores, host_for_reading};
use crate::format::{HistoryId, Label};
use crate::maintain::{self, Patterns, RewritePlan};
use crate::report::{RemoteHolding, RewriteReport, RewrittenSnapshot, SnapshotInfo};
use crate::snapshot::{SourceRef, Trees};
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
    let patterns = Patterns::new(&options.exclude)?;
    let store = Stores::new(context).main()?;
    store.need_format_2("a rewrite")?;
    store.check_writable()?;
    let history = choose_exact_history(context, &store.state(), source)?;
    let trees = Trees::open(&store)?;
    let plan = RewritePlan::make(&trees, &history, &patterns)?;
    let mut report = RewriteReport {
        dry_run: options.dry_run,
        paths: plan.paths.keys().cloned().collect(),
        rewritten: Vec::new(),
        other_names: plan.other_names.iter().cloned().collect(),
        still_saved: is_still_saved(context, &history, &plan)?,
        remotes: remotes_holding(context, &store, &history, &patterns)?,
        history: history.to_string(),
    };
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

/// Whether this machine's next snapshot would take in one of the paths again, if it is still in the root.
fn is_still_saved(context: &Context, history: &HistoryId, plan: &RewritePlan<'_>) -> Result<bool> {
    if history.host != host_for_reading(context)? {
        return Ok(false);
    }
    let Ok(source) = Sources::new(context).get(&history.name) else { return Ok(false) };
    Ok(plan.paths.iter().any(|(path, is_dir)| source.compiled.classify(path, *is_dir).reason().is_none()))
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
        let counted = count_in_remote(context, name, store, history, patterns);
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

fn count_in_remote(
    context: &Context,
    name: &Label,
    store: &Store,
    history: &HistoryId,
    patterns: &Patterns,
) -> Result<u64> {
    let remote = Stores::new(context).remote(name)?;
    if remote.is_same_store(store) {
        return Ok(0);
    }
    let first_id = store.state().histories.get(history).and_then(|history| history.first_id);
    let trees = Trees::open(&remote)?;
    let mut count = 0;
    for (id, theirs) in &remote.state().histories {
        // The remote may file it under another host.
        if id == history || (first_id.is_some() && theirs.first_id == first_id) {
            count += RewritePlan::make(&trees, id, patterns)?.affected.len() as u64;
        }
    }
    Ok(count)
}
