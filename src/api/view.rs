//! The verbs that a filesystem is built on.

use std::path::{Path, PathBuf};

use super::call::Call;
use super::options::ViewOptions;
use crate::base::error::Result;
use crate::view::{self, View};

/// # Mounting
impl Call {
    /// Opens the store's snapshots, or [its checkpoints](Self::on_checkpoints), as one read-only tree of inodes.
    pub fn view(&self, options: &ViewOptions) -> Result<View> {
        self.run(|context| View::open(context, options))
    }

    /// Fails unless a view can be mounted on this directory, and returns its real path. It has to be empty, and lie in no
    /// store.
    pub fn check_mount_point(&self, dir: &Path) -> Result<PathBuf> {
        self.run(|context| view::check_mount_point(context, dir))
    }
}
