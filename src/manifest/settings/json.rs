//! Finding keys in a settings file. Only the members on the way to the keys that were asked for are remembered.
//!
//! Values are handled as the text that spells them, so no number is ever rounded.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use super::lexer::SPACES;
use super::syntax::{self, Object, ObjectMember, Shape, Value};
use crate::base::error::Result;
use crate::manifest::input::{BOM, TextInput};
use crate::manifest::keys::Dialect;

/// An object without members, laid out so that each new one gets a line of its own.
pub(crate) const NO_KEYS: &str = "{\n}\n";

/// Whether a file has nothing but white space and a byte-order mark. Such a settings file has no keys.
pub(crate) fn is_blank(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
    bytes.iter().all(|byte| SPACES.contains(&char::from(*byte)))
}

/// A well-formed settings file.
pub(in crate::manifest) struct SettingsFile<'a> {
    /// [`NO_KEYS`] stands in for the text of a blank file.
    pub input: TextInput<'a>,
    pub root: Object,
    /// The keys that may be asked for, each as its names. They are sorted.
    keys: Vec<Vec<&'a str>>,
    found: HashMap<KeyPrefix, Occurrence>,
}

/// Identifies one of the keys, or a parent of one, without a copy of its names.
#[derive(PartialEq, Eq, Hash)]
struct KeyPrefix {
    /// The index of the first key that starts with those names.
    key: usize,
    /// How many names they are.
    length: usize,
}

/// The first member of the file that has a name.
struct Occurrence {
    member: ObjectMember,
    /// Where a second member of that name starts, in the same object.
    duplicate: Option<usize>,
}

/// A member, and the object that holds it.
pub(in crate::manifest) type TrailStep<'s> = (&'s Object, &'s ObjectMember);

impl<'a> SettingsFile<'a> {
    /// Checks the file, and notes where these keys and their parents are. No others can be asked for later.
    pub fn parse(bytes: &'a [u8], origin: &'a Path, keys: impl IntoIterator<Item = Vec<&'a str>>) -> Result<Self> {
        Self::parse_as(Dialect::Json, bytes, origin, keys)
    }

    pub fn parse_as(
        dialect: Dialect,
        bytes: &'a [u8],
        origin: &'a Path,
        keys: impl IntoIterator<Item = Vec<&'a str>>,
    ) -> Result<Self> {
        let input = input_of(bytes, origin)?;
        let mut keys = Vec::from_iter(keys);
        keys.sort();
        let mut found: HashMap<KeyPrefix, Occurrence> = HashMap::new();
        let root = syntax::parse(input, dialect, &mut |names, member| {
            let Some(prefix) = prefix_of(&keys, names) else { return };
            if let Some(first) = found.get_mut(&prefix) {
                first.duplicate = first.duplicate.or(Some(member.start));
            } else {
                found.insert(prefix, Occurrence { member, duplicate: None });
            }
        })?;
        Ok(Self { input, root, keys, found })
    }

    /// The members that lead to one of the keys, as far as they exist. A name that occurs twice on the way is an
    /// error, because programs differ in which of the two they read.
    pub fn trail(&self, names: &[&str]) -> Result<Vec<TrailStep<'_>>> {
        let mut trail = Vec::new();
        let mut inside = Some(&self.root);
        for (depth, name) in names.iter().enumerate() {
            let Some(object) = inside else { break };
            let prefix = prefix_of(&self.keys, &names[..=depth]).expect("the key was given to `parse`");
            let Some(Occurrence { member, duplicate }) = self.found.get(&prefix) else { break };
            if let Some(duplicate) = duplicate {
                let error = self.input.invalid(*duplicate, format!("the key `{name}` occurs twice"));
                return Err(error.with_hint("remove one of the two"));
            }
            trail.push((object, member));
            inside = member.value.as_object();
        }
        Ok(trail)
    }

    /// The value of one of the keys, or `None` if it is unset.
    pub fn get(&self, names: &[&str]) -> Result<Option<&Value>> {
        let trail = self.trail(names)?;
        if trail.len() < names.len() {
            return Ok(None);
        }
        Ok(trail.last().map(|(_, member)| &member.value))
    }

    /// The value as it stands in the file.
    pub fn spelling(&self, value: &Value) -> &'a str {
        &self.input.text[value.start..value.end]
    }

    /// A value as plain JSON on one line, with its strings and numbers spelled as in the file if JSON allows that.
    pub fn compact(&self, value: &Value) -> Cow<'a, str> {
        compact(self.spelling(value))
    }
}

/// A well-formed value as plain JSON on one line. It is copied only if it is spelled otherwise.
pub(super) fn compact(text: &str) -> Cow<'_, str> {
    let mut rest = text;
    for token in syntax::tokens(text) {
        match rest.strip_prefix(&*token) {
            Some(after) => rest = after,
            None => return String::from_iter(syntax::tokens(text)).into(),
        }
    }
    text.into()
}

/// The text to parse, in which [`NO_KEYS`] stands in for a blank file.
pub(super) fn input_of<'a>(bytes: &'a [u8], origin: &'a Path) -> Result<TextInput<'a>> {
    let input = TextInput::new(bytes, origin)?;
    Ok(if is_blank(bytes) { TextInput { text: NO_KEYS, origin } } else { input })
}

/// `None` if none of the sorted `keys` starts with these names.
fn prefix_of(keys: &[Vec<&str>], names: &[impl AsRef<str>]) -> Option<KeyPrefix> {
    let sought = || names.iter().map(AsRef::as_ref);
    let first = keys.partition_point(|key| key.iter().copied().lt(sought()));
    let start = keys.get(first)?.get(..names.len())?;
    if start.iter().copied().eq(sought()) { Some(KeyPrefix { key: first, length: names.len() }) } else { None }
}

/// Decodes a value. `None` for an array or an object, which in memory could take many times the size of its text.
pub(super) fn scalar(input: TextInput<'_>, value: &Value) -> Result<Option<serde_json::Value>> {
    if matches!(value.shape, Shape::Object(_) | Shape::Array { .. }) {
        return Ok(None);
    }
    let decoded = serde_json::from_str(&compact(&input.text[value.start..value.end]));
    decoded.map(Some).map_err(|_| input.invalid(value.start, "this value is out of range"))
}
