//! However it ends, no mount stays behind.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Mount, error_number, is_mounted, with_notes};

#[test]
#[ignore = "needs root"]
fn each_signal_unmounts_even_while_a_file_is_open() {
    let machine = with_notes();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        // Whoever runs the tests may be ignoring a hangup.
        let mut command = machine.program("env");
        command.arg("--default-signal=HUP").arg(&machine.binary).args(["mount", "mnt"]);
        let mut mount = Mount::start(&machine, command);
        let mut file = File::open(machine.path("mnt/notes/v1/todo")).unwrap();

        mount.signal(signal);

        assert_eq!(mount.wait().exits(0).stderr, "");
        assert!(!is_mounted(&machine.path("mnt")));
        assert_eq!(error_number(file.read(&mut [0; 4])), libc::ENOTCONN);
    }
}

#[test]
#[ignore = "needs root"]
fn pressing_ctrl_c_again_and_again_still_unmounts() {
    let machine = with_notes();
    let mut mount = Mount::new(&machine, "");

    while mount.child.as_mut().unwrap().try_wait().unwrap().is_none() {
        mount.signal(Signal::INT);
        std::thread::yield_now();
    }

    mount.wait().exits(0);
    assert!(!is_mounted(&machine.path("mnt")));
}

#[test]
#[ignore = "needs root"]
fn under_nohup_a_hangup_stays_ignored() {
    let machine = with_notes();
    let mut command = machine.program("nohup");
    command.arg(&machine.binary).args(["mount", "mnt"]);
    let mount = Mount::start(&machine, command);

    let ignored = machine.sh(&format!("awk '/^SigIgn/ {{ print $2 }}' /proc/{}/status", mount.id())).stdout;

    assert_eq!(u64::from_str_radix(ignored.trim(), 16).unwrap() & 1 << (libc::SIGHUP - 1), 1);
    mount.stop();
}

#[test]
#[ignore = "needs root and fusermount3"]
fn unmounting_from_outside_ends_the_command_which_has_printed_one_document() {
    let machine = with_notes();
    machine.mkdir("mnt");
    let mut child = machine.command("mount mnt --json").stdout(Stdio::piped()).spawn().unwrap();
    let mut documents = serde_json::Deserializer::from_reader(child.stdout.take().unwrap()).into_iter::<Value>();
    let mut mount = Mount { child: Some(child), point: machine.path("mnt"), log: "/dev/null".into() };

    assert_eq!(documents.next().unwrap().unwrap(), json!({ "mount_point": machine.path("mnt") }));
    assert_eq!(machine.read("mnt/notes/v1/todo"), "milk");
    machine.sh("fusermount3 -uz mnt");

    mount.wait().exits(0);
    assert!(documents.next().is_none());
}

#[test]
#[ignore = "needs root and fusermount3"]
fn a_detached_mount_leaves_its_successor_alone() {
    let machine = with_notes();
    let mut first = Mount::new(&machine, "");
    let _keeps_it_alive = File::open(machine.path("mnt/notes/v1/todo")).unwrap();
    machine.sh("fusermount3 -uz mnt");
    let second = Mount::new(&machine, "");

    first.signal(Signal::INT);
    first.wait().exits(0);

    assert_eq!(machine.read("mnt/notes/v1/todo"), "milk");
    second.stop();
}

#[test]
#[ignore = "needs root and fusermount3"]
fn after_a_kill_the_next_mount_says_how_to_tidy_up() {
    let machine = with_notes();
    let mut killed = Mount::new(&machine, "");
    killed.signal(Signal::KILL);
    killed.wait();

    machine.run("mount mnt").exits(1).tells("`fusermount3 -u mnt`");

    machine.sh("fusermount3 -u mnt");
    Mount::new(&machine, "").stop();
}
