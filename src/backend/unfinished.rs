//! The names of files that are on their way into a store. gc deletes only what these functions could have named.

use crate::os::{System, Temporary};

/// The folder for unfinished uploads, on backends that cannot hide them. Only gc looks in it.
pub(crate) const UNFINISHED: &str = "tmp";

/// A name has so many random bytes in hexadecimal, which is enough that two writers never choose the same.
const RANDOM_BYTES: usize = 16;
const PROBE_PREFIX: &str = "probe-";

/// A fresh name for an upload to a server. The local backend leaves the name to [`Temporary`].
pub(super) fn upload_name(system: &System) -> String {
    format!("{UNFINISHED}/{}", random_digits(system))
}

/// A fresh name for a file that tests the backend. If the test is killed, gc takes the file for an unfinished upload.
pub(crate) fn probe_name(system: &System) -> String {
    format!("{UNFINISHED}/{PROBE_PREFIX}{}", random_digits(system))
}

fn random_digits(system: &System) -> String {
    hex::encode(system.random_bytes::<RANDOM_BYTES>())
}

/// Whether a whole name in a store is one that a backend or a probe gives to a file of its own.
pub(crate) fn is_unfinished_upload(path: &str) -> bool {
    let Some(name) = path.strip_prefix(UNFINISHED).and_then(|rest| rest.strip_prefix('/')) else { return false };
    if Temporary::could_have_name(name) {
        return true;
    }
    let random = name.strip_prefix(PROBE_PREFIX).unwrap_or(name);
    random.len() == 2 * RANDOM_BYTES && random.bytes().all(|byte| byte.is_ascii_hexdigit())
}
