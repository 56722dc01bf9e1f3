//! What `--path` selects.

use crate::error::{Error, ErrorKind, Result};
use crate::live::{JOURNAL_SUFFIXES, Selection};
use crate::manifest::Policy;
use crate::path::RelPath;
use crate::snapshot::{Entry, Trees};

/// The paths, each of which has to be in the snapshot, with all that must not be parted from them.
pub(crate) fn select_paths(trees: &Trees, root: &Entry, paths: &[RelPath], policies: &[&Policy]) -> Result<Selection> {
    let mut selected = paths.to_vec();
    for path in paths {
        let Some(entry) = trees.find(root, path)? else {
            return Err(Error::new(ErrorKind::NotFound, format!("{path} is not in this snapshot")).with_hint(
                "`snapkeep ls` shows what a snapshot holds, and `snapkeep history` which ones hold a path",
            ));
        };
        selected.extend(policies.iter().flat_map(|policy| policy.companions(path)));
        // A database that was imported, or was corrupt, has its journals beside it.
        for suffix in JOURNAL_SUFFIXES.iter().filter(|_| entry.content().is_some()) {
            let journal = path.with_suffix(suffix)?;
            selected.extend(trees.find(root, &journal)?.map(|_| journal));
        }
    }
    Ok(Selection::beneath(selected))
}
