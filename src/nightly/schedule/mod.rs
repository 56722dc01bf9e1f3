//! Having cron, systemd or launchd run the job.

mod ask;
mod cron;
mod install;
mod launchd;
mod line;
mod systemd;
mod times;

pub use install::ScheduleOptions;
pub(crate) use install::{install, remove, show};
