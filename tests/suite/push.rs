//! `remote`, `push` and `pull` between stores on local disks.

use std::path::Path;

use serde_json::json;

use crate::support::{Machine, image, noise, prose};

/// A machine with the source `notes`, saved once, and a new encrypted remote named `offsite`.
fn laptop() -> Machine {
    let mut machine = Machine::new();
    machine.set("SNAPKEEP_HOST", "laptop");
    machine.write("notes/diary", noise(1, 300_000));
    machine.ok("snapshot create notes --name first");
    machine.ok("remote add offsite disk/store --create");
    machine
}

/// A machine with an empty home and the same host label, which has joined the other's remote.
fn reinstalled(laptop: &Machine) -> Machine {
    let mut machine = Machine::new();
    machine.set("SNAPKEEP_HOST", "laptop");
    let (store, key) = (laptop.path("disk/store"), laptop.path(".config/snapkeep/offsite.key"));
    machine.ok(&format!("remote add offsite {store:?} --key-file {key:?}"));
    machine
}

fn bytes_in(dir: impl AsRef<Path>) -> u64 {
    let dir = dir.as_ref();
    let files = image(dir).into_keys().map(|path| dir.join(path).metadata().unwrap()).filter(|file| file.is_file());
    files.map(|file| file.len()).sum()
}

fn append(machine: &Machine, path: &str, bytes: &[u8]) {
    machine.write(path, [&std::fs::read(machine.path(path)).unwrap(), bytes].concat());
}

#[test]
fn a_snapshot_keeps_its_id_version_name_and_time_through_push_and_pull() {
    let laptop = laptop();
    laptop.write("notes/more/todo", "milk");
    laptop.ok("snapshot create notes");
    laptop.ok("push offsite").prints("Pushed notes@laptop v1 to v2: 2 snapshots");
    assert_eq!(laptop.json("snapshot list --store offsite"), laptop.json("snapshot list"));

    let new = reinstalled(&laptop);
    assert_eq!(new.json("pull offsite notes")["copied"][0]["snapshots"], json!([1, 2]));
    assert_eq!(new.json("snapshot list"), laptop.json("snapshot list"));
    new.ok("snapshot restore notes --to back");
    assert_eq!(image(new.path("back")), image(laptop.path("notes")));
}

#[test]
fn pushing_twice_changes_nothing() {
    let laptop = laptop();
    laptop.ok("push offsite");
    let before = image(laptop.path("disk"));
    laptop.ok("push offsite").prints("notes@laptop is up to date");
    assert_eq!(image(laptop.path("disk")), before);
}

#[test]
fn a_nights_push_sends_about_what_the_night_added() {
    let laptop = laptop();
    laptop.ok("push offsite");
    // More nights than a chain of deltas is long.
    for night in 0..11 {
        let before = (bytes_in(laptop.default_store()), bytes_in(laptop.path("disk")));
        append(&laptop, "notes/diary", &prose(night, 20_000));
        laptop.ok("snapshot create notes");
        laptop.ok("push offsite");
        let (added, sent) = (bytes_in(laptop.default_store()) - before.0, bytes_in(laptop.path("disk")) - before.1);
        assert!(sent * 10 <= added * 12, "night {night} added {added} and sent {sent}");
    }
}

#[test]
fn a_history_pushed_at_once_is_as_small_as_the_original_and_takes_one_commit() {
    let laptop = laptop();
    for night in 0..11 {
        append(&laptop, "notes/diary", &noise(night, 2_000));
        laptop.ok("snapshot create notes");
    }
    laptop.ok("push offsite");
    assert!(bytes_in(laptop.path("disk")) <= bytes_in(laptop.default_store()));
    assert!(!laptop.exists("disk/store/log/000000000/000000000002"));
}

#[test]
fn a_file_that_builds_on_a_safety_snapshot_is_still_sent_as_a_delta_and_the_safety_snapshot_stays_behind() {
    let laptop = laptop();
    laptop.ok("push offsite");
    append(&laptop, "notes/diary", b"unsaved");
    laptop.ok("snapshot restore notes --yes");
    laptop.ok("undo notes --yes");
    append(&laptop, "notes/diary", b" and more");
    laptop.ok("snapshot create notes");
    assert!(laptop.json("push offsite")["copied"][0]["bytes"].as_u64().unwrap() < 10_000);
    assert_eq!(laptop.json("snapshot list --all --store offsite").as_array().unwrap().len(), 2);
}

#[test]
fn a_reinstalled_machine_with_the_old_label_cannot_touch_the_old_history() {
    let laptop = laptop();
    laptop.ok("push offsite");
    let before = image(laptop.path("disk"));
    let new = reinstalled(&laptop);
    new.write("notes/blank", "");
    new.ok("snapshot create notes");
    new.ok("snapshot create notes");
    let refused = new.run("push offsite --json").exits(1).tells("its v1 is a different snapshot").tells("--as-host");
    assert_eq!(refused.json()["error"]["kind"], "conflict");
    new.run("pull offsite").exits(1).tells("another history of notes@laptop");
    assert_eq!(image(laptop.path("disk")), before);

    new.ok("push offsite --as-host second").prints("notes@second v1 to v2");
    new.ok("pull offsite notes@laptop --as-host old");
    new.ok("snapshot restore notes@old --to back");
    assert_eq!(image(new.path("back")), image(laptop.path("notes")));
}

#[test]
fn one_refused_history_does_not_hold_back_the_others() {
    let laptop = laptop();
    laptop.ok("push offsite");
    let new = reinstalled(&laptop);
    for name in ["notes", "photos"] {
        new.write(format!("{name}/file"), name);
        new.ok(&format!("snapshot create {name}"));
    }
    new.run("push offsite").exits(1).prints("Pushed photos@laptop v1");
}

#[test]
fn damage_in_the_source_fails_the_push_and_lists_nothing() {
    let laptop = laptop();
    let packs = std::fs::read_dir(laptop.default_store().join("packs")).unwrap().map(|entry| entry.unwrap().path());
    std::fs::remove_file(packs.max_by_key(|path| path.metadata().unwrap().len()).unwrap()).unwrap();
    laptop.run("push offsite").exits(1).tells("cannot read notes@laptop").tells("is missing");
    assert_eq!(laptop.json("snapshot list --store offsite"), json!([]));
}

#[test]
fn a_new_remote_is_encrypted_and_says_what_to_keep() {
    let machine = Machine::new();
    machine.configure("# mine\n");
    let added = machine.ok("remote add offsite disk/store --create");
    added.prints("new encrypted store").prints("snapkeep recover --store").prints("--key-file offsite.key");
    machine.run("snapshot list --store disk/store").exits(1).tells("needs a key");
    assert_eq!(machine.json("remote add usb usb --create --plain")["encrypted"], false);
    machine.run("remote add usb elsewhere --create").exits(1).tells("already a remote named usb");
    machine.ok("remote list").prints("offsite.key");

    machine.ok("remote remove offsite");
    assert_eq!(machine.json("remote list").as_array().unwrap().len(), 1);
    assert!(machine.read(".config/snapkeep/config.toml").starts_with("# mine\n"));
    assert!(machine.exists(".config/snapkeep/offsite.key") && machine.exists("disk/store/config"));
    machine.run("push offsite").exits(1).tells("no remote named offsite");
}

#[test]
fn a_mistyped_address_or_key_path_makes_no_store_no_key_and_no_remote() {
    let laptop = laptop();
    laptop.write("file", "");
    let before = (image(laptop.path(".config")), image(laptop.path("disk")));
    laptop.run("remote add second disk/stroe --key-file new.key").exits(1).tells("--create");
    laptop.run("remote add second disk/store --key-file new.key").exits(1).tells("new.key");
    laptop.run("remote add second disk/store --create --key-file new.key").exits(1).tells("already a store");
    laptop.run("remote add second file/store --create --key-file new.key").exits(1);
    laptop.run("remote add second s3:bucket --create").exits(2);
    assert!(!laptop.exists("new.key"));
    assert_eq!((image(laptop.path(".config")), image(laptop.path("disk"))), before);
}

#[test]
fn a_remote_whose_disk_is_not_mounted_is_not_made_again() {
    let laptop = laptop();
    laptop.sh("mv disk away");
    laptop.run("push offsite").exits(1).tells("mounted");
    assert!(!laptop.exists("disk"));
}

#[test]
fn a_store_is_not_pushed_to_itself() {
    laptop().run("push offsite --store offsite").exits(2).tells("is the store in use");
}

#[test]
fn a_remote_is_never_thinned_by_a_sources_policy() {
    let machine = laptop();
    machine.ok("backup-all");
    machine.ok("backup-all");
    let config = machine.read(".config/snapkeep/config.toml");
    machine.configure(&config.replace("[sources.notes]", "[sources.notes]\nkeep = { last = 1 }"));
    for store in ["offsite", "disk/store --key-file .config/snapkeep/offsite.key"] {
        machine.ok(&format!("backup-all --store {store}"));
    }
    assert_eq!(machine.versions("notes --store offsite"), [1, 2, 3, 4, 5]);
}

#[test]
fn a_history_that_was_put_back_and_went_on_is_refused_where_the_remote_has_forgotten_the_difference() {
    let machine = laptop();
    machine.sh("cp -a .local earlier");
    (0..3).for_each(|_| drop(machine.ok("backup-all")));
    machine.ok("forget notes v2 v3 --yes --store offsite");
    machine.sh("rm -r .local .cache; mv earlier .local");
    machine.run("backup-all").exits(1).tells("its v4 is older than this v2").tells("a new `host`");
}

#[test]
fn a_damaged_snapshot_does_not_hold_up_the_later_ones() {
    let machine = laptop();
    machine.sh("truncate -s 1000 $(find .local -path '*/packs/*' -size +200k); rm notes/diary");
    machine.write("notes/new", "sound");
    machine.ok("snapshot create notes");
    machine.run("push offsite").exits(1).tells("notes@laptop v1").tells("copied 1 other snapshot");
    assert_eq!(machine.versions("notes --store offsite"), [2]);
}

#[test]
fn packs_that_a_remote_has_lost_are_reported_and_sent_again() {
    // The job also mends the earlier snapshot there, so nothing is left that would fail it.
    for (push, code) in [("backup-all", 0), ("push offsite", 1)] {
        let machine = laptop();
        machine.ok("push offsite");
        machine.sh("rm disk/store/packs/*");
        machine.ok("snapshot create notes");
        machine.run(push).exits(code).tells("is missing");
        machine.ok("snapshot restore notes --store offsite --to out");
        assert_eq!(image(machine.path("out")), image(machine.path("notes")));
    }
}

#[test]
fn a_pull_names_the_versions_that_it_passes_over() {
    let machine = laptop();
    machine.ok("backup-all");
    machine.ok("backup-all");
    machine.ok("forget notes v2 --yes");
    machine.ok("pull offsite").tells("has forgotten them: v2");
}
