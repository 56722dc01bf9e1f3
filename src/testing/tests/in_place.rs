//! The verbs that change a whole store in place, upgrade and key rotation: killed anywhere, and beside other work.

use std::fs;

use super::commits::lengthen_log;
use super::upkeep::{DAY, FULL, NOW, store_calls, with_waste_in};
use crate::ErrorKind;
use crate::base::error::Result;
use crate::config::{KeySource, Stores};
use crate::format::store::{KeyId, StoreFormat};
use crate::maintain::{GcOptions, upgrade};
use crate::ops::rewrite::{RewriteOptions, rewrite};
use crate::ops::rotate::{RotateOptions, rotate};
use crate::os::Op;
use crate::report::{RewriteReport, RotateReport};
use crate::testing::{Image, World, key, noise};

impl World {
    pub fn upgrade(&self, parity: &str) -> Result<u64> {
        self.run(|context| upgrade(&Stores::new(context).main()?, Some(parity.parse()?)))
    }

    /// `keep` has the digit of each [`key`] that stays, besides the one in use.
    pub fn rotate(&self, keep: &[u8], drop: &[KeyId]) -> Result<RotateReport> {
        let keep = keep.iter().map(|digit| KeySource::Password(key(*digit))).collect();
        let options = RotateOptions { keep, drop: drop.iter().map(KeyId::to_string).collect() };
        self.run(|context| rotate(context, &options))
    }

    pub fn rewrite(&self, source: &str, pattern: &str) -> Result<RewriteReport> {
        let options = RewriteOptions { exclude: vec![pattern.to_owned()], dry_run: false };
        self.run(|context| rewrite(context, &source.parse()?, &options, &mut |_| Ok(())))
    }

    /// The same machine, opening the store with another [`key`].
    pub fn with_key(&self, digit: u8) -> Self {
        let mut world = self.other_process();
        world.settings.key = Some(KeySource::Password(key(digit)));
        world
    }
}

fn of_format_1() -> (World, Vec<Image>) {
    with_waste_in(World::of_format(StoreFormat::One))
}

#[test]
fn an_upgrade_that_is_killed_at_any_call_keeps_every_listing_and_the_next_one_finishes() {
    let (world, _) = of_format_1();
    for number in 1..=world.disk.calls_of(|| _ = world.upgrade("2%").unwrap()).len() {
        let (world, saved) = of_format_1();
        let histories = world.store().unwrap().state().histories.clone();
        world.disk.kill_at(number);
        let _ = world.upgrade("2%");
        world.disk.heal();
        world.assert_restores(&saved);

        world.upgrade("2%").unwrap();

        let (store, verified) = (world.store().unwrap(), world.verify().unwrap());
        assert_eq!((store.format(), &store.state().histories), (StoreFormat::Two, &histories), "call {number}");
        assert!(verified.is_sound() && verified.unprotected_files == 0, "call {number}: {verified:?}");
    }
}

#[test]
fn an_upgrade_at_any_point_of_a_create_loses_nothing() {
    let changed = || {
        let (world, mut saved) = of_format_1();
        world.write("app/tiny", "tiny");
        saved.push(world.image("app"));
        (world, saved)
    };
    let (world, _) = changed();
    for number in store_calls(&world, || drop(world.create("app").unwrap())) {
        let (world, saved) = changed();
        let other = world.other_process();
        world.disk.before(move |call| call.number == number, move || _ = other.upgrade("0").unwrap());
        world.create("app").unwrap();
        world.disk.heal();
        assert_eq!(world.versions("app"), ["v2", "v3", "v4"]);
        world.assert_restores(&saved);
        assert!(world.verify().unwrap().is_sound(), "call {number}");
    }
}

#[test]
fn the_numbers_of_format_1_stay_taken_for_three_months_or_until_a_full_gc() {
    for (days, options) in [(2, GcOptions::default()), (0, FULL)] {
        let (world, saved) = of_format_1();
        lengthen_log(&world, 40);
        world.upgrade("0").unwrap();
        world.clock.advance(DAY * 89);
        world.gc(NOW).unwrap();
        assert_eq!(world.entries()[..41], Vec::from_iter(1..=41));

        world.clock.advance(DAY * days);
        world.gc(options).unwrap();

        assert_eq!(world.entries()[..16], Vec::from_iter(26..=41));
        world.assert_restores(&saved);
    }
}

/// An encrypted store with a safety snapshot, the keys 7 and 8, and the key 9, whose id is given.
fn with_three_keys() -> (World, Vec<Image>, KeyId) {
    let (world, saved) = with_waste_in(World::encrypted());
    world.write("app/changing", noise(7, 5000));
    world.restore_in_place("app").unwrap();
    let store = world.store().unwrap();
    store.keys().add(&key(b'8')).unwrap();
    let third = store.keys().add(&key(b'9')).unwrap();
    (world, saved, third)
}

#[test]
fn after_a_rotation_the_old_master_key_opens_no_file_and_undo_still_works() {
    let (world, _, third) = with_three_keys();
    let (old, before) = (world.store().unwrap(), world.store_files(""));
    let refusal = world.rotate(b"8", &[]).unwrap_err();
    assert!(refusal.kind() == ErrorKind::Refused && refusal.to_string().contains(&third.to_string()), "{refusal}");
    assert_eq!(world.store_files(""), before);

    world.rotate(b"8", &[third]).unwrap();

    let unchanged: Vec<String> = world.store_files("").into_iter().filter(|file| before.contains(file)).collect();
    assert_eq!(unchanged, ["config", "config.copy", "reserve"]);
    for number in world.entries() {
        assert!(old.log_files().read_entry(number).unwrap().is_none());
    }
    for (name, pack) in &world.store().unwrap().state().packs {
        assert!(old.pack_rows(name, pack.size, 0).is_err());
    }
    assert_eq!(old.refresh().unwrap_err().kind(), ErrorKind::Key);
    assert_eq!(world.with_key(b'9').store().err().unwrap().kind(), ErrorKind::Key);
    assert_eq!(world.store_files("keys").len(), 4);
    world.with_key(b'8').undo_restore("app").unwrap();
    assert!(fs::read(world.path("app/changing")).unwrap() == noise(7, 5000));
    assert!(world.verify().unwrap().is_sound());
}

#[test]
fn a_rotation_that_is_killed_anywhere_shuts_out_no_kept_key_and_gc_or_another_one_finishes_it() {
    let (world, _, third) = with_three_keys();
    let calls = world.disk.calls_of(|| drop(world.rotate(b"8", &[third]).unwrap()));
    let changes = calls
        .iter()
        .filter(|call| call.path.starts_with(world.store_path()) && matches!(call.op, Op::Rename | Op::Remove));
    for (turn, call) in changes.enumerate() {
        let (world, saved, third) = with_three_keys();
        world.disk.kill_at(call.number);
        let _ = world.rotate(b"8", &[third]);
        world.disk.heal();
        for digit in *b"78" {
            assert_eq!(world.with_key(digit).restored("app", "v2").unwrap(), saved[1], "{call:?}");
        }

        if turn % 2 == 0 {
            world.gc(GcOptions::default()).unwrap();
            let keys = world.store().unwrap().keys().list().unwrap();
            assert_eq!(world.store_files("keys").len(), 2 * keys.len(), "{call:?}");
        }
        world.rotate(b"8", &[third]).unwrap();

        assert_eq!(world.versions("app"), ["v2", "v3", "u1"]);
        assert_eq!(world.store_files("keys").len(), 4, "{call:?}");
        assert!(world.with_key(b'8').verify().unwrap().is_sound(), "{call:?}");
    }
}

#[test]
fn a_create_that_a_rotation_overtakes_at_any_point_is_whole_or_leaves_nothing() {
    let changed = || {
        let (world, mut saved) = with_waste_in(World::encrypted());
        world.write("app/new", noise(7, 5000));
        saved.push(world.image("app"));
        (world, saved)
    };
    let (world, _) = changed();
    for number in store_calls(&world, || drop(world.create("app").unwrap())) {
        let (world, saved) = changed();
        let other = world.other_process();
        world.disk.before(move |call| call.number == number, move || drop(other.rotate(&[], &[]).unwrap()));
        let outcome = world.create("app").map(drop).map_err(|error| error.kind());
        world.disk.heal();
        let is_listed = world.versions("app").len() == 3;
        assert!(
            outcome.is_ok() == is_listed || outcome == Err(ErrorKind::OutcomeUnknown),
            "call {number}: {outcome:?}"
        );
        world.assert_restores(&saved);
        assert!(world.verify().unwrap().is_sound(), "call {number}");
    }
}

#[test]
fn gc_finishes_a_key_removal_that_was_killed() {
    for format in crate::testing::FORMATS {
        let world = World::encrypted_of_format(format);
        let store = world.store().unwrap();
        let spare = store.keys().add(&key(b'8')).unwrap();
        let keys = world.store_path().join("keys");
        world.disk.hook(move |call| {
            if call.op == Op::Remove && call.path.starts_with(&keys) {
                Err(rustix::io::Errno::IO.into())
            } else {
                Ok(())
            }
        });
        assert!(store.keys().remove(spare).is_err());
        world.disk.heal();
        assert_eq!(world.store_files("keys").len(), 4);

        world.gc(FULL).unwrap();

        assert_eq!(world.store_files("keys").len(), 2);
    }
}
