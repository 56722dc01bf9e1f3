//! Bringing back what has been forgotten.

use crate::support::{Machine, image, noise};

/// Three snapshots of `notes`, of which the first has a name. Each has a large file of its own.
fn with_three_snapshots(format: u32) -> Machine {
    let machine = Machine::new();
    machine.ok(&format!("init --format {format}"));
    for (night, flags) in (1..).zip(["--name first", "", ""]) {
        machine.write("notes/diary", noise(night, 50_000));
        machine.write("notes/secret", "hunter2");
        machine.ok(&format!("create notes {flags}"));
        machine.sh(&format!("cp -a notes night{night}"));
    }
    machine
}

#[test]
fn a_forgotten_snapshot_comes_back_with_its_version_and_name_until_gc_takes_it() {
    for format in [1, 2] {
        let machine = with_three_snapshots(format);
        machine.ok("list --forgotten").prints("No forgotten");
        machine.ok("forget notes v1 v2 v3 --yes");
        assert_eq!(machine.versions("notes --forgotten"), [1, 2, 3]);
        machine.run("unforget notes v9").exits(1).tells("--forgotten");
        machine.ok("unforget notes v3");
        machine.ok("unforget notes first");
        assert_eq!((machine.versions("notes"), machine.versions("--forgotten")), (vec![1, 3], vec![2]));

        machine.ok("gc --full");
        machine.run("unforget notes --all").exits(1).tells("no forgotten snapshot");
        machine.ok("restore notes first --to back");
        assert_eq!(image(machine.path("back")), image(machine.path("night1")));
        machine.ok("verify");
    }
}

#[test]
fn a_name_that_has_been_given_again_stays_with_the_new_snapshot() {
    let machine = with_three_snapshots(2);
    machine.ok("forget notes v1 v2 --yes");
    machine.ok("create notes --name first");
    let back = machine.json("unforget notes --all");
    assert!(back["snapshots"][0]["version"] == 1 && back["snapshots"][0]["name"].is_null(), "{back}");
    assert_eq!(machine.versions("notes"), [1, 2, 3, 4]);
}

#[test]
fn what_a_rewrite_has_taken_out_does_not_come_back() {
    let machine = with_three_snapshots(2);
    machine.ok("forget notes v1 --yes");
    machine.ok("rewrite notes --exclude secret --yes");
    assert!(machine.versions("--forgotten").is_empty());
}
