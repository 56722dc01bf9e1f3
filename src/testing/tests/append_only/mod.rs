//! An append-only store with a client that has the real key, and can add any file.

mod hostile;
mod lost_entries;
mod retention;
mod times;

use std::fs;
use std::io::Write;

use crate::base::error::Result;
use crate::format::store::log::entry_name;
use crate::format::store::{Change, LogEntry, State, StoreFormat};
use crate::maintain::{self, Depth, GcOptions};
use crate::ops::writers::{self, Verdict};
use crate::report::ReviewReport;
use crate::store::Store;
use crate::testing::World;
use crate::testing::image::{Image, noise};

/// An append-only store's trusted machine, and a client of it.
fn trusted_and_client() -> (World, World) {
    let trusted = World::encrypted();
    trusted.run(writers::make_append_only).unwrap();
    let client = trusted.neighbour("client");
    (trusted, client)
}

/// Three snapshots by the client, of which the trusted machine has seen only the first.
fn after_three_nights() -> (World, World, Vec<Image>) {
    let (trusted, client) = trusted_and_client();
    let mut images = Vec::new();
    let mut diary = noise(0, 20_000);
    for night in 1..=3 {
        diary.push(night);
        client.write("notes/diary", &diary);
        client.create("notes").unwrap();
        images.push(client.image("notes"));
        if night == 1 {
            trusted.collect_all().unwrap();
        }
    }
    (trusted, client, images)
}

impl World {
    pub(super) fn review(&self, verdict: Verdict) -> Result<ReviewReport> {
        self.run(|context| writers::review(context, verdict, &mut |_| Ok(())))
    }

    fn collect_all(&self) -> Result<maintain::Collected> {
        let store = self.store()?;
        self.run(|_| maintain::gc(&store, GcOptions { full: true, ..GcOptions::default() }))
    }

    fn is_sound(&self) -> bool {
        let store = self.store().unwrap();
        self.run(|_| maintain::verify(&store, None, Depth::Everything)).unwrap().is_sound()
    }

    /// Adds a file to the store as any client can: under a name that is free.
    fn plant(&self, name: &str, bytes: &[u8]) {
        let path = self.store_path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::File::create_new(path).unwrap().write_all(bytes).unwrap();
    }

    /// Appends an entry, past all checks of an honest client. `store` was opened before any other lie.
    pub(super) fn append(&self, store: &Store, changes: Vec<Change>, alter: impl FnOnce(&mut LogEntry)) {
        let view = store.log();
        let mut entry = LogEntry {
            previous: view.head_hash,
            time: Default::default(),
            changes,
            summary: None,
            fields: Default::default(),
        };
        entry.fields.set(&State::FLOOR, &view.state.floor());
        alter(&mut entry);
        let file = store.log_files().seal_entry(view.head + 1, &entry, StoreFormat::Two).unwrap();
        self.plant(&entry_name(view.head + 1), &file);
    }
}
