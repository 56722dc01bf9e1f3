//! Live databases, with a real writer that acts at chosen moments of a capture.

#[path = "../../../tests/support/writer.rs"]
#[allow(dead_code, reason = "the tests of the binary use other parts of it")]
mod writer;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::writer::{Journal, Writer, audit, ledger};
use crate::base::path::RelPath;
use crate::capture::Problem;
use crate::ops::create::CreateOptions;
use crate::os::Op;
use crate::root::{LiveFile, LocalRoot, Root, Scratch};
use crate::testing::{Seeded, World};

fn root(world: &World) -> LocalRoot {
    LocalRoot::new(&world.path("app"), &world.system(), Scratch(vec![world.path("scratch")]))
}

fn view(root: &LocalRoot) -> Box<dyn LiveFile + '_> {
    root.open_database(&RelPath::new(*b"db").unwrap(), false).unwrap().expect("a view").file
}

/// Reads in steps that end in the middle of pages.
fn bytes_of(view: &dyn LiveFile) -> Vec<u8> {
    let mut bytes = Vec::new();
    while view.read_into(bytes.len() as u64..bytes.len() as u64 + 50_001, &mut bytes).unwrap() > 0 {}
    assert_eq!(bytes.len() as u64, view.stat().size);
    bytes
}

fn entries_in(world: &World, bytes: &[u8]) -> u64 {
    world.write("image", bytes);
    audit(world.path("image"))
}

fn saved_entries(world: &World) -> u64 {
    let _ = fs::remove_dir_all(world.path("out"));
    world.extract("app", "latest", "out").unwrap();
    audit(world.path("out/db"))
}

fn reads_of_the_database(world: &World) -> usize {
    world.clock.advance(Duration::from_secs(3600));
    let calls = world.disk.calls_of(|| drop(world.create("app").unwrap()));
    calls.iter().filter(|call| call.op == Op::Read && call.path.ends_with("app/db")).count()
}

#[test]
fn a_view_stays_at_its_commit_whatever_the_writer_does_to_the_log() {
    const ORDERS: [&str; 7] = [
        "PRAGMA wal_checkpoint(PASSIVE)",
        "PRAGMA wal_checkpoint(RESTART)",
        "PRAGMA wal_checkpoint(TRUNCATE)",
        "UPDATE entries SET note = randomblob(900)",
        "UPDATE entries SET note = NULL; VACUUM",
        "BEGIN; UPDATE entries SET amount = 0, note = randomblob(3000); ROLLBACK",
        "",
    ];
    for (seed, page_size) in [512, 4096, 65536].into_iter().enumerate() {
        let (world, random) = (World::new(), Seeded::new(seed as u64));
        let mut writer = Writer::start(world.path("app/db"), Journal::Rollback);
        writer.sql(&format!("PRAGMA page_size = {page_size}; VACUUM; PRAGMA journal_mode = WAL"));
        // With no patience, the writer fails if it is ever held up.
        writer.sql("PRAGMA busy_timeout = 0; PRAGMA cache_size = 2; PRAGMA wal_autocheckpoint = 30");
        let act = |writer: &mut Writer| {
            for _ in 0..random.below(4) {
                writer.commit(random.below(2));
                writer.sql(ORDERS[random.below(ORDERS.len())]);
            }
            writer.pause()
        };
        let root = root(&world);
        for _ in 0..40 {
            let committed = act(&mut writer);
            let view = view(&root);
            let first = bytes_of(&*view);
            act(&mut writer);
            assert!(bytes_of(&*view) == first && view.changed().unwrap().is_none());
            assert_eq!(entries_in(&world, &first), committed);
        }
    }
}

#[test]
fn a_wal_database_in_use_is_read_without_a_copy_as_the_file_that_it_will_become() {
    let world = World::new();
    let mut writer = Writer::start(world.path("app/db"), Journal::Wal);
    writer.commit(50);
    // Nowhere to put a copy.
    let bytes = bytes_of(&*view(&LocalRoot::new(&world.path("app"), &world.system(), Scratch::default())));
    writer.close();
    assert!(bytes == fs::read(world.path("app/db")).unwrap());
}

#[test]
fn views_taken_while_a_writer_commits_and_checkpoints_are_whole_and_let_it_go_on() {
    let world = World::new();
    let mut writer = Writer::start(world.path("app/db"), Journal::Wal);
    writer.sql("PRAGMA wal_autocheckpoint = 7");
    let root = root(&world);
    let mut seen = writer.keep_writing();
    for _ in 0..100 {
        let view = view(&root);
        let entries = entries_in(&world, &bytes_of(&*view));
        assert!(entries >= seen);
        // It commits even now.
        seen = writer.commit(1);
        assert!(entries < seen);
        writer.keep_writing();
    }
}

#[test]
fn a_view_says_that_it_changed_when_the_last_connection_closes_over_its_lock() {
    for before in ["", "PRAGMA wal_checkpoint(PASSIVE)"] {
        let world = World::new();
        let mut writer = Writer::start(world.path("app/db"), Journal::Wal);
        writer.commit(5);
        writer.sql(before);
        let root = LocalRoot::new(&world.path("app"), &world.system(), Scratch::default());
        let view = view(&root);
        writer.commit(20);
        writer.close();
        assert!(view.changed().unwrap().is_some(), "{before}");
    }
}

#[test]
fn a_slow_store_does_not_keep_the_log_from_starting_over() {
    let world = World::new();
    let mut writer = Writer::start(world.path("app/db"), Journal::Wal);
    writer.commit(30);
    let root = root(&world);
    let view = view(&root);
    writer.commit(5);

    writer.sql("PRAGMA busy_timeout = 60000; PRAGMA wal_checkpoint(TRUNCATE)");

    assert_eq!(fs::metadata(world.path("app/db-wal")).unwrap().len(), 0);
    assert_eq!(entries_in(&world, &bytes_of(&*view)), 30);
    assert!(view.changed().unwrap().is_none());
}

#[test]
fn an_idle_open_database_is_read_again_only_after_a_commit() {
    // In WAL mode its header is read. In rollback mode it is as any unchanged file.
    for (journal, reads) in [(Journal::Wal, 1), (Journal::Rollback, 0)] {
        let world = World::new();
        let mut writer = Writer::start(world.path("app/db"), journal);
        writer.commit(10);
        assert!(reads_of_the_database(&world) > 1);
        assert_eq!(reads_of_the_database(&world), reads, "{journal:?}");
        writer.commit(1);
        assert!(reads_of_the_database(&world) > 1);
        assert_eq!(saved_entries(&world), 11);
    }
}

#[test]
fn a_commit_that_shows_long_after_its_last_write_to_the_log_is_not_missed() {
    use std::os::unix::fs::FileExt;

    let world = World::new();
    let mut writer = Writer::start(world.path("app/db"), Journal::Wal);
    let index = world.path("app/db-shm");
    let headers = || fs::read(&index).unwrap()[..96].to_vec();
    let publish = |headers: &[u8]| fs::File::options().write(true).open(&index).unwrap().write_all_at(headers, 0);
    writer.commit(10);
    let before = headers();
    writer.commit(1);
    let after = headers();

    // As while the writer waits for its disk to sync.
    publish(&before).unwrap();
    reads_of_the_database(&world);
    assert_eq!(saved_entries(&world), 10);
    publish(&after).unwrap();
    reads_of_the_database(&world);
    assert_eq!(saved_entries(&world), 11);
}

#[test]
fn a_commit_at_any_moment_of_a_capture_is_wholly_in_it_or_in_the_next() {
    for (journal, stays_open) in [(Journal::Wal, true), (Journal::Wal, false), (Journal::Rollback, false)] {
        let world = World::new();
        let database = world.path("app/db");
        ledger(&database, journal, 100);
        let open = Arc::new(Mutex::new(stays_open.then(|| Writer::start(&database, journal))));
        let touches =
            |call: &crate::testing::DiskCall| call.op == Op::Read && call.path.to_string_lossy().contains("app/db");
        let reread = CreateOptions { reread: true, ..CreateOptions::default() };
        let calls = world.disk.calls_of(|| drop(world.create("app").unwrap()));
        for (committed, moment) in (100..).zip(0..calls.iter().filter(|call| touches(call)).count()) {
            let (seen, open, database) = (Mutex::new(0..), open.clone(), database.clone());
            world.disk.before(
                move |call| touches(call) && seen.lock().unwrap().next() == Some(moment),
                move || match &mut *open.lock().unwrap() {
                    Some(writer) => drop(writer.commit(1)),
                    None => ledger(database, journal, 1),
                },
            );
            world.create_with("app", &reread).unwrap();
            world.disk.heal();
            assert!((committed..=committed + 1).contains(&saved_entries(&world)), "{journal:?} at read {moment}");
            world.create("app").unwrap();
            assert_eq!(saved_entries(&world), committed + 1, "{journal:?} at read {moment}");
        }
    }
}

#[test]
fn a_database_that_never_holds_still_is_a_gap_and_costs_nothing_else() {
    let world = World::new();
    world.write("app/thesis", "text");
    let mut writer = Writer::start(world.path("app/db"), Journal::Rollback);
    writer.sql("PRAGMA locking_mode = EXCLUSIVE");
    writer.commit(1);
    let writer = Mutex::new(writer);
    world.disk.hook(move |call| {
        if call.op == Op::Read && call.path.ends_with("app/db") {
            writer.lock().unwrap().commit(10);
        }
        Ok(())
    });

    let created = world.create("app").unwrap();

    assert_eq!(created.problems, [(RelPath::new(*b"db").unwrap(), Problem::Busy)]);
    assert_eq!((created.snapshot.record.gaps, created.snapshot.record.files), (1, 1));
}

#[test]
fn a_database_that_appears_after_the_search_for_databases_is_captured_as_one() {
    let world = World::new();
    world.write("app/db", "");
    let database = world.path("app/db");
    let (keep, _writer) = std::sync::mpsc::channel();
    world.disk.before(
        |call| call.op == Op::Open && call.path.ends_with("app/db"),
        move || {
            let mut writer = Writer::start(database, Journal::Wal);
            writer.commit(7);
            keep.send(writer).unwrap();
        },
    );

    let created = world.create("app").unwrap();

    assert_eq!((created.problems, created.snapshot.record.files), (vec![], 1));
    assert_eq!(saved_entries(&world), 7);
}

#[test]
fn a_database_that_vanishes_at_any_moment_is_saved_whole_or_absent() {
    let story = || {
        let world = World::new();
        world.write("app/thesis", "text");
        let mut writer = Writer::start(world.path("app/brief/db"), Journal::Wal);
        writer.commit(3);
        (world, writer)
    };
    let touches =
        |call: &crate::testing::DiskCall| call.op == Op::Open && call.path.to_string_lossy().contains("brief/db");
    let (world, _writer) = story();
    let moments = world.disk.calls_of(|| drop(world.create("app").unwrap())).into_iter().filter(touches).count();
    for moment in 0..moments {
        let (world, writer) = story();
        let directory = world.path("app/brief");
        let seen = Mutex::new(0..);
        world.disk.before(
            move |call| touches(call) && seen.lock().unwrap().next() == Some(moment),
            move || {
                writer.close();
                fs::remove_dir_all(directory).unwrap();
            },
        );
        assert_eq!(world.create("app").unwrap().problems, [], "at opening {moment}");
        world.extract("app", "latest", "out").unwrap();
        assert!(!world.path("out/brief").exists() || audit(world.path("out/brief/db")) == 3, "at opening {moment}");
    }
}

#[test]
fn a_copy_is_private_and_one_left_by_a_dead_process_is_swept() {
    let world = World::new();
    let mut writer = Writer::start(world.path("app/db"), Journal::Wal);
    writer.commit(10);
    writer.crash();
    let scratch = world.path(".cache/snapkeep/scratch");
    let is_of_the_log = |call: &crate::testing::DiskCall| call.op == Op::Write && call.path.ends_with("copy-wal");
    let dead = Mutex::new(false);
    world.disk.hook(move |call| {
        let mut dead = dead.lock().unwrap();
        *dead |= is_of_the_log(call);
        if *dead { Err(std::io::Error::other("killed")) } else { Ok(()) }
    });
    assert!(world.create("app").is_err());
    world.disk.heal();

    let left =
        Vec::from_iter(walkdir::WalkDir::new(&scratch).into_iter().map(|entry| entry.unwrap().path().to_owned()));
    assert!(left.iter().any(|path| path.ends_with("copy")), "{left:?}");
    for path in left {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    world.create("app").unwrap();
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
    assert_eq!(saved_entries(&world), 10);
}
