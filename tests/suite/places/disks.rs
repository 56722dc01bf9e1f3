//! Ordinary set-ups on local disks: disks that take turns, root in a user's store, and a synced folder.

use super::{restores, with_notes};
use crate::support::machine::{NOBODY, is_root};
use crate::support::{Machine, Run};

/// A machine with the remotes `one` and `two` at `usb/store`. Their disks lie beside that, and neither is plugged in.
fn with_two_disks() -> Machine {
    let machine = with_notes("laptop");
    for name in ["one", "two"] {
        machine.mkdir("usb");
        machine.ok(&format!("remote add {name} usb/store --create"));
        machine.ok("backup-all");
        machine.sh(&format!("mv usb {name}"));
    }
    machine
}

#[test]
fn of_two_disks_at_one_mount_point_the_absent_one_is_skipped_until_it_is_overdue() {
    let machine = with_two_disks();
    machine.ok("backup-all").tells("Skipped the remote one").tells("Skipped the remote two");
    machine.sh("mv one usb");
    machine.ok("backup-all --check");
    machine.run("status --check").exits(1).tells("one is 2 snapshots behind");
    machine.ok("backup-all").tells("Skipped the remote two");
    machine.ok("status --check").prints("Remote two: its disk is away");
    restores(&machine, "notes v4 --store one", &machine);
    machine.run("push two").exits(1).tells("another remote");

    machine.sh("for note in .local/state/snapkeep/removable/*; do echo 2001-01-01T00:00:00Z > $note; done");
    machine.run("backup-all").exits(1).tells("away and overdue");
    machine.run("status --check").exits(1).tells("the remote two is away and overdue");
    machine.sh("mv usb one; mv two usb");
    machine.ok("backup-all");
    machine.ok("status --check");
}

#[test]
fn a_disk_that_takes_turns_still_cannot_be_rolled_back_or_swapped_unnoticed() {
    let machine = with_two_disks();
    machine.sh("cp -a one usb");
    machine.ok("backup-all");
    machine.sh("rm -r usb; mv one usb");
    machine.run("backup-all").exits(1).tells("older copy");
    machine.sh("rm -r usb");
    Machine::new().ok(&format!("init --store {}", machine.path("usb/store").display()));
    machine.run("backup-all").exits(1).tells("none of the disks");
}

#[test]
fn a_single_disk_is_skipped_only_if_it_is_said_to_be_removable() {
    for (flag, code) in [("", 1), ("--removable", 0)] {
        let machine = with_notes("laptop");
        machine.ok(&format!("remote add spare usb/store --create {flag}"));
        machine.sh("rm -r usb");
        machine.run("backup-all").exits(code);
        assert!(!machine.exists("usb"));
    }
}

#[test]
fn what_root_makes_in_a_users_store_and_home_belongs_to_that_user() {
    if !is_root() {
        return;
    }
    for user_goes_first in [true, false] {
        let user = with_notes("laptop").into_ordinary();
        if user_goes_first {
            user.ok("remote add spare spare --create");
            user.ok("backup-all");
        }
        let mut root = Machine::new();
        root.set("HOME", &user.home).set("SNAPKEEP_HOST", "laptop");
        user.write("notes/more", "more");
        if !user_goes_first {
            root.ok("init");
            root.ok(&format!("remote add spare {} --create", user.path("usb/store").display()));
        }
        for command in ["backup-all", "gc --full", "verify"] {
            root.ok(command);
        }
        let mut find = root.program("find");
        let of_root = find.arg(&user.home).args(["!", "-uid", &NOBODY.to_string()]).output().unwrap();
        assert_eq!(Run::of("find", of_root).stdout, "");
        user.ok("backup-all");
    }
}

#[test]
fn a_conflict_copy_in_the_log_is_named_stops_gc_and_is_salvaged() {
    for (format, suffix) in
        [(1, ".sync-conflict-20260101-030000-AAAAAAA"), (2, " (desk's conflicted copy)"), (2, "-DESK")]
    {
        let (laptop, desk) = (with_notes("laptop"), with_notes("desk"));
        laptop.ok(&format!("init --store synced --format {format}"));
        laptop.ok("create notes --store synced");
        let synced = laptop.path("synced").display().to_string();
        desk.sh(&format!("cp -a {synced} synced"));
        laptop.ok("create notes --store synced");
        desk.write("notes/own", "only on the desk");
        desk.ok("create notes --store synced");
        desk.sh(&format!(
            "for entry in synced/log/*/*2*; do cp $entry \"{synced}/log/000000000/${{entry##*/}}{suffix}\"; done"
        ));

        laptop.run("verify --store synced").exits(1).prints(suffix).prints("conflict copy");
        laptop.run("repair --store synced").exits(1).tells("let the sync finish");
        desk.sh(&format!("cp -a synced/packs synced/index {synced}"));
        laptop.run("gc --full --store synced").exits(1).tells("conflict copy");
        laptop.ok("repair --store synced");
        laptop.ok("gc --full --store synced");
        laptop.ok("verify --store synced");
        restores(&laptop, "notes@desk --store synced", &desk);
        assert_eq!(laptop.versions("notes@laptop --store synced"), [1, 2]);
    }
}

#[test]
fn an_entry_that_is_synced_after_gc_has_freed_its_number_is_salvaged_by_the_nightly_job() {
    let (laptop, desk) = (with_notes("laptop"), with_notes("desk"));
    laptop.ok("remote add synced synced --create --plain");
    laptop.ok("create notes --store synced --host first");
    let synced = laptop.path("synced").display().to_string();
    desk.sh(&format!("cp -a {synced} synced"));
    desk.write("notes/own", "only on the desk");
    desk.ok("create notes --store synced");
    laptop.ok("backup-all");
    laptop.ok("gc --full --store synced");
    desk.sh(&format!("cp -a synced/packs synced/index {synced}; cp synced/log/*/*2* {synced}/log/000000000"));

    laptop.run("gc --full --store synced").exits(1).tells("conflict copy");
    laptop.ok("backup-all");
    laptop.ok("gc --full --store synced");
    restores(&laptop, "notes@desk v1 --store synced", &desk);
}

#[test]
fn setup_and_the_schedule_do_without_the_disk_that_is_away() {
    let machine = with_two_disks().with_own_crontab();
    machine.sh("mv two usb");
    machine.ok("setup --yes");
    assert!(machine.read("crontab").contains("backup-all"));
}

#[test]
fn a_mere_duplicate_of_an_entry_or_a_foreign_file_is_no_conflict() {
    let machine = with_notes("laptop");
    machine.ok("create notes");
    machine.sh("cd .local/share/snapkeep/store/log/0*; cp *1 '000000000001 (1)'; echo text > 000000000001.txt");
    machine.ok("verify");
    machine.ok("gc --full");
    machine.ok("verify");
}
