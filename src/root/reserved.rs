//! The names that snapkeep itself uses inside a root. No snapshot takes them in, and no restore writes or removes them.

use crate::base::error::Result;
use crate::base::path::RelPath;

/// The directory in which a restore keeps its work. The name is reserved at any depth.
pub(crate) const STAGING: &str = ".snapkeep-restore";

/// A file that a restore moves aside gets this suffix, followed by the restore's aside number. It may hold the only
/// copy of something, or a secret that the rules would leave out under its old name.
const KEPT: &str = "snapkeep-kept-";

/// The aside number is a `u32` in hexadecimal.
const NUMBER_DIGITS: usize = 8;

/// Why snapkeep's own files are left out.
pub(super) const OWN_FILE: &str = "snapkeep's own";

/// Where the restore with this aside number moves aside what is at `path`.
pub(crate) fn kept_path(path: &RelPath, aside_number: u32) -> Result<RelPath> {
    path.with_suffix(&format!(".{KEPT}{aside_number:0NUMBER_DIGITS$x}"))
}

/// If the last name of `path` is reserved, the reason to give for leaving it out.
pub(crate) fn reserved(path: &RelPath) -> Option<&'static str> {
    let bytes = path.bytes();
    let name = bytes.rsplit(|byte| *byte == b'/').next()?;
    let extension = name.rsplit(|byte| *byte == b'.').next()?;
    let is_number =
        |aside_number: &[u8]| aside_number.len() == NUMBER_DIGITS && aside_number.iter().all(u8::is_ascii_hexdigit);
    if extension.strip_prefix(KEPT.as_bytes()).is_some_and(is_number) {
        Some("moved aside by a restore")
    } else if name == STAGING.as_bytes() {
        Some(OWN_FILE)
    } else {
        None
    }
}
