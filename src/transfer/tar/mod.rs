//! Snapshots as tar archives, and archives as snapshots. Both stream, and neither unpacks to disk.

mod block;
mod decompress;
mod export;
mod fields;
mod headers;
mod import;
mod member;
mod pax;
mod reader;
mod sequential;
mod sparse;

pub(crate) use export::export;
pub(crate) use import::{Import, Imported, SpecialPath};
