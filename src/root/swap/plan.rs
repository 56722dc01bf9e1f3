//! The description of a swap: where its staging directory is, and what it does to which path.
//!
//! A restore writes this to its journal before the swap begins, so that a rollback needs nothing else.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::path::{Name, RelPath};
use crate::format::Time;
use crate::os::{Attributes, Stat};
use crate::root::reserved::STAGING;

/// Where one restore has its staging directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Staging {
    /// A random number that names the directory. A root without such a directory is not the one that the restore
    /// began in.
    pub token: u64,
    /// Where it is made: the root, or the mount point that all changes lie beneath, since no rename crosses one.
    pub base: RelPath,
    /// Once the staging directory is gone, the base gets the mode and time below, if it still has this inode.
    pub base_inode: u64,
    pub base_mode: u16,
    pub base_mtime: Time,
}

impl Staging {
    pub(super) fn name(&self) -> String {
        format!("{:016x}", self.token)
    }

    /// The number in the names of the files that this restore moves aside.
    pub fn aside_number(&self) -> u32 {
        self.token as u32
    }

    /// Where it lies in the root.
    pub fn path(&self) -> Result<RelPath> {
        Ok(self.base.join(&Name::new(STAGING.as_bytes())?).join(&Name::new(self.name().into_bytes())?))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Swap {
    /// In path order.
    pub steps: Vec<SwapStep>,
    /// In path order: whatever gets new attributes, and every directory that a step changes.
    pub touches: Vec<Touch>,
}

impl Swap {
    pub(super) fn numbered_steps(&self) -> impl DoubleEndedIterator<Item = (StepNumber, &SwapStep)> {
        self.steps.iter().enumerate().map(|(number, step)| (StepNumber(number), step))
    }
}

/// A step's position in [`Swap::steps`]. Its staged file and the file that it displaces are both named by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct StepNumber(pub usize);

impl StepNumber {
    pub(super) fn file_name(self) -> String {
        self.0.to_string()
    }

    /// The file's name in the staging directory, as a path.
    pub(super) fn as_path(self) -> RelPath {
        RelPath::new(self.file_name().into_bytes()).expect("digits are a valid path")
    }

    /// The path in the root that the step is about. A helper is not trusted, and may answer with a number that no step
    /// has. That number is then shown in place of a path, since it is no reason to take back a swap that is done.
    pub fn path_in(self, steps: &[SwapStep]) -> RelPath {
        match steps.get(self.0) {
            Some(step) => step.path.clone(),
            None => self.as_path(),
        }
    }
}

/// A path that is emptied, filled, or both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SwapStep {
    pub path: RelPath,
    /// What is there before the swap.
    pub old: Option<Stat>,
    /// The staged file. A directory is not staged, but made in place.
    pub new: Option<Stat>,
    pub make_dir: bool,
    /// The old file is to stay in the root: under another name if a new one takes its place.
    pub keep_old: bool,
}

impl SwapStep {
    pub(super) fn had_dir(&self) -> bool {
        self.old.is_some_and(|old| old.is_dir())
    }

    pub(super) fn empties(&self) -> bool {
        self.old.is_some() && (self.fills() || !self.keep_old)
    }

    pub(super) fn fills(&self) -> bool {
        self.make_dir || self.new.is_some()
    }
}

/// A path whose attributes the swap sets or disturbs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Touch {
    pub path: RelPath,
    /// What is there now, with its attributes.
    pub old: Option<(Stat, Attributes)>,
    /// `None` for a directory that is removed.
    pub new: Option<Attributes>,
    /// The restore is not about this directory, so a time that cannot be put back is not reported as unmet.
    pub incidental: bool,
}

/// A file that was not what the journal expected, and where it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub path: RelPath,
    pub now_at: RelPath,
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path == self.now_at {
            write!(f, "{} has changed since the restore put it there, and stays", self.path)
        } else {
            write!(f, "what was at {} is in no snapshot, and is kept as {}", self.path, self.now_at)
        }
    }
}
