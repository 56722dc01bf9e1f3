//! `ls`, `cat`, `diff`, `history`, completions and the manual page.

use std::io::Read;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Machine, noise};

/// "changed a.txt", for each difference.
fn changes(machine: &Machine, arguments: &str) -> Vec<String> {
    let line = |change: &Value| format!("{} {}", change["change"].as_str().unwrap(), change["path"].as_str().unwrap());
    machine.json(&format!("diff {arguments}"))["changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn ls_lists_paths_in_order_with_control_characters_escaped() {
    let machine = Machine::new();
    machine.write("work/docs/deep/a.md", "hello");
    machine.write("work/red\x1b[31m", "");
    machine
        .sh("ln -s docs work/link; chmod 4750 work/docs/deep/a.md; touch -d 2020-01-02T03:04:05Z work/docs/deep/a.md");
    machine.ok("snapshot create work");

    assert_eq!(machine.ok("ls work").stdout, "docs/\ndocs/deep/\ndocs/deep/a.md\nlink\nred\\u{1b}[31m\n");
    assert_eq!(machine.ok("ls work v1 --path docs --depth 1").stdout, "docs/deep/\n");
    machine
        .ok("ls work -l")
        .prints("-rwsr-x--- ")
        .prints(" 5 2020-01-02T03:04:05 docs/deep/a.md")
        .prints("link -> docs");
    let listed = machine.json(&format!("ls work --path {}", machine.path("work/docs/deep/a.md").display()));
    assert_eq!((&listed[0]["path"], &listed[0]["mode"]), (&json!("docs/deep/a.md"), &json!("4750")));
    machine.run("ls work --path nothing").exits(1).tells("nothing is not in this snapshot");
}

#[test]
fn cat_gives_exact_bytes_and_stops_quietly_when_the_pipe_closes() {
    let machine = Machine::new();
    machine.write("work/big", noise(1, 1_500_000));
    machine.write("work/dir/note", "caf\u{e9}\n");
    machine.ok("snapshot create work");

    assert!(machine.command("cat work --path big").output().unwrap().stdout == noise(1, 1_500_000));
    assert_eq!(machine.json("cat work --path dir/note")["content"], "caf\u{e9}\n");
    machine.run("cat work --path big --json").exits(1).tells("leave out --json");
    machine.run("cat work --path dir").exits(1).tells("dir is a directory");

    let mut cat = machine.command("cat work --path big").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    cat.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let ended = cat.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn diff_finds_the_same_changes_in_the_live_root_and_in_its_snapshot() {
    let machine = Machine::new();
    for name in ["edited", "gone/file", "mode", "quiet/same", "retyped", "touched"] {
        machine.write(format!("work/{name}"), "one\n");
    }
    machine.ok("snapshot create work");
    machine.ok("diff work").prints("From v1 to the live root: no changes");
    machine.sh("cd work; echo two >edited; rm -r gone retyped; mkdir retyped; touch retyped/new; chmod 711 mode
        touch -d 2001-01-01 touched quiet");

    let expected = [
        "changed edited",
        "removed gone",
        "removed gone/file",
        "attributes mode",
        "changed retyped",
        "added retyped/new",
        "touched touched",
    ];
    assert_eq!(changes(&machine, "work"), expected);
    assert_eq!(machine.versions("work"), [1]);
    machine.ok("snapshot create work");
    assert_eq!(changes(&machine, "work v1 v2"), expected);
    assert_eq!(changes(&machine, "work v2 v1 --path gone"), ["added gone", "added gone/file"]);
    machine.run("diff work --path typo").exits(1).tells("typo is in neither v2 nor the live root");
}

#[test]
fn equal_bytes_that_are_cut_differently_are_no_change() {
    let machine = Machine::new();
    machine.write("tail", noise(3, 400_000));
    machine.sh("mkdir work; truncate -s 3M work/disk; cat tail >>work/disk; touch -d 2001-01-01 work/disk");
    machine.ok("snapshot create work");
    machine.sh("head -c 3M /dev/zero >work/disk; cat tail >>work/disk; touch -d 2001-01-01 work/disk");
    assert_eq!(changes(&machine, "work"), [""; 0]);
    machine.ok("snapshot create work");
    assert_eq!(changes(&machine, "work v1 v2"), [""; 0]);

    machine.sh("printf x | dd of=work/disk bs=1 seek=2000000 conv=notrunc; touch -d 2001-01-01 work/disk");
    assert_eq!(changes(&machine, "work v1"), ["changed disk"]);
}

#[test]
fn a_patch_is_inert_and_says_what_it_cannot_show() {
    let machine = Machine::new();
    machine.write("work/text", "same\nold\n");
    machine.ok("snapshot create work");
    machine.write("work/text", b"same\n\tnew\x1b[2J\xff");
    machine.write("work/binary", "a\0b");
    machine.write("work/many", "\n".repeat(500_001));
    machine.sh("truncate -s 17M work/huge");

    machine
        .ok("diff work --patch")
        .prints("--- a/text\n+++ b/text\n@@ -1,2 +1,2 @@\n same\n-old\n+\tnew\\u{1b}[2J\\xff\n\\ No newline")
        .prints("binary\n  no patch: binary file")
        .prints("huge\n  no patch: larger than 16 MiB")
        .prints("many\n  no patch: more than 500,000 lines");
}

#[test]
fn a_live_settings_file_shows_only_its_accepted_keys() {
    let machine = Machine::new();
    let settings = ".pi/agent/settings.json";
    machine.write(settings, r#"{"theme": "dark", "steeringMode": "all", "httpProxy": "SECRET-1"}"#);
    machine.ok("snapshot create pi");
    machine.write(settings, r#"{"theme": "dark", "steeringMode": "all", "httpProxy": "SECRET-22"}"#);
    assert_eq!(changes(&machine, "pi"), [""; 0]);

    machine.write(settings, r#"{"theme": "light", "steeringMode": "SECRET-3", "httpProxy": "SECRET-4"}"#);
    let words = machine.ok("diff pi --patch").prints(r#"theme: "dark" -> "light""#).prints("(not an accepted value)");
    let document = machine.ok("diff pi --patch --json");
    assert_eq!(document.json()["changes"][0]["keys"][1], json!({ "key": "theme", "old": "dark", "new": "light" }));
    machine.write(settings, r#"{"httpProxy": SECRET-5"#);
    let malformed = machine.run("diff pi --patch").exits(3).prints("unreadable settings.json");
    for run in [words, document, malformed] {
        assert!(!format!("{run:?}").contains("SECRET"), "{run:?}");
    }
}

#[test]
fn what_is_unreadable_or_newly_excluded_is_not_called_removed() {
    let machine = Machine::ordinary();
    machine.write("work/closed/file", "x");
    machine.write("work/logs/today", "x");
    machine.ok("snapshot create work");
    machine.configure("[sources.work]\nroot = '~/work'\nexclude = ['logs']\nallow_partial = true");
    machine.chmod("work/closed", 0);

    machine.run("diff work").exits(3).prints("unreadable closed").prints("1 excluded, 1 unreadable\n");
    machine.run("snapshot create work").exits(3);
    machine.chmod("work/closed", 0o755);
    machine.ok("snapshot create work");
    machine.run("cat work v2 --path closed/file").exits(1).tells("could not be read for this snapshot");
    let history = machine.json("history work --path closed/file");
    assert_eq!(Vec::from_iter(history.as_array().unwrap().iter().map(|one| &one["change"])), ["added", "unreadable"]);
}

#[test]
fn a_safety_snapshot_is_compared_only_where_it_says_anything() {
    let machine = Machine::new();
    machine.write("work/dir/edited", "one");
    machine.write("work/dir/other", "one");
    machine.ok("snapshot create work");
    machine.write("work/dir/edited", "three");
    machine.ok("snapshot restore work --yes");

    assert_eq!(changes(&machine, "work u1"), ["changed dir/edited"]);
}

#[test]
fn history_and_cat_say_when_a_file_was_rewritten_and_what_it_said_before() {
    let machine = Machine::new();
    machine.write("work/other", "x");
    for step in ["true", "echo kind >SOUL.md", "touch -d 2001-01-01 SOUL.md", "echo curt >SOUL.md", "rm SOUL.md"] {
        machine.sh(&format!("cd work; {step}"));
        machine.ok("snapshot create work");
    }

    let history = machine.json("history work --path SOUL.md");
    let told = history.as_array().unwrap().iter().map(|one| format!("{} {}", one["version"], one["change"]));
    assert_eq!(told.collect::<Vec<_>>(), [r#"2 "added""#, r#"4 "changed""#, r#"5 "removed""#]);
    assert_eq!(machine.ok("cat work v3 --path SOUL.md").stdout, "kind\n");
    machine.ok("history work --path .").prints("1 path");
    machine.run("history work --path soul.md").exits(1).tells("is in no snapshot of work");
}

#[test]
fn completions_and_the_manual_cover_the_commands_whatever_the_config() {
    let machine = Machine::new();
    machine.configure("not toml");
    machine.write("script", machine.ok("completions bash").prints("--allow-partial").stdout);
    machine.sh("bash -n script");
    machine.ok("man").prints(".TH snapkeep 1").prints("SNAPKEEP SNAPSHOT RESTORE").prints("\\-\\-no\\-delete");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS takes no such names")]
fn json_tells_a_name_that_is_not_utf_8_from_one_that_is_spelled_like_its_escape() {
    let machine = Machine::new();
    machine.sh(r"mkdir work; touch 'work/x\xff' work/x$(printf '\377')");
    machine.ok("snapshot create work");
    let listed = machine.json("ls work");
    assert_eq!([&listed[0]["path_hex"], &listed[1]["path_hex"]], [&Value::Null, &json!("78ff")]);
}
