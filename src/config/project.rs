//! A project: a directory whose checkpoints are kept. It is known by its path, and is no source of the config.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::size::Size;
use super::timeout::Timeout;
use crate::base::error::Result;
use crate::format::store::{History, Limits};
use crate::format::{HistoryId, Label};

/// Checkpoints never leave the machine, so they are filed under one host, whatever a hook's environment says.
const HOST: &str = "local";

/// How much of a project's name in the store is its directory's name, and how much the hash of its path.
const NAME_BYTES: usize = 40;
const HASH_DIGITS: usize = 16;

/// What a call is about.
#[derive(Clone, Default)]
pub(crate) enum Subject {
    /// The sources of the config, in the main store.
    #[default]
    Sources,
    /// The store of checkpoints, which then stands in for the main store.
    Checkpoints,
    /// The same, and this project stands in for a source.
    Project(Project),
}

#[derive(Clone, Debug)]
pub(crate) struct Project {
    /// With its links followed.
    pub root: PathBuf,
    /// The directory by which the user named it: the root, or one beneath. Relative paths start here.
    pub named_by: PathBuf,
    pub history: HistoryId,
}

impl Project {
    pub fn new(root: &Path, named_by: &Path) -> Result<Self> {
        let name = Label::closest_to(&root.file_name().unwrap_or_default().to_string_lossy(), NAME_BYTES);
        let hash = blake3::hash(root.as_os_str().as_bytes()).to_hex();
        let name = format!("{}-{:.HASH_DIGITS$}", name.as_ref().map_or("project", Label::as_str), hash.as_str());
        let history = HistoryId { name: name.parse()?, host: Self::host()? };
        Ok(Self { root: root.to_owned(), named_by: named_by.to_owned(), history })
    }

    pub(super) fn host() -> Result<Label> {
        HOST.parse()
    }
}

/// The directory of the project whose history this is.
pub(crate) fn root_of(history: &History) -> Option<PathBuf> {
    history.fields.get(&History::PROJECT).map(|root| OsStr::from_bytes(&root.path).into())
}

/// The name of a project's history without the hash of its path.
pub(crate) fn short_project_name(history: &HistoryId) -> &str {
    let name = history.name.as_str();
    name.rsplit_once('-').map_or(name, |(short, _)| short)
}

/// `[checkpoints]` in the config.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CheckpointsConfig {
    pub budget: Size,
    /// If absent, it follows the size of the disk.
    pub min_free: Option<Size>,
    max_file: Size,
    max_ignored_file: Size,
    ignored_directories: bool,
    /// The directories that may be projects although they are homes, or hold one.
    pub allow: Vec<PathBuf>,
    /// Whether a hook starts a watcher, and how long that lasts after the last checkpoint.
    pub watcher: bool,
    pub watcher_idle: Timeout,
}

impl Default for CheckpointsConfig {
    fn default() -> Self {
        Self {
            budget: Size(5_000_000_000),
            min_free: None,
            max_file: Size(100_000_000),
            max_ignored_file: Size(1_000_000),
            ignored_directories: false,
            allow: Vec::new(),
            watcher: true,
            watcher_idle: Timeout(Duration::from_mins(15)),
        }
    }
}

impl CheckpointsConfig {
    pub fn limits(&self) -> Limits {
        Limits {
            max_file: self.max_file.0,
            max_ignored_file: self.max_ignored_file.0,
            enters_ignored_directories: self.ignored_directories,
        }
    }
}
