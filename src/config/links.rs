//! Following the symbolic links in a path that the user named, which need not exist.

use std::path::{Path, PathBuf};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// A path with its links followed, as far as it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(real) = std::fs::canonicalize(ancestor)
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return real.join(rest).components().collect();
        }
    }
    path.components().collect()
}

/// A path, and each one that it leads to if it is a link, whether or not the last exists. Each is given as it is
/// spelled, and again with the links in its parent followed.
pub(super) fn link_chain(path: &Path) -> Vec<PathBuf> {
    let mut chain = Vec::new();
    let mut next = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MAX_LINKS {
        let parent = real_path(next.parent().unwrap_or(&next));
        let target = std::fs::read_link(&next);
        chain.push(parent.join(next.file_name().unwrap_or_default()));
        chain.push(next);
        let Ok(target) = target else { break };
        next = parent.join(target);
    }
    chain
}

/// What the path leads to if it is a link, and otherwise the path. That need not exist.
pub(crate) fn link_target(path: &Path) -> PathBuf {
    link_chain(path).pop().unwrap_or_else(|| path.to_owned())
}
