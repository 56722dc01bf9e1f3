//! A stored file's own bytes. They are never served as anything that a browser would run.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use snapkeep::options::ExportOptions;
use snapkeep::report::EntryType;
use snapkeep::{Error, ErrorKind, OpenSnapshot, Result, SnapshotFile};
use tokio::sync::mpsc;

use super::visit::Visit;

/// So many pieces wait for the browser, at most.
const PIECES_AHEAD: usize = 4;

/// Should a browser show it after all, it has no origin and runs nothing.
const POLICY: &str = "sandbox; default-src 'none'";

/// The type of an image that can hold no script, by its name. SVG is not among them.
pub(super) fn image_type(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        _ => None,
    }
}

pub(super) fn image(visit: &Visit) -> Result<Response> {
    let path = visit.path();
    let kind = image_type(&path).ok_or_else(|| Error::new(ErrorKind::Refused, "this is no image that can be shown"))?;
    Ok(file_response(open(visit)?.file(&path)?, kind))
}

/// A file as it is, or a directory as a tar archive.
pub(super) fn download(visit: &Visit) -> Result<Response> {
    let snapshot = open(visit)?;
    let path = visit.path();
    let entry = snapshot.entry(&path)?;
    let subject = visit.subject()?;
    let mut name = path.file_name().or(subject.0.file_name()).unwrap_or_default().to_owned();
    let response = if entry.entry_type == EntryType::Directory {
        name.push(format!("-{}.tar", snapshot.info().version_text()));
        let mut options = ExportOptions::default();
        options.paths.push(path);
        let body = streamed(move |pipe| snapshot.export(pipe, &options).map(drop));
        ([(header::CONTENT_TYPE, "application/x-tar"), (header::CONTENT_SECURITY_POLICY, POLICY)], body).into_response()
    } else {
        file_response(snapshot.file(&path)?, "application/octet-stream")
    };
    let disposition = format!("attachment; filename*=UTF-8''{}", percent_encode(name.as_bytes(), NON_ALPHANUMERIC));
    Ok(([(header::CONTENT_DISPOSITION, disposition)], response).into_response())
}

fn open(visit: &Visit) -> Result<OpenSnapshot> {
    let (call, source) = visit.subject()?.locate(&visit.call)?;
    call.open(&source, &visit.selector("v")?)
}

fn file_response(file: SnapshotFile, kind: &'static str) -> Response {
    let length = [(header::CONTENT_LENGTH, file.entry().size)];
    let body = streamed(move |pipe| {
        file.stream(|bytes| pipe.write_all(bytes).map_err(|cause| Error::io("send", Path::new("the file"), &cause)))
    });
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, POLICY)], length, body).into_response()
}

/// If `write` fails, the connection is broken off, so that the browser does not take a part for the whole.
fn streamed(write: impl FnOnce(&mut Pipe) -> Result<()> + Send + 'static) -> Body {
    let (sender, mut receiver) = mpsc::channel(PIECES_AHEAD);
    tokio::task::spawn_blocking(move || {
        let mut pipe = Pipe(sender);
        if let Err(error) = write(&mut pipe) {
            let _ = pipe.0.blocking_send(Err(error));
        }
    });
    Body::from_stream(futures_util::stream::poll_fn(move |context| receiver.poll_recv(context)))
}

struct Pipe(mpsc::Sender<Result<Bytes>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes))).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
