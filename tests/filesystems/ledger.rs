//! What a writer says that it had during one round: each thing, with every name and every version of it.
//!
//! A ledger begins with what was acknowledged before the create started, so nothing older is in it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub type Id = u32;

/// The recipe for a file's bytes. The first and the last are apart, as they are edited in place.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Bytes {
    pub seed: u64,
    pub length: usize,
    pub first: u8,
    pub last: u8,
}

impl Bytes {
    pub fn new(seed: u64, length: usize) -> Self {
        Self { seed, length, first: 0, last: 0 }
    }

    pub fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.length];
        blake3::Hasher::new().update(&self.seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
        bytes[0] = self.first;
        bytes[self.length - 1] = self.last;
        bytes
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Version {
    Directory,
    Link(String),
    File(Bytes),
    /// A file that is being written from its start, and so may hold any prefix of these bytes.
    Growing(Bytes),
    /// A database before its first commit.
    EmptyDatabase,
    Database {
        seed: u32,
        commits: u32,
    },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Place {
    /// `None` is the source's root.
    pub parent: Option<Id>,
    pub name: String,
}

impl Place {
    pub fn inside(parent: Id, name: impl Into<String>) -> Self {
        Self { parent: Some(parent), name: name.into() }
    }
}

/// A file, link, directory or database. Its places and versions are in order, the present one last.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Thing {
    pub places: Vec<Place>,
    pub versions: Vec<Version>,
    pub is_new: bool,
    pub is_removed: bool,
}

impl Thing {
    pub fn existed_throughout(&self) -> bool {
        !self.is_new && !self.is_removed
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Ledger {
    pub things: BTreeMap<Id, Thing>,
    next_id: Id,
}

impl Ledger {
    /// The writer's own directory in the root, which holds all of its other things.
    pub const TOP: Id = 0;

    pub fn new(top: &str) -> Self {
        let mut ledger = Self { things: BTreeMap::new(), next_id: Self::TOP };
        ledger.add(Place { parent: None, name: top.to_owned() }, Version::Directory);
        ledger
    }

    /// Forgets all but the present state.
    pub fn begin_round(&mut self) {
        self.things.retain(|_, thing| !thing.is_removed);
        for thing in self.things.values_mut() {
            thing.places.drain(..thing.places.len() - 1);
            thing.versions.drain(..thing.versions.len() - 1);
            thing.is_new = false;
        }
    }

    pub fn add(&mut self, place: Place, version: Version) -> Id {
        let id = self.next_id;
        self.next_id += 1;
        self.things.insert(id, Thing { places: vec![place], versions: vec![version], is_new: true, is_removed: false });
        id
    }

    pub fn moved(&mut self, id: Id, place: Place) {
        self.things.get_mut(&id).unwrap().places.push(place);
    }

    pub fn changed(&mut self, id: Id, version: Version) {
        self.things.get_mut(&id).unwrap().versions.push(version);
    }

    pub fn removed(&mut self, id: Id) {
        self.things.get_mut(&id).unwrap().is_removed = true;
    }

    pub fn place(&self, id: Id) -> Place {
        self.things[&id].places.last().unwrap().clone()
    }

    pub fn version(&self, id: Id) -> Version {
        self.things[&id].versions.last().unwrap().clone()
    }

    /// The present path of a thing, relative to the root.
    pub fn path(&self, id: Id) -> String {
        self.path_of(&self.place(id))
    }

    pub fn path_of(&self, place: &Place) -> String {
        match place.parent {
            Some(parent) => format!("{}/{}", self.path(parent), place.name),
            None => place.name.clone(),
        }
    }

    /// Each name of a thing beneath each path of its parent. A snapshot is not of one instant, so
    /// it may have a directory under an earlier name and with later contents.
    pub fn all_paths(&self, id: Id) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for place in &self.things[&id].places {
            let Some(parent) = place.parent else {
                paths.insert(place.name.clone());
                continue;
            };
            for above in self.all_paths(parent) {
                paths.insert(format!("{above}/{}", place.name));
            }
        }
        paths
    }
}
