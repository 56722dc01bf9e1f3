//! Joining the trees of several roots into one snapshot's, as `snapshot/roots.rs` describes it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::totals::Totals;
use super::writer::{SnapshotWriter, unreadable};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::format::snapshot::{Entry, Form, Meta, Node};
use crate::format::{Label, Time};
use crate::manifest::Rules;
use crate::snapshot::{IndexedRoot, OTHER_ROOTS, ROOT_INDEX, RootIndex, mark_other_roots, other_roots_path};

/// One root whose objects have all been stored.
pub(crate) struct StoredRoot {
    pub entry: Entry,
    pub totals: Totals,
    pub rules: Rules,
}

/// Which of a source's other roots something is, and what the index says of it besides its rules.
#[derive(Clone)]
pub(crate) struct OtherRoot {
    pub name: Label,
    pub place: String,
    pub files: Vec<String>,
}

impl SnapshotWriter<'_> {
    /// The first root with the others in it.
    pub fn join_roots(&self, mut first: StoredRoot, others: Vec<(OtherRoot, StoredRoot)>) -> Result<StoredRoot> {
        if others.is_empty() {
            return Ok(first);
        }
        if self.trees.find(&first.entry, &other_roots_path())?.is_some() {
            let message =
                format!("the root holds {OTHER_ROOTS}, which is the name that its other roots are saved under");
            return Err(Error::new(ErrorKind::Refused, message).with_hint("move that directory out of the root"));
        }
        // Nothing here may vary from run to run, or no two snapshots would be alike.
        let own_meta = |mode| Meta { mode, mtime: Time::default(), xattrs: Vec::new(), ..first.entry.meta };
        let mut index = RootIndex::new();
        let mut children = BTreeMap::new();
        for (OtherRoot { name, place, files }, stored) in others {
            let mut entry = stored.entry;
            if !files.is_empty() {
                entry.meta = own_meta(0o700);
            }
            children.insert(Name::new(name.as_str().as_bytes())?, entry);
            first.totals.add(stored.totals);
            let rules = RawValue::from_string(stored.rules.to_json()).map_err(unreadable)?;
            index.insert(name, IndexedRoot { root: place, files, rules });
        }
        let content = self.store_bytes(&serde_json::to_vec_pretty(&index).map_err(unreadable)?, None)?;
        let index = Entry { meta: own_meta(0o600), node: Node::File(content, Form::Plain), link: None };
        first.totals.count(&index);
        children.insert(Name::new(ROOT_INDEX.as_bytes())?, index);

        let others = self.store_directory(own_meta(0o700), children)?;
        first.entry = self.with_entry_at(&first.entry, &other_roots_path(), others)?;
        first.totals.drop_nameless_owners();
        mark_other_roots(&mut first.rules);
        Ok(first)
    }

    /// Takes back [`Self::join_roots`].
    pub fn without_other_roots(&self, top: &Entry) -> Result<Entry> {
        let mut children: BTreeMap<Name, Entry> = self.trees.children(top.tree())?.collect::<Result<_>>()?;
        children.retain(|name, _| name.as_bytes() != OTHER_ROOTS.as_bytes());
        self.store_directory(top.meta.clone(), children)
    }

    pub fn store_directory(&self, meta: Meta, children: BTreeMap<Name, Entry>) -> Result<Entry> {
        let mut tree = self.tree(None, &[]);
        for (name, entry) in children {
            tree.push(name, entry)?;
        }
        Ok(Entry { meta, node: Node::Dir(tree.finish()?), link: None })
    }

    /// The directory `top` with `entry` at `path` beneath it. The directories on the way have to exist.
    pub fn with_entry_at(&self, top: &Entry, path: &RelPath, entry: Entry) -> Result<Entry> {
        let Some((parent, name)) = path.split() else { return Ok(entry) };
        let dir = self.trees.find(top, &parent)?.ok_or_else(|| unreadable(format!("{parent} is missing")))?;
        let mut children: BTreeMap<Name, Entry> = self.trees.children(dir.tree())?.collect::<Result<_>>()?;
        children.insert(name, entry);
        self.with_entry_at(top, &parent, self.store_directory(dir.meta, children)?)
    }
}
