//! The snapshots of a source or the checkpoints of a project, the newest first.

use std::path::Path;

use maud::{Markup, html};
use snapkeep::Result;
use snapkeep::jiff::Timestamp;
use snapkeep::options::{ListOptions, TimelineOptions};
use snapkeep::report::{Checkpoint, CheckpointStep, SnapshotKind, SourceStep, Trigger};
use snapkeep::text::{count, escape, size};

use crate::cli::web::layout::Page;
use crate::cli::web::parts::{Paging, counts, inert, notice};
use crate::cli::web::visit::{Subject, Visit};

const PAGE_SIZE: usize = 40;

/// So many of the newest restores are offered for an undo.
const UNDOS: usize = 3;

pub(crate) fn page(visit: &Visit) -> Result<Page> {
    let subject = visit.subject()?;
    let mut options = TimelineOptions::default();
    options.skip = visit.params.number("skip");
    options.last = Some(PAGE_SIZE);

    let mut events: Vec<Markup> = Vec::new();
    let total = if subject.is_project() {
        let timeline = visit.call.timeline(&subject.0, &options)?;
        for checkpoint in timeline.checkpoints.iter().rev() {
            events.push(checkpoint_event(visit, &subject, checkpoint));
        }
        timeline.total
    } else {
        let (call, source) = subject.locate(&visit.call)?;
        let timeline = call.source_timeline(&source, &options)?;
        for step in timeline.steps.iter().rev() {
            events.push(snapshot_event(visit, &subject, step));
        }
        timeline.total
    };

    let body = html! {
        @if options.skip == 0 { (undos(visit, &subject)?) }
        @if events.is_empty() {
            p.empty { "There is nothing here." }
        } @else {
            ol.timeline { @for event in &events { li { (event) } } }
        }
        (Paging { skip: options.skip, size: PAGE_SIZE, total }.links(&visit.link("timeline")))
    };
    Ok(Page { title: "Timeline".to_owned(), tab: "timeline", body })
}

fn undos(visit: &Visit, subject: &Subject) -> Result<Markup> {
    let (call, source) = subject.locate(&visit.call)?;
    let mut options = ListOptions::default();
    options.source = Some(source);
    options.all = true;
    let mut safety = call.list(&options)?.snapshots;
    safety.retain(|snapshot| snapshot.kind == SnapshotKind::Safety);
    let verb = if subject.is_project() { "Rewound " } else { "Restored " };
    Ok(html! {
        @for snapshot in safety.iter().rev().take(UNDOS) {
            @let version = snapshot.version_text();
            (notice("row", html! {
                span {
                    (verb) "on " (visit.time(snapshot.created)) ". What that displaced, " (count(snapshot.files, "file"))
                    ", is kept as "
                    a href=(subject.link("files").with("v", &version)) { (version) } "."
                }
                @if !visit.site.is_read_only {
                    a.button href=(subject.link("plan").with("undo", &version)) { "Undo…" }
                }
            }))
        }
    })
}

/// What every event has: its version and its time on the left, and its actions on the right.
fn event(visit: &Visit, subject: &Subject, version: &str, time: Timestamp, content: Markup) -> Markup {
    let link = |page| subject.link_at(page, version, Path::new(""));
    html! {
        div.when { a.version href=(link("files")) data-row { (version) } time { (visit.time(time)) } }
        div.what { (content) }
        div.actions {
            a.button href=(link("files")) { "Browse" }
            @if !visit.site.is_read_only {
                a.button href=(link("plan")) { (if subject.is_project() { "Rewind…" } else { "Restore…" }) }
            }
        }
    }
}

fn snapshot_event(visit: &Visit, subject: &Subject, step: &SourceStep) -> Markup {
    let snapshot = &step.snapshot;
    let version = snapshot.selector_text();
    let content = html! {
        @if snapshot.name.is_some() || snapshot.message.is_some() || !snapshot.tags.is_empty() {
            p {
                @if let Some(name) = &snapshot.name { strong { (name) } " " }
                @if let Some(message) = &snapshot.message { span.said { (inert(message)) } " " }
                @for tag in &snapshot.tags { span.badge { (tag) } " " }
            }
        }
        p {
            @match (&step.previous, &step.changes) {
                (Some(previous), Some(changes)) => {
                    a.counts href=(subject.link("compare").with("from", previous).with("to", &version)) {
                        (counts(changes))
                    }
                }
                (Some(_), None) => span.badge.bad { "damaged" },
                (None, _) => span.badge { "the oldest" },
            }
            @if snapshot.gaps > 0 { " " span.badge.warning { (count(snapshot.gaps, "path")) " not saved" } }
        }
        p.muted {
            (size(snapshot.bytes)) " in " (count(snapshot.files, "file")) " · " (size(snapshot.added_bytes))
            " added to the store"
        }
    };
    event(visit, subject, &version, snapshot.created, content)
}

fn checkpoint_event(visit: &Visit, subject: &Subject, checkpoint: &Checkpoint) -> Markup {
    let version = &checkpoint.checkpoint;
    let content = html! {
        @for run in checkpoint.steps.chunk_by(|a, b| (&a.agent, &a.session) == (&b.agent, &b.session)) {
            @for (at, step) in run.iter().enumerate() { (step_of(step, at == 0)) }
        }
        p {
            @if let Some(target) = &checkpoint.rewound_to { span.badge { "then rewound to " (target) } }
            @if let Some(changes) = &checkpoint.changes {
                span.muted { "then " }
                a.counts href=(subject.link("compare").with("from", version).with("to", "next")) { (counts(changes)) }
            }
            @if checkpoint.gaps > 0 { " " span.badge.warning { (count(checkpoint.gaps, "path")) " not saved" } }
            @if checkpoint.overlapping { " " span.badge.warning { "overlaps the command" } }
        }
    };
    event(visit, subject, version, checkpoint.created, content)
}

fn step_of(step: &CheckpointStep, names_agent: bool) -> Markup {
    let message = inert(step.message.as_deref().unwrap_or_default());
    html! {
        div.step {
            @match step.trigger {
                Trigger::Prompt => blockquote.said { (message) },
                Trigger::Tool => code.command { (message) },
                _ if !message.is_empty() => span.said { (message) },
                Trigger::TurnEnd => span.muted { "End of the turn" },
                Trigger::Watch => span.muted { "Files changed" },
                _ => span.muted { "Checkpoint" },
            }
            @if let Some(agent) = step.agent.as_ref().filter(|_| names_agent) {
                span.agent title=[step.session.as_ref().map(escape)] { (escape(agent)) }
            }
        }
    }
}
