//! Changing a root so that a crash at any moment can be rolled back.
//!
//! A restore stages its new files in a directory inside the root (`stage`), and then exchanges them for the live
//! ones by renames (`exchange`). Step N's new file waits as `new/N`, and the file that it displaces is kept as
//! `old/N`. No rename replaces anything, so where the files lie tells how far a swap got (`rollback`).

mod exchange;
mod plan;
mod rollback;
mod stage;
mod staging_dir;
mod unmet;

pub(crate) use plan::{Kept, Staging, StepNumber, Swap, SwapStep, Touch};
pub(crate) use stage::{Destination, Names, Put, StagedBatch, put_all};
pub(super) use staging_dir::{StagingDir, has_unfinished_restore, holds_displaced_files, remove_staging};
pub(crate) use unmet::{Limitation, Refused, Unmet};
