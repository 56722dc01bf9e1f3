//! What only macOS has. It is written from Apple's manual pages and the source of the kernel, XNU, for macOS 13 and
//! later.

mod attributes;
mod files;
mod filesystem;
mod libproc;
mod others;
mod process;

pub(crate) use attributes::*;
pub(crate) use files::*;
pub(crate) use filesystem::*;
pub(crate) use others::*;
pub(crate) use process::*;
