//! What the user leaves out on top of a manifest, with patterns that behave as in `.gitignore`.

use std::ffi::OsStr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::input::{Input, is_default};
use super::pattern::{Part, parts};
use crate::base::error::Result;

/// The exclude flags of a source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Excludes {
    #[serde(skip_serializing_if = "is_default")]
    pub patterns: Vec<String>,
    /// Leave out directories that hold a `CACHEDIR.TAG`.
    #[serde(skip_serializing_if = "is_default")]
    pub caches: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub one_file_system: bool,
    /// Only in a snapshot's rules: the paths, as they are printed, that were left out for what was found there,
    /// such as a cache or a mount. The snapshot does not say that they were absent.
    #[serde(skip_serializing_if = "is_default")]
    pub found: std::collections::BTreeSet<String>,
}

impl Excludes {
    pub fn is_valid(pattern: &str) -> bool {
        Exclude::new(pattern).is_ok()
    }

    /// Whether a pattern, read from the start of `dir`, leads through all of `dir` to something in it, with a wildcard
    /// on the way. It has to spell one of those names out, or `/*/build` would lead through any `dir` of one name.
    pub fn leads_through(pattern: &str, dir: &Path) -> bool {
        let names: Vec<&OsStr> = dir.iter().filter(|name| *name != "/").collect();
        Exclude::new(pattern).is_ok_and(|exclude| leads_through(&exclude.parts, &names, false, false))
    }

    /// The patterns of an exclude file, without its comments and blank lines.
    pub fn lines(bytes: &[u8], origin: &Path) -> Result<Vec<String>> {
        let input = Input::new(bytes, origin)?;
        let mut patterns = Vec::new();
        let mut offset = 0;
        for line in input.text.split_inclusive(['\n', '\r']) {
            let pattern = without_trailing_spaces(line.trim_end_matches(['\n', '\r']));
            if !pattern.trim().is_empty() && !pattern.starts_with('#') {
                Exclude::new(pattern).map_err(|cause| input.invalid(offset, cause))?;
                patterns.push(pattern.to_owned());
            }
            offset += line.len();
        }
        Ok(patterns)
    }
}

/// `named` and `wild` say whether a plain name and a wildcard have matched so far.
fn leads_through(parts: &[Part], names: &[&OsStr], named: bool, wild: bool) -> bool {
    let Some((part, later_parts)) = parts.split_first() else { return false };
    let Some((name, later_names)) = names.split_first() else { return named && wild };
    match part {
        Part::Name(own) => {
            own.as_bytes() == name.as_encoded_bytes() && leads_through(later_parts, later_names, true, wild)
        }
        Part::AnyName => leads_through(later_parts, later_names, named, true),
        Part::Glob(glob) => {
            glob.compile_matcher().is_match(name) && leads_through(later_parts, later_names, named, true)
        }
        // One at the start means any depth in the root, and a last one is only there to say "all that is in it".
        Part::AnyDepth => named && later_parts != [Part::AnyName],
    }
}

/// A space after a backslash stays.
fn without_trailing_spaces(line: &str) -> &str {
    let trimmed = line.trim_end_matches(' ');
    let backslashes = trimmed.len() - trimmed.trim_end_matches('\\').len();
    &line[..line.len().min(trimmed.len() + backslashes % 2)]
}

/// One exclude pattern, taken apart.
pub(super) struct Exclude {
    pub parts: Vec<Part>,
    /// It starts with `!`.
    pub includes: bool,
    pub only_dirs: bool,
}

impl Exclude {
    pub fn new(text: &str) -> Result<Self, String> {
        let (includes, rest) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest));
        let (only_dirs, rest) = rest.strip_suffix('/').map_or((false, rest), |rest| (true, rest));
        let anchored = match rest.strip_prefix('/').or_else(|| rest.strip_prefix("./")) {
            Some(inside) => inside.to_owned(),
            None if rest.contains('/') => rest.to_owned(),
            None => format!("**/{rest}"),
        };
        let parts = parts(&literal_braces(&anchored))
            .map_err(|why| format!("`{text}` is not a valid exclude pattern: {why}"))?;
        Ok(Self { parts, includes, only_dirs })
    }
}

/// `.gitignore` has no `{a,b}`.
fn literal_braces(pattern: &str) -> String {
    let mut glob = String::new();
    let (mut escaped, mut in_class) = (false, false);
    for character in pattern.chars() {
        match character {
            _ if escaped => {}
            '[' | ']' => in_class = character == '[',
            '{' | '}' if !in_class => glob.push('\\'),
            _ => {}
        }
        escaped = character == '\\' && !escaped;
        glob.push(character);
    }
    glob
}
