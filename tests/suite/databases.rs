//! SQLite databases come out consistent, whatever their writer was doing.

use std::fs;

use crate::support::homes::files_in;
use crate::support::writer::{Journal, Writer, audit, leave_journals_without_database, ledger};
use crate::support::{Machine, image, noise};

const MODES: [Journal; 2] = [Journal::Wal, Journal::Rollback];

#[test]
fn a_database_that_is_written_throughout_has_every_row_committed_before_the_start() {
    for journal in MODES {
        let machine = Machine::new();
        let mut writer = Writer::start(machine.path("app/state?.bin"), journal);
        writer.sql("PRAGMA wal_autocheckpoint = 50");
        writer.commit(200);
        for round in 0..3 {
            let before = writer.keep_writing();
            machine.ok("snapshot create app");
            let after = writer.pause();

            machine.ok(&format!("snapshot restore app --to out{round}"));
            assert_eq!(files_in(machine.path(format!("out{round}"))), ["state?.bin"]);
            assert!((before..=after).contains(&audit(machine.path(format!("out{round}/state?.bin")))), "{journal:?}");
        }
    }
}

#[test]
fn a_transaction_that_is_still_open_is_not_captured() {
    for journal in MODES {
        let machine = Machine::new();
        let mut writer = Writer::start(machine.path("app/db"), journal);
        writer.commit(20);
        writer.sql("BEGIN; UPDATE totals SET entries = 0");

        machine.ok("snapshot create app --dry-run").prints("Would save app: 1 file,");
        machine.ok("snapshot create app").prints("1 file,");

        writer.sql("COMMIT");
        machine.ok("snapshot restore app --to out");
        assert_eq!(audit(machine.path("out/db")), 20);
    }
}

#[test]
fn after_a_crash_it_is_captured_as_sqlite_would_recover_it_and_the_source_stays_as_it_is() {
    for (journal, left) in [(Journal::Wal, "app/db-wal"), (Journal::Rollback, "app/db-journal")] {
        let machine = Machine::ordinary();
        machine.mkdir("app");
        let mut writer = Writer::start(machine.path("app/db"), journal);
        writer.commit(50);
        writer.crash();
        assert!(fs::metadata(machine.path(left)).unwrap().len() > 0);
        machine.chmod("app", 0o555);
        let before = image(machine.path("app"));

        assert_eq!(machine.ok("snapshot create app --quiet").stderr, "");

        assert_eq!(image(machine.path("app")), before);
        assert!(files_in(machine.path(".cache/snapkeep/scratch")).is_empty());
        machine.ok("snapshot restore app --to out");
        assert_eq!(files_in(machine.path("out")), ["db"]);
        fs::copy(machine.path("out/db"), machine.path("recovered")).unwrap();
        assert_eq!(audit(machine.path("recovered")), 50);
    }
}

#[test]
fn a_closed_database_comes_back_byte_for_byte_and_gets_no_files_beside_it() {
    let machine = Machine::new();
    MODES.iter().for_each(|journal| ledger(machine.path(format!("app/{journal:?}")), *journal, 20));
    let before = image(machine.path("app"));
    machine.ok("snapshot create app");
    machine.ok("snapshot restore app --to out");
    assert_eq!((image(machine.path("app")), image(machine.path("out"))), (before.clone(), before));
}

#[test]
fn a_database_that_we_may_only_read_is_captured_while_its_owner_writes() {
    let machine = Machine::ordinary();
    machine.mkdir("app");
    let mut writer = Writer::start(machine.path("app/db"), Journal::Wal);
    writer.commit(20);
    ["app/db", "app/db-wal", "app/db-shm"].iter().for_each(|path| machine.chmod(path, 0o444));
    machine.ok("snapshot create app");
    machine.run("snapshot restore app --to out");
    assert_eq!(audit(machine.path("out/db")), 20);
}

#[test]
fn a_corrupt_database_or_a_fixture_is_stored_as_it_lies_with_its_journals_and_a_warning() {
    let machine = Machine::new();
    let header = b"SQLite format 3\0";
    machine.write("app/short.db", header);
    machine.write("app/garbled.db", [&header[..], &noise(1, 4080)].concat());
    machine.write("app/crashed.db", [&header[..], &noise(2, 8176)].concat());
    machine.write("app/crashed.db-wal", noise(3, 5000));
    machine.write("app/work-journal", "no database's");

    let run = machine.ok("snapshot create app");

    for name in ["short.db", "garbled.db", "crashed.db"] {
        assert!(run.stderr.contains(&format!("{name}: has SQLite's header but")), "{}", run.stderr);
    }
    machine.ok("snapshot restore app --to out");
    assert_eq!(image(machine.path("out")), image(machine.path("app")));
}

#[test]
fn a_night_adds_little_whether_the_database_is_open_or_closed() {
    let machine = Machine::new();
    let mut writer = Writer::start(machine.path("app/db"), Journal::Wal);
    writer.commit(1500);
    let added = || machine.json("snapshot create app")["added_bytes"].as_u64().unwrap();
    assert!(added() > 1_000_000);
    writer.commit(10);
    assert!(added() < 15_000);
    writer.close();
    assert!(added() < 3000);
}

#[test]
fn a_file_that_only_has_the_name_of_a_journal_is_saved_and_restored() {
    for name in ["app/trade-journal", "app/trade-wal", "app/trade-shm"] {
        let machine = Machine::new();
        machine.write("app/trade", "");
        ledger(machine.path("app/trade"), Journal::Rollback, 5);
        machine.write(name, "my notes");
        machine.ok("snapshot create app --dry-run").prints("2 files");
        machine.ok("snapshot create app").prints("2 files");
        machine.write("app/trade", "spoilt");
        machine.ok("snapshot restore app --yes");
        assert_eq!(machine.read(name), "my notes");
    }
}

#[test]
fn an_old_journal_is_not_restored_beside_another_database() {
    for options in ["--no-delete", "--path db-wal"] {
        let machine = Machine::new();
        machine.mkdir("app");
        leave_journals_without_database(machine.path("app/db"));
        machine.write("app/db-journal", "my notes");
        machine.ok("snapshot create app");
        machine.sh("rm app/db*");
        ledger(machine.path("app/db"), Journal::Wal, 7);

        machine.run(&format!("snapshot restore app {options} --yes")).exits(3).tells("db-wal");
        assert!(!machine.exists("app/db-wal"), "{options}");
        machine.ok("snapshot restore app --path db-journal --yes");
        assert_eq!(machine.read("app/db-journal"), "my notes");
        machine.sh("rm app/db-journal");
        assert_eq!(audit(machine.path("app/db")), 7, "{options}");
    }
}

#[test]
fn nothing_takes_the_place_of_the_journal_of_a_database_that_stays() {
    for namesake in [": > db-wal", "echo notes > db-wal", "ln -s elsewhere db-wal", "mkdir db-wal; echo x > db-wal/x"] {
        for options in ["--no-delete", "--path db-wal"] {
            let machine = Machine::new();
            machine.sh(&format!("mkdir app; cd app; {namesake}"));
            machine.ok("snapshot create app");
            machine.sh("rm -r app/db-wal");
            let mut writer = Writer::start(machine.path("app/db"), Journal::Wal);
            writer.commit(7);

            machine.run(&format!("snapshot restore app {options} --yes")).exits(3).tells("db-wal");
            writer.crash();
            assert_eq!(audit(machine.path("app/db")), 7, "{namesake} {options}");
        }
    }
}

#[test]
fn a_blank_journal_that_a_writer_has_open_is_not_replaced() {
    let machine = Machine::new();
    machine.write("app/db-wal", "my notes");
    machine.ok("snapshot create app");
    machine.sh("rm app/db-wal");
    let mut writer = Writer::start(machine.path("app/db"), Journal::Wal);
    writer.sql("PRAGMA wal_checkpoint(TRUNCATE)");
    assert_eq!(machine.read("app/db-wal"), "");

    machine.run("snapshot restore app --no-delete --yes").exits(3).tells("db-wal");
    writer.commit(7);
    writer.crash();
    assert_eq!(audit(machine.path("app/db")), 7);
}

#[test]
fn a_journal_that_alone_differs_is_restored_and_undone_together_with_its_database() {
    let machine = Machine::new();
    machine.mkdir("app");
    leave_journals_without_database(machine.path("app/db"));
    // To stock SQLite this is as opaque as an encrypted database.
    machine.write("app/db", noise(1, 8192));
    machine.sh("cp app/db-wal saved");
    machine.ok("snapshot create app");
    machine.sh("truncate -s +4120 app/db-wal; cp app/db-wal later");

    machine.ok("snapshot restore app --yes");
    machine.sh("cmp saved app/db-wal");
    machine.ok("undo app --yes");
    machine.sh("cmp later app/db-wal");
}

#[test]
fn a_database_whose_name_leaves_no_room_for_a_journal_is_restored_in_place() {
    let (machine, path) = (Machine::new(), format!("app/{}", "n".repeat(250)));
    machine.write("app/other", "");
    ledger(machine.path("made.db"), Journal::Wal, 3);
    let bytes = fs::read(machine.path("made.db")).unwrap();
    machine.write(&path, &bytes);
    machine.ok("snapshot create app");
    fs::remove_file(machine.path(&path)).unwrap();

    machine.ok("snapshot restore app --yes");

    assert!(fs::read(machine.path(&path)).unwrap() == bytes);
    machine.ok("undo app --yes");
    assert!(!machine.exists(&path));
}

#[test]
fn a_database_that_a_browser_holds_exclusively_is_saved() {
    for journal in MODES {
        let machine = Machine::new();
        let mut writer = Writer::start(machine.path("app/db"), Journal::Rollback);
        writer.sql("PRAGMA locking_mode = EXCLUSIVE");
        if matches!(journal, Journal::Wal) {
            writer.sql("PRAGMA journal_mode = WAL");
        }
        writer.commit(20);
        writer.sql("PRAGMA cache_size = 1; BEGIN; UPDATE entries SET amount = 0, note = randomblob(9000)");

        machine.ok("snapshot create app").prints("1 file,");

        machine.ok("snapshot restore app --to out");
        assert_eq!(audit(machine.path("out/db")), 20, "{journal:?}");
    }
}

#[test]
fn a_database_under_a_writer_that_keeps_no_journal_is_saved_and_named() {
    for left_by_another in ["true", "touch -d yesterday app/db-journal"] {
        let machine = Machine::new();
        let mut writer = Writer::start(machine.path("app/db"), Journal::Rollback);
        writer.commit(20);
        writer.sql("PRAGMA journal_mode = MEMORY; PRAGMA cache_size = 1");
        writer.sql("BEGIN; UPDATE entries SET note = randomblob(9000)");
        machine.sh(left_by_another);
        let run = machine.run("snapshot create app").exits(3);
        run.prints("1 file,").tells("db: is locked by a writer that keeps no journal");
    }
}

#[test]
fn a_database_in_another_dialect_comes_back_with_the_commits_of_its_log() {
    let machine = Machine::new();
    let mut writer = Writer::start(machine.path("app/db"), Journal::Wal);
    writer.commit(20);
    writer.sql(
        "CREATE TABLE odd(x); PRAGMA writable_schema = ON;
         UPDATE sqlite_schema SET sql = 'CREATE TABLE odd(x) RANDOM ROWID' WHERE name = 'odd'",
    );
    drop(writer);

    assert_eq!(machine.ok("snapshot create app --quiet").stderr, "");

    machine.ok("snapshot restore app --to out");
    assert_eq!(files_in(machine.path("out")), ["db"]);
    let mend = "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = 'CREATE TABLE odd(x)' WHERE name = 'odd'";
    rusqlite::Connection::open(machine.path("out/db")).unwrap().execute_batch(mend).unwrap();
    assert_eq!(audit(machine.path("out/db")), 20);
}

#[test]
#[ignore = "needs sqlcipher"]
fn an_encrypted_database_comes_back_with_its_journals() {
    let fill = "CREATE TABLE t(x); INSERT INTO t VALUES (randomblob(90000)), (randomblob(90000));";
    let spoil = "PRAGMA cache_size = 1; BEGIN; DELETE FROM t; INSERT INTO t VALUES (randomblob(900000));";
    for (mode, journal) in [("WAL", "db-wal"), ("DELETE", "db-journal")] {
        let machine = Machine::new();
        machine.mkdir("app");
        let create = format!(".system {} snapshot create app --quiet", machine.binary.display());
        machine.write("script", format!("PRAGMA key = 'k'; PRAGMA journal_mode = {mode}; {fill} {spoil}\n{create}\n"));

        machine.sh("sqlcipher app/db < script");

        machine.ok("snapshot restore app --to out");
        assert_eq!(files_in(machine.path("out")), ["db", journal]);
        let query = "PRAGMA key = 'k'; SELECT count(*), sum(length(x)) FROM t";
        machine.sh(&format!("sqlcipher out/db \"{query}\"")).prints("2|180000");
    }
}

#[test]
fn a_directory_or_link_with_the_name_of_a_journal_is_saved() {
    let machine = Machine::new();
    ledger(machine.path("app/travel"), Journal::Rollback, 5);
    machine.write("app/travel-journal/monday", "diary");
    machine.sh("ln -s travel-journal app/travel-wal");
    machine.ok("snapshot create app");
    machine.ok("snapshot restore app --to out");
    assert_eq!(image(machine.path("out")), image(machine.path("app")));
}

#[test]
fn a_journal_that_cannot_be_opened_matters_only_if_it_holds_something() {
    let machine = Machine::ordinary();
    machine.mkdir("app");
    ledger(machine.path("app/db"), Journal::Rollback, 5);
    machine.write("app/db-journal", "");
    machine.chmod("app/db-journal", 0);
    machine.ok("snapshot create app");

    machine.chmod("app/db-journal", 0o600);
    machine.write("app/db-journal", "anything");
    machine.chmod("app/db-journal", 0);
    machine.run("snapshot create app --allow-partial").exits(3).tells("db: not saved: its -journal cannot be opened");
}
