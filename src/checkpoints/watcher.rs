//! Finding a project's watcher, and starting one in the background for an agent's hooks.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tracing::debug;

use super::background::start_in_background;
use crate::config::{Context, Project};
use crate::os::FileId;
use crate::root::{WatcherAddress, WatcherClient, WatcherServer};

/// What the snapkeep command is given to run [`run_watcher_until_idle`], before the project's root.
pub(crate) const WATCHER_ARGUMENTS: [&str; 2] = ["background", "watcher"];

fn address_of(context: &Context, project: &Project) -> WatcherAddress {
    WatcherAddress {
        disk: context.system.disk.clone(),
        folder: context.places.checkpoints().join("watchers"),
        name: project.history.name.to_string(),
    }
}

pub(super) fn client_for(context: &Context, project: &Project, own_files: &[FileId]) -> Option<Arc<WatcherClient>> {
    WatcherClient::new(&address_of(context, project), &project.root, own_files).ok().map(Arc::new)
}

/// `None` if the project at `root` has a watcher already.
pub(super) fn become_watcher(context: &Context, root: &Path) -> io::Result<Option<WatcherServer>> {
    let project = Project::new(root, root).map_err(io::Error::other)?;
    WatcherServer::start(&address_of(context, &project), root)
}

/// Starts a watcher for the project at `root`, unless it has one, the config wants none, or it would be of no use.
pub(crate) fn start_watcher(context: &Context, root: &Path) {
    let Ok(project) = Project::new(root, root) else { return };
    if !context.config.checkpoints.watcher
        || address_of(context, &project).is_taken()
        || !context.system.disk.open_dir(root).is_ok_and(|dir| dir.as_file().can_be_watched())
    {
        return;
    }
    let [first, second] = WATCHER_ARGUMENTS.map(OsStr::new);
    if let Err(cause) = start_in_background(context, &[first, second, root.as_os_str()]) {
        debug!(%cause, "cannot start a watcher");
    }
}

/// A failure is not noted, since it only makes checkpoints walk.
pub(crate) fn run_watcher_until_idle(context: &Context, root: &Path) {
    // The user may have deleted all checkpoints since this was started.
    if context.places.checkpoint_store().exists()
        && let Ok(Some(server)) = become_watcher(context, root)
    {
        let _ = server.run(context.config.checkpoints.watcher_idle.0, &context.system.interrupt);
    }
}
