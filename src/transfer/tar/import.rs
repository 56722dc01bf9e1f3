//! Storing an archive's members as a snapshot's entries. What the rules leave out never reaches the store.
//!
//! Members come in any order, so their entries wait in memory, and the trees are built at the end.

use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map};
use std::io::Read;
use std::iter::Peekable;

use tracing::{debug, trace};

use super::member::{MemberKind, TarMember, quoted, refusal};
use super::reader::Archive;
use super::sequential::Sequential;
use super::sparse::Layout;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath, check_depth};
use crate::base::remedy::Remedy;
use crate::capture::{CaptureFailure, Cut, Problem, SecretsGate, SnapshotWriter, Totals};
use crate::format::snapshot::{Entry, Form, Meta, Node};
use crate::format::{ObjectId, Time};
use crate::manifest::{Class, CompiledRules, KeyRules, LeftOut, MAX_TEXT, Reason};
use crate::root::{JOURNAL_SUFFIXES, Readable, SQLITE_MAGIC, is_whole_pages, reserved};
use crate::snapshot::Trees;
use crate::store::unless_damaged;

/// The mode of a directory that the archive only implies, as tar would make it under the usual umask.
const IMPLIED_DIR_MODE: u16 = 0o755;

/// How to import one archive.
pub(crate) struct Import<'a> {
    pub writer: &'a SnapshotWriter<'a>,
    pub rules: &'a CompiledRules,
    pub gate: &'a SecretsGate<'a>,
    /// The root entry of the previous snapshot.
    pub previous: Option<&'a Entry>,
    /// How many names are dropped from the start of each path.
    pub strip: usize,
    /// The time of the directories that the archive only implies.
    pub time: Time,
    /// Take an archive that ends between members, with no end mark.
    pub allow_partial: bool,
}

/// A kept path that is neither a regular file nor a directory.
pub(crate) struct SpecialPath {
    pub path: RelPath,
    pub is_symlink: bool,
}

/// What an import stored and left out.
pub(crate) struct Imported {
    pub root: Entry,
    pub totals: Totals,
    /// The outermost paths that the rules left out.
    pub left_out: Vec<LeftOut>,
    pub problems: Vec<(RelPath, Problem)>,
    /// The links and special files that were kept.
    pub specials: Vec<SpecialPath>,
    /// The paths that the manifest names one by one, if they were found and kept.
    pub declared: BTreeSet<RelPath>,
    /// In words, the gaps that have no path.
    pub gaps: Vec<String>,
}

/// What the archive has said of one path so far.
enum PathState {
    /// Its entry is made at the end, when its tree can be built.
    Dir(Meta),
    /// Anything but a directory.
    Leaf {
        entry: Box<Entry>,
        /// The number of the member that holds its data, which all names of one file share.
        member: u64,
    },
    /// Anything but a directory that the rules leave out.
    LeftOut,
}

/// The paths that are not yet in a tree. They are sorted, so a directory comes right before what it holds.
type RemainingPaths = Peekable<btree_map::IntoIter<RelPath, PathState>>;

struct BuiltTree {
    id: ObjectId,
    is_empty: bool,
}

/// An import that is under way.
struct Importer<'a> {
    job: &'a Import<'a>,
    paths: BTreeMap<RelPath, PathState>,
    /// The children of the previous snapshot's directories that have been looked up.
    previous_dirs: HashMap<RelPath, HashMap<Name, Entry>>,
    /// The names that the archive gives to ids.
    users: BTreeMap<u32, String>,
    groups: BTreeMap<u32, String>,
    /// For each member that a hard link leads to, the paths that name it. They are filled in at the end, since
    /// a later member may replace any of them.
    hard_links: HashMap<u64, Vec<RelPath>>,
    totals: Totals,
    left_out: Vec<LeftOut>,
    specials: Vec<SpecialPath>,
    problems: Vec<(RelPath, Problem)>,
}

impl Import<'_> {
    pub fn run(&self, input: impl Read + Send) -> Result<Imported> {
        let unreadable = |cause| Error::io("read", "the archive".as_ref(), &cause);
        let mut archive = Archive::open(input).map_err(unreadable)?;
        let mut importer = Importer::new(self);
        let mut members = 0;
        loop {
            self.writer.trees.system().check_interrupt()?;
            let Some(member) = archive.next()? else { break };
            trace!("importing the member {}", quoted(&member.name));
            importer.add(member, members, &mut archive)?;
            members += 1;
        }
        debug!(members, "read the archive to its end");
        let gaps = match self.gap_at_end(&archive)? {
            Some(gap) => vec![gap],
            None => Vec::new(),
        };
        importer.finish(gaps)
    }

    /// Nothing tells an archive whose writer leaves out the end mark from one that was cut between two members.
    fn gap_at_end(&self, archive: &Archive<'_>) -> Result<Option<String>> {
        let Some(last) = archive.unmarked_end() else { return Ok(None) };
        let gap = format!("the archive had no end mark after {}, so it may have been cut short", quoted(last));
        if !self.allow_partial {
            return Err(Error::new(ErrorKind::Invalid, gap).with_remedy(Remedy::ImportWhatIsThere));
        }
        Ok(Some(gap))
    }

    /// A leading `/` and every `.` are dropped. `None` if it has fewer names than are to be stripped.
    fn path_of(&self, name: &[u8]) -> Result<Option<RelPath>> {
        let names: Vec<&[u8]> = name.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b".")).collect();
        if names.contains(&&b".."[..]) || name.contains(&0) {
            return Err(refusal(name, "has `..` or a NUL in its name"));
        }
        let Some(names) = names.get(self.strip..) else { return Ok(None) };
        Ok(Some(RelPath::new(names.join(&b'/'))?))
    }

    /// Why a path is left out, if it is.
    fn why_left_out(&self, path: &RelPath, is_dir: bool) -> Option<Reason> {
        match path.ancestors().find_map(|path| reserved(&path)) {
            Some(words) => Some(words.into()),
            None => self.rules.classify(path, is_dir).reason(),
        }
    }

    /// For a directory that has no member of its own. It gets the owner of the member that implies it.
    fn implied_dir(&self, like: &Meta) -> Meta {
        Meta { mode: IMPLIED_DIR_MODE, uid: like.uid, gid: like.gid, mtime: self.time, xattrs: Vec::new() }
    }
}

impl<'a> Importer<'a> {
    fn new(job: &'a Import<'a>) -> Self {
        Self {
            job,
            paths: BTreeMap::new(),
            previous_dirs: HashMap::new(),
            users: BTreeMap::new(),
            groups: BTreeMap::new(),
            hard_links: HashMap::new(),
            totals: Totals::default(),
            left_out: Vec::new(),
            specials: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// A later member takes the place of an earlier one with its name, as it does when tar unpacks.
    fn add(&mut self, member: TarMember, number: u64, archive: &mut Archive<'_>) -> Result<()> {
        let name = &member.name;
        let is_dir = matches!(member.kind, MemberKind::Dir);
        let path = match self.job.path_of(name)? {
            Some(path) if is_dir || !path.is_root() => path,
            None if is_dir => return Ok(()),
            _ => return Err(refusal(name, "would be left without a name")),
        };
        self.add_ancestors(name, &path, &member.meta)?;
        if self.paths.get(&path).is_some_and(|state| matches!(state, PathState::Dir(_)) != is_dir) {
            return Err(refusal(name, "is a directory, or has entries beneath it, and is also a link or a file"));
        }
        self.note_owner(&member);
        let state = self.store_member(&path, member, number, archive)?;
        self.paths.insert(path, state);
        Ok(())
    }

    fn note_owner(&mut self, member: &TarMember) {
        if !member.user.is_empty() {
            self.users.entry(member.meta.uid).or_default().clone_from(&member.user);
        }
        if !member.group.is_empty() {
            self.groups.entry(member.meta.gid).or_default().clone_from(&member.group);
        }
    }

    /// Stores the member's data, if it has any and the rules keep it.
    fn store_member(
        &mut self,
        path: &RelPath,
        member: TarMember,
        number: u64,
        archive: &mut Archive<'_>,
    ) -> Result<PathState> {
        let job = self.job;
        let TarMember { name, meta, kind, .. } = member;
        // Only a settings file has rules for its keys.
        let key_rules = if let Class::Keys(rules) = job.rules.classify(path, false) { Some(rules) } else { None };
        let node = match (kind, key_rules) {
            // The rules may keep something beneath a directory that they leave out, so it is judged at the end.
            (MemberKind::Dir, _) => {
                check_depth(path)?;
                return Ok(PathState::Dir(meta));
            }
            _ if job.why_left_out(path, false).is_some() => return Ok(PathState::LeftOut),
            _ if let Err(refusal) = job.gate.check_file(job.rules, path) => return Err(refusal),
            (MemberKind::HardLink(target), _) => return self.hard_link(&name, &target, key_rules.is_some()),
            (MemberKind::File(layout), Some(rules)) => self.store_settings(&name, path, &layout, rules, archive)?,
            (MemberKind::File(layout), None) => self.store_file(path, &layout, archive)?,
            (MemberKind::Special(_), Some(_)) => return Ok(PathState::LeftOut),
            (MemberKind::Special(node), None) => node,
        };
        Ok(PathState::Leaf { entry: Box::new(Entry { meta, node, link: None }), member: number })
    }

    /// Adds the directories on the way to `path` that no member has named yet.
    fn add_ancestors(&mut self, name: &[u8], path: &RelPath, meta: &Meta) -> Result<()> {
        if let Some(parent) = path.parent() {
            check_depth(&parent)?;
        }
        for ancestor in path.ancestors().skip(1) {
            match self.paths.get(&ancestor) {
                // Its own ancestors were added along with it.
                Some(PathState::Dir(_)) => break,
                Some(_) => return Err(refusal(name, "lies beneath a link or a file")),
                None => {
                    self.paths.insert(ancestor, PathState::Dir(self.job.implied_dir(meta)));
                }
            }
        }
        Ok(())
    }

    /// The data came with the earlier member and cannot be read again. So a link can share its entry only if
    /// the rules keep both names whole.
    fn hard_link(&mut self, name: &[u8], target: &[u8], is_settings: bool) -> Result<PathState> {
        let problem = match self.job.path_of(target)?.and_then(|target| self.paths.get(&target)) {
            Some(PathState::Leaf { entry, member })
                if !is_settings && !matches!(entry.node, Node::File(_, Form::Keys { .. })) =>
            {
                self.hard_links.entry(*member).or_default();
                return Ok(PathState::Leaf { entry: entry.clone(), member: *member });
            }
            Some(PathState::Leaf { .. } | PathState::LeftOut) => {
                "is a hard link to a file that the rules treat otherwise; unpack the archive and import the directory"
            }
            Some(PathState::Dir(_)) | None => "is a hard link to no file that comes before it",
        };
        Err(refusal(name, problem))
    }

    /// The previous snapshot's entry at `path`. It only supplies bases for deltas, so damage there is ignored.
    fn previous_entry(&mut self, path: &RelPath) -> Result<Option<Entry>> {
        let Some(root) = self.job.previous else { return Ok(None) };
        let Some((dir, name)) = path.split() else { return Ok(Some(root.clone())) };
        if !self.previous_dirs.contains_key(&dir) {
            let children = unless_damaged(children_of(self.job.writer.trees, root, &dir))?;
            self.previous_dirs.insert(dir.clone(), children.unwrap_or_default());
        }
        Ok(self.previous_dirs[&dir].get(&name).cloned())
    }

    /// A database is cut as a create would cut it, so that the two share chunks.
    fn store_file(&mut self, path: &RelPath, layout: &Layout, archive: &mut Archive<'_>) -> Result<Node> {
        let writer = self.job.writer;
        let previous = self.previous_entry(path)?;
        let previous = previous.as_ref().and_then(Entry::content);
        let mut start = Vec::new();
        archive.take(SQLITE_MAGIC.len() as u64).read_to_end(&mut start).map_err(|cause| archive.failure(&cause))?;
        // If a sparse file starts with a hole, the bytes that were just read are not its first ones.
        let starts_with_data =
            layout.stretches.first().is_some_and(|first| first.start == 0 && first.end >= start.len() as u64);
        let is_database = starts_with_data && start == SQLITE_MAGIC && is_whole_pages(layout.size);
        let (cut, form) = if is_database { (Cut::ByPages, Form::Database) } else { (Cut::ByContent, Form::Plain) };
        let stored =
            writer.store_chunks(&Sequential::new(start.chain(&mut *archive), layout), layout.size, cut, previous);
        match stored {
            Ok(extents) => Ok(Node::File(writer.store_content(extents, previous)?, form)),
            Err(CaptureFailure::Read(cause)) => Err(archive.failure(&cause)),
            Err(CaptureFailure::Store(error)) => Err(error),
        }
    }

    /// Stores only the keys that `rules` accept.
    fn store_settings(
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
        for key in &accepted.rejected {
            self.problems.push((path.clone(), Problem::RejectedKey(key.clone())));
        }
        let content = self.job.writer.store_bytes(&accepted.text, None)?;
        Ok(Node::File(content, Form::Keys { rejected: accepted.rejected }))
    }

    fn finish(mut self, gaps: Vec<String>) -> Result<Imported> {
        self.gather_hard_links();
        self.keep_journaled_databases_plain();
        let is_kept = |path: &RelPath| matches!(self.paths.get(path), Some(PathState::Dir(_) | PathState::Leaf { .. }));
        let declared = self.job.rules.named_paths().filter(is_kept).collect();

        let mut remaining = std::mem::take(&mut self.paths).into_iter().peekable();
        let Some((root_path, PathState::Dir(meta))) = remaining.next() else {
            return Err(Error::new(ErrorKind::Invalid, "the archive has no entries"));
        };
        let root = Entry { meta, node: Node::Dir(self.build_tree(&root_path, &mut remaining)?.id), link: None };

        let Self { mut totals, mut users, mut groups, mut left_out, specials, problems, .. } = self;
        totals.count(&root);
        // The ids of what was kept get the archive's names for them, and never those of this machine.
        users.retain(|id, _| totals.users.contains_key(id));
        groups.retain(|id, _| totals.groups.contains_key(id));
        totals.users = users;
        totals.groups = groups;
        left_out.sort();
        Ok(Imported { root, totals, left_out, problems, specials, declared, gaps })
    }

    fn gather_hard_links(&mut self) {
        for (path, state) in &self.paths {
            if let PathState::Leaf { member, .. } = state
                && let Some(names) = self.hard_links.get_mut(member)
            {
                names.push(path.clone());
            }
        }
    }

    /// A database that has a journal beside it in the archive is not whole without that journal. Both are
    /// kept as plain files, so that they are restored together.
    fn keep_journaled_databases_plain(&mut self) {
        let mut journaled = Vec::new();
        for (path, state) in &self.paths {
            if let PathState::Leaf { entry, .. } = state
                && matches!(entry.node, Node::File(_, Form::Database))
                && self.has_journal(path)
            {
                journaled.push(path.clone());
            }
        }
        for path in journaled {
            debug!("keeping the database {path} as a plain file, since its journal lies beside it");
            if let Some(PathState::Leaf { entry, .. }) = self.paths.get_mut(&path)
                && let Node::File(_, form) = &mut entry.node
            {
                *form = Form::Plain;
            }
        }
    }

    fn has_journal(&self, database: &RelPath) -> bool {
        let mut journals = JOURNAL_SUFFIXES.iter().filter_map(|suffix| database.with_suffix(suffix).ok());
        journals.any(|journal| matches!(self.paths.get(&journal), Some(PathState::Leaf { .. })))
    }

    /// Builds the tree of `dir` from the paths beneath it, which come next in `remaining`.
    fn build_tree(&mut self, dir: &RelPath, remaining: &mut RemainingPaths) -> Result<BuiltTree> {
        let job = self.job;
        let previous_tree = self.previous_entry(dir)?.and_then(|dir| dir.tree());
        let mut tree = job.writer.tree(previous_tree, &[]);
        let mut is_empty = true;
        while let Some((path, state)) = remaining.next_if(|(path, _)| path.starts_with(dir)) {
            let entry = match state {
                PathState::Dir(meta) => self.dir_entry(&path, meta, remaining)?,
                PathState::Leaf { entry, member } => Some(self.leaf_entry(&path, *entry, member)),
                PathState::LeftOut => {
                    // If no rule leaves it out, it is a link or a special file in the place of a settings file.
                    let reason = job.why_left_out(&path, false).unwrap_or_else(|| "not a settings file".into());
                    self.left_out.push(LeftOut { path, reason });
                    continue;
                }
            };
            if let (Some(entry), Some((_, name))) = (entry, path.split()) {
                self.totals.count(&entry);
                tree.push(name, entry)?;
                is_empty = false;
            }
        }
        Ok(BuiltTree { id: tree.finish()?, is_empty })
    }

    /// Takes all that lies beneath the directory from `remaining`. One that the rules leave out has an entry
    /// only if it leads to something that they keep.
    fn dir_entry(&mut self, path: &RelPath, meta: Meta, remaining: &mut RemainingPaths) -> Result<Option<Entry>> {
        let reason = self.job.why_left_out(path, true);
        let is_left_out = reason.is_some();
        if let Some(reason) = reason
            && (reserved(path).is_some() || !self.job.rules.may_keep_beneath(path))
        {
            while remaining.peek().is_some_and(|(inner, _)| inner.starts_with(path)) {
                remaining.next();
            }
            self.left_out.push(LeftOut { path: path.clone(), reason });
            return Ok(None);
        }
        let tree = self.build_tree(path, remaining)?;
        if is_left_out && tree.is_empty {
            return Ok(None);
        }
        Ok(Some(Entry { meta, node: Node::Dir(tree.id), link: None }))
    }

    fn leaf_entry(&mut self, path: &RelPath, mut entry: Entry, member: u64) -> Entry {
        // A group of hard links is known by the first of its names.
        if let Some(names) = self.hard_links.get(&member)
            && names.len() > 1
        {
            entry.link = Some(names[0].clone());
        }
        if self.job.rules.traits(path, false).secret {
            self.totals.secret = true;
        }
        if entry.content().is_none() {
            self.specials.push(SpecialPath { path: path.clone(), is_symlink: matches!(entry.node, Node::Symlink(_)) });
        }
        entry
    }
}

/// The children of the directory `dir` beneath `root`. If it is no directory there, it has none.
fn children_of(trees: &Trees, root: &Entry, dir: &RelPath) -> Result<HashMap<Name, Entry>> {
    let tree = trees.find(root, dir)?.and_then(|dir| dir.tree());
    trees.children(tree)?.collect()
}
