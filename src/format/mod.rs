//! All that is stored for good. **Nothing declared in this folder may change its encoding.**
//!
//! Records are encoded by position: a field's name is not stored, but its place and its type are, and so is the
//! order of an enum's variants. Every later release has to read what an earlier one wrote, so a change here needs a
//! new version of the format. `store-format.md` describes every byte, and golden tests hold them still.

pub(crate) mod codec;
mod id;
pub(crate) mod journal;
mod label;
mod metadata;
pub(crate) mod snapshot;
pub(crate) mod store;

pub(crate) use id::{FileName, Folder, ObjectId, ObjectKind};
pub use label::Label;
pub(crate) use label::SourceId;
pub(crate) use metadata::{Time, Xattr};
