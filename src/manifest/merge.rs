//! Puts stored keys into a live settings file.
//!
//! What was stored is untrusted: a key changes only if every rule set accepts both it and its value.

use std::path::Path;

use super::input::BOM;
use super::json::Settings;
use super::keys::{Accepted, KeyRules};
use super::splice;
use crate::error::Result;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Merged {
    /// The live bytes themselves if there are no changes.
    pub bytes: Vec<u8>,
    pub changes: Vec<KeyChange>,
}

/// Values are compact JSON; `None` is unset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyChange {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// Makes the accepted keys of `live` equal to those in `stored`, which is a whole settings file if the
/// snapshot was not `made_under` key rules. With no `live`, the result is a new file.
pub(crate) fn merge_keys(
    live: Option<&[u8]>,
    stored: &Accepted,
    made_under: Option<&KeyRules>,
    target: Option<&KeyRules>,
    origin: &Path,
) -> Result<Merged> {
    let in_snapshot = |error: crate::Error| error.within("in the snapshot");
    let wanted = Settings::parse(&stored.json, origin).map_err(in_snapshot)?;
    let found = Settings::parse(live.unwrap_or(b"{\n}\n"), origin)?;
    let rule_sets = Vec::from_iter(made_under.into_iter().chain(target));
    let mut text = found.input.text.to_owned();
    let mut changes = Vec::new();
    for key in rule_sets.iter().take(1).flat_map(|rules| rules.accept.keys()) {
        let constraints: Option<Vec<_>> = rule_sets.iter().map(|rules| rules.accept.get(key)).collect();
        let Some(constraints) = constraints.filter(|_| !stored.rejected.contains(&key.text)) else { continue };
        let names = key.names();
        let value = wanted.get(&names).map_err(in_snapshot)?;
        if value.is_some_and(|value| !constraints.iter().all(|constraint| constraint.admits(&wanted, value))) {
            continue;
        }
        let (old, new) = (found.get(&names)?.map(|old| found.compact(old)), value.map(|new| wanted.compact(new)));
        if old == new {
            continue;
        }
        let current = Settings::parse(text.as_bytes(), origin)?;
        text = match &new {
            Some(new) => splice::set(&current, &names, new)?,
            None => splice::remove(&current, &names, wanted.trail(&names)?.len())?,
        };
        changes.push(KeyChange { key: key.text.clone(), old, new });
    }
    let bytes = match live {
        None if changes.is_empty() => b"{}\n".to_vec(),
        Some(live) if live.starts_with(BOM.as_bytes()) => [BOM, &text].concat().into_bytes(),
        _ => text.into_bytes(),
    };
    // Never hand back a file that the next snapshot could not read, such as one past the size limit.
    Settings::parse(&bytes, origin)?;
    Ok(Merged { bytes, changes })
}
