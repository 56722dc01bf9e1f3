//! The tokens of a settings file. A string may be nearly the whole file, so a token is a place in the text and
//! never a copy.

use serde::de::IgnoredAny;

use crate::manifest::keys::Dialect;

/// All the white space that JSON has.
pub(super) const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

/// The length of `\uXXXX`.
const UNICODE_ESCAPE: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    OpenBrace,
    CloseBrace,
    OpenBracket,
    CloseBracket,
    Comma,
    Colon,
    String {
        characters: usize,
    },
    Number,
    Boolean,
    Null,
    /// A name without quotes, which only JSON5 has.
    Identifier,
    Comment,
}

/// Where the text is not JSON, and why.
pub(super) struct Mistake {
    pub offset: usize,
    pub cause: &'static str,
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    dialect: Dialect,
    /// Where the last token starts and ends.
    pub start: usize,
    pub end: usize,
}

impl<'a> Lexer<'a> {
    /// For a text that has been checked already, in whichever dialect.
    pub fn new(text: &'a str, from: usize) -> Self {
        Self { text, dialect: Dialect::Json5, start: from, end: from }
    }

    pub fn checking(text: &'a str, dialect: Dialect) -> Self {
        Self { text, dialect, start: 0, end: 0 }
    }

    /// The last token as it is spelled.
    pub fn spelling(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    /// The next token that is no comment. `None` at the end of the text.
    pub fn token(&mut self) -> Result<Option<Token>, Mistake> {
        loop {
            match self.token_or_comment()? {
                Some(Token::Comment) => {}
                token => return Ok(token),
            }
        }
    }

    pub fn token_or_comment(&mut self) -> Result<Option<Token>, Mistake> {
        let is_json5 = self.dialect == Dialect::Json5;
        let rest = self.text[self.end..].trim_start_matches(|next: char| {
            SPACES.contains(&next) || (is_json5 && (next.is_whitespace() || next == '\u{feff}'))
        });
        self.start = self.text.len() - rest.len();
        self.end = self.start;
        let (token, length) = match rest.as_bytes() {
            [] => return Ok(None),
            [b'{', ..] => (Token::OpenBrace, 1),
            [b'}', ..] => (Token::CloseBrace, 1),
            [b'[', ..] => (Token::OpenBracket, 1),
            [b']', ..] => (Token::CloseBracket, 1),
            [b',', ..] => (Token::Comma, 1),
            [b':', ..] => (Token::Colon, 1),
            [b'"', ..] => match self.string(rest.as_bytes()) {
                Err(mistake) if is_json5 => json5_string(rest).ok_or(mistake)?,
                outcome => outcome?,
            },
            [b'\'', ..] if is_json5 => json5_string(rest).ok_or(self.mistake(0, "this is no valid string"))?,
            [b'/', b'/', ..] => (Token::Comment, rest.find(['\n', '\r']).unwrap_or(rest.len())),
            [b'/', b'*', ..] => {
                let inside = rest["/*".len()..].find("*/").ok_or(self.mistake(0, "this comment never ends"))?;
                (Token::Comment, inside + "/**/".len())
            }
            _ => self.word(rest)?,
        };
        self.end += length;
        Ok(Some(token))
    }

    /// `at` counts from the start of the token.
    fn mistake(&self, at: usize, cause: &'static str) -> Mistake {
        Mistake { offset: self.start + at, cause }
    }

    /// The number, `true`, `false` or `null` at the start of `rest`, and its length.
    fn word(&self, rest: &str) -> Result<(Token, usize), Mistake> {
        let is_json5 = self.dialect == Dialect::Json5;
        let is_of_name = |next: char| next.is_alphanumeric() || matches!(next, '$' | '_');
        let is_inside = |next: char| {
            next.is_ascii_alphanumeric() || matches!(next, '+' | '-' | '.') || (is_json5 && is_of_name(next))
        };
        let word = &rest[..rest.len() - rest.trim_start_matches(is_inside).len()];
        let token = match word {
            "true" | "false" => Token::Boolean,
            "null" => Token::Null,
            _ if serde_json::from_str::<IgnoredAny>(word).is_ok() => Token::Number,
            _ if is_json5 && json5::from_str::<f64>(word).is_ok() => Token::Number,
            _ if is_json5 && word.starts_with(|first: char| !first.is_numeric()) && word.chars().all(is_of_name) => {
                Token::Identifier
            }
            _ if rest.starts_with(char::is_whitespace) => {
                return Err(self.mistake(0, "a kind of space that JSON does not have"));
            }
            _ => return Err(self.mistake(0, "this is no number, string in double quotes, `true`, `false` or `null`")),
        };
        Ok((token, word.len()))
    }

    /// The string at the start of `rest`, and its length.
    fn string(&self, rest: &[u8]) -> Result<(Token, usize), Mistake> {
        let mut characters = 0;
        let mut at = 1;
        loop {
            let length = match rest.get(at) {
                None => return Err(self.mistake(0, "this string never ends")),
                Some(b'"') => return Ok((Token::String { characters }, at + 1)),
                Some(b'\\') => escape_length(&rest[at..]).ok_or(self.mistake(at, "an invalid escape in a string"))?,
                Some(0..=0x1f) => return Err(self.mistake(at, "a line break or control character in a string")),
                // In UTF-8, the leading ones of a character's first byte count its bytes.
                Some(first) => first.leading_ones().max(1) as usize,
            };
            at += length;
            characters += 1;
        }
    }
}

/// As [`Lexer::string`], for one that is in single quotes or has an escape that only JSON5 knows.
fn json5_string(rest: &str) -> Option<(Token, usize)> {
    let bytes = rest.as_bytes();
    let mut at = 1;
    while *bytes.get(at)? != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    let decoded: String = json5::from_str(&rest[..=at]).ok()?;
    Some((Token::String { characters: decoded.chars().count() }, at + 1))
}

/// The length of the escape at the start of `text`, if it spells one character.
fn escape_length(text: &[u8]) -> Option<usize> {
    if b"\"\\/bfnrt".contains(text.get(1)?) {
        return Some(2);
    }
    let first = code_unit(text)?;
    if char::from_u32(first.into()).is_some() {
        return Some(UNICODE_ESCAPE);
    }
    // It is one half of a surrogate pair, so the other half has to follow.
    let second = code_unit(&text[UNICODE_ESCAPE..])?;
    match char::decode_utf16([first, second]).next() {
        Some(Ok(_)) => Some(2 * UNICODE_ESCAPE),
        _ => None,
    }
}

/// The value of the `\uXXXX` at the start of `text`.
fn code_unit(text: &[u8]) -> Option<u16> {
    let mut bytes = [0; 2];
    hex::decode_to_slice(text.get(..UNICODE_ESCAPE)?.strip_prefix(b"\\u")?, &mut bytes).ok()?;
    Some(u16::from_be_bytes(bytes))
}
