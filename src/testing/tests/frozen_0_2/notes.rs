//! What a trusted machine and a single writer had in their state directories still counts.
//!
//! Those files are named after the store's address. So each store is put in memory, under the address that it had.

use std::fs;

use super::{STATE, fixtures};
use crate::base::error::{ErrorKind, Result};
use crate::format::store::{LogFile, Pin};
use crate::os::System;
use crate::store::{Location, Role, Store, Urgency};
use crate::testing::memory::{Memory, location_in_memory};
use crate::testing::tests::frozen::copy;
use crate::testing::{World, key};

/// The frozen store as its own machine sees it, with a copy of that machine's state in the home of `world`.
fn location(world: &World, name: &str) -> Location {
    let state_dir = world.path("state");
    copy(&fixtures().join(name).with_extension(STATE), &state_dir);
    let pin = fs::read_dir(state_dir.join("pins")).unwrap().next().unwrap().unwrap().path();
    let Pin { address, .. } = serde_json::from_slice(&fs::read(pin).unwrap()).unwrap();
    let location = Location {
        address,
        system: world.system(),
        state_dir,
        cache_dir: world.path("cache"),
        ..location_in_memory(Memory::new(), System::real())
    };
    let store = fixtures().join(name);
    for file in walkdir::WalkDir::new(&store).into_iter().flatten().filter(|file| file.file_type().is_file()) {
        let name = file.path().strip_prefix(&store).unwrap().to_str().unwrap();
        let _ = location.backend.create(name, &fs::read(file.path()).unwrap()).unwrap();
    }
    location
}

fn open(location: &Location) -> Result<Store> {
    location.open(&|| Ok(key(b'7')))
}

/// How many of the listed snapshots arrived after 1970.
fn known_arrivals(store: &Store) -> usize {
    let view = store.log();
    let arrivals = view.arrivals.unwrap();
    view.state.all_snapshots().filter(|(id, listing)| arrivals[&((*id).clone(), listing.version)].seconds > 0).count()
}

#[test]
fn the_trusted_machine_goes_by_its_ledger_and_without_that_finds_its_signatures_good() {
    let world = World::new();
    let location = location(&world, "append-only");
    let by_ledger = open(&location).unwrap();
    assert_eq!(by_ledger.role(), Role::Trusted);
    // In memory all files are from 1970, so only the ledger knows when the last snapshots came.
    assert_eq!(known_arrivals(&by_ledger), 3);

    fs::remove_dir_all(location.state_dir.join("ledgers")).unwrap();
    let by_log = open(&location).unwrap();
    assert_eq!((by_log.role(), by_log.state()), (Role::Trusted, by_ledger.state()));
    assert_eq!(known_arrivals(&by_log), 1);
}

#[test]
fn the_single_writer_knows_its_store_and_notices_an_entry_that_it_did_not_send() {
    let world = World::new();
    let location = location(&world, "single-writer");
    let store = open(&location).unwrap();
    assert_eq!(store.role(), Role::SingleWriter);
    store.check_may_add().unwrap();

    let clone = World::new();
    let by_clone = Location { backend: location.backend.clone(), ..self::location(&clone, "single-writer") };
    open(&by_clone).unwrap().raise_floor(Urgency::Now).unwrap();
    assert_eq!(open(&location).unwrap().check_may_add().unwrap_err().kind(), ErrorKind::Refused);
}

#[test]
fn the_pin_shows_a_store_that_has_lost_its_last_entry() {
    let world = World::new();
    let location = location(&world, "single-writer");
    let head = LogFile::entry(open(&Location { is_pinned: false, ..location.clone() }).unwrap().log().head);
    for file in [head, head.copy()] {
        location.backend.delete(&file.path()).unwrap();
    }
    assert_eq!(open(&location).err().map(|error| error.kind()), Some(ErrorKind::StoreChanged));
}
