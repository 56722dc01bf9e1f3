//! The verbs about who writes the main store: its single writer, and the trusted machine of an append-only one.

use std::collections::HashSet;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::config::{Context, Stores, host_for_writing};
use crate::format::store::{Machine, State};
use crate::maintain;
use crate::report::{Finding, ReviewReport, SnapshotInfo, WritersInfo};
use crate::store::Store;

/// What becomes of the findings of a review.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// They are only shown.
    #[default]
    Undecided,
    /// They count, as if the trusted machine had made them.
    Accept,
    /// They are undone. All that has only been added stays.
    Revert,
}

fn this_machine(context: &Context, store: &Store) -> Result<Machine> {
    store.this_machine(host_for_writing(context)?)
}

/// `approve` sees who writes the store now.
pub(crate) fn take_over(context: &Context, approve: &mut dyn FnMut(&WritersInfo) -> Result<()>) -> Result<WritersInfo> {
    let store = Stores::new(context).main()?;
    maintain::check_may_have_single_writer(&store)?;
    approve(&WritersInfo::of(&store))?;
    maintain::take_over(&store, &this_machine(context, &store)?)?;
    Ok(WritersInfo::of(&store))
}

pub(crate) fn share(context: &Context) -> Result<WritersInfo> {
    let store = Stores::new(context).main()?;
    maintain::share(&store)?;
    Ok(WritersInfo::of(&store))
}

pub(crate) fn make_append_only(context: &Context) -> Result<WritersInfo> {
    let store = Stores::new(context).main_vetted()?;
    maintain::make_append_only(&store, &this_machine(context, &store)?)?;
    Ok(WritersInfo::of(&store))
}

pub(crate) fn review(
    context: &Context,
    verdict: Verdict,
    approve: &mut dyn FnMut(&ReviewReport) -> Result<()>,
) -> Result<ReviewReport> {
    let store = Stores::new(context).main_vetted()?;
    let seen = store.log();
    if seen.arrivals.is_none() {
        let how = if seen.state.is_append_only() { "only half made" } else { "not" };
        let message = format!("the store at {} is {how} append-only", store.address());
        return Err(Error::new(ErrorKind::Refused, message).with_remedy(Remedy::TrustAMachine));
    }
    let findings = seen.findings.iter().map(|one| Finding { entry: one.entry, time: one.time, what: one.what.clone() });
    let mut report = ReviewReport {
        writers: WritersInfo::of(&store),
        is_trusted_here: store.is_trusted_here(),
        findings: findings.collect(),
        at_stake: Vec::new(),
        settled: false,
    };
    if report.findings.is_empty() {
        return Ok(report);
    }
    report.at_stake = listed_only_in(&seen.state, &maintain::if_accepted(&seen));
    match verdict {
        Verdict::Undecided => return Ok(report),
        Verdict::Accept => {
            maintain::check_acceptable(&store, &seen)?;
            approve(&report)?;
            maintain::accept(&store, &seen, &this_machine(context, &store)?)?;
        }
        Verdict::Revert => {
            approve(&report)?;
            maintain::revert(&store, &seen, &this_machine(context, &store)?)?;
        }
    }
    Ok(ReviewReport { writers: WritersInfo::of(&store), is_trusted_here: true, settled: true, ..report })
}

fn listed_only_in(state: &State, other: &State) -> Vec<SnapshotInfo> {
    let in_other: HashSet<_> = other.all_snapshots().map(|(history, listing)| (history, listing.id)).collect();
    let only_here = state.all_snapshots().filter(|(history, listing)| !in_other.contains(&(*history, listing.id)));
    only_here.map(|(history, listing)| SnapshotInfo::new(history, listing)).collect()
}
