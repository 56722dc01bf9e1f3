//! Records as bytes. This is the only module that knows the stored encoding, and it trusts no length.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::text::escape;

/// The most that one decoded block, object or record may take.
pub(crate) const MAX_OBJECT: usize = 64 << 20;

/// The first byte of every record of format 1, which is how [`Versioned::V1`] is encoded.
const VERSION_BYTE: u8 = 0;

#[derive(Serialize, Deserialize)]
enum Versioned<T> {
    V1(T),
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

pub(crate) fn encode_into(value: &impl Serialize, to: &mut impl std::io::Write) {
    bincode::serde::encode_into_std_write(Versioned::V1(value), to, bincode::config::standard())
        .expect("records have known lengths and are written to memory");
}

/// Whether a later format wrote the record, as opposed to its being damaged.
pub(crate) fn is_of_a_later_version(record: &[u8]) -> bool {
    record.first().is_some_and(|version| *version != VERSION_BYTE)
}

/// `what` names the record in an error.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    let config = bincode::config::standard().with_limit::<MAX_OBJECT>();
    match bincode::serde::borrow_decode_from_slice(bytes, config) {
        Ok((Versioned::V1(value), used)) if used == bytes.len() => Ok(value),
        Ok(_) => Err(Error::damaged(format!("{what} is malformed: it has trailing bytes"))),
        Err(cause) => Err(Error::damaged(format!("{what} is malformed: {}", escape(cause.to_string())))),
    }
}
