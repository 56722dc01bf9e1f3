//! The index, which says where objects lie. It is made of segments, and can be rebuilt from the packs alone.

mod chains;
mod file;
mod lookup;
pub(super) mod merge;
mod rebuild;
mod segment;
mod table;

pub(super) use chains::Chains;
pub(crate) use lookup::Index;
pub(super) use segment::{Segment, Segments};
