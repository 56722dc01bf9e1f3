//! The globs by which `find` and `grep` choose paths.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher, GlobSet};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::manifest::WILDCARDS;

/// The longest path that Linux takes. `globset` panics on a glob whose matcher would be too large.
const MAX_GLOB: usize = 4096;

/// One without a slash is about a name, in any directory. One with a slash is about a path from the root.
pub(crate) struct PathGlob {
    /// As it was typed, and with its brackets and braces as plain text, so that `[id].tsx` also matches itself.
    readings: Vec<GlobMatcher>,
    is_anchored: bool,
    /// The directory beneath which all matches lie.
    base: PathBuf,
}

impl PathGlob {
    pub fn new(typed: &str, ignore_case: bool) -> Result<Self> {
        let text = typed.trim_end_matches('/');
        let is_anchored = text.contains('/');
        let text = text.trim_start_matches('/');
        if text.is_empty() {
            return Err(Error::new(ErrorKind::Usage, "the glob is empty"));
        }
        if text.len() > MAX_GLOB {
            return Err(Error::new(ErrorKind::Usage, format!("a glob may have at most {MAX_GLOB} bytes")));
        }
        let mut plain = String::new();
        for character in text.chars() {
            if matches!(character, '[' | ']' | '{' | '}' | '\\') {
                plain.push('\\');
            }
            plain.push(character);
        }
        let mut readings = Vec::new();
        for reading in BTreeSet::from([text, &plain]) {
            // Braces can be nested too deeply for a matcher, which only the making of a set reports without a panic.
            if let Ok(glob) = GlobBuilder::new(reading).literal_separator(true).case_insensitive(ignore_case).build()
                && GlobSet::new([&glob]).is_ok()
            {
                readings.push(glob.compile_matcher());
            }
        }
        let mut base = PathBuf::new();
        if is_anchored && !ignore_case {
            base.extend(text.split('/').take_while(|name| !name.contains(WILDCARDS)));
        }
        Ok(Self { readings, is_anchored, base })
    }

    pub fn matches(&self, path: &RelPath) -> bool {
        let whole = path.to_path();
        let subject = if self.is_anchored { &whole } else { Path::new(whole.file_name().unwrap_or_default()) };
        self.readings.iter().any(|glob| glob.is_match(subject))
    }

    /// Whether it matches the path, or a directory that the path lies in.
    pub fn covers(&self, path: &RelPath) -> bool {
        path.ancestors().any(|ancestor| !ancestor.is_root() && self.matches(&ancestor))
    }

    pub fn may_match_beneath(&self, dir: &RelPath) -> bool {
        let dir = dir.to_path();
        dir.starts_with(&self.base) || self.base.starts_with(dir)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_is_taken_up_to_its_limit_however_intricate_and_is_wrong_usage_beyond() {
        let nested = |depth| format!("{}{}", "{a,b".repeat(depth), "}".repeat(depth));
        assert!(GlobSet::new([globset::Glob::new(&nested(90)).unwrap()]).is_err());
        let name = RelPath::new(*b"c").unwrap();
        for glob in [nested(60), nested(90), nested(130), nested(MAX_GLOB / 5), "?*".repeat(MAX_GLOB / 2)] {
            assert!(!PathGlob::new(&glob, true).unwrap().matches(&name));
        }
        assert_eq!(PathGlob::new(&"?*".repeat(100_000), false).err().map(|error| error.kind()), Some(ErrorKind::Usage));
    }
}
