//! Targets that cannot hold all of a snapshot. What they lack is named, and the rest is restored.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{XattrFlags, setxattr};
use serde_json::Value;

use super::scripts::{EXFAT, SSHFS, with_disk, with_mounts};
use crate::support::{Machine, noise};

/// A snapshot of `work`, with one of each thing that some filesystem refuses.
fn odd_work() -> Machine {
    let machine = Machine::new();
    machine.write("work/large", noise(1, 3_000_000));
    machine.write("work/twins/BIG", noise(2, 3_000_000));
    machine.write("work/twins/big", noise(3, 3_000_000));
    machine.write(OsStr::from_bytes(b"work/not-utf8-\xff"), "odd");
    machine.sh("echo outside > outside; cd work; mkdir a:b twins/DIR twins/dir
         echo plain > plain; chmod 600 plain; touch -d @1500000000 plain; echo late > late; touch -d @5000000000 late
         echo linked > a:b/first; ln a:b/first second; ln a:b/first third; ln large large-too
         echo upper > twins/DIR/upper; echo lower > twins/dir/lower
         ln -s plain link; ln -s missing dangling; ln -s ~/outside absolute; mkfifo fifo");
    setxattr(machine.path("work/plain"), "user.note", b"kept", XattrFlags::empty()).unwrap();
    machine.ok("snapshot create work");
    machine
}

/// Restores into `disk/out` with `--to`, and into `disk/root` in place. Runs `check` in each, and returns the reports.
fn restore_both_ways(machine: &Machine, mount: &str, check: &str) -> [Value; 2] {
    let script = format!(
        "exits 3 snapshot restore work --to disk/out --json > to.json
         mkdir disk/root; echo mine | tee disk/root/extra disk/root/plain disk/root/fifo; cp -r disk/root before
         snapkeep source add other disk/root
         exits 3 snapshot restore work --into other --yes --json > in-place.json
         for root in disk/out disk/root; do (
             cd $root; cmp large ~/work/large; cmp large-too large; grep linked second; grep linked third
             grep plain plain; test $(stat -c %Y plain) = 1500000000; test ! -e extra; test ! -e .snapkeep-restore
             {check}
         ); done
         test ! -e disk/out/fifo; grep mine disk/root/fifo
         exits 3 snapshot restore work --into other --yes
         snapkeep undo other u1 --yes; diff -r before disk/root"
    );
    with_disk(machine, mount, &script);
    ["to.json", "in-place.json"].map(|report| serde_json::from_str(&machine.read(report)).unwrap())
}

#[track_caller]
fn assert_names(report: &Value, expected: &[(&str, &str)]) {
    let unmet = report["unmet"].as_array().unwrap();
    for (path, what) in expected {
        let fits = |one: &Value| one["path"] == *path && one["what"].as_str().unwrap().contains(what);
        assert!(unmet.iter().any(fits), "{path}: {what} is not in {unmet:#?}");
    }
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn exfat_gets_all_that_it_can_hold() {
    let machine = odd_work();
    let check = "cmp twins/BIG ~/work/twins/BIG; test \"$(ls twins/DIR)\" = upper; test ! -e link";

    for report in restore_both_ways(&machine, EXFAT, check) {
        assert!(!report["unmet"].to_string().contains("a:b/first"));
        assert_names(
            &report,
            &[
                ("a:b", "does not allow"),
                ("not-utf8-\\xff", "does not allow"),
                ("twins/big", "takes it for another"),
                ("twins/dir", "takes it for another"),
                ("link", "symbolic link"),
                ("fifo", "special file"),
                ("large-too", "a copy"),
                ("third", "a copy"),
                ("plain", "mode 0600"),
                ("plain", "attribute user.note"),
            ],
        );
    }
}

#[test]
#[ignore = "needs root and sshfs"]
fn sshfs_gets_all_that_it_can_hold_and_no_link_is_followed() {
    let machine = odd_work();
    machine.sh("touch -d @1400000000 outside");
    let check = "diff -r twins ~/work/twins; test $(readlink link) = plain; test $(readlink dangling) = missing";

    for report in restore_both_ways(&machine, SSHFS, check) {
        let expected =
            [("link", "own time"), ("fifo", "special file"), ("late", "time"), ("plain", "attribute user.note")];
        assert_names(&report, &expected);
    }
    machine.sh("test $(stat -c %Y outside) = 1400000000");
}

#[test]
#[ignore = "needs root and loop devices"]
fn an_attribute_that_is_too_large_for_ext4_is_named() {
    let mount = "mkdir disk work; truncate -s 32M image; mkfs.ext4 -q -b 4096 image; mount -o loop image disk\n";
    let script = "mount -t tmpfs volume work; echo photo > work/photo
                  setfattr -n user.thumbnail -v 0x$(head -c 16000 /dev/zero | tr '\\0' a) work/photo
                  snapkeep snapshot create work; snapkeep source add other disk/root
                  exits 3 snapshot restore work --to disk/out; diff -r work disk/out
                  exits 3 snapshot restore work --into other --yes; diff -r work disk/root";
    with_disk(&Machine::new(), mount, script).tells("attribute user.thumbnail (there is no room for it): photo");
}

#[test]
fn a_name_that_is_too_long_is_named_and_not_counted() {
    let machine = Machine::new();
    let long = "x".repeat(300);
    machine.sh(&format!(
        "mkdir -p tree/dir work; echo inner > tree/dir/inner; echo plain > tree/plain
         tar -cf tree.tar -C tree --transform s/dir/{long}/ dir plain"
    ));
    machine.ok("source add work work");
    machine.ok("import work tree.tar");

    let to = machine.run("snapshot restore work --to out --json").exits(3).json();
    let in_place = machine.run("snapshot restore work --yes --json").exits(3).json();

    assert_eq!((&to["files"], &to["bytes"]), (&1.into(), &6.into()));
    for (report, root) in [(to, "out"), (in_place, "work")] {
        assert_names(&report, &[(&long, "does not allow")]);
        assert_eq!(machine.sh(&format!("ls -A {root}")).stdout, "plain\n");
    }
    machine.ok("undo work --yes");
    assert_eq!(machine.sh("ls -A work").stdout, "");
}

#[test]
fn a_file_that_is_too_large_is_named_and_what_it_would_replace_stays() {
    for via in ["", "--via env"] {
        let machine = Machine::new();
        machine.write("work/large", noise(1, 3_000_000));
        machine.sh(
            r#"cd work; echo saved > small; ln large twin; cp large new; cp large was-a-dir; truncate -s 1T sparse
               python3 -c "import sqlite3
sqlite3.connect('app.db').execute('create table t as select zeroblob(3000000)')"
               mkdir -p ../root/was-a-dir; cd ../root; echo mine | tee large small extra was-a-dir/inner
               python3 -c "import os, sqlite3; db = sqlite3.connect('app.db'); db.execute('pragma journal_mode=wal')
db.execute('create table mine(a)'); os._exit(0)"
               cp -a . ../before"#,
        );
        machine.ok("snapshot create work");
        let script = format!(
            r#"snapkeep source add other "$PWD/root" {via}; ulimit -f 2000
               exits 3 snapshot restore work --to out --json > to.json; test "$(ls -A out)" = small
               exits 3 snapshot restore work --into other --yes --json > in-place.json
               grep saved root/small; test ! -e root/extra; test -s root/app.db-wal
               diff -r -x small -x extra before root
               snapkeep undo other --yes; diff -r -x 'app.db*' before root"#
        );
        with_mounts(&machine, &script);

        for report in ["to.json", "in-place.json"] {
            let names = ["app.db", "large", "new", "sparse", "was-a-dir"].map(|path| (path, "this size"));
            let report = serde_json::from_str(&machine.read(report)).unwrap();
            assert_names(&report, &names);
            assert_names(&report, &[("twin", "")]);
        }
    }
}

#[test]
#[ignore = "needs root and loop devices"]
fn a_sparse_file_that_is_too_large_for_ext4_is_named() {
    let mount = "mkdir disk work; truncate -s 32M image; mkfs.ext4 -q -b 4096 image; mount -o loop image disk\n";
    let script =
        "mount -t tmpfs volume work; echo small > work/small; echo start > work/huge; truncate -s 17T work/huge
                  snapkeep snapshot create work; snapkeep source add other disk/root
                  exits 3 snapshot restore work --to disk/out; test $(ls -A disk/out) = small
                  exits 3 snapshot restore work --into other --yes; test $(ls -A disk/root) = small";
    with_disk(&Machine::new(), mount, script).tells("a file of this size, so it is left out: huge");
}

#[test]
#[ignore = "needs root and exfat-fuse"]
fn a_live_file_stays_if_the_target_cannot_hold_its_other_spelling() {
    let script = "mkdir -p work/Docs disk/root/docs; truncate -s 3M work/Large work/Docs/large; echo saved > work/small
                  echo mine | tee disk/root/large disk/root/docs/large
                  snapkeep snapshot create work; snapkeep source add other disk/root; ulimit -f 2000
                  exits 1 snapshot restore work --into other --yes; grep mine disk/root/docs/large
                  mv disk/root/docs disk/root/moved; mv disk/root/moved disk/root/Docs
                  exits 3 snapshot restore work --into other --yes
                  grep mine disk/root/large; grep mine disk/root/Docs/large; grep saved disk/root/small";
    with_disk(&Machine::new(), EXFAT, script).tells("spell its directory as the snapshot does");
}
