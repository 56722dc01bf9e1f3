//! A restore that is damaged, killed or blocked leaves the old state, whole.

use std::fs;

use super::{edit_work, saved_work, work};
use crate::support::writer::{Journal, Writer, audit, ledger};
use crate::support::{Machine, noise};

/// Has a guard run `action` when all is staged, which is the last moment before the swap.
fn once_staged(machine: &Machine, action: &str) {
    let (root, staging) = (machine.path("work"), machine.path("work/.snapkeep-restore"));
    let script = format!("if test -d {staging:?}; then {action}; fi");
    machine.configure(&format!(
        "[sources.work]\nroot = {root:?}\nguard = [{{ on = ['restore'], command = ['sh', '-c', {script:?}] }}]"
    ));
}

#[test]
fn a_damaged_chunk_changes_nothing() {
    let machine = Machine::new();
    machine.write("work/large", noise(1, 1_000_000));
    machine.write("work/small", "saved");
    machine.ok("snapshot create work");
    let packs = walkdir::WalkDir::new(machine.default_store().join("packs")).into_iter().flatten();
    let pack = packs.max_by_key(|pack| pack.metadata().unwrap().len()).unwrap().into_path();
    let mut bytes = fs::read(&pack).unwrap();
    bytes[500_000] ^= 1;
    machine.chmod(&pack, 0o600);
    fs::write(pack, bytes).unwrap();
    machine.sh("rm work/large; echo edited > work/small");
    let edited = work(&machine);

    machine.run("snapshot restore work --yes").exits(1).tells("large").tells("nothing was changed");

    assert_eq!(work(&machine), edited);
    machine.run("undo work --yes").exits(1).tells("no restore of work to undo");
}

#[test]
fn after_a_kill_the_next_command_rolls_back() {
    let (machine, _) = saved_work();
    let edited = edit_work(&machine);
    once_staged(&machine, "kill -KILL $PPID");
    for (next, code) in [("snapshot create work", 0), ("undo work --yes", 1), ("snapshot restore work --dry-run", 0)] {
        assert_eq!(machine.run("snapshot restore work v1 --yes").code, None);
        assert!(machine.exists("work/.snapkeep-restore"));

        machine.run(next).exits(code).tells("rolled back an interrupted restore");

        assert_eq!(work(&machine), edited);
    }
}

#[test]
fn a_signal_or_a_guard_at_the_last_moment_rolls_back_at_once() {
    let (machine, _) = saved_work();
    let edited = edit_work(&machine);
    for (action, code) in [("kill -INT $PPID; sleep 30", 130), ("kill -TERM $PPID; sleep 30", 143), ("false", 1)] {
        once_staged(&machine, action);

        machine.run("snapshot restore work --yes").exits(code);

        assert_eq!(work(&machine), edited);
    }
}

#[test]
fn a_second_restore_and_a_snapshot_are_told_that_one_is_running() {
    let (machine, saved) = saved_work();
    edit_work(&machine);
    let (binary, told) = (&machine.binary, machine.path("told"));
    let rival = |verb| format!("! {binary:?} snapshot {verb} 2>> {told:?}");
    once_staged(&machine, &format!("{} && {}", rival("restore work --yes"), rival("create work")));

    machine.ok("snapshot restore work --yes");

    let told = machine.read("told");
    assert!(told.contains("error: another restore") && told.contains("error: a restore of"), "{told}");
    assert_eq!(work(&machine), saved);
}

#[test]
fn a_database_that_is_open_even_idly_is_not_replaced() {
    for journal in [Journal::Wal, Journal::Rollback] {
        let machine = Machine::new();
        let database = machine.path("work/state");
        ledger(&database, journal, 3);
        machine.write("work/notes", "saved");
        machine.ok("snapshot create work");
        machine.write("work/notes", "edited");
        let mut writer = Writer::start(&database, journal);
        writer.commit(2);

        let refused = machine.run("snapshot restore work --yes").exits(1);

        refused.tells("work/state is open in").tells(&writer.id().to_string());
        assert_eq!(machine.read("work/notes"), "edited");
        machine.ok("snapshot restore work --yes --path notes");
        assert_eq!(writer.commit(1), 6);
        writer.close();
        machine.ok("snapshot restore work --yes");
        assert_eq!(audit(&database), 3);
    }
}

#[test]
fn a_crashed_writers_journal_goes_with_its_database_and_its_rows_can_be_had_back() {
    for journal in [Journal::Wal, Journal::Rollback] {
        let machine = Machine::new();
        let database = machine.path("work/state.db");
        ledger(&database, journal, 3);
        machine.ok("snapshot create work");
        let mut writer = Writer::start(&database, journal);
        writer.commit(4);
        writer.crash();
        assert!(machine.exists("work/state.db-wal") || machine.exists("work/state.db-journal"));

        machine.ok("snapshot restore work --yes");

        assert_eq!(machine.sh("ls -A work").stdout, "state.db\n");
        assert_eq!(audit(&database), 3);
        machine.ok("undo work --yes");
        assert_eq!(audit(&database), 7);
    }
}

#[test]
fn a_wal_whose_database_was_deleted_does_not_meet_the_restored_one() {
    let machine = Machine::new();
    let database = machine.path("work/state.db");
    ledger(&database, Journal::Wal, 3);
    machine.ok("snapshot create work --exclude '*-wal' --exclude '*-shm'");
    Writer::start(&database, Journal::Wal).commit(4);
    machine.sh("rm work/state.db; test -s work/state.db-wal");

    machine.ok("snapshot restore work --yes --no-delete");

    assert_eq!(machine.sh("ls -A work").stdout, "state.db\n");
    assert_eq!(audit(&database), 3);
}
