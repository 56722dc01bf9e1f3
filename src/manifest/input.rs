//! Text that people write: its size limit, its encoding, and errors that point at a line and a column.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::path::Path;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{escape, escape_path, nearest};

/// The most bytes in a manifest, a config file, an exclude file or a file with accepted keys. Each is held in memory
/// as a whole, and no real one comes near this.
pub(crate) const MAX_TEXT: u64 = 16 << 20;

/// How many objects and arrays may lie inside one another in a settings file. It bounds the parser's recursion.
pub(super) const MAX_NESTING: usize = 128;

/// The byte-order mark, which some editors put at the start of a file.
pub(crate) const BOM: &str = "\u{feff}";

/// A file's text without its byte-order mark, and the name that errors give it.
#[derive(Clone, Copy)]
pub(super) struct TextInput<'a> {
    pub text: &'a str,
    pub origin: &'a Path,
}

impl<'a> TextInput<'a> {
    pub fn new(bytes: &'a [u8], origin: &'a Path) -> Result<Self> {
        if bytes.len() as u64 > MAX_TEXT {
            let message = format!("{} is larger than the limit of {} MiB", escape_path(origin), MAX_TEXT >> 20);
            return Err(Error::new(ErrorKind::Limit, message).with_path(origin));
        }
        let bytes = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
        let valid_start = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let input = Self { text: valid_start, origin };
        if input.text.len() < bytes.len() {
            return Err(input.invalid(input.text.len(), "this is not UTF-8 text").with_hint("save the file as UTF-8"));
        }
        Ok(input)
    }

    pub fn invalid(&self, offset: usize, cause: impl Display) -> Error {
        self.error(ErrorKind::Invalid, offset, cause)
    }

    pub fn error(&self, kind: ErrorKind, offset: usize, cause: impl Display) -> Error {
        Error::new(kind, format!("{}: {}", self.position(offset), escape(cause.to_string()))).with_path(self.origin)
    }

    /// "FILE:LINE:COLUMN". Columns count characters.
    fn position(&self, offset: usize) -> String {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        format!("{}:{line}:{column}", escape_path(self.origin))
    }
}

/// The text that TOML positions refer to. The parser would keep a CR inside a multi-line string.
pub(super) fn toml_text(bytes: &[u8], origin: &Path) -> Result<String> {
    Ok(TextInput::new(bytes, origin)?.text.replace("\r\n", "\n"))
}

/// Parses a TOML file. An error has its position and, for an unknown word, the nearest known one.
pub(crate) fn parse_toml<T: DeserializeOwned>(bytes: &[u8], origin: &Path) -> Result<T> {
    let input = TextInput { text: &toml_text(bytes, origin)?, origin };
    toml::from_str(input.text).map_err(|error| toml_error(input, &error))
}

/// The errors of the TOML parser and of serde have no kinds, so here their wording is all that there is to go by.
/// If it changes, the error is still reported, only less helpfully.
fn toml_error(input: TextInput<'_>, error: &toml::de::Error) -> Error {
    let offset = error.span().map_or(0, |span| span.start);
    let cause = error.message();
    if cause.starts_with("recursion limit") || cause.starts_with("cannot recurse") {
        return input.error(ErrorKind::Limit, offset, "nested deeper than the limit of 80 levels");
    }
    match nearest_known_word(cause) {
        Some(word) => input.invalid(offset, cause).with_hint(format!("did you mean `{word}`?")),
        None => input.invalid(offset, cause),
    }
}

/// Picks `keep` from serde's "unknown field `kepe`, expected one of `keep`, `skip`".
fn nearest_known_word(cause: &str) -> Option<&str> {
    let (unknown, expected) = cause.strip_prefix("unknown ")?.rsplit_once("`, expected ")?;
    let (_, misspelt) = unknown.split_once('`')?;
    let known_words = expected.split('`').skip(1).step_by(2);
    nearest(misspelt, known_words)
}

/// "FILE:LINE:COLUMN" of the value under these keys in a TOML file, or of the nearest table that is there.
/// In a list, it is that of the first string that `is_wrong`.
pub(crate) fn toml_position(bytes: &[u8], origin: &Path, keys: &[&str], is_wrong: &dyn Fn(&str) -> bool) -> String {
    let text = toml_text(bytes, origin).unwrap_or_default();
    let (table, _errors) = toml::de::DeTable::parse_recoverable(&text);
    let document = toml::de::DeValue::Table(table.into_inner());
    let mut value = &document;
    let mut offset = 0;
    for key in keys {
        let Some(inner) = value.get(*key) else { break };
        value = inner.get_ref();
        offset = inner.span().start;
    }
    if let Some(list) = value.as_array()
        && let Some(wrong) = list.iter().find(|item| item.get_ref().as_str().is_some_and(is_wrong))
    {
        offset = wrong.span().start;
    }
    TextInput { text: &text, origin }.position(offset)
}

/// Deserializes a string or a table and checks it. The check runs inside the deserializer, which
/// therefore reports a failure at this value and not at the list that holds it.
pub(super) fn checked<'de, D: Deserializer<'de>, Raw: Deserialize<'de>, T>(
    from: D,
    expected: &'static str,
    check: impl FnOnce(Raw) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct CheckingVisitor<F, Raw> {
        expected: &'static str,
        check: F,
        raw: PhantomData<Raw>,
    }

    impl<'de, Raw: Deserialize<'de>, T, F: FnOnce(Raw) -> Result<T, String>> Visitor<'de> for CheckingVisitor<F, Raw> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.expected)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            let raw = Raw::deserialize(StrDeserializer::<E>::new(text))?;
            (self.check)(raw).map_err(E::custom)
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            let raw = Raw::deserialize(MapAccessDeserializer::new(map))?;
            (self.check)(raw).map_err(de::Error::custom)
        }
    }

    from.deserialize_any(CheckingVisitor { expected, check, raw: PhantomData })
}

/// A value that TOML and JSON can both spell, to compare a setting with.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Scalar(pub Value);

impl Scalar {
    /// Numbers compare by value, so `1.0` is `1`.
    pub fn matches(&self, value: &Value) -> bool {
        self.0 == *value || ((self.0.is_f64() || value.is_f64()) && self.0.as_f64() == value.as_f64())
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct ScalarVisitor;

        impl Visitor<'_> for ScalarVisitor {
            type Value = Value;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string, a finite number, true or false")
            }

            fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
                Ok(value.into())
            }

            fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
                Ok(value.into())
            }

            fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
                i64::try_from(value).map(Value::from).map_err(E::custom)
            }

            fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
                if value.is_finite() {
                    Ok(value.into())
                } else {
                    Err(E::invalid_value(de::Unexpected::Float(value), &self))
                }
            }

            fn visit_str<E>(self, value: &str) -> Result<Value, E> {
                Ok(value.into())
            }
        }

        from.deserialize_any(ScalarVisitor).map(Self)
    }
}

/// For `skip_serializing_if`.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
