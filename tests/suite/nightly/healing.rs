//! The job finds damage on the first night, and mends it if anything has what is lost.

use serde_json::json;

use crate::support::{Image, Machine, image, noise};

/// One night has saved a file that is no longer in the root.
fn after_a_night(setup: &str) -> (Machine, Image) {
    let machine = Machine::new();
    machine.write("notes/photo", noise(1, 200_000));
    machine.write("notes/diary", "dear diary");
    machine.ok("source add notes notes");
    machine.ok(setup);
    let report = machine.json("backup-all");
    assert!(report["verify"]["read_bytes"].as_u64().unwrap() > 200_000);
    let saved = image(machine.path("notes"));
    machine.sh("rm notes/photo");
    (machine, saved)
}

#[track_caller]
fn assert_healed(machine: &Machine, saved: &Image, flags: &str) {
    machine.ok(&format!("verify {flags}"));
    machine.ok(&format!("restore notes v1 --to out {flags}"));
    assert_eq!(image(machine.path("out")), *saved);
    assert_eq!(machine.json("backup-all")["healed"], json!([]));
}

#[test]
fn it_mends_a_pack_from_parity_or_from_a_remote_and_says_so_even_when_quiet() {
    for (setup, how) in
        [("init --parity 2%", "this store's own files"), ("remote add off disk --create", "the other store")]
    {
        let (machine, saved) = after_a_night(setup);
        machine.damage_largest_pack(machine.default_store());

        machine.ok("backup-all --quiet").tells("is damaged").tells(how);

        assert_eq!(machine.json("status")["store"]["last_verify"]["problem"], json!(null));
        assert_healed(&machine, &saved, "");
    }
}

#[test]
fn damage_that_nothing_can_mend_fails_the_first_run() {
    let (machine, _) = after_a_night("init");
    machine.damage_largest_pack(machine.default_store());

    let report = machine.run("backup-all --json").exits(1).json();

    assert_eq!(report["healed"][0]["affected"][0]["paths"], json!(["photo"]));
    assert_eq!(machine.versions("notes"), [1, 2]);
}

#[test]
fn it_mends_a_lost_entry_and_a_lost_config_before_it_saves() {
    let (machine, saved) = after_a_night("remote add off disk --create");
    machine.ok("backup-all");
    machine.sh("cd .local/share/snapkeep/store; rm config config.copy log/*/000000000001*");

    let report = machine.json("backup-all");

    assert_eq!(report["healed"][0]["damaged_files"][0]["file"], "config");
    assert_eq!(machine.versions("notes"), [1, 2, 3]);
    assert_healed(&machine, &saved, "");
}

#[test]
fn it_mends_a_remote_that_has_lost_its_config_and_a_pack_from_the_main_store() {
    let (machine, saved) = after_a_night("remote add off disk --create");
    machine.sh("rm disk/config*; cd disk/packs; rm $(ls -S | head -1)");

    assert_eq!(machine.json("backup-all")["healed"][0]["remote"], "off");

    assert_healed(&machine, &saved, "--store off");
}

#[test]
fn a_store_with_nothing_in_it_counts_as_no_verify() {
    let machine = Machine::new();
    machine.configure("sources.notes.root = '~/missing'");
    assert_eq!(machine.run("backup-all --json").exits(1).json()["verify"], json!(null));
    assert_eq!(machine.run("status --json").json()["store"]["last_verify"], json!(null));
}
