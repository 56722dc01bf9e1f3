//! The names above the snapshots.

use super::{Mount, names, with_notes};
use crate::support::Machine;

#[test]
#[ignore = "needs root"]
fn a_source_has_its_versions_and_links_for_latest_and_for_names() {
    let machine = with_notes();
    machine.write("notes/todo", "eggs");
    machine.ok("create notes --name shopping");
    machine.write("notes/todo", "tea");
    machine.ok("create notes");
    machine.write("notes/todo", "displaced");
    machine.ok("restore notes v1 --yes");
    machine.ok("backup-all");
    let mount = Mount::new(&machine, "");

    assert_eq!(names(machine.path("mnt")), ["notes"]);
    assert_eq!(names(machine.path("mnt/notes")), ["latest -> v4", "shopping -> v2", "u1", "v1", "v2", "v3", "v4"]);
    let todo = |snapshot| machine.read(format!("mnt/notes/{snapshot}/todo"));
    assert_eq!(["v1", "shopping", "v3", "u1", "latest"].map(todo), ["milk", "eggs", "tea", "displaced", "milk"]);
    mount.stop();
}

#[test]
#[ignore = "needs root"]
fn a_bare_name_means_what_it_does_to_the_other_commands() {
    let machine = Machine::new();
    for (source, host) in [("both", "here"), ("both", "far"), ("one", "far"), ("two", "far"), ("two", "farther")] {
        machine.write(format!("{source}/from"), host);
        machine.ok(&format!("create {source} --host {host}"));
    }

    let mount = Mount::new(&machine, "--host here");
    let all = ["both", "both@far", "one -> one@far", "one@far", "two@far", "two@farther"];
    assert_eq!(names(machine.path("mnt")), all);
    let from = |source| machine.read(format!("mnt/{source}/latest/from"));
    assert_eq!(["both", "both@far", "one", "two@farther"].map(from), ["here", "far", "far", "farther"]);
    mount.stop();

    for (source, shown) in [("two", &["two@far", "two@farther"][..]), ("both@far", &["both@far"])] {
        let mount = Mount::new(&machine, &format!("{source} --host here"));
        assert_eq!(names(machine.path("mnt")), shown);
        mount.stop();
    }
}

#[test]
#[ignore = "needs root"]
fn checkpoints_are_shown_for_all_projects_or_for_one() {
    let machine = Machine::new();
    for project in ["site", "old/app", "new/app"] {
        machine.write(format!("{project}/file"), project);
        machine.ok(&format!("checkpoint {project}"));
    }

    let mount = Mount::new(&machine, "--checkpoints");
    assert_eq!(machine.read("mnt/site/c1/file"), "site");
    assert!(!machine.exists("mnt/app"));
    assert_eq!(machine.sh("grep -h . mnt/app-*/latest/file | sort").stdout, "new/app\nold/app\n");
    mount.stop();

    let mount = Mount::new(&machine, "new/app");
    assert!(!machine.exists("mnt/site"));
    machine.write("new/app/file", "edited");
    machine.ok("checkpoint new/app");
    assert_eq!(names(machine.path("mnt/app")), ["c1", "c2", "latest -> c2"]);
    assert_eq!([machine.read("mnt/app/c1/file"), machine.read("mnt/app/c2/file")], ["new/app", "edited"]);
    mount.stop();
}
