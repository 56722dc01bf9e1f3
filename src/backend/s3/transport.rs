//! The HTTP layer under `object_store`. Its own would hide two things that we need: the progress of
//! an upload, and the status and code of a refusal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{StatusCode, header};
use http_body_util::BodyExt;
use md5::{Digest, Md5};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};

use super::refusal::Refusal;
use crate::backend::deadline::Deadline;
use crate::backend::http::paced;

#[derive(Clone, Debug)]
pub(super) struct Transport {
    client: reqwest::Client,
    /// A bucket with Object Lock takes no upload without `Content-MD5`. Others are spared the time that it takes.
    sends_md5: Arc<AtomicBool>,
}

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
        Ok(Self { client: builder.build()?, sends_md5: Arc::default() })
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
        let mut request = self.client.request(head.method, head.uri.to_string()).headers(head.headers);
        // Only an upload has a body, and it brings its deadline along.
        let mut lacks_md5 = false;
        if let Some(deadline) = head.extensions.get::<Deadline>() {
            let body = body.collect().await?.to_bytes();
            lacks_md5 = !self.sends_md5.load(Ordering::Relaxed);
            if !lacks_md5 {
                request = request.header("content-md5", BASE64_STANDARD.encode(Md5::digest(&body)));
            }
            request = request.body(reqwest::Body::wrap_stream(paced(body, deadline.clone())));
        }
        let response = request.send().await.map_err(wrap)?;
        if ranged && response.status() == StatusCode::OK && response.content_length() == Some(0) {
            // Servers differ on a range of an empty file: most refuse it, and some send the file. Both are
            // reported as the refusal.
            return Err(wrap(Refusal::with_status(StatusCode::RANGE_NOT_SATISFIABLE)));
        }
        if !response.status().is_success() {
            let mut refusal = Refusal::read(response).await;
            if lacks_md5 && refusal.asks_for_md5() {
                self.sends_md5.store(true, Ordering::Relaxed);
                refusal.is_mended = true;
            }
            return Err(wrap(refusal));
        }
        Ok(http::Response::<reqwest::Body>::from(response).map(|body| HttpResponseBody::new(body.map_err(wrap))))
    }
}

fn wrap(cause: impl std::error::Error + Send + Sync + 'static) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, cause)
}
