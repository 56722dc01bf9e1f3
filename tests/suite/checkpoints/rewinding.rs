//! Rewinds.

use serde_json::json;

use super::{agent_runs, end_turn, files, in_app, prompt, readme_after, run_in, timeline, with_app, with_versions};
use crate::support::{Run, image};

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
fn stepping_back_never_returns_to_what_a_rewind_without_undo_went_past() {
    let machine = with_versions(&["one", "two", "wrong"]);
    assert_eq!(readme_after(&machine, "rewind --no-undo"), "two");
    machine.write("app/README", "second try");
    in_app(&machine, "checkpoint");
    machine.write("app/README", "unsaved");
    for text in ["second try", "two", "one"] {
        assert_eq!(readme_after(&machine, "rewind --no-undo"), text);
    }
}

#[test]
fn forgetting_safety_snapshots_does_not_change_where_the_next_step_back_goes() {
    for (commands, next) in [
        (&["rewind", "rewind", "forget . u2"][..], "two"),
        (&["rewind", "rewind", "forget . u2", "forget . u1"], "two"),
        (&["rewind", "rewind --no-undo", "forget . u1"], "two"),
        (&["rewind c1", "undo .", "forget . u1"], "four"),
        (&["rewind c1", "undo .", "forget . u1 u2"], "four"),
    ] {
        let machine = with_versions(&["one", "two", "three", "four"]);
        machine.write("app/README", "unsaved");
        for command in commands {
            in_app(&machine, &format!("{command} --yes"));
        }
        assert_eq!(readme_after(&machine, "rewind"), next, "{commands:?}");
    }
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
    for harm in [
        "rm -rf app/.git",
        "rm -rf app/.git/*",
        "rm -rf app/.git/objects",
        "rm -rf app",
        "find app -type f -delete",
        "rm -rf app/.git/objects/*",
        "git -C app gc -q; rm -rf app/.git/objects/pack",
    ] {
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
