//! Naming, un-naming and tagging a snapshot after it was made.

use super::choose::choose_exact_history;
use crate::base::error::{Error, ErrorKind, Result};
use crate::config::{Context, Stores};
use crate::format::Label;
use crate::maintain;
use crate::report::SnapshotInfo;
use crate::snapshot::{Selector, SnapshotName, SourceRef, select};

/// What becomes of a snapshot's name.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum NameChange {
    /// It stays as it is.
    #[default]
    Keep,
    /// The snapshot gets this one, which no other of its history may have.
    Set(SnapshotName),
    /// The snapshot has none afterwards, so that retention may forget it.
    Remove,
}

/// What is changed about a snapshot. Messages and tags need a store of format 2.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EditOptions {
    /// Its name.
    pub name: NameChange,
    /// A new message. An empty one takes the message away.
    pub message: Option<String>,
    /// Tags to add.
    pub add_tags: Vec<Label>,
    /// Tags to take away. One that it does not have is passed over.
    pub remove_tags: Vec<Label>,
}

pub(crate) fn edit(
    context: &Context,
    source: &SourceRef,
    selector: &Selector,
    options: &EditOptions,
) -> Result<SnapshotInfo> {
    if *options == EditOptions::default() {
        return Err(Error::new(ErrorKind::Usage, "nothing to change was given: a name, a message or a tag"));
    }
    if let Some(tag) = options.add_tags.iter().find(|tag| options.remove_tags.contains(tag)) {
        return Err(Error::new(ErrorKind::Usage, format!("the tag {tag} cannot be both added and taken away")));
    }
    let store = Stores::new(context).main()?;
    let state = store.state();
    let history = choose_exact_history(context, &state, source)?;
    let id = select(&state, &history, selector, &context.now())?.id;
    let edited = maintain::edit(&store, &history, id, |name, annotations| {
        match &options.name {
            NameChange::Keep => {}
            NameChange::Set(new) => *name = Some(new.0.clone()),
            NameChange::Remove => *name = None,
        }
        if let Some(message) = &options.message {
            annotations.message = message.clone();
        }
        annotations.tags.retain(|tag| !options.remove_tags.contains(tag));
        annotations.tags.extend(options.add_tags.iter().cloned());
    })?;
    Ok(SnapshotInfo::new(&history, &edited))
}
