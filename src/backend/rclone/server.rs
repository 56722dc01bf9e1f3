//! The requests to rclone. It cannot create a file only if that is absent, so only a single writer can write here.

use std::ops::Range;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode, header};
use jiff::Timestamp;
use reqwest::{Client, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::daemon::{Daemon, USER};
use super::form::form;
use crate::backend::attempt::{Attempt, AttemptError};
use crate::backend::deadline::{Deadline, OnInterrupt};
use crate::backend::http::{MAX_RESERVATION, Network, count_progress, direct_client, paced};
use crate::backend::interface::{Creation, StoredFile};
use crate::backend::names;
use crate::backend::remote::{ListingPage, StoreServer};
use crate::backend::retry::Retrier;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::base::threads::lock;
use crate::os::System;

/// For some providers rclone takes in a whole file before it sends any of it. So while we wait for the answer, we ask
/// this often whether it is getting on.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub(in crate::backend) struct RcloneServer {
    /// `REMOTE:PATH`.
    fs: String,
    system: System,
    client: Client,
    network: Network,
    daemon: Mutex<Daemon>,
}

#[derive(Deserialize)]
struct Failure {
    error: String,
}

#[derive(Deserialize)]
pub(super) struct Listing {
    list: Vec<ListedFile>,
}

impl Listing {
    pub fn into_files(self) -> Vec<StoredFile> {
        let mut files = Vec::new();
        for ListedFile { path, size, mod_time } in self.list {
            let modified = mod_time.parse().unwrap_or(Timestamp::MAX);
            files.push(StoredFile { name: path, size: size.try_into().unwrap_or(0), modified });
        }
        files
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListedFile {
    path: String,
    /// Negative if it is unknown.
    size: i64,
    mod_time: String,
}

#[derive(Deserialize)]
struct Statistics {
    bytes: u64,
}

impl RcloneServer {
    pub fn start(fs: String, retrier: &Retrier) -> Result<Self> {
        let system = retrier.system().clone();
        let cannot_start =
            |cause: String| Error::new(ErrorKind::Io, format!("the client for rclone did not start: {cause}"));
        Ok(Self {
            daemon: Mutex::new(
                retrier.retry("open", "", OnInterrupt::Stop, |deadline| Daemon::start(&system, deadline))?,
            ),
            client: direct_client().map_err(|cause| cannot_start(cause.to_string()))?,
            network: Network::start().map_err(|cause| cannot_start(cause.to_string()))?,
            fs,
            system,
        })
    }

    /// A request to the daemon, which is started again if it has died.
    fn request(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        deadline: &Deadline,
    ) -> Attempt<RequestBuilder> {
        let mut daemon = lock(&self.daemon);
        if daemon.has_ended() {
            *daemon = Daemon::start(&self.system, deadline)?;
        }
        let mut url = Url::parse(&daemon.url).expect("a port on loopback");
        url.path_segments_mut().expect("an http URL").extend(path.split('/'));
        url.query_pairs_mut().extend_pairs(query);
        Ok(self.client.request(method, url).basic_auth(USER, Some(&daemon.password)))
    }

    /// Asks for one of rclone's operations on a file or a folder of the store.
    fn operation(&self, operation: &str, name: &str, deadline: &Deadline) -> Attempt<RequestBuilder> {
        self.request(Method::POST, &format!("operations/{operation}"), &[("fs", &self.fs), ("remote", name)], deadline)
    }

    async fn while_moving<T>(&self, work: impl Future<Output = Attempt<T>>, deadline: &Deadline) -> Attempt<T> {
        let mut work = pin!(work);
        let mut moved = 0;
        loop {
            if let Ok(outcome) = tokio::time::timeout(PROGRESS_INTERVAL, &mut work).await {
                return outcome;
            }
            let Statistics { bytes } = json(self.request(Method::POST, "core/stats", &[], deadline)?).await?;
            if bytes != moved {
                moved = bytes;
                deadline.renew();
            }
        }
    }
}

impl StoreServer for RcloneServer {
    fn read(&self, name: &str, range: Range<u64>, bytes: &mut Vec<u8>, deadline: &Deadline) -> Attempt<()> {
        let request = self.request(Method::GET, &format!("[{}]/{name}", self.fs), &[], deadline)?;
        self.network.run(deadline, download(request, range, bytes, deadline))?
    }

    fn create(&self, _: &str, _: &Bytes, _: &Deadline) -> Attempt<Creation> {
        Err(Error::new(ErrorKind::Unsupported, "rclone has no conditional writes").into())
    }

    fn put(&self, name: &str, bytes: &Bytes, deadline: &Deadline) -> Attempt<Creation> {
        let (folder, file) = names::split(name);
        let boundary = hex::encode(self.system.random_bytes::<16>());
        let body = form(&boundary, file, paced(bytes.clone(), deadline.clone()));
        let request = self
            .operation("uploadfile", folder, deadline)?
            .header(header::CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}"))
            .body(reqwest::Body::wrap_stream(body));
        self.network.run(deadline, self.while_moving(send(request), deadline))??;
        Ok(Creation::New)
    }

    /// The whole listing is one page.
    fn list(&self, folder: &str, _: &str, _: Option<&str>, deadline: &Deadline) -> Attempt<ListingPage> {
        let options = r#"{"recurse": true, "filesOnly": true, "noMimeType": true}"#;
        let query = [("fs", self.fs.as_str()), ("remote", folder), ("opt", options)];
        let request = self.request(Method::POST, "operations/list", &query, deadline)?;
        let listing = unless_missing(self.network.run(deadline, json::<Listing>(request))?)?;
        Ok(ListingPage { files: listing.map(Listing::into_files).unwrap_or_default(), next_token: None })
    }

    fn delete(&self, name: &str, deadline: &Deadline) -> Attempt<()> {
        unless_missing(self.network.run(deadline, send(self.operation("deletefile", name, deadline)?))?)?;
        Ok(())
    }

    /// rclone has no such request. A file is as durable as the provider makes it.
    fn sync(&self, _: &str, _: &Deadline) -> Attempt<()> {
        Ok(())
    }
}

async fn download(request: RequestBuilder, range: Range<u64>, bytes: &mut Vec<u8>, deadline: &Deadline) -> Attempt<()> {
    let mut response = send(request.header(header::RANGE, format!("bytes={}-{}", range.start, range.end - 1))).await?;
    // rclone answers a range beyond the file's end with an error in place of the data, so we go by the file's size.
    let Some(size) = size_of_file(&response) else {
        return Err(Error::new(ErrorKind::Io, "rclone did not answer with a range").into());
    };
    let mut left = range.end.min(size).saturating_sub(range.start);
    bytes.reserve_exact(left.min(MAX_RESERVATION) as usize);
    while left > 0 {
        let piece = response.chunk().await.map_err(broken)?;
        let Some(piece) = piece.filter(|piece| piece.len() as u64 <= left) else {
            return Err(AttemptError::Broken("the answer has the wrong length".to_owned()));
        };
        left -= piece.len() as u64;
        bytes.extend_from_slice(&piece);
        count_progress(piece.len(), deadline).await;
    }
    Ok(())
}

fn size_of_file(response: &Response) -> Option<u64> {
    let (_, size) = response.headers().get(header::CONTENT_RANGE)?.to_str().ok()?.rsplit_once('/')?;
    size.parse().ok()
}

async fn send(request: RequestBuilder) -> Attempt<Response> {
    unless_refused(request.send().await.map_err(broken)?).await
}

pub(super) async fn unless_refused(response: Response) -> Attempt<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    // When the provider fails to open a file, rclone says "not found" too, but with the range that it would have sent.
    let has_file = size_of_file(&response);
    if has_file == Some(0) || (has_file.is_some() && starts_past_the_end(&response)) {
        return Ok(response);
    }
    let body = response.bytes().await.unwrap_or_default();
    let Ok(Failure { error }) = serde_json::from_slice(&body) else {
        return Err(AttemptError::Busy(format!("rclone answered {status}")));
    };
    let message = format!("rclone says: {}", escape(&error));
    if status == StatusCode::NOT_FOUND {
        return Err(Error::new(ErrorKind::NotFound, message).into());
    }
    if error.contains("section in config file") {
        return Err(Error::new(ErrorKind::Invalid, message).with_hint("`rclone listremotes` shows its remotes").into());
    }
    Err(AttemptError::Busy(message))
}

fn starts_past_the_end(response: &Response) -> bool {
    let range = response.headers().get(header::CONTENT_RANGE).and_then(|range| range.to_str().ok());
    let start = range.and_then(|range| range.strip_prefix("bytes ")?.split_once('-')?.0.parse::<u64>().ok());
    start >= size_of_file(response)
}

async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Attempt<T> {
    let body = send(request).await?.bytes().await.map_err(broken)?;
    serde_json::from_slice(&body).map_err(|_| AttemptError::Broken("rclone's answer is malformed".to_owned()))
}

fn unless_missing<T>(outcome: Attempt<T>) -> Attempt<Option<T>> {
    match outcome {
        Err(AttemptError::Permanent(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn broken(cause: reqwest::Error) -> AttemptError {
    AttemptError::Broken(format!("the connection to rclone failed: {}", escape(cause.without_url().to_string())))
}
