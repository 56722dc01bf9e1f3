//! `--stdin` and `--stdin-command`.

use std::process::Stdio;

use crate::support::{Machine, Run, noise};

#[test]
fn what_a_command_prints_is_saved_as_one_file_and_only_its_changes_cost() {
    let machine = Machine::new();
    let dump = noise(1, 3_000_000);
    machine.write("dump", &dump);

    machine.ok("create db --stdin-command 'cat dump' --stdin-filename db.sql");
    let second = machine.json("create db --stdin-command 'echo changed; cat dump' --stdin-filename db.sql");

    assert!(second["added_bytes"].as_u64().unwrap() < 1_000_000, "{second}");
    machine.ok("restore db v1 --to out");
    assert!(std::fs::read(machine.path("out/db.sql")).unwrap() == dump);
}

#[test]
fn many_threads_keep_the_order_of_a_stream_and_of_an_archive() {
    let machine = Machine::new();
    let dump = noise(1, 24 << 20);
    machine.write("dump", &dump);
    machine.sh("tar cf dump.tar dump");

    machine.ok("create piped --stdin-command 'cat dump' --stdin-filename dump --threads 16");
    machine.ok("import archived dump.tar --threads 16");

    for source in ["piped", "archived"] {
        machine.ok(&format!("restore {source} --to out-{source}"));
        assert!(std::fs::read(machine.path(format!("out-{source}/dump"))).unwrap() == dump, "{source}");
    }
}

#[test]
fn a_command_that_fails_leaves_no_snapshot() {
    let machine = Machine::new();
    machine.ok("create db --stdin-command 'echo whole'");
    for command in ["echo half; echo no connection >&2; exit 2", "echo half; kill -KILL $$", "no-such-program"] {
        machine.run(&format!("create db --stdin-command '{command}'")).exits(1);
    }
    assert_eq!(machine.versions("db"), [1]);
    machine.ok("cat db --path db").prints("whole");
}

#[test]
fn a_stream_into_an_encrypted_store_lies_nowhere_in_plain_text() {
    let mut machine = Machine::new();
    machine.mkdir("tmp");
    let tmp = machine.path("tmp");
    machine.set("TMPDIR", tmp).ok("init --encrypt --key-file key");
    // It looks for its own output while snapkeep is still reading that.
    let command = "yes s3cr | sed s/r/ret/ | head -c 40000000; ! grep -rq s3c.et ~";

    machine.ok(&format!("create db --stdin-command '{command}'"));

    machine.sh("! grep -rq s3cret .");
    assert!(machine.ok("cat db --path db").stdout.starts_with("s3cret\n"));
}

#[test]
fn standard_input_is_saved_but_never_under_the_name_of_a_directory() {
    let machine = Machine::new();
    machine.write("notes/diary", "dear diary");
    machine.ok("create notes");
    let piped = |arguments: &str| {
        let input = Stdio::from(std::fs::File::open(machine.path("notes/diary")).unwrap());
        Run::of(arguments, machine.command(arguments).stdin(input).output().unwrap())
    };

    piped("create piped --stdin").exits(0);
    assert_ne!(piped("create notes --stdin").code, Some(0));

    machine.ok("cat piped --path piped").prints("dear diary");
    assert_eq!(machine.versions("notes"), [1]);
}
