//! Sources, profiles, remotes, stores and keys.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::paths::{lossy, lossy_if_any};
use crate::base::path::RelPath;
use crate::config::{Places, RemoteConfig, Source, SourceConfig};
use crate::format::Label;

/// A source, as the config has it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SourceInfo {
    /// Its name.
    pub name: Label,
    /// Its directory; `None` if a mistake in the config leaves that unknown.
    #[serde(serialize_with = "lossy_if_any")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub root: Option<PathBuf>,
    /// The names in that directory that are the source, if not all are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Those of its other roots that exist.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roots: Vec<RootInfo>,
    /// The command through which the root is reached, if it is not on this machine.
    pub via: Option<String>,
    /// The built-in profile that says what is kept.
    pub profile: Option<String>,
    /// The manifest that says what is kept. With neither that nor a profile, everything is.
    #[serde(serialize_with = "lossy_if_any")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub manifest: Option<PathBuf>,
    /// Patterns that leave out more.
    pub exclude: Vec<String>,
    /// Files of such patterns. Not in JSON.
    #[serde(skip)]
    pub exclude_files: Vec<PathBuf>,
}

/// A directory, or some files in one, that a source saves besides its root.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RootInfo {
    /// Its name in the source.
    pub name: Label,
    /// The directory.
    #[serde(serialize_with = "lossy")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub root: PathBuf,
    /// The names in it that are saved, if not all are.
    pub files: Vec<String>,
}

impl RootInfo {
    pub(crate) fn new(name: &Label, root: &Source) -> Self {
        Self { name: name.clone(), root: root.root.clone(), files: root.files.clone() }
    }
}

impl SourceInfo {
    pub(crate) fn new(places: &Places, name: &Label, root: Option<PathBuf>, config: &SourceConfig) -> Self {
        let SourceConfig { files, via, profile, manifest, exclude, exclude_file, .. } = config.clone();
        let manifest = manifest.map(|path| places.lengthen(&path));
        let exclude_files = exclude_file.iter().map(|path| places.lengthen(path)).collect();
        Self { name: name.clone(), root, files, roots: Vec::new(), via, profile, manifest, exclude, exclude_files }
    }

    pub(crate) fn of(places: &Places, source: &Source) -> Self {
        let mut info = Self::new(places, &source.name, Some(source.root.clone()), &source.config);
        for other in source.others.iter().filter(|other| other.places().iter().any(|place| place.exists())) {
            info.roots.extend(other.root_name.as_ref().map(|name| RootInfo::new(name, other)));
        }
        info
    }
}

/// Whether a source keeps a path, and why.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Explanation {
    /// Relative to the root.
    pub path: RelPath,
    /// Whether a snapshot would hold any of it.
    pub kept: bool,
    /// The same in a few words, safe to print on a terminal.
    pub verdict: String,
    /// The rule that decides, if one does, safe to print on a terminal.
    pub rule: String,
    /// Whether it was judged as a directory. Not in JSON.
    #[serde(skip)]
    pub is_dir: bool,
}

/// A built-in profile.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ProfileInfo {
    /// Its name.
    pub name: String,
    /// Where its agent usually keeps its state; empty if there is no such place.
    pub root: String,
    /// What it keeps, in a line.
    pub about: String,
}

/// A built-in profile's rules.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ProfileText {
    /// Its name.
    pub name: String,
    /// The text of its manifest.
    pub manifest: String,
    /// The paths that it brings back and that are known to hold credentials, as patterns.
    pub credentials: Vec<String>,
    /// Those that are code, or settings that can name a program.
    pub runs: Vec<String>,
    /// Whether it saves only the paths that it names. If not, it also brings back what it does not know of.
    pub keeps_only_declared: bool,
}

/// A source, a remote or a key that was removed.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Removed {
    /// Its name or its id.
    pub removed: String,
}

/// A remote, as the config has it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RemoteInfo {
    /// Its name.
    pub name: Label,
    /// Its store's address.
    pub store: String,
    /// The file that holds its key.
    #[serde(serialize_with = "lossy_if_any")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub key_file: Option<PathBuf>,
    /// The shell command that prints its password.
    pub password_command: Option<String>,
    /// The S3 server.
    pub endpoint: Option<String>,
    /// The bucket's region.
    pub region: Option<String>,
    /// The profile in `~/.aws/credentials`.
    pub aws_profile: Option<String>,
    /// What is run in place of `ssh`.
    pub ssh_command: Option<String>,
}

impl RemoteInfo {
    pub(crate) fn new(places: &Places, name: &Label, config: &RemoteConfig) -> Self {
        let RemoteConfig { store, key_file, password_command, endpoint, region, aws_profile, ssh_command, .. } =
            config.clone();
        let store = places.lengthen(store.as_ref()).to_string_lossy().into_owned();
        let key_file = key_file.map(|path| places.lengthen(&path));
        Self { name: name.clone(), store, key_file, password_command, endpoint, region, aws_profile, ssh_command }
    }
}

/// A remote that has just been added.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AddedRemote {
    /// What the config now says of it.
    #[serde(flatten)]
    pub remote: RemoteInfo,
    /// Whether its store is encrypted.
    pub encrypted: bool,
    /// Whether its store was made by this call.
    pub is_new: bool,
    /// How many snapshots its store has. Not in JSON.
    #[serde(skip)]
    pub snapshots: u64,
    /// What has to be kept somewhere other than this machine. Not in JSON.
    #[serde(skip)]
    pub recovery: Recovery,
}

/// All that a new machine needs in order to get at a store's snapshots.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovery {
    /// The store's address, safe to print on a terminal.
    pub address: String,
    /// The server that needs a login of its own; `None` for a directory.
    pub server: Option<Server>,
    /// What opens the store; `None` if it is not encrypted.
    pub key: Option<RecoveryKey>,
    /// This machine, if the store has snapshots of others too.
    pub host: Option<Label>,
}

/// The kind of server that a store is on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Server {
    /// One that is reached with `ssh`.
    Sftp,
    /// One that needs S3 credentials.
    S3 {
        /// Its URL, unless it is Amazon's.
        endpoint: Option<String>,
        /// The bucket's region, if one was given.
        region: Option<String>,
    },
    /// One that a remote in rclone's config leads to.
    Rclone,
}

/// What opens an encrypted store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecoveryKey {
    /// This key file.
    File(PathBuf),
    /// The key or password that was read from a pipe.
    Piped,
    /// The password.
    Password,
}

/// A store that has just been made.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct InitReport {
    /// Its address, safe to print on a terminal.
    pub store: String,
    /// Whether it is encrypted.
    pub encrypted: bool,
    /// Its format.
    pub format: u32,
    /// Whether the key file or the password command was written to the config. Not in JSON.
    #[serde(skip)]
    pub saved_key_setting: bool,
}

/// What kind of secret a key is opened by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeyKind {
    /// A password, which is stretched.
    Password,
    /// A random key.
    KeyFile,
}

/// One of the keys that open an encrypted store.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct KeyInfo {
    /// 16 hexadecimal digits.
    pub id: String,
    /// What kind of secret opens it.
    pub kind: KeyKind,
    /// When it was added.
    #[cfg_attr(test, schemars(with = "String"))]
    pub created: Timestamp,
    /// Whether it is the one that this call opened the store with.
    pub in_use: bool,
}

/// A key that has just been added.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AddedKey {
    /// Its id.
    pub id: String,
}

/// A replacement of a store's master key.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RotateReport {
    /// The keys that go on working.
    pub kept: Vec<KeptKey>,
    /// The ids of the keys that no longer open the store.
    pub dropped: Vec<String>,
    /// How much was sealed again.
    pub written_bytes: u64,
}

/// A key file or password that opens the new master key as it did the old one.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct KeptKey {
    /// The id that it had.
    pub old_id: String,
    /// The id that it has now.
    pub id: String,
}

/// An upgrade of a store, or its plan.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UpgradeReport {
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// Its address, safe to print on a terminal.
    pub store: String,
    /// The format that it had.
    pub previous_format: u32,
    /// The format that it has afterwards.
    pub format: u32,
    /// How much parity the contents of files get afterwards.
    pub parity_percent: f64,
    /// If the format changes, the other hosts that have used the store. Release 0.1 can no longer use it there.
    pub other_hosts: Vec<Label>,
    /// How many packs got parity.
    pub protected_packs: u64,
}
