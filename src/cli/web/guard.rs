//! Who may ask, and what a browser may do with the answer. Every request passes through here first.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

/// A page may use the server's own style, script and images, and nothing inline.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What each answer has, unless it says otherwise itself.
const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    // Snapshots may be encrypted, and the browser's cache is not.
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

pub(super) struct Gate {
    pub port: u16,
    /// The first part of every path. It is no cookie, as a browser would send that to every port of the host.
    pub secret: String,
}

impl Gate {
    /// Why a request is refused, if it is.
    fn objection(&self, request: &Request) -> Option<&'static str> {
        let text_of = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        // Another site's name can be made to lead to this address.
        let host = text_of(header::HOST).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        if !matches!(name, "127.0.0.1" | "localhost") || port != self.port.to_string() {
            return Some("This page answers only at the address that `snapkeep ui` printed.");
        }
        let is_from_here = match text_of(header::ORIGIN) {
            Some(origin) => origin.strip_prefix("http://") == Some(host),
            None => matches!(*request.method(), Method::GET | Method::HEAD),
        };
        if !is_from_here {
            return Some("This request does not come from the page itself.");
        }
        let given = request.uri().path().split('/').nth(1).unwrap_or_default();
        if !bool::from(given.as_bytes().ct_eq(self.secret.as_bytes())) {
            return Some("Open the whole address that `snapkeep ui` printed. It is another each time.");
        }
        None
    }
}

pub(super) async fn admit(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let mut response = match gate.objection(&request) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None if request.uri().path().matches('/').count() == 1 => {
            Redirect::to(&format!("/{}/", gate.secret)).into_response()
        }
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
