//! Roots on filesystems of their own. Each story mounts them in a namespace that ends with it.

use super::scripts::{KILL_AT_RENAME, with_mounts};
use crate::support::{Machine, noise};

/// Makes the directory `volume`, which is to be bound elsewhere. The portable calls see only a mount of another filesystem.
const VOLUME: &str =
    if cfg!(feature = "portable") { "mkdir volume; mount -t tmpfs other volume" } else { "mkdir volume" };

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_root_that_is_a_mount_point_is_restored_and_undone() {
    let machine = Machine::new();
    machine.write("work/notes/today", "saved");
    with_mounts(
        &machine,
        "snapkeep snapshot create work; cp -a work saved
         mount -t tmpfs volume work; mkdir work/lost+found; echo new > work/extra
         snapkeep snapshot restore work --yes
         rmdir work/lost+found; diff -r saved work
         snapkeep undo work --yes
         test \"$(ls -A work)\" = extra",
    );
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_change_beneath_an_inner_mount_is_refused_by_name() {
    for mount in ["-t tmpfs volume", "--bind volume"] {
        let machine = Machine::new();
        machine.mkdir("work/inner");
        let script = format!(
            "{VOLUME}; mount {mount} work/inner; echo saved | tee work/plan work/inner/file
             snapkeep snapshot create work
             echo edited | tee work/plan work/inner/file
             snapkeep snapshot restore work --yes && exit 1
             grep edited work/plan; grep edited work/inner/file
             echo saved > work/inner/file; snapkeep snapshot create work; echo again > work/plan
             snapkeep snapshot restore work --yes; grep edited work/plan"
        );
        with_mounts(&machine, &script).tells("work/inner/file: another filesystem is mounted at inner");
    }
}

/// `work/inner` is a mount of `volume`. It and `work/plan` have been edited since their snapshot.
const EDITED_BENEATH_A_MOUNT: &str = "mkdir -p volume/dir work/inner; mount --bind volume work/inner
    echo saved | tee work/plan volume/file volume/dir/gone; chmod 750 volume; cp -a volume saved
    snapkeep snapshot create work
    echo edited | tee work/plan volume/file volume/extra; rm -r volume/dir; chmod 755 volume; cp -a volume edited";

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_path_beneath_an_inner_mount_is_restored_and_undone() {
    let script = format!(
        "{VOLUME}; {EDITED_BENEATH_A_MOUNT}
         snapkeep snapshot restore work --yes --path inner/file --path plan && exit 1
         diff -r edited volume
         snapkeep snapshot restore work --yes --path inner
         diff -r saved volume; grep edited work/plan; test \"$(stat -c %a.%y saved)\" = \"$(stat -c %a.%y volume)\"
         snapkeep undo work --yes; diff -r edited volume
         snapkeep snapshot restore work --yes --path inner/file; grep saved volume/file; test -e volume/extra"
    );
    with_mounts(&Machine::new(), &script).tells("one filesystem at a time");
}

#[test]
#[ignore = "needs user and mount namespaces, and strace"]
fn a_killed_restore_beneath_a_mount_is_rolled_back_when_the_mount_is_there() {
    let script = format!(
        "{KILL_AT_RENAME}{VOLUME}; {EDITED_BENEATH_A_MOUNT}
         kill_at_rename file restore work --yes --path inner; test ! -e volume/file
         umount work/inner; snapkeep snapshot create work
         mount --bind volume work/inner; snapkeep snapshot create work
         diff -r edited volume"
    );
    with_mounts(&Machine::new(), &script).tells("rolled back an interrupted restore");
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_mount_point_is_never_replaced() {
    let script = "mkdir work; echo saved > work/file; snapkeep snapshot create work
                  echo edited > outside; mount --bind outside work/file
                  snapkeep snapshot restore work --yes --path file && exit 1
                  grep edited outside";
    with_mounts(&Machine::new(), script).tells(if cfg!(feature = "portable") { "busy" } else { "hint: unmount it" });
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_disk_that_really_fills_is_left_as_it_was() {
    let machine = Machine::new();
    machine.write("work/large", noise(1, 1_000_000));
    machine.write("work/plan", "saved");
    let script = "snapkeep snapshot create work
                  mount -t tmpfs -o size=512k volume work; echo edited > work/plan
                  snapkeep snapshot restore work --yes && exit 1
                  test \"$(ls -A work)\" = plan; grep edited work/plan";
    with_mounts(&machine, script).tells("free some space");
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_store_whose_disk_really_fills_keeps_its_snapshots_and_can_be_thinned() {
    let machine = Machine::new();
    machine.write("work/plan", "saved");
    machine.write("first", noise(1, 400_000));
    machine.write("second", noise(2, 800_000));
    let script = "mkdir disk; mount -t tmpfs -o size=1m volume disk; export SNAPKEEP_STORE=$PWD/disk/store
        snapkeep init; cp first work/large; snapkeep snapshot create work
        rm work/large; snapkeep snapshot create work
        find disk -type f | sort > before
        cp second work/large; snapkeep snapshot create work && exit 1
        find disk -type f | sort | cmp - before
        cat /dev/zero > disk/filler || true
        snapkeep verify; snapkeep snapshot restore work v1 --to out; cmp first out/large
        snapkeep forget work v1 --yes; snapkeep gc --now; rm disk/filler
        snapkeep snapshot create work; snapkeep verify";
    with_mounts(&machine, script).tells("free some space");
}
