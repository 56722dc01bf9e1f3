//! All that is particular to a system. Nothing else in the library asks which one it runs on.
//!
//! | build | files | processes and mounts | what every system does in its own way |
//! |---|---|---|---|
//! | Linux | `linux_fast/` | `linux_fast/` | `linux/` |
//! | Linux, with the feature `portable` | `portable/` | `linux_programs.rs` | `linux/` |
//! | macOS | `portable/` | `macos/` | `macos/` |
//!
//! Each column has the same items in every row. The second row is there so that the tests can run on Linux nearly all
//! that a Mac runs.

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("snapkeep runs on Linux and macOS");

#[cfg(target_os = "linux")]
mod linux;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod linux_fast;
#[cfg(all(target_os = "linux", feature = "portable"))]
mod linux_programs;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", feature = "portable"))]
mod portable;
#[cfg(any(target_os = "macos", test))]
mod start_block;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub(crate) use linux_fast::*;
#[cfg(all(target_os = "linux", feature = "portable"))]
pub(crate) use linux_programs::*;
#[cfg(target_os = "macos")]
pub(crate) use macos::*;
#[cfg(any(target_os = "macos", feature = "portable"))]
pub(crate) use portable::*;
