//! A mount beside a store that changes: new snapshots, gc, rewrites and damage.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::{Mount, error_number, eventually, names, with_notes};
use crate::support::{Machine, image, noise};

fn packs(machine: &Machine) -> BTreeSet<PathBuf> {
    fs::read_dir(machine.default_store().join("packs")).unwrap().map(|pack| pack.unwrap().path()).collect()
}

#[test]
#[ignore = "needs root"]
fn new_snapshots_sources_and_names_appear() {
    let machine = with_notes();
    let mount = Mount::new(&machine, "");
    assert_eq!(machine.read("mnt/notes/latest/todo"), "milk");
    assert!(!machine.exists("mnt/notes/v2") && !machine.exists("mnt/photos"));

    machine.write("notes/todo", noise(1, 300_000));
    machine.ok("create notes");
    machine.write("photos/cat", "meow");
    machine.ok("create photos");

    assert!(fs::read(machine.path("mnt/notes/v2/todo")).unwrap() == noise(1, 300_000));
    assert_eq!(machine.read("mnt/photos/latest/cat"), "meow");
    machine.ok("snapshot edit notes v1 --name first");
    assert_eq!(names(machine.path("mnt/notes")), ["first -> v1", "latest -> v2", "v1", "v2"]);

    machine.ok("create notes");
    eventually(|| fs::read_link(machine.path("mnt/notes/latest")).unwrap() == *"v3");
    assert_eq!(mount.stop().stderr, "");
}

#[test]
#[ignore = "needs root"]
fn an_open_file_is_read_on_after_gc_has_moved_it() {
    let machine = Machine::new();
    for number in 0..8 {
        machine.write(format!("work/{number}"), noise(number, 1_500_000));
    }
    machine.ok("create work");
    let first_packs = packs(&machine);
    machine.sh("rm work/0 work/2 work/4 work/6");
    machine.ok("create work");
    let mount = Mount::new(&machine, "");
    let file = File::open(machine.path("mnt/work/v2/1")).unwrap();

    machine.ok("forget work v1 --yes");
    machine.ok("gc --full");

    assert!(packs(&machine).is_disjoint(&first_packs));
    let mut bytes = vec![0; 1_500_000];
    file.read_exact_at(&mut bytes, 0).unwrap();
    assert!(bytes == noise(1, 1_500_000));
    assert_eq!(image(machine.path("mnt/work/v2")), image(machine.path("work")));
    assert_eq!(mount.stop().stderr, "");
}

#[test]
#[ignore = "needs root"]
fn reading_goes_on_beside_creates_and_gcs() {
    const ROUNDS: u64 = 6;
    let machine = Machine::new();
    machine.write("work/first", "so that it can be saved");
    machine.ok("create work");
    let mount = Mount::new(&machine, "");
    for round in 0..ROUNDS {
        for number in 0..12 {
            machine.write(format!("work/{number}"), noise(100 * round + number, 600_000));
        }
        machine.ok("create work");
        machine.sh("rm work/0 work/3 work/6 work/9");
        machine.ok("create work");
        machine.ok("forget work --keep-last 1 --yes");

        std::thread::scope(|scope| {
            scope.spawn(|| machine.ok("gc --full"));
            assert_eq!(image(machine.path(format!("mnt/work/v{}", 2 * round + 3))), image(machine.path("work")));
        });
    }
    assert_eq!(mount.stop().stderr, "");
}

#[test]
#[ignore = "needs root"]
fn a_forgotten_snapshot_loses_its_name_and_is_stale_once_collected() {
    let machine = Machine::new();
    machine.write("work/early", noise(1, 100_000));
    machine.ok("create work");
    machine.write("work/late", noise(2, 100_000));
    machine.ok("create work");
    machine.sh("rm work/early work/late; echo other > work/other");
    machine.ok("create work");
    let mount = Mount::new(&machine, "");
    let [early, late] = ["early", "late"].map(|name| File::open(machine.path("mnt/work/v2").join(name)).unwrap());
    let mut bytes = vec![0; 100_000];

    machine.ok("forget work v1 v2 --yes");
    assert_eq!(names(machine.path("mnt/work")), ["latest -> v3", "v3"]);
    eventually(|| !machine.exists("mnt/work/v2"));
    early.read_exact_at(&mut bytes, 0).unwrap();
    assert!(bytes == noise(1, 100_000));

    machine.ok("gc --full");
    assert_eq!(error_number(late.read_exact_at(&mut bytes, 0)), libc::ESTALE);
    assert_eq!(machine.read("mnt/work/v3/other"), "other\n");
    assert!(!mount.stop().tells("work/v2 has been forgotten").stderr.contains("damaged"));
}

#[test]
#[ignore = "needs root"]
fn what_a_rewrite_takes_out_goes_from_the_mount() {
    let machine = Machine::new();
    machine.sh("mkdir work; echo secret > work/key; echo shared > work/a; ln work/a work/b; ln work/a work/c");
    machine.ok("create work");
    let mount = Mount::new(&machine, "");
    assert_eq!(machine.read("mnt/work/v1/key"), "secret\n");

    machine.ok("rewrite work --exclude key --exclude a --yes");

    eventually(|| !machine.exists("mnt/work/v1/key"));
    machine.ok("restore work --to out");
    assert_eq!(image(machine.path("mnt/work/v1")), image(machine.path("out")));
    mount.stop();
}

#[test]
#[ignore = "needs root"]
fn damage_is_an_error_for_the_bytes_it_hits_until_they_are_mended() {
    const SIZE: usize = 12 << 20;
    const STEP: usize = 64 << 10;
    for init in ["init", "init --encrypt --key-file key"] {
        let machine = Machine::new();
        machine.ok(init);
        let original = noise(1, SIZE);
        machine.write("work/large", &original);
        machine.write("work/small", "unharmed");
        machine.ok("create work");
        machine.sh("cp -a .local/share/snapkeep/store/packs sound");
        machine.damage_largest_pack(machine.default_store());
        let mount = Mount::new(&machine, "");

        let file = File::open(machine.path("mnt/work/v1/large")).unwrap();
        let mut failures = 0;
        for (number, expected) in original.chunks(STEP).enumerate() {
            let mut bytes = vec![0; STEP];
            match file.read_exact_at(&mut bytes, (number * STEP) as u64) {
                Ok(()) => assert!(bytes == expected),
                failed => {
                    assert_eq!(error_number(failed), libc::EIO);
                    failures += 1;
                }
            }
        }
        assert!(0 < failures && failures < SIZE / STEP);
        assert_eq!(error_number(fs::read(machine.path("mnt/work/v1/large"))), libc::EIO);
        assert_eq!(machine.read("mnt/work/v1/small"), "unharmed");

        machine.sh("cp -af sound/. .local/share/snapkeep/store/packs");
        assert!(fs::read(machine.path("mnt/work/v1/large")).unwrap() == original);
        mount.stop().tells("error: work/v1/large: packs/").tells("is damaged").tells("verify");
    }
}

#[test]
#[ignore = "needs root"]
fn a_lost_tree_is_an_error_and_not_an_empty_directory() {
    let machine = Machine::new();
    machine.write("work/old/file", "in the first packs");
    machine.ok("create work");
    let first_packs = packs(&machine);
    machine.write("work/new", noise(1, 1000));
    machine.ok("create work");
    for pack in first_packs {
        fs::remove_file(pack).unwrap();
    }
    fs::remove_dir_all(machine.default_store().join("parity")).unwrap();
    let mount = Mount::new(&machine, "");

    assert_eq!(names(machine.path("mnt/work")), ["latest -> v2", "v1", "v2"]);
    assert_eq!(error_number(fs::metadata(machine.path("mnt/work/v1"))), libc::EIO);
    assert_eq!(error_number(fs::metadata(machine.path("mnt/work/v2/old/file"))), libc::EIO);
    machine.sh("! ls mnt/work/v2/old").tells("Input/output error");
    assert!(fs::read(machine.path("mnt/work/v2/new")).unwrap() == noise(1, 1000));
    mount.stop().tells("is missing");
}

#[test]
#[ignore = "needs root"]
fn after_a_rotation_of_the_key_it_takes_a_new_mount() {
    let machine = Machine::new();
    machine.ok("init --encrypt --key-file key");
    machine.write("work/file", noise(1, 1000));
    machine.ok("create work");
    let mount = Mount::new(&machine, "");

    machine.ok("key rotate");

    assert_eq!(error_number(fs::read(machine.path("mnt/work/v1/file"))), libc::EIO);
    mount.stop().tells("has been replaced");
    let mount = Mount::new(&machine, "");
    assert_eq!(image(machine.path("mnt/work/v1")), image(machine.path("work")));
    mount.stop();
}

#[test]
#[ignore = "needs root"]
fn a_snapshot_of_a_directory_above_leaves_the_mount_out() {
    let machine = with_notes();
    let mount = Mount::new(&machine, "");
    machine.ok("source add home .");
    machine.ok("create home").prints("a mount of snapshots");
    assert!(!machine.ok("ls home").prints("notes/todo").stdout.contains("mnt"));
    machine.write("notes/todo", "eggs");
    machine.ok("restore home --yes");
    assert_eq!((machine.read("notes/todo"), machine.read("mnt/notes/v1/todo")), ("milk".into(), "milk".into()));
    mount.stop();
}

#[test]
#[ignore = "needs root"]
fn a_store_that_goes_back_is_warned_of() {
    let machine = with_notes();
    machine.sh("cp -a .local/share/snapkeep/store older");
    machine.ok("create notes");
    let mount = Mount::new(&machine, "");
    machine.sh("rsync -a --delete older/ .local/share/snapkeep/store; ls mnt/notes");
    mount.stop().tells("mount again");
}
