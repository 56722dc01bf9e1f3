//! The syntax of settings files: JSON that may have comments and trailing commas, and nothing laxer.
//!
//! A file is checked in one pass that builds no tree, so memory does not depend on how many values it has.

use std::borrow::Cow;

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

use super::input::Input;
use crate::error::{Error, ErrorKind, Result};

/// How many objects and arrays may lie inside one another.
pub(super) const MAX_NESTING: usize = 128;

/// All the white space that JSON has.
pub(super) const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

const STRICT: ScannerOptions = ScannerOptions {
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Where a value is in the text, and as much about it as constraints and edits need.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub start: usize,
    pub end: usize,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Object(Object),
    Array { elements: usize },
    String { characters: usize },
    Number,
    Boolean,
    Null,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Object {
    pub start: usize,
    pub end: usize,
    pub members: usize,
    pub first_start: Option<usize>,
    pub last_start: Option<usize>,
    pub last_end: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub start: usize,
    pub name_end: usize,
    pub value: Value,
    /// Where the member before it ends.
    pub previous_end: Option<usize>,
}

impl Value {
    pub fn as_object(&self) -> Option<&Object> {
        if let Shape::Object(object) = &self.shape { Some(object) } else { None }
    }
}

/// Is given a member, after the names that lead from the root to it, its own included.
pub(super) type Visit<'v> = dyn FnMut(&[Cow<'_, str>], Member) + 'v;

/// Checks that the text is one object. Each member that is in no array is visited, in the order in which they end.
pub(super) fn parse(input: Input<'_>, visit: &mut Visit<'_>) -> Result<Object> {
    let scanner = Scanner::new(input.text, &STRICT);
    let mut parser = Parser { input, scanner, visit, names: Vec::new(), arrays: 0 };
    let Some(first) = parser.token()? else {
        return Err(input.invalid(0, "expected a JSON object, but the file is empty"));
    };
    let root = parser.value(first)?;
    if parser.token()?.is_some() {
        return Err(parser.unexpected("the end of the file"));
    }
    root.as_object().copied().ok_or_else(|| input.invalid(root.start, "expected a JSON object"))
}

/// The tokens of a well-formed value as they are spelled, without its comments and trailing commas.
pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut scanner = Scanner::new(text, &STRICT);
    let spelled = std::iter::from_fn(move || {
        scanner.scan().ok()??;
        Some(&text[scanner.token_start()..scanner.token_end()])
    });
    let mut spelled = spelled.filter(|token| !token.starts_with('/')).peekable();
    std::iter::from_fn(move || {
        let token = spelled.next()?;
        let is_trailing = token == "," && matches!(spelled.peek(), Some(&"]" | &"}"));
        if is_trailing { spelled.next() } else { Some(token) }
    })
}

struct Parser<'a, 'p, 'v> {
    input: Input<'a>,
    scanner: Scanner<'a>,
    visit: &'p mut Visit<'v>,
    /// The names of the members, and the number of arrays, that the scanner is inside of.
    names: Vec<Cow<'a, str>>,
    arrays: usize,
}

impl<'a> Parser<'a, '_, '_> {
    fn malformed(&self, offset: usize, cause: &str) -> Error {
        self.input.invalid(offset, format!("malformed JSON: {cause}"))
    }

    fn unexpected(&self, expected: &str) -> Error {
        self.malformed(self.scanner.token_start(), &format!("expected {expected}"))
    }

    /// The next token that is no comment. This refuses the two things that the scanner lets pass.
    fn token(&mut self) -> Result<Option<Token<'a>>> {
        loop {
            let previous_end = self.scanner.token_end();
            let scanned = self.scanner.scan();
            let token = scanned
                .map_err(|error| self.malformed(error.range().start, &error.kind().to_string().to_lowercase()))?;
            let (start, end) = (self.scanner.token_start(), self.scanner.token_end());
            if let Some(at) = self.input.text[previous_end..start].find(|space| !SPACES.contains(&space)) {
                return Err(self.malformed(previous_end + at, "a kind of space that JSON does not have"));
            }
            if matches!(token, Some(Token::String(_)))
                && let Some(at) = self.input.text[start..end].bytes().position(|byte| byte < b' ')
            {
                return Err(self.malformed(start + at, "a line break or control character in a string"));
            }
            if !matches!(token, Some(Token::CommentLine(_) | Token::CommentBlock(_))) {
                return Ok(token);
            }
        }
    }

    fn required_token(&mut self) -> Result<Token<'a>> {
        self.token()?.ok_or_else(|| self.malformed(self.input.text.len(), "the file ends too early"))
    }

    /// The value that starts with the token just scanned.
    fn value(&mut self, first: Token<'a>) -> Result<Value> {
        let start = self.scanner.token_start();
        let shape = match first {
            Token::OpenBrace | Token::OpenBracket if self.names.len() + self.arrays == MAX_NESTING => {
                let cause = format!("nested deeper than the limit of {MAX_NESTING} levels");
                return Err(self.input.error(ErrorKind::Limit, start, cause));
            }
            Token::OpenBrace => Shape::Object(self.object()?),
            Token::OpenBracket => Shape::Array { elements: self.array()? },
            Token::String(text) => Shape::String { characters: text.chars().count() },
            Token::Number(_) => Shape::Number,
            Token::Boolean(_) => Shape::Boolean,
            Token::Null => Shape::Null,
            _ => return Err(self.unexpected("a value")),
        };
        Ok(Value { start, end: self.scanner.token_end(), shape })
    }

    fn object(&mut self) -> Result<Object> {
        let mut object = Object { start: self.scanner.token_start(), ..Object::default() };
        let mut token = self.required_token()?;
        while token != Token::CloseBrace {
            let Token::String(name) = token else { return Err(self.unexpected("a name in double quotes")) };
            let (start, name_end) = (self.scanner.token_start(), self.scanner.token_end());
            if self.required_token()? != Token::Colon {
                return Err(self.unexpected("a colon"));
            }
            self.names.push(name);
            let first = self.required_token()?;
            let value = self.value(first)?;
            if self.arrays == 0 {
                (self.visit)(&self.names, Member { start, name_end, value, previous_end: object.last_end });
            }
            self.names.pop();
            object.members += 1;
            object.first_start.get_or_insert(start);
            object.last_start = Some(start);
            object.last_end = Some(value.end);
            token = self.after_item(&Token::CloseBrace)?;
        }
        object.end = self.scanner.token_end();
        Ok(object)
    }

    /// Returns the number of elements.
    fn array(&mut self) -> Result<usize> {
        let mut elements = 0;
        self.arrays += 1;
        let mut token = self.required_token()?;
        while token != Token::CloseBracket {
            self.value(token)?;
            elements += 1;
            token = self.after_item(&Token::CloseBracket)?;
        }
        self.arrays -= 1;
        Ok(elements)
    }

    /// Passes over the comma after a member or an element, which only the last may lack.
    fn after_item(&mut self, close: &Token<'_>) -> Result<Token<'a>> {
        let item_end = self.scanner.token_end();
        match self.required_token()? {
            Token::Comma => self.required_token(),
            token if token == *close => Ok(token),
            _ => Err(self.malformed(item_end, "expected a comma")),
        }
    }
}
