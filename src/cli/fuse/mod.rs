//! A [`View`](snapkeep::view::View) as a FUSE filesystem. All that it shows is decided in the library.
//!
//! It speaks Linux's version of the protocol. It is the one part of the command that is particular to a system.

#[cfg(target_os = "linux")]
mod attributes;
#[cfg(target_os = "linux")]
mod filesystem;
#[cfg(target_os = "linux")]
mod mount;
#[cfg(target_os = "linux")]
mod prefetch;
#[cfg(not(target_os = "linux"))]
mod unsupported;
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
mod warnings;

#[cfg(target_os = "linux")]
pub(super) use mount::Mount;
#[cfg(not(target_os = "linux"))]
pub(super) use unsupported::Mount;
pub(super) use warnings::Warnings;
