//! The progress of a restore, and how it went.

use std::sync::Arc;

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use snapkeep::report::{ExtractReport, PathReason, RestoreReport, Unmet};
use snapkeep::text::{count, escape, escape_path, size};
use snapkeep::{Error, ErrorKind, RelPath, Result};

use crate::cli::web::jobs::{Done, Job, Status};
use crate::cli::web::layout::Page;
use crate::cli::web::parts::{inert, notice, number, problem};
use crate::cli::web::visit::{Subject, Visit};

/// A list of remarks that is longer than this starts folded.
const SHORT_LIST: usize = 5;

fn find(visit: &Visit) -> Result<Arc<Job>> {
    visit
        .site
        .jobs
        .get(visit.params.number("job"))
        .ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such restore"))
}

pub(crate) fn cancel(visit: &Visit) -> Result<Response> {
    find(visit)?.cancel.cancel();
    Ok(Redirect::to(&visit.link("job").address()).into_response())
}

pub(crate) fn page(visit: &Visit) -> Result<Page> {
    let job = find(visit)?;
    let subject = visit.subject()?;
    let status = job.status();
    let body = html! {
        div.narrow {
            @match job.outcome.get() {
                None => (progress(visit, &status)),
                Some(Ok(Done::InPlace(report))) => (restored(visit, &subject, report)),
                Some(Ok(Done::Elsewhere(report))) => (extracted(report)),
                Some(Err(error)) if error.kind() == ErrorKind::Interrupted && !visit.params.has("to") => {
                    h2 { "Stopped" }
                    p { "It was rolled back, so the files are as they were." }
                }
                Some(Err(error)) => {
                    h2 { "It was not done" }
                    (problem(error))
                    p { a.button href=(visit.link("plan").without(&["job"])) { "See the plan as it is now" } }
                }
            }
            @for warning in &status.warnings { (notice("warning", html! { (warning) })) }
        }
    };
    Ok(Page { title: "Restore".to_owned(), tab: "", body })
}

fn progress(visit: &Visit, status: &Status) -> Markup {
    html! {
        section #progress data-part data-load=(visit.link("job")) role="status" {
            h2 { (status.phase.as_ref().map_or("Starting".to_owned(), ToString::to_string)) "…" }
            progress max=(status.total.max(1)) value=[(status.total > 0).then_some(status.done)] {}
            p.muted { @if status.total > 0 { (size(status.done.min(status.total))) " of " (size(status.total)) } }
        }
        form.go.while-running method="post" action=(visit.link("cancel")) {
            button { "Stop and roll back" }
            span.muted { "It goes on if you close this page." noscript { " Reload to see how far it is." } }
        }
    }
}

fn verdict(done: &str, is_complete: bool, content: Markup) -> Markup {
    html! {
        section class={ "verdict " (if is_complete { "good" } else { "warning" }) } role="status" {
            h2 { (done) @if !is_complete { ", but not all of it" } }
            (content)
        }
    }
}

fn restored(visit: &Visit, subject: &Subject, report: &RestoreReport) -> Markup {
    let done = match report.is_of_project {
        _ if report.is_undo => "Undone",
        true => "Rewound",
        false => "Restored",
    };
    // Another host's snapshot is restored into this host's source, which then has the safety snapshot.
    let target = if subject.is_project() { subject.clone() } else { Subject(report.target.as_str().into()) };
    let summary = html! {
        p {
            (count(report.changes.len(), "path")) " in " code { (escape_path(&report.root)) }
            ", as on " (visit.time(report.snapshot.created)) "."
        }
    };
    html! {
        (verdict(done, report.is_complete(), summary))
        @if let Some(advice) = &report.advice { (notice("", html! { (inert(advice)) })) }
        @for kept in &report.kept { (notice("warning", html! { (kept) })) }
        @if let Some(error) = &report.untidy {
            (notice("warning", html! { (error) "; the next snapshot or restore tidies up" }))
        }
        (remarks("warning", "Not in the snapshot", &report.gaps))
        (remarks("warning", "Not restored", &report.not_restored))
        (unmet(&report.unmet))
        (remarks("", "Left as it is", &report.left_as_it_is))
        p.go {
            a.button.primary href=(subject.link("timeline")) { "To the timeline" }
            @if let Some(safety) = &report.undo {
                a.button href=(target.link("plan").with("undo", safety)) {
                    (if report.is_undo { "Redo…" } else { "Undo…" })
                }
            }
        }
    }
}

fn extracted(report: &ExtractReport) -> Markup {
    let summary = html! {
        p { (count(report.files, "file")) " of " (size(report.bytes)) " in " code { (escape_path(&report.to)) } "." }
    };
    html! {
        (verdict("Restored", report.is_complete(), summary))
        (remarks("warning", "Not in the snapshot", &report.gaps))
        (unmet(&report.unmet))
    }
}

pub(super) fn remarks(tone: &str, heading: &str, paths: &[PathReason]) -> Markup {
    path_list(tone, heading, paths.iter().map(|one| (&one.path, one.reason.as_str())).collect())
}

fn unmet(unmet: &[Unmet]) -> Markup {
    path_list(
        "warning",
        "The target cannot hold everything",
        unmet.iter().map(|one| (&one.path, one.what.as_str())).collect(),
    )
}

fn path_list(tone: &str, heading: &str, paths: Vec<(&RelPath, &str)>) -> Markup {
    html! {
        @if !paths.is_empty() {
            details class={ "notice " (tone) } open[paths.len() <= SHORT_LIST] {
                summary { (heading) " (" (number(paths.len())) ")" }
                ul { @for (path, reason) in paths { li { code { (path) } ": " (escape(reason)) } } }
            }
        }
    }
}
