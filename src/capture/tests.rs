//! What a capture tells the user when a part of a file cannot be read.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Problem;
use crate::base::path::RelPath;
use crate::os::Op;
use crate::testing::{World, noise};

/// The first bytes of SQLite's write-ahead log, which encryption leaves as they are.
const WAL_MAGIC: [u8; 4] = [0x37, 0x7f, 0x06, 0x82];

#[test]
fn attributes_that_cannot_be_listed_on_a_stored_journal_are_named_as_a_problem() {
    let world = World::new();
    // An encrypted database has no header, so its journal cannot be folded into it and is stored beside it.
    world.write("app/db", noise(1, 8192));
    let journal = [&WAL_MAGIC[..], &noise(2, 5000)].concat();
    world.write("app/db-wal", &journal);
    // Listing the journal's attributes is the first read of it after its private copy has been written.
    let is_copied = AtomicBool::new(false);
    world.disk.hook(move |call| {
        if call.op == Op::Write && call.path.ends_with("copy-wal") {
            is_copied.store(true, Ordering::Relaxed);
        }
        if call.op == Op::Read && call.path.ends_with("app/db-wal") && is_copied.swap(false, Ordering::Relaxed) {
            return Err(rustix::io::Errno::IO.into());
        }
        Ok(())
    });

    let created = world.create("app").unwrap();

    let problem = Problem::NoAttributes("Input/output error".to_owned());
    assert_eq!(created.problems, [(RelPath::new(*b"db-wal").unwrap(), problem)]);
    assert!(created.has_gaps());
    world.extract("app", "latest", "out").unwrap();
    assert_eq!(fs::read(world.path("out/db-wal")).unwrap(), journal);
}
