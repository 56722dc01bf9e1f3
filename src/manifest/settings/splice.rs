//! Edits to one key of a settings file that leave every other byte as it is.
//!
//! `remove` is the exact inverse of adding a key with `set`, whatever the file's layout.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use super::json::SettingsFile;
use super::lexer::{Lexer, Token};
use super::syntax::{Object, ObjectMember};
use crate::base::error::Result;

const BLANKS: [char; 2] = [' ', '\t'];

/// The indentation of one level in a file that shows none of its own.
const DEFAULT_INDENT: &str = "  ";

/// The most splices that one key takes. Adding a key on a line of its own takes that many.
pub(in crate::manifest) const MAX_SPLICES: usize = 4;

/// A range of the text, and what takes its place. Those for one key are listed from the end of the text to its
/// start, so that none moves the next.
pub(in crate::manifest) struct Splice<'v> {
    pub range: Range<usize>,
    pub with: Cow<'v, str>,
}

impl<'v> Splice<'v> {
    fn insert(at: usize, text: impl Into<Cow<'v, str>>) -> Self {
        Self { range: at..at, with: text.into() }
    }
}

/// Sets the key to `value`. Missing parents are added; no other value is replaced.
pub(in crate::manifest) fn set<'v>(
    settings: &SettingsFile<'_>,
    names: &[&str],
    value: &'v str,
) -> Result<Vec<Splice<'v>>> {
    let text = settings.input.text;
    let trail = settings.trail(names)?;
    let object = match trail.last() {
        None => &settings.root,
        Some((_, member)) if trail.len() == names.len() => {
            return Ok(vec![Splice { range: member.value.start..member.value.end, with: value.into() }]);
        }
        Some((_, member)) => member.value.as_object().ok_or_else(|| {
            let cause =
                format!("cannot set `{}`, because `{}` is not an object", names.join("."), names[trail.len() - 1]);
            settings.input.invalid(member.start, cause).with_hint("remove that key, or make it an object")
        })?,
    };
    let unit = settings.root.first_start.and_then(|first| indent(text, first)).unwrap_or(DEFAULT_INDENT);
    Ok(append(text, object, &names[trail.len()..], value, unit))
}

/// Adds a member at the end of `object`, in the object's own style. `names` lead from there to `value`, and `unit` is
/// the indentation of one level. The value is a splice of its own, since it may be too large to copy.
fn append<'v>(text: &str, object: &Object, names: &[&str], value: &'v str, unit: &str) -> Vec<Splice<'v>> {
    // `end` is where the object's content ends so far. If that has a trailing comma, so will the new member.
    let mut end = object.start + 1;
    let mut comma_before = "";
    let mut trailing_comma = "";
    if let Some(last_end) = object.last_end {
        if let Some(comma) = comma_after(text, last_end) {
            end = comma + 1;
            trailing_comma = ",";
        } else {
            end = last_end;
            comma_before = ",";
        }
    }

    // The new member gets a line of its own only if a line ends before the object does.
    let Some(line) = next_line(text, end) else {
        let (open, close) = around_value(names, "", "");
        let space = if object.last_end.is_some() { " " } else { "" };
        return vec![
            Splice::insert(end, close + trailing_comma),
            Splice::insert(end, value),
            Splice::insert(end, [comma_before, space, &open].concat()),
        ];
    };
    let newline = if text[..line].ends_with("\r\n") { "\r\n" } else { "\n" };
    // It is indented like the last member, or else one level more than the closing brace.
    let margin = match object.last_start.and_then(|last| indent(text, last)) {
        Some(margin) => margin.to_owned(),
        None => [indent(text, object.end - 1).unwrap_or_default(), unit].concat(),
    };
    let (open, close) = around_value(names, &[newline, &margin].concat(), unit);
    vec![
        Splice::insert(line, close + trailing_comma + newline),
        Splice::insert(line, value),
        Splice::insert(line, margin + &open),
        Splice::insert(end, comma_before),
    ]
}

/// What stands before and after the value in `"a": {"b": value}`. `line_break` starts a line at the member's own
/// indentation, and is empty if all is to stay on one line.
fn around_value(names: &[&str], line_break: &str, unit: &str) -> (String, String) {
    let Some((name, inner)) = names.split_first() else { return (String::new(), String::new()) };
    let quoted = serde_json::Value::from(*name);
    if inner.is_empty() {
        return (format!("{quoted}: "), String::new());
    }
    let deeper = [line_break, unit].concat();
    let (open, close) = around_value(inner, &deeper, unit);
    (format!("{quoted}: {{{deeper}{open}"), format!("{close}{line_break}}}"))
}

/// Removes the key. A parent that this leaves with neither members nor comments goes
/// too, except for the first `kept_parents` of them.
pub(in crate::manifest) fn remove(
    settings: &SettingsFile<'_>,
    names: &[&str],
    kept_parents: usize,
) -> Result<Vec<Splice<'static>>> {
    let text = settings.input.text;
    let mut trail = settings.trail(names)?;
    if trail.len() < names.len() {
        return Ok(Vec::new());
    }
    let Some((mut object, mut member)) = trail.pop() else { return Ok(Vec::new()) };
    for &(outer, parent) in trail.iter().skip(kept_parents).rev() {
        // If the member is the only one, there is no string around it, so a slash can only be part of a comment.
        let before = &text[parent.name_end..member.start];
        let after = &text[member.value.end..parent.value.end];
        if object.members > 1 || before.contains('/') || after.contains('/') {
            break;
        }
        object = outer;
        member = parent;
    }
    Ok(cut(text, member))
}

/// Takes out a member with one comma, and with the blanks or the line that adding it would have brought.
fn cut(text: &str, member: &ObjectMember) -> Vec<Splice<'static>> {
    let own_comma = comma_after(text, member.value.end);
    let mut ranges = vec![range_with_blanks(text, member, own_comma)];
    // A last member has no comma of its own, so the one before it goes.
    let comma = match (own_comma, member.previous_end) {
        (None, Some(previous_end)) => comma_after(text, previous_end),
        _ => own_comma,
    };
    if let Some(comma) = comma
        && !ranges[0].contains(&comma)
    {
        ranges.push(comma..comma + 1);
    }
    ranges.sort_by_key(|range| Reverse(range.start));
    ranges.into_iter().map(|range| Splice { range, with: "".into() }).collect()
}

/// The member's text, with the white space that belongs to it.
fn range_with_blanks(text: &str, member: &ObjectMember, own_comma: Option<usize>) -> Range<usize> {
    let start = member.start;
    let end = member.value.end;
    let starts_line = indent(text, start).is_some();
    let blanks_start = text[..start].trim_end_matches(BLANKS).len();
    // `next` is what follows the member, its comma, and the blanks around that comma.
    let mut next = skip_blanks(text, end);
    if own_comma == Some(next) {
        next = skip_blanks(text, next + 1);
    }
    let newline = ["\r\n", "\n"].into_iter().find(|newline| text[next..].starts_with(newline));

    if starts_line && let Some(newline) = newline {
        // It has its lines to itself, and they go with it.
        blanks_start..next + newline.len()
    } else if !starts_line && blanks_start < start {
        // Blanks separate it from something earlier on its line.
        blanks_start..end
    } else if own_comma.is_some() {
        // The next member moves up to where this one began.
        start..next
    } else {
        start..end
    }
}

fn skip_blanks(text: &str, from: usize) -> usize {
    text.len() - text[from..].trim_start_matches(BLANKS).len()
}

/// The blanks before `at`, if nothing else precedes it on its line.
fn indent(text: &str, at: usize) -> Option<&str> {
    let before = text[..at].trim_end_matches(BLANKS);
    if before.ends_with('\n') { Some(&text[before.len()..at]) } else { None }
}

/// The position of the next token, passing over comments, if it is a comma.
fn comma_after(text: &str, from: usize) -> Option<usize> {
    let mut lexer = Lexer::new(text, from);
    match lexer.token() {
        Ok(Some(Token::Comma)) => Some(lexer.start),
        _ => None,
    }
}

/// Where the first line starts that begins outside a comment and before the next token.
fn next_line(text: &str, from: usize) -> Option<usize> {
    let mut lexer = Lexer::new(text, from);
    loop {
        let space_start = lexer.end;
        let Ok(Some(token)) = lexer.token_or_comment() else { return None };
        if let Some(at) = text[space_start..lexer.start].find('\n') {
            return Some(space_start + at + 1);
        }
        if token != Token::Comment {
            return None;
        }
    }
}
