//! Capturing a handful of files, which is one thread's job: deciding which of them have to be read, and reading those.
//!
//! A file goes unread only if its status proves that it holds what was read before.

use tracing::{debug, trace};

use super::already_read::AlreadyRead;
use super::databases::Databases;
use super::file::capture_file;
use super::outcome::PathOutcome;
use super::previous::{findings, reuse};
use super::round::{Child, Round};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::{Form, Node};
use crate::root::Fingerprint;

/// What the threads share that capture the files of one round.
pub(super) struct RoundFiles<'a> {
    pub round: &'a Round<'a>,
    pub databases: &'a Databases,
    pub already_read: &'a AlreadyRead,
}

impl RoundFiles<'_> {
    /// Returns one outcome for each child. `capture_unless_plain_file` gives it for those that need no reading. The
    /// others are opened together, which takes one request if the root is remote.
    pub fn capture_handful(
        &self,
        children: &[Child<'_>],
        capture_unless_plain_file: impl Fn(&Child<'_>) -> Result<Option<PathOutcome>>,
    ) -> Result<Vec<PathOutcome>> {
        let mut outcomes = Vec::with_capacity(children.len());
        let mut to_read = Vec::new();
        for (at, child) in children.iter().enumerate() {
            match capture_unless_plain_file(child)? {
                Some(outcome) => outcomes.push(outcome),
                None => {
                    to_read.push(at);
                    // This holds the place until the file has been read.
                    outcomes.push(PathOutcome::default());
                }
            }
        }
        if to_read.is_empty() {
            return Ok(outcomes);
        }

        let paths: Vec<RelPath> = to_read.iter().map(|at| children[*at].path.clone()).collect();
        let mut keys = Vec::new();
        for (at, opened) in to_read.into_iter().zip(self.round.capture.root.open(&paths)) {
            let captured = capture_file(self.round, &children[at], opened)?;
            outcomes[at] = captured.outcome;
            if let Some(key) = captured.key {
                keys.push((key, at));
            }
        }

        let mut to_remember = Vec::new();
        for (key, at) in keys {
            if let Some(entry) = outcomes[at].flawless_entry() {
                to_remember.push((key, entry));
            }
        }
        self.already_read.add(&to_remember);
        Ok(outcomes)
    }

    pub fn may_have_journal(&self, path: &RelPath) -> bool {
        self.databases.may_have_journal(self.round, path)
    }

    /// The outcome for a file that has not changed since an earlier round or the previous snapshot read it.
    /// `None` if it has to be read.
    pub fn reuse_if_unchanged(&self, child: &Child<'_>) -> Result<Option<PathOutcome>> {
        let Child { path, found, previous } = child;
        if let Some((node, xattrs)) = self.already_read.find(&found.stat, path) {
            trace!(%path, "unchanged since an earlier round");
            self.round.system.progress.advance(found.stat.size);
            return Ok(Some(PathOutcome::stored(&found.stat, Ok(xattrs.clone()), node.clone())));
        }
        let Some(previous) = previous else {
            trace!(%path, "reading: it is not in the previous snapshot");
            return Ok(None);
        };
        if !found.shows_changes() {
            debug!(%path, "reading: a change need not show in its status");
            return Ok(None);
        }
        match previous.node {
            Node::File(_, Form::Plain) => {}
            Node::File(_, Form::Database) => {
                if self.may_have_journal(path) {
                    debug!(%path, "reading: it is a database, and a journal may hold newer commits");
                    return Ok(None);
                }
            }
            _ => {
                debug!(%path, "reading: the previous snapshot has no sound copy of the whole file");
                return Ok(None);
            }
        }
        if !self.round.capture.stat_cache.confirm(Fingerprint::new([&found.stat], &findings(previous))) {
            debug!(%path, "reading: it has changed, or the stat cache does not know it");
            return Ok(None);
        }
        trace!(%path, "unchanged since the previous snapshot");
        let outcome = reuse(self.round, path, &found.stat, previous)?;
        Ok(outcome.map(|outcome| PathOutcome { is_known: previous.size() == found.stat.size, ..outcome }))
    }
}
