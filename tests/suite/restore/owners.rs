//! Whom restored files belong to. Only the superuser can set most of these stories up.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{beside, edit_work, saved_work, work};
use crate::support::Machine;
use crate::support::machine::{NOBODY, is_root};

/// Owner, group and mode.
fn access(machine: &Machine, path: &str) -> (u32, u32, u32) {
    let metadata = fs::symlink_metadata(machine.path(path)).unwrap();
    (metadata.uid(), metadata.gid(), metadata.mode() & 0o7777)
}

/// The superuser's snapshot of a `work` that belongs to 1234 and holds a set-id program.
fn someones_work() -> Option<Machine> {
    is_root().then(|| {
        let machine = Machine::new();
        machine.write("work/bin/tool", "saved");
        machine.sh("chown -R 1234:1235 work; chmod 755 work work/bin; chmod 6755 work/bin/tool");
        machine.ok("snapshot create work");
        machine
    })
}

#[test]
fn an_ordinary_user_cannot_give_files_away() {
    let (machine, _) = saved_work();
    let edited = edit_work(&machine);

    machine.run("snapshot restore work --yes --owner 0").exits(1).tells("only the superuser");
    machine.run("snapshot restore work --yes --owner no-such-user").exits(2).tells("there is no user");

    assert_eq!(work(&machine), edited);
}

#[test]
fn on_its_own_host_the_superuser_restores_the_recorded_owners() {
    let Some(machine) = someones_work() else { return };
    let saved = work(&machine);
    for change in ["rm -r work/bin", "chown -R 0:0 work", "rm -r work"] {
        machine.sh(change);
        machine.ok("snapshot restore work --yes").prints("the recorded owners");
        assert_eq!(work(&machine), saved, "{change}");
    }
}

#[test]
fn on_another_host_files_go_to_the_owner_of_the_root_or_of_its_nearest_parent() {
    let Some(old) = someones_work() else { return };
    for root in ["user", "user/missing/work"] {
        let new = beside(&old, Machine::new());
        new.sh("mkdir user; chown 4321:4322 user");
        new.ok(&format!("source add work {root}"));

        new.ok("snapshot restore work --yes").prints("uid 4321, gid 4322");

        for path in [root.to_owned(), format!("{root}/bin"), format!("{root}/bin/tool")] {
            assert_eq!(access(&new, &path), (4321, 4322, 0o755), "{path}");
        }
        new.ok("snapshot restore work --to copy");
        assert_eq!(access(&new, "copy/bin/tool"), (1234, 1235, 0o6755));
    }
}

#[test]
fn an_owner_that_is_asked_for_gets_even_unchanged_files_but_no_set_id_bits() {
    let Some(machine) = someones_work() else { return };
    let saved = work(&machine);

    machine.ok("snapshot restore work --yes --owner 77:78");

    for path in ["work", "work/bin", "work/bin/tool"] {
        assert_eq!(access(&machine, path), (77, 78, 0o755), "{path}");
    }
    machine.ok("undo work --yes");
    assert_eq!(work(&machine), saved);
}

#[test]
fn an_ordinary_user_gets_the_files_of_others_without_their_set_id_bits() {
    let Some(old) = someones_work() else { return };
    let new = Machine::ordinary();
    new.mkdir(".local/share/snapkeep");
    old.sh(&format!("cp -r {0:?} {1:?}; chown -R {NOBODY} {1:?}", old.default_store(), new.default_store()));
    new.ok("source add work work");

    new.ok("snapshot restore work --yes");

    assert_eq!(access(&new, "work/bin/tool"), (NOBODY, NOBODY, 0o755));
}

#[test]
fn a_directory_of_another_user_stops_the_restore_whole() {
    let (machine, _) = saved_work();
    if !is_root() {
        return;
    }
    edit_work(&machine);
    std::os::unix::fs::chown(machine.path("work/notes"), Some(0), Some(0)).unwrap();
    let edited = work(&machine);

    machine.run("snapshot restore work --yes").exits(1).tells("work/notes");

    assert_eq!(work(&machine), edited);
    machine.ok("snapshot create work");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs Linux's capabilities")]
fn a_capability_survives_only_with_its_owner() {
    const NAME: &str = "security.capability";
    const SET_UID: [u8; 20] = [1, 0, 0, 2, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    let Some(machine) = someones_work() else { return };
    rustix::fs::setxattr(machine.path("work/bin/tool"), NAME, &SET_UID, rustix::fs::XattrFlags::empty()).unwrap();
    let is_capable = |root: &str| rustix::fs::getxattr(machine.path(root).join("bin/tool"), NAME, &mut [0; 64]).is_ok();
    machine.ok("snapshot create work");

    machine.ok("snapshot restore work --to same --owner 1234");
    machine.ok("snapshot restore work --to other --owner 4321");
    machine.ok("snapshot restore work --yes --owner 4321");

    assert_eq!(["same", "other", "work"].map(is_capable), [true, false, false]);
    machine.ok("undo work --yes");
    assert!(is_capable("work"));
}
