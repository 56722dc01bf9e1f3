//! What a failed S3 request means: whether to retry it, and what to tell the user.
//!
//! A message names the server by its origin alone, never by the request's whole URL.

use std::fmt;

use http::StatusCode;

use crate::backend::attempt::AttemptError;
use crate::base::error::{Error, ErrorKind, describe};
use crate::base::text::escape;

/// How much of an error's body is read. The code and the message come first, and a proxy may send a whole page.
const MAX_ERROR_BODY: usize = 16 << 10;

/// An answer other than success.
#[derive(Debug, Default)]
pub(super) struct Refusal {
    pub status: StatusCode,
    code: String,
    message: String,
    /// Where the bucket is, if the server says.
    region: Option<String>,
    /// The next attempt will have what this one lacked.
    pub is_mended: bool,
}

impl Refusal {
    pub fn with_status(status: StatusCode) -> Self {
        Self { status, ..Self::default() }
    }

    pub async fn read(mut response: reqwest::Response) -> Self {
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BODY
            && let Ok(Some(piece)) = response.chunk().await
        {
            body.extend(piece);
        }
        let body = String::from_utf8_lossy(&body);
        let element = |name| xml_element(&body, name).map(escape);
        Self {
            status: response.status(),
            code: element("Code").unwrap_or_default(),
            message: element("Message").unwrap_or_default(),
            region: response.headers().get("x-amz-bucket-region").map(escape).or_else(|| element("Region")),
            is_mended: false,
        }
    }

    /// The refusal that caused `error`, if one did.
    pub fn behind(error: &object_store::Error) -> Option<&Self> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }

    pub fn is_missing_file(&self) -> bool {
        self.status == StatusCode::NOT_FOUND && self.code != "NoSuchBucket"
    }

    pub fn asks_for_md5(&self) -> bool {
        self.status == StatusCode::BAD_REQUEST && self.message.to_ascii_lowercase().contains("content-md5")
    }

    fn is_temporary(&self) -> bool {
        match self.status {
            _ if self.is_mended => true,
            // A conflict says that another write of the name was under way, and that one may yet fail.
            StatusCode::CONFLICT | StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => true,
            StatusCode::BAD_REQUEST => matches!(&*self.code, "RequestTimeout" | "IncompleteBody"),
            StatusCode::NOT_IMPLEMENTED | StatusCode::INSUFFICIENT_STORAGE => false,
            status => status >= StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    fn to_error(&self) -> Error {
        let error = |kind| Error::new(kind, self.to_string());
        match (self.status, &*self.code) {
            (StatusCode::NOT_IMPLEMENTED, _) => error(ErrorKind::Unsupported),
            (StatusCode::NOT_FOUND, "NoSuchBucket") => {
                error(ErrorKind::NotFound).with_hint("check the bucket's name, or create it")
            }
            (StatusCode::NOT_FOUND, _) => error(ErrorKind::NotFound),
            (status, code) if status.is_redirection() || code == "AuthorizationHeaderMalformed" => {
                let region = self.region.as_deref().unwrap_or("the bucket's region");
                error(ErrorKind::Io).with_hint(format!("check the endpoint, and set AWS_REGION to {region}"))
            }
            (_, "RequestTimeTooSkewed") => error(ErrorKind::Io).with_hint("set this machine's clock"),
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                error(ErrorKind::Refused).with_hint("check the S3 credentials and what they may do")
            }
            _ => error(ErrorKind::Io),
        }
    }
}

/// The text of the first element called `name`.
fn xml_element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, after_tag) = xml.split_once(&format!("<{name}>"))?;
    let (text, _) = after_tag.split_once('<')?;
    Some(text)
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {}", self.status)?;
        for part in [&self.code, &self.message] {
            if !part.is_empty() {
                write!(f, ": {part}")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Refusal {}

impl From<object_store::Error> for AttemptError {
    fn from(error: object_store::Error) -> Self {
        if let Some(refusal) = Refusal::behind(&error) {
            if refusal.is_temporary() {
                return Self::Busy(refusal.to_string());
            }
            return Self::Permanent(refusal.to_error());
        }
        // A listing fails like this if the bucket holds a key that no file of a store could have.
        if let object_store::Error::InvalidPath { source } = &error {
            let error = Error::new(ErrorKind::Invalid, escape(source.to_string()));
            return error.with_hint("that object is not part of the store: move or delete it").into();
        }
        let root = causes(&error).last().unwrap_or(&error);
        let cause = match root.downcast_ref::<std::io::Error>() {
            Some(cause) => escape(describe(cause)),
            None => escape(root.to_string()),
        };
        let url = causes(&error).find_map(|cause| cause.downcast_ref::<reqwest::Error>()?.url());
        Self::Broken(match url {
            Some(url) => format!("{}: {cause}", url.origin().ascii_serialization()),
            None => cause,
        })
    }
}

/// The error and its sources, outermost first.
fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
}
