//! What a user says about a snapshot: its name, its message and its tags.

use std::collections::BTreeSet;

use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::{Change, Listing, StoreFormat};
use crate::format::{HistoryId, Label};
use crate::store::Store;

/// Messages and tags are in the log, all of which is in memory, so they are bounded.
const MAX_MESSAGE_BYTES: usize = 4096;
const MAX_TAGS: usize = 32;

/// A snapshot's message and tags. An empty message is none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Annotations {
    pub message: String,
    pub tags: BTreeSet<Label>,
}

impl Annotations {
    pub fn new(message: Option<&str>, tags: &[Label]) -> Self {
        Self { message: message.unwrap_or_default().to_owned(), tags: tags.iter().cloned().collect() }
    }

    pub fn of(listing: &Listing) -> Self {
        Self { message: listing.fields.get(&Listing::MESSAGE).unwrap_or_default(), tags: listing.tags() }
    }

    /// Fails unless `store` can hold them.
    pub fn check(&self, store: &Store) -> Result<()> {
        if self.message.len() > MAX_MESSAGE_BYTES {
            return Err(Error::new(ErrorKind::Limit, format!("a message has at most {MAX_MESSAGE_BYTES} bytes")));
        }
        if self.tags.len() > MAX_TAGS {
            return Err(Error::new(ErrorKind::Limit, format!("a snapshot has at most {MAX_TAGS} tags")));
        }
        if *self == Self::default() { Ok(()) } else { store.need_format_2("a message or a tag") }
    }

    pub fn apply_to(&self, listing: &mut Listing) {
        let Self { message, tags } = self;
        listing.fields.assign(&if message.is_empty() {
            Listing::MESSAGE.unset()
        } else {
            Listing::MESSAGE.set_to(message)
        });
        listing.fields.assign(&if tags.is_empty() { Listing::TAGS.unset() } else { Listing::TAGS.set_to(tags) });
    }
}

/// Takes over what has been edited more often in another store's listing of the same snapshot.
pub(crate) fn copy_edits(from: &Listing, listing: &mut Listing) {
    if from.renames() > listing.renames() {
        listing.name = from.name.clone();
        listing.fields.set(&Listing::RENAMES, &from.renames());
    }
    if from.edits() > listing.edits() {
        Annotations::of(from).apply_to(listing);
        listing.fields.set(&Listing::EDITS, &from.edits());
    }
}

/// The change that puts `listing` in the place of the one with the same id. Format 1 does that by adding it again.
pub(crate) fn relisting(format: StoreFormat, source: &HistoryId, listing: Listing) -> Change {
    match format {
        StoreFormat::One => Change::AddSnapshot(source.clone(), listing),
        StoreFormat::Two => Change::Relist(source.clone(), listing.id, listing),
    }
}
