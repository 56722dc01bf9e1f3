//! The portable way, by the calls that POSIX has.

mod dirs;
mod lacking;
mod own_process;
mod status;

pub(crate) use dirs::*;
pub(crate) use lacking::*;
pub(crate) use own_process::*;
pub(crate) use status::*;
