//! Edits to one key of a settings file that leave every other byte as it is.
//!
//! `remove` is the exact inverse of adding a key with `set`, whatever the file's layout.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use super::json::Settings;
use super::lexer::{Lexer, Token};
use super::syntax::{Member, Object};
use crate::base::error::Result;

const BLANKS: [char; 2] = [' ', '\t'];

/// The most splices that one key takes.
pub(super) const MAX_SPLICES: usize = 4;

/// A range of the text, and what takes its place. Those for one key are listed from the end of the text to its
/// start, so that none moves the next.
pub(super) struct Splice<'v> {
    pub range: Range<usize>,
    pub with: Cow<'v, str>,
}

impl<'v> Splice<'v> {
    fn insert(at: usize, text: impl Into<Cow<'v, str>>) -> Self {
        Self { range: at..at, with: text.into() }
    }
}

/// Sets the key to `value`. Missing parents are added; no other value is replaced.
pub(super) fn set<'v>(settings: &Settings<'_>, names: &[&str], value: &'v str) -> Result<Vec<Splice<'v>>> {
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
    let unit = settings.root.first_start.and_then(|first| indent(text, first)).unwrap_or("  ");
    Ok(append(text, object, &names[trail.len()..], value, unit))
}

/// The new member gets a line of its own if a line ends before the object does.
fn append<'v>(text: &str, object: &Object, names: &[&str], value: &'v str, unit: &str) -> Vec<Splice<'v>> {
    let last = object.last_end;
    let trailing_comma = last.and_then(|last| comma_after(text, last));
    let end = trailing_comma.map(|comma| comma + 1).or(last).unwrap_or(object.start + 1);
    let (before, after) = match (last, trailing_comma) {
        (Some(_), None) => (",", ""),
        (Some(_), Some(_)) => ("", ","),
        (None, _) => ("", ""),
    };
    let Some(line) = next_line(text, end) else {
        let (open, close) = around_value(names, "", "");
        let space = if last.is_some() { " " } else { "" };
        return vec![
            Splice::insert(end, close + after),
            Splice::insert(end, value),
            Splice::insert(end, [before, space, &open].concat()),
        ];
    };
    let newline = if text[..line].ends_with("\r\n") { "\r\n" } else { "\n" };
    let margin = match object.last_start.and_then(|last| indent(text, last)) {
        Some(margin) => margin.to_owned(),
        None => [indent(text, object.end - 1).unwrap_or_default(), unit].concat(),
    };
    let (open, close) = around_value(names, &[newline, &margin].concat(), unit);
    vec![
        Splice::insert(line, close + after + newline),
        Splice::insert(line, value),
        Splice::insert(line, margin + &open),
        Splice::insert(end, before),
    ]
}

/// What stands before and after the value in `"a": {"b": value}`. `fresh_line` starts a line at the member's own
/// indentation.
fn around_value(names: &[&str], fresh_line: &str, unit: &str) -> (String, String) {
    let Some((name, inner)) = names.split_first() else { return (String::new(), String::new()) };
    let quoted = serde_json::Value::from(*name);
    if inner.is_empty() {
        return (format!("{quoted}: "), String::new());
    }
    let deeper = [fresh_line, unit].concat();
    let (open, close) = around_value(inner, &deeper, unit);
    (format!("{quoted}: {{{deeper}{open}"), format!("{close}{fresh_line}}}"))
}

/// Removes the key. A parent that this leaves with neither members nor comments goes
/// too, except for the first `kept_parents` of them.
pub(super) fn remove(settings: &Settings<'_>, names: &[&str], kept_parents: usize) -> Result<Vec<Splice<'static>>> {
    let text = settings.input.text;
    let mut trail = settings.trail(names)?;
    let Some((mut object, mut member)) = trail.pop().filter(|_| trail.len() + 1 == names.len()) else {
        return Ok(Vec::new());
    };
    for &(outer, parent) in trail.iter().skip(kept_parents).rev() {
        let around = [&text[parent.name_end..member.start], &text[member.value.end..parent.value.end]];
        if object.members > 1 || around.iter().any(|rest| rest.contains('/')) {
            break;
        }
        (object, member) = (outer, parent);
    }
    Ok(cut(text, member))
}

/// Takes out a member with one comma, and with the blanks or the line that adding it would have brought.
fn cut(text: &str, member: &Member) -> Vec<Splice<'static>> {
    let (start, end) = (member.start, member.value.end);
    let past_blanks = |at: usize| text.len() - text[at..].trim_start_matches(BLANKS).len();
    let starts_line = indent(text, start).is_some();
    let margin_start = text[..start].trim_end_matches(BLANKS).len();
    let own_comma = comma_after(text, end);
    let mut next = past_blanks(end);
    if own_comma == Some(next) {
        next = past_blanks(next + 1);
    }
    let range = match ["\r\n", "\n"].into_iter().find(|newline| text[next..].starts_with(newline)) {
        Some(newline) if starts_line => margin_start..next + newline.len(),
        _ if margin_start < start && !starts_line => margin_start..end,
        _ if own_comma.is_some() => start..next,
        _ => start..end,
    };
    let mut ranges = vec![range.clone()];
    if let Some(comma) = own_comma.or_else(|| comma_after(text, member.previous_end?))
        && !range.contains(&comma)
    {
        ranges.push(comma..comma + 1);
    }
    ranges.sort_by_key(|range| Reverse(range.start));
    ranges.into_iter().map(|range| Splice { range, with: "".into() }).collect()
}

/// The blanks before `at`, if nothing else precedes it on its line.
fn indent(text: &str, at: usize) -> Option<&str> {
    let before = text[..at].trim_end_matches(BLANKS);
    before.ends_with('\n').then(|| &text[before.len()..at])
}

/// The position of the next token, passing over comments, if it is a comma.
fn comma_after(text: &str, from: usize) -> Option<usize> {
    let mut lexer = Lexer::new(text, from);
    (lexer.token().ok()?? == Token::Comma).then_some(lexer.start)
}

/// Where the first line starts that begins outside a comment and before the next token.
fn next_line(text: &str, from: usize) -> Option<usize> {
    let mut lexer = Lexer::new(text, from);
    loop {
        let gap = lexer.end;
        let token = lexer.token_or_comment().ok()??;
        if let Some(at) = text[gap..lexer.start].find('\n') {
            return Some(gap + at + 1);
        }
        if token != Token::Comment {
            return None;
        }
    }
}
