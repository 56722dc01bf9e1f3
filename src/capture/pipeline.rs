//! Capturing a walked root on all cores.
//!
//! Each thread takes a directory, a handful of files or a piece of a large one, and carries it from
//! the disk to the pack. Nothing queues between stages, so memory is a few blocks for each thread.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use rayon::prelude::*;

use super::SnapshotWriter;
use super::writer::Totals;
use crate::disk::{self, FileType, Stat, Time};
use crate::error::{Error, ErrorKind, Result};
use crate::live::{Detail, Directory, Filter, Found, Root, Scan, StatCache};
use crate::manifest::Class;
use crate::path::RelPath;
use crate::snapshot::{Entry, Meta, Node};
use crate::store::{ObjectId, unless_damaged};
use crate::system::{System, lock, thread_pool};
use crate::text::escape_path;

/// How many entries of one directory are in memory at once.
const GROUP: usize = 4096;

/// A handful of files is at most this many, and ends once it has this many bytes.
const HANDFUL: (usize, u64) = (64, 1 << 20);

/// What to capture, and how.
pub(crate) struct Capture<'a> {
    pub root: &'a dyn Root,
    pub filter: &'a Filter,
    pub writer: &'a SnapshotWriter<'a>,
    /// The root entry of the previous snapshot.
    pub earlier: Option<&'a Entry>,
    pub stat_cache: &'a StatCache,
    /// Whether a path that cannot be read may become a gap.
    pub tolerates: &'a (dyn Fn(&RelPath) -> bool + Sync),
    /// For a safety snapshot: accepted keys are stored whatever their values.
    pub ignore_constraints: bool,
    /// Sees each walk before anything in it is stored.
    pub vet: &'a (dyn Fn(&Scan) -> Result<()> + Sync),
}

/// Something about a path that the user should know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Problem {
    Unreadable(String),
    Unsteady,
    Vanished,
    /// It has SQLite's header, and was stored as it lay.
    NotADatabase(String),
    /// This accepted key's value breaks its constraint.
    RejectedKey(String),
}

pub(crate) struct Captured {
    pub root: Entry,
    pub totals: Totals,
    pub scan: Scan,
    /// Sorted by path.
    pub problems: Vec<(RelPath, Problem)>,
}

/// One capture under way.
pub(super) struct Run<'a> {
    pub capture: &'a Capture<'a>,
    pub system: &'a System,
    pub reading_began: Time,
    /// The databases, which are captured before all else, and their journals, which have no entries.
    pub settled: BTreeMap<RelPath, Option<Entry>>,
    /// The files with SQLite's header that are to be stored as they lie.
    pub corrupt: BTreeSet<RelPath>,
    /// The first path of each group of hard links.
    links: HashMap<(u64, u64), RelPath>,
    problems: Mutex<Vec<(RelPath, Problem)>>,
    totals: Mutex<Totals>,
}

impl Capture<'_> {
    /// `None` if the root is missing.
    pub fn run(&self, phase: &str) -> Result<Option<Captured>> {
        let system = self.writer.trees.system();
        let Some(mut scan) = self.walk()? else { return Ok(None) };
        let mut bytes = 0u64;
        scan.each(&mut |_, found| bytes = bytes.saturating_add(if found.stat.is_file() { found.stat.size } else { 0 }));
        system.progress.begin(phase, bytes);
        let mut run = Run {
            capture: self,
            system,
            reading_began: scan.started,
            settled: BTreeMap::new(),
            corrupt: BTreeSet::new(),
            links: HashMap::new(),
            problems: Mutex::default(),
            totals: Mutex::default(),
        };
        if run.capture_databases(&scan)? {
            // Rows committed since the walk may name files that it did not see.
            drop(scan);
            let Some(again) = self.walk()? else { return Ok(None) };
            scan = again;
        }
        scan.left_out.retain(|left_out| !run.settled.contains_key(&left_out.path));
        run.links = hard_links(&scan);
        let tree = || run.directory(&RelPath::root(), &scan.root, self.earlier.and_then(Entry::tree));
        // Threads that read a far root spend much of their time waiting for it.
        let cores = rayon::current_num_threads();
        let tree =
            if self.root.is_local() { tree()? } else { thread_pool(cores.max(16.min(4 * cores)))?.install(tree)? };
        let root = Entry { meta: Meta::new(&scan.stat, scan.root.xattrs.clone()), node: Node::Dir(tree), link: None };
        self.root.check()?;

        let mut totals = std::mem::take(&mut *lock(&run.totals));
        totals.count(&root);
        if self.root.is_local() {
            totals.users.iter_mut().for_each(|(uid, name)| *name = disk::user_name(*uid).unwrap_or_default());
            totals.groups.iter_mut().for_each(|(gid, name)| *name = disk::group_name(*gid).unwrap_or_default());
        }
        [&mut totals.users, &mut totals.groups].into_iter().for_each(|names| names.retain(|_, name| !name.is_empty()));
        let mut problems = std::mem::take(&mut *lock(&run.problems));
        problems.sort();
        Ok(Some(Captured { root, totals, scan, problems }))
    }

    /// Walks the root, and refuses at once what is already known to be wrong.
    fn walk(&self) -> Result<Option<Scan>> {
        let Some(scan) = self.root.scan(self.filter)? else { return Ok(None) };
        (self.vet)(&scan)?;
        let mut first = Ok(());
        scan.each(&mut |dir, found| {
            if let (Detail::Unreadable(reason), true) = (&found.detail, first.is_ok()) {
                first = self.check_tolerated(&dir.join(&found.name), reason);
            }
        });
        first.map(|()| Some(scan))
    }

    fn check_tolerated(&self, path: &RelPath, reason: &str) -> Result<()> {
        if (self.tolerates)(path) {
            return Ok(());
        }
        let message = format!("cannot read {}: {reason}", escape_path(&self.root.path().join(path)));
        Err(Error::new(ErrorKind::Unreadable, message))
    }
}

impl Totals {
    /// Adds one entry, and its owners, whose names are still to be looked up.
    pub fn count(&mut self, entry: &Entry) {
        self.gaps += u64::from(entry.is_gap());
        self.files += u64::from(!entry.is_gap() && !entry.is_dir());
        self.bytes = self.bytes.saturating_add(entry.size());
        self.users.entry(entry.meta.uid).or_default();
        self.groups.entry(entry.meta.gid).or_default();
    }
}

fn hard_links(scan: &Scan) -> HashMap<(u64, u64), RelPath> {
    let mut groups: HashMap<(u64, u64), (RelPath, bool)> = HashMap::new();
    scan.each(&mut |dir, found| {
        if found.stat.linked {
            let group = groups.entry(found.stat.identity());
            group.and_modify(|(_, shared)| *shared = true).or_insert_with(|| (dir.join(&found.name), false));
        }
    });
    groups.into_iter().filter(|(_, (_, shared))| *shared).map(|(identity, (first, _))| (identity, first)).collect()
}

/// A child of a directory, with what the previous snapshot had under its name.
type Child<'a> = (&'a Found, Option<Entry>);

/// Cuts a directory's children into jobs: each subdirectory alone, and the rest in handfuls.
fn handfuls<'a, 'b>(children: &'a [Child<'b>]) -> Vec<&'a [Child<'b>]> {
    let (mut count, mut bytes) = (0, 0u64);
    let together = |(one, _): &Child<'_>, (next, _): &Child<'_>| {
        (count, bytes) = (count + 1, bytes.saturating_add(one.stat.size));
        let together = !one.stat.is_dir() && !next.stat.is_dir() && count < HANDFUL.0 && bytes < HANDFUL.1;
        if !together {
            (count, bytes) = (0, 0);
        }
        together
    };
    children.chunk_by(together).collect()
}

impl Run<'_> {
    pub fn note(&self, path: &RelPath, problem: Problem) {
        lock(&self.problems).push((path.clone(), problem));
    }

    /// The entry for something that cannot be read, if the capture may go on without it.
    pub fn gap(&self, path: &RelPath, stat: &Stat, reason: String) -> Result<Entry> {
        self.capture.root.check()?;
        self.capture.check_tolerated(path, &reason)?;
        self.note(path, Problem::Unreadable(reason.clone()));
        Ok(Entry { meta: Meta::new(stat, Vec::new()), node: Node::Gap(reason), link: None })
    }

    fn directory(&self, path: &RelPath, directory: &Directory, earlier: Option<ObjectId>) -> Result<ObjectId> {
        self.system.check_interrupt()?;
        // A damaged earlier tree only means that its files are read again.
        let mut before = unless_damaged(self.capture.writer.trees.children(earlier))?;
        let mut tree = self.capture.writer.tree(earlier, before.as_ref().map_or(&[], |before| before.shards()));
        for group in directory.children.chunks(GROUP) {
            let mut children: Vec<Child<'_>> = Vec::with_capacity(group.len());
            for found in group {
                let sought = before.as_mut().map_or(Ok(None), |before| before.seek(&found.name));
                children.push((found, unless_damaged(sought)?.flatten()));
            }
            let jobs = handfuls(&children).into_par_iter().with_max_len(1);
            let entries: Vec<Vec<Option<Entry>>> =
                jobs.map(|handful| self.handful(path, handful)).collect::<Result<_>>()?;
            for (found, entry) in group.iter().zip(entries.into_iter().flatten()) {
                entry.map_or(Ok(()), |entry| tree.push(found.name.clone(), entry))?;
            }
        }
        tree.finish()
    }

    /// One entry for each child; none for what has vanished or is a journal.
    fn handful(&self, dir: &RelPath, children: &[Child<'_>]) -> Result<Vec<Option<Entry>>> {
        let compiled = &self.capture.filter.compiled;
        let (mut entries, mut to_read, mut paths, mut secret) = (Vec::new(), Vec::new(), Vec::new(), false);
        for (found, earlier) in children {
            let path = dir.join(&found.name);
            secret |= !found.stat.is_dir() && compiled.traits(&path, false).secret;
            let entry =
                |node, xattrs: &[_]| Some(Entry { meta: Meta::new(&found.stat, xattrs.to_vec()), node, link: None });
            entries.push(match &found.detail {
                Detail::Dir(directory) => entry(
                    Node::Dir(self.directory(&path, directory, earlier.as_ref().and_then(Entry::tree))?),
                    &directory.xattrs,
                ),
                Detail::Special(special) => entry(special_node(&found.stat, &special.target), &special.xattrs),
                Detail::Unreadable(reason) => Some(self.gap(&path, &found.stat, reason.to_string())?),
                Detail::File => match (compiled.classify(&path, false), self.settled.get(&path)) {
                    (Class::Keys(rules), _) => self.settings(&path, &found.stat, rules)?,
                    (_, Some(settled)) => settled.clone(),
                    _ => self.unchanged_file(&found.stat, earlier.as_ref())?.or_else(|| {
                        to_read.push(entries.len());
                        paths.push(path);
                        None
                    }),
                },
            });
        }
        if !paths.is_empty() {
            for ((at, path), opened) in to_read.into_iter().zip(&paths).zip(self.capture.root.open(&paths)) {
                let (found, earlier) = &children[at];
                entries[at] = self.file(path, &found.stat, opened, earlier.as_ref())?;
            }
        }
        let mut totals = lock(&self.totals);
        totals.secret |= secret;
        for (entry, (found, _)) in entries.iter_mut().zip(children) {
            if let Some(entry) = entry {
                entry.link = found.stat.linked.then(|| self.links.get(&found.stat.identity()).cloned()).flatten();
                totals.count(entry);
            }
        }
        Ok(entries)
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
