//! What a rewrite takes out. The patterns mean just what they would as a source's excludes.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::manifest::{Class, CompiledRules, Rules};
use crate::snapshot::sparing_root_index;

pub(crate) struct Patterns {
    texts: Vec<String>,
    compiled: CompiledRules,
}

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
        rules.excludes.patterns = sparing_root_index(patterns);
        let compiled = rules.compile().map_err(|error| error.with_kind(ErrorKind::Usage))?;
        Ok(Self { texts: patterns.to_vec(), compiled })
    }

    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    /// Whether they match the path, or a directory that it lies in.
    pub fn cover(&self, path: &RelPath, is_dir: bool) -> bool {
        self.compiled.classify(path, is_dir) == Class::Excluded
    }
}
