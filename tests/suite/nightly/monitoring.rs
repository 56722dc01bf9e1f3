//! `status --check`, and a run that begins before the network is there.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::{configure, configured};
use crate::support::Machine;
use crate::support::servers::Place;

fn healthy() -> Machine {
    let machine = configured("", "");
    machine.write("notes/large", crate::support::noise(1, 100_000));
    machine.ok("remote add offsite disk/store --create");
    machine.ok("backup-all");
    machine.ok("status --check");
    machine
}

/// A plain `status` shows the trouble and exits with 0, and `--check` exits with 1.
#[track_caller]
fn only_the_check_fails(machine: &Machine, problem: &str) {
    let problems = machine.json("status")["problems"].to_string();
    assert!(problems.contains(problem), "{problems}");
    machine.run("status --check").exits(1).tells(problem);
}

#[test]
fn a_remote_that_is_behind_or_unplugged_fails_the_check() {
    let machine = healthy();
    machine.ok("create notes");
    only_the_check_fails(&machine, "1 snapshot behind");

    machine.sh("mv disk away");
    only_the_check_fails(&machine, "offsite cannot be opened");
    for command in ["list --store offsite", "create notes --store disk/store"] {
        let run = machine.run(command).exits(1).tells("plugged in");
        assert!(!run.stderr.contains("init"), "{run:?}");
    }
}

#[test]
fn a_store_or_a_remote_that_has_lost_its_packs_fails_the_check() {
    for store in ["disk/store", ".local/share/snapkeep/store"] {
        let machine = healthy();
        machine.sh(&format!("rm -f {store}/packs/*"));
        machine.run("status --check").exits(1).tells("lost");
    }
}

#[test]
fn a_vanished_source_a_failed_run_and_no_sources_fail_the_check() {
    let machine = healthy();
    machine.sh("mv work away");
    only_the_check_fails(&machine, "work cannot be saved");
    machine.sh("mv away work");

    configure(&machine, "", "before = ['false']");
    machine.run("backup-all").exits(1);
    only_the_check_fails(&machine, "the last run failed");

    configure(&machine, "", "");
    machine.ok("backup-all");
    machine.ok("status --check");
    machine.run("status --check --max-age 1ns").exits(1).tells("overdue");

    machine.configure("");
    only_the_check_fails(&machine, "no sources");
}

#[test]
fn damage_fails_the_check_until_it_is_repaired() {
    let machine = healthy();
    machine.damage_largest_pack(machine.default_store());
    machine.run("verify").exits(1);
    only_the_check_fails(&machine, "damage");

    machine.ok("repair --from offsite");
    machine.ok("status --check");
}

#[test]
#[ignore = "needs the servers"]
fn a_run_waits_for_a_server_that_cannot_be_reached_yet() {
    let place = Place::sftp();
    let mut machine = Machine::new();
    machine.write("notes/diary", "dear diary");
    machine.stand_in("flaky", &format!("test -e ~/asleep && exit 255; exec {} \"$@\"", place.env[0].1));
    machine.ok("source add notes notes");
    machine.ok(&format!("remote add offsite {} --create --ssh-command flaky", place.address));
    machine.write("asleep", "");
    machine.run("backup-all").exits(1);

    let mut job = machine
        .command("backup-all --wait-for-network 1h")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut told = BufReader::new(job.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(told.any(|line| line.contains("Trying again")));
    machine.sh("rm asleep");

    let rest: Vec<String> = told.collect();
    assert!(job.wait().unwrap().success(), "{rest:?}");
    assert_eq!(machine.versions("notes --store offsite"), [1, 2]);
}
