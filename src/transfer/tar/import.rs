//! Storing an archive's members as a snapshot's entries. What the rules leave out never reaches the store.
//!
//! Members come in any order, so their entries wait in memory, and the trees are built at the end.

use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map};
use std::io::Read;
use std::iter::Peekable;

use super::reader::{Archive, Kind, Member, refusal};
use super::sequential::Sequential;
use super::sparse::Layout;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath, check_depth};
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::capture::{Cut, Failure, Problem, SnapshotWriter, Totals, secret_refusal, takes_secrets};
use crate::format::{ObjectId, Time};
use crate::manifest::{Class, CompiledRules, KeyRules, LeftOut, MAX_TEXT, Reason};
use crate::root::{JOURNAL_SUFFIXES, Readable, SQLITE_MAGIC, is_whole_pages, reserved};
use crate::snapshot::{Entry, Form, Meta, Node};
use crate::store::unless_damaged;

pub(crate) struct Import<'a> {
    pub writer: &'a SnapshotWriter<'a>,
    pub compiled: &'a CompiledRules,
    /// The root entry of the previous snapshot.
    pub earlier: Option<&'a Entry>,
    /// How many names are dropped from the start of each path.
    pub strip: usize,
    /// The time of the directories that the archive only implies.
    pub time: Time,
    /// Take an archive that ends between members, with no end mark.
    pub allow_partial: bool,
}

pub(crate) struct Imported {
    pub root: Entry,
    pub totals: Totals,
    /// The outermost paths that the rules left out.
    pub left_out: Vec<LeftOut>,
    pub problems: Vec<(RelPath, Problem)>,
    /// The links and special files that were kept, each with whether it is a symbolic link.
    pub specials: Vec<(RelPath, bool)>,
    /// Those that were kept of the paths that the manifest names one by one.
    pub declared: BTreeSet<RelPath>,
    /// In words, the gaps that have no path.
    pub gaps: Vec<String>,
}

/// What is known of one path. A directory's entry has no tree yet.
enum Slot {
    Dir(Meta),
    /// With the number of the member that holds its data, which all names of one file share.
    Other(Box<Entry>, u64),
    /// Anything but a directory that the rules leave out.
    LeftOut,
}

struct Run<'a> {
    job: &'a Import<'a>,
    slots: BTreeMap<RelPath, Slot>,
    /// The previous snapshot's directories that have been asked about.
    earlier: HashMap<RelPath, HashMap<Name, Entry>>,
    owners: [BTreeMap<u32, String>; 2],
    /// For each file that has had a second name, those that it has in the end.
    links: HashMap<u64, Vec<RelPath>>,
    totals: Totals,
    left_out: Vec<LeftOut>,
    specials: Vec<(RelPath, bool)>,
    problems: Vec<(RelPath, Problem)>,
}

impl Import<'_> {
    pub fn run(&self, input: impl Read + Send) -> Result<Imported> {
        let unreadable = |cause| Error::io("read", "the archive".as_ref(), &cause);
        let mut archive = Archive::open(input).map_err(unreadable)?;
        let (slots, earlier, owners, links, totals, left_out, specials, problems) = Default::default();
        let mut run = Run { job: self, slots, earlier, owners, links, totals, left_out, specials, problems };
        for number in 0.. {
            self.writer.trees.system().check_interrupt()?;
            let Some(member) = archive.next()? else { break };
            run.add(member, number, &mut archive)?;
        }
        let gaps = Vec::from_iter(self.gap_at_end(&archive)?);
        run.finish(gaps)
    }

    /// Nothing tells an archive whose writer leaves out the end mark from one that was cut between two members.
    fn gap_at_end(&self, archive: &Archive<'_>) -> Result<Option<String>> {
        let Some(last) = archive.unmarked_end() else { return Ok(None) };
        let gap = format!("the archive had no end mark after \"{:.200}\", so it may have been cut short", escape(last));
        if !self.allow_partial {
            return Err(Error::new(ErrorKind::Invalid, gap).with_remedy(Remedy::ImportWhatIsThere));
        }
        Ok(Some(gap))
    }

    /// A leading `/` and every `.` are dropped. `None` if nothing is left after stripping.
    fn path_of(&self, name: &[u8]) -> Result<Option<RelPath>> {
        let names: Vec<&[u8]> = name.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b".")).collect();
        if names.contains(&&b".."[..]) || name.contains(&0) {
            return Err(refusal(name, "has `..` or a NUL in its name"));
        }
        names.get(self.strip..).map(|names| RelPath::new(names.join(&b'/'))).transpose()
    }

    /// Why a path is left out, if it is.
    fn reason(&self, path: &RelPath, is_dir: bool) -> Option<Reason> {
        match path.ancestors().find_map(|path| reserved(&path)) {
            Some(words) => Some(words.into()),
            None => self.compiled.classify(path, is_dir).reason(),
        }
    }

    fn implied(&self, like: &Meta) -> Meta {
        Meta { mode: 0o755, uid: like.uid, gid: like.gid, mtime: self.time, xattrs: Vec::new() }
    }
}

impl Run<'_> {
    /// A later member takes the place of an earlier one with its name, as it does when tar unpacks.
    fn add(&mut self, member: Member, number: u64, archive: &mut Archive<'_>) -> Result<()> {
        let (Member { name, meta, owner, kind }, job) = (member, self.job);
        let is_dir = matches!(kind, Kind::Dir);
        let Some(path) = job.path_of(&name)?.filter(|path| is_dir || !path.is_root()) else {
            return if is_dir { Ok(()) } else { Err(refusal(&name, "would be left without a name")) };
        };
        self.make_parents(&name, &path, &meta)?;
        if self.slots.get(&path).is_some_and(|slot| matches!(slot, Slot::Dir(_)) != is_dir) {
            return Err(refusal(&name, "is a directory, or has entries beneath it, and is also a link or a file"));
        }
        for (names, (id, name)) in self.owners.iter_mut().zip([meta.uid, meta.gid].into_iter().zip(owner)) {
            names.extend((!name.is_empty()).then_some((id, name)));
        }
        let rules = if let Class::Keys(rules) = job.compiled.classify(&path, false) { Some(rules) } else { None };
        let entry = |node| Slot::Other(Box::new(Entry { meta: meta.clone(), node, link: None }), number);
        let slot = match (kind, rules) {
            (Kind::Dir, _) => check_depth(&path).map(|()| Slot::Dir(meta.clone()))?,
            _ if job.reason(&path, false).is_some() => Slot::LeftOut,
            _ if !self.may_store(&path) => {
                return Err(secret_refusal(job.writer.trees.store(), &path.to_string()));
            }
            (Kind::File(layout), Some(rules)) => entry(self.settings(&name, &path, &layout, rules, archive)?),
            (Kind::File(layout), None) => entry(self.file(&path, &layout, archive)?),
            (Kind::Link(target), _) => self.another_name(&name, &target, rules.is_some())?,
            (Kind::Special(_), Some(_)) => Slot::LeftOut,
            (Kind::Special(node), None) => entry(node),
        };
        self.slots.insert(path, slot);
        Ok(())
    }

    fn may_store(&self, path: &RelPath) -> bool {
        !self.job.compiled.traits(path, false).secret || takes_secrets(self.job.writer.trees.store())
    }

    fn make_parents(&mut self, name: &[u8], path: &RelPath, meta: &Meta) -> Result<()> {
        path.parent().iter().try_for_each(check_depth)?;
        for parent in path.ancestors().skip(1) {
            match self.slots.entry(parent) {
                btree_map::Entry::Vacant(vacant) => drop(vacant.insert(Slot::Dir(self.job.implied(meta)))),
                btree_map::Entry::Occupied(known) if matches!(known.get(), Slot::Dir(_)) => break,
                btree_map::Entry::Occupied(_) => return Err(refusal(name, "lies beneath a link or a file")),
            }
        }
        Ok(())
    }

    fn another_name(&mut self, name: &[u8], target: &[u8], is_settings: bool) -> Result<Slot> {
        let problem = match self.job.path_of(target)?.and_then(|target| self.slots.get(&target)) {
            Some(Slot::Other(entry, number))
                if !is_settings && !matches!(entry.node, Node::File(_, Form::Keys { .. })) =>
            {
                self.links.entry(*number).or_default();
                return Ok(Slot::Other(entry.clone(), *number));
            }
            Some(Slot::Other(..) | Slot::LeftOut) => {
                "is a hard link to a file that the rules treat otherwise; unpack the archive and import the directory"
            }
            Some(Slot::Dir(_)) | None => "is a hard link to no file that comes before it",
        };
        Err(refusal(name, problem))
    }

    fn earlier(&mut self, path: &RelPath) -> Result<Option<Entry>> {
        let (Some(root), Some((dir, name))) = (self.job.earlier, path.split()) else {
            return Ok(self.job.earlier.cloned());
        };
        if !self.earlier.contains_key(&dir) {
            let trees = self.job.writer.trees;
            let children =
                trees.find(root, &dir).and_then(|dir| trees.children(dir.and_then(|dir| dir.tree()))?.collect());
            self.earlier.insert(dir.clone(), unless_damaged(children)?.unwrap_or_default());
        }
        Ok(self.earlier[&dir].get(&name).cloned())
    }

    /// A database is cut as a create would cut it, so that the two share chunks.
    fn file(&mut self, path: &RelPath, layout: &Layout, archive: &mut Archive<'_>) -> Result<Node> {
        let writer = self.job.writer;
        let earlier = self.earlier(path)?;
        let earlier = earlier.as_ref().and_then(Entry::content);
        let mut start = Vec::new();
        archive.take(SQLITE_MAGIC.len() as u64).read_to_end(&mut start).map_err(|cause| archive.failure(&cause))?;
        let starts_with_data =
            layout.stretches.first().is_some_and(|first| first.start == 0 && first.end >= start.len() as u64);
        let is_database = starts_with_data && start == SQLITE_MAGIC && is_whole_pages(layout.size);
        let (cut, form) = if is_database { (Cut::ByPages, Form::Database) } else { (Cut::ByContent, Form::Plain) };
        let stored = writer.chunks(&Sequential::new(start.chain(&mut *archive), layout), layout.size, cut, earlier);
        match stored {
            Ok(extents) => Ok(Node::File(writer.content(extents, earlier)?, form)),
            Err(Failure::Read(cause)) => Err(archive.failure(&cause)),
            Err(Failure::Store(error)) => Err(error),
        }
    }

    fn settings(
        &mut self,
        name: &[u8],
        path: &RelPath,
        layout: &Layout,
        rules: &KeyRules,
        archive: &mut Archive<'_>,
    ) -> Result<Node> {
        if layout.size > MAX_TEXT {
            return Err(refusal(name, "is a settings file larger than the limit of 16 MiB").with_kind(ErrorKind::Limit));
        }
        let mut bytes = Vec::new();
        let read = Sequential::new(&mut *archive, layout).read_into(0..layout.size, &mut bytes);
        read.map_err(|cause| archive.failure(&cause))?;
        let accepted = rules.extract(&bytes, &path.to_path())?;
        self.problems.extend(accepted.rejected.iter().map(|key| (path.clone(), Problem::RejectedKey(key.clone()))));
        let content = self.job.writer.bytes(&accepted.json, None)?;
        Ok(Node::File(content, Form::Keys { rejected: accepted.rejected }))
    }

    fn finish(mut self, gaps: Vec<String>) -> Result<Imported> {
        let mut slots = std::mem::take(&mut self.slots);
        let has_journal = |path: &RelPath| {
            let journals = JOURNAL_SUFFIXES.iter().filter_map(|suffix| slots.get(&path.with_suffix(suffix).ok()?));
            journals.into_iter().any(|slot| matches!(slot, Slot::Other(..)))
        };
        let mut journaled = Vec::new();
        for (path, slot) in &slots {
            if let Slot::Other(entry, number) = slot {
                self.links.entry(*number).and_modify(|names| names.push(path.clone()));
                let is_database = matches!(entry.node, Node::File(_, Form::Database));
                journaled.extend((is_database && has_journal(path)).then(|| path.clone()));
            }
        }
        // Such a database is not whole without its journal, which stays beside it.
        for path in journaled {
            if let Some(Slot::Other(entry, _)) = slots.get_mut(&path)
                && let Node::File(_, form) = &mut entry.node
            {
                *form = Form::Plain;
            }
        }
        let is_kept = |path: &RelPath| matches!(slots.get(path), Some(Slot::Dir(_) | Slot::Other(..)));
        let declared = self.job.compiled.named_paths().filter(is_kept).collect();
        let mut slots = slots.into_iter().peekable();
        let Some((path, Slot::Dir(meta))) = slots.next() else {
            return Err(Error::new(ErrorKind::Invalid, "the archive has no entries"));
        };
        let root = Entry { meta, node: Node::Dir(self.tree(&path, &mut slots)?.0), link: None };
        let Self { mut totals, owners, mut left_out, specials, problems, .. } = self;
        totals.count(&root);
        for (names, known) in [&mut totals.users, &mut totals.groups].into_iter().zip(owners) {
            *names = known.into_iter().filter(|(id, _)| names.contains_key(id)).collect();
        }
        left_out.sort();
        Ok(Imported { root, totals, left_out, problems, specials, declared, gaps })
    }

    /// Builds `dir` from the slots that come next. Also returns whether it holds anything.
    fn tree(
        &mut self,
        dir: &RelPath,
        slots: &mut Peekable<btree_map::IntoIter<RelPath, Slot>>,
    ) -> Result<(ObjectId, bool)> {
        let job = self.job;
        let (mut tree, mut holds_any) = (job.writer.tree(self.earlier(dir)?.and_then(|dir| dir.tree()), &[]), false);
        while let Some((path, slot)) = slots.next_if(|(path, _)| path.starts_with(dir)) {
            let reason = job.reason(&path, matches!(slot, Slot::Dir(_)));
            let entry = match slot {
                Slot::Dir(meta)
                    if reason.is_none() || (reserved(&path).is_none() && job.compiled.may_keep_beneath(&path)) =>
                {
                    let (id, holds_any) = self.tree(&path, slots)?;
                    (holds_any || reason.is_none()).then_some(Entry { meta, node: Node::Dir(id), link: None })
                }
                Slot::Other(entry, number) => {
                    let names = self.links.get(&number).filter(|names| names.len() > 1);
                    self.totals.secret |= job.compiled.traits(&path, false).secret;
                    if entry.content().is_none() {
                        self.specials.push((path.clone(), matches!(entry.node, Node::Symlink(_))));
                    }
                    Some(Entry { link: names.map(|names| names[0].clone()), ..*entry })
                }
                Slot::Dir(_) | Slot::LeftOut => {
                    while slots.next_if(|(inner, _)| inner.starts_with(&path)).is_some() {}
                    let reason = reason.unwrap_or_else(|| "not a settings file".into());
                    self.left_out.push(LeftOut { path: path.clone(), reason });
                    None
                }
            };
            if let Some((entry, (_, name))) = entry.zip(path.split()) {
                self.totals.count(&entry);
                tree.push(name, entry)?;
                holds_any = true;
            }
        }
        Ok((tree.finish()?, holds_any))
    }
}
