//! Rust source as trees of tokens, without its comments and without the text of its literals.

#[derive(Debug, PartialEq)]
pub enum Token {
    Word(String),
    /// `::`
    Separator,
    /// `->`, which closes no angle bracket.
    Arrow,
    Mark(char),
    /// A string, a character or a lifetime.
    Literal,
    /// The opening bracket, and what stands between it and the closing one.
    Group(char, Vec<Token>),
}

impl Token {
    /// Empty unless it is a word.
    pub fn word(&self) -> &str {
        match self {
            Self::Word(word) => word,
            _ => "",
        }
    }

    pub fn is_block(&self) -> bool {
        matches!(self, Self::Group('{', _))
    }
}

pub fn tokens(text: &str) -> Vec<Token> {
    Lexer { rest: text }.group()
}

struct Lexer<'a> {
    rest: &'a str,
}

impl Lexer<'_> {
    fn group(&mut self) -> Vec<Token> {
        let mut tokens = Vec::new();
        while let Some(first) = self.rest.chars().next() {
            if self.eat("//") {
                self.skip_past("\n");
            } else if self.eat("/*") {
                self.block_comment();
            } else if self.eat("::") {
                tokens.push(Token::Separator);
            } else if self.eat("->") {
                tokens.push(Token::Arrow);
            } else if is_in_word(first) {
                tokens.push(self.word_or_raw_string());
            } else {
                self.advance();
                match first {
                    ')' | ']' | '}' => break,
                    '(' | '[' | '{' => tokens.push(Token::Group(first, self.group())),
                    '"' => tokens.push(self.quoted('"')),
                    '\'' => tokens.push(self.character_or_lifetime()),
                    _ if first.is_whitespace() => {}
                    _ => tokens.push(Token::Mark(first)),
                }
            }
        }
        tokens
    }

    fn advance(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    fn block_comment(&mut self) {
        while !self.rest.is_empty() && !self.eat("*/") {
            if self.eat("/*") {
                self.block_comment();
            } else {
                self.advance();
            }
        }
    }

    fn word(&mut self) -> String {
        let rest = self.rest.trim_start_matches(is_in_word);
        let word = self.rest[..self.rest.len() - rest.len()].to_owned();
        self.rest = rest;
        word
    }

    fn word_or_raw_string(&mut self) -> Token {
        let word = self.word();
        if !matches!(word.as_str(), "r" | "br" | "cr") || !self.rest.trim_start_matches('#').starts_with('"') {
            return Token::Word(word);
        }
        let mut end = String::from('"');
        while self.eat("#") {
            end.push('#');
        }
        self.advance();
        self.skip_past(&end);
        Token::Literal
    }

    fn quoted(&mut self, quote: char) -> Token {
        while let Some(next) = self.advance() {
            if next == quote {
                break;
            }
            if next == '\\' {
                self.advance();
            }
        }
        Token::Literal
    }

    fn character_or_lifetime(&mut self) -> Token {
        if self.rest.starts_with('\\') || self.rest.chars().nth(1) == Some('\'') {
            return self.quoted('\'');
        }
        self.word();
        Token::Literal
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
