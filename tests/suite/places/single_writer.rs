//! Places with no atomic create.

use std::process::Stdio;

use super::{KEY, reaching, restores, with_notes};
use crate::support::servers::{Place, setting};
use crate::support::{Machine, Run};

fn places() -> [Place; 4] {
    [Place::garage(), Place::bare_sftp(), Place::rclone(), Place::rclone_to_s3()]
}

/// Runs snapkeep under strace, with these calls failing or answering as told.
fn injecting(machine: &Machine, injections: &[&str], arguments: &str) -> Run {
    let mut command = machine.program("strace");
    command.args(["-f", "-o", "trace", "-e", "trace=renameat2,linkat,fstatfs"]);
    for injection in injections {
        command.arg("-e").arg(format!("inject={injection}"));
    }
    Run::of(arguments, command.arg(&machine.binary).args(shlex::split(arguments).unwrap()).output().unwrap())
}

#[test]
#[ignore = "needs the servers"]
fn one_machine_writes_any_reads_and_a_recovery_offers_to_take_over() {
    for place in places() {
        let address = &place.address;
        let laptop = reaching(&place, "laptop");
        let add = format!("remote add offsite {address} --create --key-file key");
        laptop.run(&add).exits(1).tells("--single-writer");
        laptop.ok(&format!("{add} --single-writer"));
        laptop.ok("backup-all");
        laptop.write("notes/more", "more");
        laptop.ok("backup-all");
        laptop.ok("forget notes v1 --store offsite --yes");
        laptop.ok("gc --full --store offsite");

        let other = reaching(&place, "laptop");
        let store = format!("--store {address} --key-file key");
        other.ok(&format!("verify {store}"));
        restores(&other, &format!("notes {store}"), &laptop);
        other.run(&format!("create notes {store}")).exits(1).tells("only the machine laptop may").tells("take-over");

        let mut new = Machine::new();
        new.reach(&place);
        new.write("key", laptop.read("key"));
        new.ok(&format!("recover {store} --dry-run")).prints("--approve take-over");
        new.ok(&format!("recover {store} --yes --approve take-over --host new"));
        new.ok("backup-all");
        laptop.run("backup-all").exits(1).tells("only the machine new may");
        laptop.run("store take-over --store offsite").exits(1).tells("--yes");
        laptop.ok("store take-over --store offsite --yes");
        laptop.ok("backup-all");
        laptop.run("store share --store offsite").exits(1).tells("nothing was changed");
    }
}

#[test]
#[ignore = "needs the servers"]
fn the_writers_own_processes_take_turns() {
    for place in [Place::garage(), Place::rclone()] {
        let mut machine = reaching(&place, "laptop");
        machine.set("SNAPKEEP_STORE", &place.address);
        machine.ok("init --single-writer");
        for round in 0..3 {
            let start = |_| machine.command("create notes").stdout(Stdio::null()).spawn().unwrap();
            machine.write("notes/round", round.to_string());
            for mut child in (0..4).map(start).collect::<Vec<_>>() {
                assert!(child.wait().unwrap().success());
            }
        }
        assert_eq!(machine.versions("notes"), (1..=12).collect::<Vec<_>>());
        machine.ok("verify");
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_store_that_was_copied_to_a_place_that_overwrites_is_probed_before_the_first_write() {
    let (minio, garage) = (Place::s3(), Place::garage());
    let mut machine = reaching(&Place::rclone(), "laptop");
    machine.reach(&minio);
    // The same address has passed the probe at another endpoint.
    machine.ok(&format!("init --store {}", garage.address));
    machine.ok("init --store copied --format 1");
    machine.ok("create notes --store copied");
    machine.sh(&format!("rclone copy copied garage:{}", &garage.address["s3://".len()..]));
    machine.reach(&garage);
    machine.set("SNAPKEEP_STORE", &garage.address);

    machine.ok("list --accept-store-change").prints("v1");
    machine.run("create notes").exits(1).tells("overwrites").tells("store take-over");
    machine.ok("store take-over --yes").prints("format 2");
    machine.ok("create notes");
    assert_eq!(machine.versions("notes"), [1, 2]);
}

#[test]
#[ignore = "needs the servers"]
fn what_rclone_cannot_do_is_named() {
    let mut machine = reaching(&Place::rclone(), "laptop");
    machine.set("RCLONE_DRY_RUN", "true").set("RCLONE_MAX_DEPTH", "1");
    machine.ok("init --single-writer --store rclone:disk:store");
    machine.ok("create notes --store rclone:disk:store");
    machine.run("list --store rclone:mistyped:store").exits(1).tells("rclone listremotes");
    machine.run("list --store rclone:garage:stores/none").exits(1).tells("there is no store");
    machine.stand_in("rclone", "echo 'Failed to load config' >&2; exit 1");
    machine.run("list --store rclone:disk:store").exits(1).tells("rclone did not start: Failed to load config");
}

#[test]
#[ignore = "needs the servers"]
fn rclone_ends_when_snapkeep_is_killed() {
    let place = Place::rclone();
    let mut machine = reaching(&place, "laptop");
    machine.set("SNAPKEEP_STORE", &place.address).set("SNAPKEEP_PASSWORD", KEY);
    machine.ok("init --single-writer --encrypt");
    // The real rclone holds this lock for as long as it lives.
    machine.stand_in("rclone", &format!("exec 9>lock; flock 9; exec {}/rclone \"$@\"", setting("PROGRAMS")));
    assert_eq!(machine.run("list --password-command 'kill -KILL $PPID'").code, None);
    machine.sh("test -e lock; flock --timeout 120 lock true");
}

#[test]
fn a_copy_of_the_store_and_a_second_address_for_it_are_not_taken_for_another_writer() {
    let machine = with_notes("laptop");
    machine.ok("init --store one --single-writer");
    machine.sh("cp -a one copy; ln -s one link");
    for store in ["one", "one", "one", "copy", "one", "link", "copy", "one", "link"] {
        machine.ok(&format!("create notes --store {store}"));
    }
}

#[test]
fn a_store_is_shared_again_and_only_then_made_append_only() {
    let (first, second) = (with_notes("first"), with_notes("second"));
    let store = format!("--store {}", first.path("store").display());
    first.run(&format!("init {store} --single-writer --format 1")).exits(2);
    first.ok(&format!("init {store} --single-writer"));
    second.run(&format!("store share {store}")).exits(1).tells("only the machine first");
    first.run(&format!("store append-only {store}")).exits(1).tells("store share");
    assert!(first.json(&format!("store share {store}"))["single_writer"].is_null());
    second.ok(&format!("create notes {store}"));
    assert_eq!(first.json(&format!("store append-only {store}"))["trusted_machine"], "first");
    second.run(&format!("store take-over --yes {store}")).exits(1).tells("append-only");
}

#[test]
#[ignore = "needs strace"]
fn a_filesystem_without_hard_links_takes_a_single_writer_a_key_file_and_an_export() {
    let machine = with_notes("laptop");
    let run = |arguments| injecting(&machine, &["renameat2:error=EINVAL", "linkat:error=EPERM"], arguments);
    run("init --store usb").exits(1).tells("no hard links").tells("--single-writer");
    run("init --store usb --single-writer --encrypt --key-file new.key").exits(0);
    run("create notes --store usb --key-file new.key").exits(0);
    run("export notes --output notes.tar --store usb --key-file new.key").exits(0);
    machine.sh("tar tf notes.tar").prints("diary");
    restores(&machine, "notes --store usb --key-file new.key", &machine);
}

#[test]
#[ignore = "needs strace"]
fn on_smb_a_file_gets_its_name_by_a_hard_link_alone() {
    let machine = with_notes("laptop");
    // The answer to `fstatfs` begins with the number of the filesystem, which is made SMB2's.
    injecting(&machine, &["fstatfs:poke_exit=@arg2=424d53fe"], "init --store share --parity 1%").exits(0);
    let trace = machine.read("trace");
    assert!(!trace.contains("RENAME_NOREPLACE"), "{trace}");
    assert!(trace.lines().any(|line| line.contains("linkat(") && line.contains("\"000000000001\"")), "{trace}");
}
