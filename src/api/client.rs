//! The library's interface: the main verbs, on the config, state and stores that the command has when only `HOME` is set.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::base::error::{At, Result};
use crate::base::threads::thread_pool;
use crate::config::{Machine, NewSource, Open, Places, Settings, SourceConfig, User};
use crate::manifest::LeftOut;
use crate::ops::{Chosen, CreateOptions, ExtractOptions};
use crate::os::System;
use crate::restore::{Applied, Options};
use crate::root::Unmet;
use crate::store::{Listing, Secret, Version};

/// Saves and restores the sources of one home directory.
///
/// It never prints, prompts or reads a variable. A source is `NAME` or, where snapshots are only read, `NAME@HOST`.
/// A selector is `latest`, a version such as `v3`, a name or a timestamp in UTC.
pub struct Client {
    machine: Machine,
    threads: rayon::ThreadPool,
}

/// A snapshot, as the store lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// It counts from 1 for each source and host.
    pub version: u64,
    pub name: Option<String>,
    pub created: SystemTime,
    /// 64 hexadecimal digits, the same in every store. It works as a selector.
    pub id: String,
    /// How many entries are not directories, and the bytes in them.
    pub files: u64,
    pub bytes: u64,
    /// What it added to the store.
    pub added_bytes: u64,
    /// How much of what belongs in it could not be saved.
    pub gaps: u64,
}

/// The outcome of a restore that succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restored {
    pub gaps: Vec<Gap>,
    /// If it changed a root, the selector of the safety snapshot. Restoring that one undoes it.
    pub undo: Option<String>,
}

/// A restored path that is not as it was when it was saved.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Relative to the root.
    pub path: PathBuf,
    pub reason: String,
}

impl Client {
    /// Keeps its config, state, cache and default store in their usual places beneath `home`.
    pub fn new(home: impl AsRef<Path>) -> Result<Self> {
        let places = Places::new(std::path::absolute(&home).at("find", &home)?, &|_| None);
        let settings = Settings { unattended: true, ..Settings::default() };
        let machine = Machine::new(places, settings, System::real(), jiff::tz::TimeZone::UTC, Arc::new(Nobody))?;
        let threads = thread_pool(machine.config.threads.map_or(0, |threads| threads.get().into()))?;
        Ok(Self { machine, threads })
    }

    /// Uses this store in place of the config's: a path, an S3 or SFTP address, or a remote's name.
    pub fn with_store(mut self, store: impl Into<OsString>) -> Self {
        self.machine.settings.store = Some(store.into());
        self
    }

    /// Opens the store with the key in this file.
    pub fn with_key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.machine.settings.key.file = Some(path.into());
        self
    }

    /// Makes the store, encrypted if a key is set. A key file that is absent is made. The default store needs no `init`.
    pub fn init(&self) -> Result<()> {
        let spec = self.machine.store_spec()?;
        self.machine.init_store(&spec, spec.key.is_set()).map(drop)
    }

    /// Adds a source to the config, which keeps what a built-in profile declares or else everything.
    /// Adding the same one again changes nothing.
    pub fn add_source(&mut self, name: &str, root: impl Into<PathBuf>, profile: Option<&str>) -> Result<()> {
        let config = SourceConfig { root: Some(root.into()), profile: profile.map(String::from), ..Default::default() };
        self.machine.add_source(&name.parse()?, &NewSource { config, shields: None }).map(drop)
    }

    /// Saves a source, all or nothing.
    pub fn create(&self, source: &str) -> Result<Snapshot> {
        self.run(|machine| {
            let source = machine.source(&source.parse()?)?;
            let created = machine.create(&machine.store(Open::ToWrite)?, &source, &CreateOptions::default())?;
            Ok(Snapshot::of(&created.snapshot.listing).expect("a create gives a version"))
        })
    }

    /// A source's snapshots that have a version, oldest first.
    pub fn list(&self, source: &str) -> Result<Vec<Snapshot>> {
        self.run(|machine| {
            let store = machine.store(Open::Existing)?;
            let source = machine.history(&store, &source.parse()?)?;
            Ok(store.state().snapshots(&source).iter().filter_map(Snapshot::of).collect())
        })
    }

    /// Restores into a directory, overwriting nothing.
    pub fn restore_to(&self, source: &str, selector: &str, to: impl AsRef<Path>) -> Result<Restored> {
        let to = to.as_ref();
        self.run(|machine| {
            let extracted = machine.extract(&choose(machine, source, selector)?, to, &ExtractOptions::default())?;
            Ok(Restored::of(extracted.gaps, extracted.unmet))
        })
    }

    /// Restores a source in place, all or nothing, after taking a safety snapshot.
    pub fn restore(&self, source: &str, selector: &str) -> Result<Restored> {
        self.run(|machine| {
            let chosen = choose(machine, source, selector)?;
            let target = machine.source(&chosen.snapshot.source.name)?;
            let (plan, applied) = machine.restore(&chosen, &target, &Options::default(), &mut |_| Ok(true))?;
            let Applied { safety, unmet, .. } = applied.unwrap_or_default();
            let undo = safety.map(|safety| safety.listing.version.to_string());
            Ok(Restored { undo, ..Restored::of(plan.gaps, [plan.unmet, unmet].concat()) })
        })
    }

    pub(crate) fn run<T: Send>(&self, work: impl FnOnce(&Machine) -> Result<T> + Send) -> Result<T> {
        self.threads.install(|| work(&self.machine))
    }
}

fn choose(machine: &Machine, source: &str, selector: &str) -> Result<Chosen> {
    machine.choose(&machine.store(Open::Existing)?, &source.parse()?, &selector.parse()?)
}

impl Snapshot {
    fn of(listing: &Listing) -> Option<Self> {
        let Listing { version: Version::Saved(version), files, bytes, added_bytes, gaps, .. } = *listing else {
            return None;
        };
        let (name, since) = (listing.name.as_ref().map(ToString::to_string), listing.created.timestamp().as_duration());
        let created =
            if since.is_negative() { UNIX_EPOCH - since.unsigned_abs() } else { UNIX_EPOCH + since.unsigned_abs() };
        Some(Self { version, name, created, id: listing.id.to_string(), files, bytes, added_bytes, gaps })
    }
}

impl Restored {
    fn of(gaps: Vec<LeftOut>, unmet: Vec<Unmet>) -> Self {
        let gaps = gaps
            .into_iter()
            .map(|one| (one.path, one.reason.to_string()))
            .chain(unmet.into_iter().map(|one| (one.path, one.what)));
        Self {
            gaps: gaps.map(|(path, reason)| Gap { path: path.to_path().into_owned(), reason }).collect(),
            undo: None,
        }
    }
}

struct Nobody;

impl User for Nobody {
    fn variable(&self, _name: &str) -> Option<OsString> {
        None
    }

    fn note(&self, _message: &str) {}

    fn warn(&self, _message: &str) {}

    fn password(&self, _prompt: &str, _is_new: bool) -> Option<Result<Secret>> {
        None
    }
}
