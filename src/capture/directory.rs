//! Building the trees of a walked root on all cores.
//!
//! Each thread takes a directory, a handful of files or a piece of a large one, and carries it from
//! the disk to the pack. Nothing queues between stages, so memory is a few blocks for each thread.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::outcome::{Outcome, Problem};
use super::pipeline::Run;
use super::tree_builder::TreeBuilder;
use super::writer::Totals;
use crate::base::error::Result;
use crate::base::path::{Name, RelPath};
use crate::base::threads::{lock, with_room_on_the_stack};
use crate::format::ObjectId;
use crate::manifest::Class;
use crate::os::{FileType, Stat};
use crate::root::{Detail, Directory, Found};
use crate::snapshot::{Entry, Node};
use crate::store::unless_damaged;

/// How many entries of one directory are in memory at once.
const GROUP: usize = 4096;

/// A handful of files is at most this many, and ends once it has this many bytes.
const HANDFUL: (usize, u64) = (64, 1 << 20);

/// Something that the walk found, with what the previous snapshot had under its name.
pub(super) struct Child<'a> {
    pub path: RelPath,
    pub found: &'a Found,
    pub earlier: Option<Entry>,
}

/// Cuts a directory's children into jobs: each subdirectory alone, and the rest in handfuls.
fn handfuls<'a, 'b>(children: &'a [Child<'b>]) -> Vec<&'a [Child<'b>]> {
    let mut handfuls = Vec::new();
    let mut start = 0;
    let mut bytes = 0u64;
    for (at, child) in children.iter().enumerate() {
        bytes = bytes.saturating_add(child.found.stat.size);
        let is_full = at + 1 - start == HANDFUL.0 || bytes >= HANDFUL.1;
        if is_full || child.found.stat.is_dir() || children.get(at + 1).is_none_or(|next| next.found.stat.is_dir()) {
            handfuls.push(&children[start..=at]);
            start = at + 1;
            bytes = 0;
        }
    }
    handfuls
}

/// One directory's tree, and what is added up on the way.
struct Entries<'a> {
    tree: TreeBuilder<'a>,
    totals: Totals,
    /// What the databases so far say of their journals, whose names come after their own.
    journals: BTreeMap<Name, Option<Entry>>,
}

impl Entries<'_> {
    fn push(&mut self, name: Name, entry: Option<Entry>) -> Result<()> {
        let Some(entry) = entry else { return Ok(()) };
        self.totals.count(&entry);
        self.tree.push(name, entry)
    }

    /// Adds the journals up to this name, or all of them. Returns whether the name is one of theirs.
    fn push_journals(&mut self, up_to: Option<&Name>) -> Result<bool> {
        let mut is_journal = false;
        while let Some(first) = self.journals.first_entry()
            && up_to.is_none_or(|name| first.key() <= name)
        {
            let (name, entry) = first.remove_entry();
            is_journal = up_to == Some(&name);
            self.push(name, entry)?;
        }
        Ok(is_journal)
    }
}

impl Run<'_> {
    pub fn directory(&self, path: &RelPath, directory: &Directory, earlier: Option<ObjectId>) -> Result<ObjectId> {
        self.system.check_interrupt()?;
        // A damaged earlier tree only means that its files are read again.
        let mut before = unless_damaged(self.capture.writer.trees.children(earlier))?;
        let tree = self.capture.writer.tree(earlier, before.as_ref().map_or(&[], |before| before.shards()));
        let mut entries = Entries { tree, totals: Totals::default(), journals: BTreeMap::new() };
        for group in directory.children.chunks(GROUP) {
            let mut children = Vec::with_capacity(group.len());
            for found in group {
                let sought = before.as_mut().map_or(Ok(None), |before| before.seek(&found.name));
                children.push(Child {
                    path: path.join(&found.name),
                    found,
                    earlier: unless_damaged(sought)?.flatten(),
                });
            }
            let jobs = handfuls(&children).into_par_iter().with_max_len(1);
            let outcomes: Vec<Vec<Outcome>> = jobs.map(|handful| self.handful(handful)).collect::<Result<_>>()?;
            for (child, outcome) in children.iter().zip(outcomes.into_iter().flatten()) {
                if !matches!(child.found.detail, Detail::File { .. } | Detail::Moving) {
                    entries.journals.remove(&child.found.name);
                }
                if !entries.push_journals(Some(&child.found.name))? {
                    self.add(&mut entries, child, outcome)?;
                }
            }
        }
        entries.push_journals(None)?;
        lock(&self.totals).add(entries.totals);
        entries.tree.finish()
    }

    fn add(&self, entries: &mut Entries<'_>, child: &Child<'_>, outcome: Outcome) -> Result<()> {
        let Child { path, found, .. } = child;
        let Outcome { mut entry, problems, journals, .. } = self.follow_up_on_move(child, outcome)?;
        for problem in problems {
            self.note(path, problem);
        }
        for (suffix, journal) in journals {
            let journal_path = path.with_suffix(suffix)?;
            if let Some((_, name)) = journal_path.split()
                && self.capture.filter.selection.covers(&journal_path)
            {
                entries.journals.insert(name, journal);
            }
        }
        if let Some(entry) = &mut entry {
            entry.link = self.links.first_path(found);
        }
        entries.totals.secret |= !found.stat.is_dir() && self.capture.filter.compiled.traits(path, false).secret;
        entries.push(found.name.clone(), entry)
    }

    /// One outcome for each child.
    pub fn handful(&self, children: &[Child<'_>]) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::with_capacity(children.len());
        let mut to_read = Vec::new();
        for (at, child) in children.iter().enumerate() {
            let outcome = self.without_opening(child)?;
            if outcome.is_none() {
                to_read.push(at);
            }
            outcomes.push(outcome.unwrap_or_default());
        }
        if to_read.is_empty() {
            return Ok(outcomes);
        }
        let paths: Vec<RelPath> = to_read.iter().map(|at| children[*at].path.clone()).collect();
        let mut keys = Vec::new();
        for (at, opened) in to_read.into_iter().zip(self.capture.root.open(&paths)) {
            let (outcome, key) = self.file(&children[at], opened)?;
            outcomes[at] = outcome;
            keys.extend(key.map(|key| (key, at)));
        }
        let read: Vec<_> = keys.iter().filter_map(|(key, at)| Some((*key, outcomes[*at].flawless_entry()?))).collect();
        self.already_read.add(&read);
        Ok(outcomes)
    }

    /// `None` for a file that has to be read.
    fn without_opening(&self, child: &Child<'_>) -> Result<Option<Outcome>> {
        let Child { path, found, earlier } = child;
        let outcome = match &found.detail {
            Detail::Dir(directory) => {
                let earlier = earlier.as_ref().and_then(Entry::tree);
                let tree = with_room_on_the_stack(|| self.directory(path, directory, earlier))?;
                Outcome::stored(&found.stat, directory.xattrs.clone(), Node::Dir(tree))
            }
            Detail::Special(special) => {
                Outcome::stored(&found.stat, special.xattrs.clone(), special_node(&found.stat, &special.target))
            }
            Detail::Unreadable(reason) => self.gap(path, &found.stat, Problem::Unreadable(reason.to_string()))?,
            Detail::Moving => Outcome::vanished(),
            Detail::File { .. } => match self.capture.filter.compiled.classify(path, false) {
                Class::Keys(rules) => self.settings(path, &found.stat, rules)?,
                _ => return self.known_file(child),
            },
        };
        Ok(Some(outcome))
    }
}

fn special_node(stat: &Stat, target: &[u8]) -> Node {
    match stat.file_type {
        FileType::Symlink => Node::Symlink(target.to_vec()),
        FileType::CharDevice => Node::CharDevice(stat.size),
        FileType::BlockDevice => Node::BlockDevice(stat.size),
        _ => Node::Fifo,
    }
}
