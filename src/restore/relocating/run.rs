//! Going through one root's tree, and making anew each directory in which something changes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

use super::lines::LineRewriter;
use super::moves::Moves;
use super::sqlite::rewrite_database;
use crate::base::error::{At, Error, Optional, Result};
use crate::base::path::{Name, RelPath, check_depth};
use crate::base::threads::with_room_on_the_stack;
use crate::capture::{CaptureFailure, Cut, SnapshotWriter};
use crate::format::snapshot::{Content, Entry, Form, Node};
use crate::manifest::{JsonRule, MAX_TEXT, NameRule, PathSet, Relocate, SqliteRule};
use crate::os::File;
use crate::root::{JOURNAL_SUFFIXES, Readable, Scratch, ScratchDir};
use crate::snapshot::{Next, walk};
use crate::store::unless_damaged;

const JSON_LINES: &[u8] = b".jsonl";

/// The name of the file that is being rewritten, in the scratch directory.
const COPY: &str = "copy";

pub(crate) struct Relocator<'a> {
    writer: &'a SnapshotWriter<'a>,
    moves: &'a Moves,
    names: Vec<(PathSet, &'a NameRule)>,
    json: Vec<(PathSet, &'a JsonRule)>,
    sqlite: Vec<(PathSet, &'a SqliteRule)>,
    text: Vec<PathSet>,
    lines: LineRewriter<'a>,
    /// How many JSON files have been looked at.
    json_files: Cell<u64>,
    scratch: ScratchDir,
}

impl<'a> Relocator<'a> {
    /// `writer` has to be one that spools.
    pub fn new(
        writer: &'a SnapshotWriter<'a>,
        rules: &'a Relocate,
        moves: &'a Moves,
        scratch: &Scratch,
    ) -> Result<Self> {
        let scratch = scratch.make(writer.trees.system()).at("make", "a temporary directory")?;
        // It stays open, and so outlasts the directory.
        writer.trees.reader().attach_spool(scratch.dir.open_or_create("spool").at("write in", &scratch.path)?);
        Ok(Self {
            writer,
            moves,
            names: rules.names.iter().map(|rule| Ok((rule.parents.compile()?, rule))).collect::<Result<_>>()?,
            json: rules.json.iter().map(|rule| Ok((rule.files.compile()?, rule))).collect::<Result<_>>()?,
            sqlite: rules.sqlite.iter().map(|rule| Ok((rule.files.compile()?, rule))).collect::<Result<_>>()?,
            text: rules.text.iter().map(|files| files.compile()).collect::<Result<_>>()?,
            lines: LineRewriter::new(writer.trees, moves),
            json_files: Cell::new(0),
            scratch,
        })
    }

    /// What is damaged stays as it is, for the restore to report.
    pub fn run(mut self, root: &Entry) -> Result<Entry> {
        unless_damaged(walk(self.writer.trees, &RelPath::root(), root, &mut |path, entry| {
            if let Some(stem) = path.bytes().strip_suffix(JSON_LINES)
                && let Some((content, rule)) = entry.content().zip(self.json_rule(path))
            {
                self.lines.add_file(stem, content, rule);
            }
            Ok(Next::Descend)
        }))?;
        self.entry(&RelPath::root(), root, &BTreeMap::new())
    }

    fn json_rule(&self, path: &RelPath) -> Option<&'a JsonRule> {
        self.json.iter().find(|(files, _)| files.covers(path)).map(|(_, rule)| *rule)
    }

    fn entry(&self, path: &RelPath, entry: &Entry, siblings: &BTreeMap<Name, Entry>) -> Result<Entry> {
        let node = match &entry.node {
            Node::Dir(_) => with_room_on_the_stack(|| self.directory(path, entry)),
            Node::File(content, form) => match self.file(path, content, form, siblings) {
                Ok(new) => Ok(new.map(|new| Node::File(new, form.clone()))),
                Err(error) => Err(error.within(path)),
            },
            Node::Symlink(target) => {
                let new = std::str::from_utf8(target).ok().and_then(|target| self.moves.new_path(target));
                Ok(new.map(|new| Node::Symlink(new.into_bytes())))
            }
            _ => Ok(None),
        };
        Ok(match unless_damaged(node)?.flatten() {
            Some(node) => Entry { node, ..entry.clone() },
            None => entry.clone(),
        })
    }

    fn directory(&self, path: &RelPath, dir: &Entry) -> Result<Option<Node>> {
        check_depth(path)?;
        let before = self.children(dir)?;
        let mut after = BTreeMap::new();
        let mut renamed = Vec::new();
        for (name, entry) in &before {
            let counts = || (self.json_files.get(), self.lines.replaced_paths.get());
            let (files_before, paths_before) = counts();
            let new = self.entry(&path.join(name), entry, &before)?;
            let (files_after, paths_after) = counts();
            // The name of /home/ann-marie starts like that of a directory in /home/ann. The files in it tell them apart.
            let is_contradicted = files_after > files_before && paths_after == paths_before;
            match self.new_name(path, name).filter(|_| entry.is_dir() && !is_contradicted) {
                Some(new_name) => renamed.push((name, new_name, new)),
                None => {
                    after.insert(name.clone(), new);
                }
            }
        }
        for (old_name, new_name, moved) in renamed {
            self.insert_renamed(&mut after, old_name, new_name, moved)?;
        }
        if after == before {
            return Ok(None);
        }
        Ok(Some(self.writer.store_directory(dir.meta.clone(), after)?.node))
    }

    fn children(&self, dir: &Entry) -> Result<BTreeMap<Name, Entry>> {
        self.writer.trees.children(dir.tree())?.collect()
    }

    fn new_name(&self, parent: &RelPath, name: &Name) -> Option<Name> {
        let (_, rule) = self.names.iter().find(|(parents, _)| parents.covers(parent))?;
        for (old, new) in self.moves.each() {
            if let Some(rest) = name.as_bytes().strip_prefix(rule.start_of_name(old).as_bytes())
                && (rest.is_empty() || rest.starts_with(b"-"))
            {
                return Name::new([rule.start_of_name(new).as_bytes(), rest].concat()).ok().filter(|new| new != name);
            }
        }
        None
    }

    /// If the new name is taken, the two directories are merged. A file that both have keeps both its places.
    fn insert_renamed(&self, children: &mut BTreeMap<Name, Entry>, old: &Name, new: Name, moved: Entry) -> Result<()> {
        let Some(existing) = children.get(&new) else {
            children.insert(new, moved);
            return Ok(());
        };
        let mut staying = self.children(&moved)?;
        if existing.is_dir() {
            let mut merged = self.children(existing)?;
            let moving: Vec<_> = staying.extract_if(.., |name, _| !merged.contains_key(name)).collect();
            merged.extend(moving);
            let merged = self.writer.store_directory(existing.meta.clone(), merged)?;
            children.insert(new, merged);
        }
        if !staying.is_empty() {
            self.insert_staying(children, old, self.writer.store_directory(moved.meta, staying)?)?;
        }
        Ok(())
    }

    /// Another directory may have moved to the old name meanwhile.
    fn insert_staying(&self, children: &mut BTreeMap<Name, Entry>, old: &Name, entry: Entry) -> Result<()> {
        let mut name = old.clone();
        while children.contains_key(&name) {
            name = Name::new([name.as_bytes(), b"-old"].concat())?;
        }
        children.insert(name, entry);
        Ok(())
    }

    /// `None` if nothing in the file changes.
    fn file(
        &self,
        path: &RelPath,
        content: &Content,
        form: &Form,
        siblings: &BTreeMap<Name, Entry>,
    ) -> Result<Option<Content>> {
        if let Some(rule) = self.json_rule(path) {
            self.json_files.set(self.json_files.get() + 1);
            if path.bytes().ends_with(JSON_LINES) {
                return self.rewrite_lines(content, rule);
            }
            let rewritten = self.lines.rewrite_document(&self.writer.trees.read(content, MAX_TEXT)?, rule)?;
            return rewritten.map(|bytes| self.writer.store_bytes(&bytes, None)).transpose();
        }
        if self.text.iter().any(|files| files.covers(path)) {
            let text = String::from_utf8(self.writer.trees.read(content, MAX_TEXT)?).unwrap_or_default();
            let (old, line_end) = text.split_at(text.trim_end().len());
            let new = self.moves.new_path(old).map(|new| new + line_end);
            return new.map(|new| self.writer.store_bytes(new.as_bytes(), None)).transpose();
        }
        let rules = self.sqlite.iter().filter(|(files, _)| files.covers(path));
        let rules: Vec<&SqliteRule> = rules.map(|(_, rule)| *rule).collect();
        // A database that has its journals beside it was not sound, or was imported, and is restored as it lay.
        let has_journal = JOURNAL_SUFFIXES
            .iter()
            .filter_map(|suffix| path.with_suffix(suffix).ok()?.split())
            .any(|(_, name)| siblings.get(&name).is_some_and(|journal| journal.size() > 0));
        if rules.is_empty() || *form != Form::Database || has_journal {
            return Ok(None);
        }
        self.write_copy(|write| self.writer.trees.stream(content, write))?;
        let has_changed = rewrite_database(&self.scratch.path.join(COPY), &rules, self.moves, &self.lines)?;
        if has_changed { self.store_copy(Cut::ByPages).map(Some) } else { Ok(None) }
    }

    fn rewrite_lines(&self, content: &Content, rule: &JsonRule) -> Result<Option<Content>> {
        let has_changed = self.write_copy(|write| self.lines.rewrite_file(content, rule, write))?;
        if has_changed { self.store_copy(Cut::ByContent).map(Some) } else { Ok(None) }
    }

    fn write_copy<T>(&self, fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<T>) -> Result<T> {
        let ScratchDir { dir, path, .. } = &self.scratch;
        dir.remove(COPY).optional().at("write in", path)?;
        let file = dir.open_or_create(COPY).at("write in", path)?;
        let mut output = BufWriter::new(&file);
        let outcome = fill(&mut |bytes| output.write_all(bytes).at("write in", path))?;
        output.flush().at("write in", path)?;
        Ok(outcome)
    }

    /// It is cut as a capture would cut it, so that a second restore finds nothing to change.
    fn store_copy(&self, cut: Cut) -> Result<Content> {
        let ScratchDir { dir, path, .. } = &self.scratch;
        let file = dir.open(COPY).at("read in", path)?;
        let size = file.stat().at("read in", path)?.size;
        match self.writer.store_chunks(&ScratchFile(file), size, cut, None) {
            Ok(extents) => self.writer.store_content(extents, None),
            Err(CaptureFailure::Store(error)) => Err(error),
            Err(CaptureFailure::Read(cause)) => Err(Error::io("read in", path, &cause)),
        }
    }
}

struct ScratchFile(File);

impl Readable for ScratchFile {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.0.read_into(range, buffer)
    }
}
