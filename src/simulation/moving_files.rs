//! Files that change behind the stat cache's back, or while they are being read.

use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::{Call, World, noise};
use crate::capture::Problem;
use crate::disk::{Op, Time};
use crate::source::{CreateOptions, Created};
use crate::system::Clock;

const FILE: &str = "work/file";

fn world_with(content: &[u8]) -> World {
    let world = World::new();
    world.write(FILE, content);
    world
}

fn reads_the_file(world: &World, options: &CreateOptions) -> bool {
    let calls = world.disk.calls_of(|| drop(world.create_with("work", options).unwrap()));
    calls.iter().any(|call| call.op == Op::Read && call.path.ends_with(FILE))
}

fn saved(world: &World) -> Vec<u8> {
    world.extract("work", "latest", "out").unwrap();
    fs::read(world.path("out/file")).unwrap()
}

fn problems(created: &Created) -> Vec<Problem> {
    created.problems.iter().map(|(_, problem)| problem.clone()).collect()
}

/// Picks the look at an open file's status that follows a reading of it.
fn after_reading() -> impl Fn(&Call) -> bool {
    let last_read = AtomicU64::new(0);
    move |call| {
        let ours = call.path.ends_with(FILE);
        let was_read = last_read.swap((ours && call.op == Op::Read).into(), Ordering::Relaxed) == 1;
        ours && was_read && call.op == Op::Stat
    }
}

#[test]
fn a_settled_file_is_not_read_again_unless_that_is_asked_for() {
    let world = world_with(b"content");
    world.clock.advance(Duration::from_secs(60));
    assert!(reads_the_file(&world, &CreateOptions::default()));
    assert!(!reads_the_file(&world, &CreateOptions::default()));
    assert!(reads_the_file(&world, &CreateOptions { reread: true, ..CreateOptions::default() }));
}

#[test]
fn a_file_read_just_after_it_changed_is_read_again_next_time() {
    let world = world_with(b"content");
    let ctime = std::os::unix::fs::MetadataExt::ctime(&fs::metadata(world.path(FILE)).unwrap());
    world.clock.set(Time { seconds: ctime + 1, nanos: 0 }.timestamp());
    world.create("work").unwrap();
    world.clock.advance(Duration::from_secs(60));
    assert!(reads_the_file(&world, &CreateOptions::default()));
}

#[test]
fn a_change_that_keeps_size_and_mtime_is_stored() {
    let world = world_with(b"before");
    world.clock.advance(Duration::from_secs(60));
    world.create("work").unwrap();
    let mtime = fs::metadata(world.path(FILE)).unwrap().modified().unwrap();
    // The simulated clock has run ahead, so the kernel's has to tick at least once.
    std::thread::sleep(Duration::from_millis(20));
    world.write(FILE, "after!");
    fs::File::open(world.path(FILE)).unwrap().set_modified(mtime).unwrap();
    world.create("work").unwrap();
    assert_eq!(saved(&world), b"after!");
}

#[test]
fn narrowed_rules_take_nothing_wider_from_the_stat_cache() {
    let world = world_with(b"kept");
    world.write("work/deep/token", "private");
    world.clock.advance(Duration::from_secs(60));
    world.create("work").unwrap();
    world.write(".config/snapkeep/config.toml", "[sources.work]\nroot = '~/work'\nexclude = ['token']");
    world.create("work").unwrap();
    let paths: Vec<_> = world.restored("work", "v2").unwrap().into_keys().collect();
    assert_eq!(paths, ["", "deep", "file"].map(std::path::PathBuf::from));
}

#[test]
fn a_file_or_its_directory_swapped_for_a_link_is_never_followed() {
    for (swapped, target) in [("work/dir/file", "private/file"), ("work/dir", "private")] {
        let story = || {
            let world = World::new();
            world.write("work/dir/file", "public");
            world.write("private/file", "the secret");
            world
        };
        let world = story();
        let calls = world.disk.calls_of(|| drop(world.create("work").unwrap()));
        for call in calls.into_iter().filter(|call| call.path.starts_with(world.path("work"))) {
            let world = story();
            let (from, aside, target) = (world.path(swapped), world.path("aside"), world.path(target));
            world.disk.before(
                move |one| one.number == call.number,
                move || fs::rename(&from, aside).and_then(|()| std::os::unix::fs::symlink(target, from)).unwrap(),
            );
            world.create("work").unwrap();
            let store = world.store().unwrap();
            let index = crate::store::Index::open(&store, store.state()).unwrap();
            assert!(!index.has(&crate::store::ObjectId::of(b"the secret")).unwrap(), "{call:?}");
        }
    }
}

#[test]
fn a_file_rewritten_while_it_is_read_is_read_again() {
    let world = world_with(b"the first text");
    let path = world.path(FILE);
    world.disk.before(after_reading(), move || fs::write(path, "another").unwrap());
    assert_eq!(problems(&world.create("work").unwrap()), []);
    assert_eq!(saved(&world), b"another");
}

#[test]
fn a_file_that_only_grows_is_stored_up_to_its_size_at_open() {
    let world = world_with(b"one\n");
    let (path, due) = (world.path(FILE), after_reading());
    world.disk.hook(move |call| {
        if due(call) { fs::File::options().append(true).open(&path)?.write_all(b"more\n") } else { Ok(()) }
    });
    let created = world.create("work").unwrap();
    assert!(!created.has_gaps());
    assert_eq!(saved(&world), b"one\n");
}

#[test]
fn a_file_that_never_holds_still_is_stored_and_named() {
    let world = world_with(b"start");
    let (path, due) = (world.path(FILE), after_reading());
    world
        .disk
        .hook(move |call| if due(call) { fs::write(&path, noise(call.number as u64, call.number)) } else { Ok(()) });
    let created = world.create("work").unwrap();
    assert_eq!(problems(&created), [Problem::Unsteady]);
    assert!(created.has_gaps());
    assert!(!saved(&world).is_empty());
}

#[test]
fn a_file_that_vanishes_is_absent() {
    let world = world_with(b"brief");
    let path = world.path(FILE);
    world.disk.before(|call| call.op == Op::Open && call.path.ends_with(FILE), move || fs::remove_file(path).unwrap());
    let created = world.create("work").unwrap();
    assert_eq!((problems(&created), created.has_gaps(), created.snapshot.listing.files), (vec![], false, 0));
}

#[test]
fn a_clock_that_jumps_changes_neither_order_nor_latest() {
    let world = World::new();
    let now = world.clock.now();
    for (text, time) in
        [("ahead", "2090-01-01T00:00Z".parse().unwrap()), ("right", now), ("behind", jiff::Timestamp::UNIX_EPOCH)]
    {
        world.clock.set(time);
        world.write(FILE, text);
        world.create("work").unwrap();
    }
    assert_eq!(world.versions("work"), ["v1", "v2", "v3"]);
    assert_eq!(saved(&world), b"behind");
}
