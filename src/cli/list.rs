//! `snapshot list`.

use super::Exit;
use super::report::{age, others_note, overdue, snapshot_json};
use super::table::table;
use super::ui::Ui;
use crate::base::error::Result;
use crate::base::text::{count, size};
use crate::config::{Machine, User};
use crate::format::SourceId;
use crate::nightly::{MAX_AGE, is_overdue};
use crate::snapshot::{SourceRef, latest, other_hosts, printed_times};
use crate::store::{Listing, State, Version};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep snapshot list
  snapkeep snapshot list pi@laptop-k3f9 --store s3://backups/agents")]
pub(super) struct Args {
    /// NAME or NAME@HOST [default: every source of every host]
    source: Option<SourceRef>,
    /// Show safety snapshots too
    #[arg(long)]
    all: bool,
}

pub(super) fn run(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let store = machine.store_if_any()?;
    args.source.iter().for_each(|source| machine.recover_if_possible(&source.name, store.as_ref()));
    let state = store.map(|store| store.state()).unwrap_or_default();
    let host = machine.reading_host()?;
    let sources: Vec<SourceId> = match &args.source {
        None => state.histories.keys().cloned().collect(),
        Some(source) => histories(source, &state, machine, args.all)?,
    };
    let mut histories = Vec::new();
    for source in &sources {
        let shown = state.snapshots(source).iter().filter(|one| args.all || !one.version.is_safety());
        histories.push((source, shown.collect::<Vec<&Listing>>()));
    }
    let now = machine.system.clock.now();
    for source in
        sources.iter().filter(|source| source.host == host && machine.config.sources.contains_key(&source.name))
    {
        let latest = latest(state.snapshots(source));
        if latest.is_some() && is_overdue(latest, now, MAX_AGE) {
            ui.warn(&overdue(&source.name, latest, now));
        }
    }
    if ui.json {
        ui.document(
            &oldest_first(&histories).into_iter().map(|(source, one)| snapshot_json(source, one)).collect::<Vec<_>>(),
        );
        return Ok(Exit::Done);
    }
    let mut rows = Vec::new();
    for (source, snapshots) in &histories {
        let label = if source.host == host { source.name.to_string() } else { source.to_string() };
        for (one, time) in snapshots.iter().zip(printed_times(snapshots, &machine.zone)) {
            let name = one.name.as_ref().map(ToString::to_string).unwrap_or_default();
            let files = indicatif::HumanCount(one.files).to_string();
            let version = one.version.to_string();
            rows.push([
                label.clone(),
                version,
                name,
                time,
                age(one.created, now),
                files,
                size(one.bytes),
                size(one.added_bytes),
                remark(one),
            ]);
        }
    }
    let headings = ["SOURCE", "VERSION", "NAME", "CREATED", "AGE", ">FILES", ">SIZE", ">ADDED", "NOTE"];
    ui.show(if rows.is_empty() { "No snapshots.".to_owned() } else { table(headings, &rows).join("\n") });
    if let [only] = sources.as_slice() {
        others_note(&state, only).inspect(|note| ui.note(note));
    }
    Ok(Exit::Done)
}

/// This host's history of the name or, if it has none, every other host's.
fn histories(source: &SourceRef, state: &State, machine: &Machine, all: bool) -> Result<Vec<SourceId>> {
    let host = machine.reading_host()?;
    let exact = source.on(&host);
    let others = other_hosts(state, &exact);
    match source.resolve(state, &host) {
        Ok(id) if id == exact => Ok(vec![id]),
        _ if source.host.is_none() && !others.is_empty() => {
            machine.user.note(&format!("This host has no snapshots of {source}; these are other hosts'."));
            Ok(others.into_iter().cloned().chain(all.then_some(exact)).collect())
        }
        Err(_)
            if state.histories.contains_key(&exact)
                || (exact.host == host && machine.config.sources.contains_key(&source.name)) =>
        {
            Ok(vec![exact])
        }
        other => other.map(|id| vec![id]),
    }
}

/// Interleaves histories by time. Within one, commit order stands whatever the clock said.
fn oldest_first<'a>(histories: &[(&'a SourceId, Vec<&'a Listing>)]) -> Vec<(&'a SourceId, &'a Listing)> {
    let mut all = Vec::new();
    for (source, snapshots) in histories {
        let mut earliest_after = None;
        for (at, one) in snapshots.iter().enumerate().rev() {
            let time = earliest_after.map_or(one.created, |later| one.created.min(later));
            earliest_after = Some(time);
            all.push(((time, *source, at), *one));
        }
    }
    all.sort_by_key(|(order, _)| *order);
    all.into_iter().map(|((_, source, _), one)| (source, one)).collect()
}

fn remark(listing: &Listing) -> String {
    let remarks = [
        (listing.version == Version::Salvaged).then(|| format!("id {:.12}", listing.id)),
        listing.version.is_safety().then(|| "before a restore".to_owned()),
        listing.backdated.then(|| "imported".to_owned()),
        (listing.gaps > 0).then(|| count(listing.gaps, "gap")),
    ];
    remarks.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
