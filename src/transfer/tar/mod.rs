//! Snapshots as tar archives, and archives as snapshots. Both stream, and neither unpacks to disk.

mod decompress;
mod export;
mod fields;
mod import;
mod pax;
mod reader;
mod sequential;
mod sparse;

pub(crate) use export::{Exported, export};
pub(crate) use import::{Import, Imported};

/// Headers take one block, and data is padded to a whole number of them.
const BLOCK: u64 = 512;

fn padding(size: u64) -> u64 {
    size.wrapping_neg() % BLOCK
}
