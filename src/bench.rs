//! The few internals that `benches/` times. Only the `bench` feature builds this, and it promises nothing.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use crate::capture::Cut;
use crate::error::Result;
use crate::snapshot::Selector;
use crate::source::{CreateOptions, ExtractOptions, Machine, Need, Places, Settings, SourceConfig, User};
use crate::store::{ObjectId, ObjectKind, Reader, Secret, Store, Writer};
use crate::system::System;

/// Cuts bytes as a file would be cut.
pub fn chunks(mut bytes: &[u8]) -> Vec<&[u8]> {
    std::iter::from_fn(|| bytes.split_off(..Cut::ByContent.first(bytes, true)?)).collect()
}

/// A home with an encrypted store.
pub struct Home(Machine);

impl Home {
    /// Sets one up in the empty directory `dir`, with `root` as its one source.
    pub fn new(dir: &Path, root: &Path) -> Result<Self> {
        let (places, system) = (Places::new(dir.to_owned(), &|_| None), System::real());
        let mut settings = Settings::default();
        settings.key.file = Some(dir.join("key"));
        let mut machine = Machine::new(places, settings, system, jiff::tz::TimeZone::UTC, Arc::new(Nobody))?;
        let source = SourceConfig { root: Some(root.to_owned()), ..SourceConfig::default() };
        machine.config.sources.insert("data".parse()?, source);
        machine.init_store(&machine.store_spec()?, true)?;
        Ok(Self(machine))
    }

    fn store(&self) -> Result<Store> {
        self.0.store(Need::Existing)
    }

    /// Hashes, compresses, seals and commits objects, on all cores.
    pub fn pack(&self, objects: &[&[u8]]) -> Result<()> {
        let writer = Writer::new(&Reader::open(&self.store()?)?.into())?;
        objects.par_iter().try_for_each(|bytes| writer.put(ObjectId::of(bytes), ObjectKind::Chunk, bytes, || None))?;
        writer.commit(|_| Ok(Vec::new())).map(drop)
    }

    /// Snapshots the source.
    pub fn create(&self) -> Result<()> {
        self.0.create(&self.store()?, &self.0.source(&"data".parse()?)?, &CreateOptions::default()).map(drop)
    }

    /// Restores the latest snapshot into a new directory.
    pub fn restore(&self, to: &Path) -> Result<()> {
        let chosen = self.0.choose(&self.store()?, &"data".parse()?, &Selector::Latest)?;
        self.0.extract(&chosen, to, &ExtractOptions::default()).map(drop)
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
