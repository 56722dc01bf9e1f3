//! What the fuzzer needs of S3: the parsers, without a request or a program.

use std::path::Path;

use futures_util::FutureExt;

use super::access::S3Access;
use super::keys;
use super::refusal::Refusal;
use crate::backend::attempt::AttemptError;
use crate::base::error::Result;
use crate::os::Disk;

/// Reads the AWS files in `home`. An endpoint that they give must never hold a password.
pub(crate) fn read_settings(disk: &Disk, home: &Path) -> Result<()> {
    let settings = S3Access::from_variables(&|_| None, home).settings(disk)?;
    assert_eq!(settings.host_of_bucket("bucket").unwrap_or(settings.endpoint).password(), None);
    Ok(())
}

/// Keys that are taken have to fit a header.
pub(crate) fn read_keys(answer: &[u8]) -> Result<()> {
    let keys = keys::parse(answer, "the fuzzer")?;
    assert!([keys.id].iter().chain(&keys.session_token).all(|text| http::HeaderValue::from_str(text).is_ok()));
    Ok(())
}

/// Returns what the user is told.
pub(crate) fn read_refusal(response: reqwest::Response) -> String {
    let refusal = Refusal::read(response).now_or_never().expect("the body is in memory");
    AttemptError::from(object_store::Error::Generic { store: "S3", source: Box::new(refusal) }).to_string()
}
