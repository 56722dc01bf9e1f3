//! Whole commands against a real MinIO and a real sshd, with a faulty proxy in between where it matters.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::homes::{self, files_in};
use crate::support::proxy::{Fault, Proxy};
use crate::support::servers::Place;
use crate::support::writer::audit;
use crate::support::{Machine, image, noise, prose};

const KEY: &str = "7777777777777777777777777777777777777777777777777777777777777777";

/// A machine that can reach the place.
fn reaching(place: &Place) -> Machine {
    let mut machine = Machine::new();
    machine.reach(place);
    machine
}

/// A machine whose main store is at the place.
fn using(place: &Place) -> Machine {
    let mut machine = reaching(place);
    machine.set("SNAPKEEP_STORE", &place.address).set("SNAPKEEP_PASSWORD", KEY);
    machine
}

/// A machine with one snapshot of `notes` in a new bucket, and the proxy that it goes through.
fn proxied() -> (Machine, Proxy) {
    let place = Place::s3();
    let proxy = Proxy::http(place.server);
    let machine = using(&place.through(proxy.address));
    machine.write("notes/diary", prose(1, 100_000));
    machine.ok("init --encrypt");
    machine.ok("snapshot create notes");
    (machine, proxy)
}

#[track_caller]
fn restores(machine: &Machine, source: &str) {
    machine.sh("rm -rf back");
    machine.ok(&format!("snapshot restore {source} --to back"));
    assert_eq!(image(machine.path("back")), image(machine.path(source.split(' ').next().unwrap())));
}

#[test]
#[ignore = "needs the servers"]
fn the_laptop_is_lost_and_two_commands_bring_pi_and_netclaw_back() {
    for place in [Place::s3(), Place::sftp()] {
        let old = reaching(&place);
        let (pi, netclaw) = (homes::pi(&old), homes::netclaw(&old));
        old.ok("source add --detect");
        old.ok(&format!("remote add offsite {} --create --key-file key", place.address));
        old.ok("backup-all");
        let mut new = reaching(&place);
        new.write("key", old.read("key"));
        new.set("SNAPKEEP_STORE", &place.address).set("SNAPKEEP_KEY_FILE", "key");
        drop(old);

        new.ok("snapshot list").prints("pi@").prints("netclaw@");
        new.ok("snapshot restore pi --yes").prints("sign in again");
        new.ok("snapshot restore netclaw --yes").prints("netclaw doctor --fix").prints("client");

        assert_eq!(files_in(new.path(pi.root)), pi.kept);
        let travels = |path: &&&str| !["client/config.json", "config/daemon.env"].contains(path);
        assert_eq!(files_in(new.path(netclaw.root)), netclaw.kept.iter().filter(travels).copied().collect::<Vec<_>>());
        assert_eq!(audit(new.path(netclaw.at("netclaw.db"))), 20);
    }
}

#[test]
#[ignore = "needs the servers"]
fn every_command_works_on_each_backend() {
    for place in [Place::s3(), Place::sftp()] {
        let machine = using(&place);
        machine.ok("init --encrypt");
        for night in 0..2 {
            machine.write("notes/diary", noise(night, 400_000));
            machine.ok("snapshot create notes");
        }
        let commands = "snapshot restore notes v1 --yes; undo notes --yes; ls notes; cat notes --path diary; diff notes v1; \
            history notes --path diary; export notes -o notes.tar; import copy notes.tar; key add --new-key-file spare; \
            remote add disk disk --create; push disk; pull disk; forget notes v1 u1 u2 --yes; gc --full; repair --from disk; \
            backup-all; status; verify";
        commands.split("; ").for_each(|command| drop(machine.ok(command)));
        restores(&machine, "notes");
    }
}

#[test]
#[ignore = "needs the servers"]
fn secret_paths_never_reach_a_plain_store_on_a_server() {
    for place in [Place::s3(), Place::sftp()] {
        let machine = reaching(&place);
        homes::pi(&machine);
        machine.ok("snapshot create pi");
        machine.ok("export pi -o pi.tar");
        machine.ok(&format!("remote add open {} --create --plain", place.address));
        for command in ["push open", "snapshot create pi --store open", "import pi pi.tar --store open"] {
            machine.run(command).exits(1).tells("is secret");
        }
        machine.ok("verify --store open").prints("0 snapshots");
    }
}

#[test]
#[ignore = "needs the servers"]
fn eight_hosts_write_to_one_bucket_while_gc_runs() {
    let (place, done) = (Place::s3(), AtomicBool::new(false));
    let collector = using(&place);
    collector.ok("init --encrypt");
    let nights = |host: u64| {
        let (machine, mut kept) = (using(&place), Vec::new());
        for night in 0..4 {
            // What the hosts share is forgotten by some while others come to rely on it.
            machine.write("notes/shared", noise((host + night) % 3, 200_000));
            machine.write("notes/own", prose(host, 20_000 + 1000 * night as usize));
            let version = machine.json("snapshot create notes")["version"].clone();
            if night % 2 == 0 {
                machine.ok(&format!("forget notes v{version} --yes"));
            } else {
                kept.push((version, image(machine.path("notes"))));
            }
        }
        (machine, kept)
    };
    let hosts = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                let run = collector.run("gc --json");
                assert!(run.code == Some(0) || run.json()["error"]["kind"] == "overtaken", "{run:?}");
            }
        });
        let writers: Vec<_> = (0..8).map(|host| scope.spawn(move || nights(host))).collect();
        let hosts: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        done.store(true, Ordering::Relaxed);
        hosts
    });

    collector.ok("gc --now");
    collector.ok("verify").prints("16 snapshots");
    for (machine, kept) in hosts.into_iter().map(Result::unwrap) {
        for (version, saved) in kept {
            machine.ok(&format!("snapshot restore notes v{version} --to v{version}"));
            assert_eq!(image(machine.path(format!("v{version}"))), saved);
        }
    }
}

#[test]
#[ignore = "needs the servers"]
fn an_upload_that_fails_in_the_background_commits_nothing() {
    let (machine, proxy) = proxied();
    machine.write("notes/new", noise(1, 100_000));
    proxy.script(|request| {
        (request.method == "PUT" && request.target.contains("/packs/")).then_some(Fault::Status(403))
    });
    machine.run("snapshot create notes").exits(1).tells("packs/");
    assert_eq!(machine.versions("notes"), [1]);
    assert_eq!(machine.json("gc --now")["deleted_files"], 0);
}

#[test]
#[ignore = "needs the servers"]
fn a_commit_whose_answer_is_lost_or_that_lands_late_is_one_whole_snapshot() {
    let (machine, proxy) = proxied();
    let late = [10, 500].map(|millis| Fault::LandLate(std::time::Duration::from_millis(millis)));
    for (version, fault) in (2..).zip([Fault::LoseAnswer, late[0], late[1], Fault::Status(503), Fault::Reset]) {
        let mut fault = Some(fault);
        proxy.script(move |request| fault.take_if(|_| request.method == "PUT" && request.target.contains("/log/")));
        machine.write("notes/new", noise(version, 1000));
        assert_eq!(machine.json("snapshot create notes")["version"], version);
        restores(&machine, "notes");
    }
    assert_eq!(machine.versions("notes"), [1, 2, 3, 4, 5, 6]);
}

#[test]
#[ignore = "needs the servers"]
fn a_server_that_ignores_create_if_absent_is_refused_and_no_credentials_fail_at_once() {
    let place = Place::s3();
    let proxy = Proxy::http(place.server);
    let place = place.through(proxy.address);
    proxy.script(|request| (request.method == "PUT").then_some(Fault::IgnoreCondition));
    using(&place).run("init").exits(1).tells("only if absent").tells("--single-writer");

    proxy.traffic();
    let bare = place.with("AWS_ACCESS_KEY_ID", "").with("AWS_SECRET_ACCESS_KEY", "");
    using(&bare).run("snapshot list").exits(1).tells("credentials");
    assert_eq!(proxy.traffic().connections, 0);
}

#[test]
#[ignore = "needs the servers"]
fn read_only_credentials_list_restore_and_verify() {
    let place = Place::s3();
    let (writer, reader) = (using(&place), using(&place.read_only()));
    writer.write("notes/diary", "dear diary");
    writer.ok("init --encrypt");
    writer.ok("snapshot create notes");
    for command in ["snapshot list", "snapshot restore notes --to notes", "verify"] {
        reader.ok(command);
    }
    assert_eq!(image(reader.path("notes")), image(writer.path("notes")));
    reader.run("snapshot create notes").exits(1);
}

#[test]
#[ignore = "needs the servers"]
fn an_unchanged_snapshot_takes_few_requests_and_one_file_does_not_fetch_its_pack() {
    let (machine, proxy) = proxied();
    (0..95).for_each(|number| machine.write(format!("notes/{number}"), noise(number, 100_000)));
    // A restore fetches whole blocks. One thread makes two of 4 MiB, and puts the last name in a third of about 1 MB.
    machine.ok("snapshot create notes --threads 1");
    for _ in 0..10 {
        proxy.traffic();
        machine.ok("snapshot create notes");
        // Now and then the index is merged, and its old segments are deleted.
        let mut requests = proxy.traffic().requests;
        requests.retain(|request| request.method != "DELETE");
        assert!(requests.len() <= 13, "{requests:#?}");
    }
    machine.sh("rm -r .cache");
    machine.ok("snapshot restore notes --path 94 --to one");
    let received = proxy.traffic().received;
    assert!(received < 1_500_000, "{received}");
}

#[test]
#[ignore = "needs the servers"]
fn a_push_that_was_cut_does_not_send_again_what_has_arrived() {
    let place = Place::s3();
    let proxy = Proxy::http(place.server);
    let machine = reaching(&place.through(proxy.address));
    machine.write("notes/large", noise(1, 45_000_000));
    machine.ok("snapshot create notes");
    machine.ok(&format!("remote add offsite {} --create", place.address));
    let mut packs = 0;
    proxy.script(move |request| {
        let is_pack = request.method == "PUT" && request.target.contains("/packs/");
        packs += usize::from(is_pack);
        (is_pack && packs > 1).then_some(Fault::Status(403))
    });
    machine.run("push offsite").exits(1);
    proxy.script(|_| None);
    proxy.traffic();

    machine.ok("push offsite");

    assert!(proxy.traffic().sent < 15_000_000);
    restores(&machine, "notes --store offsite");
}
