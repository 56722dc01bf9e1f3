//! `grep` in files.

use std::collections::BTreeSet;

use serde_json::json;

use super::{is_in, letters, versions_of};
use crate::support::servers::Place;
use crate::support::{Machine, noise};

#[test]
fn a_hit_is_shown_once_with_the_versions_that_have_it_though_its_line_moves() {
    let machine = Machine::new();
    for text in ["my tax return\n", "first\nmy tax return\n", "first\n", "my tax return\nmy tax return\n"] {
        machine.write("work/notes.md", text);
        machine.write("work/other.txt", "Tax (2025)");
        machine.ok("create work");
    }
    machine.write("more/a", "tax");
    machine.ok("create more");

    let found = machine.ok("grep tax work").stdout;
    assert_eq!(found, "work v1-v2,v4 notes.md:1: my tax return\nwork v4 notes.md:2: my tax return\n");
    assert_eq!(machine.ok("grep -il tax").stdout, "more v1 a\nwork v1-v2,v4 notes.md\nwork v1-v4 other.txt\n");
    assert_eq!(machine.ok("grep -F '(2025' work").stdout, "work v1-v4 other.txt:1: Tax (2025)\n");
    assert_eq!(machine.ok("grep -il tax --path '*.txt'").stdout, "work v1-v4 other.txt\n");
    let hit = &machine.json("grep 'a. r' work")["hits"][0];
    let excerpt =
        json!({"before": "my t", "matched": "ax r", "after": "eturn", "cut_before": false, "cut_after": false});
    assert_eq!((&hit["excerpt"], &hit["in_latest"]), (&excerpt, &json!(true)));
}

#[test]
fn the_exit_codes_are_those_of_grep() {
    let machine = Machine::new();
    machine.run("grep a").exits(2).tells("nothing has been saved yet");
    machine.write("work/a", "hay\n");
    machine.write("work/large", noise(1, 600_000));
    machine.ok("create work");

    assert_eq!(machine.ok("grep -q ^hay$").stdout, "");
    machine.run("grep needle").exits(1);
    machine.run("grep needle --json").exits(1);
    machine.run("grep '('").exits(2).tells("unclosed group");
    machine.run("grep a --path mistyped").exits(2).tells("no version has a path that matches mistyped");
    machine.run("grep hay wrok").exits(2);

    machine.damage_largest_pack(machine.default_store());
    machine.run("grep ^hay$").exits(2).prints("work v1 a:1: hay").tells("not searched: work v1 large:");
}

#[test]
fn a_file_as_users_save_it_matches_like_a_clean_one_and_is_shown_as_text() {
    let machine = Machine::new();
    machine.write("work/bom", "\u{feff}word\r\nsword\r\n");
    machine.write("work/bare", "other\nword");
    machine.write("work/blank", "\na\n\n");
    machine.write("work/red\x1b", "\x1b[31m \u{c9}COLE\n");
    machine.write("work/program", b"\0\x01 word\0\nword\0");
    machine.ok("create work");

    assert_eq!(machine.ok("grep ^word$").stdout, "work v1 bare:2: word\nwork v1 bom:1: word\n");
    assert_eq!(machine.ok("grep ^$").stdout, "work v1 blank:1: \nwork v1 blank:3: \n");
    assert_eq!(machine.ok("grep -i \u{e9}cole").stdout, "work v1 red\\u{1b}:1: \\u{1b}[31m \u{c9}COLE\n");
    assert_eq!(machine.ok("grep word --path program").stdout, "work v1 program: binary data matches\n");
}

#[test]
fn a_long_line_shows_a_window_on_each_hit_and_a_hit_stays_one_when_the_rest_changes() {
    let machine = Machine::new();
    let padding = "\u{20ac}".repeat(200_000);
    for time in [1, 22] {
        machine
            .write("work/state.json", format!("{{\"t\":{time},\"a\":\"{padding}NEEDLE{padding}\",\"b\":\"NEEDLE\"}}"));
        machine.ok("create work");
    }
    let few = "\u{20ac}".repeat(26);
    let found = machine.ok("grep NEEDLE").stdout;
    let expected = [format!("...{few}NEEDLE{few}..."), format!("...{}\",\"b\":\"NEEDLE\"}}", "\u{20ac}".repeat(24))];
    assert_eq!(Vec::from_iter(found.lines()), expected.map(|window| format!("work v1-v2 state.json:1: {window}")));
    // The two ends of this match lie several chunks apart.
    machine.ok("grep '\"t\":22,.*\"b\"'").prints("work v2 state.json:1: ");
}

/// Every byte but the line feeds is in a match, so each cut between two chunks goes through one or next to one.
#[test]
fn no_match_is_lost_or_doubled_where_chunks_meet() {
    let machine = Machine::new();
    let lines: Vec<String> = (0..6000).map(|seed| format!("<{}>", letters(seed, 220))).collect();
    let versions = [lines[..4000].join("\n"), lines[1000..].join("\n")];
    for text in &versions {
        machine.write("work/log", text);
        machine.ok("create work");
    }
    for pattern in ["^<[a-z]{220}>$", "^.[a-z]+.$"] {
        let report = machine.json(&format!("grep '{pattern}'"));
        let hits = report["hits"].as_array().unwrap();
        assert_eq!(hits.len(), lines.len());
        let second: Vec<_> = hits.iter().filter(|hit| is_in(hit, 2)).collect();
        for (number, (hit, line)) in second.iter().zip(&lines[1000..]).enumerate() {
            assert_eq!((&hit["line"], &hit["excerpt"]["matched"]), (&json!(number + 1), &json!(line)));
        }
        assert_eq!(BTreeSet::from_iter(hits.iter().map(versions_of)), ["v1", "v1-v2", "v2"].map(String::from).into());
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "a Mac reads holes as zeros")]
fn a_text_that_is_cut_in_two_by_a_hole_is_no_hit_and_the_hole_is_not_read() {
    let machine = Machine::new();
    machine.write("work/disk", format!("{}nee", "\n".repeat(65533)));
    machine.sh("truncate -s 1T work/disk; printf 'dle\\nneedle\\n' >>work/disk");
    machine.ok("create work");
    assert_eq!(machine.ok("grep needle").stdout, "work v1 disk:65535: needle\n");
}

#[test]
fn checkpoints_and_safety_snapshots_are_searched() {
    let machine = Machine::new();
    machine.write("project/main.rs", "fn old() {}\n");
    machine.ok("checkpoint project");
    machine.write("project/main.rs", "fn unsaved() {}\n");
    machine.ok("rewind --dir project c1 --yes");

    let root = machine.path("project");
    machine.ok("grep 'fn old' ./project").prints(&format!("{} c1", root.display()));
    machine.ok("grep unsaved --checkpoints").prints("u1 main.rs:1: fn unsaved() {}");
}

#[test]
#[ignore = "needs the servers"]
fn a_remote_store_is_searched_like_a_local_one() {
    for place in [Place::s3(), Place::sftp()] {
        let mut machine = Machine::new();
        machine.reach(&place);
        machine.set("SNAPKEEP_STORE", &place.address).set("SNAPKEEP_PASSWORD", "open sesame");
        machine.ok("init --encrypt");
        for night in 1..=3 {
            machine.write("work/log", format!("{}\nnight {night}\n", letters(1, 900_000)));
            machine.ok("create work");
        }
        assert_eq!(machine.ok("grep 'night [12]'").stdout, "work v1 log:2: night 1\nwork v2 log:2: night 2\n");
        assert_eq!(machine.ok("find log").stdout, "work v1-v3 log\n");
        assert_eq!(machine.json("du work")["total"]["growth"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn a_file_with_too_many_hits_is_named_and_costs_no_other_its_hits() {
    let machine = Machine::new();
    machine.write("work/before", "a");
    machine.write("work/log", String::from_iter((0..2_000_100).map(|number| format!("a{number}\n"))));
    machine.write("work/past", "a");
    machine.ok("create work");
    let run = machine.run("grep a").exits(2).tells("work v1 log: it has more than 2,000,000 hits");
    assert_eq!(run.stdout, "work v1 before:1: a\nwork v1 past:1: a\n");
    machine.ok("grep -l a").prints("work v1 log\n");
}

#[test]
fn a_path_means_what_it_does_to_the_other_commands() {
    let machine = Machine::new();
    machine.write("app/src/[id]/page", "walrus");
    machine.write("app/other", "walrus");
    machine.ok("checkpoint app");
    machine.ok("create ./app");
    let absolute = machine.path("app/src");
    for arguments in [
        "./app/src --path '[id]/*'".to_owned(),
        "./app/src --path .".to_owned(),
        "./app/src --path ./".to_owned(),
        format!("--path {}", absolute.display()),
        format!("--checkpoints --path {}", absolute.display()),
    ] {
        let found = machine.ok(&format!("grep -l walrus {arguments}")).stdout;
        assert!(found.ends_with("1 src/[id]/page\n") && found.lines().count() == 1, "{arguments}: {found}");
    }
}
