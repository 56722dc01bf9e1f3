//! Checking and sanitising values from the inside, so that a helper cannot put anything into a snapshot or onto a
//! terminal that a local root could not.

use crate::base::error::{Error, ErrorKind};
use crate::base::text::escape;
use crate::format::Xattr;
use crate::os::Stat;
use crate::root::readable::Xattrs;
use crate::root::swap::Limitation;

/// The most characters of a message that are kept. An honest one is a path and a few words.
const MAX_TEXT: usize = 1000;

/// The most memory that one file's extended attributes may take: sixteen values of the largest size.
const MAX_XATTRS: usize = 1 << 20;

const PERMISSION_BITS: u16 = 0o7777;
const NANOS_PER_SECOND: u32 = 1_000_000_000;

/// Makes words from the inside fit to be shown or stored.
pub(super) fn sanitise(text: &str) -> String {
    escape(text.chars().take(MAX_TEXT).collect::<String>())
}

pub(super) fn sanitise_limitation(limitation: &mut Limitation) {
    if let Limitation::Other(words) = limitation {
        *words = sanitise(words);
    }
}

pub(super) fn sanitise_xattrs(xattrs: Xattrs) -> Xattrs {
    xattrs.map_err(|reason| sanitise(&reason))
}

/// An error from the inside must not pass for one about the store, a guard or a signal, nor its advice for ours.
pub(super) fn sanitise_error(error: &Error) -> Error {
    let kind = match error.kind() {
        kind @ (ErrorKind::Busy | ErrorKind::Limit | ErrorKind::NotFound | ErrorKind::Refused) => kind,
        _ => ErrorKind::Io,
    };
    let sanitised = Error::new(kind, sanitise(&error.to_string()));
    match error.hint() {
        Some(hint) => sanitised.with_hint(format!("from inside: {}", sanitise(hint))),
        None => sanitised,
    }
}

/// Whether a kernel could have said this.
pub(super) fn is_possible_stat(stat: &Stat) -> bool {
    stat.mode <= PERMISSION_BITS
        && stat.mtime.nanos.max(stat.ctime.nanos) < NANOS_PER_SECOND
        && !(stat.is_file() && stat.size > i64::MAX as u64)
        && !(stat.is_dir() && stat.linked)
}

/// Whether a local root could have listed these.
pub(super) fn are_possible_xattrs(xattrs: &Xattrs) -> bool {
    let listed = xattrs.as_deref().unwrap_or_default();
    memory_of_xattrs(xattrs) <= MAX_XATTRS
        && listed.is_sorted_by(|a, b| a.name < b.name)
        && listed.iter().all(|xattr| !xattr.name.is_empty() && !xattr.name.contains(&0))
}

pub(super) fn memory_of_xattrs(xattrs: &Xattrs) -> usize {
    /// The struct itself, and as much again for what the allocator adds to its two vectors.
    const OVERHEAD: usize = 2 * size_of::<Xattr>();
    match xattrs {
        Ok(listed) => listed.iter().map(|xattr| OVERHEAD + xattr.name.len() + xattr.value.len()).sum(),
        Err(reason) => reason.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_from_inside_passes_for_nothing_else_and_stays_inert() {
        use ErrorKind::{Damaged, Guard, Interrupted, Io, Key, OutcomeUnknown, Overtaken, Usage};
        for kind in [Damaged, Guard, Interrupted, Key, OutcomeUnknown, Overtaken, Usage] {
            let error = sanitise_error(&Error::new(kind, "\x1b[2J".repeat(10_000)).with_hint("run\nthis"));
            assert_eq!((error.kind(), error.hint()), (Io, Some("from inside: run\\nthis")));
            assert!(error.to_string().len() < 3000 && !error.to_string().contains('\x1b'));
        }
    }
}
