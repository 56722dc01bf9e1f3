//! Taking turns. A project's checkpoints and rewinds wait for each other, where those of a source would fail as busy.

use std::time::Duration;

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::config::{Context, Project};
use crate::os::{File, Lock};

/// An agent is waiting, so the lock is tried often.
const RETRY_PAUSE: Duration = Duration::from_millis(2);

/// Opens a lock file beside the store.
pub(super) fn lock_file(context: &Context, name: &str) -> Result<File> {
    let folder = context.places.checkpoints().join("locks");
    context
        .system
        .disk
        .make_private_dirs(&folder)
        .and_then(|dir| dir.open_or_create(name))
        .at("lock", folder.join(name))
}

/// Waits for a lock, which lasts as long as the returned file.
pub(super) fn wait_for(context: &Context, name: &str) -> Result<File> {
    let file = lock_file(context, name)?;
    context.system.wait_for_lock(&file, RETRY_PAUSE)?;
    Ok(file)
}

/// Waits for the project. Of those that become late meanwhile only one goes on waiting, since they would all save the
/// same, and a long checkpoint would otherwise gather a process for each of an agent's steps.
pub(super) fn wait_for_project(context: &Context, project: &Project, is_late: &dyn Fn() -> bool) -> Result<File> {
    let name = project.history.name.as_str();
    let file = lock_file(context, name)?;
    let mut place_in_queue = None;
    while !file.try_lock(Lock::Exclusive).unwrap_or(true) {
        context.system.check_interrupt()?;
        if place_in_queue.is_none() && is_late() {
            let queue = lock_file(context, &format!("{name}.late"))?;
            if !queue.try_lock(Lock::Exclusive).unwrap_or(true) {
                return Err(Error::new(ErrorKind::Busy, "an earlier checkpoint or a rewind was still running"));
            }
            place_in_queue = Some(queue);
        }
        context.system.clock.sleep(RETRY_PAUSE);
    }
    Ok(file)
}
