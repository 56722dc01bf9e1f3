//! `backup-all` and its hooks.

use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{configure, configured};
use crate::support::{Machine, Run, noise};

const REPORTING: &str = "on_success = ['sh', '-c', 'cat > ~/good']\non_failure = ['sh', '-c', 'cat > ~/bad']";

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn a_good_night_is_silent_under_quiet_and_its_report_goes_to_on_success() {
    let machine = configured(REPORTING, "");
    assert!(machine.ok("backup-all").stdout.ends_with("2 backed up, 0 failed, 0 skipped\n"));

    let run = machine.ok("backup-all --quiet");

    assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
    let report: Value = serde_json::from_str(&machine.read("good")).unwrap();
    assert_eq!(column(&report["backed_up"], "version"), json!([2, 2]));
    assert!(!machine.exists("bad"));
}

#[test]
fn one_failure_stops_no_other_source_and_only_its_own_retention() {
    let machine = configured(REPORTING, "");
    (0..3).for_each(|_| drop(machine.ok("backup-all")));
    machine.configure(&machine.read(".config/snapkeep/config.toml").replace("root =", "keep.last = 1\nroot ="));
    machine.chmod("notes/diary", 0);

    let report = machine.run("backup-all --json").exits(1).tells("notes: cannot read").json();

    assert_eq!(
        (column(&report["backed_up"], "source"), column(&report["failed"], "source")),
        (json!(["work"]), json!(["notes"]))
    );
    assert_eq!((machine.versions("notes"), machine.versions("work")), (vec![1, 2, 3], vec![4]));
    assert_eq!(serde_json::from_str::<Value>(&machine.read("bad")).unwrap(), report);
    machine.run("backup-all --quiet").exits(1).prints("1 backed up, 1 failed, 0 skipped");
    configure(&machine, "", "allow_partial = true");
    machine.run("backup-all --quiet").exits(3).tells("notes: diary: not saved").prints("2 backed up");
}

#[test]
fn a_guard_skips_its_source() {
    let machine = configured(REPORTING, "guard = [{ on = ['create'], exists = 'diary', message = 'Close it.' }]");
    let report = machine.run("backup-all --json --quiet").exits(3).tells("Close it.").json();
    assert_eq!((column(&report["skipped"], "source"), &report["failed"]), (json!(["notes"]), &json!([])));
    assert!(machine.exists("bad"));
}

#[test]
fn a_store_that_needs_a_password_fails_every_source_without_asking() {
    let machine = configured(&format!("store = '~/vault'\n{REPORTING}"), "");
    machine.ok("init --encrypt --store vault --key-file key");
    machine.run("backup-all").exits(1).tells("needs a key or password").prints("0 backed up, 2 failed");
    assert!(machine.exists("bad"));
}

#[test]
fn after_runs_even_when_before_fails_or_times_out() {
    let after = "after = ['sh', '-c', 'echo ran >> ~/afters']";
    let machine = configured("", &format!("before = ['sh', '-c', 'echo rows > ~/notes/dump']\n{after}"));
    machine.ok("backup-all");
    machine.ok("cat notes --path dump").prints("rows");

    for (before, complaint) in
        [("['sh', '-c', 'echo no space; exit 4']", "no space"), ("['sleep', '600']", "timed out")]
    {
        configure(&machine, "", &format!("before = {before}\nhook_timeout = '2s'\n{after}"));
        machine.run("backup-all").exits(1).tells("notes: before:").tells(complaint);
    }
    assert_eq!((machine.versions("notes"), machine.read("afters").lines().count()), (vec![1], 3));

    configure(&machine, "on_failure = ['false']", "after = ['false']");
    let report = machine.run("backup-all --json").exits(1).json();
    assert_eq!(
        (column(&report["failed"], "step"), machine.versions("notes")),
        (json!(["after", "notify"]), vec![1, 2])
    );
}

/// A run that has got as far as a `before` command that waits.
fn waiting_run(machine: &Machine) -> Child {
    let before = "before = ['sh', '-c', 'touch ~/began; until [ -e ~/go ]; do sleep 0.05; done']";
    configure(machine, REPORTING, &format!("{before}\nafter = ['touch', 'after']"));
    let run = machine.command("backup-all").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!((0..6000).any(|_| machine.exists("began") || (std::thread::sleep(Duration::from_millis(10)), false).1));
    run
}

#[test]
fn a_run_that_overlaps_says_so_and_leaves() {
    let machine = configured("", "");
    let first = waiting_run(&machine);
    let second = machine.run("backup-all --quiet");
    machine.write("go", "");
    Run::of("the first", first.wait_with_output().unwrap()).exits(0);
    second.exits(1).tells("is still running");
    assert_eq!(machine.versions("work"), [1]);
}

#[test]
fn an_interrupted_run_still_runs_after_and_on_failure() {
    let machine = configured("", "");
    let run = waiting_run(&machine);
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    Run::of("it", run.wait_with_output().unwrap()).exits(143).prints("0 backed up, 2 failed");
    assert!(machine.exists("after") && machine.exists("bad"));
}

#[test]
fn an_unreachable_remote_costs_no_snapshot_and_is_caught_up_under_its_own_retention() {
    let machine = configured("", "");
    machine.ok("remote add offsite disk/store --create");
    machine.configure(&(machine.read(".config/snapkeep/config.toml") + "keep = { last = 2 }\n"));
    machine.ok("backup-all").prints("at offsite");

    machine.sh("mv disk unmounted");
    let report = machine.run("backup-all --json").exits(1).json();
    assert_eq!((column(&report["failed"], "remote"), machine.versions("notes")), (json!(["offsite"]), vec![1, 2]));
    machine.sh("mv unmounted disk");
    machine.ok("status").prints("Remote offsite: 2 snapshots behind; last failure");

    machine.ok("backup-all").prints("Forgot 1 snapshot of notes at offsite");
    machine.ok("push offsite").prints("is up to date");
    assert_eq!((machine.versions("notes --store offsite"), machine.versions("notes")), (vec![2, 3], vec![1, 2, 3]));
    machine.ok("status").prints("Remote offsite: up to date");
}

#[test]
fn the_space_of_forgotten_snapshots_is_freed() {
    let machine = configured("", "keep = { last = 1 }");
    for night in 0..2 {
        machine.write("notes/diary", noise(night, 500_000));
        let freed = machine.json("backup-all")["gc"]["freed_bytes"].as_u64();
        assert_eq!(freed.is_some_and(|freed| freed >= 500_000), night == 1, "{freed:?}");
    }
}

#[test]
fn the_first_sample_finds_a_flipped_byte_and_the_next_night_stores_the_file_again() {
    let machine = configured("", "");
    machine.write("notes/diary", noise(1, 100_000));
    machine.ok("snapshot create notes");
    machine
        .sh("cd .local/share/snapkeep/store/packs; printf rot | dd of=$(ls -S | head -1) bs=1 seek=5000 conv=notrunc");

    machine.run("backup-all --quiet").exits(1).tells("has lost 1 path: diary");
    machine.ok("status").prints("Last verify: just now: damage to the store affects 2 snapshots");
    machine.ok("backup-all");
    machine.ok("verify");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs setsid")]
fn a_password_command_that_hangs_is_stopped_and_does_not_block_the_next_run() {
    let machine = Machine::new();
    machine.write("notes/a", "one");
    machine.ok("init --encrypt --key-file key");
    let config = |command: &str, timeout: &str| {
        format!("password_command = '{command}'\npassword_timeout = '{timeout}'\n[sources.notes]\nroot = '~/notes'\n")
    };
    machine.configure(&config("sleep 100000 | cat", "100ms"));

    // As under cron, there is no terminal. The output ends only when no process of the pipeline holds it any more.
    let job = machine.program("setsid").arg("--wait").arg(&machine.binary).args(["backup-all", "--json"]).output();
    let report = crate::support::Run::of("backup-all", job.unwrap())
        .exits(1)
        .tells("the password command timed out")
        .tells("`password_timeout`")
        .json();

    assert_eq!(report["failed"][0]["error"]["kind"], "key");
    machine.configure(&config("cat key", "10m"));
    machine.ok("backup-all");
}
