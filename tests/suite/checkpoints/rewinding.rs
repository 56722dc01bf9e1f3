//! Rewinds, and their undoing.

use serde_json::json;

use super::{agent_runs, end_turn, files, in_app, prompt, run_in, timeline, with_app};
use crate::support::{Machine, Run, image, noise};

/// Takes a checkpoint of each of these texts in `README`.
fn with_versions(texts: &[&str]) -> Machine {
    let machine = with_app();
    for text in texts {
        machine.write("app/README", text);
        in_app(&machine, "checkpoint");
    }
    machine
}

fn readme_after(machine: &Machine, arguments: &str) -> String {
    in_app(machine, &format!("{arguments} --yes"));
    machine.read("app/README")
}

#[test]
fn one_rewind_takes_back_what_a_shell_command_did() {
    let machine = with_app();
    let before = files(&machine);
    prompt(&machine, "tidy up");
    agent_runs(&machine, "rm -rf src .env; echo junk > junk; echo mangled > README; chmod +x notes");
    end_turn(&machine);
    let after = files(&machine);
    in_app(&machine, "timeline").prints("\"tidy up\"").prints("notes`: 3 removed, 2 changed, 1 added");

    in_app(&machine, "rewind --dry-run").prints("to c1").prints("remove     junk");
    run_in(&machine, "app", "rewind").exits(1).prints("remove     junk").tells("--yes");
    assert_eq!(files(&machine), after);
    in_app(&machine, "rewind --yes").prints("Rewound.").prints("To undo: snapkeep undo");
    assert_eq!(files(&machine), before);
    assert_eq!(timeline(&machine)[1]["rewound_to"], "c1");
    in_app(&machine, "undo . --yes");
    assert_eq!(files(&machine), after);
}

#[test]
fn rewinds_step_back_and_undos_go_forward_whatever_checkpoints_come_between() {
    for between in ["timeline", "checkpoint"] {
        let machine = with_versions(&["one", "two", "three"]);
        machine.write("app/README", "unsaved");
        for (verb, text) in [
            ("rewind", "three"),
            ("rewind", "two"),
            ("rewind", "one"),
            ("rewind", "one"),
            ("undo .", "two"),
            ("rewind", "one"),
            ("undo .", "two"),
            ("undo .", "three"),
            ("undo .", "unsaved"),
        ] {
            assert_eq!(readme_after(&machine, verb), text, "{verb}, with {between} between");
            in_app(&machine, between);
        }
    }
}

#[test]
fn work_after_a_rewind_steps_back_to_where_it_began() {
    let machine = with_versions(&["one", "two", "wrong"]);
    assert_eq!(readme_after(&machine, "rewind"), "two");
    machine.write("app/README", "second try");
    in_app(&machine, "checkpoint");
    assert_eq!(readme_after(&machine, "rewind"), "two");
    assert_eq!(readme_after(&machine, "undo ."), "second try");
    assert_eq!(readme_after(&machine, "undo ."), "two", "with no rewind left to undo, it redoes");
    assert_eq!(readme_after(&machine, "rewind"), "one");
    assert_eq!(readme_after(&machine, "rewind c3"), "wrong");
}

#[test]
fn a_checkpoint_is_picked_by_number_by_time_or_by_the_last_prompt() {
    let machine = with_versions(&["one", "two"]);
    run_in(&machine, "app", "rewind prompt").exits(1).tells("no agent's hook");
    prompt(&machine, "an idle prompt");
    agent_runs(&machine, "printf three > README");
    agent_runs(&machine, "printf four > README");
    end_turn(&machine);
    assert_eq!(readme_after(&machine, "rewind prompt"), "two");
    assert_eq!(readme_after(&machine, "rewind c1"), "one");
    assert_eq!(readme_after(&machine, "rewind latest~1"), "three");
    assert_eq!(readme_after(&machine, "rewind 2999-01-01"), "four");
    assert_eq!(readme_after(&machine, &format!("rewind {}", timeline(&machine)[1]["created"])), "two");
    for never in ["c9", "20m", "'2 hours ago'"] {
        run_in(&machine, "app", &format!("rewind {never}")).exits(1).tells("c4").tells("snapkeep timeline");
    }
}

#[test]
fn what_either_rules_would_leave_out_is_never_removed_or_overwritten() {
    let machine = with_app();
    machine.configure("[checkpoints]\nmax_file = '2MB'");
    machine.write("app/grows.log", "small");
    machine.write("app/shrinks", noise(1, 3_000_000));
    in_app(&machine, "checkpoint");

    // The checkpoint ignores `build` and logs, today's rules ignore `data` and `*.bin`, and both have the limit.
    machine.write("app/.gitignore", "data/\n*.bin\n");
    for (path, size) in [
        ("data/set", 10),
        ("model.bin", 1_500_000),
        ("src/build/object", 10),
        ("new.log", 1_500_000),
        ("grows.log", 1_500_000),
        ("fresh/huge", 3_000_000),
        ("shrinks", 10),
    ] {
        machine.write(format!("app/{path}"), noise(2, size));
    }
    let mut expected = files(&machine);
    machine.sh("touch app/fresh/small");

    let report = run_in(&machine, "app", "rewind --yes --json").exits(3).json();
    assert_eq!(report["not_restored"][0]["path"], "grows.log");
    assert_eq!(machine.read("app/.gitignore"), ".env\n*.log\nbuild/\n");
    let mut now = files(&machine);
    for image in [&mut now, &mut expected] {
        image.remove(std::path::Path::new(".gitignore"));
    }
    assert_eq!(now, expected);
}

#[test]
fn later_commits_survive_unless_git_is_asked_for() {
    let machine = with_app();
    in_app(&machine, "checkpoint");
    machine.sh("cd app; echo later > README; git commit -qam later");
    let git = image(machine.path("app/.git"));
    in_app(&machine, "rewind --yes");
    assert_eq!(image(machine.path("app/.git")), git);
    assert_eq!(machine.read("app/README"), "an app\n");

    in_app(&machine, "rewind c1 --git --yes");
    assert_eq!(machine.sh("cd app; git fsck; git log --format=%s").stdout, "first\n");
    in_app(&machine, "undo . --yes");
    assert_eq!(machine.sh("cd app; git fsck; git log --format=%s").stdout, "later\nfirst\n");
}

#[test]
fn a_repository_or_a_whole_project_that_is_gone_comes_back() {
    for harm in ["rm -rf app/.git", "rm -rf app/.git/*", "rm -rf app/.git/objects", "rm -rf app"] {
        let machine = with_app();
        machine.sh("rm -r app/build; touch app/.git/index.lock");
        let before = files(&machine);
        in_app(&machine, "checkpoint");
        machine.sh(&format!("rm app/.git/index.lock; {harm}"));
        machine.ok("rewind --dir app --yes");
        assert_eq!(files(&machine), before);
        machine.sh("cd app; git fsck; git diff --exit-code; git add -A; git log").prints("first");
    }
}

#[test]
fn a_rewind_works_from_inside_a_directory_that_has_been_deleted() {
    let machine = with_app();
    in_app(&machine, "checkpoint");
    let script = format!("cd app/src; export PWD; rm -rf ~/app; '{}' rewind --yes", machine.binary.display());
    Run::of(&script, machine.program("sh").args(["-c", &script]).output().unwrap()).exits(0);
    assert_eq!(machine.read("app/src/main.c"), "int main() {}\n");
}

#[test]
fn in_a_subdirectory_it_says_what_it_will_change_and_paths_start_there() {
    let machine = with_app();
    in_app(&machine, "checkpoint");
    machine.sh("cd app; echo x | tee README src/main.c src/junk");
    let whole = format!("all of {}, not only", machine.path("app").display());
    run_in(&machine, "app/src", "rewind --dry-run").exits(0).tells(&whole).prints("README");

    run_in(&machine, "app/src", "rewind --path main.c --path junk --yes").exits(0);
    assert_eq!(machine.read("app/src/main.c"), "int main() {}\n");
    assert!(!machine.exists("app/src/junk"));
    assert_eq!(machine.read("app/README"), "x\n");
    run_in(&machine, "app/src", "rewind --path mian.c --yes").exits(1).tells("neither in the project nor in c1");
    run_in(&machine, "app/src", "rewind --path ../../.gitconfig --yes").exits(2).tells("not inside");
    run_in(&machine, "app/src", "rewind --path ../README --yes").exits(0);
    assert_eq!(machine.read("app/README"), "an app\n");
}

#[test]
fn one_path_steps_back_through_its_own_versions() {
    let machine = with_versions(&["one", "two", "three"]);
    machine.write("app/notes", "stays");
    for text in ["two", "one"] {
        assert_eq!(readme_after(&machine, "rewind --path README"), text);
        in_app(&machine, "checkpoint");
    }
    assert_eq!(machine.read("app/notes"), "stays");
}

#[test]
fn touched_files_are_new_to_a_build_and_are_no_step_of_their_own() {
    let machine = with_app();
    for text in ["one", "two", "three"] {
        machine.sh(&format!("cd app; printf {text} > README; touch -d 2001-01-01 README"));
        in_app(&machine, "checkpoint");
    }
    assert_eq!(readme_after(&machine, "rewind --touch"), "two");
    assert_eq!(machine.sh("find app/README -newermt 2002-01-01").stdout, "app/README\n");
    assert_eq!(readme_after(&machine, "rewind"), "one");
    assert_eq!(machine.sh("find app/README -newermt 2002-01-01").stdout, "");
}

#[test]
fn without_checkpoints_or_rewinds_there_is_nothing_to_go_back_to() {
    let machine = with_app();
    run_in(&machine, "app", "rewind --yes").exits(1).tells("has no checkpoints").tells("hook install");
    assert_eq!(machine.json("timeline app"), json!([]));
    in_app(&machine, "checkpoint");
    run_in(&machine, "app", "undo . --yes").exits(1).tells("no rewind");
    in_app(&machine, "rewind").prints("Nothing to change.").tells("No earlier checkpoint");
}

#[test]
fn what_one_rewind_spared_is_spared_further_back_although_it_is_no_longer_ignored() {
    for between in ["timeline", "checkpoint"] {
        let machine = with_versions(&["one", "two", "three"]);
        machine.sh("cd app; echo data >> .gitignore; mkdir data; echo precious > data/set");
        for text in ["three", "two", "one"] {
            assert_eq!(readme_after(&machine, "rewind"), text);
            assert_eq!(machine.read("app/data/set"), "precious\n");
            in_app(&machine, between);
        }
    }
}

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
fn a_large_file_in_the_place_of_a_tracked_directory_stays() {
    let machine = with_versions(&["one"]);
    machine.sh("cd app; rm -r src; truncate -s 200M src");
    run_in(&machine, "app", "rewind c1 --yes").exits(3);
    assert!(machine.path("app/src").is_file());
}

#[test]
fn what_was_left_out_and_is_gone_is_named_before_the_question() {
    let machine = with_versions(&["one"]);
    machine.sh("mv app/build app/moved");
    run_in(&machine, "app", "rewind").exits(1).tells("c1 left these out, and they are gone: build.");
}

#[test]
fn a_rewind_is_of_the_project_that_a_checkpoint_there_would_be_of() {
    let machine = with_app();
    machine.sh("mv app/.git git");
    machine.ok("checkpoint app/src");
    machine.sh("mv git app/.git; echo newer > app/src/main.c");
    machine.ok("checkpoint app/src");
    machine.sh("rm app/src/main.c");
    machine.ok("rewind --dir app/src --yes");
    assert_eq!(machine.read("app/src/main.c"), "newer\n");

    machine.sh("git clone -q app app/clone");
    machine.run("rewind --dir app/clone --yes").exits(1).tells("has no checkpoints");
}

#[test]
fn hooks_go_on_while_the_user_is_asked_and_a_plan_that_has_changed_is_shown_again() {
    let machine = with_versions(&["one", "two"]);
    let call = snapkeep::Client::new(&machine.home).unwrap().call();
    let mut plans = Vec::new();
    let report = call.rewind(&machine.path("app"), &Default::default(), |plan| {
        plans.push(plan.changes.len());
        if plans.len() == 1 {
            machine.write("app/new", "written meanwhile");
            in_app(&machine, "checkpoint");
        }
        Ok(())
    });
    assert!(report.unwrap().is_complete());
    assert_eq!(plans, [1, 2]);
    assert_eq!(machine.read("app/README"), "one");
}

#[test]
fn an_undo_takes_back_what_its_rewind_wrote_although_git_no_longer_tracks_that() {
    let machine = with_app();
    machine.sh("cd app; git add -f build; git commit -qm built");
    in_app(&machine, "checkpoint");
    machine.sh("cd app; : > .gitignore; git rm -qr --cached build; git commit -qam untracked; echo work > build/app");
    let before = files(&machine);
    in_app(&machine, "rewind --yes");
    assert_eq!(machine.read("app/build/app"), "binary");
    in_app(&machine, "undo . --yes");
    assert_eq!(files(&machine), before);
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
        in_app(&machine, "undo . --yes").prints("later commits: .git");
        assert_eq!(machine.sh("cd app; git fsck; git log --format=%s").stdout, "later\nfirst\n");
        assert!(!machine.exists("app/lib/.git"));
    }
}

#[test]
fn rewinds_of_several_paths_are_one_run_to_undo() {
    let machine = with_versions(&["one"]);
    machine.sh("cd app; echo work | tee README notes");
    let before = files(&machine);
    for command in ["rewind --path README", "rewind --path notes", "undo .", "undo ."] {
        in_app(&machine, &format!("{command} --yes"));
    }
    assert_eq!(files(&machine), before);
}

#[test]
fn a_spared_path_stays_spared_past_a_rewind_of_other_paths_until_it_is_deleted() {
    let machine = with_versions(&["one", "two"]);
    machine.sh("cd app; echo data >> .gitignore; mkdir data; echo precious > data/set");
    for command in ["rewind", "rewind --path README", "rewind c1"] {
        in_app(&machine, &format!("{command} --yes"));
    }
    assert!(machine.exists("app/data/set"));
    for change in ["rm -r app/data", "mkdir app/data"] {
        machine.sh(change);
        in_app(&machine, "checkpoint");
    }
    in_app(&machine, "rewind c1 --yes");
    assert!(!machine.exists("app/data"));
}
