//! Going through the directories of a walk on all cores, and building a tree for each.
//!
//! Each thread takes a directory, a handful of files or a piece of a large one, and carries it from
//! the disk to the pack. Nothing queues between stages, so memory is a few blocks for each thread.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rayon::prelude::*;

use super::handful::RoundFiles;
use super::hard_links::HardLinks;
use super::outcome::{JournalOutcome, PathOutcome, Problem, new_entry};
use super::previous::PreviousDirectory;
use super::round::{Child, Round};
use super::settings::capture_settings;
use super::subtrees::Subtrees;
use super::write::{Totals, TreeBuilder};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::base::threads::{lock, with_room_on_the_stack};
use crate::format::ObjectId;
use crate::format::snapshot::{Entry, Node};
use crate::os::{FileType, Stat};
use crate::root::{Detail, Directory, Scan, Visit};

/// How many entries of one directory are worked on at once. It bounds the memory that a huge directory takes.
const ENTRIES_PER_BATCH: usize = 4096;

/// A handful ends at this many files or bytes. That is enough to make up for the cost of a job and of a request to a
/// remote root, and little enough that all threads find work.
const FILES_PER_HANDFUL: usize = 64;
const BYTES_PER_HANDFUL: u64 = 1 << 20;

/// What came of going through a walk.
pub(super) struct BuiltTrees {
    pub root: Entry,
    /// Those of the whole snapshot.
    pub totals: Totals,
    pub visits: Vec<(RelPath, Visit)>,
}

/// Captures all that the walk found.
pub(super) fn capture_trees(files: &RoundFiles<'_>, hard_links: &HardLinks, scan: &Scan) -> Result<BuiltTrees> {
    let round = files.round;
    let subtrees = Subtrees::of(round, files.databases, scan);
    let descent = Descent { round, files, hard_links, subtrees, totals: Mutex::default() };
    let path = RelPath::root();
    let (root, problems, _) = descent.directory_entry(&path, &scan.stat, &scan.root, round.capture.previous)?;
    for problem in problems {
        round.report(&path, problem);
    }
    let mut totals = std::mem::take(&mut *lock(&descent.totals));
    totals.count(&root);
    let visits = if round.capture.filter.watcher.is_some() { descent.subtrees.visits(scan) } else { Vec::new() };
    Ok(BuiltTrees { root, totals, visits })
}

/// What all threads share on the way down from the root.
struct Descent<'a> {
    round: &'a Round<'a>,
    files: &'a RoundFiles<'a>,
    hard_links: &'a HardLinks,
    subtrees: Subtrees,
    /// The totals of the directories that are finished.
    totals: Mutex<Totals>,
}

impl Descent<'_> {
    /// Returns a directory's entry, its problems, and whether it [is known](PathOutcome::is_known).
    fn directory_entry(
        &self,
        path: &RelPath,
        stat: &Stat,
        directory: &Directory,
        previous: Option<&Entry>,
    ) -> Result<(Entry, Vec<Problem>, bool)> {
        let previous_tree = previous.and_then(Entry::tree);
        let (tree, is_known) = with_room_on_the_stack(|| self.capture_directory(path, directory, previous_tree))?;
        let (mut entry, problems) = new_entry(stat, directory.xattrs.clone(), Node::Dir(tree));
        // A file that came and went, or one that is left out, changes the mtime and nothing else.
        if self.round.capture.reuses_directories
            && let Some(previous) = previous
            && previous.node == entry.node
        {
            entry.meta.mtime = previous.meta.mtime;
        }
        Ok((entry, problems, is_known))
    }

    /// Returns the directory's tree, and whether all in it is known. `previous_tree` is the one that it has in the
    /// previous snapshot.
    fn capture_directory(
        &self,
        path: &RelPath,
        directory: &Directory,
        previous_tree: Option<ObjectId>,
    ) -> Result<(ObjectId, bool)> {
        self.round.system.check_interrupt()?;
        if let Some(tree) = previous_tree
            && let Some(totals) = self.subtrees.unchanged(self.round, path, tree)
        {
            self.round.system.progress.advance(totals.bytes);
            lock(&self.totals).add(totals);
            return Ok((tree, true));
        }
        if directory.is_passed_over() {
            if let Some(watcher) = &self.round.capture.filter.watcher {
                watcher.distrust();
            }
            return Err(Error::new(ErrorKind::Conflict, format!("{path} was not walked, and its tree is not known")));
        }
        let mut all_are_known = true;
        let writer = self.round.capture.writer;
        let mut previous = PreviousDirectory::open(writer.trees, path, previous_tree)?;
        let mut entries = Entries::new(writer.tree(previous_tree, previous.shards()));
        let mut rest = directory.children.iter().peekable();
        while rest.peek().is_some() {
            let batch: Vec<_> = rest.by_ref().take(ENTRIES_PER_BATCH).collect();
            let mut children = Vec::with_capacity(batch.len());
            for found in &batch {
                children.push(Child { path: path.join(&found.name), found, previous: previous.entry(&found.name)? });
            }
            let outcomes: Vec<Vec<PathOutcome>> = handfuls(&children)
                .into_par_iter()
                .with_max_len(1)
                .map(|handful| self.files.capture_handful(handful, |child| self.capture_unless_plain_file(child)))
                .collect::<Result<_>>()?;
            for (child, outcome) in children.iter().zip(outcomes.into_iter().flatten()) {
                all_are_known &= outcome.is_known;
                self.add_child(&mut entries, child, outcome)?;
            }
        }
        entries.push_journals_before(None)?;
        lock(&self.totals).add(entries.totals);
        let tree = entries.tree.finish()?;
        if all_are_known {
            self.subtrees.learn(self.round, path, tree);
        }
        Ok((tree, all_are_known))
    }

    /// Captures anything but an ordinary file whose bytes have to be read, for which it returns `None`.
    fn capture_unless_plain_file(&self, child: &Child<'_>) -> Result<Option<PathOutcome>> {
        let Child { path, found, previous } = child;
        let outcome = match &found.detail {
            Detail::Dir(directory) => {
                let (entry, problems, is_known) =
                    self.directory_entry(path, &found.stat, directory, previous.as_ref())?;
                PathOutcome { entry: Some(entry), problems, is_known, ..PathOutcome::default() }
            }
            Detail::Special(special) => {
                let node = special_node(&found.stat, &special.target);
                PathOutcome { is_known: true, ..PathOutcome::stored(&found.stat, special.xattrs.clone(), node) }
            }
            Detail::Unreadable(reason) => self.round.gap(path, &found.stat, Problem::Unreadable(reason.to_string()))?,
            Detail::Moving => PathOutcome::vanished(),
            Detail::File { .. } => match self.round.capture.key_rules(path) {
                Some(rules) => capture_settings(self.round, path, &found.stat, rules)?,
                None => return self.known_file(child),
            },
        };
        Ok(Some(outcome))
    }

    /// The outcome for a file that has been read already: as a database, under another name, or at an earlier time.
    fn known_file(&self, child: &Child<'_>) -> Result<Option<PathOutcome>> {
        if let Some(outcome) = self.files.databases.outcome(&child.path) {
            return Ok(Some(outcome));
        }
        if let Some(outcome) = self.hard_links.outcome(child.found)
            && !self.files.may_have_journal(&child.path)
        {
            self.round.system.progress.advance(child.found.stat.size);
            return Ok(Some(outcome.clone()));
        }
        self.files.reuse_if_unchanged(child)
    }

    /// Puts a child into its directory's tree, and reports its problems. Children come in the order of their names.
    fn add_child(&self, entries: &mut Entries<'_>, child: &Child<'_>, outcome: PathOutcome) -> Result<()> {
        let Child { path, found, .. } = child;
        entries.push_journals_before(Some(&found.name))?;
        // What a database says of its journal overrules what was read under that name. But if the name is that of a
        // directory, say, then it is no journal.
        if let Some(journal) = entries.journals.remove(&found.name)
            && matches!(found.detail, Detail::File { .. } | Detail::Moving)
        {
            return entries.push(found.name.clone(), journal);
        }

        let PathOutcome { mut entry, problems, journals, .. } = self.round.follow_up_on_move(child, outcome)?;
        for problem in problems {
            self.round.report(path, problem);
        }
        for journal in journals {
            self.queue_journal(entries, path, journal)?;
        }
        if let Some(entry) = &mut entry {
            entry.link = self.hard_links.first_path(found);
        }
        entries.totals.secret |= !found.stat.is_dir() && self.round.capture.filter.compiled.traits(path, false).secret;
        entries.push(found.name.clone(), entry)
    }

    fn queue_journal(&self, entries: &mut Entries<'_>, database: &RelPath, journal: JournalOutcome) -> Result<()> {
        let path = database.with_suffix(journal.suffix)?;
        if let Some((_, name)) = path.split()
            && self.round.capture.filter.selection.covers(&path)
        {
            for problem in journal.problems {
                self.round.report(&path, problem);
            }
            entries.journals.insert(name, journal.entry);
        }
        Ok(())
    }
}

/// One directory's tree while it is being built, and its totals so far.
struct Entries<'a> {
    tree: TreeBuilder<'a>,
    totals: Totals,
    /// A journal's name sorts after its database's, and other names may lie between the two. So its entry waits here
    /// for its turn. `None` says that the snapshot has nothing under that name.
    journals: BTreeMap<Name, Option<Entry>>,
}

impl<'a> Entries<'a> {
    fn new(tree: TreeBuilder<'a>) -> Self {
        Self { tree, totals: Totals::default(), journals: BTreeMap::new() }
    }

    fn push(&mut self, name: Name, entry: Option<Entry>) -> Result<()> {
        let Some(entry) = entry else { return Ok(()) };
        self.totals.count(&entry);
        self.tree.push(name, entry)
    }

    /// Adds the waiting journals whose names sort before `limit`, or all of them if there is none.
    fn push_journals_before(&mut self, limit: Option<&Name>) -> Result<()> {
        while let Some(first) = self.journals.first_entry()
            && limit.is_none_or(|limit| first.key() < limit)
        {
            let (name, entry) = first.remove_entry();
            self.push(name, entry)?;
        }
        Ok(())
    }
}

/// Cuts a directory's children into jobs: each subdirectory alone, and the rest in handfuls.
fn handfuls<'a, 'b>(children: &'a [Child<'b>]) -> Vec<&'a [Child<'b>]> {
    let mut handfuls = Vec::new();
    let mut start = 0;
    let mut bytes = 0u64;
    for (at, child) in children.iter().enumerate() {
        bytes = bytes.saturating_add(child.found.stat.size);
        let is_full = at + 1 - start == FILES_PER_HANDFUL || bytes >= BYTES_PER_HANDFUL;
        let is_followed_by_a_file = children.get(at + 1).is_some_and(|next| !next.found.stat.is_dir());
        if is_full || child.found.stat.is_dir() || !is_followed_by_a_file {
            handfuls.push(&children[start..=at]);
            start = at + 1;
            bytes = 0;
        }
    }
    handfuls
}

fn special_node(stat: &Stat, target: &[u8]) -> Node {
    // The status of a device has its number in place of a size.
    match stat.file_type {
        FileType::Symlink => Node::Symlink(target.to_vec()),
        FileType::CharDevice => Node::CharDevice(stat.size),
        FileType::BlockDevice => Node::BlockDevice(stat.size),
        _ => Node::Fifo,
    }
}
