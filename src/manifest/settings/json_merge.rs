//! Puts stored keys into a live JSON file.
//!
//! What was stored is untrusted: a key changes only if every rule set accepts both it and its value.

use std::path::Path;

use super::json::{NO_KEYS, SettingsFile, is_blank};
use super::splice::{self, MAX_SPLICES, Splice};
use super::syntax::{Value, tokens};
use crate::base::error::{Error, Result};
use crate::format::snapshot::Edit;
use crate::manifest::input::{BOM, TextInput};
use crate::manifest::keys::{Dialect, KeyRules, MAX_KEYS};
use crate::manifest::pattern::KeyName;

/// The most edits that one merge makes: those for each key, and one that turns a blank file into an object.
const MAX_EDITS: usize = MAX_SPLICES * MAX_KEYS + 1;

/// The most bytes that the edits of one file keep. A restore holds several copies of them.
const MAX_EDITED: usize = 2 << 20;

/// The edit that takes back a splice which is about to be made in `text`. `None` if it would hold more than `room`
/// bytes, or a comment: edits go into a safety snapshot, which may hold nothing of the file but its accepted keys.
fn edit_undoing(splice: &Splice<'_>, text: &str, room: usize) -> Option<Edit> {
    let old = text[splice.range.clone()].as_bytes();
    let new = splice.with.as_bytes();
    let common_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let old = &old[common_start..];
    let new = &new[common_start..];
    let common_end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let old = &old[..old.len() - common_end];
    if old.len() > room || old.windows(2).any(|pair| matches!(pair, b"//" | b"/*")) {
        return None;
    }
    let bytes_after = text.len() - splice.range.end + common_end;
    Some(Edit { bytes_after, new_length: new.len() - common_end, old: old.to_vec() })
}

/// A key that a merge changes. The values are compact JSON, and `None` stands for a key that is not set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyChange {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// The accepted keys in which a live file differs from a stored one. A value may be as large as its file, so none is
/// copied until it is asked for.
pub(crate) struct JsonMerge<'a> {
    live: Option<&'a [u8]>,
    dialect: Dialect,
    found: SettingsFile<'a>,
    wanted: SettingsFile<'a>,
    differences: Vec<DifferingKey<'a>>,
}

struct DifferingKey<'a> {
    key: &'a KeyName,
    old: Option<Value>,
    new: Option<Value>,
}

impl<'a> JsonMerge<'a> {
    /// With no `live`, the result is a new file.
    pub fn compare(
        live: Option<&'a [u8]>,
        stored: &'a [u8],
        rejected: &[String],
        rule_sets: &[&'a KeyRules],
        origin: &'a Path,
    ) -> Result<Self> {
        let in_snapshot = |error: Error| error.within("in the snapshot");
        // A key has to be in every rule set, so the first one lists all the candidates.
        let keys = || rule_sets.iter().take(1).flat_map(|rules| rules.accept.keys());
        // The target's rules come last.
        let dialect = rule_sets.last().map(|rules| rules.dialect).unwrap_or_default();
        let parse = |bytes| SettingsFile::parse_as(dialect, bytes, origin, keys().map(KeyName::names));
        let wanted = parse(stored).map_err(in_snapshot)?;
        let found = parse(live.unwrap_or_default())?;
        let mut differences = Vec::new();
        for key in keys() {
            let constraints: Option<Vec<_>> = rule_sets.iter().map(|rules| rules.accept.get(key)).collect();
            let Some(constraints) = constraints else { continue };
            // The snapshot lacks a rejected key although its file had it, so the live value must not be removed.
            if rejected.contains(&key.text) {
                continue;
            }
            let names = key.names();
            let new = wanted.get(&names).map_err(in_snapshot)?.copied();
            if new.is_some_and(|new| !constraints.iter().all(|constraint| constraint.admits(&wanted, &new))) {
                continue;
            }
            let old = found.get(&names)?.copied();
            let is_same = match (old, new) {
                (Some(old), Some(new)) => tokens(found.spelling(&old)).eq(tokens(wanted.spelling(&new))),
                _ => old.is_none() && new.is_none(),
            };
            if !is_same {
                differences.push(DifferingKey { key, old, new });
            }
        }
        Ok(Self { live, dialect, found, wanted, differences })
    }

    pub fn is_empty(&self) -> bool {
        self.differences.is_empty()
    }

    pub fn changes(&self) -> Vec<KeyChange> {
        let change = |DifferingKey { key, old, new }: &DifferingKey<'_>| KeyChange {
            key: key.text.clone(),
            old: old.map(|old| self.found.compact(&old).into_owned()),
            new: new.map(|new| self.wanted.compact(&new).into_owned()),
        };
        self.differences.iter().map(change).collect()
    }

    /// The live file with the stored keys in it.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.apply(&mut |_, _| {})
    }

    /// Also gives what [`unmerge`] needs. The edits spell only accepted keys and layout: if one would hold a comment,
    /// or together they would be too large, there are none.
    pub fn bytes_and_edits(&self) -> Result<(Vec<u8>, Vec<Edit>)> {
        let mut edits = Vec::new();
        let mut room = MAX_EDITED;
        let mut is_complete = true;
        let bytes = self.apply(&mut |splice, text| match edit_undoing(splice, text, room) {
            Some(edit) => {
                room -= edit.old.len();
                edits.push(edit);
            }
            None => is_complete = false,
        })?;
        Ok((bytes, if is_complete { edits } else { Vec::new() }))
    }

    /// Changes one copy of the file in place. `observe` sees each splice, with the text just before it is made.
    fn apply(&self, observe: &mut dyn FnMut(&Splice<'_>, &str)) -> Result<Vec<u8>> {
        if self.is_empty() {
            return Ok(self.live.unwrap_or(b"{}\n").to_vec());
        }
        let origin = self.found.input.origin;
        let mut make = |splice: Splice<'_>, text: &mut String| {
            observe(&splice, text);
            text.replace_range(splice.range, &splice.with);
        };
        let mut text = TextInput::new(self.live.unwrap_or(NO_KEYS.as_bytes()), origin)?.text.to_owned();
        if is_blank(text.as_bytes()) {
            make(Splice { range: 0..text.len(), with: NO_KEYS.into() }, &mut text);
        }
        for DifferingKey { key, new, .. } in &self.differences {
            let names = key.names();
            let current = SettingsFile::parse_as(self.dialect, text.as_bytes(), origin, [names.clone()])?;
            let new = new.map(|new| self.wanted.compact(&new));
            let splices = match &new {
                Some(new) => splice::set(&current, &names, new)?,
                None => splice::remove(&current, &names, self.wanted.trail(&names)?.len())?,
            };
            for splice in splices {
                make(splice, &mut text);
            }
        }
        if self.live.is_some_and(|live| live.starts_with(BOM.as_bytes())) {
            text.insert_str(0, BOM);
        }
        // Never hand back a file that the next snapshot could not read, such as one past the size limit.
        SettingsFile::parse_as(self.dialect, text.as_bytes(), origin, [])?;
        Ok(text.into_bytes())
    }
}

/// The very file that a merge with these edits turned into `live`, if its accepted keys are those of `wanted`.
/// The edits are untrusted, so the result counts only if merging it again gives `live`, byte for byte.
pub(crate) fn unmerge(live: &[u8], edits: &[Edit], wanted: Vec<u8>, rules: &KeyRules) -> Option<Vec<u8>> {
    let mut before = live.to_vec();
    for edit in edits.iter().take(MAX_EDITS).rev() {
        let end = before.len().checked_sub(edit.bytes_after)?;
        let start = end.checked_sub(edit.new_length)?;
        before.splice(start..end, edit.old.iter().copied());
    }
    let origin = Path::new("");
    if !JsonMerge::compare(Some(&before), &wanted, &[], &[rules], origin).ok()?.is_empty() {
        return None;
    }
    // The file may be large, and the next step makes another copy of it.
    drop(wanted);
    let again = JsonMerge::compare(Some(&before), live, &[], &[rules], origin).ok()?.bytes().ok()?;
    if again == live { Some(before) } else { None }
}
