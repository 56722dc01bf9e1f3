//! The nightly job: running it, scheduling it, and telling how it has gone.

mod heal;
mod job;
mod patience;
mod sample;
pub(crate) mod schedule;
mod status;
mod task;
mod trial;

pub use job::BackupOptions;
pub(crate) use job::backup_all;
pub use status::StatusOptions;
pub(crate) use status::status;
pub(crate) use trial::trial;
