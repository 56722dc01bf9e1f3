//! What the backends that speak HTTP share: an async runtime that stays inside them, and uploads that show progress.

use std::convert::Infallible;
use std::io;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::runtime::{Builder, Handle, Runtime};

use super::attempt::Attempt;
use super::deadline::Deadline;
use super::throttle::POLL_INTERVAL;

/// These threads only move bytes between sockets and buffers, so few are enough.
const NETWORK_THREADS: usize = 2;

/// The most memory that is set aside before the data arrives, in case a server announces an absurd length.
pub(super) const MAX_RESERVATION: u64 = 64 << 20;

/// How much of an upload is handed over at a time. Each piece counts as progress, so even a slow link must
/// take one well within the stall timeout.
const PIECE_SIZE: usize = 128 << 10;

/// Drives the connections. Signing and copying run on the callers' threads.
pub(super) struct Network {
    /// Only `drop` takes it.
    runtime: Option<Runtime>,
    handle: Handle,
}

impl Drop for Network {
    /// An ordinary drop would wait for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Network {
    pub fn start() -> io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(NETWORK_THREADS).enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// Waits for `work`. If the deadline passes first, `work` is dropped, and its connection with it.
    pub fn run<T>(&self, deadline: &Deadline, work: impl Future<Output = T>) -> Attempt<T> {
        self.handle.block_on(async {
            let mut work = pin!(work);
            loop {
                match tokio::time::timeout(POLL_INTERVAL, &mut work).await {
                    Ok(outcome) => return Ok(outcome),
                    Err(_) => deadline.check()?,
                }
            }
        })
    }
}

/// A client for plain HTTP to this machine or its host. No proxy must see what it sends.
pub(super) fn direct_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).tls_certs_only([]).build()
}

/// The body of an upload, under the rate limit. The connection asks for the next piece when it has room,
/// which is the only sign of progress that an upload gives.
pub(super) fn paced(bytes: Bytes, deadline: Deadline) -> impl Stream<Item = Result<Bytes, Infallible>> {
    let piece_size = deadline.piece_size(PIECE_SIZE);
    let starts = (0..bytes.len()).step_by(piece_size);
    let pieces = starts.map(move |start| bytes.slice(start..bytes.len().min(start + piece_size)));
    stream::iter(pieces).then(move |piece| {
        let deadline = deadline.clone();
        async move {
            count_progress(piece.len(), &deadline).await;
            Ok(piece)
        }
    })
}

/// Notes that `bytes` have moved, and waits for as long as the rate limit asks.
pub(super) async fn count_progress(bytes: usize, deadline: &Deadline) {
    if let Some(resume_at) = deadline.count_bytes(bytes) {
        tokio::time::sleep_until(resume_at.into()).await;
    }
}
