//! What the fuzzer needs of rclone: the parsers of its answers, without the daemon.

use futures_util::FutureExt;

use super::daemon::port_in;
use super::server::{Listing, unless_refused};

/// Returns what the user is told, which is nothing if the answer counts as a success.
pub(crate) fn read_refusal(response: reqwest::Response) -> String {
    let outcome = unless_refused(response).now_or_never().expect("the body is in memory");
    outcome.err().map(|error| error.to_string()).unwrap_or_default()
}

/// Reads the bytes as what the daemon prints at its start, and as a listing. `None` if they are no listing.
pub(crate) fn read_output(bytes: &[u8]) -> Option<()> {
    port_in(&String::from_utf8_lossy(bytes));
    serde_json::from_slice::<Listing>(bytes).ok()?.into_files();
    Some(())
}
