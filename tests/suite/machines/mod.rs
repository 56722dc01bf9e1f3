//! From `setup` on one machine to `recover` on the next.

mod agents;
mod recover;
mod setup;
mod untrusted;

use serde_json::Value;

use crate::support::Machine;

/// The flags with which another machine reaches the remote `offsite`, which lies in this one's home.
fn card(old: &Machine) -> String {
    format!("--store {:?} --key-file {:?}", old.path("offsite"), old.path(".config/snapkeep/offsite.key"))
}

fn config(machine: &Machine) -> toml::Table {
    machine.read(".config/snapkeep/config.toml").parse().unwrap()
}

/// One text field of each object in a list.
fn each(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|one| one[field].as_str().unwrap().to_owned()).collect()
}
