//! Capturing a settings file. Only its accepted keys go any further than this module.

use std::io;
use std::time::Duration;

use super::outcome::{Outcome, Problem};
use super::pipeline::Run;
use super::writer::Failure;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::manifest::{KeyRules, MAX_TEXT, is_blank};
use crate::os::Stat;
use crate::os::System;
use crate::root::{LockOutcome, LockRequest, Root, read_whole};
use crate::snapshot::{Form, Node};

const PAUSE: Duration = Duration::from_millis(50);

/// Long enough for the lock of a dead process to go stale.
const LOCK_TRIES: u32 = 240;

/// A program that rewrites the file in place can be caught halfway.
const READS: u32 = 3;

/// Takes the lock that the program takes around its own reads and writes of a settings file.
pub(crate) fn lock_settings(root: &dyn Root, rules: &KeyRules, system: &System) -> Result<LockOutcome> {
    let Some(path) = &rules.lock_dir else { return Ok(LockOutcome::NotNeeded) };
    for _ in 0..LOCK_TRIES {
        match root.lock(&LockRequest::Directory(path.clone()))? {
            LockOutcome::Taken(..) => system.clock.sleep(PAUSE),
            holding => return Ok(holding),
        }
        system.check_interrupt()?;
    }
    Err(Error::new(ErrorKind::Busy, format!("{} stays locked", escape_path(&root.path().join(path.to_path())))))
}

impl Run<'_> {
    pub fn settings(&self, path: &RelPath, walked: &Stat, rules: &KeyRules) -> Result<Outcome> {
        let unconstrained = self.capture.ignore_constraints.then(|| rules.without_constraints());
        let rules = unconstrained.as_ref().unwrap_or(rules);
        let mut outcome = self.read_settings(path, rules, false);
        for read in 2..=READS {
            if matches!(&outcome, Err(Failure::Read(cause)) if cause.kind() == io::ErrorKind::InvalidData) {
                self.system.clock.sleep(PAUSE);
                outcome = self.read_settings(path, rules, read == READS);
            }
        }
        self.settle(path, walked, outcome)
    }

    fn read_settings(&self, path: &RelPath, rules: &KeyRules, is_last_read: bool) -> Result<Outcome, Failure> {
        let held = lock_settings(self.capture.root, rules, self.system)
            .map_err(|error| io::Error::other(error.to_string()))?;
        let file = self.capture.root.open_one(path)?;
        let bytes = read_whole(&*file, MAX_TEXT)?;
        drop(held);
        // A file is empty for a moment while it is rewritten. One that stays so has no keys.
        if is_blank(&bytes) && !is_last_read {
            return Err(io::Error::from(io::ErrorKind::InvalidData).into());
        }
        let accepted = rules.extract(&bytes, &path.to_path());
        let accepted = accepted.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.to_string()))?;
        let rejected: Vec<Problem> = accepted.rejected.iter().cloned().map(Problem::RejectedKey).collect();
        let node =
            Node::File(self.capture.writer.bytes(&accepted.json, None)?, Form::Keys { rejected: accepted.rejected });
        let mut outcome = Outcome::stored(file.stat(), file.xattrs(), node);
        outcome.problems.extend(rejected);
        Ok(outcome)
    }
}
