//! Odd names, times, owners and kinds of file make the round trip exactly.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, XattrFlags};

use crate::support::machine::is_root;
use crate::support::{Machine, image};

#[track_caller]
fn round_trip(machine: &Machine) {
    machine.ok("snapshot create work");
    machine.ok("snapshot restore work --to out");
    assert_eq!(image(machine.path("out")), image(machine.path("work")));
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS takes no such names")]
fn names_are_bytes() {
    let machine = Machine::new();
    let long = [b'n'; 255];
    let names: [&[u8]; 9] =
        [b"\xff\xfe", b"two\nlines", b"Case", b"case", b"caf\xc3\xa9", b"cafe\xcc\x81", b"\x1b[2J", b" -*\\", &long];
    for name in names {
        machine.write(machine.path("work").join(OsStr::from_bytes(name)).join(OsStr::from_bytes(name)), name);
    }
    round_trip(&machine);
    let listed = machine.ok("snapshot create work --dry-run").prints(r"two\nlines").prints(r"\xff\xfe");
    assert!(!listed.stdout.contains('\x1b'));
}

#[test]
fn times_far_from_now_are_kept_to_the_nanosecond() {
    let machine = Machine::new();
    machine.sh("mkdir -p work/dir; : > work/old; : > work/late; ln -s nowhere work/link");
    for (name, tv_sec) in [("old", -1_000_000_000), ("late", 10_000_000_000), ("link", -1), ("dir", 0), (".", 5)] {
        let time = Timespec { tv_sec, tv_nsec: 123_456_789 };
        let times = Timestamps { last_access: time, last_modification: time };
        rustix::fs::utimensat(CWD, machine.path("work").join(name), &times, AtFlags::SYMLINK_NOFOLLOW).unwrap();
    }
    round_trip(&machine);
}

#[test]
fn links_fifos_and_empty_things_come_back_for_an_ordinary_user() {
    let machine = Machine::ordinary();
    machine.sh("mkdir -p work/empty work/a work/locked/inner; cd work
        echo shared > a/one; ln a/one two; ln a/one locked/three; : > nothing; ln nothing nothing-too
        mkfifo pipe; ln pipe pipe-too; ln -s /etc/passwd absolute; ln -s ../.. a/up; ln -s loop loop
        echo alone > half; ln half ../outside
        echo x > program; chmod 6751 program; chmod 400 a/one; chmod 1777 empty; chmod 500 locked/inner locked .");
    round_trip(&machine);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "a Mac reads holes as zeros")]
fn holes_stay_holes_and_cost_nothing() {
    let machine = Machine::new();
    machine.sh("mkdir work; truncate -s 3M work/all-hole; truncate -s 8G work/huge");
    let huge = fs::File::options().write(true).open(machine.path("work/huge")).unwrap();
    huge.write_all_at(b"an island", 5 << 30).unwrap();
    assert!(machine.json("snapshot create work")["added_bytes"].as_u64().unwrap() < 4000);
    machine.ok("snapshot restore work --to out");

    let (restored, mut island) = (fs::File::open(machine.path("out/huge")).unwrap(), [1; 11]);
    restored.read_exact_at(&mut island, (5 << 30) - 1).unwrap();
    assert_eq!((&island, restored.metadata().unwrap().len()), (b"\0an island\0", 8 << 30));
    assert!(restored.metadata().unwrap().blocks() <= huge.metadata().unwrap().blocks());
    assert!(fs::read(machine.path("out/all-hole")).unwrap() == vec![0; 3 << 20]);
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "these are Linux's ACLs")]
fn attributes_and_acls_come_back_and_none_is_inherited_from_the_target() {
    let machine = Machine::ordinary();
    machine.sh("mkdir -p work/dir; echo x > work/file; echo y > work/dir/plain");
    // As the kernel keeps an ACL: its version, then the tag, rights and id of each entry.
    let entries = [(1u16, 7u16, u32::MAX), (2, 4, 4321), (4, 5, u32::MAX), (16, 5, u32::MAX), (32, 0, u32::MAX)];
    let rows =
        entries.map(|(tag, rights, id)| [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    let acl = [vec![2, 0, 0, 0], rows.concat()].concat();
    for (path, name, value) in [
        ("work/file", "user.binary", &b"\0\xff"[..]),
        ("work/file", "user.empty", b""),
        ("work/dir/plain", "user.long", &[b'v'; 1000]),
        ("work", "user.root", b"yes"),
        ("work/file", "system.posix_acl_access", &acl),
        ("work/dir", "system.posix_acl_default", &acl),
        ("", "system.posix_acl_default", &acl),
    ] {
        match rustix::fs::lsetxattr(machine.path(path), name, value, XattrFlags::empty()) {
            Err(rustix::io::Errno::NOTSUP) => eprintln!("this filesystem cannot hold {name}"),
            other => other.unwrap(),
        }
    }
    machine.chmod("work/file", 0o450);
    round_trip(&machine);
}

#[test]
fn the_superuser_gets_back_devices_and_owners_without_names() {
    if !is_root() {
        return eprintln!("only the superuser can make these files");
    }
    let machine = Machine::new();
    machine.sh("mkdir work; cd work; echo x > file; ln -s file link; chown -h 54321:54322 file link .; chmod 6755 file
        mknod char c 1 3 && mknod block b 259 70000 || echo 'this container may not make devices' >&2");
    round_trip(&machine);
}

#[test]
fn a_socket_is_left_out_and_named() {
    let machine = Machine::new();
    machine.write("work/file", "content");
    let _socket = std::os::unix::net::UnixListener::bind(machine.path("work/s")).unwrap();
    let left_out = serde_json::json!([{ "path": "s", "reason": "socket" }]);
    assert_eq!(machine.json("snapshot create work")["left_out"], left_out);
}

#[test]
fn a_path_may_pass_4096_bytes_and_1024_directories_but_no_more() {
    let machine = Machine::new();
    let open =
        |path: &str| rustix::fs::open(machine.path(path), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    let descend =
        |dir: &_| rustix::fs::openat(dir, "level", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    machine.mkdir("work");
    let mut deepest = open("work");
    for _ in 0..1024 {
        rustix::fs::mkdirat(&deepest, "level", Mode::RWXU).unwrap();
        deepest = descend(&deepest);
    }
    rustix::fs::symlinkat("the bottom", &deepest, "link").unwrap();
    machine.ok("snapshot create work");
    machine.ok("snapshot restore work --to out");
    let restored = (0..1024).fold(open("out"), |dir, _| descend(&dir));
    assert_eq!(rustix::fs::readlinkat(&restored, "link", Vec::new()).unwrap().as_bytes(), b"the bottom");

    rustix::fs::mkdirat(&deepest, "level", Mode::RWXU).unwrap();
    machine.run("snapshot create work").exits(1).tells("deeper than the limit of 1024");
    machine.sh("rm -r work out");
}
