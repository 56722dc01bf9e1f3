//! Restoring into a directory of the user's choice. Nothing is overwritten, and nothing appears
//! there until all of it is verified and durable.
//!
//! `extraction` is the request, with its checks. `run` has the steps in order, and `stage` writes the files.

mod extraction;
mod run;
mod stage;

pub(crate) use extraction::{Extracted, Extraction};
