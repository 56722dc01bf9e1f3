//! What decides whether, and of what, a snapshot is made: conditions on files, `--if-changed`, hooks, several sources.

use crate::support::Machine;
use crate::support::homes::files_in;

fn saved(machine: &Machine, flags: &str) -> Vec<String> {
    machine.ok(&format!("create work {flags}"));
    machine.ok("restore work --to out");
    files_in(machine.path("out")).into_iter().filter(|path| !path.contains(".git/")).collect()
}

#[test]
fn what_git_ignores_is_left_out_unless_it_is_tracked_and_a_restore_spares_it() {
    let machine = Machine::new();
    for path in ["app/build/out", "app/debug.log", "app/keep.log", "app/tracked.log", "app/src/local", "beside.log"] {
        machine.write(format!("work/{path}"), "");
    }
    machine.write("work/app/.gitignore", "\u{feff}build/\r\n*.log\r\n!keep.log");
    machine.write("work/app/src/.gitignore", "/local\n");
    machine.sh("cd work/app; git init -q; git add -f tracked.log");

    let files = saved(&machine, "--gitignore");

    assert_eq!(files, ["app/.gitignore", "app/keep.log", "app/src/.gitignore", "app/tracked.log", "beside.log"]);
    machine.write("work/app/later.log", "");
    machine.ok("restore work --yes");
    assert!(machine.exists("work/app/build/out") && machine.exists("work/app/later.log"));
}

#[test]
fn large_files_and_marked_directories_are_named_and_a_restore_spares_them() {
    let machine = Machine::new();
    machine.write("work/at-the-limit", [0; 1000]);
    machine.write("work/large", [0; 1001]);
    machine.write("work/scratch/.nobackup", "");
    machine.write("work/scratch/file", "");

    assert_eq!(saved(&machine, "--exclude-larger-than 1kB --exclude-if-present .nobackup"), ["at-the-limit"]);

    machine.ok("create work").prints("large").prints("scratch");
    machine.ok("restore work --yes");
    assert!(machine.exists("work/large") && machine.exists("work/scratch/file"));
}

#[test]
fn with_if_changed_only_a_change_makes_a_snapshot() {
    let machine = Machine::new();
    machine.write("work/plan", "first");
    for (change, versions) in [("true", 1), ("true", 1), ("echo second > work/plan", 2), ("chmod 600 work/plan", 3)] {
        machine.sh(change);
        assert_eq!(machine.json("create work --if-changed")["version"], versions);
        assert_eq!(machine.versions("work").len(), versions);
    }
}

#[test]
fn several_sources_get_one_name_and_a_failure_stops_no_other() {
    let machine = Machine::new();
    machine.write("work/plan", "");
    machine.write("notes/diary", "");
    machine.ok("create work notes --name before");
    machine.sh("rm -r work");

    machine.run("create work notes").exits(1).tells("work");
    machine.run("create notes wrok").exits(1);

    assert_eq!((machine.versions("work"), machine.versions("notes")), (vec![1], vec![1, 2]));
    for source in ["work", "notes"] {
        machine.ok(&format!("ls {source} before"));
    }
}

#[test]
fn a_create_says_that_it_skips_hooks_and_runs_them_when_told() {
    let machine = Machine::new();
    machine.write("work/plan", "");
    machine.configure(
        "[sources.work]\nroot = '~/work'\nbefore = ['sh', '-c', 'touch ~/work/dump']\nafter = ['sh', '-c', 'rm ~/work/dump']",
    );

    machine.ok("create work").tells("--hooks").prints("1 file");
    machine.ok("create work --hooks").prints("2 files");

    assert!(!machine.exists("work/dump"));
}

#[test]
fn the_nightly_job_takes_the_sources_that_it_is_given() {
    let machine = Machine::new();
    machine.write("work/plan", "");
    machine.write("notes/diary", "");
    machine.ok("create work notes");

    machine.ok("backup-all notes");
    machine.run("backup-all notes wrok").exits(1).tells("did you mean `work`");

    assert_eq!((machine.versions("work"), machine.versions("notes")), (vec![1], vec![1, 2]));
}
