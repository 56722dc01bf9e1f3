//! Putting stored keys into a live settings file, whatever its syntax.

use std::path::Path;

use super::json_merge::{JsonMerge, KeyChange};
use super::toml_file::{is_toml, toml_to_json, toml_with_changes};
use crate::base::error::Result;
use crate::format::snapshot::Edit;
use crate::manifest::keys::{Accepted, KeyRules};

/// The accepted keys in which a live file differs from a stored one.
pub(crate) enum Merge<'a> {
    Json(Box<JsonMerge<'a>>),
    Toml { live: &'a [u8], changes: Vec<KeyChange>, origin: &'a Path },
}

impl<'a> Merge<'a> {
    /// `stored` is a whole settings file if the snapshot was not `made_under` key rules. With no `live`, the result
    /// is a new file.
    pub fn new(
        live: Option<&'a [u8]>,
        stored: &'a Accepted,
        made_under: Option<&'a KeyRules>,
        target: Option<&'a KeyRules>,
        origin: &'a Path,
    ) -> Result<Self> {
        let rule_sets = Vec::from_iter(made_under.into_iter().chain(target));
        if !is_toml(origin) {
            let merge = JsonMerge::compare(live, &stored.text, &stored.rejected, &rule_sets, origin)?;
            return Ok(Self::Json(Box::new(merge)));
        }
        let live = live.unwrap_or_default();
        let wanted = toml_to_json(&stored.text, origin).map_err(|error| error.within("in the snapshot"))?;
        let found = toml_to_json(live, origin)?;
        let changes = JsonMerge::compare(Some(&found), &wanted, &stored.rejected, &rule_sets, origin)?.changes();
        Ok(Self::Toml { live, changes, origin })
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Json(merge) => merge.is_empty(),
            Self::Toml { changes, .. } => changes.is_empty(),
        }
    }

    pub fn changes(&self) -> Vec<KeyChange> {
        match self {
            Self::Json(merge) => merge.changes(),
            Self::Toml { changes, .. } => changes.clone(),
        }
    }

    /// The live file with the stored keys in it.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Json(merge) => merge.bytes(),
            Self::Toml { live, changes, origin } => toml_with_changes(live, changes, origin),
        }
    }

    /// Also gives the edits that take the merge back byte for byte, if there are such.
    pub fn bytes_and_edits(&self) -> Result<(Vec<u8>, Vec<Edit>)> {
        match self {
            Self::Json(merge) => merge.bytes_and_edits(),
            Self::Toml { .. } => Ok((self.bytes()?, Vec::new())),
        }
    }
}
