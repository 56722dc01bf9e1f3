//! A snapshot never changes its source. A trace of its system calls shows it, for each state of a database.

use std::path::Path;

use crate::support::writer::{Journal, Writer, audit, ledger};
use crate::support::{Machine, noise};

const ENTRIES: usize = 20;

/// The calls that a snapshot may make on a path or descriptor in its root, whatever their arguments.
const HARMLESS: [&str; 17] = [
    "access",
    "close",
    "fgetxattr",
    "flistxattr",
    "flock",
    "fstat",
    "fstatfs",
    "getdents64",
    "lgetxattr",
    "llistxattr",
    "lseek",
    "newfstatat",
    "pread64",
    "readlink",
    "readlinkat",
    "statx",
    "sync_file_range",
];

/// The lines of a trace in which a call may have changed something beneath `root`.
fn changes<'a>(trace: &'a str, root: &Path) -> Vec<&'a str> {
    let mut changes = Vec::new();
    for line in trace.lines().filter(|line| line.contains(root.to_str().unwrap())) {
        let call = line.split('(').next().unwrap();
        let is_harmless = match call {
            "open" | "openat" => !["O_WRONLY", "O_RDWR", "O_CREAT", "O_TRUNC"].iter().any(|flag| line.contains(flag)),
            "fcntl" => !(line.contains("SETLK") && line.contains("F_WRLCK")),
            _ => HARMLESS.contains(&call),
        };
        if !is_harmless {
            changes.push(line);
        }
    }
    changes
}

/// Runs a command, and returns the calls of all its threads with the path of each descriptor.
fn traced(machine: &Machine, command: &str) -> String {
    machine.sh(&format!("rm -rf trace; mkdir trace; strace -ff -y -s0 -o trace/thread {command} || test $? = 3"));
    machine.sh("cat trace/*").stdout
}

/// Leaves a ledger in each state that a capture tells apart. The writers have to outlive the snapshot.
fn every_state(machine: &Machine) -> Vec<Writer> {
    let start = |name: &str, journal, order: &str| {
        let mut writer = Writer::start(machine.path("app").join(name), journal);
        writer.commit(ENTRIES);
        writer.sql(order);
        writer
    };
    let spill = "PRAGMA cache_size = 1; BEGIN; UPDATE entries SET amount = 0, note = randomblob(9000)";
    let mut writers = Vec::new();
    for journal in [Journal::Wal, Journal::Rollback] {
        ledger(machine.path(format!("app/closed-{journal:?}")), journal, ENTRIES);
        start(&format!("crashed-{journal:?}"), journal, "").crash();
        writers.push(start(&format!("idle-{journal:?}"), journal, ""));
        writers.push(start(&format!("writing-{journal:?}"), journal, spill));
        writers.push(start(
            &format!("exclusive-{journal:?}"),
            journal,
            &format!("PRAGMA locking_mode = EXCLUSIVE; {spill}"),
        ));
    }
    writers.push(start("unjournaled", Journal::Rollback, &format!("PRAGMA journal_mode = OFF; {spill}")));
    start("encrypted", Journal::Wal, "").crash();
    machine.write("app/encrypted", noise(1, 8192));
    machine.write("app/garbled", [&b"SQLite format 3\0"[..], &noise(2, 4080)].concat());
    writers
}

#[test]
#[ignore = "needs strace"]
fn a_snapshot_only_reads_its_source_in_whatever_state_its_databases_are() {
    let machine = Machine::new();
    let _writers = every_state(&machine);
    let root = machine.path("app");
    machine.configure(&format!("[sources.app]\nroot = {root:?}\nguard = [{{ locked = 'absent.lock' }}]"));

    let trace = traced(&machine, &format!("{:?} snapshot create app", machine.binary));

    assert_eq!(changes(&trace, &root), [""; 0]);
    machine.run("snapshot restore app --to out");
    for state in ["closed", "crashed", "idle", "writing", "exclusive"] {
        for journal in ["Wal", "Rollback"] {
            assert!(trace.contains(&format!("app/{state}-{journal}>")));
            assert_eq!(audit(machine.path(format!("out/{state}-{journal}"))), ENTRIES as u64);
        }
    }
}

#[test]
#[ignore = "needs strace and sqlite3"]
fn the_trace_shows_what_a_read_only_connection_does_to_a_database() {
    let machine = Machine::new();
    let mut writer = Writer::start(machine.path("app/db"), Journal::Wal);
    writer.commit(ENTRIES);
    writer.crash();

    let trace = traced(&machine, "sqlite3 -readonly app/db 'SELECT count(*) FROM entries'");

    let changes = changes(&trace, &machine.path("app")).join("\n");
    assert!(changes.contains("ftruncate(") && changes.contains("mmap("), "{changes}");
}
