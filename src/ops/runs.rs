//! What this machine remembers of the nightly job and of verifies, for one store. Nothing in the store depends on it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::error::{At, Error, Optional, Result};
use crate::config::{Context, StoreSpec};
use crate::report::Outcome;

/// It has a line or two for each source and remote, so only a stray file could be larger.
const MAX_FILE: u64 = 64 << 20;

/// Half of a hash tells stores apart. With another length, the notes of an earlier release would not be found.
const NAME_DIGITS: usize = 32;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Runs {
    pub last_run: Option<Outcome>,
    pub last_verify: Option<Outcome>,
    /// Where the next sample starts, between 0 and 1.
    pub verified_up_to: f64,
    /// The last failure of each, by name.
    pub sources: BTreeMap<String, Outcome>,
    pub remotes: BTreeMap<String, Outcome>,
}

impl Runs {
    /// A damaged file counts as none: that loses a few dates, and must not stop the job.
    pub fn load(context: &Context) -> Result<Self> {
        let path = path(context)?;
        let bytes = context.system.disk.read(&path, MAX_FILE).optional().at("read", &path)?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    pub fn save(&self, context: &Context) -> Result<()> {
        let path = path(context)?;
        context.system.disk.save(&path, &serde_json::to_vec_pretty(self).expect("plain fields")).at("write", &path)
    }
}

/// The file is named by the start of the hash of the store's address.
fn path(context: &Context) -> Result<PathBuf> {
    let hash = blake3::hash(StoreSpec::main(context)?.address.to_string().as_bytes());
    Ok(context.places.state.join("runs").join(format!("{:.NAME_DIGITS$}.json", hash.to_hex().as_str())))
}

/// Remembers a verify for the status and, if it was the job's own, where its sample ended.
pub(crate) fn note_verify(context: &Context, damage: Option<Error>, sample_end: Option<f64>) -> Result<()> {
    let mut runs = Runs::load(context)?;
    let problem = damage.map(|error| error.to_string());
    runs.last_verify = Some(Outcome { time: context.system.clock.now(), problem });
    if let Some(end) = sample_end {
        runs.verified_up_to = end;
    }
    runs.save(context)
}
