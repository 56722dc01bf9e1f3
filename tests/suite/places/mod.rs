//! Stores in places that are not a plain disk or a well-behaved server, and those that a client cannot destroy.

mod append_only;
mod disks;
mod s3_access;
mod single_writer;

use crate::support::servers::Place;
use crate::support::{Machine, image, prose};

const KEY: &str = "7777777777777777777777777777777777777777777777777777777777777777";

/// A machine with the source `notes`.
fn with_notes(host: &str) -> Machine {
    let mut machine = Machine::new();
    machine.set("SNAPKEEP_HOST", host);
    machine.write("notes/diary", prose(1, 100_000));
    machine.write("key", KEY);
    machine.ok("source add notes notes");
    machine
}

/// Such a machine that can reach the place.
fn reaching(place: &Place, host: &str) -> Machine {
    let mut machine = with_notes(host);
    machine.reach(place);
    machine
}

/// `snapshot` is the arguments that choose one, and `of` the machine whose notes it has to equal.
#[track_caller]
fn restores(machine: &Machine, snapshot: &str, of: &Machine) {
    machine.sh("rm -rf back");
    machine.ok(&format!("restore {snapshot} --to back"));
    assert_eq!(image(machine.path("back")), image(of.path("notes")));
}
