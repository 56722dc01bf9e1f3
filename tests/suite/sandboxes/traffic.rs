//! What crosses the connection: few requests, many at a time, and only the data that has changed.

use std::fs;
use std::os::unix::fs::FileExt;

use super::Tapped;
use crate::support::writer::{Journal, Writer, audit};
use crate::support::{let_files_settle, noise};

fn with_files(directories: usize, each: usize) -> Tapped {
    let machine = Tapped::new();
    for number in 0..directories * each {
        machine.write(format!("app/{}/{number}", number % directories), noise(number as u64, 1024));
    }
    machine
}

#[test]
fn an_unchanged_root_takes_the_same_few_requests_whatever_its_size() {
    let (small, large) = (with_files(1, 1), with_files(300, 5));
    let_files_settle();
    small.ok("snapshot create app");
    large.ok("snapshot create app");

    for command in ["snapshot create app", "diff app", "snapshot restore app --yes"] {
        let (few, many) = (small.traffic(command), large.traffic(command));
        assert!(few.requests == many.requests && many.requests <= 5, "{command}: {few:?} {many:?}");
        assert!(many.received < 1800 * 100, "{command}: {many:?}");
    }
}

#[test]
fn small_files_cross_in_batches_both_ways() {
    let machine = with_files(1, 1000);
    let create = machine.traffic("snapshot create app");
    assert!(create.requests < 30, "{create:?}");
    let saved = machine.app();

    machine.sh("rm -r app/0");
    let restore = machine.traffic("snapshot restore app --yes");
    assert!(restore.requests < 40, "{restore:?}");
    assert_eq!(machine.app(), saved);
}

#[test]
fn a_large_file_is_asked_for_ahead_and_crosses_again_only_where_it_has_changed() {
    const SIZE: usize = 12 << 20;
    let machine = Tapped::new();
    machine.write("app/log", noise(1, SIZE));
    let first = machine.traffic("snapshot create app");
    assert!(first.most_at_once >= 8 && first.received < SIZE + 10_000, "{first:?}");

    machine.sh("touch app/log");
    let touched = machine.traffic("snapshot create app");
    assert!(touched.received < 10_000, "{touched:?}");

    let log = fs::File::options().write(true).open(machine.path("app/log")).unwrap();
    log.write_all_at(b"one more line", SIZE as u64).unwrap();
    let grown = machine.traffic("snapshot create app");
    assert!(grown.received < 1 << 20, "{grown:?}");
    assert_eq!(machine.saved("v3"), machine.app());

    log.write_all_at(b"a change in the middle", SIZE as u64 / 2).unwrap();
    machine.ok("snapshot create app");
    assert_eq!(machine.saved("v4"), machine.app());
    // It was cut into the same chunks as a local file is.
    assert!(machine.json("source add local app")["via"].is_null());
    assert!(machine.json("snapshot create local")["added_bytes"].as_u64().unwrap() < 10_000);
}

#[test]
fn of_a_database_in_use_only_the_changed_stretches_cross() {
    let machine = Tapped::new();
    let mut writer = Writer::start(machine.path("app/db"), Journal::Wal);
    writer.commit(5000);
    assert!(machine.traffic("snapshot create app").received > 4_000_000);

    writer.commit(10);
    let night = machine.traffic("snapshot create app");

    assert!(night.received < 400_000, "{night:?}");
    machine.saved("v2");
    assert_eq!(audit(machine.path("out/db")), 5010);
}

#[test]
fn of_a_database_with_scattered_changes_only_those_pages_cross() {
    let machine = Tapped::new();
    machine.mkdir("app");
    let database = rusqlite::Connection::open(machine.path("app/db")).unwrap();
    let fill = "CREATE TABLE t (seen, body); WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
                INSERT INTO t SELECT 100, printf('%4000d', i) FROM n";
    database.execute_batch(fill).unwrap();
    machine.ok("snapshot create app");

    // More nights than a chain of deltas is long. Each changes one page in every chunk.
    for _ in 0..10 {
        database.execute_batch("UPDATE t SET seen = seen + 1 WHERE rowid % 16 = 0").unwrap();
        let night = machine.traffic("snapshot create app");
        assert!(night.received < 400_000, "{night:?}");
    }

    machine.saved("v11");
    assert!(std::fs::read(machine.path("out/db")).unwrap() == std::fs::read(machine.path("app/db")).unwrap());
}

#[test]
fn a_restore_moves_only_the_files_that_differ() {
    let machine = Tapped::new();
    machine.write("app/large", noise(1, 4 << 20));
    machine.write("app/notes", "old");
    let_files_settle();
    machine.ok("snapshot create app");
    machine.write("app/notes", "new");

    let restore = machine.traffic("snapshot restore app --yes");

    assert!(restore.sent + restore.received < 10_000, "{restore:?}");
    assert_eq!(machine.read("app/notes"), "old");
}

#[test]
fn a_listing_of_several_pages_is_asked_for_at_once() {
    let machine = Tapped::with("exclude = ['*.tmp']");
    let dir = machine.path("app").join(vec!["d".repeat(250); 12].join("/"));
    fs::create_dir_all(&dir).unwrap();
    (0..2500).for_each(|number| fs::write(dir.join(format!("{number}.tmp")), "").unwrap());

    let traffic = machine.traffic("snapshot create app --quiet");

    assert!(traffic.received > 6 << 20 && traffic.most_at_once >= 3, "{traffic:?}");
    assert_eq!(machine.json("snapshot create app")["left_out"].as_array().unwrap().len(), 2500);
}
