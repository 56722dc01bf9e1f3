//! Accepted keys: the part of a settings file that may enter a store, and the values that it may have.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

use super::input::{Scalar, checked, is_default};
use super::json::{NO_KEYS, Settings, scalar};
use super::pattern::{KeyName, Literal};
use super::splice::{self, Splice};
use super::syntax::{Shape, Value};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;

/// Each changed key costs one pass over the file, so this bounds the work.
pub(super) const MAX_KEYS: usize = 256;

/// The accepted keys of one file. None of them lies inside another.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct KeyRules {
    /// The directory, relative to the root, that the program creates to lock the file.
    #[serde(skip_serializing_if = "is_default")]
    pub lock_dir: Option<RelPath>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) accept: BTreeMap<KeyName, Constraint>,
}

/// What a snapshot holds of a settings file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Accepted {
    /// A JSON object of the accepted keys, sorted and indented, so that the file's layout does not show.
    pub json: Vec<u8>,
    /// The keys whose values broke their constraints. A restore leaves them alone.
    pub rejected: Vec<String>,
}

/// What an accepted key's value must be. The default admits any value.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(super) struct Constraint {
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    kind: Option<Kind>,
    #[serde(skip_serializing_if = "is_default")]
    max_len: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    one_of: Option<Vec<Scalar>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    String,
    Boolean,
    Integer,
    Number,
    Array,
    Object,
}

impl KeyRules {
    /// Reads the accepted keys out of a settings file.
    pub fn extract(&self, live: &[u8], origin: &Path) -> Result<Accepted> {
        let live = Settings::parse(live, origin, self.accept.keys().map(KeyName::names))?;
        let mut found = BTreeMap::new();
        let mut rejected = Vec::new();
        for (key, constraint) in &self.accept {
            let mut names = key.names();
            let trail = live.trail(&names)?;
            let Some(value) = trail.last().map(|(_, member)| &member.value) else { continue };
            if trail.len() < names.len() {
                // An empty parent is recorded, so that an undo can tell it from one that a restore added.
                if value.as_object().is_some_and(|parent| parent.members == 0) {
                    names.truncate(trail.len());
                    found.insert(names, "{}".into());
                }
            } else if constraint.admits(&live, value) {
                found.insert(names, live.compact(value));
            } else {
                rejected.push(key.text.clone());
            }
        }
        let mut json = if found.is_empty() { "{}\n" } else { NO_KEYS }.to_owned();
        for (names, value) in found {
            let so_far = Settings::parse(json.as_bytes(), origin, [names.clone()])?;
            for Splice { range, with } in splice::set(&so_far, &names, &value)? {
                json.replace_range(range, &with);
            }
        }
        Ok(Accepted { json: json.into_bytes(), rejected })
    }

    /// The same keys with any value, for putting back exactly what a restore replaced.
    pub fn without_constraints(&self) -> Self {
        let accept = self.accept.keys().map(|key| (key.clone(), Constraint::default())).collect();
        Self { lock_dir: self.lock_dir.clone(), accept }
    }

    /// Adds what the extended profile says about the same file, where this says nothing.
    pub(super) fn inherit(&mut self, base: &Self) -> Result<()> {
        self.lock_dir = self.lock_dir.take().or_else(|| base.lock_dir.clone());
        for (key, constraint) in &base.accept {
            if !self.accept.keys().any(|own| own.overlaps(key)) {
                self.accept.insert(key.clone(), constraint.clone());
            }
        }
        self.check().map_err(|cause| Error::new(ErrorKind::Limit, cause))
    }

    fn check(&self) -> Result<(), String> {
        if self.accept.len() > MAX_KEYS {
            return Err(format!("a file may have at most {MAX_KEYS} accepted keys"));
        }
        for (index, outer) in self.accept.keys().enumerate() {
            if let Some(inner) = self.accept.keys().skip(index + 1).find(|inner| inner.overlaps(outer)) {
                return Err(format!("`{}` lies inside `{}`: accept only one of them", inner.text, outer.text));
            }
        }
        Ok(())
    }
}

impl Constraint {
    pub fn admits(&self, settings: &Settings<'_>, value: &Value) -> bool {
        let fits = |length: usize| self.max_len.is_none_or(|most| length <= most as usize);
        let typed = match (self.kind, value.shape) {
            (Some(Kind::String), Shape::String { characters }) => fits(characters),
            (Some(Kind::Array), Shape::Array { elements }) => fits(elements),
            (Some(Kind::Integer), Shape::Number) => !settings.spelling(value).contains(['.', 'e', 'E']),
            (Some(Kind::Number), Shape::Number)
            | (Some(Kind::Boolean), Shape::Boolean)
            | (Some(Kind::Object), Shape::Object(_))
            | (None, _) => true,
            _ => false,
        };
        typed
            && self.one_of.as_ref().is_none_or(|choices| {
                let value = scalar(settings.input, value).ok().flatten();
                value.is_some_and(|value| choices.iter().any(|choice| choice.matches(&value)))
            })
    }
}

impl<'de> Deserialize<'de> for KeyRules {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "a table with `accept`")]
        struct Fields {
            lock_dir: Option<Literal>,
            #[serde(default)]
            accept: BTreeMap<KeyName, Constraint>,
        }
        checked(from, "a table with `accept`", |Fields { lock_dir, accept }| {
            let rules = Self { lock_dir: lock_dir.map(|lock| lock.path), accept };
            rules.check().map(|()| rules)
        })
    }
}

impl<'de> Deserialize<'de> for Constraint {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "a table with `type` or `one_of`, or `{}` for any value")]
        struct Fields {
            r#type: Option<Kind>,
            max_len: Option<u32>,
            one_of: Option<Vec<Scalar>>,
        }
        checked(
            from,
            "a table with `type` or `one_of`, or `{}` for any value",
            |Fields { r#type: kind, max_len, one_of }| {
                if max_len.is_some() && !matches!(kind, Some(Kind::String | Kind::Array)) {
                    return Err("`max_len` needs `type = \"string\"` or `type = \"array\"`".to_owned());
                }
                match &one_of {
                    Some(_) if kind.is_some() => Err("write either `type` or `one_of`".to_owned()),
                    Some(choices) if choices.is_empty() => Err("`one_of` is empty, so no value would pass".to_owned()),
                    _ => Ok(Self { kind, max_len, one_of }),
                }
            },
        )
    }
}
