//! A directory in the place of a source's name.

use super::{in_app, numbers, run_in, with_app};

#[test]
fn the_verbs_for_sources_work_on_a_projects_checkpoints() {
    let machine = with_app();
    in_app(&machine, "checkpoint");
    machine.sh("cd app; echo second > README; git commit -qam second");
    in_app(&machine, "checkpoint");
    machine.write("app/README", "third\n");

    let diff =
        in_app(&machine, "diff . c1 --patch").tells("Using the checkpoints of").prints("+third").prints("From c1");
    assert!(!diff.stdout.contains(".git"));
    in_app(&machine, "diff . c1 c2 --path .git").prints(".git/index");
    in_app(&machine, "ls . c1").prints("src/main.c");
    assert_eq!(in_app(&machine, "cat . latest~1 --path README").stdout, "an app\n");
    run_in(&machine, "app/src", "cat . --path main.c").exits(0).prints("int main");
    in_app(&machine, "history . --path README").prints("c1").prints("c2");
    in_app(&machine, "list .").prints("c2");
    machine.ok("restore app/ c1 --to copy");
    assert_eq!(machine.read("copy/.env"), "TOKEN=secret\n");

    in_app(&machine, "restore . c1 --yes").prints("Rewound.");
    machine.sh("cd app; git log").prints("second");
    in_app(&machine, "rewrite . --exclude .env --yes").prints("gc --full --checkpoints");
    run_in(&machine, "app", "cat . c1 --path .env").exits(1);
    in_app(&machine, "rewind c2 --yes");
    assert_eq!(machine.read("app/.env"), "TOKEN=secret\n");
    in_app(&machine, "forget . c1 --yes");
    assert_eq!(numbers(&machine), ["c2"]);
}

#[test]
fn a_name_wins_over_a_directory_and_checkpoints_win_over_its_source() {
    let machine = with_app();
    machine.run("ls ./app").exits(1).tells("has no checkpoints, and is the root of no source");
    machine.run("ls 'no name!'").exits(2).tells("not a valid name");
    machine.run("ls laptop/app").exits(2);
    machine.ok("snapshot create app");
    machine.ok("ls ./app").tells("Using the snapshots of the source app").prints("build/app");

    in_app(&machine, "checkpoint");
    assert!(!machine.ok("ls ./app").tells("Using the checkpoints").stdout.contains("build"));
    assert_eq!(machine.ok("ls app").prints("build/app").stderr, "");
    machine.ok("source remove app");
    machine.ok("ls app").prints("build/app");

    machine.write("site/index.html", "hello");
    machine.ok("checkpoint site");
    machine.sh("rm -r site");
    machine.ok("ls site").tells("Using the checkpoints").prints("index.html");
}

#[test]
fn relative_selectors_work_on_sources_and_stay_legal_names() {
    let machine = with_app();
    for name in ["yesterday", "20m", "c3"] {
        machine.write("app/README", name);
        machine.ok(&format!("snapshot create app --name {name}"));
    }
    for (selector, text) in [("yesterday", "yesterday"), ("20m", "20m"), ("c3", "c3"), ("latest~2", "yesterday")] {
        assert_eq!(machine.ok(&format!("cat app {selector} --path README")).stdout, text);
    }
    machine.run("ls app --as-of '3 days ago'").exits(1).tells("no snapshot of app");
}
