//! Messages, tags and names: giving them, editing them, filtering by them, and how they reach a remote.

use serde_json::{Value, json};

use crate::support::Machine;

fn with_notes(flags: &[&str]) -> Machine {
    let machine = Machine::new();
    for (number, flags) in flags.iter().enumerate() {
        machine.write("notes/diary", format!("day {}", number + 1));
        machine.ok(&format!("snapshot create notes {flags}"));
    }
    machine
}

/// One field of each listed snapshot.
fn listed(machine: &Machine, flags: &str, field: &str) -> Value {
    machine.json(&format!("list {flags}")).as_array().unwrap().iter().map(|one| one[field].clone()).collect()
}

#[test]
fn a_snapshot_has_a_message_and_tags_and_says_where_it_came_from() {
    let machine = with_notes(&["-m 'before the \u{1b}[2Jupgrade\nsecond line' --tag b,a --tag a"]);

    let shown = machine.json("snapshot show notes v1");

    assert_eq!(shown["message"], "before the \u{1b}[2Jupgrade\nsecond line");
    assert_eq!(
        (&shown["tags"], &shown["root"], &shown["home"]),
        (&json!(["a", "b"]), &json!(machine.path("notes")), &json!(machine.home))
    );
    for command in ["list", "snapshot show notes"] {
        assert!(!machine.ok(command).prints("a,b").prints("before the").stdout.contains('\u{1b}'));
    }
    machine.run(&format!("create notes -m {}", "x".repeat(4097))).exits(1).tells("4096");
    machine.run("create notes --tag 'two words'").exits(2);
    assert_eq!(machine.versions("notes"), [1]);
}

#[test]
fn an_edit_names_unnames_and_tags_and_keeps_the_id() {
    let machine = with_notes(&["--name first --tag old -m why", ""]);
    let ids = listed(&machine, "", "id");

    machine.run("snapshot edit notes v2 --name first").exits(1).tells("v1 is already named first");
    machine.run("snapshot edit notes v2").exits(2);
    machine.ok("snapshot edit notes first --no-name --untag old --tag new -m ''");
    machine.ok("snapshot edit notes --name first -m later");

    machine.ok("cat notes first --path diary").prints("day 2");
    assert_eq!(listed(&machine, "", "tags"), json!([["new"], []]));
    assert_eq!(listed(&machine, "", "message"), json!([null, "later"]));
    assert_eq!(listed(&machine, "", "id"), ids);
}

#[test]
fn a_tag_narrows_list_and_forget() {
    let machine = with_notes(&["--tag auto", "", "--tag auto,good", "--tag auto", "--tag auto", ""]);
    assert_eq!(listed(&machine, "--tag auto", "version"), json!([1, 3, 4, 5]));
    assert_eq!(listed(&machine, "notes --tag auto --tag good", "version"), json!([3]));

    machine.run("forget notes v2 v3 --tag good --yes").exits(1).tells("v2 lacks a tag");
    machine.ok("forget notes v3 --tag good --yes");
    machine.ok("forget notes --tag auto --keep-last 2 --yes");
    machine.ok("forget notes --tag none --keep-last 1 --yes");

    assert_eq!(machine.versions("notes"), [2, 4, 5, 6]);
}

#[test]
fn edits_follow_their_snapshots_in_both_directions() {
    let machine = with_notes(&["--name good", "--tag a"]);
    machine.ok("remote add off disk --create --plain");
    machine.ok("push off");
    machine.ok("snapshot edit notes v1 --no-name");
    machine.ok("snapshot edit notes v2 --name good");
    machine.ok("push off").prints("Updated the name, message or tags of v1, v2");
    machine.ok("snapshot edit notes v2 --tag b --store off");

    machine.ok("push off");
    machine.ok("pull off");

    for flags in ["", "--store off"] {
        assert_eq!(listed(&machine, flags, "name"), json!([null, "good"]));
        assert_eq!(listed(&machine, flags, "tags"), json!([[], ["a", "b"]]));
    }
}

#[test]
fn a_name_that_is_given_again_picks_the_newer_snapshot_on_a_remote_of_either_format() {
    for format in [1, 2] {
        let machine = with_notes(&["--name good", ""]);
        machine.ok(&format!("remote add off disk --create --plain --format {format}"));
        machine.ok("push off");
        machine.ok("forget notes good --yes");
        machine.write("notes/diary", "day 3");
        machine.ok("create notes --name good");

        assert_eq!(machine.json("push off")["copied"][0]["edited"], json!([1]));

        machine.ok("cat notes good --path diary --store off").prints("day 3");
        assert_eq!(listed(&machine, "--store off", "version"), json!([1, 2, 3]));
    }
}

#[test]
fn new_tags_here_leave_alone_a_name_that_was_given_on_the_remote() {
    for format in [1, 2] {
        let machine = with_notes(&[""]);
        machine.ok(&format!("remote add off disk --create --plain --format {format}"));
        machine.ok("push off");
        machine.ok("snapshot edit notes v1 --name precious --store off");
        machine.ok("snapshot edit notes v1 --tag a");
        machine.ok("snapshot edit notes v1 --tag b");

        machine.ok("push off");

        assert_eq!(listed(&machine, "--store off", "name"), json!(["precious"]));
    }
}
