//! Finding keys in a settings file. Only the members on the way to the keys that were asked for are remembered.
//!
//! Values are handled as the text that spells them, so no number is ever rounded.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use super::input::{BOM, Input};
use super::lexer::SPACES;
use super::syntax::{self, Member, Object, Shape, Value};
use crate::base::error::Result;

/// An object without members, laid out so that each new one gets a line of its own.
pub(super) const NO_KEYS: &str = "{\n}\n";

/// Whether a file has nothing but white space and a byte-order mark. Such a settings file has no keys.
pub(crate) fn is_blank(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
    bytes.iter().all(|byte| SPACES.contains(&char::from(*byte)))
}

/// A well-formed settings file.
pub(super) struct Settings<'a> {
    /// [`NO_KEYS`] stands in for the text of a blank file.
    pub input: Input<'a>,
    pub root: Object,
    /// The keys that may be asked for, each as its names, in order.
    keys: Vec<Vec<&'a str>>,
    found: HashMap<Place, Found>,
}

/// Identifies a key or one of its parents: the index of the first key that starts with its names, and their number.
type Place = (usize, usize);

struct Found {
    member: Member,
    /// Where a second member of that name starts.
    again: Option<usize>,
}

/// A member, and the object that holds it.
pub(super) type Step<'s> = (&'s Object, &'s Member);

impl<'a> Settings<'a> {
    pub fn parse(bytes: &'a [u8], origin: &'a Path, keys: impl IntoIterator<Item = Vec<&'a str>>) -> Result<Self> {
        let input = input_of(bytes, origin)?;
        let mut keys = Vec::from_iter(keys);
        keys.sort();
        let mut found: HashMap<Place, Found> = HashMap::new();
        let root = syntax::parse(input, &mut |names, member| {
            let Some(place) = place_of(&keys, names) else { return };
            match found.get_mut(&place) {
                Some(first) => first.again = first.again.or(Some(member.start)),
                None => drop(found.insert(place, Found { member, again: None })),
            }
        })?;
        Ok(Self { input, root, keys, found })
    }

    /// The members that lead to one of the keys, as far as they exist. A name that occurs twice on the way is an
    /// error, because programs differ in which of the two they read.
    pub fn trail(&self, names: &[&str]) -> Result<Vec<Step<'_>>> {
        let mut trail = Vec::new();
        let mut inside = Some(&self.root);
        for (depth, name) in names.iter().enumerate() {
            let Some(object) = inside else { break };
            let place = place_of(&self.keys, &names[..=depth]).expect("the key was given to `parse`");
            let Some(Found { member, again }) = self.found.get(&place) else { break };
            if let Some(again) = again {
                let error = self.input.invalid(*again, format!("the key `{name}` occurs twice"));
                return Err(error.with_hint("remove one of the two"));
            }
            trail.push((object, member));
            inside = member.value.as_object();
        }
        Ok(trail)
    }

    pub fn get(&self, names: &[&str]) -> Result<Option<&Value>> {
        Ok(self.trail(names)?.get(names.len().saturating_sub(1)).map(|(_, member)| &member.value))
    }

    pub fn spelling(&self, value: &Value) -> &'a str {
        &self.input.text[value.start..value.end]
    }

    /// A value as plain JSON on one line, with its strings and numbers spelled as they are in the file.
    pub fn compact(&self, value: &Value) -> Cow<'a, str> {
        let text = self.spelling(value);
        let length: usize = syntax::tokens(text).map(str::len).sum();
        if length == text.len() { text.into() } else { String::from_iter(syntax::tokens(text)).into() }
    }
}

fn input_of<'a>(bytes: &'a [u8], origin: &'a Path) -> Result<Input<'a>> {
    let input = Input::new(bytes, origin)?;
    Ok(if is_blank(bytes) { Input { text: NO_KEYS, origin } } else { input })
}

fn place_of(keys: &[Vec<&str>], names: &[impl AsRef<str>]) -> Option<Place> {
    let names_in_turn = || names.iter().map(AsRef::as_ref);
    let first = keys.partition_point(|key| key.iter().copied().lt(names_in_turn()));
    let start = keys.get(first)?.get(..names.len())?;
    start.iter().copied().eq(names_in_turn()).then_some((first, names.len()))
}

/// `None` for an array or an object, which could take many times the size of its text.
pub(super) fn scalar(input: Input<'_>, value: &Value) -> Result<Option<serde_json::Value>> {
    if matches!(value.shape, Shape::Object(_) | Shape::Array { .. }) {
        return Ok(None);
    }
    let decoded = serde_json::from_str(&input.text[value.start..value.end]);
    decoded.map(Some).map_err(|_| input.invalid(value.start, "this value is out of range"))
}

/// The value of the key that a guard tests, unless it is an array or an object. A dot in `dotted` steps into an
/// object. A blank file is an error here: a guard must not pass because its file was caught while being written.
pub(crate) fn json_key(bytes: &[u8], dotted: &str, origin: &Path) -> Result<Option<serde_json::Value>> {
    let names = Vec::from_iter(dotted.split('.'));
    let settings = Settings::parse(bytes, origin, [names.clone()])?;
    if is_blank(bytes) {
        return Err(settings.input.invalid(0, "expected a JSON object, but the file is empty"));
    }
    settings.get(&names)?.map_or(Ok(None), |value| scalar(settings.input, value))
}

/// The value of a setting, unless it is an array or an object, under any spelling that .NET reads: any case, and
/// `"A:B"` for a nested key. Of several, the last counts.
pub(crate) fn json_setting(bytes: &[u8], dotted: &str, origin: &Path) -> Result<Option<serde_json::Value>> {
    let input = input_of(bytes, origin)?;
    let wanted: String = format!("{dotted}:").replace('.', ":").chars().flat_map(char::to_lowercase).collect();
    let mut last = None;
    syntax::parse(input, &mut |names, member| {
        let spelled = names.iter().flat_map(|name| name.chars().chain([':']));
        if spelled.flat_map(char::to_lowercase).eq(wanted.chars()) {
            last = Some(member.value);
        }
    })?;
    last.map_or(Ok(None), |value| scalar(input, &value))
}
