//! Telling damage from a failing disk or network. Damage is worked around; a failure that may pass never is.

use crate::base::error::{Error, ErrorKind, Result};

/// Whether an error from reading the store means that stored bytes are wrong or missing.
///
/// A backend reports a missing file as `NotFound`, so that kind counts. Elsewhere it means other things, such as an
/// unknown snapshot: ask this only about errors from reading a store's files or objects.
pub(crate) fn is_damage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NotFound)
}

/// Turns a missing or damaged file into `None`. A failing disk or network stays an error.
pub(crate) fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_damage(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The error for a file, given by its name in the store, that holds wrong bytes.
pub(super) fn damaged_file(path: &str) -> Error {
    Error::damaged(format!("{path} is damaged")).with_path(path)
}
