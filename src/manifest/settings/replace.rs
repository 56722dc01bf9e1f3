//! Replacing the paths and offsets that a rule names in one JSON document. Every other byte stays as it is.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use super::json::{compact, input_of};
use super::lexer::{Lexer, Token};
use super::syntax::{self, ObjectMember, Shape};
use crate::base::error::Result;
use crate::manifest::keys::Dialect;
use crate::manifest::pattern::KeyName;
use crate::manifest::relocate::JsonRule;

/// Gives what is to stand in place of a path, if anything.
type NewPath<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Gives the new value of an offset into the file with this id.
type NewOffset<'a> = &'a mut dyn FnMut(&str, u64) -> Result<u64>;

/// `None` if nothing changes, and if the bytes are no JSON object, such as a line that a crash has cut short.
pub(crate) fn replace_in_json(
    bytes: &[u8],
    rule: &JsonRule,
    new_path: NewPath<'_>,
    new_offset: NewOffset<'_>,
) -> Result<Option<Vec<u8>>> {
    let Ok(input) = input_of(bytes, Path::new("")) else { return Ok(None) };
    let text = input.text;
    let mut strings = Vec::new();
    let mut offsets = vec![(None, None); rule.offsets.len()];
    let parsed = syntax::parse(input, Dialect::Json5, &mut |names, member| {
        strings.extend(strings_with_paths(text, rule, names, &member));
        for (offset, (at, id)) in rule.offsets.iter().zip(&mut offsets) {
            if offset.at.matches(names) {
                *at = Some(member.value.start..member.value.end);
            } else if offset.id.matches(names) {
                *id = decode(&text[member.value.start..member.value.end]);
            }
        }
    });
    if parsed.is_err() {
        return Ok(None);
    }

    let mut replacements: Vec<(Range<usize>, String)> = Vec::new();
    for range in strings {
        if let Some(new) = decode(&text[range.clone()]).and_then(|old| new_path(&old)) {
            replacements.push((range, serde_json::Value::from(new).to_string()));
        }
    }
    for offset in offsets {
        if let (Some(range), Some(id)) = offset
            && let Ok(old) = text[range.clone()].parse()
        {
            replacements.push((range, new_offset(&id, old)?.to_string()));
        }
    }
    if replacements.is_empty() {
        return Ok(None);
    }
    replacements.sort_by_key(|(range, _)| range.start);
    // What precedes the text is its byte-order mark.
    let mut replaced = bytes[..bytes.len() - text.len()].to_vec();
    let mut copied = 0;
    for (range, new) in replacements {
        replaced.extend_from_slice(&text.as_bytes()[copied..range.start]);
        replaced.extend_from_slice(new.as_bytes());
        copied = range.end;
    }
    replaced.extend_from_slice(&text.as_bytes()[copied..]);
    Ok(Some(replaced))
}

/// Where the strings of this member are that the rule takes for paths.
fn strings_with_paths(text: &str, rule: &JsonRule, names: &[Cow<'_, str>], member: &ObjectMember) -> Vec<Range<usize>> {
    let is_among = |keys: &[KeyName], names| keys.iter().any(|key| key.matches(names));
    let mut ranges = Vec::new();
    if is_among(&rule.names_in, &names[..names.len() - 1]) {
        ranges.push(member.start..member.name_end);
    }
    if is_among(&rule.fields, names) && matches!(member.value.shape, Shape::String { .. } | Shape::Array { .. }) {
        let mut lexer = Lexer::new(&text[..member.value.end], member.value.start);
        while let Ok(Some(token)) = lexer.token() {
            if matches!(token, Token::String { .. }) {
                ranges.push(lexer.start..lexer.end);
            }
        }
    }
    ranges
}

fn decode(spelling: &str) -> Option<String> {
    serde_json::from_str(&compact(spelling)).ok()
}
