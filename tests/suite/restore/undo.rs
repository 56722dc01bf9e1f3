//! `undo` puts back what a restore changed, and nothing else.

use super::{changes, edit_work, only, saved_work, work};

#[test]
fn a_second_undo_redoes_and_safety_snapshots_are_never_the_latest() {
    let (machine, saved) = saved_work();
    machine.run("undo work --yes").exits(1).tells("no restore of work to undo");
    let edited = edit_work(&machine);
    assert_eq!(machine.json("snapshot restore work --yes")["undo"], "u1");

    for expected in [&edited, &saved, &edited] {
        machine.ok("undo work --yes").prints("Undone.");
        assert_eq!(&work(&machine), expected);
    }

    assert_eq!(machine.versions("work"), [1]);
    machine.ok("snapshot list work --all").prints("u4");
    machine.ok("snapshot restore work latest --yes");
    assert_eq!(work(&machine), saved);
}

#[test]
fn later_work_on_other_paths_stays_and_on_the_same_paths_can_be_had_back() {
    let (machine, _) = saved_work();
    machine.sh("rm -r work/notes; printf edited > work/plan");
    machine.ok("snapshot restore work --yes");
    machine.sh("cd work; printf later | tee notes/tomorrow src/main plan");
    let later = work(&machine);

    let report = machine.json("undo work --yes");

    assert_eq!(changes(&report), ["remove notes/today", "remove notes/yesterday", "change plan"]);
    assert_eq!(only(&work(&machine), &["notes/tomorrow", "src"]), only(&later, &["notes/tomorrow", "src"]));
    machine.ok("undo work --yes");
    assert_eq!(work(&machine), later);
}

#[test]
fn an_earlier_restore_is_undone_by_its_name() {
    let (machine, _) = saved_work();
    edit_work(&machine);
    machine.ok("snapshot restore work --yes --path plan");
    machine.ok("snapshot restore work --yes --path src");

    assert_eq!(changes(&machine.json("undo work u1 --yes")), ["change plan"]);

    assert_eq!(machine.read("work/plan"), "edited");
    machine.run("undo work u9 --yes").exits(1).tells("u9");
    machine.run("undo work v1 --yes").exits(2).tells("such as u3");
}

#[test]
fn a_safety_snapshot_speaks_only_for_the_paths_that_its_restore_changed() {
    let (machine, _) = saved_work();
    edit_work(&machine);
    machine.ok("snapshot restore work --yes");

    for path in ["src/main", "nowhere"] {
        machine.run(&format!("snapshot restore work u1 --yes --path {path}")).exits(1).tells("is not in this snapshot");
    }

    assert_eq!(changes(&machine.json("snapshot restore work u1 --yes --path notes")), ["remove notes/yesterday"]);
    assert_eq!(changes(&machine.json("snapshot restore work u1 --yes --path src/extra")), ["add src/extra"]);
}

#[test]
fn a_journal_that_the_rules_exclude_comes_back_if_the_restore_removed_it() {
    let machine = crate::support::Machine::new();
    machine.write("app/a.db", "");
    crate::support::writer::ledger(machine.path("app/a.db"), crate::support::writer::Journal::Wal, 5);
    machine.ok("snapshot create app --exclude '*-wal'");
    machine.sh("rm app/a.db; echo orphan > app/a.db-wal");
    machine.ok("snapshot restore app --yes");
    assert!(!machine.exists("app/a.db-wal"));
    machine.ok("undo app --yes");
    assert_eq!(machine.read("app/a.db-wal"), "orphan\n");
}

#[test]
fn the_command_that_is_offered_for_undoing_names_the_store() {
    let machine = crate::support::Machine::new();
    machine.write("app/file", "saved");
    machine.ok("init --store 'my store'");
    machine.ok("snapshot create app --store 'my store'");
    machine.write("app/file", "edited");
    let printed = machine.ok("snapshot restore app --yes --store 'my store'").stdout;
    machine.ok(&format!("{} --yes", printed.split_once("To undo: snapkeep ").unwrap().1));
    assert_eq!(machine.read("app/file"), "edited");
}
