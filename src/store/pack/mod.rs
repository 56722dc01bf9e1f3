//! Packs, which hold the objects.
//!
//! A [`Writer`] gathers objects in blocks and hands those to its outbox, which fills, uploads and commits packs.
//! A [`Reader`] gets objects back, one at a time or in bulk.

mod block_cache;
mod bulk;
mod check;
mod class;
mod compress;
mod copy;
mod layout;
mod outbox;
mod reader;
mod spans;
mod uncommitted;
mod unstored;
mod writer;

pub(crate) use bulk::Batch;
pub(super) use check::check_frames;
pub use compress::Compression;
pub(super) use compress::decompress;
pub(crate) use copy::{Wanted, copy};
pub(super) use layout::{find_directory, read_directory};
pub(crate) use reader::Reader;
pub(crate) use writer::{PendingCommit, Writer};
