//! Remembering a directory that was saved or restored before it was a source.

use crate::base::notice::Topic;
use crate::config::{Context, NewSource, Registry};
use crate::format::Label;
use crate::report::SourceInfo;

/// The snapshot or the restore has succeeded by now, so a config that cannot be written is only a warning.
pub(super) fn add_after_use(context: &Context, name: &Label, new: &NewSource) -> Option<SourceInfo> {
    match Registry::new(context).add(name, new) {
        Ok(source) => Some(SourceInfo::of(&source)),
        Err(error) => {
            context.warn(Topic::Source, format!("{name} was not added as a source: {error}"));
            None
        }
    }
}
