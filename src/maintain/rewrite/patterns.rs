//! What a rewrite takes out. The patterns mean just what they would as a source's excludes.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::manifest::{Class, CompiledRules, Rules};

pub(crate) struct Patterns(CompiledRules);

impl Patterns {
    pub fn new(patterns: &[String]) -> Result<Self> {
        if patterns.is_empty() {
            return Err(Error::new(ErrorKind::Usage, "a rewrite needs a pattern for what to take out"));
        }
        // Among a snapshot's own excludes, it would take back one of those.
        if let Some(pattern) = patterns.iter().find(|pattern| pattern.starts_with('!')) {
            let message = format!("a rewrite takes no pattern that starts with `!`, as `{}` does", escape(pattern));
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let mut rules = Rules::default();
        rules.excludes.patterns = patterns.to_vec();
        Ok(Self(rules.compile().map_err(|error| error.with_kind(ErrorKind::Usage))?))
    }

    pub fn texts(&self) -> &[String] {
        &self.0.rules().excludes.patterns
    }

    /// Whether they match the path, or a directory that it lies in.
    pub fn cover(&self, path: &RelPath, is_dir: bool) -> bool {
        self.0.classify(path, is_dir) == Class::Excluded
    }
}
