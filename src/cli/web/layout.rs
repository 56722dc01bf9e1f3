//! What stands around every page.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use snapkeep::text::escape_path;
use snapkeep::{Error, ErrorKind};

use super::parts::{notice, problem};
use super::visit::{Subject, Visit};

/// The pages about one source or project, with their names.
const TABS: [(&str, &str); 4] =
    [("timeline", "Timeline"), ("files", "Files"), ("search", "Search"), ("space", "Space")];

const KEYS: [(&str, &str); 6] = [
    ("/", "search"),
    ("j k", "next, previous"),
    ("Enter", "open"),
    ("u", "up"),
    ("[ ]", "older, newer"),
    ("h", "overview"),
];

pub(super) struct Page {
    pub title: String,
    /// The tab that it belongs under, if it is about a source or a project.
    pub tab: &'static str,
    pub body: Markup,
}

pub(super) fn render(visit: &Visit, page: &Page) -> Markup {
    let subject = visit.subject_if_any();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · " @if let Some(subject) = &subject { (subject.title()) " · " } "snapkeep" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="style.css";
                script type="module" src="page.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                (top_bar(visit, page))
                @if let Some(subject) = &subject { (subject_bar(visit, subject, page.tab)) }
                main #main {
                    @for warning in visit.warnings() { (notice("warning", html! { (warning) })) }
                    (page.body)
                }
                footer {
                    @for (keys, action) in KEYS { span { @for key in keys.split(' ') { kbd { (key) } } " " (action) } }
                }
            }
        }
    }
}

fn top_bar(visit: &Visit, page: &Page) -> Markup {
    html! {
        header.top {
            a.brand href="./" data-key="h" { img src="icon.svg" alt="" width="24" height="24"; "snapkeep" }
            @if visit.site.is_read_only { span.badge { "read-only" } }
            @if page.tab != "search" {
                form role="search" action="search" {
                    input type="search" name="q" data-key="/" placeholder="Search every version"
                        aria-label="Search every version";
                }
            }
        }
    }
}

fn subject_bar(visit: &Visit, subject: &Subject, current: &str) -> Markup {
    // The version that is looked at stays the same from tab to tab.
    let has_version = |page| matches!(page, "files" | "space");
    let version = visit.params.text("v").filter(|_| has_version(current)).unwrap_or_default();
    html! {
        div.subject {
            h1 { (subject.title()) }
            span.muted { @if subject.is_project() { "Project at " (escape_path(&subject.0)) } @else { "Source" } }
            nav.tabs aria-label="Views" {
                @for (page, name) in TABS {
                    @let link = subject.link(page).with("v", if has_version(page) { version } else { "" });
                    a href=(link) aria-current=[(page == current).then_some("page")] { (name) }
                }
            }
        }
    }
}

/// The page for a request that failed.
pub(super) fn failure(visit: &Visit, error: &Error) -> Response {
    let status = match error.kind() {
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Usage | ErrorKind::Invalid | ErrorKind::Ambiguous => StatusCode::BAD_REQUEST,
        ErrorKind::Refused => StatusCode::FORBIDDEN,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    let body = html! { (problem(error)) p { a href="./" { "To the overview" } } };
    (status, render(visit, &Page { title: "Problem".to_owned(), tab: "", body })).into_response()
}
