//! Retention and gc: over many nights, beside other processes, and cut short.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::io::Errno;

use super::commits::is_commit;
use crate::base::error::Result;
use crate::base::threads::lock;
use crate::config::Stores;
use crate::maintain::{Collected, Depth, GcOptions, Verified, apply_retention, forget, gc, gc_if_worthwhile, verify};
use crate::os::{Clock, Op};
use crate::snapshot::KeepCounts;
use crate::testing::{DiskCall, Image, Seeded, World, noise, prose};
use crate::transfer::send;

pub(super) const DAY: Duration = Duration::from_secs(86_400);
pub(super) const NOW: GcOptions = GcOptions { now: true, full: false, dry_run: false };
pub(super) const FULL: GcOptions = GcOptions { full: true, ..NOW };

impl World {
    pub fn gc(&self, options: GcOptions) -> Result<Collected> {
        self.run(|context| gc(&Stores::new(context).main()?, options))
    }

    pub fn verify(&self) -> Result<Verified> {
        self.run(|context| verify(&Stores::new(context).main()?, None, Depth::Everything))
    }

    pub fn forget(&self, source: &str, version: &str) -> Result<()> {
        self.run(|context| {
            let choose = |all: &[crate::format::store::Listing]| {
                all.iter().filter(|one| one.version.to_string() == version).cloned().collect()
            };
            forget(&Stores::new(context).main()?, &self.history_id(source), choose).map(drop)
        })
    }

    /// A night of the job for `app`. Returns what was saved.
    fn night(&self, counts: KeepCounts) -> Image {
        self.create("app").unwrap();
        let upkeep = self.run(|context| {
            let store = Stores::new(context).main()?;
            apply_retention(&store, &self.history_id("app"), Some(&counts.try_into()?), context.zone.get())?;
            gc_if_worthwhile(&store)
        });
        upkeep.unwrap();
        self.clock.advance(DAY);
        self.image("app")
    }

    /// Every listed version of `app` restores as `saved` has it, from v1 on.
    #[track_caller]
    pub fn assert_restores(&self, saved: &[Image]) {
        for version in self.versions("app") {
            assert_eq!(
                self.restored("app", &version).unwrap(),
                saved[version[1..].parse::<usize>().unwrap() - 1],
                "{version}"
            );
        }
    }
}

/// Three versions of `app`, of which the first is forgotten: some of it is dead, some needed, and some a base.
pub(super) fn with_waste() -> (World, Vec<Image>) {
    with_waste_in(World::new())
}

pub(super) fn with_waste_in(world: World) -> (World, Vec<Image>) {
    let mut saved = Vec::new();
    world.write("app/steady", noise(9, 2000));
    for night in 0..3 {
        world.write("app/changing", noise(night, 5000));
        world.write("app/growing", noise(8, 3000 + 100 * night as usize));
        world.create("app").unwrap();
        saved.push(world.image("app"));
    }
    world.forget("app", "v1").unwrap();
    (world, saved)
}

#[test]
fn after_400_nights_every_kept_snapshot_restores_and_the_store_is_near_a_fresh_one() {
    let (world, random) = (World::new(), Seeded::new(1));
    let mut files: Vec<Vec<u8>> = (0..12).map(|seed| noise(seed, 60_000)).collect();
    let night = |night: u64| {
        files[random.below(6)].extend(prose(night, 2000));
        let (file, at) = (6 + random.below(5), random.below(50_000));
        files[file][at..at + 4000].copy_from_slice(&noise(1000 + night, 4000));
        files[11] = noise(2000 + night, 30_000);
        files.iter().enumerate().for_each(|(number, bytes)| world.write(format!("app/{number}"), bytes));
        world.night(KeepCounts { daily: 7, weekly: 4, monthly: 12, ..KeepCounts::default() })
    };
    let saved: Vec<Image> = (0..400).map(night).collect();

    assert!((17..=23).contains(&world.versions("app").len()));
    world.assert_restores(&saved);
    let (store, other) = (world.store().unwrap(), World::new());
    let fresh = other.store().unwrap();
    send(&store, &fresh, &world.history_id("app"), None).unwrap();
    let (aged, fresh) = (store.space_used().unwrap(), fresh.space_used().unwrap());
    println!("{aged} bytes, against {fresh} in a fresh store");
    assert!(aged * 100 <= fresh * 125, "{aged} against {fresh}");
}

#[test]
fn the_last_snapshot_before_a_wipe_outlives_any_policy() {
    let (world, policy) = (World::new(), KeepCounts { last: 2, ..KeepCounts::default() });
    for size in [1000, 1000, 1000, 400, 410, 420, 900, 1000, 1000, 1000] {
        world.write("app/state", noise(1, size));
        world.night(policy);
    }
    let kept = world.versions("app");
    assert!(kept[0] == "v3" && kept.len() <= 4, "{kept:?}");
}

#[test]
fn of_many_shrinks_only_the_last_three_and_the_largest_are_remembered() {
    let (world, policy) = (World::new(), KeepCounts { last: 1, ..KeepCounts::default() });
    for size in [2000, 10, 9000, 10].into_iter().chain([2000, 10].repeat(8)) {
        world.write("app/state", noise(1, size));
        world.night(policy);
    }
    let state = world.store().unwrap().state();
    let large = state.all_snapshots().filter(|(_, listing)| listing.bytes > 10);
    assert_eq!(large.map(|(_, listing)| listing.version.to_string()).collect::<Vec<_>>(), ["v3", "v15", "v17", "v19"]);
    assert!(world.versions("app").len() <= 8);
}

#[test]
fn within_counts_back_from_the_newest_snapshot_that_is_not_dated_ahead() {
    let world = World::new();
    let policy = KeepCounts { within: Some("48h".parse().unwrap()), ..KeepCounts::default() };
    world.write("app/state", "state");
    for _ in 0..5 {
        world.night(policy);
    }
    assert_eq!(world.versions("app"), ["v3", "v4", "v5"]);

    world.clock.advance(DAY * 100);
    let today = world.clock.now();
    world.clock.advance(DAY / 2);
    world.create("app").unwrap();
    world.clock.set(today);
    let retain = |context: &crate::config::Context| {
        apply_retention(
            &Stores::new(context).main()?,
            &world.history_id("app"),
            Some(&policy.try_into()?),
            context.zone.get(),
        )
    };
    world.run(retain).unwrap();
    assert_eq!(world.versions("app"), ["v3", "v4", "v5", "v6"]);
}

#[test]
fn neither_a_date_years_ahead_nor_months_of_silence_ages_out_good_snapshots() {
    let (world, policy) = (World::new(), KeepCounts { daily: 3, ..KeepCounts::default() });
    world.write("app/state", "state");
    world.night(policy);
    let today = world.clock.now();
    world.clock.advance(DAY * 3000);
    world.night(policy);
    world.clock.set(today);
    world.night(policy);
    world.clock.advance(DAY * 200);
    world.night(policy);
    assert_eq!(world.versions("app"), ["v1", "v2", "v3", "v4"]);
}

#[test]
fn only_the_last_ten_safety_snapshots_stay() {
    let world = World::new();
    world.write("app/state", "state");
    world.create("app").unwrap();
    for round in 0..12 {
        world.write("app/state", noise(round, 5));
        world.restore_in_place("app").unwrap();
    }
    world.night(KeepCounts { last: 5, ..KeepCounts::default() });
    assert_eq!(world.versions("app").join(" "), "v1 u3 u4 u5 u6 u7 u8 u9 u10 u11 u12 v2");
}

/// The numbers of the calls of `work` that involve the store.
pub(super) fn store_calls(world: &World, work: impl FnOnce()) -> Vec<usize> {
    let matters = |call: &&DiskCall| {
        call.path.starts_with(world.store_path()) && matches!(call.op, Op::Read | Op::Rename | Op::Remove)
    };
    world.disk.calls_of(work).iter().filter(matters).map(|call| call.number).collect()
}

#[test]
fn a_gc_that_is_killed_anywhere_loses_nothing_and_the_next_one_finishes() {
    let (world, _) = with_waste();
    for number in store_calls(&world, || _ = world.gc(FULL).unwrap()) {
        let (world, saved) = with_waste();
        world.disk.kill_at(number);
        let _ = world.gc(FULL);
        world.disk.heal();
        world.assert_restores(&saved);
        assert_eq!(world.gc(FULL).unwrap().waste_bytes, 0);
        assert!(world.verify().unwrap().is_sound(), "call {number}");
    }
}

#[test]
fn gc_at_any_point_of_a_create_a_restore_or_another_gc_loses_nothing() {
    type Work = fn(&World, &mut Vec<Image>);
    let works: [Work; 3] = [
        |world, saved| {
            // It returns to what was forgotten, and is about to be collected.
            world.write("app/changing", noise(0, 5000));
            world.create("app").unwrap();
            saved.push(world.image("app"));
        },
        |world, saved| assert_eq!(world.restored("app", "v3").unwrap(), saved[2]),
        |world, _| _ = world.gc(FULL).unwrap(),
    ];
    for work in works {
        let (world, mut saved) = with_waste();
        for number in store_calls(&world, || work(&world, &mut saved)) {
            let (world, mut saved) = with_waste();
            let other = world.neighbour("collector");
            world.disk.before(move |call| call.number == number, move || _ = other.gc(FULL).unwrap());
            work(&world, &mut saved);
            world.disk.heal();
            world.assert_restores(&saved);
            assert!(world.verify().unwrap().is_sound(), "call {number}");
        }
    }
}

#[test]
fn a_create_at_any_point_of_a_gc_keeps_what_it_has_come_to_need() {
    let (world, _) = with_waste();
    for number in store_calls(&world, || _ = world.gc(FULL).unwrap()) {
        let (world, mut saved) = with_waste();
        world.write("app/changing", noise(0, 5000));
        saved.push(world.image("app"));
        let other = world.other_process();
        world.disk.before(move |call| call.number == number, move || drop(other.create("app").unwrap()));
        world.gc(FULL).unwrap();
        world.disk.heal();
        world.assert_restores(&saved);
    }
}

#[test]
fn gc_keeps_its_work_and_ends_although_a_writer_commits_before_each_of_its_first_tries() {
    let world = World::new();
    let mut saved = Vec::new();
    let grow = |world: &World, round: usize| {
        world.write("app/transcript", noise(1, 5000 + 300 * round));
        world.create("app").unwrap();
        world.image("app")
    };
    for round in 0..20 {
        saved.push(grow(&world, round));
    }
    let (writer, saved) = (world.other_process(), Arc::new(Mutex::new(saved)));
    let (all, tries) = (saved.clone(), AtomicUsize::new(0));
    world.disk.hook(move |call| {
        // Two tries of every three lose their race.
        if is_commit(call) && tries.fetch_add(1, Ordering::Relaxed) % 3 != 2 {
            let round = lock(&all).len();
            let image = std::thread::scope(|scope| scope.spawn(|| grow(&writer, round)).join().unwrap());
            lock(&all).push(image);
        }
        Ok(())
    });

    let collected = world.gc(GcOptions::default()).unwrap();

    world.disk.heal();
    assert!(collected.repacked_packs >= 30 && collected.written_bytes < 60_000, "{collected:?}");
    world.assert_restores(&lock(&saved));
    assert!(world.verify().unwrap().is_sound());
}

#[test]
fn gc_reads_each_small_pack_about_once() {
    let world = World::new();
    for round in 0..40 {
        world.write("app/transcript", noise(1, 5000 + 300 * round));
        world.create("app").unwrap();
    }
    let packs = world.store_files("packs").len();
    let calls = world.disk.calls_of(|| _ = world.gc(GcOptions::default()).unwrap());
    let reads =
        calls.iter().filter(|call| call.op == Op::Read && call.path.starts_with(world.store_path().join("packs")));
    assert!(world.store_files("packs").len() < 5 && reads.count() <= packs + 5);
}

#[test]
fn on_a_full_disk_gc_frees_the_wholly_dead_packs_before_it_needs_room() {
    let (world, saved) = with_waste();
    world.forget("app", "v3").unwrap();
    let (before, packs) = (world.store_files("packs").len(), world.store_path().join("packs"));
    world.disk.hook(move |call| {
        if call.op == Op::Rename && call.path.starts_with(&packs) { Err(Errno::NOSPC.into()) } else { Ok(()) }
    });
    assert!(world.gc(NOW).is_err());
    world.disk.heal();
    assert!(world.store_files("packs").len() <= before - 2);
    world.assert_restores(&saved);
}

#[test]
fn a_snapshot_that_is_forgotten_and_collected_at_any_point_of_a_push_is_no_damage() {
    let push = |world: &World, remote: &World| {
        let to = remote.store().unwrap();
        world.run(|context| send(&Stores::new(context).main()?, &to, &world.history_id("app"), None)).unwrap();
    };
    let (world, _) = with_waste();
    for number in store_calls(&world, || push(&world, &World::new())) {
        let ((world, saved), remote) = (with_waste(), World::new());
        let other = world.other_process();
        let forget_and_collect = move || {
            other.forget("app", "v2").unwrap();
            other.gc(FULL).unwrap();
        };
        world.disk.before(move |call| call.number == number, forget_and_collect);
        push(&world, &remote);
        assert_eq!(remote.versions("app").last().unwrap(), "v3");
        remote.assert_restores(&saved);
    }
}
