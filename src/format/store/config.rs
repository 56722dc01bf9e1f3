//! The store's `config`: its format, its id, and whether it is encrypted.
//!
//! It has three lines: the fields as JSON, their authenticator, and a checksum of those two that needs no key.
//! Like a key, it is stored twice, because nothing can be read without it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;

/// The version of a store's format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum StoreFormat {
    /// That of release 0.1, for a store that a machine with that release has to use.
    One = 1,
    /// It adds messages and tags, parity, a log that gc shortens, rewriting, and key rotation.
    #[default]
    Two = 2,
}

impl StoreFormat {
    /// Its number.
    pub fn number(self) -> u32 {
        self as u32
    }

    fn numbered(number: u64) -> Option<Self> {
        [Self::One, Self::Two].into_iter().find(|format| u64::from(format.number()) == number)
    }
}

impl FromStr for StoreFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let format = text.parse().ok().and_then(Self::numbered);
        format.ok_or_else(|| Error::new(ErrorKind::Usage, "a store's format is 1 or 2"))
    }
}

pub(crate) const NAME: &str = "config";

/// The config has no salt of its own, so its file key is derived from this one.
pub(crate) const SALT: [u8; 32] = [0; 32];

/// What the name of a file's second copy ends in.
pub(super) const COPY_SUFFIX: &str = ".copy";

/// Random, and part of every file key, so that a file of one store does not open in another.
pub(crate) type StoreId = [u8; 16];

/// The names of both copies of a file that is stored twice.
pub(crate) fn both_copies(name: &str) -> [String; 2] {
    [name.to_owned(), format!("{name}{COPY_SUFFIX}")]
}

/// The fields that every format has, however new it is.
#[derive(Deserialize)]
struct Requirements {
    format: u64,
    features: Vec<String>,
}

impl Requirements {
    fn check(&self) -> Result<StoreFormat> {
        let unknown = match (StoreFormat::numbered(self.format), self.features.first()) {
            (Some(format), None) => return Ok(format),
            (Some(_), Some(feature)) => format!("requires the feature \"{}\"", escape(feature)),
            (None, _) => format!("has format version {}", self.format),
        };
        Err(needs_later_release(&unknown))
    }
}

/// `what` completes "the store ...".
pub(crate) fn needs_later_release(what: &str) -> Error {
    let message = format!("the store {what}, which this release does not know");
    Error::new(ErrorKind::Unsupported, message).with_hint("upgrade snapkeep")
}

#[derive(Serialize, Deserialize)]
struct Fields {
    format: u64,
    features: Vec<String>,
    #[serde(with = "hex")]
    id: StoreId,
    encrypted: bool,
}

#[derive(Clone)]
pub(crate) struct StoredConfig {
    /// The least format that the store has. An upgrade shows in the log, and leaves this as it is.
    pub format: StoreFormat,
    pub id: StoreId,
    pub encrypted: bool,
    /// The whole file.
    pub text: String,
}

impl StoredConfig {
    pub fn new(format: StoreFormat, id: StoreId, encrypted: bool, file_key: &[u8; 32]) -> Self {
        let fields = Fields { format: format.number().into(), features: Vec::new(), id, encrypted };
        let json = serde_json::to_string(&fields).expect("plain fields");
        Self { format, id, encrypted, text: text_of(&json, file_key) }
    }

    /// Checks the checksum and the format. The authenticator can be checked only once the master key is known.
    pub fn parse(text: String) -> Result<Self> {
        let damaged =
            || Error::new(ErrorKind::Damaged, "the store's config is damaged, or this is not a snapkeep store");
        if !has_right_checksum(&text) {
            return Err(damaged());
        }
        let json = first_line(&text);
        let requirements: Requirements = serde_json::from_str(json).map_err(|_| damaged())?;
        let format = requirements.check()?;
        let Fields { id, encrypted, .. } = serde_json::from_str(json).map_err(|_| damaged())?;
        Ok(Self { format, id, encrypted, text })
    }

    /// Whether the config was written by someone who had `file_key`.
    pub fn is_authentic(&self, file_key: &[u8; 32]) -> bool {
        text_of(first_line(&self.text), file_key) == self.text
    }
}

fn text_of(json: &str, file_key: &[u8; 32]) -> String {
    let body = format!("{json}\n{}", blake3::keyed_hash(file_key, json.as_bytes()));
    format!("{body}\n{}\n", blake3::hash(body.as_bytes()))
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn has_right_checksum(text: &str) -> bool {
    match text.strip_suffix('\n').and_then(|lines| lines.rsplit_once('\n')) {
        Some((body, checksum)) => blake3::hash(body.as_bytes()).to_hex().as_str() == checksum,
        None => false,
    }
}
