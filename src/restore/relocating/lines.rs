//! Rewriting files of JSON lines, and keeping right the offsets that point into them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::moves::Moves;
use crate::base::error::Result;
use crate::format::snapshot::Content;
use crate::manifest::{JsonRule, MAX_TEXT, replace_in_json};
use crate::snapshot::Trees;

/// How many files may wait for one another's offsets. A crafted snapshot could otherwise exhaust the stack.
const MAX_CHAIN: usize = 200;

/// For each line whose length changes, where it ends before and after.
type Shifts = Vec<(u64, u64)>;

pub(super) struct LineRewriter<'a> {
    trees: &'a Trees,
    moves: &'a Moves,
    /// By their names without the extension, backwards, so that those which end in an id stand together.
    files: BTreeMap<Vec<u8>, (Content, &'a JsonRule)>,
    shifts: RefCell<HashMap<Vec<u8>, Rc<Shifts>>>,
    chain: Cell<usize>,
    /// How many paths have been replaced in the files that were written.
    pub replaced_paths: Cell<u64>,
}

impl<'a> LineRewriter<'a> {
    pub fn new(trees: &'a Trees, moves: &'a Moves) -> Self {
        Self {
            trees,
            moves,
            files: BTreeMap::new(),
            shifts: RefCell::default(),
            chain: Cell::new(0),
            replaced_paths: Cell::new(0),
        }
    }

    /// Makes a file known as one that offsets may point into.
    pub fn add_file(&mut self, stem: &[u8], content: &Content, rule: &'a JsonRule) {
        self.files.insert(stem.iter().rev().copied().collect(), (content.clone(), rule));
    }

    /// One document. `None` if nothing in it changes.
    pub fn rewrite_document(&self, bytes: &[u8], rule: &JsonRule) -> Result<Option<Vec<u8>>> {
        let new_path = |old: &str| {
            let new = self.moves.new_path(old)?;
            if self.chain.get() == 0 {
                self.replaced_paths.set(self.replaced_paths.get() + 1);
            }
            Some(new)
        };
        let rewritten = replace_in_json(bytes, rule, &new_path, &mut |id, offset| self.new_offset(id, offset))?;
        Ok(rewritten.filter(|new| new != bytes))
    }

    /// Gives each line to `write` as it is to be. Returns whether any has changed.
    pub fn rewrite_file(
        &self,
        content: &Content,
        rule: &JsonRule,
        write: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        let mut has_changed = false;
        self.each_line(content, &mut |line| {
            let rewritten = self.rewrite_document(line, rule)?;
            has_changed |= rewritten.is_some();
            write(rewritten.as_deref().unwrap_or(line))
        })?;
        Ok(has_changed)
    }

    /// Where the byte at `offset` comes to lie, in the file whose name ends in `id`.
    pub fn new_offset(&self, id: &str, offset: u64) -> Result<u64> {
        let backwards: Vec<u8> = id.bytes().rev().collect();
        let next = self.files.range(backwards.clone()..).next();
        let Some((key, (content, rule))) = next.filter(|(key, _)| !id.is_empty() && key.starts_with(&backwards)) else {
            return Ok(offset);
        };
        let known = self.shifts.borrow().get(key).cloned();
        let shifts = match known {
            Some(shifts) => shifts,
            None if self.chain.get() == MAX_CHAIN => return Ok(offset),
            None => self.measure(key, content, rule)?,
        };
        let passed = shifts.partition_point(|(old_end, _)| *old_end <= offset);
        Ok(match shifts[..passed].last() {
            Some((old_end, new_end)) => new_end.saturating_add(offset - old_end),
            None => offset,
        })
    }

    fn measure(&self, key: &[u8], content: &Content, rule: &JsonRule) -> Result<Rc<Shifts>> {
        // A file that points into itself, at first or second hand, finds this.
        self.shifts.borrow_mut().insert(key.to_vec(), Rc::default());
        self.chain.set(self.chain.get() + 1);
        let mut shifts = Shifts::new();
        let mut old_end = 0;
        let mut new_end = 0;
        let measured = self.each_line(content, &mut |line| {
            let length = self.rewrite_document(line, rule)?.map_or(line.len(), |new| new.len());
            old_end += line.len() as u64;
            new_end += length as u64;
            if length != line.len() {
                shifts.push((old_end, new_end));
            }
            Ok(())
        });
        self.chain.set(self.chain.get() - 1);
        measured?;
        let shifts = Rc::new(shifts);
        self.shifts.borrow_mut().insert(key.to_vec(), shifts.clone());
        Ok(shifts)
    }

    /// Each line comes with its end.
    fn each_line(&self, content: &Content, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut line = Vec::new();
        self.trees.stream(content, &mut |piece| {
            for part in piece.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(part);
                // A line beyond the limit is not parsed, so it need not be whole.
                if line.ends_with(b"\n") || line.len() as u64 > 2 * MAX_TEXT {
                    visit(&line)?;
                    line.clear();
                }
            }
            Ok(())
        })?;
        if line.is_empty() { Ok(()) } else { visit(&line) }
    }
}
