//! A store on a server.

use std::io::Read;
use std::sync::mpsc;
use std::{fs, thread};

use super::{Mount, error_number, eventually};
use crate::support::proxy::{Fault, Proxy};
use crate::support::servers::Place;
use crate::support::{Machine, image, noise, prose};

fn with_remote(place: &Place) -> Machine {
    let mut machine = Machine::new();
    machine.reach(place);
    machine.write("work/kept", prose(1, 6_000_000));
    machine.write("work/dir/dropped", noise(2, 1_000_000));
    machine.ok("create work");
    machine.ok(&format!("remote add far {} --create --single-writer", place.address));
    machine.ok("push far");
    machine
}

/// From now on no request is answered. Each one is announced.
fn stall(proxy: &Proxy) -> mpsc::Receiver<()> {
    let (sender, stalled) = mpsc::channel();
    proxy.script(move |_| {
        let _ = sender.send(());
        Some(Fault::Stall)
    });
    stalled
}

#[test]
#[ignore = "needs root, MinIO, sshd and rclone"]
fn a_remote_is_followed_through_a_push_and_a_gc() {
    for place in [Place::s3(), Place::sftp(), Place::rclone()] {
        let machine = with_remote(&place);
        let mount = Mount::new(&machine, "--store far");
        assert!(machine.exists("mnt/work/v1/dir/dropped"));

        machine.sh("rm work/dir/dropped; echo new > work/dir/new");
        machine.ok("create work");
        machine.ok("push far");
        eventually(|| machine.exists("mnt/work/v2"));
        machine.ok("forget work v1 --yes --store far");
        machine.ok("gc --full --store far");

        assert_eq!(image(machine.path("mnt/work/v2")), image(machine.path("work")));
        assert_eq!(mount.stop().stderr, "");
    }
}

#[test]
#[ignore = "needs root and MinIO"]
fn a_server_that_refuses_is_an_error_until_it_answers_again() {
    let place = Place::s3();
    let proxy = Proxy::http(place.server);
    let machine = with_remote(&place.through(proxy.address));
    let mount = Mount::new(&machine, "--store far");
    assert!(machine.exists("mnt/work/v1/kept"));

    proxy.script(|_| Some(Fault::Status(403)));
    assert_eq!(error_number(fs::read(machine.path("mnt/work/v1/kept"))), libc::EIO);
    assert!(machine.exists("mnt/work/latest/kept"));

    proxy.script(|_| None);
    assert_eq!(image(machine.path("mnt/work/v1")), image(machine.path("work")));
    mount.stop().tells("error: work/v1/kept: ");
}

#[test]
#[ignore = "needs root and MinIO"]
fn ctrl_c_unmounts_while_a_read_waits_for_a_silent_server() {
    let place = Place::s3();
    let proxy = Proxy::http(place.server);
    let machine = with_remote(&place.through(proxy.address));
    let mount = Mount::new(&machine, "--store far");
    let mut file = fs::File::open(machine.path("mnt/work/v1/kept")).unwrap();
    let stalled = stall(&proxy);
    let reader = thread::spawn(move || file.read(&mut [0; 10]));
    stalled.recv().unwrap();

    mount.stop();

    assert!(reader.join().unwrap().is_err());
}

#[test]
#[ignore = "needs root and MinIO"]
fn known_names_are_answered_while_the_log_waits_for_a_silent_server() {
    let place = Place::s3();
    let proxy = Proxy::http(place.server);
    let machine = with_remote(&place.through(proxy.address));
    let mount = Mount::new(&machine, "--store far");
    let stalled = stall(&proxy);
    eventually(|| fs::read_dir(machine.path("mnt/work")).unwrap().count() == 2 && stalled.try_recv().is_ok());
    // Had the listing waited for the reading to end, that would have failed by now.
    assert!(!mount.stop().stderr.contains("cannot look for new snapshots"));
}
