//! The two classes of objects. They never share a block or a pack, so that walking a snapshot reads no file contents.

use crate::format::ObjectKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// The contents of files.
    Chunks,
    /// Lists, trees and records.
    Structure,
}

impl Class {
    pub const ALL: [Self; 2] = [Self::Chunks, Self::Structure];

    pub fn of(kind: ObjectKind) -> Self {
        if kind.is_structure() { Self::Structure } else { Self::Chunks }
    }
}

/// One value for each class.
#[derive(Default)]
pub(super) struct PerClass<T> {
    pub chunks: T,
    pub structure: T,
}

impl<T> PerClass<T> {
    pub fn get(&self, class: Class) -> &T {
        match class {
            Class::Chunks => &self.chunks,
            Class::Structure => &self.structure,
        }
    }

    pub fn get_mut(&mut self, class: Class) -> &mut T {
        match class {
            Class::Chunks => &mut self.chunks,
            Class::Structure => &mut self.structure,
        }
    }
}
