//! The records of a PAX header. Values are bytes, and may hold line feeds.

use std::collections::BTreeMap;

use crate::format::Time;

/// Values by their keys.
pub(super) type Records = BTreeMap<Vec<u8>, Vec<u8>>;

const XATTR: &[u8] = b"SCHILY.xattr.";
/// bsdtar writes each attribute under this key as well.
const BSD_XATTR: &[u8] = b"LIBARCHIVE.xattr.";
pub(super) const SPARSE_MAP: &str = "GNU.sparse.map";
/// Sparse format 0.0 repeats these keys in turn. Their values are gathered as the map of format 0.1.
const SPARSE_KEYS: [&[u8]; 2] = [b"GNU.sparse.offset", b"GNU.sparse.numbytes"];
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Adds the records in `bytes`, each of which is "LENGTH key=value\n". `None` if they are malformed.
pub(super) fn parse(mut bytes: &[u8], records: &mut Records) -> Option<()> {
    let mut sparse_numbers = 0;
    // Some archivers pad the records with NULs.
    while bytes.first().is_some_and(|byte| *byte != 0) {
        let (key, value) = take_record(&mut bytes)?;
        if key == SPARSE_KEYS[sparse_numbers % 2] {
            let map = records.entry(SPARSE_MAP.into()).or_default();
            if !map.is_empty() {
                map.push(b',');
            }
            map.extend(value);
            sparse_numbers += 1;
        } else if SPARSE_KEYS.contains(&key) {
            return None;
        } else {
            records.insert(key.to_vec(), value.to_vec());
        }
    }
    Some(())
}

/// Takes the first record off `bytes`, and returns its key and its value.
fn take_record<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let blanks = bytes.len() - bytes.trim_ascii_start().len();
    let space = blanks + bytes[blanks..].iter().position(|byte| *byte == b' ')?;
    let length = usize::try_from(number(&bytes[..space])?).ok()?;
    let (record, rest) = bytes.split_at_checked(length)?;
    *bytes = rest;
    let key_and_value = record.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = key_and_value.iter().position(|byte| *byte == b'=')?;
    Some((&key_and_value[..equals], &key_and_value[equals + 1..]))
}

/// A record's value. An empty one counts as absent.
pub(super) fn get<'a>(records: &'a Records, key: &str) -> Option<&'a [u8]> {
    records.get(key.as_bytes()).map(Vec::as_slice).filter(|value| !value.is_empty())
}

/// Appends one record.
pub(super) fn push(header: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    // The length counts its own digits, and adding them can make it one digit longer.
    let digits = |number: usize| number.to_string().len();
    let rest = key.len() + value.len() + " =\n".len();
    let length = rest + digits(rest + digits(rest));
    header.extend([format!("{length} ").as_bytes(), key, b"=", value, b"\n"].concat());
}

pub(super) fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// Reads decimal seconds, such as `-1.25`.
pub(super) fn time(text: &[u8]) -> Option<Time> {
    let text = str::from_utf8(text.trim_ascii()).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    // Padded or cut to nine digits, the fraction is a number of nanoseconds.
    let fraction: i128 = format!("{fraction:0<9.9}").parse().ok()?;
    let whole = i128::from(whole.parse::<i64>().ok()?) * NANOS_PER_SECOND;
    let nanos = if text.starts_with('-') { whole - fraction } else { whole + fraction };
    let seconds = nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
    Some(Time { seconds, nanos: nanos.rem_euclid(NANOS_PER_SECOND) as u32 })
}

pub(super) fn time_text(time: Time) -> String {
    let nanos = i128::from(time.seconds) * NANOS_PER_SECOND + i128::from(time.nanos);
    format!(
        "{}{}.{:09}",
        if nanos < 0 { "-" } else { "" },
        nanos.abs() / NANOS_PER_SECOND,
        nanos.abs() % NANOS_PER_SECOND
    )
}

/// The key for an extended attribute. A key cannot hold `=`, so that and `%` are escaped as GNU tar does it.
pub(super) fn xattr_key(name: &[u8]) -> Vec<u8> {
    let mut key = XATTR.to_vec();
    for &byte in name {
        match byte {
            b'%' => key.extend(b"%25"),
            b'=' => key.extend(b"%3D"),
            _ => key.push(byte),
        }
    }
    key
}

/// The attribute that one of the keys in `records` stands for, if it stands for one. GNU tar escapes only `%` and
/// `=` in a name, and bsdtar also spaces and all that is not ASCII.
pub(super) fn xattr_name(key: &[u8], records: &Records) -> Option<Vec<u8>> {
    let mut rest = key.strip_prefix(XATTR)?;
    let is_from_bsdtar = records.contains_key(&[BSD_XATTR, rest].concat());
    let mut name = Vec::new();
    while let Some((&first, after)) = rest.split_first() {
        if let Some((byte, after_escape)) = split_escape(rest)
            && (is_from_bsdtar || matches!(byte, b'%' | b'='))
        {
            name.push(byte);
            rest = after_escape;
        } else {
            name.push(first);
            rest = after;
        }
    }
    Some(name)
}

/// If `text` starts with `%` and two hex digits, the byte that they stand for and what follows them.
fn split_escape(text: &[u8]) -> Option<(u8, &[u8])> {
    let (digits, rest) = text.strip_prefix(b"%")?.split_at_checked(2)?;
    let mut byte = [0];
    hex::decode_to_slice(digits, &mut byte).ok()?;
    Some((byte[0], rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_any_length_is_read_back() {
        for length in (0..120).chain(980..1010) {
            let mut header = Vec::new();
            let mut records = Records::new();
            let value = vec![b'\n'; length];
            push(&mut header, &xattr_key(b"user.a=%3D"), &value);
            assert_eq!(parse(&header, &mut records), Some(()), "{length}");
            let (key, read) = records.pop_first().unwrap();
            assert_eq!((xattr_name(&key, &records).unwrap(), read), (b"user.a=%3D".to_vec(), value));
        }
    }

    #[test]
    fn a_time_before_1970_counts_its_fraction_backwards() {
        for (text, seconds, nanos) in [("-1.250000000", -2, 750_000_000), ("-0.000000001", -1, 999_999_999)] {
            assert_eq!(time(text.as_bytes()), Some(Time { seconds, nanos }));
            assert_eq!(time_text(Time { seconds, nanos }), text);
        }
    }
}
