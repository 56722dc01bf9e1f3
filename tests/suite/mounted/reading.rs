//! What programs find inside a snapshot.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, FileExt, MetadataExt};

use rustix::fs::SeekFrom;

use super::{Mount, error_number, eventually, names, with_notes};
use crate::support::writer::{Journal, Writer, ledger};
use crate::support::{Machine, Run, image, noise, prose};

#[test]
#[ignore = "needs root, rsync, setfattr and setfacl"]
fn rsync_finds_no_difference_from_a_restore() {
    let machine = Machine::new();
    machine.write("work/text", prose(1, 5_000_000));
    machine.write("work/deep/er/noise", noise(2, 700_001));
    machine.write(machine.path("work").join(OsStr::from_bytes(b"caf\xe9/two\nlines")), "odd");
    machine.write(format!("work/{}", "n".repeat(255)), "long");
    machine.sh("cd work; mkdir empty twin1 twin2; : > nothing; echo same > twin1/file; cp -a twin1/. twin2
        echo shared > one; ln one deep/two; ln one deep/er/three; ln -s ../nowhere link; ln -P link deep/link
        mkfifo pipe; mknod null c 1 3; mknod disk b 259 70000
        truncate -s 9M sparse; echo middle >> sparse; truncate -s 20M sparse
        echo secret > closed; chown 1234:5678 closed; chmod 0 closed; echo run > tool; chmod 6755 tool; chmod 1777 empty
        setfattr -n user.colour -v blue text; setfattr -n user.empty deep; setfattr -n trusted.mark -v 0x00ff .
        setfacl -m u:1234:r text; setfacl -d -m g:5678:rx deep
        touch -d '1931-05-06 07:08:09.123456789' nothing; touch -d 2300-01-01 one; chmod 750 .");
    machine.ok("create work");
    machine.ok("restore work --to out");
    let mount = Mount::new(&machine, "");

    // A listing gives the kernel only a provisional status for a snapshot's root.
    assert_eq!(names(machine.path("mnt/work")), ["latest -> v1", "v1"]);
    let compare = "rsync --dry-run --itemize-changes --checksum --delete -aHAX --modify-window=-1";
    assert_eq!(machine.sh(&format!("{compare} mnt/work/latest/ out/; {compare} out/ mnt/work/v1/")).stdout, "");
    assert_eq!(image(machine.path("mnt/work/v1")), image(machine.path("out")));
    // Without that window, rsync does not set a time that is already right to the second.
    machine.sh("rsync -aHAX --modify-window=-1 mnt/work/latest/ copy");
    assert_eq!(image(machine.path("copy")), image(machine.path("out")));
    assert_eq!(mount.stop().stderr, "");
}

#[test]
#[ignore = "needs root"]
fn hard_links_are_counted_within_their_snapshot() {
    let machine = Machine::new();
    machine.sh("mkdir -p work/dir; echo shared > work/a; ln work/a work/dir/b; ln work/a work/dir/c");
    machine.ok("create work");
    machine.sh("rm work/dir/c");
    machine.ok("create work");
    let mount = Mount::new(&machine, "");
    let stat = |path: &str| {
        let metadata = fs::metadata(machine.path("mnt/work").join(path)).unwrap();
        (metadata.ino(), metadata.nlink())
    };

    let (first, second) = (stat("v1/dir/c").0, stat("v2/a").0);
    assert_ne!(first, second);
    assert_eq!(["v1/a", "v1/dir/b", "v1/dir/c"].map(stat), [(first, 3); 3]);
    assert_eq!(["v2/a", "v2/dir/b"].map(stat), [(second, 2); 2]);
    mount.stop();
}

#[test]
#[ignore = "needs root and sqlite3"]
fn sqlite3_queries_a_database_that_was_open_in_wal_mode() {
    let machine = Machine::new();
    machine.mkdir("app");
    ledger(machine.path("app/rollback.db"), Journal::Rollback, 10);
    let mut writer = Writer::start(machine.path("app/live.db"), Journal::Wal);
    writer.commit(500);
    writer.sql("CREATE TABLE late(x); INSERT INTO late VALUES ('only in the log')");
    machine.write("app/plain", "no database");
    machine.ok("create app");
    writer.close();
    let mount = Mount::new(&machine, "");

    let query = |database: &str, sql: &str| machine.sh(&format!("sqlite3 mnt/app/latest/{database} '{sql}'")).stdout;
    assert_eq!(query("live.db", "PRAGMA journal_mode; SELECT x FROM late"), "wal\nonly in the log\n");
    assert_eq!(query("live.db", "PRAGMA integrity_check"), "ok\n");
    assert_eq!(query("live.db", "PRAGMA mmap_size = 100000000; PRAGMA integrity_check"), "100000000\nok\n");
    assert_eq!(query("rollback.db", "PRAGMA integrity_check"), "ok\n");
    machine.sh("! sqlite3 mnt/app/v1/live.db 'DELETE FROM late'").tells("readonly");

    assert_eq!(names(machine.path("mnt/app/v1")), ["live.db", "plain", "rollback.db"]);
    assert!(!machine.exists("mnt/app/v1/plain-wal") && !machine.exists("mnt/app/v1/rollback.db-wal"));
    assert_eq!(mount.stop().stderr, "");
}

#[test]
#[ignore = "needs root and sqlcipher"]
fn an_encrypted_database_has_its_saved_log_and_no_empty_one() {
    let machine = Machine::new();
    machine.mkdir("app");
    let fill = "PRAGMA key = 'k'; PRAGMA journal_mode = WAL; CREATE TABLE t(x); INSERT INTO t VALUES ('in the log');";
    machine.write("script", format!("{fill}\n.shell {} create app\n", machine.binary.display()));
    machine.sh("sqlcipher app/db < script");
    let mount = Mount::new(&machine, "");

    assert_eq!(names(machine.path("mnt/app/v1")), ["db", "db-wal"]);
    assert_eq!(machine.read("mnt/app/v1/db-shm"), "");
    // Debian's SQLCipher is too old to read WAL mode where it cannot write.
    machine.sh(r#"cp -r mnt/app/v1 copy; sqlcipher copy/db "PRAGMA key = 'k'; SELECT x FROM t""#).prints("in the log");
    mount.stop();
}

#[test]
#[ignore = "needs root and fincore"]
fn a_random_read_brings_its_block_into_the_page_cache_with_the_right_bytes() {
    const SIZE: usize = 20_000_003;
    const MORE_THAN_READAHEAD: u64 = 256 << 10;
    let machine = Machine::new();
    let mut original = prose(1, SIZE);
    machine.write("work/large", &original);
    machine.ok("create work");
    // These chunks are then stored as deltas.
    for offset in (0..SIZE).step_by(700_000) {
        original[offset] = b'#';
    }
    machine.write("work/large", &original);
    machine.ok("create work");
    let mount = Mount::new(&machine, "");
    let file = File::open(machine.path("mnt/work/v2/large")).unwrap();
    let check_at = |offset: usize| {
        let mut bytes = [0; 100];
        file.read_exact_at(&mut bytes, offset as u64).unwrap();
        assert_eq!(bytes, original[offset..][..100]);
    };
    let cached = || machine.sh("fincore -bno RES mnt/work/v2/large").stdout.trim().parse::<u64>().unwrap();

    check_at(SIZE / 2);
    eventually(|| cached() > MORE_THAN_READAHEAD);

    for offset in (0..SIZE - 10_000).rev().step_by(333_333) {
        check_at(offset);
    }
    assert!(fs::read(machine.path("mnt/work/v2/large")).unwrap() == original);
    assert_eq!(file.metadata().unwrap().len(), SIZE as u64);
    mount.stop();
}

#[test]
#[ignore = "needs root"]
fn the_holes_of_a_sparse_file_can_be_found() {
    const STRIDE: u64 = 1 << 30;
    const PIECES: u64 = 20;
    let machine = Machine::new();
    machine.mkdir("work");
    let original = File::create(machine.path("work/disk")).unwrap();
    for piece in 1..=PIECES {
        original.write_all_at(&noise(piece, 1 << 20), piece * STRIDE).unwrap();
    }
    let size = (PIECES + 1) * STRIDE;
    original.set_len(size).unwrap();
    machine.ok("create work");
    let mount = Mount::new(&machine, "");

    let file = File::open(machine.path("mnt/work/v1/disk")).unwrap();
    let seek = |to| rustix::fs::seek(&file, to).map_err(io::Error::from);
    assert_eq!((file.metadata().unwrap().len(), file.metadata().unwrap().blocks() * 512), (size, PIECES << 20));
    for piece in 1..=PIECES {
        let start = piece * STRIDE;
        assert_eq!(seek(SeekFrom::Data(start - STRIDE / 2)).unwrap(), start);
        assert_eq!(seek(SeekFrom::Hole(start + 5)).unwrap(), start + (1 << 20));
        let mut across_the_edge = [1; 200];
        file.read_exact_at(&mut across_the_edge, start - 100).unwrap();
        assert_eq!(across_the_edge[..], [vec![0; 100], noise(piece, 100)].concat());
    }
    assert_eq!(error_number(seek(SeekFrom::Data(size - 100))), libc::ENXIO);
    assert_eq!(error_number(seek(SeekFrom::Hole(size))), libc::ENXIO);
    mount.stop();
}

#[test]
#[ignore = "needs root"]
fn a_directory_of_100_000_files_lists_each_once() {
    const FILES: usize = 100_000;
    let machine = Machine::new();
    machine.mkdir("work/many");
    let expected: Vec<String> = (0..FILES).map(|number| format!("file-{number:06}")).collect();
    for name in &expected {
        fs::write(machine.path("work/many").join(name), name).unwrap();
    }
    machine.ok("create work");
    let mount = Mount::new(&machine, "");

    for name in expected.iter().step_by(997) {
        assert_eq!(machine.read(format!("mnt/work/v1/many/{name}")), *name);
    }
    for absent in ["a", "file-050000x", "z"] {
        assert_eq!(error_number(fs::metadata(machine.path("mnt/work/v1/many").join(absent))), libc::ENOENT);
    }
    let entries: Vec<_> = fs::read_dir(machine.path("mnt/work/v1/many")).unwrap().map(Result::unwrap).collect();
    assert!(entries.iter().map(|entry| entry.file_name()).eq(expected.iter().map(OsStr::new)));
    assert_eq!(entries.iter().map(DirEntryExt::ino).collect::<BTreeSet<_>>().len(), FILES);
    mount.stop();
}

#[test]
#[ignore = "needs root"]
fn memory_does_not_grow_with_what_is_read() {
    const PIECE: usize = 16 << 20;
    const PIECES: u64 = 32;
    const MEMORY_LIMIT: u64 = 256 << 20;
    let machine = Machine::new();
    for piece in 0..PIECES {
        machine.write(format!("work/{piece}"), noise(piece, PIECE));
    }
    machine.ok("create work");
    let mount = Mount::new(&machine, "");

    machine.sh("ls work | xargs -P 8 -I NAME cmp work/NAME mnt/work/v1/NAME");

    let status = fs::read_to_string(format!("/proc/{}/status", mount.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    assert!(peak << 10 < MEMORY_LIMIT, "{peak} KiB");
    mount.stop();
}

#[test]
#[ignore = "needs root"]
fn a_gap_is_named_and_is_neither_listed_nor_absent() {
    let machine = Machine::ordinary();
    machine.write("work/open", "saved");
    machine.write("work/closed", "not saved");
    machine.chmod("work/closed", 0);
    machine.run("create work --allow-partial").exits(3);
    let root = Machine::new();
    let mount = Mount::new(&root, &format!("--store {}", machine.default_store().display()));

    assert_eq!(names(root.path("mnt/work/v1")), ["open"]);
    assert_eq!(error_number(fs::read(root.path("mnt/work/v1/closed"))), libc::EIO);
    mount.stop().tells("warning: work/v1/closed was not saved: ");
}

#[test]
#[ignore = "needs root"]
fn nothing_can_be_changed_and_no_other_user_gets_in() {
    let machine = with_notes();
    machine.sh("chmod 755 .. .; chmod 777 notes notes/todo; mknod notes/zero c 1 5");
    machine.ok("create notes");
    let mount = Mount::new(&machine, "");
    let file = machine.path("mnt/notes/v2/todo");

    assert_eq!(fs::read(&file).unwrap(), b"milk");
    assert_eq!(error_number(fs::write(&file, "eggs")), libc::EROFS);
    assert_eq!(error_number(fs::remove_file(&file)), libc::EROFS);
    assert_eq!(error_number(fs::create_dir(machine.path("mnt/new"))), libc::EROFS);
    assert_eq!(error_number(File::open(machine.path("mnt/notes/v2/zero"))), libc::EACCES);
    machine.sh("findmnt -no OPTIONS mnt").prints("ro,nosuid,nodev");

    let other = Machine::ordinary();
    other.sh(&format!("cat {}", machine.path("notes/todo").display())).prints("milk");
    other.sh(&format!("! cat {}", file.display())).tells("Permission denied");
    mount.stop();
}

/// The device is made afresh in a mount namespace of the test's own, since not every machine lets users open it.
#[test]
#[ignore = "needs root and fusermount3"]
fn an_ordinary_user_mounts_and_owns_the_files_as_after_a_restore() {
    let machine = Machine::new();
    machine.sh(
        "mkdir work mnt; echo theirs > work/file; chmod 4640 work/file; echo mine > work/closed; chmod 0 work/closed",
    );
    machine.ok("create work");
    let machine = machine.into_ordinary();
    machine.ok("restore work --to out");
    let as_user = r#"
        mkfifo ready; "$SNAPKEEP" mount mnt > ready & trap 'kill $! || :' EXIT; read line < ready
        describe() { (cd "$1"; stat -c '%n %u %g %a' . file closed); }
        test "$(describe mnt/work/v1)" = "$(describe out)"
        cat mnt/work/v1/file mnt/work/v1/closed
        kill $!; wait $!; ls -A mnt"#;
    let as_root = r#"
        mount -t tmpfs devices "$DEVICES"; mknod -m 666 "$DEVICES/fuse" c 10 229; mount --bind "$DEVICES/fuse" /dev/fuse
        cd "$HOME"; exec setpriv --reuid 65534 --regid 65534 --clear-groups sh -ec "$AS_USER""#;
    let root = Machine::new();
    let mut command = root.program("unshare");
    command.args(["--mount", "sh", "-ec", as_root]).env("DEVICES", &root.home).env("HOME", &machine.home);
    command.env("AS_USER", as_user).env("SNAPKEEP", &machine.binary);

    let run = Run::of("mount as a user", command.output().unwrap()).exits(0);

    assert_eq!(run.stdout, "theirs\nmine\n");
}
