//! What a caller asks of a capture, and what it gets back. No path becomes a gap unless the caller tolerates that.

use super::outcome::Problem;
use super::write::{SnapshotWriter, Totals};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::format::snapshot::Entry;
use crate::manifest::{Class, KeyRules};
use crate::root::{Filter, Root, Scan, StatCache, Visit};

/// What to capture, and how. [`Capture::run`] carries it out.
pub(crate) struct Capture<'a> {
    pub root: &'a dyn Root,
    pub filter: &'a Filter,
    pub writer: &'a SnapshotWriter<'a>,
    /// The root entry of the previous snapshot.
    pub previous: Option<&'a Entry>,
    pub stat_cache: &'a StatCache,
    /// Whether a path with this problem may become a gap. If not, the capture fails.
    pub tolerates: &'a (dyn Fn(&RelPath, &Problem) -> bool + Sync),
    /// Accepted keys are taken whatever their values, for a restore's plan and its safety snapshot.
    pub ignore_constraints: bool,
    /// A directory in which nothing has changed keeps its previous tree unread, and its previous mtime. It is for a
    /// whole root whose rules know no secrets and no settings files.
    pub reuses_directories: bool,
    /// Sees each walk before anything in it is stored, and may refuse it.
    pub vet: &'a (dyn Fn(&Scan) -> Result<()> + Sync),
}

/// A root whose objects have all been handed to the writer. Nothing is committed yet.
pub(crate) struct Captured {
    pub root: Entry,
    pub totals: Totals,
    /// The walk that the trees were built from.
    pub scan: Scan,
    /// Sorted by path.
    pub problems: Vec<(RelPath, Problem)>,
    /// What to tell the filter's watcher, if it has one.
    pub visits: Vec<(RelPath, Visit)>,
}

impl Capture<'_> {
    /// Fails unless a path with this problem may become a gap.
    pub(super) fn check_tolerated(&self, path: &RelPath, problem: &Problem) -> Result<()> {
        if (self.tolerates)(path, problem) {
            return Ok(());
        }
        let file = self.root.path().join(path.to_path());
        let reason = problem.reason_for_gap().unwrap_or_default();
        let message = format!("cannot read {}: {reason}", escape_path(&file));
        let error = Error::new(ErrorKind::Unreadable, message).with_path(file);
        Err(match problem {
            Problem::Busy => error.with_remedy(Remedy::ReachDatabaseInside),
            Problem::Moving => error.with_hint("try again"),
            _ => error,
        })
    }

    /// The accepted keys of the file at `path`, if the rules make it a settings file.
    pub(super) fn key_rules(&self, path: &RelPath) -> Option<&KeyRules> {
        match self.filter.compiled.classify(path, false) {
            Class::Keys(rules) => Some(rules),
            _ => None,
        }
    }
}
