//! What this machine remembers of the job's runs against one store. Nothing in the store depends on it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::error::{At, Optional, Result};
use crate::config::Machine;
use crate::format::ObjectId;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Runs {
    pub last_run: Option<Outcome>,
    pub last_verify: Option<Outcome>,
    /// Where the next sample starts, between 0 and 1.
    pub verified_up_to: f64,
    /// The last failure of each, by name.
    pub sources: BTreeMap<String, Outcome>,
    pub remotes: BTreeMap<String, Outcome>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub time: Timestamp,
    /// What went wrong, if anything did.
    pub problem: Option<String>,
}

fn path(machine: &Machine) -> Result<PathBuf> {
    let store = ObjectId::of(machine.store_spec()?.address.to_string().as_bytes());
    Ok(machine.places.state.join("runs").join(format!("{store:.32}.json")))
}

impl Runs {
    /// A damaged file counts as none: that loses a few dates, and must not stop the job.
    pub fn load(machine: &Machine) -> Result<Self> {
        let path = path(machine)?;
        let bytes = machine.system.disk.read(&path, 64 << 20).optional().at("read", &path)?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    /// Changes what is remembered.
    pub fn update(machine: &Machine, change: impl FnOnce(&mut Self)) -> Result<()> {
        let (path, mut runs) = (path(machine)?, Self::load(machine)?);
        change(&mut runs);
        machine.system.disk.save(&path, &serde_json::to_vec_pretty(&runs).expect("plain fields")).at("write", &path)
    }
}
