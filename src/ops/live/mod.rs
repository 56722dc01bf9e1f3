//! The steps that all verbs on a live root share: reaching it, locking it, recovering it, and checking its guards.

mod enter;
mod guards;
mod lock;
mod look;
mod overlap;
mod root;

pub(crate) use enter::{enter, recover, recover_if_possible};
pub(crate) use guards::{Guards, check_all};
pub(crate) use lock::RootLock;
pub(crate) use look::{look, look_whole};
pub(crate) use overlap::{check_no_foreign_restore, foreign_restores};
pub(crate) use root::{LiveRoot, journal_of, missing_root, open_each_root, scratch_of};
