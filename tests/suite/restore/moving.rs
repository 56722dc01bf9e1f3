//! Restoring where the snapshot was not made: a missing root, another source, a new machine.

use super::{beside, changes, only, saved_work, work};
use crate::support::homes::{self, files_in};
use crate::support::{Machine, image};

#[test]
fn a_root_that_is_missing_or_empty_is_filled_and_emptied_again() {
    for wipe in ["rm -r work", "rm -r work/*"] {
        let (machine, saved) = saved_work();
        machine.sh(wipe);
        let existed = machine.exists("work");
        machine.ok("snapshot restore work --dry-run").prints("6 to add");
        assert_eq!(machine.exists("work"), existed);

        machine.ok("snapshot restore work --yes");

        assert_eq!(work(&machine), saved);
        machine.ok("undo work --yes");
        assert_eq!(machine.sh("ls -A work").stdout, "");
    }
}

#[test]
fn a_restore_into_another_source_is_undone_there() {
    let (machine, saved) = saved_work();
    machine.write("copy/own", "own");
    machine.ok("source add copy copy");
    let before = image(machine.path("copy"));

    machine.ok("snapshot restore work --into copy --yes").prints("snapkeep undo copy u1");

    assert_eq!((image(machine.path("copy")), work(&machine)), (saved.clone(), saved));
    machine.run("undo work --yes").exits(1);
    machine.ok("undo copy --yes");
    assert_eq!(image(machine.path("copy")), before);
}

#[test]
fn a_new_machine_takes_a_profiles_snapshot_into_its_usual_root() {
    let old = Machine::new();
    let home = homes::pi(&old);
    old.ok("snapshot create pi --host old");
    let new = beside(&old, Machine::new());
    new.ok("snapshot restore pi --dry-run").tells("using pi@old");
    assert!(!new.exists(".pi") && !new.exists(".config/snapkeep/config.toml"));

    new.ok("snapshot restore pi --yes").tells("Added source pi").prints("sign in again");

    assert_eq!(files_in(new.path(home.root)), home.kept);
    let state = ["prompts", "sessions", "themes"];
    assert_eq!(only(&home.image(&new), &state), only(&home.image(&old), &state));
    new.ok("snapshot restore pi").prints("Nothing to change");
    new.ok("undo pi --yes");
    assert_eq!(files_in(new.path(home.root)), [""; 0]);
}

#[test]
fn an_absolute_path_works_before_the_new_machine_has_the_source() {
    let old = Machine::new();
    let home = homes::pi(&old);
    old.ok("snapshot create pi");
    let new = beside(&old, Machine::new());
    let path = new.path(home.at("prompts/review.md"));

    new.ok(&format!("snapshot restore pi --to copy --path {path:?}"));
    let report = new.json(&format!("snapshot restore pi --yes --path {path:?}"));

    assert_eq!(files_in(new.path("copy")), ["prompts/review.md"]);
    assert_eq!(changes(&report), ["add prompts", "add prompts/review.md"]);
}

#[test]
fn any_other_snapshot_has_to_be_told_where_it_belongs() {
    let (old, saved) = saved_work();
    let new = beside(&old, Machine::ordinary());

    new.run("snapshot restore work --yes").exits(1).tells("snapkeep source add work DIR --from work@");
    new.ok("source add work far/away/work --from work");
    new.ok("snapshot restore work --yes");

    assert_eq!(image(new.path("far/away/work")), saved);
}
