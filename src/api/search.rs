//! The verbs that go through all versions at once.

use super::call::Call;
use super::options::{FindOptions, GrepOptions, UsageOptions};
use crate::base::error::Result;
use crate::ops;
use crate::report::{FindReport, FoundPath, GrepReport, Hit, Usage};
use crate::snapshot::{Selector, SourceRef};

/// # Searching and measuring
///
/// Damage hides only what it has taken, and the report names that.
impl Call {
    /// Searches the lines of every version of every file, and the text in SQLite databases. The pattern has the syntax
    /// of the `regex` crate. A hit that several versions have is given once.
    pub fn grep(&self, pattern: &str, options: &GrepOptions) -> Result<GrepReport> {
        let mut hits = Vec::new();
        let report = self.grep_each(pattern, options, |hit| {
            hits.push(hit);
            Ok(())
        })?;
        Ok(GrepReport { hits, ..report })
    }

    /// As [`grep`](Self::grep), but hands each hit to `visit` and keeps none. An error from it ends the call.
    pub fn grep_each(
        &self,
        pattern: &str,
        options: &GrepOptions,
        mut visit: impl FnMut(Hit) -> Result<()> + Send,
    ) -> Result<GrepReport> {
        let not_searched = self.run(|context| ops::search::grep(context, pattern, options, &mut visit))?;
        Ok(GrepReport { hits: Vec::new(), not_searched })
    }

    /// Finds the paths that any version has. A glob without a slash matches a name, and one with a slash a whole path.
    pub fn find(&self, glob: &str, options: &FindOptions) -> Result<FindReport> {
        let mut paths = Vec::new();
        let report = self.find_each(glob, options, |path| {
            paths.push(path);
            Ok(())
        })?;
        Ok(FindReport { paths, ..report })
    }

    /// As [`find`](Self::find), but hands each path to `visit` and keeps none. An error from it ends the call.
    pub fn find_each(
        &self,
        glob: &str,
        options: &FindOptions,
        mut visit: impl FnMut(FoundPath) -> Result<()> + Send,
    ) -> Result<FindReport> {
        let not_searched = self.run(|context| ops::search::find(context, glob, options, &mut visit))?;
        Ok(FindReport { paths: Vec::new(), not_searched })
    }

    /// What is large in a snapshot, what each directory has added up to then, and what forgetting would free.
    pub fn usage(&self, source: &SourceRef, selector: &Selector, options: &UsageOptions) -> Result<Usage> {
        self.run(|context| ops::usage::usage(context, source, selector, options))
    }
}
