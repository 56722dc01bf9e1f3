//! `mount` on a system other than Linux.

use std::path::Path;
use std::sync::Arc;

use snapkeep::view::View;
use snapkeep::{CancelToken, Error, ErrorKind, Result};

use super::warnings::Warnings;

/// There can be none.
pub(crate) enum Mount {}

impl Mount {
    pub fn new(_view: View, _point: &Path, _warnings: Arc<Warnings>) -> Result<Self> {
        Err(Error::new(ErrorKind::Unsupported, "snapshots can be mounted only on Linux")
            .with_hint("`snapkeep ui`, `ls`, `cat` and `restore --to` show them here too"))
    }

    pub fn serve_until(self, _cancel: &CancelToken) -> Result<()> {
        match self {}
    }
}
