//! The names that users give to sources, hosts and snapshots. They are safe to print and to use in paths.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;

const MAX_BYTES: usize = 63;

/// The name of a source, a host, a remote or a snapshot.
///
/// It has up to 63 bytes of letters, digits, `.`, `_` and `-`, starting with a letter or digit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Label(String);

const PUNCTUATION: [char; 3] = ['.', '_', '-'];

impl Label {
    fn new(text: String, is_letter: impl Fn(char) -> bool) -> Result<Self> {
        let allowed = |character| is_letter(character) || PUNCTUATION.contains(&character);
        if text.len() > MAX_BYTES || !text.starts_with(&is_letter) || !text.chars().all(allowed) {
            let rule = "use 1 to 63 letters, digits, `.`, `_` or `-`, starting with a letter or digit";
            return Err(Error::new(ErrorKind::Usage, format!("\"{}\" is not a valid name: {rule}", escape(text))));
        }
        Ok(Self(text))
    }

    /// The label that is closest to any text, cut to `room` bytes; `None` if nothing of it can stay.
    pub(crate) fn closest_to(text: &str, room: usize) -> Option<Self> {
        let text = text.trim_start_matches(|character: char| !character.is_alphanumeric());
        let text =
            text.replace(|character: char| !character.is_alphanumeric() && !PUNCTUATION.contains(&character), "-");
        text[..text.floor_char_boundary(room.min(MAX_BYTES))].parse().ok()
    }

    /// The label that is closest to `wanted` or, if that is taken, the same with a number.
    pub(crate) fn unused(wanted: &str, is_taken: impl Fn(&Self) -> bool) -> Result<Self> {
        const ROOM_FOR_NUMBER: usize = 8;
        let stem = Self::closest_to(wanted, MAX_BYTES - ROOM_FOR_NUMBER).map_or("files".to_owned(), |label| label.0);
        let mut label = stem.parse()?;
        let mut number = 1;
        while is_taken(&label) {
            number += 1;
            label = format!("{stem}-{number}").parse()?;
        }
        Ok(label)
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A record may come from a build that knows more letters, so beyond ASCII it may hold all that is safe to print.
impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let is_record = !from.is_human_readable();
        let text = String::deserialize(from)?;
        let is_inert = is_record && escape(&text) == text;
        Self::new(text, |character| character.is_alphanumeric() || (is_inert && !character.is_ascii()))
            .map_err(de::Error::custom)
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text.to_owned(), char::is_alphanumeric)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Names a history: the snapshots of one source on one host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct HistoryId {
    pub name: Label,
    pub host: Label,
}

impl fmt::Display for HistoryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}@{}", self.name, self.host))
    }
}
