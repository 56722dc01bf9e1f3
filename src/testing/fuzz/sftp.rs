//! The targets for SFTP: what a client sends to `serve`, and what a server sends to our client.

use std::fs;

use crate::backend::{serve_append_only, sftp_fuzzing};
use crate::base::error::{Error, Result};
use crate::os::{Disk, System};

pub(super) fn requests_sample() -> Vec<u8> {
    sftp_fuzzing::requests()
}

pub(super) fn replies_sample() -> Vec<u8> {
    serve(&requests_sample()).expect("the sample is SFTP")
}

pub(super) fn requests(input: &[u8]) -> Result<()> {
    let answers = serve(input)?;
    assert!(answers.is_empty() || sftp_fuzzing::read_replies(&answers).is_some());
    Ok(())
}

pub(super) fn replies(input: &[u8]) -> Result<()> {
    sftp_fuzzing::read_replies(input).ok_or_else(|| Error::damaged("a packet is malformed"))
}

/// Returns the answers. Whatever the client sends, the file in the store stays as it is, and nothing appears beside it.
fn serve(input: &[u8]) -> Result<Vec<u8>> {
    let outside = tempfile::tempdir().expect("a directory can be made");
    let store = outside.path().join("store");
    fs::create_dir(&store).and_then(|()| fs::write(store.join("config"), "kept")).expect("it is ours");
    // A simulated disk makes no real syncs, which would only slow the fuzzer down.
    let system = System { disk: Disk::simulated(std::sync::Arc::new(|_, _, _| Ok(()))), ..System::real() };
    let mut answers = Vec::new();
    let outcome = serve_append_only(&store, input, &mut answers, &system);
    assert_eq!(fs::read(store.join("config")).ok().as_deref(), Some(&b"kept"[..]));
    assert_eq!(fs::read_dir(outside.path()).expect("it is ours").count(), 1);
    outcome.map(|()| answers)
}
