//! Taking the accepted keys out of a settings file. No other key, no comment and no value that breaks its constraint
//! gets into the result, since any of them may hold a credential.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use super::json::{NO_KEYS, SettingsFile, scalar};
use super::splice::{self, Splice};
use super::syntax::{Shape, Value};
use super::toml_file::{is_toml, json_to_toml, toml_to_json};
use crate::base::error::Result;
use crate::manifest::keys::{Accepted, Constraint, KeyRules, ValueType};
use crate::manifest::pattern::KeyName;

impl KeyRules {
    /// Reads the accepted keys out of a settings file.
    pub fn extract(&self, live: &[u8], origin: &Path) -> Result<Accepted> {
        if !is_toml(origin) {
            return self.extract_from_json(live, origin);
        }
        let accepted = self.extract_from_json(&toml_to_json(live, origin)?, origin)?;
        Ok(Accepted { text: json_to_toml(&accepted.text, origin)?, ..accepted })
    }

    fn extract_from_json(&self, live: &[u8], origin: &Path) -> Result<Accepted> {
        let live = SettingsFile::parse_as(self.dialect, live, origin, self.accept.keys().map(KeyName::names))?;
        let mut values = BTreeMap::new();
        let mut rejected = Vec::new();
        for (key, constraint) in &self.accept {
            let mut names = key.names();
            let trail = live.trail(&names)?;
            let Some(value) = trail.last().map(|(_, member)| &member.value) else { continue };
            if trail.len() < names.len() {
                // The key is unset, and `value` is the last of its parents that exists. An empty parent is recorded,
                // so that an undo can tell it from one that a restore added.
                if value.as_object().is_some_and(|parent| parent.members == 0) {
                    names.truncate(trail.len());
                    values.insert(names, "{}".into());
                }
            } else if constraint.admits(&live, value) {
                values.insert(names, live.compact(value));
            } else {
                rejected.push(key.text.clone());
            }
        }
        Ok(Accepted { text: object_of(values, origin)?.into_bytes(), rejected })
    }
}

/// A JSON object that has each value under the names that lead to it.
fn object_of(values: BTreeMap<Vec<&str>, Cow<'_, str>>, origin: &Path) -> Result<String> {
    if values.is_empty() {
        return Ok("{}\n".to_owned());
    }
    let mut json = NO_KEYS.to_owned();
    for (names, value) in values {
        let so_far = SettingsFile::parse(json.as_bytes(), origin, [names.clone()])?;
        for Splice { range, with } in splice::set(&so_far, &names, &value)? {
            json.replace_range(range, &with);
        }
    }
    Ok(json)
}

impl Constraint {
    /// Whether this value of `settings` may be stored, or restored.
    pub fn admits(&self, settings: &SettingsFile<'_>, value: &Value) -> bool {
        // JSON5 has infinities, which the stored form cannot hold.
        let is_finite = !matches!(value.shape, Shape::Number) || settings.compact(value) != "null";
        is_finite && self.admits_type(settings, value) && self.admits_choice(settings, value)
    }

    fn admits_type(&self, settings: &SettingsFile<'_>, value: &Value) -> bool {
        let Some(value_type) = self.value_type else { return true };
        let fits = |length: usize| self.max_len.is_none_or(|most| length <= most as usize);
        match (value_type, value.shape) {
            (ValueType::String, Shape::String { characters }) => fits(characters),
            (ValueType::Array, Shape::Array { elements }) => fits(elements),
            (ValueType::Integer, Shape::Number) => !settings.compact(value).contains(['.', 'e', 'E']),
            (ValueType::Number, Shape::Number)
            | (ValueType::Boolean, Shape::Boolean)
            | (ValueType::Object, Shape::Object(_)) => true,
            _ => false,
        }
    }

    fn admits_choice(&self, settings: &SettingsFile<'_>, value: &Value) -> bool {
        let Some(choices) = &self.one_of else { return true };
        let Ok(Some(value)) = scalar(settings.input, value) else { return false };
        choices.iter().any(|choice| choice.matches(&value))
    }
}
