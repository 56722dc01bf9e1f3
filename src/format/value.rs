//! Values as bytes. This is the only module that knows their stored encoding, and it trusts no length.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{Error, Result};
use crate::base::text::escape;

/// The most that one decoded block, object or record may take.
pub(crate) const MAX_OBJECT: usize = 64 << 20;

pub(super) fn encode_value(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_value_into(value, &mut bytes);
    bytes
}

pub(super) fn encode_value_into(value: &impl Serialize, to: &mut impl std::io::Write) {
    bincode::serde::encode_into_std_write(value, to, bincode::config::standard())
        .expect("values have known lengths and are written to memory");
}

/// The value that is all of `bytes`. `what` names it in an error.
pub(super) fn decode_rest<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    match decode_start(bytes, what)? {
        (value, []) => Ok(value),
        _ => Err(Error::damaged(format!("{what} is malformed: it has trailing bytes"))),
    }
}

/// The value that `bytes` begin with, and what follows it.
pub(super) fn decode_start<'a, T: DeserializeOwned>(bytes: &'a [u8], what: &str) -> Result<(T, &'a [u8])> {
    let config = bincode::config::standard().with_limit::<MAX_OBJECT>();
    match bincode::serde::borrow_decode_from_slice(bytes, config) {
        Ok((value, used)) => Ok((value, &bytes[used..])),
        Err(cause) => Err(Error::damaged(format!("{what} is malformed: {}", escape(cause.to_string())))),
    }
}

pub(super) fn decode_unlimited<T: DeserializeOwned>(bytes: &[u8]) -> T {
    bincode::serde::decode_from_slice(bytes, bincode::config::standard()).expect("we have encoded it").0
}
