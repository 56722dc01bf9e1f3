//! What stands in for the walk of a directory, for as long as a watcher sees no change in it or beneath it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::project::Basis;
use crate::base::path::RelPath;
use crate::manifest::LeftOut;
use crate::os::FileId;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// A watch follows a directory that is moved, so the summary is of this one, whichever has the path now.
    pub identity: FileId,
    pub basis: Basis,
    /// A hash of all that the walk saw there. The stat cache binds it to a tree.
    pub status: [u8; 32],
    pub paths: usize,
    pub files: u64,
    pub bytes: u64,
    pub users: Vec<u32>,
    pub groups: Vec<u32>,
    pub left_out: Vec<LeftOut>,
}

/// The outermost directories in which nothing has changed.
pub(super) type Unchanged = HashMap<RelPath, Summary>;

/// A moment in a watcher's life. Each answer has a higher one than the last.
pub(super) type Ticket = u64;
