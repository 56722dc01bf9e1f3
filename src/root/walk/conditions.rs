//! The excludes that go by what is found at a path, and not by its name.

use crate::base::path::RelPath;
use crate::base::text::size;
use crate::manifest::{Excludes, Reason};
use crate::os::{Dir, Stat};
use crate::root::sqlite::database_of;

/// Why a directory is left out for what it holds, if it is.
pub(super) fn excluded_directory(excludes: &Excludes, dir: &Dir) -> Option<Reason> {
    if excludes.caches && is_tagged_as_cache(dir) {
        return Some("cache".into());
    }
    let mark = excludes.if_present.iter().find(|name| dir.stat(name).is_ok())?;
    Some(format!("holds {mark}").into())
}

/// Why a file in `parent` is left out for its size, if it is. A journal goes by the size of its database, since the
/// one is of no use without the other.
pub(super) fn excluded_file(excludes: &Excludes, parent: &Dir, path: &RelPath, stat: &Stat) -> Option<Reason> {
    let limit = excludes.larger_than?;
    let database = database_of(path).and_then(|database| parent.stat(database.names().next_back()?).ok());
    let bytes = database.filter(Stat::is_file).map_or(stat.size, |database| database.size);
    if bytes > limit { Some(Reason::TooLarge(format!("over {}", size(limit)))) } else { None }
}

/// Whether a directory has the mark of the Cache Directory Tagging Specification.
fn is_tagged_as_cache(dir: &Dir) -> bool {
    const TAG: &str = "CACHEDIR.TAG";
    const SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
    let mut start = Vec::new();
    dir.stat(TAG).is_ok_and(|stat| stat.is_file())
        && dir.open(TAG).and_then(|tag| tag.read_into(0..SIGNATURE.len() as u64, &mut start)).is_ok()
        && start == SIGNATURE
}
