//! What a watcher of directories and files reports.

use crate::base::path::Name;

/// A watched directory or file. It has the same id for as long as it exists, under whatever name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WatchId(pub i32);

#[allow(dead_code, reason = "a system that has no watcher makes no event")]
pub(crate) enum Event {
    /// The file of this name was written to.
    Written(WatchId, Name),
    /// The watched file was opened.
    Opened(WatchId),
    /// Anything else, such as a new name in the directory, or the end of the watch.
    Changed(WatchId),
    /// Events have been lost.
    Overflow,
}
