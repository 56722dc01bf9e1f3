//! Reading one value of a settings file, for a guard or for a setting that moves state out of the root.
//! What is read here is only compared, and is never stored.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use super::json::{SettingsFile, input_of, is_blank, scalar};
use super::syntax::{self, Shape};
use super::toml_file::{is_toml, toml_to_json};
use crate::base::error::Result;
use crate::manifest::keys::Dialect;

/// The value of the key that a guard tests, unless it is an array or an object. A dot in `dotted` steps into an
/// object. A blank file is an error here: a guard must not pass because its file was caught while being written.
pub(crate) fn json_key(bytes: &[u8], dotted: &str, origin: &Path) -> Result<Option<serde_json::Value>> {
    let names: Vec<&str> = dotted.split('.').collect();
    let settings = SettingsFile::parse(bytes, origin, [names.clone()])?;
    if is_blank(bytes) {
        return Err(settings.input.invalid(0, "expected a JSON object, but the file is empty"));
    }
    match settings.get(&names)? {
        Some(value) => scalar(settings.input, value),
        None => Ok(None),
    }
}

/// The texts that a setting holds, by itself or in an array, in a file of JSON, JSON5 or TOML.
///
/// A `*` in `dotted` stands for any one name. Any spelling that .NET reads counts: any case, and `"A:B"` for a nested
/// key. Of several spellings of one key, the last counts.
pub(crate) fn paths_in_setting(bytes: &[u8], dotted: &str, origin: &Path) -> Result<Vec<String>> {
    let converted;
    let bytes = if is_toml(origin) {
        converted = toml_to_json(bytes, origin)?;
        &converted
    } else {
        bytes
    };
    let input = input_of(bytes, origin)?;
    let wanted = dotted.replace('.', ":").to_lowercase();
    let mut values = BTreeMap::new();
    syntax::parse(input, Dialect::Json5, &mut |names, member| {
        if is_spelling_of(names, &wanted) {
            values.insert(names.join(":").to_lowercase(), member.value);
        }
    })?;
    let mut texts = Vec::new();
    for value in values.values().filter(|value| matches!(value.shape, Shape::String { .. } | Shape::Array { .. })) {
        for token in syntax::tokens(&input.text[value.start..value.end]) {
            texts.extend(serde_json::from_str::<String>(&token));
        }
    }
    Ok(texts)
}

/// `wanted` is in lower case, with a colon between its names. That is the same for `{"A": {"b": 1}}` and `{"a:B": 1}`.
fn is_spelling_of(names: &[Cow<'_, str>], wanted: &str) -> bool {
    let mut wanted = wanted.split(':');
    for name in names.iter().flat_map(|name| name.split(':')) {
        if !wanted.next().is_some_and(|next| next == "*" || name.chars().flat_map(char::to_lowercase).eq(next.chars()))
        {
            return false;
        }
    }
    wanted.next().is_none()
}
