//! A [`View`](snapkeep::view::View) as a FUSE filesystem. All that it shows is decided in the library.

mod attributes;
mod filesystem;
mod mount;
mod prefetch;
mod warnings;

pub(super) use mount::Mount;
pub(super) use warnings::Warnings;
