//! `status`.

use snapkeep::Result;
use snapkeep::jiff::SignedDuration;
use snapkeep::options::StatusOptions;
use snapkeep::report::{Outcome, RemoteStatus, SourceStatus, Status};
use snapkeep::text::{count, escape, size};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::duration;
use crate::cli::show::checkpoints::warn_of_failures;
use crate::cli::show::table::table;
use crate::cli::show::words::{age, overdue, undeclared_line};

#[derive(clap::Args)]
#[command(after_help = "\
It exits with 1 when a source is overdue. With --check it also does when a source has vanished, a remote
is unreachable or behind, the last run failed, damage is unrepaired, or there are no sources.

Example:
  snapkeep status --check --max-age 8d --quiet || notify-send 'Backups need you'")]
pub(crate) struct Args {
    /// How old a source's latest snapshot may be [default: 26h]
    #[arg(long, value_name = "AGE", value_parser = duration)]
    max_age: Option<SignedDuration>,
    /// Look harder, and exit with 1 for anything that a monitor has to know of
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let mut options = StatusOptions::default();
    options.max_age = args.max_age;
    options.check = args.check;
    let status = app.call.status(&options)?;
    ui.say_all(&lines(&status, app));
    for source in &status.sources {
        let name = &source.source;
        if source.unfinished_restore {
            ui.warn(&format!(
                "a restore of {name} is running or was cut short; its next snapshot or restore rolls that back"
            ));
        }
        if source.overdue && !args.check {
            ui.warn(&overdue(name, source.latest.as_ref()));
        }
    }
    warn_of_failures(&status.checkpoint_failures, ui);
    if args.check {
        ui.warn_all(&status.problems);
    }
    ui.document(&status);
    Ok(Exit::failed_unless(if args.check { status.problems.is_empty() } else { !status.overdue }))
}

fn lines(status: &Status, app: &App) -> Vec<String> {
    let headings = ["SOURCE", "STATE", "LATEST", "AGE", ">SIZE", ">ADDED IN 7 DAYS", "LAST FAILURE"];
    let mut lines = table(headings, &status.sources.iter().map(source_row).collect::<Vec<_>>());
    lines.push(if status.sources.is_empty() { "No sources." } else { "" }.to_owned());

    for SourceStatus { source, undeclared, error, .. } in &status.sources {
        lines.extend(error.as_ref().map(|error| format!("Source {source} cannot be saved: {error}")));
        if !undeclared.is_empty() {
            lines.push(undeclared_line(source, undeclared));
        }
    }
    let store = &status.store;
    lines.push(format!(
        "Store {}: {} of {} in all, in {}",
        escape(&store.address),
        count(store.snapshots, "snapshot"),
        size(store.snapshot_bytes),
        size(store.used_bytes)
    ));
    lines.extend(store.damage.as_ref().map(|damage| format!("Unrepaired damage: {}", escape(damage))));
    if store.findings > 0 {
        lines.push(format!("It has {} for `snapkeep store review`", count(store.findings, "change")));
    }
    lines.extend(status.remotes.iter().map(remote_line));
    lines.push(format!("Last verify: {}", store.last_verify.as_ref().map_or("never".to_owned(), in_words)));
    lines.push(format!("Last run: {}", status.last_run.as_ref().map_or("never".to_owned(), in_words)));
    let next_run = status.next_run.map_or("none is scheduled".to_owned(), |time| app.local(time));
    lines.push(format!("Next run: {next_run}"));
    lines
}

fn source_row(source: &SourceStatus) -> [String; 7] {
    let state = match &source.latest {
        _ if source.error.is_some() && !source.overdue => "at risk".to_owned(),
        Some(latest) if !source.overdue && latest.gaps > 0 => count(latest.gaps, "gap"),
        Some(_) if !source.overdue => "ok".to_owned(),
        _ => "overdue".to_owned(),
    };
    let [version, age, bytes] = match &source.latest {
        Some(latest) => [latest.version_text(), age(latest.created), size(latest.bytes)],
        None => ["-"; 3].map(String::from),
    };
    let failure = source.last_failure.as_ref().map(in_words).unwrap_or_default();
    [source.source.to_string(), state, version, age, bytes, size(source.recent_bytes), failure]
}

fn remote_line(remote: &RemoteStatus) -> String {
    let mut state = match (remote.behind, &remote.error) {
        (_, Some(error)) => error.to_string(),
        (None, None) => format!("its disk {}", remote.away.as_deref().unwrap_or_default()),
        (Some(behind @ 1..), _) => format!("{} behind", count(behind, "snapshot")),
        _ => "up to date".to_owned(),
    };
    if remote.findings > 0 {
        state += &format!("; {} for `snapkeep store review`", count(remote.findings, "change"));
    }
    if let Some(damage) = &remote.damage {
        state += &format!("; unrepaired damage: {}", escape(damage));
    }
    match &remote.last_failure {
        Some(failure) => format!("Remote {}: {state}; last failure {}", remote.name, in_words(failure)),
        None => format!("Remote {}: {state}", remote.name),
    }
}

fn in_words(outcome: &Outcome) -> String {
    format!("{}: {}", age(outcome.time), outcome.problem.as_ref().map_or("all well".to_owned(), escape))
}
