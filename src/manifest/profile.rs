//! The built-in profiles, as the rest of the crate sees them.

pub(crate) use super::built_in::{about, is_implied_for_directories, names, text};
pub(crate) use super::document::load_profile as load;
