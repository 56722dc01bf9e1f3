//! Each file of a store, damaged in each way: what verify says, what still restores, and what repair brings back.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::error::Result;
use crate::config::Stores;
use crate::format::store::{Listing, StoreFormat, Version};
use crate::maintain::{Repaired, Share, forgotten, repair};
use crate::os::{Clock, Op};
use crate::store::{Store, Urgency};
use crate::testing::tests::upkeep::{DAY, FULL, with_waste_in};
use crate::testing::{FORMATS, Image, World, noise};
use crate::transfer::send;

#[derive(Clone, Copy, Debug)]
enum Harm {
    Flip,
    Truncate,
    Empty,
    Swap,
    Delete,
    BadSector,
}

impl Harm {
    /// `other` is the file whose bytes a swap puts in its place.
    fn do_to(self, world: &World, file: &Path, other: &Path) {
        let mut bytes = fs::read(file).unwrap();
        let middle = bytes.len() / 2;
        match self {
            Self::Flip => bytes[middle] ^= 1,
            Self::Truncate => bytes.truncate(middle),
            Self::Empty => bytes.clear(),
            Self::Swap => bytes = fs::read(other).unwrap(),
            Self::Delete => return fs::remove_file(file).unwrap(),
            Self::BadSector => {
                let (bad, is_there) = (file.to_owned(), AtomicBool::new(true));
                return world.disk.hook(move |call| {
                    is_there.fetch_and(call.op != Op::Remove || call.path != bad, Ordering::Relaxed);
                    let fails = call.op == Op::Read && call.path == bad && is_there.load(Ordering::Relaxed);
                    if fails { Err(rustix::io::Errno::IO.into()) } else { Ok(()) }
                });
            }
        }
        fs::write(file, bytes).unwrap();
    }
}

impl World {
    pub fn repair(&self, other: Option<&Store>) -> Result<Repaired> {
        self.run(|context| repair(&Stores::new(context).main()?, other.cloned().as_slice(), Share::ALL))
    }

    /// The same host after it has lost its cache and its pins.
    pub fn forgetful(&self) -> &Self {
        [".cache", ".local/state/snapkeep/pins"].iter().for_each(|dir| drop(fs::remove_dir_all(self.path(dir))));
        self
    }

    /// What every listed snapshot of `app` restores as, whether or not it has a version.
    pub fn all_restored(&self) -> Vec<Image> {
        let state = self.store().unwrap().state();
        let listed = state.snapshots(&self.history_id("app")).iter().filter(|one| !one.version.is_safety());
        listed.map(|one| self.restored("app", &one.id.to_string()).unwrap()).collect()
    }
}

/// An encrypted store with three snapshots, and a copy of it.
pub(super) fn saved_twice(format: StoreFormat) -> (World, Vec<Image>, World) {
    let (world, copy, mut saved) = (World::encrypted_of_format(format), World::new(), Vec::new());
    for night in 0..3 {
        world.write(format!("app/deep/er/{night}"), noise(night, 3000));
        world.write("app/growing", noise(8, 3000 + 100 * night as usize));
        world.create("app").unwrap();
        saved.push(world.image("app"));
    }
    world.run(|context| send(&Stores::new(context).main()?, &copy.store()?, &world.history_id("app"), None)).unwrap();
    (world, saved, copy)
}

#[test]
fn any_harm_to_any_file_of_format_1_is_named_spares_the_other_snapshots_and_is_mended() {
    harm_each_file(StoreFormat::One);
}

#[test]
fn any_harm_to_any_file_of_format_2_is_named_spares_the_other_snapshots_and_is_mended() {
    harm_each_file(StoreFormat::Two);
}

fn harm_each_file(format: StoreFormat) {
    let files_of =
        |world: &World| -> Vec<String> { world.store_files("").into_iter().filter(|name| name != "reserve").collect() };
    let count = files_of(&saved_twice(format).0).len();
    for (at, harm) in (0..count).flat_map(|at| {
        [Harm::Flip, Harm::Truncate, Harm::Empty, Harm::Swap, Harm::Delete, Harm::BadSector].map(|harm| (at, harm))
    }) {
        let (world, saved, copy) = saved_twice(format);
        let files = files_of(&world);
        let (file, store) = (&files[at], world.store_path());
        // The next but one is never a file's own twin.
        harm.do_to(&world, &store.join(file), &store.join(&files[(at + 2) % count]));
        let case = format!("{harm:?} {file}");
        let is_deleted = matches!(harm, Harm::Delete);
        let is_lost_head = is_deleted && file.ends_with("0003") && format == StoreFormat::One;
        let is_only_protection = file.starts_with("parity") || (file.starts_with("log") && file.ends_with(".copy"));
        if is_lost_head {
            assert_eq!(world.store().err().unwrap().kind(), crate::ErrorKind::StoreChanged);
        }

        let verified = world.forgetful().verify().unwrap();

        if is_deleted && is_only_protection {
            assert_eq!((verified.is_sound(), verified.unprotected_files), (true, 1), "{case}");
        } else {
            let is_named = verified.damaged_files.iter().any(|damaged| damaged.file == *file);
            assert!(is_lost_head || is_named, "{case}: {verified:?}");
        }
        let hit: BTreeSet<String> = verified.affected.iter().map(|one| one.selector.clone()).collect();
        for version in world.versions("app") {
            let expected = (!hit.contains(&version)).then(|| saved[version[1..].parse::<usize>().unwrap() - 1].clone());
            assert_eq!(world.restored("app", &version).ok(), expected, "{case}: {version}");
        }
        assert!(world.repair(Some(&copy.store().unwrap())).unwrap().affected.is_empty(), "{case}");
        let verified = world.forgetful().verify().unwrap();
        assert!(verified.is_sound() && verified.unprotected_files == 0, "{case}: {verified:?}");
        world.gc(FULL).unwrap();
        assert!(world.forgetful().verify().unwrap().is_sound(), "{case}");
        assert_eq!(world.all_restored(), saved, "{case}");
        assert_eq!(world.versions("app"), ["v1", "v2", "v3"], "{case}");
        assert_eq!(world.create("app").unwrap().snapshot.listing.version, Version::Saved(4), "{case}");
    }
}

#[test]
fn gc_deletes_nothing_while_a_tree_or_an_entry_cannot_be_read() {
    for folder in ["log", "packs"] {
        let (world, _) = with_waste_in(World::of_format(StoreFormat::One));
        let (files, store) = (world.store_files(folder), world.store_path());
        let size = |file: &&String| store.join(file).metadata().unwrap().len();
        // The last snapshot's trees are in the smaller of its two packs.
        let file = files.iter().filter(|file| file.contains("/2-") || file.ends_with("0002")).min_by_key(size).unwrap();
        let mut bytes = fs::read(store.join(file)).unwrap();
        bytes[40] ^= 1;
        fs::write(store.join(file), bytes).unwrap();
        let before = world.store_files("");

        assert_eq!(world.gc(FULL).unwrap_err().kind(), crate::ErrorKind::Damaged);

        assert_eq!(world.store_files(""), before);
    }
}

#[test]
fn when_the_entries_of_a_repack_are_lost_a_new_client_deletes_nothing_and_repair_finds_the_data() {
    let (world, saved) = with_waste_in(World::of_format(StoreFormat::One));
    let entries = world.store_files("log");
    world.gc(FULL).unwrap();
    let lost = world.store_files("log").split_off(entries.len());
    lost.iter().for_each(|entry| fs::remove_file(world.store_path().join(entry)).unwrap());
    let before = world.store_files("");

    assert!(world.forgetful().gc(FULL).is_err());
    assert_eq!(world.store_files(""), before);

    assert!(world.repair(None).unwrap().salvaged.is_empty());
    world.gc(FULL).unwrap();
    assert_eq!(world.all_restored(), saved[1..]);
    assert!(world.verify().unwrap().is_sound());
}

fn largest_pack(world: &World) -> std::path::PathBuf {
    let packs = world.store_files("packs").into_iter().map(|pack| world.store_path().join(pack));
    packs.max_by_key(|pack| pack.metadata().unwrap().len()).unwrap()
}

#[test]
fn a_safety_snapshot_does_not_rest_on_damage() {
    for harm in [Harm::Flip, Harm::Delete, Harm::BadSector] {
        let world = World::new();
        world.write("old/small", "small");
        world.create("old").unwrap();
        world.write("app/only-copy", noise(1, 100_000));
        world.create("app").unwrap();
        harm.do_to(&world, &largest_pack(&world), Path::new(""));

        world.restore_into("old", "app", &Default::default()).unwrap();
        assert!(!world.path("app/only-copy").exists());
        world.undo_restore("app").unwrap();

        assert!(fs::read(world.path("app/only-copy")).unwrap() == noise(1, 100_000), "{harm:?}");
    }
}

#[test]
fn before_any_repair_a_snapshot_restores_from_the_packs_of_a_lost_entry() {
    let (world, saved, _) = saved_twice(StoreFormat::Two);
    world.lose_entry(1);

    assert_eq!(world.restored("app", "v3").unwrap(), saved[2]);
    assert!(world.told().contains("log entry 1 in"));
}

#[test]
fn a_snapshot_that_has_lost_its_entry_and_a_block_is_salvaged_for_what_is_left() {
    for harm in [Harm::Flip, Harm::Delete] {
        let world = World::of_format(StoreFormat::One);
        (0..5).for_each(|file| world.write(format!("app/{file}"), noise(file, 2 << 20)));
        world.create("app").unwrap();
        Harm::Flip.do_to(&world, &largest_pack(&world), Path::new(""));
        harm.do_to(&world, &world.store_path().join(crate::format::store::log::entry_name(1)), Path::new(""));

        let repaired = world.forgetful().repair(None).unwrap();

        assert_eq!((repaired.salvaged.len(), repaired.affected.len()), (1, 1), "{harm:?}");
        assert!((1..5).contains(&repaired.affected[0].path_count), "{repaired:?}");
        assert_eq!(world.gc(FULL).unwrap_err().kind(), crate::ErrorKind::Damaged);
    }
}

#[test]
fn with_the_whole_log_and_index_gone_every_snapshot_is_salvaged() {
    for format in FORMATS {
        let (world, saved, _) = saved_twice(format);
        ["log", "index"].iter().for_each(|folder| fs::remove_dir_all(world.store_path().join(folder)).unwrap());
        assert!(world.forgetful().gc(FULL).is_err());

        assert_eq!(world.repair(None).unwrap().salvaged.len(), 3);

        world.gc(FULL).unwrap();
        assert_eq!(BTreeSet::from_iter(world.all_restored()), BTreeSet::from_iter(saved));
        assert_eq!(world.create("app").unwrap().snapshot.listing.version, Version::Saved(4));
    }
}

#[test]
fn with_its_base_gone_a_shortened_log_gets_its_snapshots_back_and_their_versions_from_a_copy() {
    let (world, saved, copy) = saved_twice(StoreFormat::Two);
    world.gc(FULL).unwrap();
    for base in world.store_files("log").iter().filter(|name| name.contains(".base")) {
        fs::remove_file(world.store_path().join(base)).unwrap();
    }
    let before = world.store_files("");
    assert_eq!(world.gc(FULL).unwrap_err().kind(), crate::ErrorKind::Damaged);
    assert_eq!(world.store_files(""), before);

    assert_eq!(world.repair(None).unwrap().salvaged.len(), 3);
    assert_eq!(world.versions("app"), ["salvaged"; 3]);
    world.repair(Some(&copy.store().unwrap())).unwrap();

    world.gc(FULL).unwrap();
    assert_eq!(world.versions("app"), ["v1", "v2", "v3"]);
    world.assert_restores(&saved);
    assert!(world.verify().unwrap().is_sound());
}

#[test]
fn a_snapshot_that_has_lost_its_entry_and_all_its_files_comes_back_from_a_copy_and_a_forgotten_one_does_not() {
    for format in FORMATS {
        let (world, saved, copy) = saved_twice(format);
        world.forget("app", "v1").unwrap();
        world.lose_entry(2);
        for file in world.store_files("").iter().filter(|name| name.contains("/1-")) {
            fs::remove_file(world.store_path().join(file)).unwrap();
        }

        assert!(world.repair(Some(&copy.store().unwrap())).unwrap().affected.is_empty());

        assert_eq!(world.versions("app"), ["v2", "v3"]);
        world.assert_restores(&saved);
    }
}

#[test]
fn repair_brings_back_no_snapshot_that_was_forgotten_before_the_log_was_shortened() {
    let (world, _) = with_waste_in(World::new());
    world.run(|context| Stores::new(context).main()?.raise_floor(Urgency::Now)).unwrap();
    world.store().unwrap().delete_void_log_files(crate::store::EntriesOfFormat1::Delete).unwrap();
    world.create("app").unwrap();
    world.create("app").unwrap();
    world.lose_entry(6);

    world.repair(None).unwrap();

    assert_eq!(world.versions("app"), ["v2", "v3", "v5", "salvaged"]);
}

#[test]
fn a_store_that_has_lost_both_copies_of_its_config_gets_them_again_without_any_help() {
    for format in FORMATS {
        for world in [World::of_format(format), World::encrypted_of_format(format)] {
            let (world, saved) = with_waste_in(world);
            let config = fs::read(world.store_path().join("config")).unwrap();
            fs::remove_file(world.store_path().join("config")).unwrap();
            world.write(world.store_path().join("config.copy"), "rubbish");
            assert_eq!(world.forgetful().store().err().unwrap().kind(), crate::ErrorKind::Damaged);

            let report = world.run(|context| crate::ops::upkeep::repair(context, &Default::default())).unwrap();

            assert_eq!(report.damaged_files[0].file, "config");
            assert_eq!(fs::read(world.store_path().join("config.copy")).unwrap(), config);
            world.assert_restores(&saved);
        }
    }
}

#[test]
fn with_the_only_entry_above_its_base_gone_a_log_keeps_its_snapshots_and_stops_writers_until_a_repair() {
    for format in FORMATS {
        let (world, saved) = with_waste_in(World::of_format(format));
        // An upgraded store keeps some old entries below its base.
        world.upgrade("0").unwrap();
        world.gc(FULL).unwrap();
        world.lose_entry(*world.entries().last().unwrap());

        assert_eq!(world.forgetful().versions("app"), ["v2", "v3"]);
        assert_eq!(world.create("app").err().unwrap().kind(), crate::ErrorKind::Damaged);
        assert_eq!(world.gc(FULL).unwrap_err().kind(), crate::ErrorKind::Damaged);

        assert!(world.repair(None).unwrap().salvaged.is_empty());
        world.gc(FULL).unwrap();
        assert_eq!(world.forgetful().versions("app"), ["v2", "v3"]);
        world.assert_restores(&saved);
        assert!(world.verify().unwrap().is_sound());
    }
}

/// v1 and v2 of `app` have lost `secret` to a rewrite. v2 is dated years ahead.
fn rewritten_with_a_date_ahead() -> World {
    let world = World::new();
    world.write("app/secret", noise(1, 3000));
    world.write("app/other", "other");
    world.create("app").unwrap();
    let today = world.clock.now();
    world.clock.advance(DAY * 3000);
    world.create("app").unwrap();
    world.clock.set(today);
    world.rewrite("app", "secret").unwrap();
    world.clock.advance(DAY);
    world
}

fn forgotten_count(world: &World) -> usize {
    world.run(|context| forgotten(&Stores::new(context).main()?)).unwrap().all_snapshots().count()
}

#[test]
fn a_snapshot_that_was_dated_ahead_at_a_rewrite_does_not_make_later_ones_count_as_earlier() {
    let world = rewritten_with_a_date_ahead();
    world.create("app").unwrap();
    let entry = *world.entries().last().unwrap();
    world.create("app").unwrap();
    world.forget("app", "v4").unwrap();
    assert_eq!(forgotten_count(&world), 1);

    world.lose_entry(entry);
    world.repair(None).unwrap();

    assert!(world.all_restored().contains(&world.image("app")));
}

#[test]
fn what_a_rewrite_took_out_of_a_snapshot_that_is_dated_ahead_cannot_be_unforgotten() {
    let world = rewritten_with_a_date_ahead();
    let state = world.store().unwrap().state();
    assert!(state.all_snapshots().all(|(_, listing)| listing.fields.has(&Listing::TAKEN_OUT)));
    world.store().unwrap().raise_floor(Urgency::Now).unwrap();
    assert_eq!(forgotten_count(&world), 0);
    world.forget("app", "v2").unwrap();
    assert_eq!(forgotten_count(&world), 1);
}
