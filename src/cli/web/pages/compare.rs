//! What differs between two versions, or between one and now: the paths, and one of them side by side.

use maud::{Markup, html};
use snapkeep::options::DiffOptions;
use snapkeep::report::{Change, ChangeKind, DiffRow, EntryType, NumberedLine};
use snapkeep::text::{count, escape, escape_path};
use snapkeep::{Call, Error, ErrorKind, Result, SourceRef};

use super::versions::Neighbours;
use crate::cli::show::change::details;
use crate::cli::show::entry::with_slash;
use crate::cli::show::words::key_value;
use crate::cli::web::layout::Page;
use crate::cli::web::parts::{Paging, number, problem, start_of};
use crate::cli::web::visit::{Subject, Visit};

const PAGE_SIZE: usize = 200;

/// So many rows of a diff are on a page.
const ROWS: usize = 1500;

/// Of a line, so many bytes before its first difference are shown, and so many characters of that and of the rest.
const BYTES_BEFORE: usize = 400;
const LINE_LENGTH: usize = 2000;

pub(crate) fn page(visit: &Visit) -> Result<Page> {
    let subject = visit.subject()?;
    let (call, source) = subject.locate(&visit.call)?;
    let mut options = DiffOptions::default();
    options.from = visit.selector("from")?;
    options.path = visit.params.path("path");
    options.to = match visit.params.text("to").map(str::trim) {
        None | Some("now") => None,
        Some("next") => {
            let newer = Neighbours::of(&call, &source, &call.open(&source, &options.from)?.info())?.newer;
            newer.map(|version| version.parse()).transpose()?
        }
        Some(version) => Some(version.parse()?),
    };

    let mut paging = Paging { skip: visit.params.number("skip"), size: PAGE_SIZE, total: 0 };
    let mut changes = Vec::new();
    let sides = call.diff_each(&source, &options, |change| {
        if change.change != ChangeKind::Touched {
            if (paging.skip..paging.skip + PAGE_SIZE).contains(&paging.total) {
                changes.push(change);
            }
            paging.total += 1;
        }
        Ok(())
    })?;
    let from = sides.from.selector_text();
    let to = sides.to.as_ref().map_or("now".to_owned(), |to| to.selector_text());
    let here = visit.link("compare").with("from", &from).with("to", &to).without(&["row"]);
    let chosen = match visit.params.path("file") {
        Some(path) => changes.iter().find(|change| change.path.to_path() == path),
        None => changes.iter().find(|change| !is_dir(change)).or(changes.first()),
    };

    let body = html! {
        div.toolbar {
            h2 { (count(paging.total, "change")) @if let Some(path) = &options.path { " at " (escape_path(path)) } }
            form.picker action="compare" {
                (here.clone().without(&["from", "to", "skip", "file"]).hidden_fields())
                label { "From " input name="from" value=(from) size="8"; }
                label { "to " input name="to" value=(to) size="8" title="A version, or now"; }
                button { "Compare" }
            }
        }
        @if paging.total == 0 { p.empty { "Nothing differs, times aside." } } @else {
            div.split.stacked {
                nav.tree aria-label="Changed paths" {
                    ul {
                        @for change in &changes {
                            @let is_chosen = chosen.is_some_and(|chosen| chosen.path == change.path);
                            li {
                                a class={ "change " (change.change) }
                                    href=(here.clone().with("file", &*change.path.to_path()))
                                    title=(change.change) data-row aria-current=[is_chosen.then_some("page")] {
                                    (with_slash(&change.path, is_dir(change)))
                                }
                            }
                        }
                    }
                    (paging.links(&here.clone().without(&["file"])))
                }
                @if let Some(change) = chosen {
                    section.panel {
                        (heading(&subject, change, &from, sides.to.is_some().then_some(&to)))
                        @match with_patch(&call, &source, options, change) {
                            Ok(change) => (difference(visit, &change)),
                            Err(error) => (problem(&error)),
                        }
                    }
                }
            }
        }
    };
    Ok(Page { title: format!("{from} to {to}"), tab: "timeline", body })
}

fn is_dir(change: &Change) -> bool {
    change.old.iter().chain(&change.new).all(|entry| entry.entry_type == EntryType::Directory)
}

/// Only the one file that is shown has its lines compared.
fn with_patch(call: &Call, source: &SourceRef, mut options: DiffOptions, change: &Change) -> Result<Change> {
    if is_dir(change) {
        return Ok(change.clone());
    }
    options.path = Some(change.path.to_path().into_owned());
    options.patch = true;
    let first = call.diff(source, &options)?.changes.into_iter().next();
    first.ok_or_else(|| Error::new(ErrorKind::NotFound, "it differs no longer"))
}

fn heading(subject: &Subject, change: &Change, from: &str, to: Option<&String>) -> Markup {
    let path = change.path.to_path();
    html! {
        header {
            h3 { (change.path) " " span class={ "badge " (change.change) } { (change.change) } }
            div.actions {
                span.muted { (details(change).join(", ")) }
                @if change.old.is_some() { a.button href=(subject.link_at("files", from, &path)) { "Open in " (from) } }
                @if let (Some(_), Some(to)) = (&change.new, to) {
                    a.button href=(subject.link_at("files", to, &path)) { "Open in " (to) }
                }
            }
        }
    }
}

fn difference(visit: &Visit, change: &Change) -> Markup {
    let hunks = change.side_by_side();
    // `None` stands between two hunks.
    let mut rows: Vec<Option<&DiffRow>> = Vec::new();
    for hunk in &hunks {
        rows.extend(hunk.iter().map(Some));
        rows.push(None);
    }
    rows.pop();
    let first = visit.params.number("row").min(rows.len());
    let end = rows.len().min(first + ROWS);
    html! {
        @if let Some(keys) = &change.keys {
            table.list {
                thead { tr { th { "Setting" } th { "Before" } th { "After" } } }
                @for key in keys {
                    tr {
                        td { (escape(&key.key)) }
                        td { code { (key_value(key.old.as_deref(), "(unset)")) } }
                        td { code { (key_value(key.new.as_deref(), "(unset)")) } }
                    }
                }
            }
        } @else if rows.is_empty() {
            p.empty { "There are no lines to compare" @if let Some(reason) = &change.no_patch { ": " (reason) } "." }
        } @else {
            div.diff {
                @for row in &rows[first..end] {
                    @match row {
                        Some(row) if row.is_context => { (side("old", &row.old, None)) (side("new", &row.new, None)) }
                        Some(row) => {
                            (side("old removed", &row.old, row.new.as_ref()))
                            (side("new added", &row.new, row.old.as_ref()))
                        }
                        None => div.fold { "⋯" },
                    }
                }
            }
            @if end < rows.len() {
                nav.pager {
                    a.button href=(visit.link("compare").with_number("row", end)) {
                        "The next of " (number(rows.len() - end)) " more lines"
                    }
                }
            }
        }
    }
}

/// Half a row. What differs from the line beside it is marked.
fn side(class: &str, line: &Option<NumberedLine>, beside: Option<&NumberedLine>) -> Markup {
    let Some((number, text)) = line else { return html! { div.blank {} } };
    let [same_start, differing, same_end] = match beside {
        Some((_, other)) => split_by_difference(text, other),
        None => ["", "", text],
    };
    let skipped = same_start.floor_char_boundary(same_start.len().saturating_sub(BYTES_BEFORE));
    let (differing, differing_left_out) = start_of(differing, LINE_LENGTH);
    let (same_end, end_left_out) = start_of(same_end, LINE_LENGTH);
    html! {
        div class=(class) {
            span.gutter { (number) }
            span {
                @if skipped > 0 { "…" }
                (same_start[skipped..])
                @if !differing.is_empty() { mark { (differing) @if differing_left_out > 0 { "…" } } }
                (same_end)
                @if end_left_out > 0 { "…" }
            }
        }
    }
}

/// What `text` starts with as `other` does, what then differs, and what both end with.
fn split_by_difference<'a>(text: &'a str, other: &str) -> [&'a str; 3] {
    let length_of = |(same, _): (char, char)| same.len_utf8();
    let start: usize = text.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(length_of).sum();
    let (same_start, rest) = text.split_at(start);
    let end: usize =
        rest.chars().rev().zip(other[start..].chars().rev()).take_while(|(a, b)| a == b).map(length_of).sum();
    let (differing, same_end) = rest.split_at(rest.len() - end);
    [same_start, differing, same_end]
}
