//! The log of format 2 as gc shortens it, and the writers and readers that sleep through that.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::io::Errno;

use super::commits::{is_commit, lengthen_log};
use super::upkeep::{DAY, FULL, with_waste, with_waste_in};
use crate::ErrorKind;
use crate::config::Stores;
use crate::format::store::{Change, State, StoreFormat};
use crate::format::{Field, Fields};
use crate::maintain::GcOptions;
use crate::ops::create::CreateOptions;
use crate::os::{Clock, Op};
use crate::store::Urgency;
use crate::testing::{World, noise};

#[test]
fn gc_leaves_one_entry_and_a_base_however_long_the_log_was() {
    let (world, saved) = with_waste();
    lengthen_log(&world, 1100);

    world.gc(GcOptions::default()).unwrap();

    assert_eq!((world.entries().len(), world.store_files("log").len()), (1, 4));
    assert!(!world.store_path().join("log/000000000").exists());
    assert_eq!(world.neighbour("new").store().unwrap().state(), world.store().unwrap().state());
    world.assert_restores(&saved);
}

#[test]
fn a_writer_that_sleeps_just_before_its_commit_takes_no_number_that_gc_has_freed() {
    let (world, mut saved) = with_waste();
    let other = world.other_process();
    world.write("app/changing", noise(0, 5000));
    saved.extend([world.image("app"), world.image("app")]);
    world.disk.before(is_commit, move || {
        other.create("app").unwrap();
        other.forget("app", "v2").unwrap();
        other.gc(FULL).unwrap();
    });

    let created = world.create("app").unwrap();

    assert_eq!(created.snapshot.listing.version.to_string(), "v5");
    assert_eq!(world.neighbour("new").store().unwrap().state(), world.store().unwrap().state());
    assert_eq!(world.versions("app"), ["v3", "v4", "v5"]);
    world.assert_restores(&saved);
    assert!(world.verify().unwrap().is_sound());
}

#[test]
fn a_writer_whose_entry_counted_before_gc_deleted_it_does_not_commit_twice() {
    let (world, _) = with_waste();
    let other = world.other_process();
    let entry = world.store_path().join("log/000000000/000000000005");
    world.disk.before(move |_| entry.exists(), move || _ = other.gc(FULL).unwrap());

    world.create("app").unwrap();

    assert_eq!(world.versions("app"), ["v2", "v3", "v4"]);
    assert!(world.verify().unwrap().is_sound());
}

#[test]
fn fields_of_a_later_release_are_passed_over_and_outlive_summaries_edits_and_gc() {
    const UNKNOWN: Field<String> = Field::number(900);
    let (world, saved) = with_waste();
    let (source, value) = (world.history_id("app"), "from the future".to_owned());
    let commit = world.store().unwrap().commit(|state| {
        let mut listing = state.snapshots(&source)[0].clone();
        listing.fields.set(&UNKNOWN, &value);
        Ok(vec![
            Change::SetOnStore(UNKNOWN.set_to(&value)),
            Change::SetOnHistory(source.clone(), UNKNOWN.set_to(&value)),
            Change::Relist(source.clone(), listing.id, listing),
        ])
    });
    let id = commit.unwrap().snapshots(&source)[0].id;

    lengthen_log(&world, 101);
    crate::maintain::edit(&world.store().unwrap(), &source, id, |_, said| said.message = "new".to_owned()).unwrap();
    world.gc(FULL).unwrap();

    let state = world.neighbour("new").store().unwrap().state();
    let history = &state.histories[&source];
    let all: [&Fields; 3] = [&state.fields, &history.fields, &history.snapshots[0].fields];
    assert!(all.iter().all(|fields| fields.get(&UNKNOWN) == Some(value.clone())));
    world.assert_restores(&saved);
}

fn needing(field: Field<std::collections::BTreeSet<String>>) -> (World, Vec<crate::testing::Image>) {
    let (world, saved) = with_waste();
    let change = Change::SetOnStore(field.set_to(&["teleport".to_owned()].into()));
    world.store().unwrap().commit(|_| Ok(vec![change.clone()])).unwrap();
    (world, saved)
}

#[test]
fn a_feature_that_is_needed_to_write_stops_every_change_and_no_reader() {
    let (world, saved) = needing(State::NEEDED_TO_WRITE);
    let before = world.store_files("");
    let refusals = [
        world.create("app").err(),
        world.forget("app", "v2").err(),
        world.gc(FULL).err(),
        world.repair(None).err(),
        world.upgrade("2%").err(),
    ];
    for error in refusals.map(Option::unwrap) {
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("teleport"), "{error}");
    }
    assert_eq!(world.store_files(""), before);
    world.assert_restores(&saved);
    assert!(world.verify().unwrap().is_sound());
}

#[test]
fn a_feature_that_is_needed_to_read_stops_readers_by_name() {
    let error = needing(State::NEEDED_TO_READ).0.store().err().unwrap();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("teleport"), "{error}");
}

fn listed_for_a_create(world: &World) -> Vec<String> {
    let state = world.run(|context| Ok(Stores::for_one_create(context).main()?.state())).unwrap();
    state.all_snapshots().map(|(_, listing)| listing.version.to_string()).collect()
}

#[test]
fn a_create_goes_by_a_digest_only_while_the_log_has_just_grown_since() {
    let (world, _) = with_waste();
    let named = CreateOptions { name: Some("kept".parse().unwrap()), ..CreateOptions::default() };
    world.create_with("app", &named).unwrap();
    let store = world.store_path();
    let copy =
        |from: &Path, to: &Path| assert!(Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
    copy(&store, &world.path("earlier"));
    world.create("app").unwrap();
    assert_eq!(listed_for_a_create(&world), ["v4", "v5"]);
    assert_eq!(world.create_with("app", &named).err().unwrap().kind(), ErrorKind::Conflict);

    world.forget("app", "v5").unwrap();
    assert_eq!(listed_for_a_create(&world), ["v2", "v3", "v4"]);

    // The store is put back, and another machine takes it just as far by another way.
    world.create("app").unwrap();
    fs::remove_dir_all(&store).unwrap();
    copy(&world.path("earlier"), &store);
    fs::remove_dir_all(world.path(".local/state/snapkeep/pins")).unwrap();
    lengthen_log(&world.neighbour("other"), 8);
    assert_eq!(listed_for_a_create(&world), ["v2", "v3", "v4"]);
}

#[test]
fn a_summary_that_a_create_writes_has_every_snapshot_although_it_went_by_a_digest() {
    let (world, _) = with_waste();
    lengthen_log(&world, 97);
    for _ in 0..4 {
        world.create("app").unwrap();
    }
    assert_eq!(listed_for_a_create(&world), ["v6", "v7"]);
    assert_eq!(world.neighbour("new").store().unwrap().state().all_snapshots().count(), 6);
}

#[test]
fn an_entry_that_a_sync_tool_brings_too_late_stops_gc_although_its_version_was_given_again() {
    for forgets_the_other in [false, true] {
        let (world, _) = with_waste();
        let mut offline = world.neighbour("here");
        let synced = world.path("synced");
        assert!(Command::new("cp").arg("-a").args([&world.store_path(), &synced]).status().unwrap().success());
        offline.settings.store = Some(synced.clone().into());
        world.write("app/only-copy", noise(5, 5000));
        let only = world.image("app");
        let before = offline.store_files("");
        offline.create("app").unwrap();
        fs::remove_file(world.path("app/only-copy")).unwrap();
        lengthen_log(&world, 8);
        world.gc(FULL).unwrap();
        for file in offline.store_files("").iter().filter(|file| !before.contains(file)) {
            world.write(world.store_path().join(file), fs::read(synced.join(file)).unwrap());
        }
        world.clock.advance(DAY);
        world.create("app").unwrap();
        if forgets_the_other {
            world.forget("app", "v4").unwrap();
        }

        assert_eq!(world.gc(FULL).unwrap_err().kind(), ErrorKind::Damaged);

        world.repair(None).unwrap();
        world.gc(FULL).unwrap();
        assert!(world.all_restored().contains(&only));
    }
}

/// Runs a gc that retires packs and cannot delete them.
fn leave_retired_packs(world: &World) {
    let packs = world.store_path().join("packs");
    world.disk.hook(move |call| {
        if call.op == Op::Remove && call.path.starts_with(&packs) { Err(Errno::IO.into()) } else { Ok(()) }
    });
    world.gc(FULL).unwrap_err();
    world.disk.heal();
}

#[test]
fn the_void_entries_and_retired_packs_that_killed_runs_of_gc_leave_are_no_conflict() {
    for retires_first in [false, true] {
        let (world, _) = with_waste();
        if retires_first {
            leave_retired_packs(&world);
        }
        world.store().unwrap().raise_floor(Urgency::Now).unwrap();
        if !retires_first {
            leave_retired_packs(&world);
        }
        world.gc(FULL).unwrap();
    }
}

#[test]
fn gc_shortens_the_log_only_once_the_packs_that_a_killed_gc_retired_are_deleted() {
    let (world, saved) = with_waste();
    leave_retired_packs(&world);
    lengthen_log(&world, 40);
    let floor = || world.store().unwrap().state().floor();

    world.gc(GcOptions::default()).unwrap();
    assert_eq!(floor(), 0);

    world.clock.advance(2 * DAY);
    world.gc(GcOptions::default()).unwrap();
    assert!(floor() > 0);
    world.assert_restores(&saved);
}

#[test]
fn an_overlong_log_waits_for_no_retired_pack() {
    let (world, _) = with_waste();
    leave_retired_packs(&world);
    lengthen_log(&world, 300);

    world.gc(GcOptions::default()).unwrap();

    assert_eq!(world.entries().len(), 1);
}

#[test]
fn a_full_gc_shortens_the_log_although_another_gc_is_killed_beside_it() {
    let (world, _) = with_waste();
    let other = world.other_process();
    let packs = world.store_path().join("packs");
    world.write("app/brief", noise(7, 5000));
    world.disk.before(
        move |call| call.op == Op::Remove && call.path.starts_with(&packs),
        move || {
            other.create("app").unwrap();
            other.forget("app", "v4").unwrap();
            leave_retired_packs(&other);
        },
    );

    world.gc(FULL).unwrap();

    assert_eq!(world.entries().len(), 1);
}

#[test]
fn a_lost_last_commit_is_salvaged_although_the_floor_has_been_raised_since() {
    let (world, mut saved) = with_waste_in(World::of_format(StoreFormat::One));
    world.write("app/only-copy", noise(5, 5000));
    world.create("app").unwrap();
    saved.push(world.image("app"));
    world.lose_entry(*world.entries().last().unwrap());
    world.forgetful().upgrade("0").unwrap();

    world.repair(None).unwrap();

    assert_eq!(world.all_restored(), saved[1..]);
}

#[test]
fn the_packs_that_a_killed_gc_left_below_the_floor_bring_back_nothing_that_a_rewrite_took_out() {
    for days_ahead in [0, 3000] {
        let world = World::new();
        let today = world.clock.now();
        world.write("app/secret", noise(1, 3000));
        world.clock.advance(DAY * days_ahead);
        world.create("app").unwrap();
        world.clock.set(today);
        world.rewrite("app", "secret").unwrap();
        leave_retired_packs(&world);
        world.store().unwrap().raise_floor(Urgency::Now).unwrap();

        world.repair(None).unwrap();

        assert_eq!(world.versions("app"), ["v1"]);
    }
}
