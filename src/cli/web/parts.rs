//! The pieces that several pages have.

use std::ops::Range;
use std::path::{Path, PathBuf};

use maud::{Markup, html};
use snapkeep::Error;
use snapkeep::report::{Changes, EntryType};
use snapkeep::text::{escape_lines, escape_path};
use thousands::Separable;

use super::link::Link;

/// `tone` is "good", "warning" or "bad".
pub(super) fn notice(tone: &str, content: Markup) -> Markup {
    html! { div class={ "notice " (tone) } role=(if tone == "good" { "status" } else { "alert" }) { (content) } }
}

pub(super) fn problem(error: &Error) -> Markup {
    notice("bad", html! { strong.sentence { (error) } @if let Some(hint) = error.hint() { p.sentence { (hint) } } })
}

/// Stored text of many lines. Control characters are spelled out, as some can make a text read as another.
pub(super) fn inert(text: &str) -> String {
    escape_lines(text.replace("\r\n", "\n").as_bytes())
}

/// The first `most` characters, and how many bytes that leaves out.
pub(super) fn start_of(text: &str, most: usize) -> (&str, usize) {
    let end = text.char_indices().nth(most).map_or(text.len(), |(at, _)| at);
    (&text[..end], text.len() - end)
}

pub(super) fn number(number: impl Separable) -> String {
    number.separate_with_commas()
}

pub(super) fn name_in(path: &Path) -> String {
    escape_path(path.file_name().map_or(path, Path::new))
}

/// The class that gives an entry its icon.
pub(super) fn icon(entry_type: EntryType) -> &'static str {
    match entry_type {
        EntryType::Directory => "entry folder",
        EntryType::Symlink => "entry link",
        _ => "entry file",
    }
}

/// Each directory above `path` leads to `link` with that path.
pub(super) fn breadcrumbs(root_name: &str, path: &Path, link: &Link) -> Markup {
    let mut steps: Vec<PathBuf> = path.ancestors().map(Path::to_owned).collect();
    steps.reverse();
    html! {
        nav.crumbs aria-label="Path" {
            @for (at, step) in steps.iter().enumerate() {
                @let name = if at == 0 { root_name.to_owned() } else { name_in(step) };
                @if at + 1 == steps.len() {
                    strong { (name) }
                } @else {
                    a href=(link.clone().with("path", step)) data-key=[(at + 2 == steps.len()).then_some("u")] {
                        (name)
                    }
                    span aria-hidden="true" { "/" }
                }
            }
        }
    }
}

/// One of a row of `dl.figures`.
pub(super) fn figure(name: &str, value: &str, remark: &str) -> Markup {
    html! { div { dt { (name) } dd { (value) } dd.muted { (remark) } } }
}

pub(super) fn counts(changes: &Changes) -> Markup {
    let kinds = [(changes.added, "added"), (changes.changed, "changed"), (changes.removed, "removed")];
    html! {
        @for (files, word) in kinds {
            @if files > 0 { span class={ "badge " (word) } { (number(files)) " " (word) } " " }
        }
        @if changes.git { span.badge { ".git changed" } }
        @if *changes == Changes::default() { span.muted { "no files changed" } }
    }
}

/// Which items of a long list are shown. The parameter `skip` says how many come before them.
pub(super) struct Paging {
    pub skip: usize,
    pub size: usize,
    pub total: usize,
}

impl Paging {
    pub fn range(&self) -> Range<usize> {
        self.skip.min(self.total)..self.total.min(self.skip + self.size)
    }

    /// Nothing if all fit on one page.
    pub fn links(&self, here: &Link) -> Markup {
        let Range { start, end } = self.range();
        let to = |skip| here.clone().with_number("skip", skip);
        html! {
            @if start > 0 || end < self.total {
                nav.pager aria-label="Pages" {
                    span.muted { (number((start + 1).min(end))) "–" (number(end)) " of " (number(self.total)) }
                    @if start > 0 {
                        a.button href=(to(0)) { "First" }
                        a.button href=(to(start.saturating_sub(self.size))) { "Previous" }
                    }
                    @if end < self.total {
                        a.button href=(to(end)) { "Next" }
                        a.button href=(to((self.total - 1) / self.size * self.size)) { "Last" }
                    }
                }
            }
        }
    }
}
