//! A machine for one input: a temporary home, outside which no path can be opened, and a store in memory.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::support::{label, repeatable_system};
use crate::base::error::Result;
use crate::base::path::without_dots;
use crate::base::remedy::Remedy;
use crate::config::{Config, Context, Places, Settings};
use crate::os::{Disk, System};
use crate::store::{Location, NewStore, Store, Writers};
use crate::testing::memory::{Memory, location_in_memory};

/// On a disk, making and removing a home would take most of the time.
const IN_MEMORY: &str = "/dev/shm";

pub(super) struct Home {
    _dir: tempfile::TempDir,
    pub context: Context,
    pub location: Location,
}

impl Home {
    pub fn new() -> Self {
        let dir = tempfile::tempdir_in(IN_MEMORY).or_else(|_| tempfile::tempdir()).expect("a directory can be made");
        let home = dir.path().canonicalize().expect("it is ours");
        let disk = confined_to(home.clone());
        let places = Places::new(home, |_| None);
        let location = Location {
            system: System { disk: disk.clone(), ..repeatable_system() },
            state_dir: places.state.clone(),
            cache_dir: places.cache.clone(),
            is_pinned: false,
            ..location_in_memory(Memory::new(), System::real())
        };
        let context = Context {
            subject: Default::default(),
            places,
            settings: Settings { host: Some(label("here")), ..Settings::default() },
            variables: Arc::default(),
            config: Config::default(),
            system: System { disk, ..System::real() },
            zone: TimeZone::UTC.into(),
            prompt: None,
            known_secrets: None,
            listener: Arc::new(|_| {}),
            wording: Remedy::to_string,
        };
        Self { _dir: dir, context, location }
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.context.places.home.join(path)
    }

    /// Writes a file, making its parents.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("it lies in the home")).expect("it is ours");
        fs::write(path, bytes).expect("it is ours");
    }

    pub fn make_store(&self, writers: Writers) -> Result<Store> {
        self.location.init(None, &NewStore { writers, ..NewStore::default() })
    }

    /// Opens the store as another process would.
    pub fn open_store(&self) -> Result<Store> {
        self.location.open(&|| unreachable!("the store is plain"))
    }
}

/// An input may name any path, such as that of a pipe. This disk also makes no real syncs, which would only cost time.
fn confined_to(home: PathBuf) -> Disk {
    Disk::simulated(Arc::new(move |_, _, path| {
        let is_outside = path.is_absolute() && !without_dots(path).starts_with(&home);
        if is_outside { Err(io::ErrorKind::NotFound.into()) } else { Ok(()) }
    }))
}
