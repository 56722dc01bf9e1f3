//! Adding an element to an array in a settings file, and taking one out, with every other byte left as it is.
//!
//! Taking out an element that was added gives back the very text from before.

use std::ops::Range;
use std::path::Path;

use super::json::SettingsFile;
use super::lexer::{Lexer, Token};
use super::splice::{self, Splice};
use super::syntax::{Shape, tokens};
use crate::base::error::Result;

/// The text of a settings file while it is edited. Each call names an array by the keys that lead to it.
pub(crate) struct JsonText<'a> {
    pub text: String,
    /// The name that errors give it.
    pub origin: &'a Path,
}

/// Where an array's `[` stands, and its elements.
struct Array {
    start: usize,
    elements: Vec<Range<usize>>,
}

impl JsonText<'_> {
    fn parse<'s>(&'s self, names: &[&'s str]) -> Result<SettingsFile<'s>> {
        SettingsFile::parse(self.text.as_bytes(), self.origin, [names.to_vec()])
    }

    /// How many of `names` lead to something that exists.
    pub fn existing_names(&self, names: &[&str]) -> Result<usize> {
        Ok(self.parse(names)?.trail(names)?.len())
    }

    /// Each element as it is spelled. An absent array has none.
    pub fn elements(&self, names: &[&str]) -> Result<Vec<&str>> {
        let ranges = self.array(names)?.map(|array| array.elements).unwrap_or_default();
        Ok(ranges.into_iter().map(|range| &self.text[range]).collect())
    }

    /// Adds `value` at the end, making the array and its parents if they are absent.
    pub fn push(&mut self, names: &[&str], value: &str) -> Result<()> {
        let Some(array) = self.array(names)? else {
            let list = format!("[{value}]");
            let splices = splice::set(&self.parse(names)?, names, &list)?;
            self.apply(splices);
            return Ok(());
        };
        let Some(last) = array.elements.last() else {
            self.text.insert_str(array.start + 1, value);
            return Ok(());
        };
        // It gets a line of its own if the element before it has one.
        let before = &self.text[..last.start];
        let margin = &before[before.trim_end_matches([' ', '\t']).len()..];
        let space =
            match ["\r\n", "\n"].into_iter().find(|newline| before[..before.len() - margin.len()].ends_with(newline)) {
                Some(newline) => format!("{newline}{margin}"),
                None => " ".to_owned(),
            };
        self.text.insert_str(last.end, &format!(",{space}{value}"));
        Ok(())
    }

    pub fn replace(&mut self, names: &[&str], position: usize, value: &str) -> Result<()> {
        if let Some(array) = self.array(names)? {
            self.text.replace_range(array.elements[position].clone(), value);
        }
        Ok(())
    }

    /// Takes out an element with one comma. Comments around it stay.
    pub fn remove(&mut self, names: &[&str], position: usize) -> Result<()> {
        let Some(Array { elements, .. }) = self.array(names)? else { return Ok(()) };
        let element = elements[position].clone();
        let mut lexer = Lexer::new(&self.text, if position > 0 { elements[position - 1].end } else { element.end });
        let comma = matches!(lexer.token(), Ok(Some(Token::Comma))).then_some(lexer.start);
        match comma {
            Some(comma) if position == 0 => {
                self.text.remove(comma);
                self.text.replace_range(element, "");
            }
            Some(comma) if self.text[comma + 1..element.start].trim().is_empty() => {
                self.text.replace_range(comma..element.end, "");
            }
            Some(comma) => {
                self.text.replace_range(element, "");
                self.text.remove(comma);
            }
            None => self.text.replace_range(element, ""),
        }
        Ok(())
    }

    /// Removes the array if it has nothing in it, and then each parent that has nothing left, but for the first
    /// `kept` of `names`.
    pub fn remove_if_empty(&mut self, names: &[&str], kept: usize) -> Result<()> {
        let settings = self.parse(names)?;
        let is_empty = |spelling: &str| spelling.trim_start_matches('[').trim() == "]";
        if kept < names.len() && settings.get(names)?.is_some_and(|value| is_empty(settings.spelling(value))) {
            let splices = splice::remove(&settings, names, kept)?;
            self.apply(splices);
        }
        Ok(())
    }

    fn apply(&mut self, splices: Vec<Splice<'_>>) {
        for Splice { range, with } in splices {
            self.text.replace_range(range, &with);
        }
    }

    fn array(&self, names: &[&str]) -> Result<Option<Array>> {
        let settings = self.parse(names)?;
        let Some(value) = settings.get(names)? else { return Ok(None) };
        if !matches!(value.shape, Shape::Array { .. }) {
            return Err(settings.input.invalid(value.start, format!("`{}` is not an array", names.join("."))));
        }
        let mut elements = Vec::new();
        let mut lexer = Lexer::new(&self.text[..value.end - 1], value.start + 1);
        let mut depth = 0;
        let mut start = 0;
        while let Ok(Some(token)) = lexer.token() {
            if depth == 0 {
                start = lexer.start;
            }
            match token {
                Token::OpenBrace | Token::OpenBracket => depth += 1,
                Token::CloseBrace | Token::CloseBracket => depth -= 1,
                _ => {}
            }
            if depth == 0 && token != Token::Comma {
                elements.push(start..lexer.end);
            }
        }
        Ok(Some(Array { start: value.start, elements }))
    }
}

/// The value that an element spells, comments and trailing commas aside.
pub(crate) fn decode_element(spelling: &str) -> serde_json::Value {
    serde_json::from_str(&String::from_iter(tokens(spelling))).unwrap_or_default()
}
