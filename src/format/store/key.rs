//! A file in `keys/`: the master key, wrapped by one password or key file, and then a checksum.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::config::{COPY_SUFFIX, StoreId};
use crate::format::{Extensible, Field, Fields, Time, codec};

pub(crate) const FOLDER: &str = "keys";

/// The master key is sealed like a frame at this offset.
pub(crate) const WRAPPED_OFFSET: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct KeyId(#[serde(with = "serde_bytes")] pub [u8; 8]);

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl KeyId {
    /// The name of the first copy of the key's file.
    pub fn path(self) -> String {
        format!("{FOLDER}/{self}")
    }

    /// The key that a listed name is either copy of.
    pub fn from_path(path: &str) -> Option<Self> {
        let name = path.strip_prefix(FOLDER)?.strip_prefix('/')?;
        let digits = name.strip_suffix(COPY_SUFFIX).unwrap_or(name);
        hex::FromHex::from_hex(digits).ok().map(Self)
    }
}

/// How a secret becomes the key that wraps the master key.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Derivation {
    /// The secret is that key, in hexadecimal.
    Key,
    /// The secret is a password, which is stretched at these costs.
    Argon2id { memory_kib: u32, passes: u32, lanes: u32 },
}

/// The master key, wrapped for one secret.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct KeySlot {
    pub id: KeyId,
    #[serde(with = "serde_bytes")]
    pub store_id: StoreId,
    pub created: Time,
    pub derivation: Derivation,
    #[serde(with = "serde_bytes")]
    pub salt: [u8; 32],
    #[serde(with = "serde_bytes")]
    pub wrapped: Vec<u8>,
    #[serde(skip)]
    pub fields: Fields,
}

/// A replacement of the master key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rotation {
    /// The entry that made it. A file whose writer had not seen that entry is sealed under an earlier key.
    pub at: u64,
    /// The fingerprint of the new master key.
    pub master: KeyId,
}

/// The path from which a master key's fingerprint is derived, as a file's key would be.
pub(crate) const FINGERPRINT_PATH: &str = "fingerprint";

impl Extensible for KeySlot {
    fn all_fields(&self) -> Vec<&Fields> {
        vec![&self.fields]
    }

    fn all_fields_mut(&mut self) -> Vec<&mut Fields> {
        vec![&mut self.fields]
    }
}

impl KeySlot {
    /// The fingerprint of the master key that it wraps, unless that is the store's first.
    pub const MASTER: Field<KeyId> = Field::number(0);

    pub fn is_password(&self) -> bool {
        matches!(self.derivation, Derivation::Argon2id { .. })
    }

    pub fn to_file(&self) -> Vec<u8> {
        let mut bytes = codec::encode_with_any_fields(self);
        bytes.extend(blake3::hash(&bytes).as_bytes());
        bytes
    }

    /// `None` if the file is damaged.
    pub fn from_file(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk::<{ blake3::OUT_LEN }>()?;
        if blake3::hash(body) != *checksum {
            return None;
        }
        codec::decode_with_fields(body, "a key").ok()
    }
}
