//! `config.toml`, as the user writes it. An unknown field is an error.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::Places;
use crate::base::error::{At, Optional, Result};
use crate::format::Label;
use crate::manifest::{Guard, MAX_TEXT, parse_toml};
use crate::os::Disk;
use crate::snapshot::Retention;
use crate::store::Compression;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub store: Option<String>,
    pub key_file: Option<PathBuf>,
    pub password_command: Option<String>,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub aws_profile: Option<String>,
    pub ssh_command: Option<String>,
    pub host: Option<Label>,
    pub threads: Option<std::num::NonZeroU16>,
    pub limit_rate: Option<Rate>,
    pub compression: Option<Compression>,
    pub on_success: Option<Hook>,
    pub on_failure: Option<Hook>,
    pub hook_timeout: Option<Timeout>,
    pub sources: BTreeMap<Label, SourceConfig>,
    pub remotes: BTreeMap<Label, RemoteConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SourceConfig {
    /// If absent, the profile's or manifest's usual root.
    pub root: Option<PathBuf>,
    /// The command through which the root is reached, if it is not on this machine.
    pub via: Option<String>,
    /// These three go with `via`.
    pub helper: Option<PathBuf>,
    pub max_wait: Option<Timeout>,
    pub max_read_gb: Option<std::num::NonZeroU32>,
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
    pub allow_partial: bool,
    pub keep: Option<Retention>,
    pub before: Option<Hook>,
    pub after: Option<Hook>,
    pub hook_timeout: Option<Timeout>,
    #[serde(default)]
    pub guard: Vec<Guard>,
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
}

impl Config {
    /// A missing file is an empty one.
    pub fn load(disk: &Disk, path: &Path) -> Result<Self> {
        parse_toml(&read(disk, path)?, path)
    }
}

pub(super) fn read(disk: &Disk, path: &Path) -> Result<Vec<u8>> {
    Ok(disk.read(path, MAX_TEXT).optional().at("read", path)?.unwrap_or_default())
}

/// A program and its arguments, which no shell reads.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Hook(Vec<String>);

impl TryFrom<Vec<String>> for Hook {
    type Error = &'static str;

    fn try_from(argv: Vec<String>) -> Result<Self, Self::Error> {
        let has_program = argv.first().is_some_and(|program| !program.is_empty());
        has_program.then_some(Self(argv)).ok_or("expected a program and its arguments, such as [\"echo\", \"done\"]")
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

/// Written as `90s`, `10m` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "jiff::SignedDuration")]
pub(crate) struct Timeout(pub Duration);

impl TryFrom<jiff::SignedDuration> for Timeout {
    type Error = &'static str;

    fn try_from(time: jiff::SignedDuration) -> Result<Self, Self::Error> {
        time.is_positive().then(|| Self(time.unsigned_abs())).ok_or("expected a time above zero, such as \"10m\"")
    }
}

/// Bytes a second, written as `500k`, `5M` or `1.5G`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Rate(pub u64);

impl std::str::FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let scale = match unit.to_ascii_lowercase().trim_end_matches("/s").trim_end_matches('b') {
            "" => Some(1.0),
            "k" => Some(1e3),
            "m" => Some(1e6),
            "g" => Some(1e9),
            _ => None,
        };
        let rate = number.trim().parse::<f64>().ok().zip(scale).map(|(number, scale)| (number * scale) as u64);
        rate.filter(|rate| *rate > 0).map(Self).ok_or_else(|| "expected bytes a second, such as 500k or 5M".to_owned())
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
