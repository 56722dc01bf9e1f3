//! Undoing a rewind, after more has happened.

use super::{files, in_app, readme_after, run_in, with_app, with_versions};

#[test]
fn an_undo_spares_later_commits_and_a_file_that_has_become_large() {
    let machine = with_versions(&["one"]);
    machine.sh("cd app; rm -rf .git; echo small > data; echo two > README");
    in_app(&machine, "rewind --yes");
    machine.sh("cd app; git commit -qam later; truncate -s 200M data");
    run_in(&machine, "app", "undo . --yes").exits(3).prints("over 100.00 MB): data");
    assert_eq!(machine.read("app/README"), "two\n");
    assert_eq!(machine.path("app/data").metadata().unwrap().len(), 200 << 20);
    machine.sh("cd app; git fsck; git log").prints("later");
}

#[test]
fn an_undo_takes_back_what_its_rewind_wrote_although_git_no_longer_tracks_that() {
    for rewind in ["rewind --yes", "rewind --touch --yes"] {
        let machine = with_app();
        machine.sh("cd app; touch -d 2001-01-01 build/app; git add -f build; git commit -qm built");
        in_app(&machine, "checkpoint");
        machine
            .sh("cd app; : > .gitignore; git rm -qr --cached build; git commit -qam untracked; echo work > build/app");
        let before = files(&machine);
        in_app(&machine, rewind);
        assert_eq!(machine.read("app/build/app"), "binary");
        in_app(&machine, "undo . --yes");
        assert_eq!(files(&machine), before);
    }
}

#[test]
fn an_undo_spares_just_the_repositories_that_have_had_a_commit_since() {
    for (harm, flag) in [("rm -rf .git/objects", ""), ("git commit -qm harm --allow-empty", "--git")] {
        let machine = with_app();
        machine.sh("git init -q app/lib; git -C app/lib commit -qm first --allow-empty");
        in_app(&machine, "checkpoint");
        machine.sh(&format!("cd app; {harm}; rm -rf lib/.git"));
        in_app(&machine, &format!("rewind {flag} --yes"));
        machine.sh("cd app; git commit -qm later --allow-empty");
        run_in(&machine, "app", "undo . --yes").exits(3).prints("later commits): .git");
        assert_eq!(machine.sh("cd app; git fsck; git log --format=%s").stdout, "later\nfirst\n");
        assert!(!machine.exists("app/lib/.git"));
    }
}

#[test]
fn named_rewinds_and_those_of_several_paths_are_one_run_to_undo_whatever_checkpoints_come_between() {
    for rewinds in [["rewind --path README", "rewind --path notes"], ["rewind c2", "rewind c1"]] {
        for between in ["timeline", "checkpoint"] {
            let machine = with_versions(&["one", "two"]);
            machine.sh("cd app; echo work | tee README notes");
            let before = files(&machine);
            for command in rewinds.into_iter().chain(["undo .", "undo ."]) {
                in_app(&machine, &format!("{command} --yes"));
                in_app(&machine, between);
            }
            assert_eq!(files(&machine), before, "{rewinds:?}, with {between} between");
        }
    }
}

#[test]
fn an_undo_spares_a_large_file_that_was_moved_in_with_its_old_time() {
    let machine = with_versions(&["one"]);
    machine.sh("truncate -s 200M model; touch -d 2001-01-01 model; rm app/notes");
    in_app(&machine, "rewind --yes");
    machine.sh("mv model app/notes");
    in_app(&machine, "undo . --yes").prints("over 100.00 MB: notes");
    assert_eq!(machine.path("app/notes").metadata().unwrap().len(), 200 << 20);
}

#[test]
fn a_checkout_does_not_keep_an_undo_from_bringing_commits_back_and_git_overrides_a_commit() {
    for (since, undo) in [("reset -q --hard", "undo ."), ("commit -qm other --allow-empty", "rewind u1 --git")] {
        let machine = with_versions(&["one"]);
        machine.sh("cd app; git commit -qam second");
        in_app(&machine, "rewind --git --yes");
        machine.sh(&format!("cd app; git {since}"));
        in_app(&machine, &format!("{undo} --yes"));
        assert_eq!(machine.sh("cd app; git log --format=%s").stdout, "second\nfirst\n");
    }
}

#[test]
fn an_undo_spares_a_repository_with_staged_work_or_a_commit_in_a_linked_work_tree() {
    for since in ["git -C app add notes", "git -C branch commit -qm later --allow-empty"] {
        let machine = with_app();
        machine.sh("git -C app worktree add -q ../branch");
        in_app(&machine, "checkpoint");
        machine.sh("rm -rf app/.git");
        in_app(&machine, "rewind --yes");
        machine.sh(since);
        in_app(&machine, "undo . --yes").prints("later commits: .git");
        machine.sh("cd branch; git fsck; git log").prints("first");
    }
}

#[test]
fn an_undo_spares_a_repository_that_was_moved_in_with_its_old_times() {
    let machine = with_versions(&["one"]);
    machine.sh("git clone -q app other; git -C other commit -qm precious --allow-empty; rm -rf app/.git");
    in_app(&machine, "rewind --yes");
    machine.sh("rm -rf app/.git; mv other/.git app");
    in_app(&machine, "undo . --yes");
    machine.sh("cd app; git fsck; git log").prints("precious");
}

#[test]
fn an_undo_does_not_pass_over_a_rewind_that_it_cannot_take_back() {
    for commands in [&["rewind --no-undo"][..], &["rewind", "forget . u2"]] {
        let machine = with_versions(&["one", "two"]);
        machine.write("app/README", "unsaved");
        assert_eq!(readme_after(&machine, "rewind"), "two");
        for command in commands {
            assert_eq!(readme_after(&machine, command), "one");
        }
        run_in(&machine, "app", "undo . --yes").exits(1).tells("cannot be undone").tells("u1");
        assert_eq!(readme_after(&machine, "undo . u1"), "unsaved");
    }
}
