//! The nightly job: running it, scheduling it, and telling how it has gone.

mod backup;
mod hooks;
mod runs;
pub(crate) mod schedule;
mod status;
mod trial;

pub(crate) use backup::{Event, Failed, Job, Report, Step, note_verify};
pub(crate) use hooks::notify;
pub(crate) use runs::Outcome;
pub(crate) use status::{MAX_AGE, SourceStatus, Status, is_overdue, status};
pub(crate) use trial::trial;
