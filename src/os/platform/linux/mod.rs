//! What Linux does in its own way, in every build for it.

mod allocator;
mod files;
mod filesystem;
mod process;

pub(crate) use allocator::*;
pub(crate) use files::*;
pub(crate) use filesystem::*;
pub(crate) use process::*;
