//! Whose config and stores are used, and the settings that override that config.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::notice::Notice;
use crate::base::remedy::Remedy;
use crate::config::{
    Config, Context, KeySource, KnownSecrets, Listener, PasswordPrompt, Places, Rate, Settings, Subject, Variables,
    Wording, Zone,
};
use crate::format::Label;
use crate::os::System;
use crate::store::{Compression, Secret};

/// Saves and restores the sources of one home directory.
///
/// [`call`](Self::call) leads to every verb. The client's own `create`, `list`, `restore` and the like are short
/// forms of the commonest ones, which take text and no options.
///
/// A client never prints, and prompts only if it is given the means. It holds only settings: each call reads the
/// config and opens the store afresh. So it is cheap to clone, and any number of threads can use it at once.
#[derive(Clone)]
pub struct Client {
    home: PathBuf,
    settings: Settings,
    variables: Arc<Variables>,
    zone: Zone,
    prompt: Option<Arc<PasswordPrompt>>,
    known_secrets: Option<Arc<KnownSecrets>>,
    listener: Arc<Listener>,
    wording: Wording,
}

impl Client {
    /// Keeps its config, state, cache and default store in their usual places beneath `home`.
    ///
    /// It reads no environment variable, and its time zone is UTC. It fails if the config is malformed.
    pub fn new(home: impl AsRef<Path>) -> Result<Self> {
        let client = Self::in_home(std::path::absolute(&home).at("find", &home)?);
        client.context(System::real())?;
        Ok(client)
    }

    /// Uses the same config, stores, host label and time zone as the user's own `snapkeep` command.
    ///
    /// It takes `HOME` and the `XDG_*`, `SNAPKEEP_*` and `AWS_*` variables from this process, as they are now. What
    /// is then set on the client beats them, as the command's flags do.
    pub fn from_environment() -> Result<Self> {
        let Some(home) = std::env::home_dir().filter(|home| home.is_absolute()) else {
            return Err(Error::new(ErrorKind::Usage, "HOME is not set to an absolute path"));
        };
        let mut client = Self { zone: Zone::system(), ..Self::in_home(home) };
        for (name, value) in std::env::vars_os() {
            client = client.with_variable(name, value);
        }
        Ok(client)
    }

    fn in_home(home: PathBuf) -> Self {
        Self {
            home,
            settings: Settings::default(),
            variables: Arc::default(),
            zone: TimeZone::UTC.into(),
            prompt: None,
            known_secrets: None,
            listener: Arc::new(log_notice),
            wording: Remedy::to_string,
        }
    }

    /// Uses this store in place of the config's: a path, an S3 or SFTP address, or a remote's name.
    pub fn with_store(mut self, store: impl Into<OsString>) -> Self {
        self.settings.store = Some(store.into());
        self
    }

    /// Opens the store with the key in this file.
    pub fn with_key_file(self, path: impl Into<PathBuf>) -> Self {
        self.with_key(KeySource::File(path.into()))
    }

    /// Opens the store with this key file, password or password command.
    ///
    /// A client that has a key never makes a store that is not encrypted. Make the store first, with
    /// [`init`](Self::init).
    pub fn with_key(mut self, key: KeySource) -> Self {
        self.settings.key = Some(key);
        self
    }

    /// Makes a plain store when asked to although it has a key, which may be meant for a remote. It warns instead.
    pub fn allowing_plain_store_despite_key(mut self) -> Self {
        self.settings.key_may_be_for_remote = true;
        self
    }

    /// Files snapshots under this label in place of the machine's own.
    pub fn with_host(mut self, host: Label) -> Self {
        self.settings.host = Some(host);
        self
    }

    /// Runs this command line in place of `ssh` for an SFTP store.
    pub fn with_ssh_command(mut self, command: impl Into<String>) -> Self {
        self.settings.ssh_command = Some(command.into());
        self
    }

    /// Limits the bytes a second that each call sends to a store, or fetches from one.
    pub fn with_limit_rate(mut self, rate: Rate) -> Self {
        self.settings.limit_rate = Some(rate);
        self
    }

    /// Gives each call this many threads. By default it has one for each core.
    pub fn with_threads(mut self, threads: NonZeroU16) -> Self {
        self.settings.threads = Some(threads);
        self
    }

    /// Compresses new data this hard.
    pub fn with_compression(mut self, compression: Compression) -> Self {
        self.settings.compression = Some(compression);
        self
    }

    /// Uses a store although it is not the one that was last seen at its address.
    pub fn accepting_store_change(mut self) -> Self {
        self.settings.accept_store_change = true;
        self
    }

    /// Says where a `snapkeep` command of this release is.
    ///
    /// That is what a schedule runs, and what is sent into a sandbox whose source has `via` and no `helper`. Without
    /// it both are refused: the program that embeds the library is never used in its place.
    pub fn with_snapkeep_program(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.program = Some(path.into());
        self
    }

    /// Behaves as if this environment variable were set, such as `AWS_ACCESS_KEY_ID` or `XDG_STATE_HOME`.
    ///
    /// The programs that a call runs, such as hooks, get the process's own environment and not this.
    pub fn with_variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Arc::make_mut(&mut self.variables).set(name.into(), value.into());
        self
    }

    /// Reads selectors, counts retention's days and runs the schedule in this zone.
    pub fn with_time_zone(mut self, zone: TimeZone) -> Self {
        self.zone = zone.into();
        self
    }

    /// Says that a user is at the terminal. `ask` is called when a store needs a password that was not given, with
    /// the prompt and whether the password is a new one. `ssh` may then prompt too.
    pub fn with_password_prompt(mut self, ask: impl Fn(&str, bool) -> Result<Secret> + Send + Sync + 'static) -> Self {
        self.prompt = Some(Arc::new(ask));
        self
    }

    /// Keeps in memory each secret that has opened a store, for a program that makes many calls. The prompt is then
    /// shown, the password command run and the password stretched only once for each store.
    pub fn remembering_secrets(mut self) -> Self {
        self.known_secrets = Some(Arc::default());
        self
    }

    /// Hears the notices of every call that has no listener of its own. By default they go to `tracing`.
    pub fn on_notice(mut self, listener: impl Fn(&Notice) + Send + Sync + 'static) -> Self {
        self.listener = Arc::new(listener);
        self
    }

    /// Has hints and notices word each remedy in this front end's own terms, such as its flags or its buttons.
    pub fn with_wording(mut self, wording: fn(&Remedy) -> String) -> Self {
        self.wording = wording;
        self
    }

    /// The client's time zone.
    pub fn time_zone(&self) -> &TimeZone {
        self.zone.get()
    }

    /// The store that the client or a variable names in place of the config's.
    pub fn store_override(&self) -> Option<OsString> {
        self.settings.store.clone().or(self.variables.get("SNAPKEEP_STORE").map(OsStr::to_owned))
    }

    /// The key file that the client or a variable names in place of the config's.
    pub fn key_file_override(&self) -> Option<PathBuf> {
        self.settings.clone().or_variables(&self.variables).ok()?.key_file().cloned()
    }

    /// Reads the config, for one call.
    pub(super) fn context(&self, system: System) -> Result<Context> {
        let settings = self.settings.clone().or_variables(&self.variables)?;
        let context = self.context_without_config(system);
        let config = Config::load(&context.system.disk, &context.places.config_file());
        Ok(Context { settings, config: config.map_err(|error| error.reworded(self.wording))?, ..context })
    }

    /// Enough to find snapkeep's own files, whatever is wrong with the config or the variables.
    pub(super) fn context_without_config(&self, system: System) -> Context {
        Context {
            subject: Subject::Sources,
            places: Places::new(self.home.clone(), |name| self.variables.get(name).map(PathBuf::from)),
            settings: self.settings.clone(),
            variables: self.variables.clone(),
            config: Config::default(),
            system,
            zone: self.zone.clone(),
            prompt: self.prompt.clone(),
            known_secrets: self.known_secrets.clone(),
            listener: self.listener.clone(),
            wording: self.wording,
        }
    }
}

/// Settings and variables may hold secrets, so only the home is shown.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("home", &self.home).finish_non_exhaustive()
    }
}

fn log_notice(notice: &Notice) {
    if notice.is_warning {
        tracing::warn!("{notice}");
    } else {
        tracing::info!("{notice}");
    }
}
