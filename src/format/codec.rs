//! Records as bytes: a version, in format 2 perhaps fields, and then a value.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fields::{Extensible, Fields};
pub(crate) use super::value::MAX_OBJECT;
use super::value::{decode_rest, decode_start, decode_unlimited, encode_value, encode_value_into};
use crate::base::error::{Error, Result};

/// The first byte of a record that is a value alone. Format 1 has no other kind.
const PLAIN: u8 = 0;

/// The first byte of a record in which lists of [`Fields`] come before the value.
const WITH_FIELDS: u8 = 1;

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

pub(crate) fn encode_into(value: &impl Serialize, to: &mut impl std::io::Write) {
    encode_value_into(&(PLAIN, value), to);
}

/// A record that only a store of format 2 may hold.
pub(crate) fn encode_with_fields(value: &(impl Serialize + Extensible)) -> Vec<u8> {
    let mut fields = value.all_fields();
    while fields.last().is_some_and(|last| last.is_empty()) {
        fields.pop();
    }
    encode_value(&(WITH_FIELDS, fields, value))
}

/// A record that format 1 can hold too, unless the value has fields.
pub(crate) fn encode_with_any_fields(value: &(impl Serialize + Extensible)) -> Vec<u8> {
    if value.all_fields().iter().all(|fields| fields.is_empty()) { encode(value) } else { encode_with_fields(value) }
}

/// Whether a later format wrote the record, as opposed to its being damaged.
pub(crate) fn is_of_a_later_version(record: &[u8]) -> bool {
    record.first().is_some_and(|version| *version > WITH_FIELDS)
}

pub(crate) fn has_fields(record: &[u8]) -> bool {
    record.first() == Some(&WITH_FIELDS)
}

/// The fields of the record as a whole. They can be read even if its value cannot.
pub(crate) fn own_fields(record: &[u8]) -> Fields {
    let [WITH_FIELDS, rest @ ..] = record else { return Fields::default() };
    match decode_start::<(u64, Fields)>(rest, "") {
        Ok(((count, first), _)) if count > 0 => first,
        _ => Fields::default(),
    }
}

/// Passes over any fields. `what` names the record in an error.
pub(crate) fn decode<T: DeserializeOwned>(record: &[u8], what: &str) -> Result<T> {
    let (_, value) = split(record, what)?;
    decode_rest(value, what)
}

/// For what this very process has encoded and kept in memory, which can be neither malformed nor too large.
pub(crate) fn decode_own<T: DeserializeOwned>(record: &[u8]) -> T {
    decode_unlimited::<(u8, T)>(record).1
}

pub(crate) fn decode_with_fields<T: DeserializeOwned + Extensible>(record: &[u8], what: &str) -> Result<T> {
    let (stored, value) = split(record, what)?;
    let mut value: T = decode_rest(value, what)?;
    for (fields, stored) in value.all_fields_mut().into_iter().zip(stored) {
        *fields = stored;
    }
    Ok(value)
}

/// A record's fields, and the bytes of its value.
fn split<'a>(record: &'a [u8], what: &str) -> Result<(Vec<Fields>, &'a [u8])> {
    match record {
        [PLAIN, value @ ..] => Ok((Vec::new(), value)),
        [WITH_FIELDS, rest @ ..] => decode_start(rest, what),
        _ => Err(Error::damaged(format!("{what} is malformed: it has no version that this release knows"))),
    }
}
