//! All that is stored for good. **Nothing declared in this folder may change its encoding.**
//!
//! Records are encoded by position: a field's name is not stored, but its place and its type are, and so is the
//! order of an enum's variants. Every later release has to read what an earlier one wrote, so a record can only gain
//! the numbered fields of `fields.rs`. `store-format.md` describes every byte, and golden tests hold them still.
//!
//! Three things are just as frozen, and are declared beside the code that they cannot be parted from:
//!
//! - `Rules` and every type in it, in `manifest/`. Each snapshot's record holds them as JSON.
//! - The config file, in `config/file.rs`. Users have written it, so no key may be renamed or removed.
//! - The name and the JSON fields of the nightly job's notes, in `ops/runs.rs`.

pub(crate) mod codec;
mod device;
mod fields;
mod id;
pub(crate) mod journal;
mod label;
mod metadata;
pub(crate) mod snapshot;
pub(crate) mod store;
mod value;

pub(crate) use device::{device_number, major_and_minor};
pub(crate) use fields::{Assignment, Extensible, Field, Fields};
pub(crate) use id::{FileName, Folder, ObjectId, ObjectKind};
pub(crate) use label::HistoryId;
pub use label::Label;
pub(crate) use metadata::{Time, Xattr};
