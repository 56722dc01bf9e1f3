//! What the production code of one module defines, imports and names.

use crate::tokens::Token;

pub type Path = Vec<String>;

/// The name under which `use path::*` is listed.
pub const GLOB: &str = "*";
const DEFINING_WORDS: [&str; 8] = ["struct", "enum", "union", "trait", "type", "fn", "const", "static"];
/// Statements that start so end at a semicolon, whatever braces they hold.
const ENDED_BY_SEMICOLON: [&str; 4] = ["use", "let", "static", "type"];
const ENDED_BY_BODY: [&str; 7] = ["fn", "impl", "struct", "enum", "trait", "mod", "const"];

pub struct Import {
    pub name: String,
    pub path: Path,
    pub is_reexport: bool,
}

#[derive(Default)]
pub struct Outline {
    pub defined: Vec<String>,
    /// Each `mod`, with its outline if its body stands in this file.
    pub children: Vec<(String, Option<Outline>)>,
    pub imports: Vec<Import>,
    /// The paths outside `use` lines.
    pub named: Vec<Path>,
    /// The type of each inherent `impl` block.
    pub implemented: Vec<Path>,
}

impl Outline {
    pub fn of(tokens: &[Token]) -> Self {
        let mut outline = Self::default();
        outline.read(tokens, true);
        outline
    }

    fn read(&mut self, tokens: &[Token], is_top_level: bool) {
        let mut at = 0;
        while at < tokens.len() {
            let (before, rest) = tokens.split_at(at);
            at += match rest {
                [Token::Mark('#'), Token::Mark('!'), Token::Group('[', attribute), ..] if is_for_tests(attribute) => {
                    return;
                }
                [Token::Mark('#'), Token::Group('[', attribute), item @ ..] if is_for_tests(attribute) => {
                    2 + length_of_item(item)
                }
                [Token::Word(word), Token::Word(name), body, ..] if word == "mod" => {
                    let inline = match body {
                        Token::Group(_, body) => Some(Self::of(body)),
                        _ => None,
                    };
                    self.children.push((name.clone(), inline));
                    3
                }
                [Token::Word(word), next, ..] if word == "use" && *next != Token::Mark('<') => {
                    let length = length_of_item(rest);
                    self.read_import(&rest[1..length], Path::new(), ends_in_visibility(before));
                    length
                }
                [Token::Word(word), header @ ..] if word == "impl" && starts_item(before) => {
                    self.implemented.extend(inherent_type(header));
                    1
                }
                [Token::Word(_), ..] => {
                    if is_top_level {
                        self.defined.extend(defined_name(rest));
                    }
                    self.read_path(before, rest)
                }
                [Token::Group(_, inside), ..] => {
                    self.read(inside, false);
                    1
                }
                _ => 1,
            };
        }
    }

    /// Returns the number of tokens in the path.
    fn read_path(&mut self, before: &[Token], tokens: &[Token]) -> usize {
        let path = leading_path(tokens);
        let length = 2 * path.len() - 1;
        let is_member = match before {
            [.., Token::Mark('.'), Token::Mark('.')] => false,
            [.., Token::Mark('.') | Token::Separator] => true,
            [.., last] => last.word() == "fn",
            [] => false,
        };
        let is_called = matches!(tokens.get(length), Some(Token::Group('(', _) | Token::Mark('!') | Token::Separator));
        let is_variable = path.len() == 1 && !path[0].starts_with(char::is_uppercase) && !is_called;
        if !is_member && !is_variable {
            self.named.push(path);
        }
        length
    }

    fn read_import(&mut self, tokens: &[Token], mut path: Path, is_reexport: bool) {
        let mut alias = None;
        for (at, token) in tokens.iter().enumerate() {
            match token {
                Token::Group(_, branches) => {
                    for branch in branches.split(|token| *token == Token::Mark(',')) {
                        if !branch.is_empty() {
                            self.read_import(branch, path.clone(), is_reexport);
                        }
                    }
                    return;
                }
                Token::Word(word) if word == "as" => {
                    alias = Some(tokens[at + 1].word().to_owned());
                    break;
                }
                Token::Word(word) if word == "self" && !path.is_empty() => {}
                Token::Word(word) => path.push(word.clone()),
                Token::Mark('*') => alias = Some(GLOB.to_owned()),
                _ => {}
            }
        }
        if let Some(name) = alias.or(path.last().cloned()) {
            self.imports.push(Import { name, path, is_reexport });
        }
    }
}

/// Whether an attribute keeps its item out of a release.
fn is_for_tests(attribute: &[Token]) -> bool {
    matches!(attribute, [name, Token::Group(_, condition)] if name.word() == "cfg" && holds_only_in_tests(condition))
}

/// The crate's only features are those for the benchmarks and the fuzzer, which are test code too.
fn holds_only_in_tests(condition: &[Token]) -> bool {
    match condition {
        [operator, Token::Group(_, operands)] => {
            let mut operands = operands.split(|token| *token == Token::Mark(',')).filter(|part| !part.is_empty());
            match operator.word() {
                "any" => operands.all(holds_only_in_tests),
                "all" => operands.any(holds_only_in_tests),
                _ => false,
            }
        }
        [first, ..] => matches!(first.word(), "test" | "feature"),
        [] => false,
    }
}

/// The number of tokens in the leading item, statement, field or match arm.
fn length_of_item(tokens: &[Token]) -> usize {
    let first = tokens.iter().map(Token::word).find(|word| !matches!(*word, "" | "pub" | "unsafe" | "async"));
    let first = first.unwrap_or_default();
    let is_end = |token: &Token| match token {
        Token::Mark(';') => true,
        Token::Mark(',') => !ENDED_BY_SEMICOLON.contains(&first) && !ENDED_BY_BODY.contains(&first),
        _ => token.is_block() && !ENDED_BY_SEMICOLON.contains(&first),
    };
    tokens.iter().position(is_end).map_or(tokens.len(), |end| end + 1)
}

fn ends_in_visibility(before: &[Token]) -> bool {
    match before {
        [.., word, Token::Group('(', _)] | [.., word] => word.word() == "pub",
        [] => false,
    }
}

/// Tells an `impl` block from `impl Trait` in a signature.
fn starts_item(before: &[Token]) -> bool {
    matches!(before.last(), None | Some(Token::Mark(';') | Token::Group('{' | '[', _)))
}

fn defined_name(tokens: &[Token]) -> Option<String> {
    match tokens {
        [kind, Token::Word(name), ..] if DEFINING_WORDS.contains(&kind.word()) => Some(name.clone()),
        [kind, Token::Mark('!'), Token::Word(name), ..] if kind.word() == "macro_rules" => Some(name.clone()),
        _ => None,
    }
}

fn leading_path(mut tokens: &[Token]) -> Path {
    let mut path = Path::new();
    while let [Token::Word(word), rest @ ..] = tokens {
        path.push(word.clone());
        let [Token::Separator, rest @ ..] = rest else { break };
        tokens = rest;
    }
    path
}

/// The type in the header of an `impl` block, unless the block implements a trait.
fn inherent_type(header: &[Token]) -> Option<Path> {
    let mut depth = 0;
    let mut found = None;
    for (at, token) in header.iter().enumerate() {
        match token {
            Token::Mark('<') => depth += 1,
            Token::Mark('>') => depth -= 1,
            _ if depth > 0 => {}
            _ if token.word() == "for" => return None,
            _ if token.is_block() || token.word() == "where" => return found,
            Token::Word(word) if found.is_none() && word != "dyn" => found = Some(leading_path(&header[at..])),
            _ => {}
        }
    }
    None
}
