//! A root on a disk that ignores Unicode normalisation, as a Mac's does, with or without case.

use super::scripts::{HOLDS, KILL_AT_RENAME, with_disk, zfs};
use crate::support::{Machine, Run};

/// One word with its accent in one character, in two, and in two with capitals.
const COMPOSED: &str = "caf\u{e9}";
const DECOMPOSED: &str = "cafe\u{301}";
const CAPITALS: &str = "CAFE\u{301}";

/// Each kind of disk, with another spelling that it takes for [`COMPOSED`].
const IGNORING_CASE: (&str, &str) = ("insensitive", CAPITALS);
const HEEDING_CASE: (&str, &str) = ("sensitive", DECOMPOSED);
const DISKS: [(&str, &str); 2] = [IGNORING_CASE, HEEDING_CASE];

/// Runs a script with such a disk at `disk`, and the two spellings in `$saved` and `$other`.
#[track_caller]
fn on_disk(machine: &Machine, (case, other): (&str, &str), script: &str) -> Run {
    with_disk(machine, &zfs(case), &format!("{HOLDS}{KILL_AT_RENAME}saved={COMPOSED} other={other}\n{script}"))
}

#[test]
#[ignore = "needs root, zfs-fuse and strace"]
fn the_saved_spelling_comes_back_and_an_undo_or_a_rollback_returns_the_other() {
    let script = r#"mkdir -p disk/work/$saved; echo good | tee disk/work/$saved/$saved disk/work/$saved.txt disk/work/zebra
        snapkeep snapshot create disk/work; cp -r disk/work good
        rm -r disk/work/*; mkdir disk/work/$other; echo bad | tee disk/work/$other/$other disk/work/$other.txt disk/work/zebra
        cp -r disk/work bad
        snapkeep snapshot restore work --yes; diff -r good disk/work
        snapkeep undo work --yes; diff -r bad disk/work
        kill_at_rename zebra restore work --yes; test -d disk/work/.snapkeep-restore
        snapkeep snapshot create work; diff -r bad disk/work"#;
    for disk in DISKS {
        on_disk(&Machine::new(), disk, script).tells("rolled back an interrupted restore");
    }
}

#[test]
#[ignore = "needs root and zfs-fuse"]
fn of_two_names_that_are_one_there_the_second_is_named_and_overwrites_nothing() {
    let script = r#"mkdir work disk/app; echo other > work/$other; echo saved > work/$saved; touch "work/$(printf '\377')"
        snapkeep snapshot create work; snapkeep source add app disk/app
        exits 3 snapshot restore work --to disk/out; holds disk/out $other; grep other disk/out/$other
        exits 3 snapshot restore work --into app --yes; holds disk/app $other; grep other disk/app/$other"#;
    for disk in DISKS {
        on_disk(&Machine::new(), disk, script).tells(&format!("): {COMPOSED}")).tells("does not allow it");
    }
}

#[test]
#[ignore = "needs root and zfs-fuse"]
fn a_directory_that_has_to_stay_loses_nothing() {
    let change = r#"mkdir -p disk/work/$saved; echo good > disk/work/$saved/guide
        snapkeep snapshot create disk/work --exclude '*.log'
        rm -r disk/work/*; mkdir disk/work/$other; echo bad | tee disk/work/$other/guide disk/work/$other/build.log
        cp -r disk/work before"#;
    let restored = r#"exits 3 snapshot restore work --yes
        holds disk/work "$other $other/build.log $other/guide"; grep good disk/work/$other/guide
        snapkeep undo work --yes; diff -r before disk/work"#;
    on_disk(&Machine::new(), IGNORING_CASE, &format!("{change}\n{restored}")).tells("the spelling of the name");

    let refused = "exits 1 snapshot restore work --yes; diff -r before disk/work";
    on_disk(&Machine::new(), HEEDING_CASE, &format!("{change}\n{refused}")).tells("is there under another spelling");
}

#[test]
#[ignore = "needs root and zfs-fuse"]
fn where_case_is_ignored_a_rule_matches_every_normalisation() {
    let script = r#"mkdir disk/app; echo secret | tee disk/app/$other disk/app/$other.key; touch disk/app/notes
        snapkeep source add app "$PWD/disk/app" --manifest rules.toml; snapkeep snapshot create app
        snapkeep snapshot restore app --to out; holds out notes"#;
    let machine = Machine::new();
    machine.write("rules.toml", format!("skip.credential = ['{COMPOSED}', '*\u{e9}.key']"));
    on_disk(&machine, IGNORING_CASE, script);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS ignores normalisation")]
fn where_normalisation_matters_both_names_are_saved_and_restored() {
    let machine = Machine::new();
    machine.sh(&format!("mkdir work; echo one > work/{COMPOSED}; echo two > work/{DECOMPOSED}; cp -r work before"));
    machine.ok("snapshot create work");
    machine.sh("rm work/*");

    machine.ok("snapshot restore work --yes");

    machine.sh("diff -r before work");
}
