//! The HTTP layer under `object_store`. Its own would hide two things that we need: the progress of
//! an upload, and the status and code of a refusal.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{StatusCode, header};
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};

use super::refusal::Refusal;
use crate::backend::deadline::Deadline;

/// How much of an upload is handed over at a time. Each piece counts as progress, so even a slow link must
/// take one well within the stall timeout.
const PIECE_SIZE: usize = 128 << 10;

#[derive(Clone, Debug)]
pub(super) struct Transport(reqwest::Client);

impl Transport {
    pub fn new(endpoint: &reqwest::Url) -> reqwest::Result<Self> {
        // With HTTP/1 each transfer has a connection of its own, so that one stall holds up no other.
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("snapkeep/", env!("CARGO_PKG_VERSION")))
            .http1_only()
            .redirect(reqwest::redirect::Policy::none());
        // Loading the system's certificates takes time, and fails where there are none.
        if endpoint.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        Ok(Self(builder.build()?))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let ranged = head.headers.contains_key(header::RANGE);
        let mut request = self.0.request(head.method, head.uri.to_string()).headers(head.headers);
        // Only an upload has a body, and it brings its deadline along.
        if let Some(deadline) = head.extensions.get::<Deadline>() {
            request = request.body(paced(body.collect().await?.to_bytes(), deadline.clone()));
        }
        let response = request.send().await.map_err(wrap)?;
        if ranged && response.status() == StatusCode::OK && response.content_length() == Some(0) {
            // Servers differ on a range of an empty file: most refuse it, and some send the file. Both are
            // reported as the refusal.
            return Err(wrap(Refusal::with_status(StatusCode::RANGE_NOT_SATISFIABLE)));
        }
        if !response.status().is_success() {
            return Err(wrap(Refusal::read(response).await));
        }
        Ok(http::Response::<reqwest::Body>::from(response).map(|body| HttpResponseBody::new(body.map_err(wrap))))
    }
}

fn wrap(cause: impl std::error::Error + Send + Sync + 'static) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, cause)
}

/// The body of an upload, under the rate limit. The connection asks for the next piece when it has room,
/// which is the only sign of progress that an upload gives.
fn paced(bytes: Bytes, deadline: Deadline) -> reqwest::Body {
    let piece_size = deadline.piece_size(PIECE_SIZE);
    let starts = (0..bytes.len()).step_by(piece_size);
    let pieces = starts.map(move |start| bytes.slice(start..bytes.len().min(start + piece_size)));
    reqwest::Body::wrap_stream(stream::iter(pieces).then(move |piece| when_allowed(piece, deadline.clone())))
}

async fn when_allowed(piece: Bytes, deadline: Deadline) -> Result<Bytes, Infallible> {
    if let Some(resume_at) = deadline.count_bytes(piece.len()) {
        tokio::time::sleep_until(resume_at.into()).await;
    }
    Ok(piece)
}
