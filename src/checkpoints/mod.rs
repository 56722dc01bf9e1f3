//! Checkpoints: snapshots of projects, in a local store of their own, and rewinding to them.
//!
//! `find.rs` says which project a directory means, and `take.rs` takes its checkpoint within the `room.rs` that there
//! is. `timeline.rs` shows them. `rewind.rs` goes back to a `target.rs` along the `lineage.rs`, and leaves alone what
//! `spared.rs` names. An undo goes forward through `runs.rs`. `thin.rs` keeps the store small, by the rules of `keep.rs`.
//! `watch.rs` takes checkpoints as files change, and `watcher.rs` finds the process that spares them the walk.
//! All else is done by the ordinary verbs, to which a project stands in for a source.

mod background;
mod failures;
mod find;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzzing;
mod keep;
mod lineage;
mod lock;
mod rewind;
mod room;
mod runs;
mod spared;
mod steps;
mod take;
mod target;
mod thin;
mod timeline;
mod warnings;
mod watch;
mod watcher;

pub(crate) use failures::{note_failure, recent_failures};
pub(crate) use find::{locate, project_of};
pub use rewind::RewindOptions;
pub(crate) use rewind::{restore, rewind, undo};
pub(crate) use steps::new_step;
pub use take::CheckpointOptions;
pub(crate) use take::{Request, checkpoint, take};
pub use target::When;
pub(crate) use thin::{THIN_ARGUMENTS, thin, thin_unless_running};
pub(crate) use timeline::{projects, timeline};
pub(crate) use watch::watch;
pub(crate) use watcher::{WATCHER_ARGUMENTS, run_watcher_until_idle, start_watcher};
