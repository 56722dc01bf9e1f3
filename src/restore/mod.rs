//! Putting a snapshot back: into a new directory, or in place, all or nothing.
//!
//! A restore in place reads in this order:
//!
//! 1. `request` says which snapshot goes into which root.
//! 2. `planning` compares the two and makes a `plan`. It changes nothing.
//! 3. `applying` takes the safety snapshot, stages the new files, and swaps them in.
//! 4. `journal` is written before each of those steps, and rolls back a restore that fails or is killed.
//!
//! `extracting` is the restore into a directory, which overwrites nothing and so needs no plan or journal. Both
//! kinds choose paths with `select`, write files with `fill`, and give them `owners`. A settings file is merged, not
//! replaced, and `settings` works that out both for the plan and for the swap. `relocating` comes before all
//! of it, and gives the snapshot as it would be under other absolute paths.

mod applying;
mod extracting;
mod fill;
mod journal;
mod owners;
mod plan;
mod planning;
mod relocating;
mod request;
mod select;
mod settings;

pub(crate) use applying::{Applied, RootWork, apply};
pub(crate) use extracting::{Extracted, Extraction};
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use journal::encoding::{JournalStatus, decode as decode_journal, encode as encode_journal};
pub(crate) use journal::{Held, Journal};
pub use owners::Owner;
pub(crate) use owners::Owners;
pub(crate) use plan::{Action, Item, Plan};
pub(crate) use relocating::{Moves, Relocator};
pub(crate) use request::{Options, Restore};
pub(crate) use select::{expand_globs, select_paths};
