//! The HTTP layer under `object_store`. Its own would hide two things that we need: how an upload is
//! getting on, and the status and code of a refusal.

use std::convert::Infallible;
use std::fmt;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{StatusCode, header};
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};

use crate::backend::watch::{Failure, Watch};
use crate::base::error::{Error, ErrorKind, describe};
use crate::base::text::escape;

/// How much of an upload is handed over at a time.
const PIECE: usize = 128 << 10;
const ERROR_BODY_LIMIT: usize = 16 << 10;

#[derive(Clone, Debug)]
pub(super) struct Transport(reqwest::Client);

impl Transport {
    pub fn new(endpoint: &reqwest::Url) -> reqwest::Result<Self> {
        // With HTTP/1 each transfer has a connection of its own, so that one stall holds up no other.
        let builder = reqwest::Client::builder()
            .user_agent(concat!("snapkeep/", env!("CARGO_PKG_VERSION")))
            .http1_only()
            .redirect(reqwest::redirect::Policy::none());
        // Loading the system's certificates takes time, and fails where there are none.
        if endpoint.scheme() == "http" { builder.tls_certs_only([]) } else { builder }.build().map(Self)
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
        if let Some(watch) = head.extensions.get::<Watch>() {
            request = request.body(paced(body.collect().await?.to_bytes(), watch.clone()));
        }
        let response = request.send().await.map_err(wrap)?;
        if ranged && response.status() == StatusCode::OK && response.content_length() == Some(0) {
            // Servers differ on a range of an empty file: most refuse it, some send the file.
            return Err(wrap(Refusal { status: StatusCode::RANGE_NOT_SATISFIABLE, ..Refusal::default() }));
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

/// The connection asks for the next piece when it has room, which is the sign of progress.
fn paced(bytes: Bytes, watch: Watch) -> reqwest::Body {
    let step = watch.step(PIECE);
    reqwest::Body::wrap_stream(stream::iter((0..bytes.len()).step_by(step)).then(move |start| {
        let piece = bytes.slice(start..bytes.len().min(start + step));
        let end = watch.book(piece.len());
        async move {
            if let Some(end) = end {
                tokio::time::sleep_until(end.into()).await;
            }
            Ok::<_, Infallible>(piece)
        }
    }))
}

/// An answer other than success.
#[derive(Debug, Default)]
pub(super) struct Refusal {
    pub status: StatusCode,
    code: String,
    message: String,
    /// Where the bucket is, if the server says.
    region: Option<String>,
}

impl Refusal {
    async fn read(mut response: reqwest::Response) -> Self {
        let mut body = Vec::new();
        while body.len() < ERROR_BODY_LIMIT
            && let Ok(Some(piece)) = response.chunk().await
        {
            body.extend(piece);
        }
        let body = String::from_utf8_lossy(&body);
        let element = |name: &str| Some(escape(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0));
        Self {
            status: response.status(),
            code: element("Code").unwrap_or_default(),
            message: element("Message").unwrap_or_default(),
            region: response.headers().get("x-amz-bucket-region").map(escape).or_else(|| element("Region")),
        }
    }

    pub fn behind(error: &object_store::Error) -> Option<&Self> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }

    pub fn is_missing_file(&self) -> bool {
        self.status == StatusCode::NOT_FOUND && self.code != "NoSuchBucket"
    }

    fn failure(&self) -> Failure {
        let error = |kind| Error::new(kind, self.to_string());
        let region = self.region.as_deref().unwrap_or("the bucket's region");
        Failure::Lasting(match (self.status.as_u16(), &*self.code) {
            (501, _) => error(ErrorKind::Unsupported).with_hint("the provider must support conditional writes"),
            // A 409 says that another write of the name was under way, and that one may yet fail.
            (408 | 409 | 429 | 500..=506 | 508.., _) | (400, "RequestTimeout" | "IncompleteBody") => {
                return Failure::Busy(self.to_string());
            }
            (404, "NoSuchBucket") => error(ErrorKind::NotFound).with_hint("check the bucket's name, or create it"),
            (404, _) => error(ErrorKind::NotFound),
            (300..400, _) | (_, "AuthorizationHeaderMalformed") => {
                error(ErrorKind::Io).with_hint(format!("check the endpoint, and set AWS_REGION to {region}"))
            }
            (_, "RequestTimeTooSkewed") => error(ErrorKind::Io).with_hint("set this machine's clock"),
            (401 | 403, _) => error(ErrorKind::Refused).with_hint("check the S3 credentials and what they may do"),
            _ => error(ErrorKind::Io),
        })
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {}", self.status)?;
        [&self.code, &self.message].iter().filter(|part| !part.is_empty()).try_for_each(|part| write!(f, ": {part}"))
    }
}

impl std::error::Error for Refusal {}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        if let Some(refusal) = Refusal::behind(&error) {
            return refusal.failure();
        }
        if let object_store::Error::InvalidPath { source } = &error {
            let error = Error::new(ErrorKind::Invalid, escape(source.to_string()));
            return error.with_hint("that object is not part of the store: move or delete it").into();
        }
        let root = causes(&error).last().unwrap_or(&error);
        let cause = escape(root.downcast_ref().map_or_else(|| root.to_string(), describe));
        let url = causes(&error).find_map(|cause| cause.downcast_ref::<reqwest::Error>()?.url());
        Self::Broken(match url {
            Some(url) => format!("{}: {cause}", url.origin().ascii_serialization()),
            None => cause,
        })
    }
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
}
