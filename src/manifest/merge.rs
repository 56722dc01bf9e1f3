//! Puts stored keys into a live settings file.
//!
//! What was stored is untrusted: a key changes only if every rule set accepts both it and its value.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::input::BOM;
use super::json::{NO_KEYS, Settings, is_blank};
use super::keys::{Accepted, KeyRules, MAX_KEYS};
use super::pattern::KeyName;
use super::splice;
use crate::error::Result;

/// Two for each key, and two that turn a blank file into an object.
const MAX_EDITS: usize = 2 * MAX_KEYS + 2;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Merged {
    /// The live bytes themselves if there are no changes.
    pub bytes: Vec<u8>,
    pub changes: Vec<KeyChange>,
    /// What [`unmerge`] needs. They spell only accepted keys and layout: if one would hold a comment, there are none.
    pub edits: Vec<Edit>,
}

/// One change to a file, counted from its end: `old` stood where `new_length` bytes do now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    bytes_after: usize,
    new_length: usize,
    old: Vec<u8>,
}

impl Edit {
    /// One edit or, where something such as a comment stays between two changes, two.
    fn between(old: &[u8], new: &[u8]) -> Vec<Self> {
        let before = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let (old, new) = (&old[before..], &new[before..]);
        let after = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
        let (old, new) = (&old[..old.len() - after], &new[..new.len() - after]);
        let edit = |bytes_after, old: &[u8], new_length| Self { bytes_after, new_length, old: old.to_vec() };
        let find = |part: &[u8], whole: &[u8]| {
            let (part, whole) = (str::from_utf8(part).ok()?, str::from_utf8(whole).ok()?);
            whole.find(part).filter(|_| !part.is_empty())
        };
        match (find(new, old), find(old, new)) {
            (Some(at), _) => vec![edit(after + old.len() - at, &old[..at], 0), edit(after, &old[at + new.len()..], 0)],
            (_, Some(at)) => vec![edit(after + old.len(), b"", at), edit(after, b"", new.len() - old.len() - at)],
            _ => vec![edit(after, old, new.len())],
        }
    }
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
    let rule_sets = Vec::from_iter(made_under.into_iter().chain(target));
    let keys = || rule_sets.iter().take(1).flat_map(|rules| rules.accept.keys());
    let wanted = Settings::parse(&stored.json, origin, keys().map(KeyName::names)).map_err(in_snapshot)?;
    let found = Settings::parse(live.unwrap_or_default(), origin, keys().map(KeyName::names))?;
    let mut text = Cow::Borrowed(found.input.text);
    let (mut changes, mut edits) = (Vec::new(), Vec::new());
    for key in keys() {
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
        let current = Settings::parse(text.as_bytes(), origin, [names.clone()])?;
        let changed = match &new {
            Some(new) => splice::set(&current, &names, new)?,
            None => splice::remove(&current, &names, wanted.trail(&names)?.len())?,
        };
        edits.extend(Edit::between(text.as_bytes(), changed.as_bytes()));
        text = Cow::Owned(changed);
        changes.push(KeyChange { key: key.text.clone(), old, new });
    }
    if changes.is_empty() {
        return Ok(Merged { bytes: live.unwrap_or(b"{}\n").to_vec(), changes, edits });
    }
    let mut bytes = text.into_owned().into_bytes();
    if let Some(live) = live {
        let body = live.strip_prefix(BOM.as_bytes()).unwrap_or(live);
        if body.len() < live.len() {
            bytes.reserve_exact(BOM.len());
            bytes.splice(..0, BOM.bytes());
        }
        if is_blank(live) {
            edits.splice(..0, Edit::between(body, NO_KEYS.as_bytes()));
        }
    }
    // Never hand back a file that the next snapshot could not read, such as one past the size limit.
    Settings::parse(&bytes, origin, [])?;
    if edits.iter().any(|edit| edit.old.windows(2).any(|pair| matches!(pair, b"//" | b"/*"))) {
        edits.clear();
    }
    Ok(Merged { bytes, changes, edits })
}

/// The very file that a merge with these edits turned into `live`, if its accepted keys are those of `wanted`.
/// The edits are untrusted, so the result counts only if merging it again gives `live`, byte for byte.
pub(crate) fn unmerge(live: &[u8], edits: &[Edit], wanted: &[u8], rules: &KeyRules) -> Option<Vec<u8>> {
    let mut before = live.to_vec();
    for edit in edits.iter().take(MAX_EDITS).rev() {
        let end = before.len().checked_sub(edit.bytes_after)?;
        before.splice(end.checked_sub(edit.new_length)?..end, edit.old.iter().copied());
    }
    let merged_with = |other: &[u8]| {
        let keys = rules.extract(other, Path::new("")).ok()?;
        merge_keys(Some(&before), &keys, None, Some(rules), Path::new("")).ok()
    };
    let exact = merged_with(live)?.bytes == live && merged_with(wanted)?.changes.is_empty();
    exact.then_some(before)
}
