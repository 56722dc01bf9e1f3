//! The plan of a restore, a rewind or an undo, and starting it. What is carried out is the plan that was shown.

use std::path::PathBuf;

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use snapkeep::options::{ExtractOptions, RestoreOptions, RewindOptions, UndoOptions, When};
use snapkeep::report::{Action, ExtractReport, PlannedChange, RestoreReport};
use snapkeep::text::{count, escape, escape_path, size};
use snapkeep::{Call, Error, ErrorKind, Result, Selector};

use super::job::remarks;
use crate::cli::show::plan::shown;
use crate::cli::show::words::{key_value, namesakes_note};
use crate::cli::web::jobs::Done;
use crate::cli::web::layout::Page;
use crate::cli::web::link::{Link, Params};
use crate::cli::web::parts::{Paging, inert, notice, number, problem};
use crate::cli::web::visit::{Subject, Visit};

const PAGE_SIZE: usize = 200;

/// The parameter of each choice, with its words.
const RESTORE_CHOICES: [(&str, &str); 2] =
    [("keep", "Keep the files that the snapshot lacks"), ("missing", "Only bring back what is missing")];
const REWIND_CHOICES: [(&str, &str); 2] = [
    ("touch", "Give files the present time, so that build tools notice them"),
    ("git", "Rewind .git too, and so later commits"),
];

/// What the parameters ask for.
struct Request {
    subject: Subject,
    selector: Selector,
    paths: Vec<PathBuf>,
    params: Params,
}

impl Request {
    fn of(visit: &Visit) -> Result<Self> {
        visit.check_may_write()?;
        let selector = visit.selector(if visit.params.has("undo") { "undo" } else { "v" })?;
        let paths = Vec::from_iter(visit.params.path("path"));
        Ok(Self { subject: visit.subject()?, selector, paths, params: visit.params.clone() })
    }

    /// Without `plan_id` it is a dry run. With one, it fails unless that is still the plan once the root is locked.
    fn run(&self, call: &Call, plan_id: Option<&str>) -> Result<Done> {
        let (call, source) = self.subject.locate(call)?;
        let dry_run = plan_id.is_none();
        if let Some(to) = self.params.path("to") {
            if !to.is_absolute() {
                return Err(Error::new(
                    ErrorKind::Usage,
                    "give the whole path of the folder, which starts with a slash",
                ));
            }
            let mut options = ExtractOptions::default();
            options.paths = self.paths.clone();
            options.dry_run = dry_run;
            return Ok(Done::Elsewhere(call.restore_to(&source, &self.selector, &to, &options)?.into()));
        }
        let approve = |plan: &RestoreReport| {
            if Some(plan.plan_id().as_str()) == plan_id {
                return Ok(());
            }
            Err(Error::new(ErrorKind::Conflict, "files have changed since the plan was shown, so nothing was done"))
        };
        let report = if self.params.has("undo") {
            let mut options = UndoOptions::default();
            let not_safety = || Error::new(ErrorKind::Usage, "an undo takes a safety snapshot, such as u3");
            options.safety = Some(self.selector.safety_number().ok_or_else(not_safety)?);
            options.dry_run = dry_run;
            call.undo(&source, &options, approve)?
        } else if self.subject.is_project() {
            let mut options = RewindOptions::default();
            options.when = When::Selected(self.selector.clone());
            options.paths = self.paths.clone();
            options.touch = self.params.has("touch");
            options.git = self.params.has("git");
            options.dry_run = dry_run;
            call.rewind(&self.subject.0, &options, approve)?
        } else {
            let mut options = RestoreOptions::default();
            options.paths = self.paths.clone();
            options.no_delete = self.params.has("keep");
            options.missing_only = self.params.has("missing");
            options.dry_run = dry_run;
            call.restore(&source, &self.selector, &options, approve)?
        };
        Ok(Done::InPlace(report.into()))
    }
}

pub(crate) fn start(visit: &Visit) -> Result<Response> {
    let request = Request::of(visit)?;
    let plan_id =
        visit.params.text("plan").ok_or_else(|| Error::new(ErrorKind::Usage, "no plan has been shown"))?.to_owned();
    let number = visit.site.jobs.start(visit.site.client.call(), move |call| request.run(call, Some(&plan_id)));
    Ok(Redirect::to(&visit.link("job").without(&["plan", "skip"]).with_number("job", number).address()).into_response())
}

pub(crate) fn page(visit: &Visit) -> Result<Page> {
    let request = Request::of(visit)?;
    let is_undo = visit.params.has("undo");
    let verb = match request.subject.is_project() {
        _ if is_undo => "Undo",
        true if !visit.params.has("to") => "Rewind",
        _ => "Restore",
    };
    let body = html! {
        div.narrow {
            @match request.run(&visit.call, None) {
                Ok(Done::InPlace(plan)) => (in_place(visit, &request, verb, &plan)),
                Ok(Done::Elsewhere(plan)) => (elsewhere(visit, &request, &plan)),
                Err(error) => { h2 { (verb) } (problem(&error)) }
            }
            @if !is_undo { (choices(visit, &request)) }
        }
    };
    Ok(Page { title: verb.to_owned(), tab: "", body })
}

fn what(request: &Request) -> String {
    request.paths.first().map_or(request.subject.title(), |path| escape_path(path))
}

fn buttons(request: &Request, start: &Link, verb: &str, remark: &str) -> Markup {
    html! {
        form.go method="post" action=(start) {
            button.primary { (verb) }
            a.button href=(request.subject.link("timeline")) { "Cancel" }
            span.muted { (remark) }
        }
    }
}

fn elsewhere(visit: &Visit, request: &Request, plan: &ExtractReport) -> Markup {
    let start = visit.link("start").with("v", plan.snapshot.selector_text()).with("plan", &plan.snapshot.id);
    html! {
        h2 { "Restore " (what(request)) " from " (plan.snapshot.version_text()) }
        p {
            (count(plan.files, "file")) " of " (size(plan.bytes)) " will be written to " code {
                (escape_path(&plan.to))
            }
            "."
        }
        (remarks("warning", "Not in the snapshot", &plan.gaps))
        (buttons(request, &start, "Restore", "Nothing is overwritten."))
    }
}

fn in_place(visit: &Visit, request: &Request, verb: &str, plan: &RestoreReport) -> Markup {
    // Removals come first, since they are what a user can least afford to miss.
    let mut changes: Vec<&PlannedChange> = plan.changes.iter().collect();
    changes.sort_by_key(|change| (change.action != Action::Remove, change.action == Action::Add));
    let paging = Paging { skip: visit.params.number("skip"), size: PAGE_SIZE, total: changes.len() };
    let version = plan.snapshot.version_text();
    html! {
        h2 { @if plan.is_undo { "Put back " (version) } @else { (verb) " " (what(request)) " to " (version) } }
        p.muted { "As it was on " (visit.time(plan.snapshot.created)) ", in " code { (escape_path(&plan.root)) } }
        @if plan.removes_nothing {
            (notice("warning", html! { "This checkpoint overlaps a command, so nothing is removed." }))
        }
        @if let Some(note) = namesakes_note(&plan.namesakes) { (notice("warning", html! { (note) })) }
        @if let Some(advice) = &plan.advice { (notice("", html! { (inert(advice)) })) }
        @if plan.changes_root {
            section.panel {
                header {
                    div {
                        @for run in changes.chunk_by(|a, b| kind_of(a) == kind_of(b)) {
                            span class={ "badge " (kind_of(run[0]).1) } {
                                (number(run.len())) " to " (kind_of(run[0]).0)
                            }
                            " "
                        }
                        @if changes.is_empty() { "Only the times of folders change." }
                    }
                    span.muted { "Files will belong to " (plan.owners) "." }
                }
                table.list { @for change in &changes[paging.range()] { (row(plan, change)) } }
                (paging.links(&visit.link("plan")))
            }
        } @else {
            (notice("good", html! { "Nothing to change: it is as it was then." }))
        }
        (remarks("warning", "Not in the snapshot", &plan.gaps))
        (remarks("warning", "Will not be restored", &plan.not_restored))
        (remarks("", "Left as it is", &plan.left_as_it_is))
        @if plan.changes_root {
            @let start = visit.link("start").with("plan", plan.plan_id());
            (buttons(request, &start, verb, "What it displaces is saved first, so it can be undone."))
        }
    }
}

/// Its verb, and the class that gives it its colour.
fn kind_of(change: &PlannedChange) -> (&'static str, &'static str) {
    match change.action {
        Action::Remove => ("remove", "removed"),
        Action::Add => ("add", "added"),
        _ => ("change", "changed"),
    }
}

fn row(plan: &RestoreReport, change: &PlannedChange) -> Markup {
    html! {
        tr {
            td.action { span class={ "badge " (kind_of(change).1) } { (change.action) } }
            td {
                (shown(plan, &change.path, change.is_dir))
                @if change.credential { " " span.badge.warning { "credentials" } }
                @if change.runs { " " span.badge.warning { "runs" } }
                @for key in &change.keys {
                    div.muted {
                        code {
                            (escape(&key.key)) ": " (key_value(key.old.as_deref(), "(unset)")) " → "
                            (key_value(key.new.as_deref(), "(unset)"))
                        }
                    }
                }
            }
        }
    }
}

fn choices(visit: &Visit, request: &Request) -> Markup {
    let params = &visit.params;
    let choices = if request.subject.is_project() { REWIND_CHOICES } else { RESTORE_CHOICES };
    let names = choices.map(|(name, _)| name);
    html! {
        details.choices open[params.has("to") || names.iter().any(|name| params.has(name))] {
            summary { "Other ways to do it" }
            form action="plan" {
                (visit.link("plan").without(&names).without(&["to", "skip"]).hidden_fields())
                @for (name, words) in choices {
                    label { input type="checkbox" name=(name) checked[params.has(name)]; " " (words) }
                }
                label {
                    "Or into another folder " input name="to" value=[params.text("to")] placeholder="/tmp/restored"
                    size="32";
                }
                button { "Show that plan" }
            }
        }
    }
}
