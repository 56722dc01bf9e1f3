//! One side of a comparison, and the way to its bytes: a snapshot, or a live root that has been looked at.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::capture::{Captured, lock_settings};
use crate::manifest::{Class, CompiledRules, KeyRules, MAX_TEXT};
use crate::root::{LiveFile, Root, Selection};
use crate::snapshot::{Content, Entry, Form, Node, Record, Trees};

pub(crate) struct Side<'a> {
    pub(super) trees: &'a Trees,
    top: Entry,
    /// The paths that it says anything about. A safety snapshot has only a few.
    pub(super) scope: Selection,
    origin: Origin<'a>,
}

enum Origin<'a> {
    /// The rules are compiled only if a settings file comes up.
    Stored(Box<Record>, OnceCell<Box<CompiledRules>>),
    Live(&'a dyn Root, Arc<CompiledRules>, Selection),
}

impl<'a> Side<'a> {
    pub fn stored(trees: &'a Trees, record: &Record) -> Result<Self> {
        let scope = record.safety_scope(trees)?.map_or(Selection::All, |(paths, _)| Selection::Exactly(paths));
        let origin = Origin::Stored(Box::new(record.clone()), OnceCell::new());
        Ok(Self { trees, top: record.root.clone(), scope, origin })
    }

    /// `seen` was captured by a writer that only looks, so its chunks are in the root and not in the store.
    pub fn live(trees: &'a Trees, root: &'a dyn Root, compiled: Arc<CompiledRules>, seen: Captured) -> Self {
        let left_out = Selection::Beneath(seen.scan.left_out.into_iter().map(|one| one.path).collect());
        Self { trees, top: seen.root, scope: Selection::All, origin: Origin::Live(root, compiled, left_out) }
    }

    /// The entry at `path`, or the gap that hides it.
    pub fn find(&self, path: &RelPath) -> Result<Option<Entry>> {
        let mut entry = self.top.clone();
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
                let reason = crate::base::text::escape(reason);
                Error::new(ErrorKind::Unreadable, format!("{path} could not be read for this snapshot: {reason}"))
            }
            Some(entry) => return Ok(entry),
            None => Error::new(ErrorKind::NotFound, format!("{path} is not in this snapshot")),
        };
        Err(error.with_remedy(Remedy::SeeHistory))
    }

    /// Whether the rules kept the look at a live root away from `path`.
    pub(super) fn leaves_out(&self, path: &RelPath) -> bool {
        matches!(&self.origin, Origin::Live(_, _, left_out) if left_out.covers(path))
    }

    /// The rules under which this entry holds only accepted keys; `None` if it is no such entry.
    pub(super) fn key_rules(&self, path: &RelPath, entry: Option<&Entry>) -> Result<Option<&KeyRules>> {
        if !entry.is_some_and(|entry| matches!(entry.node, Node::File(_, Form::Keys { .. }))) {
            return Ok(None);
        }
        let compiled: &CompiledRules = match &self.origin {
            Origin::Live(_, compiled, _) => compiled,
            Origin::Stored(record, cell) => match cell.get() {
                Some(compiled) => compiled,
                None => {
                    let compiled = record.rules()?.compile()?;
                    cell.get_or_init(|| Box::new(compiled))
                }
            },
        };
        Ok(if let Class::Keys(rules) = compiled.classify(path, false) { Some(rules) } else { None })
    }

    /// The whole of a small file. Of a settings file, only its accepted keys.
    pub(super) fn read(&self, path: &RelPath, entry: &Entry) -> Result<Vec<u8>> {
        let Origin::Live(root, ..) = &self.origin else {
            let content = entry.content().unwrap_or(const { &Content(Vec::new()) });
            return self.trees.read(content, MAX_TEXT).map_err(|error| error.within(path));
        };
        if let Some(rules) = self.key_rules(path, Some(entry))? {
            let _held = lock_settings(*root, rules, self.trees.system())?;
            let bytes = root.read(path, MAX_TEXT)?.unwrap_or_else(|| b"{}".to_vec());
            return Ok(rules.extract(&bytes, &path.to_path())?.json);
        }
        let mut bytes = Vec::new();
        let file = root.open_one(path);
        file.and_then(|file| file.read_into(0..entry.size().min(MAX_TEXT), &mut bytes))
            .at("read", root.path().join(path.to_path()))?;
        Ok(bytes)
    }

    /// `None` if the file's chunks are in the store.
    pub(super) fn open<'b>(&'b self, path: &'b RelPath) -> Option<std::io::Result<Box<dyn LiveFile + 'b>>> {
        if let Origin::Live(root, ..) = &self.origin { Some(root.open_one(path)) } else { None }
    }
}
