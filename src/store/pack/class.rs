//! The two classes of objects. They never share a block or a pack, so that walking a snapshot reads no file contents.

use crate::format::ObjectKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PackClass {
    /// The contents of files.
    Chunks,
    /// Lists, trees and records.
    Structure,
}

impl PackClass {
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
    pub fn get(&self, class: PackClass) -> &T {
        match class {
            PackClass::Chunks => &self.chunks,
            PackClass::Structure => &self.structure,
        }
    }

    pub fn get_mut(&mut self, class: PackClass) -> &mut T {
        match class {
            PackClass::Chunks => &mut self.chunks,
            PackClass::Structure => &mut self.structure,
        }
    }
}
