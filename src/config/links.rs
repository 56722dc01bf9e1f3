//! Following the symbolic links in a path that the user named, which need not exist.

use std::path::{Component, Path, PathBuf};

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

/// Every name that is looked up in order to open `path`, the links and the last included. Each is given with the links
/// in its parent followed, and need not exist.
pub(super) fn way_to(path: &Path) -> Vec<PathBuf> {
    let mut way = Vec::new();
    let mut reached = PathBuf::new();
    let mut ahead = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut links = 0;
    loop {
        let mut components = ahead.components();
        let Some(next) = components.next() else { return way };
        let mut rest = components.as_path().to_owned();
        match next {
            Component::Normal(name) => {
                reached.push(name);
                way.push(reached.clone());
                if links < MAX_LINKS
                    && let Ok(target) = std::fs::read_link(&reached)
                {
                    links += 1;
                    reached.pop();
                    rest = target.join(rest);
                }
            }
            Component::ParentDir => {
                reached.pop();
            }
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => reached = PathBuf::from("/"),
        }
        ahead = rest;
    }
}
