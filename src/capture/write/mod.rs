//! Writing a snapshot: its chunks, lists and trees, and at last its record.
//!
//! All that a snapshot needs is in the store when it is committed, and nothing is written that a reader would refuse.
//! Create, safety snapshots and import all go through here, and so does a look at a live root that stores nothing.

mod chunker;
mod commit;
mod content;
mod patch;
mod pieces;
mod remainder;
mod roots;
mod scope;
mod totals;
mod tree_builder;
mod writer;

pub(crate) use chunker::Cut;
pub(crate) use commit::{Draft, Extras};
pub(crate) use content::CaptureFailure;
pub(crate) use roots::{OtherRoot, StoredRoot};
pub(crate) use totals::Totals;
pub(crate) use tree_builder::TreeBuilder;
pub(crate) use writer::SnapshotWriter;
