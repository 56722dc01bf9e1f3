//! A source inside another. Neither is saved or restored while the other is half restored.

use super::scripts::{KILL_AT_RENAME, with_mounts};
use crate::support::{Machine, image};

/// `outer` holds `inner` and `beside`. All three have been edited since their snapshots.
fn nested() -> Machine {
    let machine = Machine::new();
    machine.sh("mkdir -p outer/inner outer/beside; echo saved | tee outer/inner/a outer/inner/b outer/beside/c");
    configure(&machine, "", "");
    machine.ok("backup-all");
    machine.sh("echo edited | tee outer/inner/a outer/inner/b outer/beside/c");
    machine
}

/// Has a guard of the source `guarded` run `action` when its restore has staged all files.
fn configure(machine: &Machine, guarded: &str, action: &str) {
    let mut config = String::new();
    for (name, root) in [("outer", "outer"), ("inner", "outer/inner"), ("beside", "outer/beside")] {
        let root = machine.path(root);
        config += &format!("[sources.{name}]\nroot = {root:?}\n");
        if name == guarded {
            let script = format!("if test -d {:?}; then {action}; fi", root.join(".snapkeep-restore"));
            config += &format!("guard = [{{ on = ['restore'], command = ['sh', '-c', {script:?}] }}]\n");
        }
    }
    machine.configure(&config);
}

#[test]
fn while_either_is_restored_the_other_is_busy() {
    for (restored, other) in [("inner", "outer"), ("outer", "inner")] {
        let machine = nested();
        let (binary, told) = (&machine.binary, machine.path("told"));
        let rival = |verb| format!("! {binary:?} snapshot {verb} {other} 2>> {told:?}");
        configure(&machine, restored, &format!("{} && {}", rival("create"), rival("restore --yes")));

        machine.ok(&format!("snapshot restore {restored} --yes"));

        assert_eq!(machine.read("told").matches("which overlaps").count(), 2);
    }
}

#[test]
fn a_restore_waits_for_a_snapshot_of_the_root_around_it() {
    let machine = nested();
    let rival = format!("! {:?} snapshot restore inner --yes 2> {:?}", machine.binary, machine.path("told"));
    let (outer, inner) = (machine.path("outer"), machine.path("outer/inner"));
    machine.configure(&format!(
        "[sources.inner]\nroot = {inner:?}\n[sources.outer]\nroot = {outer:?}
         guard = [{{ on = ['create'], command = ['sh', '-c', {rival:?}] }}]"
    ));

    machine.ok("snapshot create outer");

    assert!(machine.read("told").contains("a restore or a snapshot of"));
}

#[test]
fn roots_that_do_not_overlap_are_not_held_up() {
    let machine = nested();
    let run = |verb| format!("{:?} snapshot {verb}", machine.binary);
    let verbs = ["create beside", "restore beside v1 --yes", "create outer --exclude /inner"];
    configure(&machine, "inner", &verbs.map(run).join(" && "));

    machine.ok("snapshot restore inner --yes");

    assert_eq!(machine.read("outer/beside/c"), "saved\n");
}

#[test]
fn a_killed_restore_is_found_without_its_source_and_without_a_recorded_root() {
    for forget in ["sed -i /inner/d .config/snapkeep/config.toml", "rm .local/state/snapkeep/restores/*/root"] {
        let machine = nested();
        let edited = image(machine.path("outer"));
        configure(&machine, "inner", "kill -KILL $PPID");
        assert_eq!(machine.run("snapshot restore inner --yes").code, None);
        machine.sh(forget);

        machine.ok("snapshot create outer").tells("rolled back an interrupted restore");

        assert_eq!(image(machine.path("outer")), edited);
        configure(&machine, "", "");
        machine.run("undo inner --yes").exits(1).tells("no restore of inner to undo");
    }
}

#[test]
#[ignore = "needs user and mount namespaces, and strace"]
fn after_a_kill_in_the_swap_of_either_the_other_is_saved_whole() {
    for (restored, other, root) in [("inner", "outer", "outer"), ("outer", "inner", "outer/inner")] {
        let script = format!(
            "{KILL_AT_RENAME}cp -r {root} edited
             kill_at_rename b restore {restored} --yes; test ! -e outer/inner/b
             snapkeep snapshot create {other}; snapkeep snapshot restore {other} --to out; diff -r edited out"
        );
        with_mounts(&nested(), &script).tells("rolled back an interrupted restore");
    }
}

#[test]
fn a_restore_that_only_another_user_can_roll_back_is_named() {
    for (restored, other) in [("inner", "outer"), ("outer", "inner")] {
        let machine = nested();
        configure(&machine, restored, "kill -KILL $PPID");
        assert_eq!(machine.run(&format!("snapshot restore {restored} --yes")).code, None);
        machine.sh("rm -r .local/state/snapkeep/restores");

        machine.run(&format!("snapshot create {other}")).exits(3).tells("may be half restored");

        if other == "outer" {
            machine.run("snapshot restore outer v1 --yes").exits(1).tells("outer/inner may be half restored");
        }
    }
}
