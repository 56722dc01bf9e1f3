//! The syntax of settings files: JSON that may have comments and trailing commas, or else JSON5.
//!
//! A file is checked in one pass that builds no tree, so memory does not depend on how many values it has.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::lexer::{Lexer, Token};
use crate::base::error::{Error, ErrorKind, Result};
use crate::manifest::input::{MAX_NESTING, TextInput};
use crate::manifest::keys::Dialect;

/// Where a value is in the text, and as much about it as constraints and edits need.
#[derive(Clone, Copy)]
pub(in crate::manifest) struct Value {
    pub start: usize,
    pub end: usize,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub(in crate::manifest) enum Shape {
    Object(Object),
    Array { elements: usize },
    String { characters: usize },
    Number,
    Boolean,
    Null,
}

#[derive(Clone, Copy, Default)]
pub(in crate::manifest) struct Object {
    pub start: usize,
    pub end: usize,
    pub members: usize,
    /// Where its first member starts, and where its last one starts and ends.
    pub first_start: Option<usize>,
    pub last_start: Option<usize>,
    pub last_end: Option<usize>,
}

/// A name and its value in an object. All positions are offsets of bytes in the text.
#[derive(Clone, Copy)]
pub(in crate::manifest) struct ObjectMember {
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

/// A function that is called with the names that lead from the root to a member, its own included, and that member.
pub(super) type Visit<'v> = dyn FnMut(&[Cow<'_, str>], ObjectMember) + 'v;

/// Checks that the text is one object. Each member that is in no array is visited, in the order in which they end.
pub(super) fn parse(input: TextInput<'_>, dialect: Dialect, visit: &mut Visit<'_>) -> Result<Object> {
    let lexer = Lexer::checking(input.text, dialect);
    let mut parser = Parser { input, dialect, lexer, visit, names: Vec::new(), arrays: 0 };
    let Some(first) = parser.token()? else {
        return Err(input.invalid(0, "expected a JSON object, but the file is empty"));
    };
    let root = parser.value(first)?;
    if parser.token()?.is_some() {
        return Err(parser.unexpected("the end of the file"));
    }
    root.as_object().copied().ok_or_else(|| input.invalid(root.start, "expected a JSON object"))
}

/// The tokens of a well-formed value as plain JSON spells them, without its comments and trailing commas. A number
/// that is not finite becomes `null`.
pub(in crate::manifest) fn tokens(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let mut spellings = Spellings(Lexer::new(text, 0)).peekable();
    std::iter::from_fn(move || {
        let mut token = spellings.next()?;
        if token == "," && matches!(spellings.peek(), Some(&"]" | &"}")) {
            token = spellings.next()?;
        }
        Some(as_plain_json(token, spellings.peek() == Some(&":")))
    })
}

fn as_plain_json(token: &str, is_name: bool) -> Cow<'_, str> {
    if is_name && !token.starts_with(['"', '\'']) {
        return serde_json::Value::from(token).to_string().into();
    }
    if matches!(token, "{" | "}" | "[" | "]" | "," | ":") || serde_json::from_str::<IgnoredAny>(token).is_ok() {
        return token.into();
    }
    json5::from_str::<serde_json::Value>(token).unwrap_or_default().to_string().into()
}

/// Each token of a well-formed text as it is spelled, without the comments.
struct Spellings<'a>(Lexer<'a>);

impl<'a> Iterator for Spellings<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        match self.0.token() {
            Ok(Some(_)) => Some(self.0.spelling()),
            Ok(None) | Err(_) => None,
        }
    }
}

struct Parser<'a, 'p, 'v> {
    input: TextInput<'a>,
    dialect: Dialect,
    lexer: Lexer<'a>,
    visit: &'p mut Visit<'v>,
    /// The names of the members that the lexer is inside of, outermost first.
    names: Vec<Cow<'a, str>>,
    /// How many arrays it is inside of.
    arrays: usize,
}

impl<'a> Parser<'a, '_, '_> {
    fn malformed(&self, offset: usize, cause: &str) -> Error {
        self.input.invalid(offset, format!("malformed JSON: {cause}"))
    }

    fn unexpected(&self, expected: &str) -> Error {
        self.malformed(self.lexer.start, &format!("expected {expected}"))
    }

    fn token(&mut self) -> Result<Option<Token>> {
        self.lexer.token().map_err(|mistake| self.malformed(mistake.offset, mistake.cause))
    }

    fn required_token(&mut self) -> Result<Token> {
        self.token()?.ok_or_else(|| self.malformed(self.input.text.len(), "the file ends too early"))
    }

    /// The value that starts with the token just read.
    fn value(&mut self, first: Token) -> Result<Value> {
        let start = self.lexer.start;
        let shape = match first {
            Token::OpenBrace | Token::OpenBracket if self.names.len() + self.arrays == MAX_NESTING => {
                let cause = format!("nested deeper than the limit of {MAX_NESTING} levels");
                return Err(self.input.error(ErrorKind::Limit, start, cause));
            }
            Token::OpenBrace => Shape::Object(self.object()?),
            Token::OpenBracket => Shape::Array { elements: self.array()? },
            Token::String { characters } => Shape::String { characters },
            Token::Number => Shape::Number,
            Token::Boolean => Shape::Boolean,
            Token::Null => Shape::Null,
            _ => return Err(self.unexpected("a value")),
        };
        Ok(Value { start, end: self.lexer.end, shape })
    }

    fn object(&mut self) -> Result<Object> {
        let mut object = Object { start: self.lexer.start, ..Object::default() };
        let mut token = self.required_token()?;
        while token != Token::CloseBrace {
            let name = self.name(token)?;
            let start = self.lexer.start;
            let name_end = self.lexer.end;
            if self.required_token()? != Token::Colon {
                return Err(self.unexpected("a colon"));
            }
            self.names.push(name);
            let first = self.required_token()?;
            let value = self.value(first)?;
            if self.arrays == 0 {
                (self.visit)(&self.names, ObjectMember { start, name_end, value, previous_end: object.last_end });
            }
            self.names.pop();
            object.members += 1;
            object.first_start.get_or_insert(start);
            object.last_start = Some(start);
            object.last_end = Some(value.end);
            token = self.after_item(Token::CloseBrace)?;
        }
        object.end = self.lexer.end;
        Ok(object)
    }

    /// The name that was just read, without its quotes and escapes.
    fn name(&self, token: Token) -> Result<Cow<'a, str>> {
        let spelling = self.lexer.spelling();
        match token {
            Token::String { .. } if !spelling.contains('\\') => Ok(Cow::Borrowed(&spelling[1..spelling.len() - 1])),
            Token::String { .. } => json5::from_str(spelling).map(Cow::Owned).map_err(|_| self.unexpected("a name")),
            Token::Identifier | Token::Boolean | Token::Null if self.dialect == Dialect::Json5 => Ok(spelling.into()),
            _ => Err(self.unexpected("a name in double quotes")),
        }
    }

    /// Returns the number of elements.
    fn array(&mut self) -> Result<usize> {
        let mut elements = 0;
        self.arrays += 1;
        let mut token = self.required_token()?;
        while token != Token::CloseBracket {
            self.value(token)?;
            elements += 1;
            token = self.after_item(Token::CloseBracket)?;
        }
        self.arrays -= 1;
        Ok(elements)
    }

    /// Passes over the comma after a member or an element, which only the last may lack. Returns the next token.
    fn after_item(&mut self, close: Token) -> Result<Token> {
        let item_end = self.lexer.end;
        match self.required_token()? {
            Token::Comma => self.required_token(),
            token if token == close => Ok(token),
            _ => Err(self.malformed(item_end, "expected a comma")),
        }
    }
}
