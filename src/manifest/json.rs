//! Settings files: JSON that may have comments and trailing commas, and nothing laxer.
//!
//! Values are handled as the text that spells them, so no number is ever rounded.

use std::path::Path;

use jsonc_parser::ast::{Object, ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseError;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions, parse_to_ast};

use super::input::Input;
use crate::error::{Error, ErrorKind, Result};

/// How many objects and arrays may lie inside one another.
pub(super) const MAX_NESTING: usize = 128;

const STRICT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A well-formed settings file.
pub(super) struct Settings<'a> {
    pub input: Input<'a>,
    pub root: Object<'a>,
}

/// A member, and the object that holds it.
pub(super) type Step<'s, 'a> = (&'s Object<'a>, &'s ObjectProp<'a>);

impl<'a> Settings<'a> {
    pub fn parse(bytes: &'a [u8], origin: &'a Path) -> Result<Self> {
        let input = Input::new(bytes, origin)?;
        check_tokens(input)?;
        let parsed = parse_to_ast(input.text, &CollectOptions::default(), &STRICT);
        match parsed.map_err(|error| malformed(input, &error))?.value {
            Some(Value::Object(root)) => Ok(Self { input, root }),
            Some(other) => Err(input.invalid(other.start(), "expected a JSON object")),
            None => Err(input.invalid(0, "expected a JSON object, but the file is empty")),
        }
    }

    /// The members that lead to a key, as far as they exist. A name that occurs twice on the way is an
    /// error, because programs differ in which of the two they read.
    pub fn trail(&self, names: &[&str]) -> Result<Vec<Step<'_, 'a>>> {
        let mut trail = Vec::new();
        let mut inside = Some(&self.root);
        for name in names {
            let Some(object) = inside else { break };
            let mut members = object.properties.iter().filter(|member| member.name.as_str() == *name);
            let Some(member) = members.next() else { break };
            if let Some(again) = members.next() {
                let error = self.input.invalid(again.start(), format!("the key `{name}` occurs twice"));
                return Err(error.with_hint("remove one of the two"));
            }
            trail.push((object, member));
            inside = member.value.as_object();
        }
        Ok(trail)
    }

    pub fn get(&self, names: &[&str]) -> Result<Option<&Value<'a>>> {
        Ok(self.trail(names)?.get(names.len().saturating_sub(1)).map(|(_, member)| &member.value))
    }

    /// A value as plain JSON on one line, with its strings and numbers spelled as they are in the file.
    pub fn compact(&self, value: &Value<'_>) -> String {
        let spelled = |start, end| &self.input.text[start..end];
        match value {
            Value::Object(object) => {
                let members = object.properties.iter().map(|member| {
                    format!("{}:{}", spelled(member.name.start(), member.name.end()), self.compact(&member.value))
                });
                format!("{{{}}}", Vec::from_iter(members).join(","))
            }
            Value::Array(array) => {
                format!("[{}]", Vec::from_iter(array.elements.iter().map(|element| self.compact(element))).join(","))
            }
            scalar => spelled(scalar.start(), scalar.end()).to_owned(),
        }
    }

    fn decode(&self, value: &Value<'_>) -> Result<serde_json::Value> {
        serde_json::from_str(&self.compact(value))
            .map_err(|_| self.input.invalid(value.start(), "this value is out of range"))
    }
}

fn malformed(input: Input<'_>, error: &ParseError) -> Error {
    input.invalid(error.range().start, format!("malformed JSON: {}", error.kind().to_string().to_lowercase()))
}

/// Bounds the depth before the parser recurses, and refuses the two things that it would let pass.
fn check_tokens(input: Input<'_>) -> Result<()> {
    let mut scanner = Scanner::new(input.text, &ScannerOptions::default());
    let (mut depth, mut end) = (0, 0);
    // The parser is stricter than this scanner, so it reports whatever stops the scan.
    while let Ok(token) = scanner.scan() {
        let start = scanner.token_start();
        if let Some(at) = input.text[end..start].find(|space| !matches!(space, ' ' | '\t' | '\r' | '\n')) {
            return Err(input.invalid(end + at, "malformed JSON: a kind of space that JSON does not have"));
        }
        end = scanner.token_end();
        match token {
            None => break,
            Some(Token::OpenBrace | Token::OpenBracket) if depth == MAX_NESTING => {
                let cause = format!("nested deeper than the limit of {MAX_NESTING} levels");
                return Err(input.error(ErrorKind::Limit, start, cause));
            }
            Some(Token::OpenBrace | Token::OpenBracket) => depth += 1,
            Some(Token::CloseBrace | Token::CloseBracket) => depth = depth.saturating_sub(1),
            Some(Token::String(_)) => {
                if let Some(at) = input.text[start..end].find(|character| character < ' ') {
                    return Err(
                        input.invalid(start + at, "malformed JSON: a line break or control character in a string")
                    );
                }
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// The value of a key in a settings file. A dot in `dotted` steps into an object.
pub(crate) fn json_key(bytes: &[u8], dotted: &str, origin: &Path) -> Result<Option<serde_json::Value>> {
    let settings = Settings::parse(bytes, origin)?;
    settings.get(&Vec::from_iter(dotted.split('.')))?.map(|value| settings.decode(value)).transpose()
}

/// As [`json_key`], but it also finds the spellings that .NET reads: any case, and `"A:B"` for a nested
/// key. Of several, the last counts.
pub(crate) fn json_setting(bytes: &[u8], dotted: &str, origin: &Path) -> Result<Option<serde_json::Value>> {
    fn find<'s, 'a>(object: &'s Object<'a>, wanted: &str) -> Option<&'s Value<'a>> {
        object.properties.iter().rev().find_map(|member| {
            match wanted.strip_prefix(&member.name.as_str().to_lowercase())? {
                "" => Some(&member.value),
                rest => find(member.value.as_object()?, rest.strip_prefix(':')?),
            }
        })
    }
    let settings = Settings::parse(bytes, origin)?;
    find(&settings.root, &dotted.to_lowercase().replace('.', ":")).map(|value| settings.decode(value)).transpose()
}
