//! Finding damage. An audit finds the files that are at fault, and verify then works out which snapshots they affect.

mod affected;
mod audit;
mod faults;
mod log;
mod share;
mod verify;

pub(crate) use affected::Affected;
pub(super) use affected::{affected, selector_of};
pub(super) use audit::{Audit, PackCheck};
pub(crate) use faults::DamagedFile;
pub(super) use faults::Faults;
pub(crate) use share::Share;
pub(crate) use verify::{Depth, Verified, verify, verify_share};
pub(super) use verify::{Scope, assess};
