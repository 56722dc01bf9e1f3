//! What the caller and the environment say. The caller beats a variable, and a variable beats the config.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroU16;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::file::Rate;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::Label;
use crate::store::{Compression, Secret};

/// Where the secret that opens a store comes from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum KeySource {
    /// A file that holds a key or a password.
    File(PathBuf),
    /// The password itself.
    Password(Secret),
    /// A shell command that prints the password.
    Command(String),
}

/// The environment variables that a client has been given. The library reads no others.
#[derive(Clone, Default)]
pub(crate) struct Variables(BTreeMap<OsString, OsString>);

impl Variables {
    pub fn set(&mut self, name: OsString, value: OsString) {
        self.0.insert(name, value);
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match value.to_str() {
            Some(text) => Ok(Some(text.to_owned())),
            None => Err(Error::new(ErrorKind::Usage, format!("{name} is not valid UTF-8"))),
        }
    }

    fn key_source(&self) -> Result<Option<KeySource>> {
        if let Some(path) = self.get("SNAPKEEP_KEY_FILE") {
            return Ok(Some(KeySource::File(path.into())));
        }
        if let Some(password) = self.get("SNAPKEEP_PASSWORD") {
            return Ok(Some(KeySource::Password(Secret::new(password.as_bytes().to_vec())?)));
        }
        Ok(self.text("SNAPKEEP_PASSWORD_COMMAND")?.map(KeySource::Command))
    }
}

/// The settings that override the config.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub store: Option<OsString>,
    pub key: Option<KeySource>,
    pub host: Option<Label>,
    pub ssh_command: Option<String>,
    pub limit_rate: Option<Rate>,
    pub threads: Option<NonZeroU16>,
    pub compression: Option<Compression>,
    pub accept_store_change: bool,
    /// The key may be meant for a remote, so it is no reason to refuse to make a plain store.
    pub key_may_be_for_remote: bool,
    /// The snapkeep command, which is sent into sandboxes and put on the schedule.
    pub program: Option<PathBuf>,
}

impl Settings {
    /// Fills in from the variables what the caller has left open.
    pub fn or_variables(mut self, variables: &Variables) -> Result<Self> {
        if self.store.is_none() {
            self.store = variables.get("SNAPKEEP_STORE").map(OsStr::to_owned);
        }
        if self.key.is_none() {
            self.key = variables.key_source()?;
        }
        self.key = self.key.map(KeySource::with_absolute_path);
        if self.host.is_none()
            && let Some(host) = variables.text("SNAPKEEP_HOST")?
        {
            self.host = Some(host.parse().map_err(|error: Error| error.within("SNAPKEEP_HOST"))?);
        }
        if self.ssh_command.is_none() {
            self.ssh_command = variables.text("SNAPKEEP_SSH_COMMAND")?;
        }
        Ok(self)
    }

    pub fn key_file(&self) -> Option<&PathBuf> {
        self.key.as_ref().and_then(KeySource::file)
    }
}

impl KeySource {
    pub(crate) fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::File(path) => Some(path),
            Self::Password(_) | Self::Command(_) => None,
        }
    }

    /// A key file's path may end up in the config or the schedule, where the working directory is another.
    pub(crate) fn with_absolute_path(self) -> Self {
        match self {
            Self::File(path) => Self::File(std::path::absolute(&path).unwrap_or(path)),
            other => other,
        }
    }
}
