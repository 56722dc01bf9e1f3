//! The stores in `fixtures/release-0.2`, which every later release has to open whole. Never change or replace them.
//!
//! `make.rs` makes such stores, and `holds.rs` says what has to be in each. `notes.rs` reads their machines' own files.
//! `FREEZE=DIR` has the test of today's writer leave its stores in `DIR/release-0.2`.

mod holds;
mod make;
mod notes;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::frozen::{contents, copy};
use super::upkeep::FULL;
use crate::base::error::Result;
use crate::config::KeySource;
use crate::format::store::Pin;
use crate::format::{Fields, codec};
use crate::snapshot::Trees;
use crate::store::Store;
use crate::testing::{World, key};

const FOLDER: &str = "release-0.2";

/// The ending of the directory beside a store that has its machine's state.
const STATE: &str = "state";
const STATE_IN_HOME: &str = ".local/state/snapkeep";

struct Fixture {
    name: &'static str,
    make: fn() -> Result<World>,
    assert_holds: fn(&Store) -> Result<()>,
    /// The folder of the notes that its machine keeps of it, if that has a role.
    notes: Option<&'static str>,
}

const FIXTURES: [Fixture; 4] = [
    Fixture {
        name: "single-writer",
        make: make::single_writer,
        assert_holds: holds::single_writer,
        notes: Some("turns"),
    },
    Fixture { name: "append-only", make: make::append_only, assert_holds: holds::append_only, notes: Some("ledgers") },
    Fixture { name: "unclaimed", make: make::unclaimed, assert_holds: holds::unclaimed, notes: None },
    Fixture { name: "projects", make: make::projects, assert_holds: holds::projects, notes: None },
];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(FOLDER)
}

/// The contents, and then the fields of the store, each history, each listing and each record, as they are encoded.
fn listing(store: &Store) -> Result<String> {
    let shown = |fields: &Fields| codec::encode(fields)[1..].escape_ascii().to_string();
    let trees = Trees::open(store)?;
    let state = store.state();
    let mut text = contents(store)?;
    writeln!(text, "\nstore {}", shown(&state.fields)).unwrap();
    for (id, history) in &state.histories {
        writeln!(text, "{id} {}", shown(&history.fields)).unwrap();
        for listing in &history.snapshots {
            writeln!(text, "  {} listing {}", listing.version, shown(&listing.fields)).unwrap();
            writeln!(text, "  {} record {}", listing.version, shown(&trees.record(&listing.id)?.fields)).unwrap();
        }
    }
    Ok(text)
}

fn freeze(fixture: &Fixture, world: &World, dir: &Path) {
    let store = world.store().unwrap();
    let to = dir.join(fixture.name);
    fs::create_dir_all(dir).unwrap();
    copy(&world.store_path(), &to);
    let _ = fs::remove_file(to.join("reserve"));
    fs::write(to.with_extension("txt"), listing(&store).unwrap()).unwrap();
    if store.is_encrypted() {
        fs::write(to.with_extension("key"), "7".repeat(64)).unwrap();
    }
    let Some(notes) = fixture.notes else { return };
    let state = world.path(STATE_IN_HOME);
    let notes = fs::read_dir(state.join(notes)).unwrap().map(|file| file.unwrap().path());
    let notes = notes.filter(|file| file.extension().is_none());
    for file in notes.chain([state.join("machine.key"), Pin::path(&state, store.address())]) {
        let frozen = to.with_extension(STATE).join(file.strip_prefix(&state).unwrap());
        fs::create_dir_all(frozen.parent().unwrap()).unwrap();
        fs::copy(file, frozen).unwrap();
    }
}

#[test]
fn todays_writer_makes_all_that_the_stores_hold() {
    for fixture in &FIXTURES {
        let world = (fixture.make)().unwrap();
        (fixture.assert_holds)(&world.store().unwrap()).unwrap();
        if let Some(dir) = std::env::var_os("FREEZE") {
            freeze(fixture, &world, &Path::new(&dir).join(FOLDER));
        }
    }
}

/// A machine that has never seen the store, with a copy of it.
fn stranger_with(name: &str) -> World {
    let mut world = World::new();
    let frozen = fixtures().join(name);
    copy(&frozen, &world.path("frozen"));
    world.settings.store = Some(world.path("frozen").into());
    world.settings.key = frozen.with_extension("key").exists().then(|| KeySource::Password(key(b'7')));
    world
}

fn expected(name: &str) -> String {
    fs::read_to_string(fixtures().join(name).with_extension("txt")).unwrap()
}

#[test]
fn the_stores_open_whole_and_hold_all_that_they_were_made_for() {
    for Fixture { name, assert_holds, .. } in FIXTURES {
        let world = stranger_with(name);
        let store = world.store().unwrap();
        assert_eq!(listing(&store).unwrap(), expected(name));
        assert!(world.verify().unwrap().is_sound(), "{name}");
        assert_holds(&store).unwrap();
    }
}

#[test]
fn a_store_that_names_a_machine_is_collected_and_added_to_by_that_one_and_collected_by_no_other() {
    for Fixture { name, .. } in FIXTURES.iter().filter(|fixture| fixture.notes.is_some()) {
        let world = stranger_with(name);
        let before = contents(&world.store().unwrap()).unwrap();
        assert_eq!(world.gc(FULL).err().map(|error| error.kind()), Some(crate::ErrorKind::Refused), "{name}");

        let key = fs::read(fixtures().join(name).with_extension(STATE).join("machine.key")).unwrap();
        world.write(Path::new(STATE_IN_HOME).join("machine.key"), key);
        world.gc(FULL).unwrap();
        assert_eq!(contents(&world.store().unwrap()).unwrap(), before);
        world.write("later/notes", "written by a later release");
        world.create("later").unwrap();
        assert!(world.verify().unwrap().is_sound(), "{name}");
    }
}
