//! What release 0.1 offered and left on disk still holds: its flags, its JSON, its exit codes and its journals.
//!
//! The records are in `fixtures/release-0.1`, whose README says how they were made.

mod fields;
mod flags;
mod journal;
mod schema;
mod story;

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::Machine;

/// Names a build of release 0.1. Each test then writes its record from that, and checks that build against it.
const RECORD_FROM: &str = "SNAPKEEP_RECORD_FROM";

fn is_recording() -> bool {
    env::var_os(RECORD_FROM).is_some()
}

/// An ordinary user's machine, with the binary that is being recorded or checked.
fn machine() -> Machine {
    let mut machine = Machine::ordinary();
    if let Some(binary) = env::var_os(RECORD_FROM) {
        machine.binary = binary.into();
    }
    machine.set("SNAPKEEP_HOST", "laptop");
    machine
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/release-0.1").join(name)
}

fn save(name: &str, record: &impl Serialize) {
    let path = fixture(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, serde_json::to_string_pretty(record).unwrap() + "\n").unwrap();
}

fn load<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap()
}
