//! Where and when there is no mount.

use super::{Mount, is_mounted, with_notes};
use crate::support::{Machine, Run};

/// A mount that is wrongly allowed ends by itself, so that the test fails and does not hang.
#[track_caller]
fn refusal(machine: &Machine, arguments: &str) -> Run {
    let mut command = machine.program("timeout");
    command.arg("60").arg(&machine.binary).arg("mount").args(arguments.split(' '));
    Run::of(arguments, command.output().unwrap()).exits(1)
}

#[test]
fn the_mount_point_has_to_be_an_empty_directory() {
    let machine = with_notes();
    machine.write("full/file", "would be hidden");
    refusal(&machine, "absent").tells("make the directory first");
    refusal(&machine, "full").tells("it is not empty");
    refusal(&machine, "full/file").tells("Not a directory");
}

#[test]
fn a_mount_point_in_a_store_is_refused() {
    let machine = with_notes();
    machine.sh("mkdir .local/share/snapkeep/store/mnt; ln -s .local/share/snapkeep/store/mnt link");
    refusal(&machine, "link").tells("snapkeep keeps its own files in");
}

#[test]
fn a_mount_point_that_would_cover_the_cache_is_refused() {
    let machine = with_notes();
    machine.sh("rm -rf .cache; mkdir .cache");
    refusal(&machine, ".cache").tells("snapkeep keeps its own files in");
}

#[test]
fn what_the_store_lacks_is_not_mounted() {
    let machine = Machine::new();
    machine.mkdir("mnt");
    refusal(&machine, "mnt").tells("nothing has been saved yet");
    machine.write("notes/todo", "milk");
    machine.ok("create notes");
    refusal(&machine, "mnt ntoes").tells("did you mean `notes`?");
    assert!(!is_mounted(&machine.path("mnt")));
}

#[test]
#[ignore = "needs root"]
fn a_source_that_leaves_the_mount_point_out_may_hold_it() {
    for flag in ["--exclude /mnt", "--one-file-system"] {
        let machine = Machine::new();
        machine.write("todo", "milk");
        machine.ok(&format!("source add home {} --exclude '/.tmp*' {flag}", machine.home.display()));
        machine.ok("create home");
        let mount = Mount::new(&machine, "");

        machine.ok("create home");

        assert!(machine.exists("mnt/home/v2/todo") && !machine.exists("mnt/home/v2/mnt/home"));
        mount.stop();
    }
}

#[test]
#[ignore = "needs root"]
fn a_machine_without_fuse_is_told_what_it_lacks() {
    let machine = with_notes();
    machine.mkdir("mnt");
    let in_own_namespace = |script: &str| {
        let mut command = machine.program("unshare");
        command.args(["--mount", "sh", "-ec", script]).env("SNAPKEEP", &machine.binary);
        Run::of(script, command.output().unwrap()).exits(1).tells("from the package fuse3")
    };
    in_own_namespace(r#"mount -t tmpfs empty /dev; timeout 60 "$SNAPKEEP" mount mnt"#).tells("cannot open /dev/fuse");
    in_own_namespace(
        r#"mount --bind /dev/null "$(command -v fusermount3)"
           timeout 60 setpriv --bounding-set -sys_admin "$SNAPKEEP" mount mnt"#,
    )
    .tells("no FUSE mount helper found");
}
