//! What the user leaves out on top of a manifest, with patterns that behave as in `.gitignore`.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::input::{TextInput, is_default};
use super::pattern::{Part, parts};
use crate::base::error::Result;

/// What a source excludes. It is stored in snapshots as a part of `Rules`, so its serialised form is frozen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Excludes {
    #[serde(skip_serializing_if = "is_default")]
    pub patterns: Vec<String>,
    /// Leave out directories that hold a `CACHEDIR.TAG`.
    #[serde(skip_serializing_if = "is_default")]
    pub caches: bool,
    /// Leave out other filesystems that are mounted inside the root.
    #[serde(skip_serializing_if = "is_default")]
    pub one_file_system: bool,
    /// Leave out what git ignores and does not track.
    #[serde(skip_serializing_if = "is_default")]
    pub gitignore: bool,
    /// Leave out the files of more bytes than this.
    #[serde(skip_serializing_if = "is_default")]
    pub larger_than: Option<u64>,
    /// Leave out the directories that hold one of these names.
    #[serde(skip_serializing_if = "is_default")]
    pub if_present: BTreeSet<String>,
    /// Set only in a snapshot's rules: the paths, as they are printed, that no pattern matches but that were left out
    /// for what was found there, such as a cache or a mount. A restore must not take them to have been absent.
    #[serde(skip_serializing_if = "is_default")]
    pub found: BTreeSet<String>,
}

impl Excludes {
    /// Also leaves out what `other` leaves out for what a walk finds there, and not for its name.
    pub fn add_conditions_of(&mut self, other: &Self) {
        self.caches |= other.caches;
        self.one_file_system |= other.one_file_system;
        self.gitignore |= other.gitignore;
        self.larger_than = self.larger_than.into_iter().chain(other.larger_than).min();
        self.if_present.extend(other.if_present.iter().cloned());
    }

    /// A pattern's `!`, if it has one, and the rest.
    pub fn split_negation(pattern: &str) -> (&str, &str) {
        match pattern.strip_prefix('!') {
            Some(rest) => ("!", rest),
            None => ("", pattern),
        }
    }

    pub fn is_valid(pattern: &str) -> bool {
        Exclude::new(pattern).is_ok()
    }

    /// Whether a pattern seems to be an absolute path with a wildcard, where one relative to the root `dir` was needed.
    /// An example is `/home/*/work/build` for the root `/home/ann/work`.
    ///
    /// The pattern has to match all names of `dir` and go on beyond them. At least one has to be spelled out, or else
    /// the valid pattern `/*/build` would be suspected whenever the root has only one name.
    pub fn leads_through(pattern: &str, dir: &Path) -> bool {
        let Ok(exclude) = Exclude::new(pattern) else { return false };
        let mut names = dir.iter().filter(|name| *name != "/");
        let mut has_plain_name = false;
        let mut has_wildcard = false;
        for (at, part) in exclude.parts.iter().enumerate() {
            let Some(name) = names.next() else { return has_plain_name && has_wildcard };
            match part {
                Part::Name(own) if own.as_bytes() == name.as_encoded_bytes() => has_plain_name = true,
                Part::AnyName => has_wildcard = true,
                Part::Glob(glob) if glob.compile_matcher().is_match(name) => has_wildcard = true,
                Part::Name(_) | Part::Glob(_) => return false,
                // A `**` matches all remaining names. But before any plain name it only means "at any depth in the
                // root", and at the end it only means "all that is in this directory".
                Part::AnyDepth => return has_plain_name && exclude.parts[at + 1..] != [Part::AnyName],
            }
        }
        false
    }

    /// The patterns of an exclude file, without its comments and blank lines.
    pub fn lines(bytes: &[u8], origin: &Path) -> Result<Vec<String>> {
        let input = TextInput::new(bytes, origin)?;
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

/// As in `.gitignore`, a trailing space stays if a backslash escapes it.
fn without_trailing_spaces(line: &str) -> &str {
    let trimmed = line.trim_end_matches(' ');
    let backslashes = trimmed.len() - trimmed.trim_end_matches('\\').len();
    let escapes_a_space = backslashes % 2 == 1 && trimmed.len() < line.len();
    if escapes_a_space { &line[..=trimmed.len()] } else { trimmed }
}

/// One exclude pattern, taken apart.
pub(super) struct Exclude {
    pub parts: Vec<Part>,
    /// It starts with `!`.
    pub includes: bool,
    /// It ends with a slash.
    pub only_dirs: bool,
}

impl Exclude {
    pub fn new(text: &str) -> Result<Self, String> {
        let includes = text.starts_with('!');
        let rest = text.strip_prefix('!').unwrap_or(text);
        let only_dirs = rest.ends_with('/');
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        // A pattern with a slash starts at the root. One without matches at any depth.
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

/// Escapes braces, which the glob compiler would take for `{a,b}`. In `.gitignore` they are ordinary characters.
fn literal_braces(pattern: &str) -> String {
    let mut glob = String::new();
    let mut escaped = false;
    let mut in_class = false;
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
