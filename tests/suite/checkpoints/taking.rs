//! What a checkpoint holds, and what it leaves out.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{files, fill, holds, in_app, numbers, run_in, timeline, with_app};
use crate::support::{Machine, image, let_files_settle, noise};

#[test]
fn a_checkpoint_holds_tracked_untracked_and_small_ignored_files_and_changes_nothing() {
    let mut machine = with_app();
    machine.write("app/big.log", noise(1, 1_000_001));
    machine.write("bin/git", "#!/bin/sh\ntouch ~/git-was-run\n");
    machine.chmod("bin/git", 0o755);
    machine.set("PATH", machine.path("bin"));
    let before = image(machine.path("app"));

    run_in(&machine, "app/src", "checkpoint").exits(0).prints("Checkpoint c1 of").prints("ignored by git: build");
    for path in ["src/main.c", "notes", ".env", ".git/HEAD"] {
        assert!(holds(&machine, path), "{path}");
    }
    assert!(!holds(&machine, "build") && !holds(&machine, "big.log"));
    in_app(&machine, "timeline").prints("as ignored by git: build").prints("over 1.00 MB: big.log");
    assert_eq!(image(machine.path("app")), before);
    assert!(!machine.exists("git-was-run"));
}

#[test]
fn nothing_is_recorded_for_build_output_or_for_a_file_that_came_and_went() {
    let machine = with_app();
    in_app(&machine, "checkpoint -m first");
    machine.sh("cd app; echo more > build/lib; mkdir src/build; touch src/temporary; rm src/temporary");
    in_app(&machine, "checkpoint").prints("Nothing has changed");
    assert_eq!(machine.json("checkpoint app -m second")["recorded"], false);
    assert_eq!(numbers(&machine), ["c1"]);
    assert_eq!(timeline(&machine)[0]["message"], "first");
    in_app(&machine, "timeline").prints("second").prints("build, src/build");
}

#[test]
fn every_kind_of_change_is_seen_in_directories_that_are_otherwise_passed_over() {
    let machine = with_app();
    let changes = [
        "printf X | dd of=d0/deep/file conv=notrunc 2>/dev/null; touch -r d1/deep/file d0/deep/file",
        "chmod +x d1/deep/file",
        "rm d2/deep/file",
        "mv d3/deep/file d3/deep/renamed",
        "ln -sfn elsewhere d4/deep/link",
        "mkdir d5/deep/empty",
        "chmod 700 d6/deep",
        "ln d7/deep/file d8/deep/second-name",
    ];
    machine.sh("cd app; for n in 0 1 2 3 4 5 6 7 8; do mkdir -p d$n/deep; echo text > d$n/deep/file; ln -s file d$n/deep/link; done
                touch -r d1/deep/file d0/deep/file");
    let_files_settle();
    in_app(&machine, "checkpoint");
    in_app(&machine, "checkpoint");
    for change in changes {
        machine.sh(&format!("cd app; {change}"));
        let report = machine.json("checkpoint app");
        assert_eq!(report["recorded"], true, "{change}");
        assert_eq!(machine.json("diff app/")["changes"], json!([]), "{change}");
        let entries = machine.json("ls app/");
        let saved: Vec<_> = entries.as_array().unwrap().iter().filter(|entry| entry["type"] != "directory").collect();
        assert_eq!(report["files"], saved.len());
    }
    machine.ok("verify --checkpoints");
}

#[test]
fn no_limit_applies_to_what_git_tracks_or_inside_git() {
    for (init, index) in [
        ("", "--index-version 2"),
        ("", "--index-version 4"),
        ("", "--split-index"),
        ("--object-format=sha256", "--refresh"),
    ] {
        let machine = with_app();
        machine.configure("[checkpoints]\nmax_file = '10kB'\nmax_ignored_file = '1kB'");
        for (seed, name) in ["tracked.bin", "tracked.log", "build/sub/tracked", "untracked.bin"].iter().enumerate() {
            machine.write(format!("app/{name}"), noise(seed as u64, 20_000));
        }
        machine.sh(&format!(
            "cd app; rm -rf .git; git init -q {init}; git add -f tracked.bin build/sub/tracked; git update-index {index}
             git add -f tracked.log; git commit -qm large; git repack -qad"
        ));
        let left_out = machine.json("checkpoint app")["left_out"].clone();
        let expected = json!([
            {"path": "build/app", "reason": "ignored by git"},
            {"path": "untracked.bin", "reason": "over 10.00 kB"},
        ]);
        assert_eq!(left_out, expected, "{init} {index}");
    }
}

#[test]
fn ignore_files_count_as_they_do_for_git() {
    let machine = with_app();
    machine.write("app/.gitignore", "\u{feff}# built\r\n/top/\r\nany\r\n!keep/any\r\ndeep/**/gen\r\ntrailing ");
    machine.write("app/sub/.gitignore", "!any\nlocal/");
    machine.write("app/.git/info/exclude", "private\n");
    machine.write(".config/git/ignore", ".idea/\n");
    let dirs = "top sub/top any keep/any sub/any src/any deep/a/b/gen local sub/local private .idea trailing build";
    machine.sh(&format!("cd app; for dir in {dirs}; do mkdir -p $dir; touch $dir/file; done"));
    let ours = machine.json("checkpoint app")["left_out"].clone();
    let ours: Vec<&str> = ours.as_array().unwrap().iter().map(|one| one["path"].as_str().unwrap()).collect();
    let theirs = machine.sh(&format!("cd app; git check-ignore {dirs} | LC_ALL=C sort")).stdout;
    assert_eq!(ours, theirs.lines().collect::<Vec<_>>());
    assert_eq!(ours.len(), 8);
}

#[test]
fn a_huge_file_and_an_ignored_directory_are_never_opened() {
    let machine = fill(Machine::ordinary());
    machine.sh("cd app; truncate -s 4800M data.bin; chmod 0 data.bin build");
    in_app(&machine, "checkpoint").prints("over 100.00 MB: data.bin");
    machine.sh("cd app; truncate -s 200M more.bin");
    in_app(&machine, "checkpoint").prints("c2");
    in_app(&machine, "timeline --last 1").prints("more.bin");

    machine.chmod("app/notes", 0);
    run_in(&machine, "app", "checkpoint").exits(3).tells("notes: not saved");
    in_app(&machine, "timeline").prints("1 path could not be saved");
}

#[test]
fn a_nested_repository_is_saved_whole_under_its_own_rules_and_never_renamed() {
    let machine = with_app();
    machine.sh(
        "cd app; git init -q lib; cd lib; mkdir build out; echo out > .gitignore; echo a > build/kept; echo b > out/x
                git add -A; git commit -qm nested",
    );
    let before = image(machine.path("app/lib"));
    in_app(&machine, "checkpoint").prints("build, lib/out");
    assert_eq!(image(machine.path("app/lib")), before);

    machine.sh("rm -rf app/lib");
    in_app(&machine, "rewind --yes");
    machine.sh("cd app/lib; git fsck; git diff --exit-code; git log").prints("nested");
    assert_eq!(machine.read("app/lib/build/kept"), "a\n");
}

#[test]
fn a_database_is_saved_with_the_commits_in_its_log_and_a_journal_follows_its_database() {
    let machine = with_app();
    let open = |name: &str| {
        let database = rusqlite::Connection::open(machine.path("app").join(name)).unwrap();
        database.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (7)").unwrap();
        database
    };
    let small = open("dev.db");
    let large = open("large.log");
    large
        .execute_batch(
            "INSERT INTO t VALUES (zeroblob(2000000)); PRAGMA wal_checkpoint(TRUNCATE); DELETE FROM t WHERE x = 7",
        )
        .unwrap();
    in_app(&machine, "checkpoint")
        .prints("its database is ignored by git, and over 1.00 MB: large.log-shm, large.log-wal");

    small.execute_batch("DROP TABLE t").unwrap();
    run_in(&machine, "app", "rewind --yes").exits(1).tells("dev.db");
    drop(small);
    in_app(&machine, "rewind --yes");
    let restored = rusqlite::Connection::open(machine.path("app/dev.db")).unwrap();
    assert_eq!(restored.query_row("SELECT x FROM t", [], |row| row.get(0)), Ok(7));
    assert!(machine.exists("app/large.log-wal"));
}

#[test]
fn projects_are_known_by_their_paths_and_keep_their_roots_without_git() {
    let machine = with_app();
    machine.write("other/app/file", "another app");
    in_app(&machine, "checkpoint");
    machine.ok("checkpoint other/app").prints("c1");
    machine.sh("rm -rf app/.git; ln -s app link");
    assert_eq!(machine.json("checkpoint link/src")["root"], machine.path("app").to_str().unwrap());

    let projects = machine.json("timeline --all");
    let counts: Vec<_> = projects.as_array().unwrap().iter().map(|project| project["checkpoints"].clone()).collect();
    assert_eq!(counts, [2, 1]);
    assert!(projects[0]["stored_bytes"].as_u64() > projects[1]["stored_bytes"].as_u64());
    assert_eq!(machine.json("source list"), json!([]));
}

#[test]
fn a_home_is_refused_unless_it_is_allowed_and_its_repository_swallows_no_project() {
    let machine = with_app();
    machine.sh("git init -q; mkdir plain");
    for dir in [".", "..", "/"] {
        machine.run(&format!("checkpoint {dir}")).exits(1).tells("home directory").tells("allow");
    }
    assert!(!machine.exists(".local/share/snapkeep"));
    assert_eq!(machine.json("checkpoint plain")["root"], machine.path("plain").to_str().unwrap());
    machine.configure("[checkpoints]\nallow = ['~']");
    machine.ok("checkpoint");
    machine.ok("checkpoint").prints("Nothing has changed");
}

#[test]
fn checkpoints_stay_in_a_private_store_of_their_own() {
    let mut machine = with_app();
    machine.configure("store = 's3://nowhere/at-all'");
    machine.set("SNAPKEEP_PASSWORD", "for the main store").set("SNAPKEEP_HOST", "laptop");
    in_app(&machine, "checkpoint -m private");
    in_app(&machine, "checkpoint -m idle");
    for file in walkdir::WalkDir::new(machine.path(".local/share/snapkeep")) {
        assert_eq!(file.unwrap().path().metadata().unwrap().permissions().mode() & 0o077, 0);
    }

    machine.env.clear();
    machine.configure("");
    assert_eq!(numbers(&machine), ["c1"]);
    machine.ok("snapshot create .local");
    assert!(!machine.ok("ls local").stdout.contains("checkpoints"));
    machine.ok("remote add offsite disk --create");
    machine.run("push offsite --store .local/share/snapkeep/checkpoints/store").exits(1).tells("not pushed");

    let before = files(&machine);
    machine.sh("rm -r .local/share/snapkeep/checkpoints");
    in_app(&machine, "checkpoint").prints("c1");
    machine.sh("rm -r app/src");
    in_app(&machine, "rewind --yes");
    assert_eq!(files(&machine), before);
}

#[test]
fn a_checkpoint_after_damage_stores_again_what_was_lost() {
    for repair_first in [false, true] {
        let machine = with_app();
        machine.write("app/assets/deep/photo", noise(1, 300_000));
        let_files_settle();
        in_app(&machine, "checkpoint");
        in_app(&machine, "checkpoint");
        machine.sh("cd .local/share/snapkeep/checkpoints/store/packs; rm $(ls -S | head -1)");
        if repair_first {
            machine.run("verify --checkpoints").exits(1).tells("repair --checkpoints");
            machine.run("repair --checkpoints").exits(3);
        }
        in_app(&machine, "checkpoint").prints("Checkpoint c2");
        machine.sh("rm -r app/assets");
        in_app(&machine, "rewind --yes");
        assert_eq!(std::fs::read(machine.path("app/assets/deep/photo")).unwrap(), noise(1, 300_000));
    }
}
