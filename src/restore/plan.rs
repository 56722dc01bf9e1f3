//! What a restore in place would change. A dry run shows the very plan that would be carried out.

use std::collections::{BTreeMap, BTreeSet};

use super::owners::Owners;
use crate::base::path::RelPath;
use crate::format::snapshot::{Content, Entry, Extent, Form, Node, Note};
use crate::format::{Label, ObjectId, codec};
use crate::manifest::{CompiledRules, KeyChange, LeftOut};
use crate::root::Unmet;

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Add,
    Change,
    Remove,
    /// Only the attributes differ.
    SetAttributes,
    /// Only a directory's mtime differs, which is not worth showing.
    SetMtime,
    /// These accepted keys change in a settings file, which is made if it is missing.
    Merge(Vec<KeyChange>),
    /// A malformed settings file is moved aside for a new one.
    ReplaceBroken(Vec<KeyChange>),
    /// A settings file that was moved aside comes back. The one in its place may be moved aside in turn.
    Reinstate {
        sets_aside: bool,
    },
}

impl Action {
    /// Whether what is there stays, and only gets other attributes.
    pub(super) fn keeps_the_file(&self) -> bool {
        matches!(self, Self::SetAttributes | Self::SetMtime)
    }

    pub(super) fn removes(&self) -> bool {
        matches!(self, Self::Remove)
    }

    /// Whether the live file stays in the root under another name.
    pub(super) fn sets_aside(&self) -> bool {
        matches!(self, Self::ReplaceBroken(_) | Self::Reinstate { sets_aside: true })
    }
}

/// One path that changes.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub path: RelPath,
    pub action: Action,
    /// The live entry and the wanted one, encoded. A plan may have millions of items, and they would be most of it.
    entries: Box<[u8]>,
    /// It is a settings file, of which only the accepted keys may change.
    pub(super) is_settings: bool,
}

pub(crate) struct Plan {
    /// In path order.
    pub items: Vec<Item>,
    /// What the snapshot holds and the restore may not put back.
    pub not_restored: Vec<LeftOut>,
    /// What the restore leaves as it is in the root.
    pub left_as_it_is: Vec<LeftOut>,
    /// The snapshot's gaps among the selected paths, and what else of it could not be put back.
    pub gaps: Vec<LeftOut>,
    /// What the target is known beforehand not to hold.
    pub unmet: Vec<Unmet>,
    pub owners: Owners,
    /// Whether it takes back a restore of this very source on this host.
    pub is_undo: bool,
    /// The root, or the mount point inside it that all changes lie beneath.
    pub base: RelPath,
    /// The plans for the source's other roots, if this is the first's. Each has its root's own paths.
    pub others: Vec<(Label, Plan)>,
    /// The rules that the snapshot was made under.
    pub(super) made_under: CompiledRules,
    /// The SQLite journals that must not outlive the databases that are replaced, whether or not they exist.
    pub(super) stale_journals: BTreeSet<RelPath>,
    /// What an undo knows about settings files.
    pub(super) notes: BTreeMap<RelPath, Note>,
}

impl Item {
    pub(super) fn new(path: &RelPath, action: Action, live: Option<&Entry>, wanted: Option<&Entry>) -> Self {
        let entries = codec::encode(&(live.map(without_inline_bytes), wanted))[..].into();
        Self { path: path.clone(), action, entries, is_settings: false }
    }

    /// What is in the root now. It is only for comparing: its content may be in no store.
    pub fn live(&self) -> Option<Entry> {
        self.entries().0
    }

    /// What the snapshot has.
    pub fn wanted(&self) -> Option<Entry> {
        self.entries().1
    }

    /// The live entry and the wanted one.
    pub fn entries(&self) -> (Option<Entry>, Option<Entry>) {
        codec::decode_own(&self.entries)
    }

    pub(super) fn for_settings(self) -> Self {
        Self { is_settings: true, ..self }
    }

    pub(super) fn involves_a_database(&self) -> bool {
        let is_database = |entry: &Entry| matches!(entry.node, Node::File(_, Form::Database));
        matches!(self.action, Action::Add | Action::Change | Action::Remove) && self.has_entry(is_database)
    }

    /// Whether the live entry or the wanted one passes the test.
    pub(super) fn has_entry(&self, test: impl Fn(&Entry) -> bool) -> bool {
        let (live, wanted) = self.entries();
        live.iter().chain(&wanted).any(test)
    }
}

/// The same entry, with the hash of a very small file in place of its bytes.
fn without_inline_bytes(entry: &Entry) -> Entry {
    let mut entry = entry.clone();
    if let Node::File(Content(extents), _) = &mut entry.node
        && let [Extent::Inline(bytes)] = &extents[..]
    {
        *extents = vec![Extent::Chunk(ObjectId::of(bytes), bytes.len() as u64)];
    }
    entry
}

impl Plan {
    /// Itself and the others, each with the name of its root.
    pub fn each_root(&self) -> impl Iterator<Item = (Option<&Label>, &Self)> {
        std::iter::once((None, self)).chain(self.others.iter().map(|(name, plan)| (Some(name), plan)))
    }

    pub fn changes_anything(&self) -> bool {
        self.each_root().any(|(_, plan)| !plan.items.is_empty())
    }

    pub(super) fn item(&self, path: &RelPath) -> Option<&Item> {
        self.items.binary_search_by(|item| item.path.cmp(path)).ok().map(|at| &self.items[at])
    }

    /// The paths at which a database is added, replaced or removed, as the disk compares them.
    pub(super) fn database_names(&self, compiled: &CompiledRules) -> BTreeSet<RelPath> {
        let databases = self.items.iter().filter(|item| item.involves_a_database());
        databases.map(|item| compiled.comparable(&item.path).into_owned()).collect()
    }
}
