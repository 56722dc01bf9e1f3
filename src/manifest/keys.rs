//! Accepted keys: the part of a settings file that may enter a store, and the values that it may have.
//!
//! This file declares and checks them; `settings/extract.rs` applies them. They are stored in snapshots as a part of
//! `Rules`, so their serialised form is frozen.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::input::{Scalar, checked, is_default};
use super::pattern::{KeyName, Literal};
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
    /// It is filled in when the rules are compiled.
    #[serde(skip)]
    pub(super) dialect: Dialect,
}

/// How lax a JSON file may be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Dialect {
    /// It may have comments and trailing commas.
    #[default]
    Json,
    Json5,
}

/// What a snapshot holds of a settings file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Accepted {
    /// The accepted keys as JSON or, for a TOML file, as TOML. They are sorted, so that the file's layout does not show.
    pub text: Vec<u8>,
    /// The keys whose values broke their constraints. A restore leaves them alone.
    pub rejected: Vec<String>,
}

/// What an accepted key's value must be. The default admits any value.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(super) struct Constraint {
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub value_type: Option<ValueType>,
    /// The most characters in a string, or elements in an array.
    #[serde(skip_serializing_if = "is_default")]
    pub max_len: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub one_of: Option<Vec<Scalar>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ValueType {
    String,
    Boolean,
    Integer,
    Number,
    Array,
    Object,
}

impl KeyRules {
    /// The same keys with any value, for putting back exactly what a restore replaced.
    pub fn without_constraints(&self) -> Self {
        let accept = self.accept.keys().map(|key| (key.clone(), Constraint::default())).collect();
        Self { lock_dir: self.lock_dir.clone(), accept, dialect: self.dialect }
    }

    /// Adds what the extended profile says about the same file, where this says nothing.
    pub(super) fn inherit(&mut self, inherited: &Self) -> Result<()> {
        if self.lock_dir.is_none() {
            self.lock_dir = inherited.lock_dir.clone();
        }
        for (key, constraint) in &inherited.accept {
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

/// [`KeyRules`] as they are written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `accept`")]
struct KeyRulesFields {
    lock_dir: Option<Literal>,
    #[serde(default)]
    accept: BTreeMap<KeyName, Constraint>,
}

impl KeyRulesFields {
    fn into_rules(self) -> Result<KeyRules, String> {
        let lock_dir = self.lock_dir.map(|literal| literal.path);
        let rules = KeyRules { lock_dir, accept: self.accept, dialect: Dialect::default() };
        rules.check()?;
        Ok(rules)
    }
}

impl<'de> Deserialize<'de> for KeyRules {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        checked(from, "a table with `accept`", KeyRulesFields::into_rules)
    }
}

/// A [`Constraint`] as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `type` or `one_of`, or `{}` for any value")]
struct ConstraintFields {
    #[serde(rename = "type")]
    value_type: Option<ValueType>,
    max_len: Option<u32>,
    one_of: Option<Vec<Scalar>>,
}

impl ConstraintFields {
    fn into_constraint(self) -> Result<Constraint, String> {
        let Self { value_type, max_len, one_of } = self;
        if max_len.is_some() && !matches!(value_type, Some(ValueType::String | ValueType::Array)) {
            return Err("`max_len` needs `type = \"string\"` or `type = \"array\"`".to_owned());
        }
        if one_of.is_some() && value_type.is_some() {
            return Err("write either `type` or `one_of`".to_owned());
        }
        if one_of.as_ref().is_some_and(Vec::is_empty) {
            return Err("`one_of` is empty, so no value would pass".to_owned());
        }
        Ok(Constraint { value_type, max_len, one_of })
    }
}

impl<'de> Deserialize<'de> for Constraint {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        checked(from, "a table with `type` or `one_of`, or `{}` for any value", ConstraintFields::into_constraint)
    }
}
