//! The one suite that every backend passes.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::servers::Place;
use super::support::{ALL, TestStore, names, noise, pack, put, stream, together};
use crate::backend::{Creation, UNFINISHED, connect_new};
use crate::base::error::ErrorKind;
use crate::format::store::log::entry_name;

fn a_read_gives_as_much_of_the_range_as_the_file_has(store: TestStore) {
    let backend = &*store.make();
    put(backend, "config", b"0123456789");
    put(backend, &pack(0), b"");
    let read = |name: &str, range| String::from_utf8(backend.read(name, range).unwrap()).unwrap();
    assert_eq!(read("config", ALL), "0123456789");
    assert_eq!(read("config", 0..10), "0123456789");
    assert_eq!(read("config", 2..5), "234");
    assert_eq!(read("config", 9..4096), "9");
    for range in [0..0, 4..4, 10..11, 500..600, u64::MAX - 1..u64::MAX] {
        assert_eq!(read("config", range.clone()), "", "{range:?}");
    }
    assert_eq!(read(&pack(0), 0..4096), "");
}

fn what_is_missing_is_not_found_lists_as_empty_and_can_be_deleted(store: TestStore) {
    let backend = &*store.make();
    for (name, range) in [("config", ALL), ("packs/ab/cd", 5..9), ("config", 0..0)] {
        let error = backend.read(name, range).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().starts_with(&format!("cannot read {}/{name}: ", store.address)), "{error}");
        backend.delete(name).unwrap();
    }
    assert_eq!(backend.list("packs", "").unwrap(), []);
    backend.sync("log/0").unwrap();
}

fn a_taken_name_keeps_its_first_content(store: TestStore) {
    let backend = &*store.make();
    put(backend, &entry_name(1), b"first");
    assert_eq!(backend.create(&entry_name(1), b"first").unwrap(), Creation::Taken);
    assert_eq!(stream(&*store.open().unwrap(), &entry_name(1), &noise(16 << 20)).unwrap(), Creation::Taken);
    assert_eq!(backend.read(&entry_name(1), ALL).unwrap(), b"first");
    assert_eq!(backend.list(UNFINISHED, "").unwrap(), []);
}

fn of_racing_creates_exactly_one_wins(store: TestStore) {
    let clients = together(8, |_| store.make());
    for round in 0..12 {
        let name = entry_name(round * 333 + 1);
        let outcomes = together(8, |index| {
            let created = clients[index].create(&name, &[index as u8; 5000]).unwrap();
            (created, clients[index].read(&name, ALL).unwrap())
        });
        let winners: Vec<_> = (0..8).filter(|index| outcomes[*index].0 == Creation::New).collect();
        assert_eq!(winners.len(), 1, "{name}");
        assert!(outcomes.iter().all(|(_, seen)| *seen == [winners[0] as u8; 5000]), "{name}");
    }
}

fn an_upload_is_unseen_until_it_is_finished(store: TestStore) {
    let backend = &*store.make();
    let mut upload = backend.upload(&pack(0)).unwrap();
    upload.write(&noise(100_000)).unwrap();
    assert_eq!(backend.list("packs", "").unwrap(), []);
    drop(upload);
    assert_eq!(backend.read(&pack(0), ALL).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(backend.list(UNFINISHED, "").unwrap(), []);
}

fn packs_are_written_and_read_by_many_threads(store: TestStore) {
    let backend = &*store.make();
    let packs = [33 << 20, 3_000_001, 32 << 10, 5 << 20].map(noise);
    let created = together(4, |index| stream(backend, &pack(index), &packs[index]).unwrap());
    assert_eq!(created, [Creation::New; 4]);
    together(16, |index| {
        let whole = &packs[index % 4];
        let start = index / 4 * 9_973;
        let read = backend.read(&pack(index % 4), start as u64..(40 << 20) >> (index / 4)).unwrap();
        assert!(read == whole[start..whole.len().min((40 << 20) >> (index / 4))], "read {index}");
    });
}

fn a_deleted_name_is_gone_and_free_again(store: TestStore) {
    let backend = &*store.make();
    let other = &*store.open().unwrap();
    put(backend, "keys/a", b"old");
    assert_eq!(backend.read("keys/a", 1..3).unwrap(), b"ld");
    assert_eq!(other.read("keys/a", ALL).unwrap(), b"old");
    backend.delete("keys/a").unwrap();
    assert_eq!(backend.read("keys/a", 1..3).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(other.read("keys/a", ALL).unwrap_err().kind(), ErrorKind::NotFound);
    put(other, "keys/a", b"newer");
    assert_eq!(backend.read("keys/a", 1..9).unwrap(), b"ewer");
}

fn a_listing_is_sorted_deep_and_starts_at_a_name(store: TestStore) {
    let backend = &*store.make();
    let all = ["log/.DS_Store", "log/0 (copy é+%41&).txt", "log/0/09", "log/0/10", "log/0/11", "log/1/a/b", "log/10"];
    for name in all.iter().rev().chain(&["log.txt", "logs/1", "keys/1"]) {
        put(backend, name, name.as_bytes());
    }
    for from in all.iter().chain(&["", "a", "log", "log/", "log/0", "log/0/", "log/0/105", "log/1/", "log/2", "m"]) {
        let expected: Vec<_> = all.into_iter().filter(|name| name >= from).collect();
        assert_eq!(names(backend, "log", from), expected, "from {from}");
    }
    assert_eq!(names(backend, "log/1", ""), ["log/1/a/b"]);
    for file in backend.list("log", "").unwrap() {
        assert_eq!(file.size, file.name.len() as u64);
        assert!(Timestamp::now().duration_since(file.modified).abs() < SignedDuration::from_hours(1));
        assert_eq!(backend.read(&file.name, ALL).unwrap(), file.name.as_bytes());
    }
}

fn a_listing_goes_on_past_a_thousand_names(store: TestStore) {
    let backend = &*store.make();
    let all: Vec<_> = (1..=1400).map(entry_name).collect();
    together(8, |index| {
        for name in all.iter().skip(index).step_by(8) {
            put(backend, name, b"");
        }
    });
    assert_eq!(names(backend, "log", ""), all);
    assert_eq!(names(backend, "log", &all[200]), all[200..]);
    assert_eq!(names(backend, "log", &all[1399]), all[1399..]);
}

fn the_rate_limit_is_shared_by_all_threads(mut store: TestStore) {
    store.access.limit_rate = Some(1_000_000);
    let backend = &*store.make();
    let bytes = noise(150_000);
    let start = Instant::now();
    together(4, |index| assert_eq!(stream(backend, &pack(index), &bytes).unwrap(), Creation::New));
    assert!(start.elapsed() >= Duration::from_millis(550));
    let start = Instant::now();
    together(4, |index| assert!(backend.read(&pack(index), ALL).unwrap() == bytes));
    assert!(start.elapsed() >= Duration::from_millis(550));
}

fn an_interrupt_ends_an_upload_and_leaves_room_for_the_rollback(mut store: TestStore) {
    store.access.limit_rate = Some(10_000);
    let backend = &*store.make();
    put(backend, "packs/done", b"pack");
    std::thread::scope(|scope| {
        let upload = scope.spawn(|| stream(backend, "packs/slow", &noise(8 << 20)));
        std::thread::sleep(Duration::from_millis(300));
        store.interrupt();
        assert_eq!(upload.join().unwrap().unwrap_err().kind(), ErrorKind::Interrupted);
    });
    backend.delete("packs/done").unwrap();
    put(backend, &entry_name(1), &noise(1 << 20));
    assert_eq!(backend.list("packs", "").unwrap(), []);
    assert_eq!(backend.list(UNFINISHED, "").unwrap(), []);
}

/// It is what the probe goes by.
fn it_does_not_pretend_to_create_atomically(store: TestStore) {
    let backend = &*connect_new(&store.address, &store.access, &store.system).unwrap();
    match backend.create("config", b"first") {
        Ok(_) => assert_eq!(backend.create("config", b"second").unwrap(), Creation::New),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}"),
    }
}

fn nothing_is_deleted_and_no_foreign_name_is_made(store: TestStore) {
    let backend = &*store.make();
    put(backend, &pack(1), b"pack");
    assert_eq!(backend.delete(&pack(1)).unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(backend.read(&pack(1), ALL).unwrap(), b"pack");
    for name in ["../outside", ".ssh/authorized_keys", "reserve", "log/000000000", "log/000000000/000000000001/in"] {
        backend.create(name, b"").unwrap_err();
    }
    let made = walkdir::WalkDir::new(store.scratch.path()).into_iter().flatten();
    let made: Vec<_> = made.filter(|entry| entry.file_name().to_string_lossy().starts_with("0000")).collect();
    assert!(made.iter().all(|entry| entry.depth() == 2 && entry.file_type().is_dir()), "{made:?}");
    assert!(!store.scratch.path().join(".ssh").exists() && !store.scratch.path().join("../outside").exists());
}

/// Makes a module of tests for one kind of place. It gets those that every kind passes, and those of each group named.
macro_rules! place {
    ($name:ident, $store:expr, $when:meta, $($group:ident),*) => {
        mod $name {
            use super::*;
            tests!($store, $when, every_place);
            $(tests!($store, $when, $group);)*
        }
    };
}

macro_rules! tests {
    ($store:expr, $when:meta, every_place) => {
        tests!($store, $when, [
            a_read_gives_as_much_of_the_range_as_the_file_has,
            an_upload_is_unseen_until_it_is_finished,
            packs_are_written_and_read_by_many_threads,
            a_listing_goes_on_past_a_thousand_names,
            the_rate_limit_is_shared_by_all_threads
        ]);
    };
    ($store:expr, $when:meta, atomic) => {
        tests!($store, $when, [a_taken_name_keeps_its_first_content, of_racing_creates_exactly_one_wins]);
    };
    ($store:expr, $when:meta, not_atomic) => {
        tests!($store, $when, [it_does_not_pretend_to_create_atomically]);
    };
    ($store:expr, $when:meta, unrestricted) => {
        tests!($store, $when, [
            what_is_missing_is_not_found_lists_as_empty_and_can_be_deleted,
            a_deleted_name_is_gone_and_free_again,
            a_listing_is_sorted_deep_and_starts_at_a_name,
            an_interrupt_ends_an_upload_and_leaves_room_for_the_rollback
        ]);
    };
    ($store:expr, $when:meta, append_only) => {
        tests!($store, $when, [nothing_is_deleted_and_no_foreign_name_is_made]);
    };
    ($store:expr, $when:meta, [$($test:ident),*]) => {
        $(
            #[test]
            #[$when]
            fn $test() {
                super::$test($store);
            }
        )*
    };
}

fn alone_at(place: &Place) -> TestStore {
    TestStore::at(place).for_one_writer()
}

place!(local, TestStore::local(), cfg(test), atomic, unrestricted);
place!(local_for_one_writer, TestStore::local().for_one_writer(), cfg(test), unrestricted);
place!(served, TestStore::served(), ignore = "needs bash", atomic, append_only);
place!(s3, TestStore::at(&Place::s3()), ignore = "needs .ci/servers", atomic, unrestricted);
place!(locked_s3, TestStore::at(&Place::locked_s3()), ignore = "needs .ci/servers", atomic, unrestricted);
place!(sftp, TestStore::at(&Place::sftp()), ignore = "needs .ci/servers", atomic, unrestricted);
place!(proftpd, TestStore::at(&Place::proftpd()), ignore = "needs .ci/servers", atomic, unrestricted);
place!(garage, alone_at(&Place::garage()), ignore = "needs .ci/servers", not_atomic, unrestricted);
place!(bare_sftp, alone_at(&Place::bare_sftp()), ignore = "needs .ci/servers", not_atomic, unrestricted);
place!(rclone, alone_at(&Place::rclone()), ignore = "needs .ci/servers", not_atomic, unrestricted);
place!(rclone_to_s3, alone_at(&Place::rclone_to_s3()), ignore = "needs .ci/servers", not_atomic, unrestricted);
