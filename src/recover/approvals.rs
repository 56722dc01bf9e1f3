//! The settings that stay off unless the user approves them, one by one.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::report::HeldSetting;

/// Asks the user about a setting that was not approved beforehand.
pub(crate) type Ask<'a> = &'a mut dyn FnMut(&HeldSetting) -> Result<bool>;

pub(super) struct Approvals<'a, 'ask> {
    beforehand: &'a [String],
    ask: Ask<'ask>,
    pub held: Vec<HeldSetting>,
}

impl<'a, 'ask> Approvals<'a, 'ask> {
    pub fn new(beforehand: &'a [String], ask: Ask<'ask>) -> Self {
        Self { beforehand, ask, held: Vec::new() }
    }

    /// Nobody is asked twice about one key.
    pub fn allows(&mut self, key: &str, value: &toml::Value) -> Result<bool> {
        if let Some(earlier) = self.held.iter().find(|held| held.key == key) {
            return Ok(earlier.approved);
        }
        let mut setting = HeldSetting { key: key.to_owned(), value: value.to_string(), approved: false };
        setting.approved = self.beforehand.contains(&setting.key) || (self.ask)(&setting)?;
        let approved = setting.approved;
        self.held.push(setting);
        Ok(approved)
    }

    /// A mistyped key must not pass for an approval.
    pub fn unknown_keys(&self) -> impl Iterator<Item = &String> {
        self.beforehand.iter().filter(|key| !self.held.iter().any(|held| held.key == **key))
    }
}

/// The key of a setting. A part with a dot in it is quoted, as in TOML, so that no two settings have the same key.
pub(super) fn key_of<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let is_bare = |part: &str| part.chars().all(|character| character.is_alphanumeric() || "_-".contains(character));
    let spell = |part: &str| if is_bare(part) { part.to_owned() } else { toml::Value::from(part).to_string() };
    parts.into_iter().map(spell).collect::<Vec<_>>().join(".")
}

/// Why a source cannot come back without the setting of this key.
pub(super) fn not_approved(key: &str, why: &str) -> Error {
    Error::new(ErrorKind::Refused, format!("{why}, and {} has not been approved", escape(key)))
        .with_remedy(Remedy::ApproveSetting { key: key.to_owned() })
}
