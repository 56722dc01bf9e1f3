//! The records of a PAX header. Values are bytes, and may hold line feeds.

use std::collections::BTreeMap;

use crate::format::Time;

pub(super) type Records = BTreeMap<Vec<u8>, Vec<u8>>;

const XATTR: &[u8] = b"SCHILY.xattr.";
/// bsdtar writes each attribute under this key as well.
const BSD_XATTR: &[u8] = b"LIBARCHIVE.xattr.";
pub(super) const SPARSE_MAP: &str = "GNU.sparse.map";
/// Sparse format 0.0 repeats these keys in turn. Their values are gathered as the map of format 0.1.
const SPARSE_KEYS: [&[u8]; 2] = [b"GNU.sparse.offset", b"GNU.sparse.numbytes"];
const NANOS: i128 = 1_000_000_000;

/// Adds the records in `bytes`, each of which is "LENGTH key=value\n". `None` if they are malformed.
pub(super) fn parse(mut bytes: &[u8], records: &mut Records) -> Option<()> {
    let mut sparse_numbers = 0;
    while bytes.first().is_some_and(|byte| *byte != 0) {
        let blanks = bytes.len() - bytes.trim_ascii_start().len();
        let space = blanks + bytes[blanks..].iter().position(|byte| *byte == b' ')?;
        let record;
        (record, bytes) = bytes.split_at_checked(usize::try_from(number(&bytes[..space])?).ok()?)?;
        let record = record.get(space + 1..)?.strip_suffix(b"\n")?;
        let equals = record.iter().position(|byte| *byte == b'=')?;
        let (key, value) = (&record[..equals], &record[equals + 1..]);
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

/// A record's value. An empty one counts as absent.
pub(super) fn get<'a>(records: &'a Records, key: &str) -> Option<&'a [u8]> {
    records.get(key.as_bytes()).map(Vec::as_slice).filter(|value| !value.is_empty())
}

pub(super) fn push(header: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    // The length counts its own digits.
    let rest = key.len() + value.len() + 3;
    let length = rest + (rest + rest.to_string().len()).to_string().len();
    header.extend([format!("{length} ").as_bytes(), key, b"=", value, b"\n"].concat());
}

pub(super) fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

/// Reads decimal seconds, such as `-1.25`.
pub(super) fn time(text: &[u8]) -> Option<Time> {
    let text = str::from_utf8(text.trim_ascii()).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = Some(fraction).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_digit()))?;
    let fraction: i128 = format!("{fraction:0<9.9}").parse().ok()?;
    let nanos =
        i128::from(whole.parse::<i64>().ok()?) * NANOS + if text.starts_with('-') { -fraction } else { fraction };
    Some(Time { seconds: nanos.div_euclid(NANOS).try_into().ok()?, nanos: nanos.rem_euclid(NANOS) as u32 })
}

pub(super) fn time_text(time: Time) -> String {
    let nanos = i128::from(time.seconds) * NANOS + i128::from(time.nanos);
    format!("{}{}.{:09}", if nanos < 0 { "-" } else { "" }, nanos.abs() / NANOS, nanos.abs() % NANOS)
}

/// The key for an extended attribute. A key cannot hold `=`, so that and `%` are escaped as GNU tar does it.
pub(super) fn xattr_key(name: &[u8]) -> Vec<u8> {
    let escaped = name.iter().flat_map(|byte| match byte {
        b'%' => b"%25",
        b'=' => b"%3D",
        _ => std::slice::from_ref(byte),
    });
    XATTR.iter().chain(escaped).copied().collect()
}

/// The attribute that one of the keys in `records` stands for, if it stands for one. GNU tar escapes only `%` and
/// `=` in a name, and bsdtar also spaces and all that is not ASCII.
pub(super) fn xattr_name(key: &[u8], records: &Records) -> Option<Vec<u8>> {
    let mut rest = key.strip_prefix(XATTR)?;
    let is_from_bsdtar = records.contains_key(&[BSD_XATTR, rest].concat());
    let mut name = Vec::new();
    while let Some((&first, after)) = rest.split_first() {
        let escaped = after.get(..2).filter(|_| first == b'%').and_then(|digits| hex::decode(digits).ok());
        match escaped.as_deref() {
            Some(&[byte]) if is_from_bsdtar || matches!(byte, b'%' | b'=') => {
                name.push(byte);
                rest = &after[2..];
            }
            _ => {
                name.push(first);
                rest = after;
            }
        }
    }
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_any_length_is_read_back() {
        for length in (0..120).chain(980..1010) {
            let (mut header, mut records, value) = (Vec::new(), Records::new(), vec![b'\n'; length]);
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
