//! Roots on filesystems of their own. Each story mounts them in a namespace that ends with it.

use crate::support::{Machine, Run, noise};

/// Runs a script that may mount, and in which `snapkeep` is the built binary.
#[track_caller]
fn with_mounts(machine: &Machine, script: &str) -> Run {
    let script = format!("snapkeep() {{ {:?} \"$@\"; }}\n{script}", machine.binary);
    let mut unshare = machine.program("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-exc", &script]);
    Run::of(&script, unshare.output().unwrap()).exits(0)
}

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
    for mount in ["-t tmpfs volume", "--bind elsewhere"] {
        let machine = Machine::new();
        machine.mkdir("elsewhere");
        machine.mkdir("work/inner");
        let script = format!(
            "mount {mount} work/inner; echo saved | tee work/plan work/inner/file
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
        snapkeep forget work v1 --yes && exit 1
        snapkeep verify; snapkeep snapshot restore work v1 --to out; cmp first out/large
        rm disk/filler; snapkeep forget work v1 --yes; snapkeep gc --now
        snapkeep snapshot create work; snapkeep verify";
    with_mounts(&machine, script).tells("free some space");
}
