//! This machine: its settings, its label, its config, and the sources and stores that the config names.

mod anchor;
mod config;
mod edit;
mod excludes;
mod one_time;
mod places;
mod register;
mod remotes;
mod secrets;
mod sources;
mod stores;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;

use config::Config;
pub(crate) use config::{Hook, Rate, RemoteConfig, SourceConfig};
pub(crate) use one_time::{check_lasting, check_lasting_command, is_one_time};
pub(crate) use places::{Places, real_path};
pub(crate) use register::NewSource;
pub(crate) use remotes::NewRemote;
pub(crate) use secrets::KeySetting;
pub(crate) use sources::Source;
pub(crate) use stores::{Open, StoreSpec};

use crate::base::error::{At, ErrorKind, Optional, Result};
use crate::base::text::escape_path;
use crate::format::Label;
use crate::manifest::MAX_TEXT;
use crate::os::{Disk, System};
use crate::store::{Compression, Secret};

/// Whoever runs the verbs.
pub(crate) trait User: Send + Sync {
    /// A variable of their environment.
    fn variable(&self, name: &str) -> Option<OsString>;

    /// Something that was done or chosen on their behalf.
    fn note(&self, message: &str);

    /// Something that may need their attention.
    fn warn(&self, message: &str);

    /// `None` if they cannot be asked. A new password is asked for twice.
    fn password(&self, prompt: &str, is_new: bool) -> Option<Result<Secret>>;
}

/// What flags and variables say. Each beats the config.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub store: Option<OsString>,
    pub key: KeySetting,
    pub host: Option<Label>,
    pub ssh_command: Option<String>,
    pub limit_rate: Option<u64>,
    pub threads: Option<std::num::NonZeroU16>,
    pub compression: Option<Compression>,
    pub accept_store_change: bool,
    /// Nobody is there to answer a prompt, ours or `ssh`'s.
    pub unattended: bool,
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub places: Places,
    pub settings: Settings,
    pub config: Config,
    pub system: System,
    pub zone: TimeZone,
    pub user: Arc<dyn User>,
}

impl Machine {
    pub fn new(
        places: Places,
        settings: Settings,
        system: System,
        zone: TimeZone,
        user: Arc<dyn User>,
    ) -> Result<Self> {
        let config = Config::load(&system.disk, &places.config_file())?;
        Ok(Self { places, settings, config, system, zone, user })
    }

    /// This machine's label. The default is made once, so that a reinstall never continues an old history.
    pub fn host(&self) -> Result<Label> {
        if let Some(host) = self.settings.host.as_ref().or(self.config.host.as_ref()) {
            return Ok(host.clone());
        }
        let (disk, path) = (&self.system.disk, self.places.state.join("host"));
        let saved = match disk.read(&path, 4096).optional().at("read", &path)? {
            Some(saved) => saved,
            None => save_first(disk, &path, &format!("{}\n", self.new_host()?)).at("write", &path)?,
        };
        let label = String::from_utf8_lossy(&saved).trim_start_matches('\u{feff}').trim().parse::<Label>();
        label.map_err(|error| error.within(escape_path(&path)).with_kind(ErrorKind::Invalid))
    }

    /// For commands that only read, which have to work where no label can be saved.
    pub fn reading_host(&self) -> Result<Label> {
        self.host().or_else(|error| if error.kind() == ErrorKind::Io { self.new_host() } else { Err(error) })
    }

    fn new_host(&self) -> Result<Label> {
        let name = crate::os::host_name();
        let name = Label::closest_to(name.split('.').next().unwrap_or_default(), 58);
        let letter = |byte: u8| char::from_digit(u32::from(byte) % 36, 36);
        let suffix: String = self.system.random_bytes::<4>().into_iter().filter_map(letter).collect();
        format!("{}-{suffix}", name.as_ref().map_or("host", Label::as_str)).parse()
    }
}

/// Makes a file unless another process is quicker, and returns what it holds either way.
fn save_first(disk: &Disk, path: &Path, text: &str) -> io::Result<Vec<u8>> {
    match disk.save_new(path, text.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
        _ => disk.read(path, MAX_TEXT),
    }
}
