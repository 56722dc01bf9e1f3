//! Applying many changes to one history's list of snapshots, in one pass over that list however many they are.

use std::collections::{HashMap, HashSet};

use super::history::{Listing, Version};
use crate::format::ObjectId;

pub(super) enum ListChange<'a> {
    Add(&'a Listing),
    Replace(ObjectId, &'a Listing),
    Remove(ObjectId),
}

pub(super) fn apply(list: &mut Vec<Listing>, changes: &[ListChange<'_>]) {
    let mut editor = Editor::new(list, changes);
    for change in changes {
        match *change {
            ListChange::Add(listing) => editor.add(listing),
            ListChange::Replace(id, listing) => editor.replace(id, listing),
            ListChange::Remove(id) => editor.remove(id),
        }
    }
    let removed = editor.removed;
    if !removed.is_empty() {
        let mut positions = 0..;
        list.retain(|_| positions.next().is_some_and(|position| !removed.contains(&position)));
    }
    put_versions_in_order(list);
}

struct Editor<'a> {
    list: &'a mut Vec<Listing>,
    /// Where each listed snapshot stands, if a change is about it.
    positions: HashMap<ObjectId, usize>,
    /// The positions of the listings that are to go at the end.
    removed: HashSet<usize>,
}

impl<'a> Editor<'a> {
    fn new(list: &'a mut Vec<Listing>, changes: &[ListChange<'_>]) -> Self {
        let mut concerned = HashSet::new();
        for change in changes {
            match *change {
                ListChange::Add(listing) => concerned.extend([listing.id]),
                ListChange::Replace(id, listing) => concerned.extend([id, listing.id]),
                ListChange::Remove(id) => concerned.extend([id]),
            }
        }
        let mut positions = HashMap::new();
        for (position, listing) in list.iter().enumerate() {
            if concerned.contains(&listing.id) {
                positions.insert(listing.id, position);
            }
        }
        Self { list, positions, removed: HashSet::new() }
    }

    /// Repair may have salvaged a snapshot just before its writer committed. It is listed only once.
    fn add(&mut self, listing: &Listing) {
        // Format 1 gives a snapshot a new name by adding it again.
        if self.positions.get(&listing.id).is_some_and(|position| self.list[*position].version == listing.version) {
            return self.replace(listing.id, listing);
        }
        self.remove(listing.id);
        self.positions.insert(listing.id, self.list.len());
        self.list.push(listing.clone());
    }

    fn replace(&mut self, id: ObjectId, listing: &Listing) {
        let Some(position) = self.positions.remove(&id) else { return };
        self.remove(listing.id);
        self.positions.insert(listing.id, position);
        self.list[position] = listing.clone();
    }

    fn remove(&mut self, id: ObjectId) {
        self.removed.extend(self.positions.remove(&id));
    }
}

/// An ordinary snapshot that arrives after later ones, as a mended one does, goes before the first of those.
fn put_versions_in_order(list: &mut [Listing]) {
    let is_ordinary = |listing: &&Listing| matches!(listing.version, Version::Saved(_));
    if list.iter().filter(is_ordinary).is_sorted_by_key(|listing| listing.version) {
        return;
    }
    let mut places = HashMap::new();
    let mut highest = 0;
    for listing in list.iter() {
        match listing.version {
            Version::Saved(number) => {
                highest = highest.max(number);
                places.insert(listing.id, number)
            }
            Version::Safety(_) | Version::Salvaged => places.insert(listing.id, highest),
        };
    }
    list.sort_by_key(|listing| places[&listing.id]);
}
