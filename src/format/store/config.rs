//! The store's `config`: its format, its id, and whether it is encrypted.
//!
//! It has three lines: the fields as JSON, their authenticator, and a checksum of those two that needs no key.
//! Like a key, it is stored twice, because nothing can be read without it.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;

/// The only format that this release reads and writes.
const FORMAT: u64 = 1;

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
    fn check(&self) -> Result<()> {
        let unknown = if self.format != FORMAT {
            format!("has format version {}", self.format)
        } else if let Some(feature) = self.features.first() {
            format!("requires the feature \"{}\"", escape(feature))
        } else {
            return Ok(());
        };
        let message = format!("the store {unknown}, which this release does not know");
        Err(Error::new(ErrorKind::Unsupported, message).with_hint("upgrade snapkeep"))
    }
}

#[derive(Serialize, Deserialize)]
struct Fields {
    format: u64,
    features: Vec<String>,
    #[serde(with = "hex")]
    id: StoreId,
    encrypted: bool,
}

pub(crate) struct StoredConfig {
    pub id: StoreId,
    pub encrypted: bool,
    /// The whole file.
    pub text: String,
}

impl StoredConfig {
    pub fn new(id: StoreId, encrypted: bool, file_key: &[u8; 32]) -> Self {
        let fields = Fields { format: FORMAT, features: Vec::new(), id, encrypted };
        let json = serde_json::to_string(&fields).expect("plain fields");
        Self { id, encrypted, text: text_of(&json, file_key) }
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
        requirements.check()?;
        let Fields { id, encrypted, .. } = serde_json::from_str(json).map_err(|_| damaged())?;
        Ok(Self { id, encrypted, text })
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
