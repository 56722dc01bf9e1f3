//! What every layer uses: errors, paths inside a root, text that is safe to show, and threads.

pub(crate) mod error;
pub(crate) mod notice;
pub(crate) mod path;
pub(crate) mod remedy;
pub(crate) mod sorted;
pub mod text;
pub(crate) mod threads;
