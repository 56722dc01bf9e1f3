//! `create`, `list`, `restore` and `backup` do what people mean by them.

use crate::support::Machine;

#[test]
fn the_snapshot_commands_work_without_the_word_snapshot() {
    let machine = Machine::new();
    machine.write("notes/a", "one");

    machine.ok("create notes --name first");
    machine.write("notes/a", "changed");
    machine.ok("restore notes first --yes");

    assert_eq!(machine.read("notes/a"), "one");
    assert_eq!(machine.json("list --all"), machine.json("snapshot list --all"));
}

#[test]
fn backup_saves_one_directory_or_else_every_source() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    machine.write("photos/b", "two");

    assert_eq!(machine.json("backup notes --exclude '*.log'")["source"], "notes");
    machine.ok("backup photos");
    assert_eq!(machine.json("backup --check")["problems"], serde_json::json!([]));
    assert_eq!(machine.json("backup")["backed_up"].as_array().unwrap().len(), 2);

    assert_eq!([machine.versions("notes"), machine.versions("photos")], [[1, 2], [1, 2]]);
}

#[test]
fn a_flag_of_one_snapshot_never_starts_the_whole_job() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    machine.ok("backup notes");

    for flags in ["--dry-run", "--exclude x", "--name n", "--exclude-caches", "notes --check"] {
        machine.run(&format!("backup {flags}")).exits(2);
    }

    assert_eq!(machine.versions("notes"), [1]);
}
