//! Searching every version, for a text or for a name.

use std::path::Path;

use maud::{Markup, html};
use snapkeep::options::{FindOptions, GrepOptions, ListOptions};
use snapkeep::report::{EntryType, FoundPath, Hit, NotSearched, Occurrence};
use snapkeep::text::{count, size};
use snapkeep::{Call, Error, ErrorKind, Result, SourceRef};

use crate::cli::show::occurrence::{cell_name, versions_of};
use crate::cli::web::layout::Page;
use crate::cli::web::link::Link;
use crate::cli::web::parts::{icon, inert, notice, problem};
use crate::cli::web::visit::Visit;

/// The search stops at so many results.
const MOST_RESULTS: usize = 300;

/// Unless the search is narrowed to some paths, each file shows only so many hits, so that it hides no other.
const HITS_IN_A_FILE: usize = 5;

/// A hit is opened with so many lines before it.
const LINES_BEFORE: u64 = 20;

#[derive(Default)]
struct Results {
    files: Vec<FileHits>,
    paths: Vec<FoundPath>,
    not_searched: Vec<NotSearched>,
    shown: usize,
    has_more: bool,
}

struct FileHits {
    /// There is at least one.
    shown: Vec<Hit>,
    hidden: usize,
}

impl Results {
    /// Fails once there are enough, which ends the search.
    fn make_room(&mut self) -> Result<()> {
        if self.shown == MOST_RESULTS {
            self.has_more = true;
            return Err(Error::new(ErrorKind::Limit, "there are more results"));
        }
        self.shown += 1;
        Ok(())
    }

    fn add_hit(&mut self, hit: Hit, most_in_a_file: usize) -> Result<()> {
        let is_its_file = |file: &&mut FileHits| is_same_file(&file.shown[0].file, &hit.file);
        if let Some(file) = self.files.last_mut().filter(is_its_file).filter(|file| file.shown.len() == most_in_a_file)
        {
            file.hidden += 1;
            return Ok(());
        }
        self.make_room()?;
        match self.files.last_mut().filter(is_its_file) {
            Some(file) => file.shown.push(hit),
            None => self.files.push(FileHits { shown: vec![hit], hidden: 0 }),
        }
        Ok(())
    }
}

pub(crate) fn page(visit: &Visit) -> Result<Page> {
    let query = visit.params.text("q");
    let mut results = Results::default();
    let outcome = query.map_or(Ok(()), |query| search(visit, query, &mut results));
    let found = results.shown + results.files.iter().map(|file| file.hidden).sum::<usize>();
    let body = html! {
        (form(visit))
        @match outcome {
            Err(error) if !results.has_more => (problem(&error)),
            _ if query.is_none() => p.empty {
                "Search looks into every version of every file, and into the text in databases."
            },
            _ if results.has_more => p.muted role="status" {
                "The first " (count(found, "result")) ". Narrow the search to see the others."
            },
            _ if found == 0 => p.empty role="status" { "No version has that." },
            _ => p.muted role="status" { (count(found, "result")) },
        }
        @for NotSearched { occurrence, reason, .. } in &results.not_searched {
            (notice("warning", html! {
                "Not searched: " (occurrence.path) " in " (versions_of(occurrence)) ": " (reason)
            }))
        }
        @for file in &results.files { (file_with_hits(visit, file)) }
        @if !results.paths.is_empty() {
            section.panel { table.list { @for found in &results.paths { (found_path(visit, found)) } } }
        }
    };
    Ok(Page { title: query.map_or("Search".to_owned(), |query| format!("Search for {query}")), tab: "search", body })
}

fn form(visit: &Visit) -> Markup {
    let params = &visit.params;
    let subject = visit.subject_if_any();
    let scope = subject.as_ref().map_or("every source and project".to_owned(), |subject| subject.title());
    let kinds = [("", "Text"), ("regex", "Regular expression"), ("name", "File name"), ("deleted", "Deleted file")];
    html! {
        form.search role="search" action="search" {
            @if let Some(subject) = &subject { (subject.link("search").hidden_fields()) }
            input type="search" name="q" value=[params.text("q")] data-key="/" autofocus[!params.has("q")]
                aria-label="Search for"
                placeholder={ "Search " (scope) };
            select name="kind" aria-label="Kind of search" {
                @for (kind, name) in kinds {
                    option value=(kind) selected[params.text("kind").unwrap_or_default() == kind] { (name) }
                }
            }
            input name="glob" value=[params.text("glob")] placeholder="Only in, as *.md"
                aria-label="Only in these paths";
            label { input type="checkbox" name="case" checked[params.has("case")]; " Match case" }
            button.primary { "Search" }
        }
    }
}

fn search(visit: &Visit, query: &str, results: &mut Results) -> Result<()> {
    if let Some(subject) = visit.subject_if_any() {
        let (call, source) = subject.locate(&visit.call)?;
        return search_in(visit, &call, Some(source), query, results);
    }
    let is_narrowed = visit.params.text("glob").is_some();
    let mut no_such_path = None;
    let mut is_any_searched = false;
    for call in [visit.call.clone(), visit.call.clone().on_checkpoints()] {
        // Either store may not have been made yet.
        if call.list(&ListOptions::default())?.snapshots.is_empty() {
            continue;
        }
        match search_in(visit, &call, None, query, results) {
            Ok(()) => is_any_searched = true,
            // The paths may all be in the other store.
            Err(error) if is_narrowed && error.kind() == ErrorKind::NotFound => no_such_path = Some(error),
            Err(error) => return Err(error),
        }
    }
    match no_such_path {
        Some(error) if !is_any_searched => Err(error),
        _ => Ok(()),
    }
}

fn search_in(visit: &Visit, call: &Call, source: Option<SourceRef>, query: &str, results: &mut Results) -> Result<()> {
    let kind = visit.params.text("kind").unwrap_or_default();
    let not_searched = if matches!(kind, "name" | "deleted") {
        let mut options = FindOptions::default();
        options.source = source;
        options.ignore_case = !visit.params.has("case");
        options.deleted = kind == "deleted";
        let glob = if query.contains(['*', '?', '[', '{', '/']) { query.to_owned() } else { format!("*{query}*") };
        let keep = |found| {
            results.make_room()?;
            results.paths.push(found);
            Ok(())
        };
        call.find_each(&glob, &options, keep)?.not_searched
    } else {
        let mut options = GrepOptions::default();
        options.source = source;
        options.ignore_case = !visit.params.has("case");
        options.fixed = kind != "regex";
        options.paths.extend(visit.params.text("glob").map(str::to_owned));
        let most_in_a_file = if options.paths.is_empty() { HITS_IN_A_FILE } else { MOST_RESULTS + 1 };
        call.grep_each(query, &options, |hit| results.add_hit(hit, most_in_a_file))?.not_searched
    };
    results.not_searched.extend(not_searched);
    Ok(())
}

fn is_same_file(a: &Occurrence, b: &Occurrence) -> bool {
    (&a.source, &a.host, &a.path) == (&b.source, &b.host, &b.path)
}

/// To the last version that has it, which is the one that a line's number is about.
fn link_to(visit: &Visit, found: &Occurrence) -> Link {
    let version = found.versions.last().map(|range| range.last.as_str()).unwrap_or_default();
    visit.subject_of(found).link_at("files", version, &found.path.to_path())
}

fn versions(visit: &Visit, found: &Occurrence) -> Markup {
    let days = found.versions.first().zip(found.versions.last());
    let days = days
        .map(|(first, last)| format!("From {} to {}", visit.day(first.first_created), visit.day(last.last_created)));
    html! {
        span.badge.removed[!found.in_latest] title=[days] {
            (versions_of(found)) @if !found.in_latest { ", gone since" }
        }
    }
}

fn file_with_hits(visit: &Visit, hits: &FileHits) -> Markup {
    let file = &hits.shown[0].file;
    let glob = Path::new(".").join(file.path.to_path());
    let only_here =
        visit.link("search").with("in", visit.subject_of(file).0).with("glob", glob.to_string_lossy().as_ref());
    html! {
        section.panel.hits {
            header { h3 { span.muted { (visit.subject_of(file).title()) " / " } (file.path) } }
            @for hit in &hits.shown {
                @let from = hit.line.unwrap_or(0).saturating_sub(LINES_BEFORE) as usize;
                @let link = link_to(visit, &hit.file).with_number("from", from);
                a.hit data-row href={ (link) @if let Some(line) = hit.line { "#L" (line) } } {
                    span.muted.place {
                        @if let Some(line) = hit.line { (line) } @if let Some(cell) = &hit.cell { (cell_name(cell)) }
                    }
                    code {
                        @if let Some(excerpt) = &hit.excerpt {
                            @if excerpt.cut_before { "…" }
                            (inert(&excerpt.before)) mark { (inert(&excerpt.matched)) } (inert(&excerpt.after))
                            @if excerpt.cut_after { "…" }
                        } @else {
                            span.muted { "Binary data matches." }
                        }
                    }
                    (versions(visit, &hit.file))
                }
            }
            @if hits.hidden > 0 { p { a href=(only_here) { (count(hits.hidden, "more hit")) " in this file" } } }
        }
    }
}

fn found_path(visit: &Visit, found: &FoundPath) -> Markup {
    let occurrence = &found.occurrence;
    html! {
        tr {
            td {
                a class=(icon(found.entry_type)) href=(link_to(visit, occurrence)) data-row {
                    span.muted { (visit.subject_of(occurrence).title()) " / " } (occurrence.path)
                }
            }
            td.number.wide { @if found.entry_type == EntryType::File { (size(found.size)) } }
            td.number { (versions(visit, occurrence)) }
        }
    }
}
