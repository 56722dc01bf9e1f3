//! The Python reader, which shares no code with snapkeep, gets the same out of a store.

use std::path::Path;

use crate::support::{Machine, Run, image, noise, prose};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
const KEY: &str = "--key-file key";

fn recover(machine: &Machine, arguments: &str) -> Run {
    let python = std::env::var_os("SNAPKEEP_TEST_PYTHON");
    let mut command = machine.program(python.unwrap_or(Path::new(PROJECT).join("target/python/bin/python").into()));
    command.arg("-B").arg(Path::new(PROJECT).join("recovery/recover.py")).args(shlex::split(arguments).unwrap());
    Run::of(arguments, command.output().expect("`.ci/run` makes a Python with recovery/requirements.txt"))
}

/// Returns how many snapshots there are.
fn assert_agrees(machine: &Machine, store: &str, key: &str) -> usize {
    let listed = recover(machine, &format!("{store} {key} list")).exits(0).stdout;
    let ours = machine.json(&format!("snapshot list --all --store {store} {key}"));
    // snapkeep lists a saved config only if it is named.
    assert_eq!(
        listed.lines().filter(|line| !line.starts_with("snapkeep.config@")).count(),
        ours.as_array().unwrap().len()
    );
    for line in listed.lines() {
        let [source, _, id, ..] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let codes = [
            recover(machine, &format!("{store} {key} extract {id} theirs")).code,
            machine.run(&format!("snapshot restore {source} {id} --to ours --store {store} {key}")).code,
        ];
        assert!(codes[0] == codes[1] && matches!(codes[0], Some(0 | 3)), "{line}: {codes:?}");
        assert_eq!(image(machine.path("theirs")), image(machine.path("ours")), "{line}");
        machine.sh("rm -r theirs ours");
    }
    listed.lines().count()
}

/// Three more snapshots of `work`, which has a large file, a growing one and a very small one.
fn save_three_nights(machine: &Machine, key: &str) {
    machine.write("work/photo", noise(1, 4 << 20));
    machine.write("work/secret", "small enough to lie in its tree");
    for night in 0..3 {
        machine.write("work/sessions/today", prose(2, 600_000 + 5000 * night));
        machine.ok(&format!("snapshot create work --store store {key}"));
    }
}

#[test]
#[ignore = "needs the packages in recovery/requirements.txt"]
fn it_reads_the_frozen_stores() {
    for (format, in_plain, in_encrypted) in [(1, 13, 13), (2, 9, 15)] {
        let machine = Machine::new();
        machine.sh(&format!("cp -r '{PROJECT}'/fixtures/format-{format}/* .; echo 'correct horse' > password"));
        assert_eq!(assert_agrees(&machine, "plain", ""), in_plain);
        for key in ["--key-file encrypted.key", "--key-file password"] {
            assert_eq!(assert_agrees(&machine, "encrypted", key), in_encrypted);
        }
    }
}

#[test]
#[ignore = "needs the packages in recovery/requirements.txt"]
fn it_reads_the_frozen_stores_of_release_0_2() {
    let machine = Machine::new();
    machine.sh(&format!("cp -r '{PROJECT}'/fixtures/release-0.2/* ."));
    for (store, key, snapshots) in [
        ("single-writer", "", 6),
        ("append-only", "--key-file append-only.key", 3),
        ("unclaimed", "", 1),
        ("projects", "", 9),
    ] {
        assert_eq!(assert_agrees(&machine, store, key), snapshots, "{store}");
    }
}

#[test]
#[ignore = "needs the packages in recovery/requirements.txt"]
fn it_reads_what_this_release_writes() {
    for format in [1, 2] {
        for (init, key) in [("", ""), ("--encrypt", KEY)] {
            let machine = Machine::new();
            machine.ok(&format!("init {init} --format {format} --store store {key}"));
            save_three_nights(&machine, key);
            assert_eq!(assert_agrees(&machine, "store", key), 3);
        }
    }
}

#[test]
#[ignore = "needs the packages in recovery/requirements.txt"]
fn it_follows_a_store_through_an_upgrade_an_edit_a_rewrite_and_a_rotation() {
    let machine = Machine::new();
    machine.ok(&format!("init --encrypt --format 1 --store store {KEY}"));
    save_three_nights(&machine, KEY);
    for step in [
        "upgrade --parity 2%",
        "snapshot create work --tag new",
        "snapshot edit work v2 --name good --message why",
        "rewrite work --exclude secret --yes",
        "gc --full",
        "key rotate",
    ] {
        machine.ok(&format!("{step} --store store {KEY}"));
        assert!(assert_agrees(&machine, "store", KEY) >= 3, "{step}");
    }
}

#[test]
#[ignore = "needs the packages in recovery/requirements.txt"]
fn it_reads_files_under_both_master_keys_while_a_rotation_is_unfinished() {
    let machine = Machine::new();
    machine.ok(&format!("init --encrypt --store store {KEY}"));
    save_three_nights(&machine, KEY);
    // Damage stops the rotation after the master key has been replaced, and is then undone.
    machine.sh("cp -r store/packs whole; chmod u+w store/packs/*");
    machine.sh("cd store/packs; dd if=/dev/zero of=$(ls -S | head -1) bs=4096 seek=1 count=1 conv=notrunc");
    machine.run(&format!("key rotate --store store {KEY}")).exits(1).tells("the old master key");
    machine.sh("cp -f whole/* store/packs");
    machine.write("work/later", noise(3, 5000));
    machine.ok(&format!("snapshot create work --store store {KEY}"));

    assert_eq!(assert_agrees(&machine, "store", KEY), 4);
}

#[test]
#[ignore = "needs the packages in recovery/requirements.txt"]
fn it_falls_back_on_the_copies_in_the_log_and_in_parity() {
    for harm in [
        "for file in store/log/*/*[0-9] store/log/*/*.base; do rm $file; done",
        "for file in store/log/*/*[0-9] store/log/*/*.base; do rm $file; echo damaged > $file; done",
        "for file in store/parity/*; do rm store/packs/${file##*/}; done",
    ] {
        let machine = Machine::new();
        machine.ok("init --store store");
        save_three_nights(&machine, "");
        machine.ok("gc --full --store store");
        let created = machine.json("snapshot create work --store store");
        machine.sh(harm);

        recover(&machine, &format!("store extract {} theirs", created["id"].as_str().unwrap())).exits(3);

        assert_eq!(image(machine.path("theirs")), image(machine.path("work")), "{harm}");
        assert_eq!(recover(&machine, "store list").stdout.lines().count(), 4, "{harm}");
    }
}
