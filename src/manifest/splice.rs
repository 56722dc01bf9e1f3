//! Edits to one key of a settings file that leave every other byte as it is.
//!
//! `remove` is the exact inverse of adding a key with `set`, whatever the file's layout.

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

use super::json::Settings;
use super::syntax::{Member, Object};
use crate::error::Result;

const BLANKS: [char; 2] = [' ', '\t'];

/// The file's text with the key set to `value`. Missing parents are added; no other value is replaced.
pub(super) fn set(settings: &Settings<'_>, names: &[&str], value: &str) -> Result<String> {
    let text = settings.input.text;
    let trail = settings.trail(names)?;
    let object = match trail.last() {
        None => &settings.root,
        Some((_, member)) if trail.len() == names.len() => {
            return Ok([&text[..member.value.start], value, &text[member.value.end..]].concat());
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
fn append(text: &str, object: &Object, names: &[&str], value: &str, unit: &str) -> String {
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
        return [&text[..end], before, space, &open, value, &close, after, &text[end..]].concat();
    };
    let newline = if text[..line].ends_with("\r\n") { "\r\n" } else { "\n" };
    let margin = match object.last_start.and_then(|last| indent(text, last)) {
        Some(margin) => margin.to_owned(),
        None => [indent(text, object.end - 1).unwrap_or_default(), unit].concat(),
    };
    let (open, close) = around_value(names, &[newline, &margin].concat(), unit);
    [&text[..end], before, &text[end..line], &margin, &open, value, &close, after, newline, &text[line..]].concat()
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

/// The file's text without the key. A parent that this leaves with neither members nor comments goes
/// too, except for the first `kept_parents` of them.
pub(super) fn remove(settings: &Settings<'_>, names: &[&str], kept_parents: usize) -> Result<String> {
    let text = settings.input.text;
    let mut trail = settings.trail(names)?;
    let Some((mut object, mut member)) = trail.pop().filter(|_| trail.len() + 1 == names.len()) else {
        return Ok(text.to_owned());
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

fn cut(text: &str, member: &Member) -> String {
    let (mut head, mut tail) = (text[..member.start].to_owned(), text[member.value.end..].to_owned());
    let starts_line = indent(text, member.start).is_some();
    let own_comma = comma_after(text, member.value.end);
    let margin = head.len() - head.trim_end_matches(BLANKS).len();
    if let Some(comma) = own_comma {
        tail.remove(comma - member.value.end);
    } else if let Some(comma) = member.previous_end.and_then(|previous| comma_after(text, previous)) {
        head.remove(comma);
    }
    let (bare_head, bare_tail) = (&head[..head.len() - margin], tail.trim_start_matches(BLANKS));
    match bare_tail.strip_prefix("\r\n").or_else(|| bare_tail.strip_prefix('\n')) {
        Some(next_line) if starts_line => [bare_head, next_line].concat(),
        _ if margin > 0 && !starts_line => [bare_head, &tail].concat(),
        _ if own_comma.is_some() => [&head, bare_tail].concat(),
        _ => head + &tail,
    }
}

/// The blanks before `at`, if nothing else precedes it on its line.
fn indent(text: &str, at: usize) -> Option<&str> {
    let before = text[..at].trim_end_matches(BLANKS);
    before.ends_with('\n').then(|| &text[before.len()..at])
}

/// The position of the next token, passing over comments, if it is a comma.
fn comma_after(text: &str, from: usize) -> Option<usize> {
    let mut scanner = Scanner::new(&text[from..], &ScannerOptions::default());
    loop {
        match scanner.scan().ok()?? {
            Token::CommentLine(_) | Token::CommentBlock(_) => {}
            token => return (token == Token::Comma).then(|| from + scanner.token_start()),
        }
    }
}

/// Where the first line starts that begins outside a comment and before the next token.
fn next_line(text: &str, from: usize) -> Option<usize> {
    let rest = &text[from..];
    let mut scanner = Scanner::new(rest, &ScannerOptions::default());
    loop {
        let gap = scanner.token_end();
        let token = scanner.scan().ok()??;
        if let Some(at) = rest[gap..scanner.token_start()].find('\n') {
            return Some(from + gap + at + 1);
        }
        if !matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)) {
            return None;
        }
    }
}
