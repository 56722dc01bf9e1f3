//! `config.toml`, as the user writes it. An unknown field is an error.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::places::Places;
use super::project::CheckpointsConfig;
use super::size::Size;
use super::timeout::Timeout;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::remedy::Remedy;
use crate::base::text::nearest;
use crate::format::Label;
use crate::format::store::StoreId;
use crate::manifest::{Excludes, Guard, MAX_TEXT, parse_toml};
use crate::os::Disk;
use crate::snapshot::{Retention, TimeSpan};
use crate::store::Compression;

/// The main store's keys repeat those of [`RemoteConfig`], since serde cannot both flatten and deny unknown fields.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub store: Option<String>,
    pub key_file: Option<PathBuf>,
    pub password_command: Option<String>,
    pub password_timeout: Option<Timeout>,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub aws_profile: Option<String>,
    pub ssh_command: Option<String>,
    pub host: Option<Label>,
    pub threads: Option<NonZeroU16>,
    pub limit_rate: Option<Rate>,
    pub compression: Option<Compression>,
    pub on_success: Option<Hook>,
    pub on_failure: Option<Hook>,
    pub hook_timeout: Option<Timeout>,
    pub checkpoints: CheckpointsConfig,
    pub sources: BTreeMap<Label, SourceConfig>,
    pub remotes: BTreeMap<Label, RemoteConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SourceConfig {
    /// If absent, the profile's or manifest's usual root.
    pub root: Option<PathBuf>,
    /// The names in the root that are the source, if not all are.
    #[serde(default)]
    pub files: Vec<String>,
    /// Its other roots, besides or in place of the manifest's.
    #[serde(default)]
    pub roots: BTreeMap<Label, RootConfig>,
    /// Those of the manifest's other roots that it does without.
    #[serde(default)]
    pub skip_roots: Vec<Label>,
    /// The command through which the root is reached, if it is not on this machine.
    pub via: Option<String>,
    /// These three go with `via`.
    pub helper: Option<PathBuf>,
    pub max_wait: Option<Timeout>,
    pub max_read_gb: Option<NonZeroU32>,
    pub profile: Option<String>,
    pub manifest: Option<PathBuf>,
    #[serde(default)]
    pub exclude: Vec<String>,
    #[serde(default)]
    pub exclude_file: Vec<PathBuf>,
    #[serde(default)]
    pub exclude_caches: bool,
    #[serde(default)]
    pub one_file_system: bool,
    #[serde(default)]
    pub gitignore: bool,
    pub exclude_larger_than: Option<Size>,
    #[serde(default)]
    pub exclude_if_present: Vec<String>,
    #[serde(default)]
    pub allow_partial: bool,
    pub keep: Option<Retention>,
    pub before: Option<Hook>,
    pub after: Option<Hook>,
    pub hook_timeout: Option<Timeout>,
    #[serde(default)]
    pub guard: Vec<Guard>,
}

/// One of a source's other roots.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RootConfig {
    pub root: PathBuf,
    #[serde(default)]
    pub files: Vec<String>,
}

impl SourceConfig {
    /// Its excludes, without their patterns.
    pub(super) fn conditions(&self) -> Excludes {
        Excludes {
            caches: self.exclude_caches,
            one_file_system: self.one_file_system,
            gitignore: self.gitignore,
            larger_than: self.exclude_larger_than.map(|size| size.0),
            if_present: self.exclude_if_present.iter().cloned().collect(),
            ..Excludes::default()
        }
    }

    pub fn add_conditions(&mut self, more: &Excludes) {
        let mut all = self.conditions();
        all.add_conditions_of(more);
        self.set_conditions(all);
    }

    pub fn clear_excludes(&mut self) {
        self.exclude.clear();
        self.exclude_file.clear();
        self.set_conditions(Excludes::default());
    }

    fn set_conditions(&mut self, all: Excludes) {
        self.exclude_caches = all.caches;
        self.one_file_system = all.one_file_system;
        self.gitignore = all.gitignore;
        self.exclude_larger_than = all.larger_than.map(Size);
        self.exclude_if_present = all.if_present.into_iter().collect();
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoteConfig {
    pub store: String,
    pub key_file: Option<PathBuf>,
    pub password_command: Option<String>,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub aws_profile: Option<String>,
    pub ssh_command: Option<String>,
    pub keep: Option<Retention>,
    /// This machine only ever adds to it.
    #[serde(default)]
    pub append_only: bool,
    pub removable: Option<Removable>,
}

/// A remote on a disk that is not always there, and that may take turns with others at one mount point.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Removable {
    #[serde(with = "hex")]
    pub store_id: StoreId,
    /// How long it may be away.
    pub overdue_after: Option<TimeSpan>,
}

impl Config {
    /// A missing file is an empty one.
    pub fn load(disk: &Disk, path: &Path) -> Result<Self> {
        parse_toml(&read_config(disk, path)?, path)
    }

    /// The main store's settings, in the shape of a remote's.
    pub(super) fn main_store(&self) -> RemoteConfig {
        RemoteConfig {
            key_file: self.key_file.clone(),
            password_command: self.password_command.clone(),
            endpoint: self.endpoint.clone(),
            region: self.region.clone(),
            aws_profile: self.aws_profile.clone(),
            ..RemoteConfig::default()
        }
    }

    pub(super) fn remote(&self, name: &Label) -> Result<&RemoteConfig> {
        if let Some(remote) = self.remotes.get(name) {
            return Ok(remote);
        }
        let error = Error::new(ErrorKind::NotFound, format!("there is no remote named {name}"));
        Err(match nearest(name.as_str(), self.remotes.keys().map(Label::as_str)) {
            Some(known) => error.with_hint(format!("did you mean `{known}`?")),
            None => error.with_remedy(Remedy::AddRemote { name: name.to_string() }),
        })
    }

    /// The remote that a store's address is the name of, if it is one.
    pub fn remote_named(&self, name: &OsStr) -> Option<&RemoteConfig> {
        self.remotes.get(&name.to_str()?.parse().ok()?)
    }
}

impl RemoteConfig {
    pub fn has_own_key(&self) -> bool {
        self.key_file.is_some() || self.password_command.is_some()
    }
}

pub(super) fn read_config(disk: &Disk, path: &Path) -> Result<Vec<u8>> {
    Ok(disk.read(path, MAX_TEXT).optional().at("read", path)?.unwrap_or_default())
}

/// A program and its arguments, which no shell reads.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Hook(Vec<String>);

impl TryFrom<Vec<String>> for Hook {
    type Error = &'static str;

    fn try_from(argv: Vec<String>) -> Result<Self, Self::Error> {
        match argv.first() {
            Some(program) if !program.is_empty() => Ok(Self(argv)),
            _ => Err("expected a program and its arguments, such as [\"echo\", \"done\"]"),
        }
    }
}

impl Hook {
    /// A program with a `/` in it is found as any path in the config is, and so from any working directory.
    pub fn argv(&self, places: &Places) -> Vec<String> {
        let mut argv = self.0.clone();
        if argv[0].contains('/') {
            argv[0] = places.resolve(&argv[0]).to_string_lossy().into_owned();
        }
        argv
    }
}

/// A limit on bytes a second, parsed from text such as `500k`, `5M` or `1.5G`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate(u64);

impl Rate {
    /// The limit, which is above zero.
    pub fn bytes_per_second(self) -> u64 {
        self.0
    }
}

impl std::str::FromStr for Rate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Size::parse(text.to_ascii_lowercase().trim_end_matches("/s")) {
            Some(Size(rate @ 1..)) => Ok(Self(rate)),
            _ => Err(Error::new(ErrorKind::Usage, "expected bytes a second, such as 500k or 5M")),
        }
    }
}

impl TryFrom<String> for Rate {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
