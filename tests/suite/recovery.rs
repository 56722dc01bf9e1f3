//! The Python reader, which shares no code with snapkeep, gets the same out of a store.

use std::path::Path;

use crate::support::{Machine, Run, image, noise, prose};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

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
    assert_eq!(listed.lines().count(), ours.as_array().unwrap().len());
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

#[test]
#[ignore = "needs the packages in recovery/requirements.txt"]
fn it_reads_the_frozen_stores() {
    let machine = Machine::new();
    machine.sh(&format!("cp -r '{PROJECT}'/fixtures/format-1/* .; echo 'correct horse' > password"));
    for (store, key) in [("plain", ""), ("encrypted", "--key-file encrypted.key"), ("encrypted", "--key-file password")]
    {
        assert_eq!(assert_agrees(&machine, store, key), 13);
    }
}

#[test]
#[ignore = "needs the packages in recovery/requirements.txt"]
fn it_reads_what_this_release_writes() {
    for (init, key) in [("", ""), ("--encrypt", "--key-file key")] {
        let machine = Machine::new();
        machine.ok(&format!("init {init} --store store {key}"));
        machine.write("work/photo", noise(1, 4 << 20));
        for night in 0..3 {
            machine.write("work/sessions/today", prose(2, 600_000 + 5000 * night));
            machine.ok(&format!("snapshot create work --store store {key}"));
        }
        assert_eq!(assert_agrees(&machine, "store", key), 3);
    }
}
