//! Taking snapshots off the list, by name or by policy. Nothing goes that was not in the approved plan.

use std::collections::HashSet;

use super::choose::choose_exact_history;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::config::{Context, Stores, retention_of};
use crate::format::store::{Listing, State};
use crate::format::{HistoryId, Label, ObjectId};
use crate::maintain;
use crate::report::{ForgetReport, JudgedSnapshot, SnapshotInfo};
use crate::snapshot::{KeepCounts, KeepReason, Retention, Selector, SourceRef, select};

/// Which snapshots are forgotten.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum ForgetWhich {
    /// Those that the source's `keep` in the config does not keep.
    #[default]
    ByConfig,
    /// Those that this policy does not keep.
    ByPolicy(KeepCounts),
    /// These.
    Selected(Vec<Selector>),
}

/// What a forget does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ForgetOptions {
    /// Which snapshots go.
    pub which: ForgetWhich,
    /// Leave alone those that lack any of these tags. A policy then counts only the snapshots that have them all.
    pub tags: Vec<Label>,
    /// Make the plan, and change nothing.
    pub dry_run: bool,
}

/// A snapshot that the call is about, and the reasons to keep it.
type Judged<'a> = (&'a Listing, Vec<KeepReason>);

pub(crate) fn forget(
    context: &Context,
    source: &SourceRef,
    options: &ForgetOptions,
    approve: &mut dyn FnMut(&ForgetReport) -> Result<()>,
) -> Result<ForgetReport> {
    let policy = policy_for(context, source, &options.which)?;
    let store = Stores::new(context).main()?;
    let state = store.state();
    let history = choose_exact_history(context, &state, source)?;
    if !options.dry_run {
        store.check_may_remove()?;
    }
    let judge =
        |snapshots: &[Listing]| maintain::judge_in(&store, &history, snapshots, policy.as_ref(), context.zone.get());
    let tagged = |snapshots: &[Listing]| -> Vec<Listing> {
        snapshots.iter().filter(|listing| listing.has_tags(&options.tags)).cloned().collect()
    };
    let candidates = tagged(state.snapshots(&history));
    let judged: Vec<Judged<'_>> = match &options.which {
        ForgetWhich::Selected(selectors) => selected(context, &state, &history, selectors)?,
        _ => candidates.iter().zip(judge(&candidates)).collect(),
    };
    if let Some((listing, _)) = judged.iter().find(|(listing, _)| !listing.has_tags(&options.tags)) {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("{history} {} lacks a tag that was asked for", listing.version),
        ));
    }
    let mut report = plan(&history, &judged, options.dry_run);
    if options.dry_run {
        return Ok(report);
    }
    approve(&report)?;

    let approved: HashSet<ObjectId> =
        judged.iter().filter(|(_, reasons)| reasons.is_empty()).map(|(listing, _)| listing.id).collect();
    // Others may have forgotten snapshots meanwhile, which leaves the policy more to keep, so it judges again.
    let forgotten = maintain::forget(&store, &history, |snapshots| {
        let snapshots = &tagged(snapshots);
        let mut going = Vec::new();
        for (listing, reasons) in snapshots.iter().zip(judge(snapshots)) {
            if approved.contains(&listing.id) && (policy.is_none() || reasons.is_empty()) {
                going.push(listing.clone());
            }
        }
        going
    })?;
    report.forgotten = forgotten.iter().map(|listing| SnapshotInfo::new(&history, listing)).collect();
    Ok(report)
}

fn policy_for(context: &Context, source: &SourceRef, which: &ForgetWhich) -> Result<Option<Retention>> {
    match which {
        ForgetWhich::Selected(_) => Ok(None),
        ForgetWhich::ByPolicy(counts) => Ok(Some(Retention::try_from(*counts)?)),
        ForgetWhich::ByConfig => match retention_of(context, &source.name) {
            Some(policy) => Ok(Some(policy)),
            None => Err(Error::new(ErrorKind::Usage, format!("nothing says which snapshots of {source} to forget"))
                .with_remedy(Remedy::SayWhatToForget)),
        },
    }
}

fn selected<'a>(
    context: &Context,
    state: &'a State,
    history: &HistoryId,
    selectors: &[Selector],
) -> Result<Vec<Judged<'a>>> {
    let mut ids = HashSet::new();
    for selector in selectors {
        ids.insert(select(state, history, selector, &context.now())?.id);
    }
    let listings = state.snapshots(history).iter().filter(|listing| ids.contains(&listing.id));
    Ok(listings.map(|listing| (listing, Vec::new())).collect())
}

fn plan(history: &HistoryId, judged: &[Judged<'_>], dry_run: bool) -> ForgetReport {
    let mut report = ForgetReport {
        dry_run,
        forgotten: Vec::new(),
        kept: Vec::new(),
        history: history.to_string(),
        plan: Vec::new(),
    };
    for (listing, reasons) in judged {
        let judged = JudgedSnapshot { snapshot: SnapshotInfo::new(history, listing), reasons: reasons.clone() };
        if reasons.is_empty() {
            report.forgotten.push(judged.snapshot.clone());
        } else {
            report.kept.push(judged.clone());
        }
        report.plan.push(judged);
    }
    report
}
