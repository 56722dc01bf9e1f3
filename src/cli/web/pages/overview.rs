//! Is everything safe? Each source, project and remote, and how the store grows.

use std::collections::BTreeMap;

use maud::{Markup, html};
use snapkeep::Result;
use snapkeep::options::{ListOptions, StatusOptions};
use snapkeep::report::{Outcome, ProjectInfo, RemoteStatus, SnapshotInfo, SourceStatus, Status};
use snapkeep::text::{count, escape, escape_path, size};

use crate::cli::show::words::age;
use crate::cli::web::charts::Series;
use crate::cli::web::layout::Page;
use crate::cli::web::parts::{figure, number, problem};
use crate::cli::web::visit::{Subject, Visit};

/// It waits for no remote. The browser then fetches [`health`], which does.
pub(crate) fn page(visit: &Visit) -> Result<Page> {
    let mut options = StatusOptions::default();
    options.skip_remotes = true;
    let status = visit.call.status(&options)?;
    let has_remotes = !visit.call.remotes()?.is_empty();
    let listed = visit.call.list(&ListOptions::default())?.snapshots;
    let mut histories: BTreeMap<Subject, Vec<&SnapshotInfo>> = BTreeMap::new();
    for snapshot in &listed {
        histories.entry(visit.subject_named(&snapshot.source, &snapshot.host)).or_default().push(snapshot);
    }
    for source in &status.sources {
        histories.entry(Subject(source.source.as_str().into())).or_default();
    }
    let status_of =
        |subject: &Subject| status.sources.iter().find(|source| subject.0.as_os_str() == source.source.as_str());
    let added: Vec<_> = listed.iter().map(|snapshot| (snapshot.created, snapshot.added_bytes)).collect();

    let body = html! {
        @if has_remotes && status.problems.is_empty() {
            section #verdict .verdict data-part data-load="health" {
                h1 { "Asking the remotes…" }
                p { "All is well on this machine. " noscript { a href="health" { "See the remotes" } } }
            }
        } @else {
            (verdict(visit, &status, has_remotes.then_some("health")))
        }
        (figures(visit, &status))
        @if !histories.is_empty() {
            h2 { "Sources" }
            div.cards {
                @for (subject, snapshots) in &histories { (source_card(subject, snapshots, status_of(subject))) }
            }
        }
        @if !listed.is_empty() {
            h2 { "Size and growth" }
            div.charts {
                (Series::sizes(&Vec::from_iter(&listed)).area_chart(visit, "Size of the files that are kept"))
                (Series::sums(&added).bar_chart(visit, "Added to the store"))
            }
        }
        @match visit.call.projects() {
            Err(error) => { h2 { "Projects" } (problem(&error)) }
            Ok(all) => @if !all.projects.is_empty() {
                h2 { "Projects" }
                div.cards { @for project in &all.projects { (project_card(project)) } }
            },
        }
        @if has_remotes { section #remotes data-part { h2 { "Remotes" } p.muted { "Asking…" } } }
    };
    Ok(Page { title: "Overview".to_owned(), tab: "", body })
}

/// The parts of the overview that need the remotes.
pub(crate) fn health(visit: &Visit) -> Result<Page> {
    let status = visit.call.status(&StatusOptions::default())?;
    let body = html! {
        (verdict(visit, &status, None))
        section #remotes data-part {
            h2 { "Remotes" }
            div.cards { @for remote in &status.remotes { (remote_card(remote)) } }
        }
    };
    Ok(Page { title: "Health".to_owned(), tab: "", body })
}

fn verdict(visit: &Visit, status: &Status, load: Option<&str>) -> Markup {
    let mut concerns = status.problems.clone();
    for source in &status.sources {
        if let Some(gaps @ 1..) = source.latest.as_ref().map(|latest| latest.gaps) {
            concerns.push(format!("the latest snapshot of {} lacks {}", source.source, count(gaps, "path")));
        }
        if source.unfinished_restore {
            concerns.push(format!("a restore of {} is running, or was cut short", source.source));
        }
    }
    for failure in &status.checkpoint_failures {
        concerns.push(format!("a checkpoint failed on {}: {}", visit.day(failure.time), escape(&failure.problem)));
    }
    let has_copy = status.remotes.iter().any(|remote| remote.behind == Some(0));
    html! {
        section #verdict class={ "verdict " (if concerns.is_empty() { "good" } else { "bad" }) } data-part
            data-load=[load] {
            @if concerns.is_empty() {
                h1 { (if has_copy { "Everything is safe" } else { "Everything is saved, in one place" }) }
                p {
                    "Each source has a recent snapshot"
                    @if has_copy {
                        ", and each remote at hand has a copy."
                    } @else if status.remotes.is_empty() {
                        ". For a copy that outlives this store, run " code { "snapkeep remote add" } "."
                    } @else {
                        ". No remote is at hand, so it is not known what they have."
                    }
                }
            } @else {
                h1 {
                    (count(concerns.len(), "thing")) (if concerns.len() == 1 { " needs" } else { " need" })
                    " your attention"
                }
                ul { @for concern in &concerns { li { (concern) } } }
                @if status.sources.is_empty() { p { code { "snapkeep setup" } " finds your agents and saves them." } }
            }
        }
    }
}

fn figures(visit: &Visit, status: &Status) -> Markup {
    let store = &status.store;
    let when = |outcome: &Option<Outcome>| outcome.as_ref().map_or("never".to_owned(), |outcome| age(outcome.time));
    let how = |outcome: &Option<Outcome>| match outcome {
        Some(Outcome { problem: Some(_), .. }) => "it found a problem",
        Some(_) => "all was well",
        None => "the nightly job does that",
    };
    let next = status.next_run.map_or("none is scheduled".to_owned(), |time| format!("next on {}", visit.time(time)));
    html! {
        dl.figures {
            (figure("Snapshots", &number(store.snapshots), &format!("{} of files in all", size(store.snapshot_bytes))))
            (figure("Store", &size(store.used_bytes), &escape(&store.address)))
            (figure("Last nightly run", &when(&status.last_run), &next))
            (figure("Last check", &when(&store.last_verify), how(&store.last_verify)))
        }
    }
}

fn source_card(subject: &Subject, snapshots: &[&SnapshotInfo], status: Option<&SourceStatus>) -> Markup {
    let latest = status.and_then(|status| status.latest.as_ref()).or(snapshots.last().copied());
    let (tone, state) = match status {
        None => ("", "not saved from here"),
        Some(status) if status.overdue => ("bad", "overdue"),
        Some(status) if status.error.is_some() => ("bad", "at risk"),
        Some(_) if latest.is_some_and(|latest| latest.gaps > 0) => ("warning", "has gaps"),
        Some(_) => ("good", "up to date"),
    };
    html! {
        article.card {
            header {
                h3 {
                    @if latest.is_some() { a.cover href=(subject.link("timeline")) data-row { (subject.title()) } }
                    @else { (subject.title()) }
                }
                span class={ "badge " (tone) } { (state) }
            }
            @if let Some(latest) = latest {
                p { (size(latest.bytes)) " in " (count(latest.files, "file")) }
                p.muted { (count(snapshots.len(), "snapshot")) ", the latest " (age(latest.created)) }
                (Series::sizes(snapshots).sparkline())
            } @else {
                p.muted { "It has no snapshot yet." }
            }
        }
    }
}

fn project_card(project: &ProjectInfo) -> Markup {
    let subject = Subject(project.root.clone());
    html! {
        article.card {
            header {
                h3 { a.cover href=(subject.link("timeline")) data-row { (subject.title()) } }
                @if project.gone { span.badge.warning { "directory is gone" } }
            }
            p.clip { (escape_path(&project.root)) }
            p.muted title={ "They take " (size(project.stored_bytes)) } {
                (count(project.checkpoints, "checkpoint")) ", the latest " (age(project.latest))
            }
        }
    }
}

fn remote_card(remote: &RemoteStatus) -> Markup {
    let (tone, state) = match remote.behind {
        _ if remote.error.is_some() => ("bad", "unreachable".to_owned()),
        _ if remote.damage.is_some() => ("bad", "damaged".to_owned()),
        None => (if remote.overdue { "bad" } else { "" }, "away".to_owned()),
        Some(0) => ("good", "up to date".to_owned()),
        Some(behind) => ("warning", format!("{} behind", number(behind))),
    };
    html! {
        article.card {
            header { h3 { (remote.name) } span class={ "badge " (tone) } { (state) } }
            @if let Some(error) = &remote.error { p { (error) } }
            @if let Some(damage) = &remote.damage { p { (escape(damage)) } }
            @if let Some(away) = &remote.away { p { "Its disk " (away) } }
            @if let Some(Outcome { time, problem: Some(problem), .. }) = &remote.last_failure {
                p.muted { "It last failed " (age(*time)) ": " (escape(problem)) }
            }
            p.muted { "To browse it: " code { "snapkeep ui --store " (remote.name) } }
        }
    }
}
