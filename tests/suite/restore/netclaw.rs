//! Netclaw is restored only while it is stopped, with a sound database and with the keys to its secrets.

use std::fs::File;

use super::{beside, changes, only};
use crate::support::Machine;
use crate::support::homes::{self, Home, files_in};
use crate::support::writer::{Journal, Writer, audit};

fn saved() -> (Machine, Home) {
    let machine = Machine::new();
    let home = homes::netclaw(&machine);
    machine.ok("snapshot create .netclaw");
    (machine, home)
}

#[test]
fn it_is_refused_while_the_daemon_runs_and_leaves_no_stale_wal_once_that_has_died() {
    let (machine, home) = saved();
    let database = machine.path(home.at("netclaw.db"));
    let lock = File::open(machine.path(home.at("netclaw.lock"))).unwrap();
    lock.lock().unwrap();
    let mut daemon = Writer::start(&database, Journal::Wal);
    daemon.commit(5);
    machine.ok("snapshot create netclaw");
    daemon.commit(5);
    machine.write(home.at("identity/SOUL.md"), "edited");
    let before = home.image(&machine);

    for path in ["", "--path identity"] {
        machine.run(&format!("snapshot restore netclaw --yes {path}")).exits(1).tells("The Netclaw daemon is running");
    }
    assert_eq!(home.image(&machine), before);
    daemon.crash();
    lock.unlock().unwrap();
    machine.ok("snapshot restore netclaw --yes").prints("netclaw doctor --fix");

    let mut files = [home.kept, home.left].concat();
    files.sort();
    assert_eq!(files_in(machine.path(home.root)), files);
    assert_eq!(only(&home.image(&machine), home.left), only(&before, home.left));
    assert_eq!(audit(&database), 25);
    machine.ok("undo netclaw --yes");
    assert_eq!(audit(&database), 30);
}

#[test]
fn the_daemon_cannot_start_during_a_restore_even_into_a_missing_root() {
    for wipe in ["rm -r .netclaw/identity", "rm -r .netclaw"] {
        let (machine, home) = saved();
        let (root, log) = (machine.path(home.root), machine.path("log"));
        let start = format!(
            "test -d {root:?}/.snapkeep-restore || exit 0; flock -n {root:?}/netclaw.lock true; echo $? > {log:?}"
        );
        machine.configure(&format!(
            "[sources.netclaw]\nroot = {root:?}\nprofile = 'netclaw'\n\
             guard = [{{ on = ['restore'], command = ['sh', '-c', {start:?}] }}]"
        ));
        machine.sh(wipe);

        machine.ok("snapshot restore netclaw --yes");

        assert_eq!(machine.read("log"), "1\n", "{wipe}");
    }
}

#[test]
fn secrets_and_their_keys_are_selected_together() {
    let (machine, home) = saved();
    for path in ["config/secrets.json", "keys", "keys/key-1.xml", "config"] {
        for rotated in ["config/secrets.json", "keys/key-1.xml", "identity/SOUL.md"] {
            machine.write(home.at(rotated), "rotated");
        }

        let report = machine.json(&format!("snapshot restore netclaw --yes --path {path}"));

        assert_eq!(changes(&report), ["change config/secrets.json", "change keys/key-1.xml"], "{path}");
    }
}

#[test]
fn secrets_are_refused_from_a_snapshot_that_lacks_their_keys() {
    let (machine, home) = saved();
    machine.sh("cp -a .netclaw partial");
    machine.ok("snapshot create partial --exclude keys");
    machine.write(home.at("config/secrets.json"), "rotated");
    let before = home.image(&machine);

    machine.run("snapshot restore partial --into netclaw --yes").exits(1).tells("goes together with keys");

    assert_eq!(home.image(&machine), before);
}

#[test]
fn a_new_machine_gets_all_but_what_belongs_to_the_old_host() {
    let (old, home) = saved();
    let new = beside(&old, Machine::new());

    new.ok("snapshot restore netclaw --yes").prints("belongs to the host that it came from: client, config/daemon.env");

    let moved = home.kept.iter().filter(|path| !["client/config.json", "config/daemon.env"].contains(path));
    assert_eq!(files_in(new.path(home.root)), moved.copied().collect::<Vec<_>>());
    assert_eq!(audit(new.path(home.at("netclaw.db"))), 20);
}

#[test]
fn secrets_are_not_saved_with_only_a_part_of_their_keys_or_a_link_to_them() {
    let (machine, _) = saved();
    machine.run("snapshot create netclaw --exclude '*.xml'").exits(1).tells("keys/key-1.xml is excluded");
    machine.sh("mv .netclaw/keys moved; ln -s ~/moved .netclaw/keys");
    machine.run("snapshot create netclaw").exits(1).tells("symbolic link");
    machine.sh("tar -cf old.tar -C .netclaw .");
    machine.run("import netclaw old.tar").exits(1).tells("symbolic link");
    assert_eq!(machine.versions("netclaw"), [1]);
}

#[test]
fn the_lock_file_that_a_restore_makes_is_not_reported() {
    let (machine, _) = saved();
    machine.sh("rm .netclaw/netclaw.lock .netclaw/identity/SOUL.md");
    let report = machine.json("snapshot restore netclaw --yes")["left_as_it_is"].to_string();
    assert!(report.contains("netclaw.pid") && !report.contains("netclaw.lock"), "{report}");
}
