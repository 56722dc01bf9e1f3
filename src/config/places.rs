//! Where snapkeep keeps its own files. All are owner-only, and none is ever captured.

use std::path::{Path, PathBuf};

/// The ways in which users write the home at the start of a path.
pub(crate) const HOME_SPELLINGS: [&str; 3] = ["~", "$HOME", "${HOME}"];

#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub home: PathBuf,
    /// What the user writes.
    pub config: PathBuf,
    /// What must not be lost.
    pub state: PathBuf,
    /// What may be lost.
    pub cache: PathBuf,
    /// Where the default store is.
    pub data: PathBuf,
}

impl Places {
    /// Follows the XDG variables, which count only when they are absolute.
    pub fn new(home: PathBuf, variable: impl Fn(&str) -> Option<PathBuf>) -> Self {
        let place = |name, usual| {
            let set = variable(name).filter(|path| path.is_absolute());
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

    /// Holds the store of checkpoints, and all else that is noted of projects.
    pub fn checkpoints(&self) -> PathBuf {
        self.data.join("checkpoints")
    }

    pub fn checkpoint_store(&self) -> PathBuf {
        self.checkpoints().join("store")
    }

    /// The directory that holds each program's config directory.
    pub fn config_home(&self) -> &Path {
        self.config.parent().unwrap_or(&self.config)
    }

    /// A path as a config file or manifest has it: `~` is the home, and a relative one starts at the config.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let resolved = match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.config.join(path),
        };
        resolved.components().collect()
    }

    /// An absolute path as a config file has it. One in the home starts with `~/`, and so holds on another machine.
    pub fn shorten(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.home) {
            // A home of `/` says only that the user has none.
            Ok(rest) if self.home.parent().is_some() => Path::new("~").join(rest),
            _ => path.to_owned(),
        }
    }

    /// Takes back [`Self::shorten`], and leaves any other path as it is.
    pub fn lengthen(&self, path: &Path) -> PathBuf {
        if path.starts_with("~") { self.resolve(path) } else { path.to_owned() }
    }
}
