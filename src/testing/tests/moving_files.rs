//! Files that change behind the stat cache's back, or while they are being read.

use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::capture::Problem;
use crate::format::Time;
use crate::ops::create::{CreateOptions, Saved};
use crate::os::{Clock, Op};
use crate::testing::{DiskCall, World, noise};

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

fn problems(created: &Saved) -> Vec<Problem> {
    created.problems.iter().map(|(_, problem)| problem.clone()).collect()
}

/// Picks the look at an open file's status that follows a reading of it.
fn after_reading() -> impl Fn(&DiskCall) -> bool {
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
            assert!(!index.has(&crate::format::ObjectId::of(b"the secret")).unwrap(), "{call:?}");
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

/// The contents of all files in the latest snapshot.
fn saved_contents(world: &World) -> Vec<String> {
    world.extract("work", "latest", "out").unwrap();
    let files = walkdir::WalkDir::new(world.path("out")).into_iter().flatten().filter(|one| one.file_type().is_file());
    files.map(|file| fs::read_to_string(file.path()).unwrap()).collect()
}

#[test]
fn what_is_renamed_at_any_moment_is_saved_under_one_of_its_names() {
    let changes = [
        "mv z/precious a/",
        "mv a/other z/",
        "mv z a/inner",
        "mv z b",
        "mv z/precious z/old && echo rotated > z/precious",
        "mv z/precious a/ && mkdir z/precious",
        "mv z y && echo file > z",
        "mv z/link a/ && echo file > z/link",
    ];
    let story = || {
        let world = World::new();
        world.write("work/a/other", "other");
        world.write("work/z/precious", "precious");
        std::os::unix::fs::symlink("precious", world.path("work/z/link")).unwrap();
        world
    };
    let world = story();
    let work = world.path("work");
    let calls = world.disk.calls_of(|| drop(world.create("work").unwrap()));
    for call in calls.iter().filter(|call| call.path.starts_with(&work) && call.op != Op::Read) {
        for change in changes {
            let world = story();
            let mut shell = std::process::Command::new("sh");
            shell.args(["-c", change]).current_dir(world.path("work"));
            let number = call.number;
            world.disk.before(move |one| one.number == number, move || assert!(shell.status().unwrap().success()));

            let created = world.create("work").unwrap();

            let contents = saved_contents(&world);
            let is_saved = |text| contents.iter().any(|content| content == text);
            assert!(is_saved("precious") && is_saved("other") && !created.has_gaps(), "{change} at {call:?}");
        }
    }
}

#[test]
fn a_file_that_moves_at_every_look_is_a_gap_and_the_others_are_read_once() {
    let world = World::new();
    world.write("work/restless", "precious");
    world.write("work/calm", "calm");
    world.clock.advance(Duration::from_secs(60));
    let openings = std::sync::Arc::new(AtomicU64::new(0));
    let count = openings.clone();
    world.disk.hook(move |call| {
        if call.op == Op::Open && call.path.ends_with("work/calm") {
            count.fetch_add(1, Ordering::Relaxed);
        }
        if call.op == Op::Open && call.path.to_string_lossy().contains("restless") {
            fs::rename(&call.path, call.path.with_added_extension("moved"))?;
        }
        Ok(())
    });

    let created = world.create("work").unwrap();

    assert_eq!((problems(&created), created.snapshot.record.gaps), (vec![Problem::Moving], 1));
    assert_eq!(openings.load(Ordering::Relaxed), 1);
}

#[test]
fn a_write_through_a_mapping_that_was_written_before_is_stored() {
    let world = world_with(&[b'.'; 4096]);
    let file = fs::File::options().read(true).write(true).open(world.path(FILE)).unwrap();
    // SAFETY: nothing else writes or truncates this file.
    #[expect(unsafe_code)]
    let mut mapping = unsafe { memmap2::MmapMut::map_mut(&file) }.unwrap();
    mapping[..3].copy_from_slice(b"one");
    world.clock.advance(Duration::from_secs(60));
    world.create("work").unwrap();
    // The simulated clock has run ahead, so the kernel's has to tick at least once.
    std::thread::sleep(Duration::from_millis(20));
    mapping[..3].copy_from_slice(b"two");
    drop(mapping);
    world.create("work").unwrap();
    assert!(saved(&world).starts_with(b"two"));
}

#[test]
fn a_file_with_many_names_is_read_once() {
    let world = world_with(b"shared");
    for number in 0..200 {
        fs::create_dir_all(world.path(format!("work/{}", number % 7))).unwrap();
        fs::hard_link(world.path(FILE), world.path(format!("work/{}/name-{number}", number % 7))).unwrap();
    }
    let calls = world.disk.calls_of(|| drop(world.create("work").unwrap()));
    let is_a_name = |call: &&DiskCall| call.path.ends_with(FILE) || call.path.to_string_lossy().contains("/name-");
    assert_eq!(calls.iter().filter(is_a_name).filter(|call| call.op == Op::Open).count(), 1);
    assert_eq!(world.restored("work", "v1").unwrap(), world.image("work"));
}

#[test]
fn attributes_that_cannot_be_listed_cost_only_the_attributes() {
    // Listing them is the first read of a directory, and follows the read of a file's bytes.
    for (path, reads_before) in [("work", 0), (FILE, 1)] {
        let world = world_with(b"precious");
        world.clock.advance(Duration::from_secs(60));
        let reads = AtomicU64::new(0);
        world.disk.hook(move |call| {
            let is_read = call.op == Op::Read && call.path.ends_with(path);
            let is_due = is_read && reads.fetch_add(1, Ordering::Relaxed) == reads_before;
            if is_due { Err(rustix::io::Errno::IO.into()) } else { Ok(()) }
        });
        let created = world.create("work").unwrap();
        assert_eq!(problems(&created), [Problem::NoAttributes("Input/output error".to_owned())], "{path}");
        assert!(created.has_gaps());
        assert_eq!(saved(&world), b"precious");
    }
}

#[test]
fn files_that_are_removed_one_after_another_throughout_are_no_gaps() {
    let world = World::new();
    for number in 0..400 {
        world.write(format!("work/cache/{number}"), "evicted");
    }
    world.clock.set(jiff::Timestamp::now());
    let cache = world.path("work/cache");
    let next = AtomicU64::new(0);
    world.disk.hook(move |call| {
        if call.op == Op::List && call.path == cache {
            fs::remove_file(cache.join(next.fetch_add(1, Ordering::Relaxed).to_string()))?;
        }
        Ok(())
    });
    assert_eq!(problems(&world.create("work").unwrap()), []);
}

#[test]
fn a_name_that_changes_its_type_at_every_look_is_named_however_new_its_file_is() {
    let world = world_with(b"first");
    world.clock.set(jiff::Timestamp::UNIX_EPOCH);
    let (path, next) = (world.path(FILE), world.path("next"));
    world.disk.hook(move |call| {
        if call.path == path && matches!(call.op, Op::Open | Op::Read) {
            if path.is_symlink() {
                fs::write(&next, "text")?;
            } else {
                std::os::unix::fs::symlink("nowhere", &next)?;
            }
            fs::rename(&next, &path)?;
        }
        Ok(())
    });
    assert_eq!(problems(&world.create("work").unwrap()), [Problem::Moving]);
}
