//! `forget`.

use std::collections::HashSet;

use serde_json::json;

use super::Exit;
use super::report::snapshot_json;
use super::table::table;
use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::count;
use crate::config::{Machine, Open};
use crate::format::{ObjectId, SourceId};
use crate::maintain::forget;
use crate::snapshot::{Counts, KeepReason, Moment, Retention, Selector, SourceRef, judge, printed_times, select};
use crate::store::{Listing, State};

#[derive(clap::Args)]
#[command(after_help = "\
With neither selectors nor --keep flags, the source's `keep` in the config is the policy.

Examples:
  snapkeep forget pi v3 v4
  snapkeep forget projects --keep-daily 14 --keep-monthly 12 --dry-run")]
pub(super) struct Args {
    /// NAME or NAME@HOST
    source: SourceRef,
    /// The snapshots to forget: versions, names or timestamps
    #[arg(value_name = "SELECTOR", conflicts_with = "Keep")]
    selectors: Vec<Selector>,
    /// Forget one snapshot: the last up to the end of this day or moment
    #[arg(long, value_name = "DATE", conflicts_with_all = ["selectors", "Keep"])]
    as_of: Option<Moment>,
    #[command(flatten)]
    keep: Option<Keep>,
    /// Show what would be forgotten and why the rest is kept, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
struct Keep {
    /// Keep the N newest snapshots
    #[arg(long, value_name = "N")]
    keep_last: Option<u32>,
    /// Keep the newest of each of the last N days that have one
    #[arg(long, value_name = "N")]
    keep_daily: Option<u32>,
    /// Likewise for weeks
    #[arg(long, value_name = "N")]
    keep_weekly: Option<u32>,
    /// Likewise for months
    #[arg(long, value_name = "N")]
    keep_monthly: Option<u32>,
    /// Likewise for years
    #[arg(long, value_name = "N")]
    keep_yearly: Option<u32>,
}

/// A snapshot that the command is about, and the reasons to keep it.
type Judged<'a> = (&'a Listing, Vec<KeepReason>);

pub(super) fn run(args: &Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let selectors: Vec<Selector> =
        args.selectors.iter().cloned().chain(args.as_of.clone().map(Selector::AsOf)).collect();
    let policy = selectors.is_empty().then(|| policy(args, machine)).transpose()?;
    let store = machine.store(Open::Existing)?;
    let (state, host) = (store.state(), machine.reading_host()?);
    // Unlike the commands that only read, this one never falls back on another host's history.
    let source = SourceRef { host: Some(args.source.on(&host).host), ..args.source.clone() }.resolve(&state, &host)?;
    let all = state.snapshots(&source);
    let now = machine.system.clock.now();
    let judged: Vec<Judged<'_>> = match &policy {
        Some(policy) => all.iter().zip(judge(all, Some(policy), &machine.zone, now)).collect(),
        None => selected(&selectors, &state, &source, machine)?,
    };
    let doomed: HashSet<ObjectId> = judged.iter().filter(|(_, why)| why.is_empty()).map(|(one, _)| one.id).collect();

    let (lines, will_ask) = (plan_lines(&judged, machine), !args.yes && !doomed.is_empty());
    let mut forgotten: Vec<Listing> = all.iter().filter(|one| doomed.contains(&one.id)).cloned().collect();
    if args.dry_run {
        lines.iter().for_each(|line| ui.show(line));
        ui.say(format!("Would forget {} of {source}.", count(forgotten.len(), "snapshot")));
    } else {
        ui.preface(&lines, will_ask);
        ui.confirm(&format!("Forget {} of {source}?", count(doomed.len(), "snapshot")), !will_ask)?;
        // Others may have forgotten snapshots meanwhile, which leaves the policy more to keep.
        forgotten = forget(&store, &source, |snapshots| {
            let judged = snapshots.iter().zip(judge(snapshots, policy.as_ref(), &machine.zone, now));
            let goes = judged.filter(|(one, why)| doomed.contains(&one.id) && (policy.is_none() || why.is_empty()));
            goes.map(|(one, _)| one.clone()).collect()
        })?;
        let next = if forgotten.is_empty() { "" } else { " `snapkeep gc` frees the space." };
        ui.say(format!("Forgot {} of {source}.{next}", count(forgotten.len(), "snapshot")));
    }

    let kept = judged.iter().filter(|(_, why)| !why.is_empty()).map(|(one, why)| {
        let mut document = snapshot_json(&source, one);
        document["reasons"] = json!(why);
        document
    });
    let forgotten: Vec<_> = forgotten.iter().map(|one| snapshot_json(&source, one)).collect();
    ui.document(&json!({ "dry_run": args.dry_run, "forgotten": forgotten, "kept": kept.collect::<Vec<_>>() }));
    Ok(Exit::Done)
}

fn policy(args: &Args, machine: &Machine) -> Result<Retention> {
    let Some(keep) = &args.keep else {
        return machine.retention_of(&args.source.name).ok_or_else(|| {
            Error::new(ErrorKind::Usage, format!("nothing says which snapshots of {} to forget", args.source))
                .with_hint("name them, pass --keep-daily or the like, or set `keep` in the config")
        });
    };
    let [last, daily, weekly, monthly, yearly] =
        [keep.keep_last, keep.keep_daily, keep.keep_weekly, keep.keep_monthly, keep.keep_yearly]
            .map(Option::unwrap_or_default);
    Counts { last, daily, weekly, monthly, yearly }.try_into()
}

fn selected<'a>(
    selectors: &[Selector],
    state: &'a State,
    source: &SourceId,
    machine: &Machine,
) -> Result<Vec<Judged<'a>>> {
    let id_of = |selector| select(state, source, selector, &machine.zone).map(|listing| listing.id);
    let ids: HashSet<ObjectId> = selectors.iter().map(id_of).collect::<Result<_>>()?;
    Ok(state.snapshots(source).iter().filter(|one| ids.contains(&one.id)).map(|one| (one, Vec::new())).collect())
}

fn plan_lines(judged: &[Judged<'_>], machine: &Machine) -> Vec<String> {
    let times = printed_times(&judged.iter().map(|(one, _)| *one).collect::<Vec<_>>(), &machine.zone);
    let row = |((one, why), time): (&Judged<'_>, String)| {
        let name = one.name.as_ref().map(ToString::to_string).unwrap_or_default();
        let action = if why.is_empty() { "forget" } else { "keep" };
        let why = why.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        [action.to_owned(), one.version.to_string(), name, time, why]
    };
    table(["ACTION", "VERSION", "NAME", "CREATED", "WHY"], &judged.iter().zip(times).map(row).collect::<Vec<_>>())
}
