//! The names that users give to sources, hosts and snapshots. They are safe to print and to use in paths.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::text::escape;

const MAX_BYTES: usize = 63;

/// Up to 63 bytes of letters, digits, `.`, `_` and `-`, starting with a letter or digit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Label(String);

fn allowed(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '.' | '_' | '-')
}

impl Label {
    /// The label that is closest to any text, cut to `room` bytes; `None` if nothing of it can stay.
    pub fn closest_to(text: &str, room: usize) -> Option<Self> {
        let text = text.trim_start_matches(|character: char| !character.is_alphanumeric());
        let text = text.replace(|character| !allowed(character), "-");
        text[..text.floor_char_boundary(room.min(MAX_BYTES))].parse().ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Label {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if text.len() > MAX_BYTES || !text.starts_with(char::is_alphanumeric) || !text.chars().all(allowed) {
            let rule = "use 1 to 63 letters, digits, `.`, `_` or `-`, starting with a letter or digit";
            return Err(Error::new(ErrorKind::Usage, format!("\"{}\" is not a valid name: {rule}", escape(text))));
        }
        Ok(Self(text))
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A source on one host. Each has its own history.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct SourceId {
    pub name: Label,
    pub host: Label,
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}@{}", self.name, self.host))
    }
}
