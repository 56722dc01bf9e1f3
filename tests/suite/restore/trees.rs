//! Whatever has become of the live tree, an ordinary user gets the snapshot back, and loses nothing else.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{changes, edit_work, only, saved_work, work};
use crate::support::homes::files_in;
use crate::support::{Machine, image};

#[test]
fn the_root_equals_the_snapshot_and_unchanged_files_are_not_rewritten() {
    let (machine, saved) = saved_work();
    edit_work(&machine);
    let identity = || fs::metadata(machine.path("work/src/main")).map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
    let before = identity().unwrap();

    machine.ok("snapshot restore work --yes").prints("1 to add, 1 to change, 1 to remove");

    assert_eq!(work(&machine), saved);
    assert_eq!(identity().unwrap(), before);
}

#[test]
fn nothing_is_written_through_a_link() {
    let (machine, saved) = saved_work();
    machine.sh("mkdir outside; echo theirs | tee outside/today outside/plan outside/main outside/other
                cd work; rm -r notes plan src/main
                ln -s ../outside notes; ln -s ../outside/plan plan; ln ../outside/main src/main");
    let (linked, outside) = (work(&machine), image(machine.path("outside")));

    machine.ok("snapshot restore work --yes --path notes/today");
    assert_eq!(machine.read("work/notes/today"), "notes/today");
    machine.ok("undo work --yes");
    assert_eq!(only(&work(&machine), &["notes"]), only(&linked, &["notes"]));
    machine.ok("snapshot restore work --yes");

    assert_eq!(work(&machine), saved);
    assert_eq!(image(machine.path("outside")), outside);
}

#[test]
fn a_link_in_the_place_of_the_staging_directory_is_not_followed() {
    let (machine, _) = saved_work();
    machine.sh("mkdir outside; touch outside/theirs; ln -s ../outside work/.snapkeep-restore");
    let (edited, outside) = (edit_work(&machine), image(machine.path("outside")));

    machine.run("snapshot restore work --yes").exits(1).tells(".snapkeep-restore");

    assert_eq!((work(&machine), image(machine.path("outside"))), (edited, outside));
}

#[test]
fn files_and_directories_change_places_in_a_read_only_tree() {
    let (machine, _) = saved_work();
    machine.sh("chmod -R a-w work");
    machine.ok("snapshot create work");
    let saved = work(&machine);
    machine.sh("chmod -R u+w work; cd work; rm -r notes plan; echo file > notes; mkdir -p plan/deep
                echo inner > plan/deep/inner; echo edited > src/main; chmod -R a-w .");
    let edited = work(&machine);

    machine.ok("snapshot restore work --yes");
    assert_eq!(work(&machine), saved);
    machine.ok("undo work --yes");
    assert_eq!(work(&machine), edited);
}

#[test]
fn a_skipped_file_keeps_its_parents_from_being_removed() {
    let machine = Machine::ordinary();
    machine.write("work/plan", "saved");
    machine.ok("snapshot create work --exclude '*.log'");
    machine.sh("cd work; mkdir -p new/deep new/other; touch new/deep/run.log new/deep/file new/other/file");

    machine.ok("snapshot restore work --yes").prints("excluded: new/deep/run.log");

    assert_eq!(files_in(machine.path("work")), ["new/deep/run.log", "plan"]);
    assert!(!machine.exists("work/new/other"));

    machine.sh("cd work; rm plan; mv new plan");
    let before = work(&machine);
    machine.run("snapshot restore work --yes").exits(1).tells("holds plan/deep/run.log, which has to stay");
    assert_eq!(work(&machine), before);
}

#[test]
fn a_path_is_restored_without_its_neighbours() {
    let (machine, saved) = saved_work();
    let edited = edit_work(&machine);

    machine.run("snapshot restore work --yes --path notes --path note").exits(1).tells("note is not in this snapshot");
    for outside in ["../work/plan", "/plan"] {
        assert_ne!(machine.run(&format!("snapshot restore work --yes --path {outside}")).code, Some(0));
    }
    assert_eq!(work(&machine), edited);
    machine.ok("snapshot restore work --yes --path notes/");

    assert_eq!(only(&work(&machine), &["notes"]), only(&saved, &["notes"]));
    assert_eq!(only(&work(&machine), &["plan", "src"]), only(&edited, &["plan", "src"]));
    let absolute = machine.json(&format!("snapshot restore work --yes --path {:?}", machine.path("work/plan")));
    assert_eq!(changes(&absolute), ["change plan"]);
}

#[test]
fn no_delete_keeps_what_the_snapshot_lacks() {
    let (machine, _) = saved_work();
    edit_work(&machine);

    let report = machine.json("snapshot restore work --yes --no-delete");

    assert_eq!(changes(&report), ["add notes/yesterday", "change plan"]);
    assert_eq!(machine.read("work/src/extra"), "new");
}

#[test]
fn the_live_files_stay_where_the_snapshot_has_gaps() {
    let (machine, _) = saved_work();
    machine.sh("chmod 0 work/plan work/src");
    machine.run("snapshot create work --allow-partial").exits(3);
    machine.sh("chmod 700 work/plan work/src");
    let edited = edit_work(&machine);

    machine.run("snapshot restore work --yes").exits(3).tells("plan: not saved").tells("src: not saved");

    assert_eq!(only(&work(&machine), &["plan", "src"]), only(&edited, &["plan", "src"]));
    assert!(machine.exists("work/notes/yesterday"));
}

#[test]
fn a_file_that_cannot_be_saved_first_is_replaced_only_without_undo() {
    let (machine, saved) = saved_work();
    machine.sh("echo precious > work/plan; chmod 0 work/plan");

    machine.run("snapshot restore work --yes").exits(1).tells("work/plan").tells("--no-undo");
    machine.ok("snapshot restore work --yes --no-undo");

    assert_eq!(work(&machine), saved);
    machine.run("undo work --yes").exits(1).tells("no restore of work to undo");
}

#[test]
fn hard_links_and_special_files_come_back_and_go_again() {
    let (machine, _) = saved_work();
    machine.sh("cd work; ln plan notes/plan; mkfifo pipe; ln -s nowhere link");
    machine.ok("snapshot create work");
    let saved = work(&machine);
    machine.sh("cd work; rm notes/plan pipe link; ln src/main link; mkfifo notes/pipe");
    let edited = work(&machine);

    machine.ok("snapshot restore work --yes");
    assert_eq!(work(&machine), saved);
    machine.ok("undo work --yes");
    assert_eq!(work(&machine), edited);
}

#[test]
fn a_store_inside_the_root_is_not_removed_with_what_the_snapshot_lacks() {
    let (machine, _) = saved_work();
    machine.ok("snapshot create work");
    machine.sh("mkdir work/backup; mv .local/share/snapkeep/store work/backup/store");

    machine.ok("snapshot restore work v1 --yes --store work/backup/store");

    machine.ok("snapshot restore work v2 --to copy --store work/backup/store");
    assert_eq!(machine.read("copy/plan"), "plan");
}
