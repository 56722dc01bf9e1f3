//! How src/ is laid out. Test code is outside these rules.
//!
//! This needs nothing but std, so it runs even while the crate does not build:
//!
//! ```sh
//! rustc --edition 2024 --test tests/layout/main.rs -o target/layout && CARGO_MANIFEST_DIR=$PWD target/layout
//! ```

mod checks;
mod examples;
mod modules;
mod outline;
mod tokens;

use std::path::PathBuf;
use std::{env, fs};

use checks::Breaches;
use modules::Sources;

/// From top to bottom. A layer may name itself and those below it.
const LAYERS: [&str; 23] = [
    "api",
    "setup",
    "recover",
    "nightly",
    "hooks",
    "checkpoints",
    "view",
    "ops",
    "report",
    "maintain",
    "transfer",
    "restore",
    "browse",
    "capture",
    "config",
    "root",
    "snapshot",
    "manifest",
    "store",
    "backend",
    "os",
    "format",
    "base",
];
/// The folder of the binary's own crate.
const CLI: &str = "cli";
const STARTS_PROCESSES: &str = "os";
const KNOW_THE_SYSTEM: [&str; 2] = ["os/platform/", "cli/fuse/"];

#[test]
fn every_file_is_in_a_known_folder() {
    assert_none(checks::strays(&sources()));
}

#[test]
fn no_layer_names_one_above_it() {
    assert_none(checks::upward_names(&sources()));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_none(checks::circles(&sources()));
}

#[test]
fn a_type_has_its_methods_in_its_own_folder() {
    assert_none(checks::distant_impls(&sources()));
}

#[test]
fn only_one_layer_starts_processes() {
    assert_none(checks::stray_processes(&sources()));
}

#[test]
fn only_one_folder_of_each_crate_asks_which_system_it_is_on() {
    assert_none(checks::stray_systems(&sources()));
}

#[track_caller]
fn assert_none(breaches: Breaches) {
    assert!(breaches.is_empty(), "{} found:\n{}", breaches.len(), Vec::from_iter(breaches).join("\n"));
}

fn sources() -> Sources {
    let src = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("src");
    let mut sources = Sources::new();
    let mut folders = vec![src.clone()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).expect("CARGO_MANIFEST_DIR names the repository") {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else {
                let name = path.strip_prefix(&src).unwrap().to_string_lossy().into_owned();
                sources.insert(name, String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
            }
        }
    }
    sources
}
