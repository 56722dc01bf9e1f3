//! Capturing a settings file. Only its accepted keys go any further than this module.

use std::io;
use std::time::Duration;

use tracing::debug;

use super::outcome::{PathOutcome, Problem};
use super::round::Round;
use super::write::CaptureFailure;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::format::snapshot::{Form, Node};
use crate::manifest::{KeyRules, MAX_TEXT, is_blank};
use crate::os::{Stat, System};
use crate::root::{LockOutcome, LockRequest, Root, read_whole};

/// The pause before a retry. A program needs less than this to rewrite a small file.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// With the pauses, these take 12 seconds, which is long enough for the lock of a dead process to go stale.
const LOCK_TRIES: u32 = 240;

/// A program that rewrites the file in place can be caught halfway, so a malformed file is read this often.
const MAX_READS: u32 = 3;

/// Takes the lock that the program takes around its own reads and writes of a settings file.
pub(crate) fn lock_settings(root: &dyn Root, rules: &KeyRules, system: &System) -> Result<LockOutcome> {
    let Some(path) = &rules.lock_dir else { return Ok(LockOutcome::NotNeeded) };
    for tries in 0..LOCK_TRIES {
        let outcome = root.lock(&LockRequest::Directory(path.clone()))?;
        if !matches!(outcome, LockOutcome::Taken(..)) {
            return Ok(outcome);
        }
        if tries == 0 {
            debug!(%path, "waiting for the lock on a settings file");
        }
        system.clock.sleep(RETRY_PAUSE);
        system.check_interrupt()?;
    }
    let lock_dir = root.path().join(path.to_path());
    Err(Error::new(ErrorKind::Busy, format!("{} stays locked", escape_path(&lock_dir))).with_path(lock_dir))
}

/// `walked` is the status that the walk found.
pub(super) fn capture_settings(
    round: &Round<'_>,
    path: &RelPath,
    walked: &Stat,
    rules: &KeyRules,
) -> Result<PathOutcome> {
    let unconstrained;
    let rules = if round.capture.ignore_constraints {
        unconstrained = rules.without_constraints();
        &unconstrained
    } else {
        rules
    };
    debug!(%path, "reading: the accepted keys of a settings file are never cached");
    let mut reads = 1;
    loop {
        let is_last_read = reads == MAX_READS;
        match read_once(round, path, rules, is_last_read) {
            Ok(outcome) => return Ok(outcome),
            Err(CaptureFailure::Read(cause)) if cause.kind() == io::ErrorKind::InvalidData && !is_last_read => {
                debug!(%path, reads, "reading again: it is blank or malformed, so its program may be rewriting it");
                round.system.clock.sleep(RETRY_PAUSE);
                reads += 1;
            }
            Err(failure) => return round.after_failure(path, walked, failure),
        }
    }
}

/// Fails with `InvalidData` if the file may have been caught halfway through a rewrite.
fn read_once(
    round: &Round<'_>,
    path: &RelPath,
    rules: &KeyRules,
    is_last_read: bool,
) -> Result<PathOutcome, CaptureFailure> {
    let root = round.capture.root;
    // A lock that cannot be had costs this one file, and not the whole capture.
    let held = lock_settings(root, rules, round.system).map_err(|error| io::Error::other(error.to_string()))?;
    let file = root.open_one(path)?;
    let bytes = read_whole(&*file, MAX_TEXT)?;
    drop(held);
    // A file is empty for a moment while it is rewritten. One that stays so has no keys.
    if is_blank(&bytes) && !is_last_read {
        return Err(CaptureFailure::Read(io::ErrorKind::InvalidData.into()));
    }
    let accepted = rules
        .extract(&bytes, &path.to_path())
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error.to_string()))?;
    let content = round.capture.writer.store_bytes(&accepted.text, None)?;
    let node = Node::File(content, Form::Keys { rejected: accepted.rejected.clone() });
    let mut outcome = PathOutcome::stored(file.stat(), file.xattrs(), node);
    for key in accepted.rejected {
        outcome.problems.push(Problem::RejectedKey(key));
    }
    Ok(outcome)
}
