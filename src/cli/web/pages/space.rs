//! A picture of what takes the space, and what forgetting would free.

use std::path::Path;

use maud::{Markup, html};
use snapkeep::Result;
use snapkeep::options::UsageOptions;
use snapkeep::report::{EntryType, PathUsage, Usage};
use snapkeep::text::{count, size};

use super::versions::Neighbours;
use crate::cli::show::usage::worth_showing;
use crate::cli::web::charts::Series;
use crate::cli::web::layout::Page;
use crate::cli::web::link::Link;
use crate::cli::web::parts::{Paging, breadcrumbs, figure, icon, name_in, notice, number};
use crate::cli::web::treemap::tiles;
use crate::cli::web::visit::{Subject, Visit};

const PAGE_SIZE: usize = 50;

/// So many entries get a tile of their own, and so many colours take turns.
const TILES: usize = 60;
const COLOURS: usize = 6;

/// A smaller tile has no room for its name. These are percents of the picture's width and height.
const LABELLED: (f64, f64) = (6.0, 15.0);

pub(crate) fn page(visit: &Visit) -> Result<Page> {
    let subject = visit.subject()?;
    let (call, source) = subject.locate(&visit.call)?;
    let mut options = UsageOptions::default();
    options.path = visit.params.path("path");
    options.skip_forgetting = options.path.is_some();
    let usage = call.usage(&source, &visit.selector("v")?, &options)?;
    let total = &usage.total;
    let version = usage.snapshot.selector_text();
    let here = subject.link_at("space", &version, &total.path.to_path());
    let growth: Vec<_> = total.growth.iter().map(|one| (one.created, one.added_bytes)).collect();

    let body = html! {
        div.toolbar {
            (breadcrumbs(&subject.title(), &total.path.to_path(), &here))
            (Neighbours::of(&call, &source, &usage.snapshot)?.picker(visit, &usage.snapshot, &here))
        }
        @if !usage.is_complete() {
            (notice("warning", html! { "The store is damaged, so not everything is counted." }))
        }
        dl.figures {
            (figure("Size", &size(total.bytes), &count(total.files, "file")))
            (figure("Stored", &size(total.stored_bytes), "compressed and deduplicated"))
            (figure("Over time", &size(total.stored_bytes_over_time), "with all earlier versions"))
            (figure("In 30 days", &size(total.recent_bytes), "added up to this version"))
        }
        (treemap(&subject, &usage))
        (entries(visit, &subject, &usage, &here))
        div.charts {
            @if !growth.is_empty() { (Series::sums(&growth).bar_chart(visit, "Added to the store")) }
            @if !usage.forgetting.is_empty() { (forgetting(visit, &usage)) }
            @if !usage.largest.is_empty() {
                section.panel {
                    table.list {
                        thead { tr { th { "Largest files" } th.number { "Size" } } }
                        @for file in &usage.largest {
                            tr {
                                td { a href=(subject.link_at("files", &version, &file.path.to_path())) { (file.path) } }
                                td.number { (size(file.size)) }
                            }
                        }
                    }
                }
            }
        }
    };
    Ok(Page { title: "Space".to_owned(), tab: "space", body })
}

/// A folder leads further down, and a file to its history.
fn link_to(subject: &Subject, usage: &Usage, entry: &PathUsage) -> Link {
    let at = |page, path: &Path| subject.link_at(page, &usage.snapshot.selector_text(), path);
    let path = entry.path.to_path();
    if entry.entry_type == EntryType::Directory {
        at("space", &path)
    } else {
        at("files", &path).with("view", "history")
    }
}

fn treemap(subject: &Subject, usage: &Usage) -> Markup {
    let shown: Vec<&PathUsage> =
        usage.entries.iter().take(TILES).filter(|entry| entry.stored_bytes_over_time > 0).collect();
    let mut weights: Vec<u64> = shown.iter().map(|entry| entry.stored_bytes_over_time).collect();
    let rest = usage.total.stored_bytes_over_time - weights.iter().sum::<u64>();
    if rest > 0 {
        weights.push(rest);
    }
    let percent = |value: f64| format!("{value:.2}%");
    html! {
        @if !weights.is_empty() {
            // The table below says the same, and is the way for a keyboard.
            svg.treemap aria-hidden="true" {
                @for (at, tile) in tiles(&weights).iter().enumerate() {
                    @let entry = shown.get(at);
                    @let name = entry.map_or("all others".to_owned(), |entry| name_in(&entry.path.to_path()));
                    @let is_deleted = entry.is_some_and(|entry| entry.deleted);
                    svg x=(percent(tile.x)) y=(percent(tile.y)) width=(percent(tile.width))
                        height=(percent(tile.height)) {
                        a href=[entry.map(|entry| link_to(subject, usage, entry))] tabindex="-1" {
                            title { (name) ": " (size(weights[at])) " in the store" }
                            rect class=[(entry.is_some() && !is_deleted).then(|| format!("colour{}", at % COLOURS))]
                                width="100%" height="100%" rx="7" {}
                            @if tile.width >= LABELLED.0 && tile.height >= LABELLED.1 {
                                text x="11" y="23" { (name) }
                                text.amount x="11" y="40" { (size(weights[at])) @if is_deleted { ", deleted" } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn entries(visit: &Visit, subject: &Subject, usage: &Usage, here: &Link) -> Markup {
    let paging = Paging { skip: visit.params.number("skip"), size: PAGE_SIZE, total: usage.entries.len() };
    html! {
        section.panel {
            table.list {
                thead {
                    tr {
                        th { "Name" } th.number.wide { "Files" } th.number { "Size" } th.number.wide { "Stored" }
                        th.number { "Over time" } th.number.wide { "In 30 days" }
                    }
                }
                @for entry in &usage.entries[paging.range()] {
                    tr {
                        td {
                            a class=(icon(entry.entry_type)) href=(link_to(subject, usage, entry)) data-row {
                                (name_in(&entry.path.to_path()))
                            }
                            @if entry.deleted { " " span.badge.removed { "deleted" } }
                        }
                        td.number.wide { (number(entry.files)) }
                        td.number { (size(entry.bytes)) }
                        td.number.wide { (size(entry.stored_bytes)) }
                        td.number { strong { (size(entry.stored_bytes_over_time)) } }
                        td.number.wide { (size(entry.recent_bytes)) }
                    }
                }
            }
            (paging.links(here))
        }
    }
}

fn forgetting(visit: &Visit, usage: &Usage) -> Markup {
    html! {
        section.panel {
            table.list {
                thead { tr { th { "Forgetting" } th.number { "would free" } th.number { "with all older" } } }
                @for freed in worth_showing(usage) {
                    tr {
                        td { (freed.version) " " span.muted { (visit.day(freed.created)) } }
                        td.number { (size(freed.alone_bytes)) }
                        td.number { (size(freed.with_older_bytes)) }
                    }
                }
            }
        }
    }
}
