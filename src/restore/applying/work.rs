//! One root's share of a restore.

use crate::restore::journal::Journal;
use crate::restore::plan::Plan;
use crate::restore::request::Restore;

pub(crate) struct RootWork<'a> {
    pub restore: Restore<'a>,
    /// It has something to do.
    pub plan: &'a Plan,
    pub journal: Journal,
}
