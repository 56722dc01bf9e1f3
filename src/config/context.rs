//! All that one call runs with. It is data, and the means to tell the caller things; the verbs are in `ops/`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;

use super::file::Config;
use super::places::Places;
use super::project::{Project, Subject};
use super::settings::{Settings, Variables};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::{Notice, Topic};
use crate::base::remedy::Remedy;
use crate::os::System;
use crate::store::Secret;

/// Hears a call's notices.
pub(crate) type Listener = dyn Fn(&Notice) + Send + Sync;

/// The secrets that have opened stores, by the addresses of those.
pub(crate) type KnownSecrets = Mutex<HashMap<String, Secret>>;

/// Asks the user for a password, given the prompt and whether the password is a new one.
pub(crate) type PasswordPrompt = dyn Fn(&str, bool) -> Result<Secret> + Send + Sync;

/// Puts a remedy into a front end's words.
pub(crate) type Wording = fn(&Remedy) -> String;

/// A time zone. The system's is looked up only when it is needed, since that lists the whole database of zones.
#[derive(Clone)]
pub(crate) struct Zone(Arc<OnceLock<TimeZone>>);

impl Zone {
    pub fn system() -> Self {
        Self(Arc::default())
    }

    pub fn get(&self) -> &TimeZone {
        self.0.get_or_init(TimeZone::system)
    }
}

impl From<TimeZone> for Zone {
    fn from(zone: TimeZone) -> Self {
        Self(Arc::new(zone.into()))
    }
}

#[derive(Clone)]
pub(crate) struct Context {
    pub subject: Subject,
    pub places: Places,
    pub settings: Settings,
    pub variables: Arc<Variables>,
    /// The config as it was when the call began.
    pub config: Config,
    pub system: System,
    pub zone: Zone,
    /// `None` if nobody is there to answer a prompt, ours or `ssh`'s.
    pub prompt: Option<Arc<PasswordPrompt>>,
    /// `None` unless the client keeps them.
    pub known_secrets: Option<Arc<KnownSecrets>>,
    pub listener: Arc<Listener>,
    pub wording: Wording,
}

impl Context {
    /// The same call, about something else.
    pub fn about(&self, subject: Subject) -> Self {
        Self { subject, ..self.clone() }
    }

    /// The same call, about the store that the config names. A key that was given for another goes with that.
    pub fn without_given_store(&self) -> Self {
        let mut context = self.clone();
        // A store of the config without a key setting may need the same password.
        let may_need_key = self.config.store.is_some() && !self.config.main_store().has_own_key();
        if context.settings.store.take().is_some() && !may_need_key {
            context.settings.key = None;
        }
        context
    }

    /// The same call, with the config as it is now.
    pub fn reloaded(&self) -> Result<Self> {
        Ok(Self { config: Config::load(&self.system.disk, &self.places.config_file())?, ..self.clone() })
    }

    pub fn is_about_checkpoints(&self) -> bool {
        !matches!(self.subject, Subject::Sources)
    }

    pub fn project(&self) -> Option<&Project> {
        if let Subject::Project(project) = &self.subject { Some(project) } else { None }
    }

    pub fn now(&self) -> ZonedDateTime {
        self.system.clock.now().to_zoned_datetime(self.zone.get().clone())
    }

    /// Tells the caller of something that was done or chosen on their behalf.
    pub fn note(&self, topic: Topic, message: impl Into<String>) {
        (self.listener)(&Notice { topic, is_warning: false, message: message.into() });
    }

    /// Tells the caller of something that may need their attention.
    pub fn warn(&self, topic: Topic, message: impl Into<String>) {
        (self.listener)(&Notice { topic, is_warning: true, message: message.into() });
    }

    /// A remedy in the caller's words.
    pub fn advise(&self, remedy: Remedy) -> String {
        let is_about_damage = matches!(remedy, Remedy::FindAffected | Remedy::RepairLog);
        (self.wording)(if is_about_damage && self.is_about_checkpoints() {
            &Remedy::RepairCheckpoints
        } else {
            &remedy
        })
    }

    /// The error with its hint in the caller's words. Every error goes through here on its way out of the library.
    pub fn reword(&self, error: Error) -> Error {
        if self.is_about_checkpoints() && error.kind() == ErrorKind::Damaged {
            return error.with_remedy(Remedy::RepairCheckpoints).reworded(self.wording);
        }
        error.reworded(self.wording)
    }
}
