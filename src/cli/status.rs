//! `status`.

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde_json::{Value, json};

use super::Exit;
use super::report::{age, snapshot_json};
use super::table::table;
use super::ui::Ui;
use crate::base::error::Result;
use crate::base::text::{count, escape, size};
use crate::config::{Machine, User};
use crate::nightly::{MAX_AGE, Outcome, SourceStatus, Status, status};
use crate::store::Listing;

#[derive(clap::Args)]
#[command(after_help = "\
It exits with 1 when a source is overdue.

Example:
  snapkeep status --max-age 8d --quiet || notify-send 'Backups are overdue'")]
pub(super) struct Args {
    /// How old a source's latest snapshot may be [default: 26h]
    #[arg(long, value_name = "AGE", value_parser = duration)]
    max_age: Option<SignedDuration>,
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    duration.ok().filter(SignedDuration::is_positive).ok_or("expected a length of time, such as 26h, 90m or 8d")
}

pub(super) fn run(args: &Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let status = status(machine, args.max_age.unwrap_or(MAX_AGE))?;
    lines(&status, machine).iter().for_each(|line| ui.say(line));
    for SourceStatus { id, latest, overdue, unfinished_restore, .. } in &status.sources {
        if *unfinished_restore {
            let name = &id.name;
            ui.warn(&format!(
                "a restore of {name} is running or was cut short; the next command on it rolls that back"
            ));
        }
        if *overdue {
            ui.warn(&super::report::overdue(&id.name, latest.as_ref(), machine.system.clock.now()));
        }
    }
    let overdue = status.sources.iter().any(|source| source.overdue);
    let Status { sources, store, remotes, last_run, next_run } = &status;
    ui.document(&json!({
        "overdue": overdue,
        "sources": sources.iter().map(source_json).collect::<Vec<_>>(),
        "store": store, "remotes": remotes, "last_run": last_run, "next_run": next_run,
    }));
    Ok(if overdue { Exit::Failed } else { Exit::Done })
}

fn source_json(source: &SourceStatus) -> Value {
    json!({
        "source": source.id.name,
        "latest": source.latest.as_ref().map(|latest| snapshot_json(&source.id, latest)),
        "overdue": source.overdue,
        "recent_bytes": source.recent_bytes,
        "last_failure": source.last_failure,
        "unfinished_restore": source.unfinished_restore,
    })
}

fn lines(status: &Status, machine: &Machine) -> Vec<String> {
    let now = machine.system.clock.now();
    let told = |outcome: &Outcome| {
        let problem = outcome.problem.as_ref().map_or("all well".to_owned(), escape);
        format!("{}: {problem}", age(outcome.time.into(), now))
    };
    let row = |source: &SourceStatus| {
        let of_latest = |show: &dyn Fn(&Listing) -> String| source.latest.as_ref().map_or("-".to_owned(), show);
        [
            source.id.name.to_string(),
            if source.overdue {
                "overdue".to_owned()
            } else {
                of_latest(&|latest| if latest.gaps > 0 { count(latest.gaps, "gap") } else { "ok".to_owned() })
            },
            of_latest(&|latest| latest.version.to_string()),
            of_latest(&|latest| age(latest.created, now)),
            of_latest(&|latest| size(latest.bytes)),
            size(source.recent_bytes),
            source.last_failure.as_ref().map(told).unwrap_or_default(),
        ]
    };
    let headings = ["SOURCE", "STATE", "LATEST", "AGE", ">SIZE", ">ADDED IN 7 DAYS", "LAST FAILURE"];
    let mut lines = table(headings, &status.sources.iter().map(row).collect::<Vec<_>>());
    lines.push(if lines.is_empty() { "No sources." } else { "" }.to_owned());

    let store = &status.store;
    let (snapshots, whole, used) =
        (count(store.snapshots, "snapshot"), size(store.snapshot_bytes), size(store.used_bytes));
    lines.push(format!("Store {}: {snapshots} of {whole} in all, in {used}", escape(&store.address)));
    for remote in &status.remotes {
        let state = match (remote.behind, &remote.error) {
            (_, Some(error)) => error.to_string(),
            (Some(behind @ 1..), _) => format!("{} behind", count(behind, "snapshot")),
            _ => "up to date".to_owned(),
        };
        let failure = remote.last_failure.as_ref().map(|failure| format!("; last failure {}", told(failure)));
        lines.push(format!("Remote {}: {state}{}", remote.name, failure.unwrap_or_default()));
    }
    lines.push(format!("Last verify: {}", store.last_verify.as_ref().map_or("never".to_owned(), told)));
    lines.push(format!("Last run: {}", status.last_run.as_ref().map_or("never".to_owned(), told)));
    let next = status.next_run.map(|time| format!("{:.0}", machine.zone.to_datetime(time)));
    lines.push(format!("Next run: {}", next.as_deref().unwrap_or("none is scheduled")));
    lines
}
