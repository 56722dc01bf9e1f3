//! Where snapkeep keeps its own files. All are owner-only, and none is ever captured.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub home: PathBuf,
    /// What the user writes.
    pub config: PathBuf,
    /// What must not be lost.
    pub state: PathBuf,
    /// What may be lost.
    pub cache: PathBuf,
    pub data: PathBuf,
}

impl Places {
    /// Follows the XDG variables, which count only when they are absolute.
    pub fn new(home: PathBuf, variable: &dyn Fn(&str) -> Option<OsString>) -> Self {
        let place = |name, usual| {
            let set = variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
            set.unwrap_or_else(|| home.join(usual)).join("snapkeep")
        };
        Self {
            config: place("XDG_CONFIG_HOME", ".config"),
            state: place("XDG_STATE_HOME", ".local/state"),
            cache: place("XDG_CACHE_HOME", ".cache"),
            data: place("XDG_DATA_HOME", ".local/share"),
            home,
        }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn default_store(&self) -> PathBuf {
        self.data.join("store")
    }

    /// A path as a config file or manifest has it: `~` is the home, and a relative one starts at the config.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("~")
            .map_or_else(|_| self.config.join(path), |rest| self.home.join(rest))
            .components()
            .collect()
    }
}

/// A path with its links followed, as far as it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let resolved = |start: &Path| Some(std::fs::canonicalize(start).ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned()).components().collect()
}

/// A path, and each one that it leads to if it is a link, whether or not the last exists. Each is given as it is
/// spelled, and again with the links in its parent followed.
pub(super) fn link_chain(path: &Path) -> Vec<PathBuf> {
    /// As many as Linux follows.
    const MAX_LINKS: usize = 40;
    let mut chain = Vec::new();
    let mut next = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MAX_LINKS {
        let parent = real_path(next.parent().unwrap_or(&next));
        let target = std::fs::read_link(&next);
        chain.extend([parent.join(next.file_name().unwrap_or_default()), next]);
        let Ok(target) = target else { break };
        next = parent.join(target);
    }
    chain
}
