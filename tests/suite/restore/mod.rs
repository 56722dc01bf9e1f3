//! Restores in place, and `undo`.

mod asking;
mod case;
mod failures;
mod mounts;
mod moving;
mod netclaw;
mod normalisation;
mod openclaw;
mod overlap;
mod own_paths;
mod owners;
mod pi;
mod relocating;
mod scripts;
mod selecting;
mod settings;
mod targets;
mod trees;
mod undo;

use std::path::Path;

use serde_json::Value;

use crate::support::{Image, Machine, image};

/// An ordinary user's `work`, with one snapshot. Returns what that holds.
fn saved_work() -> (Machine, Image) {
    let machine = Machine::ordinary();
    for path in ["notes/today", "notes/yesterday", "plan", "src/main"] {
        machine.write(format!("work/{path}"), path);
    }
    machine.ok("snapshot create work");
    let saved = work(&machine);
    (machine, saved)
}

/// Changes one file of `work`, removes one and adds one. Returns how that leaves it.
fn edit_work(machine: &Machine) -> Image {
    machine.sh("cd work; printf edited > plan; rm notes/yesterday; printf new > src/extra");
    work(machine)
}

fn work(machine: &Machine) -> Image {
    image(machine.path("work"))
}

/// The part of an image at and beneath these paths.
fn only(image: &Image, paths: &[&str]) -> Image {
    let is_wanted = |path: &Path| paths.iter().any(|wanted| path.starts_with(wanted));
    let mut part = image.clone();
    part.retain(|path, _| is_wanted(path));
    assert!(paths.iter().all(|path| part.contains_key(Path::new(path))), "{paths:?} are not all in {image:?}");
    part
}

/// The changes in a restore's JSON, such as `add notes/today`.
fn changes(report: &Value) -> Vec<String> {
    let line = |change: &Value| format!("{} {}", change["action"].as_str().unwrap(), change["path"].as_str().unwrap());
    report["changes"].as_array().unwrap().iter().map(line).collect()
}

/// Another machine of the same kind, which reads the first one's store.
fn beside(first: &Machine, mut second: Machine) -> Machine {
    second.set("SNAPKEEP_STORE", first.default_store());
    second
}
