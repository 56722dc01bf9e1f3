//! The index, which says where objects lie. It is made of segments, and can be rebuilt from the packs alone.

mod file;
mod lookup;
pub(super) mod merge;
mod rebuild;
mod segment;
mod table;

pub(super) use lookup::Chain;
pub(crate) use lookup::Index;
pub(super) use segment::{Segment, Segments};
