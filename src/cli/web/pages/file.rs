//! The preview of a file. Whatever is not a plain image is shown as text, a page and an SVG too.

use maud::{Markup, html};
use snapkeep::report::{EntryInfo, EntryType, Line, Lines, Message};
use snapkeep::text::{escape_lines, size};
use snapkeep::{OpenSnapshot, Result};

use super::conversation::conversation;
use crate::cli::web::download::image_type;
use crate::cli::web::link::Link;
use crate::cli::web::parts::{name_in, notice, number};
use crate::cli::web::visit::Visit;

/// So many lines are on a page.
const TEXT_LINES: usize = 1000;
const TRANSCRIPT_LINES: usize = 200;

/// A file with a NUL among so many of its first bytes is no text.
const SNIFFED_BYTES: usize = 4096;

/// No more of a line is shown. A browser takes seconds to lay out a megabyte without a break.
const SHOWN_BYTES: usize = 20_000;

pub(super) fn preview(visit: &Visit, snapshot: &OpenSnapshot, entry: &EntryInfo, here: &Link) -> Result<Markup> {
    let path = entry.path.to_path();
    if entry.entry_type != EntryType::File {
        return Ok(html! {
            p.empty {
                @match &entry.target {
                    Some(target) => { "A symbolic link to " code { (target) } }
                    None => { "A " (entry.entry_type.to_string().replace('_', " ")) ", which has no contents." }
                }
            }
        });
    }
    if image_type(&path).is_some() {
        let mut source = here.clone();
        source.page = "image";
        return Ok(html! { div.picture { img src=(source) alt=(name_in(&path)); } });
    }

    let mut file = snapshot.file(&path)?;
    let mut start = [0; SNIFFED_BYTES];
    let length = file.read_at(0, &mut start)?;
    let start = &start[..length];
    if start.is_empty() || start.contains(&0) {
        return Ok(html! {
            p.empty {
                @if start.is_empty() {
                    "This file is empty."
                } @else if start.starts_with(b"SQLite format 3") {
                    "A SQLite database. Search looks inside it; to query it, download it or run " code {
                        "snapkeep mount"
                    }
                    "."
                } @else {
                    (size(entry.size)) " of binary data."
                }
            }
        });
    }

    let view = visit.params.text("view").unwrap_or_default();
    let is_jsonl = name_in(&path).contains(".jsonl") || name_in(&path).ends_with(".ndjson");
    let page_size = if is_jsonl { TRANSCRIPT_LINES } else { TEXT_LINES };
    let first = visit.params.number("from").max(1);
    let found = file.lines(first as u64, page_size)?;
    let messages: Vec<Option<Message>> =
        if is_jsonl { found.lines.iter().map(|line| Message::parse(&line.bytes)).collect() } else { Vec::new() };
    let is_transcript = messages.iter().any(Option::is_some);
    let same_lines = here.clone().with_number("from", visit.params.number("from"));
    Ok(html! {
        @if let Some(note) = &entry.note { (notice("warning", html! { span.sentence { (note) } })) }
        @if is_transcript {
            p.switch {
                @if view == "text" { a href=(same_lines) { "Show as a conversation" } }
                @else { a href=(same_lines.with("view", "text")) { "Show as text" } }
            }
        }
        @if is_transcript && view != "text" {
            (conversation(visit, &found.lines, &messages))
        } @else {
            (text(&found.lines))
        }
        (pager(&found, first, page_size, &here.clone().with("view", view)))
    })
}

fn text(lines: &[Line]) -> Markup {
    html! {
        table.code {
            @for line in lines {
                tr id={ "L" (line.number) } {
                    td.gutter { (line.number) }
                    td {
                        (escape_lines(&line.bytes[..line.bytes.len().min(SHOWN_BYTES)]))
                        @if line.bytes.len() > SHOWN_BYTES { span.badge { "the download has the rest of this line" } }
                    }
                }
            }
        }
    }
}

fn pager(found: &Lines, first: usize, page_size: usize, here: &Link) -> Markup {
    let next = first + found.lines.len();
    html! {
        @if first > 1 || found.has_more {
            nav.pager aria-label="Pages" {
                span.muted {
                    @if next > first {
                        "Lines " (number(first)) "–" (number(next - 1))
                    } @else {
                        "The file ends before this line."
                    }
                }
                @if first > 1 {
                    a.button href=(here) { "First" }
                    a.button href=(here.clone().with_number("from", first.saturating_sub(page_size))) { "Previous" }
                }
                @if found.has_more { a.button href=(here.clone().with_number("from", next)) { "Next" } }
            }
        }
    }
}
