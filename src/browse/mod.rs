//! Looking inside snapshots: what two of them, or one and a live root, differ in, when a path changed, and which
//! versions have a name or a text.
//!
//! Nothing here writes to a store or a root. Of a live settings file, only the accepted keys come out.

mod diff;
mod grep;
mod history;
mod lines;
mod patch;
mod path_glob;
mod same;
mod side;
mod side_by_side;
mod transcript;
mod version_set;
mod versions;

pub(crate) use diff::{Difference, DifferenceKind, diff};
pub(crate) use grep::{Cell, FileHits, Hit, Matcher, MatcherOptions, Place, grep};
pub(crate) use history::{Revision, history};
pub(crate) use lines::lines;
pub use lines::{Line, Lines};
pub(crate) use patch::{Patch, patch};
pub(crate) use path_glob::PathGlob;
pub(crate) use side::Side;
pub(crate) use side_by_side::side_by_side;
pub use side_by_side::{DiffRow, NumberedLine};
pub use transcript::{Message, Part, Speaker};
pub(crate) use version_set::VersionSet;
pub(crate) use versions::{Unread, Variant, VersionWalk, Versions};
