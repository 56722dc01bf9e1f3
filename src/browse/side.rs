//! One side of a comparison, and the way to its bytes: a snapshot, or a live root that has been looked at.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::capture::{Captured, SnapshotWriter, lock_settings};
use crate::format::Label;
use crate::format::snapshot::{Entry, Form, Node, Origin, Record};
use crate::manifest::{Class, CompiledRules, KeyRules, MAX_TEXT};
use crate::root::{LiveFile, Root, Selection};
use crate::snapshot::{SnapshotRules, Trees};

/// What a settings file that is not there counts as.
pub(super) const NO_SETTINGS: &[u8] = b"";

pub(crate) struct Side<'a> {
    pub(super) trees: &'a Trees,
    root_entry: Entry,
    /// The paths that it says anything about. A safety snapshot has only a few.
    pub(super) scope: Selection,
    backing: Backing<'a>,
}

/// Where the bytes of a side's files are.
enum Backing<'a> {
    Stored {
        record: Box<Record>,
        /// The record's rules, which are compiled only if a settings file comes up.
        compiled: OnceCell<Box<SnapshotRules>>,
    },
    Live {
        root: &'a dyn Root,
        compiled: Arc<CompiledRules>,
        left_out: Selection,
    },
}

impl<'a> Side<'a> {
    pub fn stored(trees: &'a Trees, record: &Record) -> Result<Self> {
        let scope = match trees.safety_scope(record)? {
            Some(scope) => Selection::Exactly(scope.paths),
            None => Selection::All,
        };
        let backing = Backing::Stored { record: Box::new(record.clone()), compiled: OnceCell::new() };
        Ok(Self { trees, root_entry: record.root.clone(), scope, backing })
    }

    /// One of a snapshot's roots alone. `record` is that root's own.
    pub fn of_root(trees: &'a Trees, record: &Record, name: Option<&Label>) -> Result<Self> {
        let mut side = Self::stored(trees, record)?;
        if let Some(scope) = trees.safety_scope(record)? {
            side.scope = Selection::Exactly(scope.within(name).paths);
        }
        if !trees.root_index(record)?.is_empty() {
            side.root_entry = SnapshotWriter::looking(trees).without_other_roots(&record.root)?;
        }
        Ok(side)
    }

    /// A root that has gone since `record` was made of it.
    pub fn gone(trees: &'a Trees, record: &Record) -> Result<Self> {
        let root = SnapshotWriter::looking(trees).store_directory(record.root.meta.clone(), BTreeMap::new())?;
        Self::stored(trees, &Record { root, origin: Origin::Create, ..record.clone() })
    }

    /// `seen` was captured by a writer that only looks, so its chunks are in the root and not in the store.
    pub fn live(trees: &'a Trees, root: &'a dyn Root, compiled: Arc<CompiledRules>, seen: Captured) -> Self {
        let left_out = Selection::Beneath(seen.scan.left_out.into_iter().map(|one| one.path).collect());
        Self {
            trees,
            root_entry: seen.root,
            scope: Selection::All,
            backing: Backing::Live { root, compiled, left_out },
        }
    }

    /// The entry at `path`, or the gap that hides it.
    pub fn find(&self, path: &RelPath) -> Result<Option<Entry>> {
        let mut entry = self.root_entry.clone();
        for name in path.names() {
            if entry.is_gap() {
                break;
            }
            let Some(child) = self.trees.find(&entry, &RelPath::root().join(&name))? else { return Ok(None) };
            entry = child;
        }
        Ok(Some(entry))
    }

    /// As [`Self::find`], for a path that has to be there and to have been saved.
    pub fn get(&self, path: &RelPath) -> Result<Entry> {
        let error = match self.find(path)? {
            Some(Entry { node: Node::Gap(reason), .. }) => {
                let reason = escape(reason);
                Error::new(ErrorKind::Unreadable, format!("{path} could not be read for this snapshot: {reason}"))
            }
            Some(entry) => return Ok(entry),
            None => Error::new(ErrorKind::NotFound, format!("{path} is not in this snapshot")),
        };
        Err(error.with_path(path.to_path()).with_remedy(Remedy::SeeHistory))
    }

    /// Whether this is a live root whose rules leave `path` out, so that nothing is known of it.
    pub(super) fn leaves_out(&self, path: &RelPath) -> bool {
        matches!(&self.backing, Backing::Live { left_out, .. } if left_out.covers(path))
    }

    /// The rules under which this entry holds only accepted keys; `None` if it is no such entry.
    pub(super) fn key_rules(&self, path: &RelPath, entry: Option<&Entry>) -> Result<Option<&KeyRules>> {
        if !entry.is_some_and(|entry| matches!(entry.node, Node::File(_, Form::Keys { .. }))) {
            return Ok(None);
        }
        let (compiled, inside) = self.rules_at(path)?;
        match compiled.classify(&inside, false) {
            Class::Keys(rules) => Ok(Some(rules)),
            _ => Ok(None),
        }
    }

    /// The rules of the root that a path lies in, and the path in that root.
    fn rules_at(&self, path: &RelPath) -> Result<(&CompiledRules, RelPath)> {
        match &self.backing {
            Backing::Live { compiled, .. } => Ok((compiled, path.clone())),
            Backing::Stored { record, compiled } => {
                if let Some(compiled) = compiled.get() {
                    return Ok(compiled.at(path));
                }
                let new = Box::new(SnapshotRules::load(self.trees, record)?);
                Ok(compiled.get_or_init(|| new).at(path))
            }
        }
    }

    /// The whole of a small file. Of a settings file, only its accepted keys.
    pub(super) fn read(&self, path: &RelPath, entry: &Entry) -> Result<Vec<u8>> {
        match (&self.backing, entry.content()) {
            (Backing::Live { root, .. }, _) => self.read_live(*root, path, entry),
            (Backing::Stored { .. }, Some(content)) => {
                self.trees.read(content, MAX_TEXT).map_err(|error| error.within(path))
            }
            (Backing::Stored { .. }, None) => Ok(Vec::new()),
        }
    }

    fn read_live(&self, root: &dyn Root, path: &RelPath, entry: &Entry) -> Result<Vec<u8>> {
        if let Some(rules) = self.key_rules(path, Some(entry))? {
            let _held = lock_settings(root, rules, self.trees.system())?;
            let bytes = root.read(path, MAX_TEXT)?;
            return Ok(rules.extract(bytes.as_deref().unwrap_or(NO_SETTINGS), &path.to_path())?.text);
        }
        let full_path = root.path().join(path.to_path());
        let file = root.open_one(path).at("read", &full_path)?;
        let mut bytes = Vec::new();
        file.read_into(0..entry.size().min(MAX_TEXT), &mut bytes).at("read", &full_path)?;
        Ok(bytes)
    }

    /// Opens a file of a live root. `None` if this side is a snapshot, whose chunks are in the store.
    pub(super) fn open_live<'b>(&'b self, path: &'b RelPath) -> Option<io::Result<Box<dyn LiveFile + 'b>>> {
        match &self.backing {
            Backing::Live { root, .. } => Some(root.open_one(path)),
            Backing::Stored { .. } => None,
        }
    }
}
