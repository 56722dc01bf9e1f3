//! A folder or a file, at any version.

use std::path::Path;

use maud::{Markup, html};
use snapkeep::options::HistoryOptions;
use snapkeep::report::{ChangeKind, EntryInfo, EntryType, Revision, SnapshotKind};
use snapkeep::text::{count, size};
use snapkeep::{Call, ErrorKind, OpenSnapshot, Result, SourceRef};

use super::file::preview;
use super::tree::{entries_in, tree};
use super::versions::Neighbours;
use crate::cli::show::entry::mode_of;
use crate::cli::web::layout::Page;
use crate::cli::web::link::Link;
use crate::cli::web::parts::{Paging, breadcrumbs, icon, inert, name_in, notice, problem};
use crate::cli::web::visit::{Subject, Visit};

const PAGE_SIZE: usize = 200;

pub(crate) fn page(visit: &Visit) -> Result<Page> {
    let subject = visit.subject()?;
    let (call, source) = subject.locate(&visit.call)?;
    let snapshot = call.open(&source, &visit.selector("v")?)?;
    let info = snapshot.info();
    // A path that this version lacks still has a history, and other versions to step to.
    let entry = match snapshot.entry(visit.path()) {
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unreadable) => return Err(error),
        entry => entry,
    };
    let path = entry.as_ref().map_or_else(|_| visit.path(), |entry| entry.path.to_path().into_owned());
    let top = subject.link_at("files", &info.selector_text(), Path::new(""));
    let here = top.clone().with("path", &path);
    let shows_history = visit.params.text("view") == Some("history");
    let is_dir = entry.as_ref().is_ok_and(|entry| entry.entry_type == EntryType::Directory);

    let content = match &entry {
        _ if shows_history => history(visit, &subject, &call, &source, &path),
        Err(error) => Ok(html! { p.empty.sentence { (error) ". Its history shows which versions have it." } }),
        Ok(_) if is_dir => folder(visit, &snapshot, &path, &here),
        Ok(entry) => preview(visit, &snapshot, entry, &here),
    };
    let view = visit.params.text("view").unwrap_or_default();
    let body = html! {
        div.toolbar {
            (breadcrumbs(&subject.title(), &path, &top))
            (Neighbours::of(&call, &source, &info)?.picker(visit, &info, &here.clone().with("view", view)))
        }
        @if info.gaps > 0 && is_dir {
            (notice("warning", html! {
                "This snapshot lacks " (count(info.gaps, "path")) " that could not be read. A download lacks them too."
            }))
        }
        @if info.kind == SnapshotKind::Safety {
            (notice("", html! { "This is a safety snapshot. It has only what a restore displaced." }))
        }
        div.split {
            nav.tree aria-label="File tree" { (tree(&snapshot, Path::new(""), &path, &top).unwrap_or_default()) }
            section.panel {
                header {
                    nav.tabs aria-label="About this path" {
                        a href=(here) aria-current=[(!shows_history).then_some("page")] { "Contents" }
                        a href=(here.clone().with("view", "history")) aria-current=[shows_history.then_some("page")] {
                            "History"
                        }
                    }
                    @if let Ok(entry) = &entry { (actions(visit, &subject, &snapshot, entry)) }
                }
                (content.unwrap_or_else(|error| problem(&error)))
            }
        }
    };
    let title = if path.as_os_str().is_empty() { "Files".to_owned() } else { name_in(&path) };
    Ok(Page { title, tab: "files", body })
}

fn actions(visit: &Visit, subject: &Subject, snapshot: &OpenSnapshot, entry: &EntryInfo) -> Markup {
    let info = snapshot.info();
    let link = |page| subject.link_at(page, &info.selector_text(), &entry.path.to_path());
    html! {
        div.actions {
            @if entry.entry_type == EntryType::File {
                span.muted { (size(entry.size)) " · " (mode_of(entry)) }
                a.button href=(link("download")) download { "Download" }
            }
            @if entry.entry_type == EntryType::Directory {
                a.button href=(link("download")) download title="A tar archive, which is not encrypted" { "Download" }
            }
            @if info.kind != SnapshotKind::Safety {
                a.button href=(link("compare").with("from", info.selector_text()).without(&["v"])) {
                    "Compare with now"
                }
            }
            @if !visit.site.is_read_only {
                a.button.primary href=(link("plan")) { (if subject.is_project() { "Rewind…" } else { "Restore…" }) }
            }
        }
    }
}

fn folder(visit: &Visit, snapshot: &OpenSnapshot, dir: &Path, here: &Link) -> Result<Markup> {
    let mut entries = entries_in(snapshot, dir)?;
    let is_long = entries.len() > PAGE_SIZE / 10;
    let filter = visit.params.text("name").unwrap_or_default();
    if !filter.is_empty() {
        let wanted = filter.to_lowercase();
        entries.retain(|entry| name_in(&entry.path.to_path()).to_lowercase().contains(&wanted));
    }
    let paging = Paging { skip: visit.params.number("skip"), size: PAGE_SIZE, total: entries.len() };
    Ok(html! {
        @if is_long {
            form.filter action="files" {
                (here.hidden_fields())
                input type="search" name="name" value=(filter) placeholder="Filter by name" aria-label="Filter by name";
            }
        }
        @if entries.is_empty() {
            p.empty {
                (if filter.is_empty() { "This folder is empty." } else { "No name in this folder has that in it." })
            }
        } @else {
            table.list {
                thead { tr { th { "Name" } th.number { "Size" } th.number.wide { "Modified" } } }
                tbody {
                    @for entry in &entries[paging.range()] {
                        @let path = entry.path.to_path();
                        tr {
                            td {
                                a class=(icon(entry.entry_type)) href=(here.clone().with("path", &*path)) data-row {
                                    (name_in(&path))
                                }
                                @if let Some(target) = &entry.target { span.muted { " → " (target) } }
                                @if let Some(note) = &entry.note { " " span.badge.warning { (note) } }
                            }
                            td.number { @if entry.entry_type == EntryType::File { (size(entry.size)) } }
                            td.number.wide.muted { (visit.time(entry.modified)) }
                        }
                    }
                }
            }
        }
        (paging.links(&here.clone().with("name", filter)))
    })
}

fn history(visit: &Visit, subject: &Subject, call: &Call, source: &SourceRef, path: &Path) -> Result<Markup> {
    let mut options = HistoryOptions::default();
    options.safety = true;
    let history = call.history_with(source, path, &options)?;
    let newest_first: Vec<&Revision> = history.revisions.iter().rev().collect();
    let is_known = |one: &&Revision| one.snapshot.kind != SnapshotKind::Safety && one.change != ChangeKind::Unreadable;
    let paging = Paging { skip: visit.params.number("skip"), size: PAGE_SIZE, total: newest_first.len() };
    Ok(html! {
        @for error in &history.passed_over { (problem(error)) }
        table.list {
            thead { tr { th { "Version" } th { "Change" } th.number.wide { "Size" } th.number.wide { "Saved" } th {} } }
            tbody {
                @for at in paging.range() {
                    @let Revision { snapshot, change, entry, .. } = newest_first[at];
                    @let version = snapshot.selector_text();
                    tr {
                        td {
                            a.version href=(subject.link_at("files", &version, path)) data-row {
                                (snapshot.version_text())
                            }
                        }
                        td {
                            span class={ "badge " (change) } { (change) }
                            @if let Some(message) = &snapshot.message { " " span.muted { (inert(message)) } }
                        }
                        td.number.wide {
                            @if let Some(EntryInfo { entry_type: EntryType::File, size: bytes, .. }) = entry {
                                (size(*bytes))
                            }
                        }
                        td.number.wide.muted { (visit.time(snapshot.created)) }
                        td.number {
                            @if let Some(before) = newest_first[at + 1..].iter().copied().find(is_known) {
                                @let link = subject.link("compare").with("from", before.snapshot.selector_text());
                                a href=(link.with("to", &version).with("path", path)) { "What changed" }
                            }
                        }
                    }
                }
            }
        }
        (paging.links(&visit.link("files")))
    })
}
