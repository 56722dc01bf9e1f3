//! Which address leads to which page.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use snapkeep::{CancelToken, Result};

use super::download;
use super::layout::{Page, failure, render};
use super::link::Params;
use super::pages::{compare, files, job, overview, plan, search, space, timeline};
use super::visit::{Site, Visit};

pub(super) fn routes(site: Arc<Site>) -> Router {
    Router::new()
        .route("/", page(overview::page))
        .route("/health", page(overview::health))
        .route("/timeline", page(timeline::page))
        .route("/files", page(files::page))
        .route("/compare", page(compare::page))
        .route("/search", page(search::page))
        .route("/space", page(space::page))
        .route("/plan", page(plan::page))
        .route("/job", page(job::page))
        .route("/start", answer(MethodFilter::POST, plan::start))
        .route("/cancel", answer(MethodFilter::POST, job::cancel))
        .route("/download", answer(MethodFilter::GET, download::download))
        .route("/image", answer(MethodFilter::GET, download::image))
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/page.js", asset("text/javascript; charset=utf-8", include_str!("assets/page.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .with_state(site)
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Arc<Site>> {
    get(async move || ([(header::CONTENT_TYPE, kind)], text))
}

fn page(make: fn(&Visit) -> Result<Page>) -> MethodRouter<Arc<Site>> {
    answer(MethodFilter::GET, move |visit| Ok(render(visit, &make(visit)?).into_response()))
}

/// The library's calls block, so each request gets a thread.
fn answer(
    method: MethodFilter,
    respond: impl Fn(&Visit) -> Result<Response> + Copy + Send + Sync + 'static,
) -> MethodRouter<Arc<Site>> {
    on(method, async move |State(site): State<Arc<Site>>, Query(params): Query<Params>| {
        let mut waiting = CancelOnDrop(Some(CancelToken::new()));
        let visit = Visit::new(site, params, waiting.0.clone().unwrap_or_default());
        let work = move || respond(&visit).unwrap_or_else(|error| failure(&visit, &error));
        let response = tokio::task::spawn_blocking(work).await;
        // A download goes on after its headers.
        waiting.0 = None;
        response.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    })
}

/// Stops the work for a page that nobody waits for any more.
struct CancelOnDrop(Option<CancelToken>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(token) = &self.0 {
            token.cancel();
        }
    }
}
