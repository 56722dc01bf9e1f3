//! A create, and a restore into a directory, on a disk that fails each of their calls in turn.

use std::fs;
use std::sync::atomic::Ordering;

use rustix::io::Errno;

use crate::ErrorKind;
use crate::os::Op;
use crate::testing::{World, noise, prose};

/// One snapshot, and changes that call for a delta, a new chunk and new trees.
fn changed_since_v1() -> World {
    let world = World::encrypted();
    world.write("work/notes/today.md", prose(1, 3000));
    world.write("work/same", "unchanged");
    world.create("work").unwrap();
    world.write("work/notes/today.md", prose(1, 3300));
    world.write("work/new", noise(2, 2000));
    std::os::unix::fs::symlink("new", world.path("work/link")).unwrap();
    world
}

/// The numbers of those of a create's calls that `wanted` picks.
fn calls_in_a_create(wanted: fn(Op) -> bool) -> Vec<usize> {
    let world = changed_since_v1();
    let calls = world.disk.calls_of(|| drop(world.create("work").unwrap()));
    assert!(calls.len() > 50, "only {} calls went through the simulated disk", calls.len());
    calls.iter().filter(|call| wanted(call.op)).map(|call| call.number).collect()
}

#[test]
fn a_create_with_any_one_call_failing_leaves_a_whole_snapshot_or_nothing() {
    let mut failures = 0;
    for call in calls_in_a_create(|_| true) {
        let world = changed_since_v1();
        let before = world.store_files("");
        world.disk.fail_once(call);
        let outcome = world.create("work");
        world.disk.heal();
        if let Err(error) = outcome {
            failures += 1;
            assert_eq!(world.store_files(""), before, "call {call}: {error}");
            world.create("work").unwrap();
        }
        assert_eq!(world.versions("work"), ["v1", "v2"], "call {call}");
        assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"), "call {call}");
    }
    assert!(failures > 20, "only {failures} creates failed");
}

#[test]
fn a_create_killed_at_any_call_harms_nothing_and_needs_no_repair() {
    // Dying before a call that changes nothing is the same as dying before the next that does.
    for call in calls_in_a_create(|op| !matches!(op, Op::Open | Op::List | Op::Stat | Op::Read)) {
        let world = changed_since_v1();
        let first = world.restored("work", "v1").unwrap();
        world.disk.kill_at(call);
        let outcome = world.create("work");
        world.disk.heal();
        let landed = world.versions("work").len() == 2;
        match outcome {
            Ok(_) => assert!(landed, "call {call}"),
            Err(error) => assert!(!landed || error.kind() == ErrorKind::OutcomeUnknown, "call {call}: {error}"),
        }
        if !landed {
            world.create("work").unwrap();
        }
        assert_eq!(world.restored("work", "v1").unwrap(), first, "call {call}");
        assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"), "call {call}");
    }
}

#[test]
fn every_file_is_durable_before_the_entry_that_names_it_and_the_entry_before_success() {
    let world = changed_since_v1();
    let store = world.store_path();
    let calls = world.disk.calls_of(|| drop(world.create("work").unwrap()));
    let named = |folder: &str| -> Vec<usize> {
        let inside = |at: &usize| calls[*at].op == Op::Rename && calls[*at].path.starts_with(store.join(folder));
        (0..calls.len()).filter(inside).collect()
    };
    let syncs = |range: std::ops::Range<usize>, path: &dyn Fn(&std::path::Path) -> bool| {
        calls[range].iter().filter(|call| call.op == Op::Sync && path(&call.path)).count()
    };
    let [commit, _copy] = named("log")[..] else { panic!("expected one commit") };
    let files = [named("packs"), named("parity"), named("index")].concat();
    assert_eq!(files.len(), 4);
    for &at in &files {
        assert!(syncs(at..commit, &|path| Some(path) == calls[at].path.parent()) > 0, "{:?}", calls[at]);
    }
    assert_eq!(syncs(0..commit, &|path| path.parent() == Some(&store.join("tmp"))), files.len() + 1);
    assert!(syncs(commit..calls.len(), &|path| Some(path) == calls[commit].path.parent()) > 0);
}

#[test]
fn a_full_disk_rolls_back_and_the_next_create_works() {
    let world = changed_since_v1();
    let (before, store) = (world.store_files(""), world.store_path());
    let writes = |calls: Vec<crate::testing::DiskCall>| calls.into_iter().filter(|call| call.op == Op::Write);
    let twin = changed_since_v1();
    let in_store = writes(twin.disk.calls_of(|| drop(twin.create("work").unwrap())))
        .filter(|call| call.path.starts_with(twin.store_path()))
        .count();
    // The last write is that of the entry's copy, without which the snapshot stands.
    for room in 0..in_store - 1 {
        let (store, used) = (store.clone(), std::sync::atomic::AtomicUsize::new(0));
        world.disk.hook(move |call| {
            let full =
                call.op == Op::Write && call.path.starts_with(&store) && used.fetch_add(1, Ordering::Relaxed) >= room;
            if full { Err(Errno::NOSPC.into()) } else { Ok(()) }
        });
        let error = world.create("work").err().unwrap();
        assert!(error.to_string().contains("No space left"), "{error}");
        assert!(error.hint().unwrap().contains("free some space"));
        assert_eq!(world.store_files(""), before, "room for {room} writes");
    }
    world.disk.heal();
    world.create("work").unwrap();
    assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"));
}

#[test]
fn an_interrupt_at_any_call_rolls_back_or_comes_too_late() {
    let mut interrupted = 0;
    for call in calls_in_a_create(|_| true).into_iter().step_by(4) {
        let world = changed_since_v1();
        let (before, interrupt) = (world.store_files(""), world.interrupt.clone());
        world.disk.before(move |one| one.number == call, move || interrupt.cancel());
        let outcome = world.create("work");
        world.disk.heal();
        let world = world.other_process();
        match outcome {
            Ok(_) => assert_eq!(world.restored("work", "v2").unwrap(), world.image("work")),
            Err(error) => {
                interrupted += 1;
                assert_eq!((error.kind(), world.store_files("")), (ErrorKind::Interrupted, before), "call {call}");
            }
        }
    }
    assert!(interrupted > 10);
}

#[test]
fn a_restore_to_a_directory_with_any_one_call_failing_makes_all_or_nothing() {
    let world = changed_since_v1();
    world.create("work").unwrap();
    let mut wanted = world.image("work");
    wanted.pop_first();
    for to in ["out", "out/new"] {
        let fresh = || {
            let _ = fs::remove_dir_all(world.path("out"));
            fs::create_dir(world.path("out")).unwrap();
        };
        fresh();
        for call in 1..=world.disk.calls_of(|| drop(world.extract("work", "v2", to).unwrap())).len() {
            fresh();
            world.disk.fail_once(call);
            let outcome = world.extract("work", "v2", to);
            world.disk.heal();
            match outcome {
                Ok(_) => {
                    // The call that failed may have been the one to remove the emptied staging directory.
                    let _ = fs::remove_dir(world.path("out/.snapkeep-restore-to"));
                    assert!(world.image(to).iter().skip(1).eq(&wanted), "call {call}: {:#?}", world.image(to));
                }
                Err(error) => assert_eq!(world.image("out").len(), 1, "call {call}: {error}"),
            }
        }
    }
}
