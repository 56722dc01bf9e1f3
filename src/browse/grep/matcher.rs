//! A pattern, which is matched against one line at a time, and the excerpt that shows a match.

use std::fmt::Write;
use std::ops::Range;

use memchr::{memchr, memrchr};
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::literal::{Extractor, Seq};
use regex_syntax::hir::{Hir, HirKind};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape_lines;
use crate::manifest::BOM;

/// No clue is longer. So a clue that crosses an edge lies within one byte less than this on either side.
pub(super) const MAX_CLUE: usize = 16;

/// Clues are looked for at so many places from the start of a pattern.
const CLUE_PLACES: usize = 32;

/// A line of up to this many bytes is shown whole.
const SHORT_LINE: usize = 240;

/// Of a longer one, so many bytes are shown on each side of a match, and at most so many of the match.
const CONTEXT: usize = 80;
const MAX_MATCH: usize = 200;

#[derive(Clone, Copy, Default)]
pub(crate) struct MatcherOptions {
    pub ignore_case: bool,
    pub is_fixed: bool,
    /// It only matters whether there is a hit, so a text is searched no further than its first.
    pub first_only: bool,
}

pub(crate) struct Matcher {
    pattern: Regex,
    /// Matches somewhere in whatever the pattern matches. `None` if the pattern has no text that is certain.
    clues: Option<Regex>,
    first_only: bool,
}

/// A match, with its line or with a window on it.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Excerpt {
    pub text: Box<[u8]>,
    pub matched: Range<usize>,
    pub is_cut_before: bool,
    pub is_cut_after: bool,
    /// The line has a NUL, and none of it is kept.
    pub is_binary: bool,
}

impl Matcher {
    pub fn new(typed: &str, options: MatcherOptions) -> Result<Self> {
        if typed.contains('\n') {
            return Err(Error::new(
                ErrorKind::Usage,
                "a pattern cannot have a line break, as each line is searched by itself",
            )
            .with_hint("for one text or another, write `one|another`"));
        }
        let text = if options.is_fixed { regex::escape(typed) } else { typed.to_owned() };
        let pattern = RegexBuilder::new(&text).case_insensitive(options.ignore_case).build().map_err(|error| {
            Error::new(ErrorKind::Usage, escape_lines(error.to_string().as_bytes()))
                .with_hint("put a backslash before a character that is meant as it is, or search for fixed text")
        })?;
        let parsed = ParserBuilder::new().case_insensitive(options.ignore_case).utf8(false).build().parse(&text);
        let clues = parsed.ok().and_then(|parsed| any_of(&best_clues(&parsed)?));
        Ok(Self { pattern, clues, first_only: options.first_only })
    }

    /// If these bytes have none, no match lies within them.
    pub(super) fn has_clue(&self, bytes: &[u8]) -> bool {
        self.next_clue(bytes, 0).is_some()
    }

    fn next_clue(&self, bytes: &[u8], from: usize) -> Option<usize> {
        match &self.clues {
            Some(clues) => clues.find_at(bytes, from).map(|clue| clue.start()),
            None => Some(from),
        }
    }

    /// The excerpts of whole lines, each with the offset at which its line starts.
    pub(super) fn search_lines(&self, text: &[u8]) -> Vec<(usize, Excerpt)> {
        self.search(text, self.first_only)
    }

    /// The excerpt of the first match in any line of a value.
    pub(super) fn search_value(&self, text: &[u8]) -> Option<Excerpt> {
        self.search(text, true).pop().map(|(_, excerpt)| excerpt)
    }

    fn search(&self, text: &[u8], first_only: bool) -> Vec<(usize, Excerpt)> {
        let mut found = Vec::new();
        let mut from = 0;
        while from < text.len() && (found.is_empty() || !first_only) {
            let Some(clue) = self.next_clue(text, from) else { break };
            let start = memrchr(b'\n', &text[from..clue]).map_or(from, |at| from + at + 1);
            let end = memchr(b'\n', &text[clue..]).map_or(text.len(), |at| clue + at);
            for excerpt in self.excerpts(&text[start..end], usize::MAX, first_only) {
                found.push((start, excerpt));
            }
            from = end + 1;
        }
        found
    }

    /// The excerpts of the matches in one line that start before `end`.
    pub(super) fn search_line(&self, line: &[u8], end: usize) -> Vec<Excerpt> {
        self.excerpts(line, end, self.first_only)
    }

    /// A match that starts inside the excerpt of an earlier one gets none of its own.
    fn excerpts(&self, line: &[u8], end: usize, first_only: bool) -> Vec<Excerpt> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let line = line.strip_prefix(BOM.as_bytes()).unwrap_or(line);
        let mut excerpts = Vec::new();
        let mut from = 0;
        while let Some(found) = self.pattern.find_at(line, from).filter(|found| found.start() < end) {
            if excerpts.is_empty() && memchr(0, line).is_some() {
                return vec![Excerpt { is_binary: true, ..Excerpt::default() }];
            }
            let window = window_on(line, found.range());
            excerpts.push(Excerpt {
                text: line[window.clone()].into(),
                matched: found.start() - window.start..found.end().min(window.end) - window.start,
                is_cut_before: window.start > 0,
                is_cut_after: window.end < line.len(),
                is_binary: false,
            });
            from = window.end.max(found.end());
            if first_only || from >= line.len() {
                break;
            }
        }
        excerpts
    }
}

/// The part of a line that is shown for a match. It cuts no character of UTF-8 in two.
fn window_on(line: &[u8], matched: Range<usize>) -> Range<usize> {
    if line.len() <= SHORT_LINE {
        return 0..line.len();
    }
    let is_inside_character = |at: usize| line.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
    let mut start = matched.start.saturating_sub(CONTEXT);
    while start < matched.start && is_inside_character(start) {
        start += 1;
    }
    let mut end = line.len().min(matched.end.min(matched.start + MAX_MATCH) + CONTEXT);
    for _ in 1..char::MAX_LEN_UTF8 {
        if is_inside_character(end) {
            end -= 1;
        }
    }
    start..end
}

/// Texts of which every match has one. Of the places in the pattern that give some, the longest are taken.
fn best_clues(pattern: &Hir) -> Option<Seq> {
    let parts = match pattern.kind() {
        HirKind::Concat(parts) => parts.as_slice(),
        _ => std::slice::from_ref(pattern),
    };
    let mut best = None;
    let mut best_length = 0;
    for first in 0..parts.len().min(CLUE_PLACES) {
        let clues = Extractor::new().limit_literal_len(MAX_CLUE).extract(&Hir::concat(parts[first..].to_vec()));
        if let Some(length) = clues.min_literal_len().filter(|length| *length > best_length) {
            best_length = length;
            best = Some(clues);
        }
    }
    best
}

fn any_of(clues: &Seq) -> Option<Regex> {
    let mut choices = Vec::new();
    for clue in clues.literals()? {
        let mut choice = String::new();
        for byte in clue.as_bytes() {
            let _ = write!(choice, "\\x{byte:02x}");
        }
        choices.push(choice);
    }
    RegexBuilder::new(&choices.join("|")).unicode(false).build().ok()
}
