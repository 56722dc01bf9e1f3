//! The inodes inside snapshots. They show what a restore into a directory would make, so a gap is not listed.

use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::{Arc, Mutex};

use super::cache::Cache;
use super::catalog::{Catalog, ListedSnapshot};
use super::directories::{Directories, Located, size_of_entry};
use super::files::Files;
use super::hard_links::{HardLinks, is_linked};
use super::inode::Inode;
use super::journals::{database_of, needs_journals};
use super::status::{Cursor, DirEntry, ExtendedAttribute, Kind, Status, system_time};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::{Name, RelPath};
use crate::base::text::escape;
use crate::base::threads::lock;
use crate::config::Context;
use crate::format::Label;
use crate::format::snapshot::{Content, Entry, Form, Node};
use crate::os;
use crate::restore::Owners;
use crate::root::Actor;
use crate::snapshot::{ContentReader, Trees};
use crate::store::is_damage;

/// About what is kept of a record beside its root's entry, and room for some thousands of them.
const RECORD_SIZE: usize = 1 << 10;
const RECORD_CACHE: usize = 4 << 20;

/// Room for about 80,000 files that have several names.
const HARD_LINK_CACHE: usize = 16 << 20;

pub(super) struct Snapshots {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    trees: Arc<Trees>,
    host: Label,
    directories: Directories,
    pub files: Files,
    /// These two are by the snapshot's root.
    records: Cache<Inode, LoadedRecord>,
    hard_links: Cache<Inode, HardLinks>,
    /// Keeps threads from walking one snapshot for its hard links several times over.
    walking: Mutex<()>,
}

/// What is needed of a snapshot's record.
struct LoadedRecord {
    root: Entry,
    owners: Owners,
}

impl Snapshots {
    pub fn new(context: Arc<Context>, catalog: Arc<Catalog>, trees: Arc<Trees>, host: Label) -> Self {
        Self {
            directories: Directories::new(trees.clone()),
            files: Files::new(trees.clone()),
            records: Cache::new(RECORD_CACHE, |record| RECORD_SIZE + size_of_entry(&record.root)),
            hard_links: Cache::new(HARD_LINK_CACHE, HardLinks::size_in_memory),
            walking: Mutex::default(),
            context,
            catalog,
            trees,
            host,
        }
    }

    pub fn status(&self, inode: Inode) -> Result<Status> {
        let status = self.status_of(inode, &self.locate(inode)?)?;
        Ok(Status { inode, ..status })
    }

    pub fn lookup(&self, parent: Inode, name: &OsStr) -> Result<Option<Status>> {
        let Ok(name) = Name::new(name.as_bytes()) else { return Ok(None) };
        let directory = self.locate_directory(parent)?;
        if let Some(child) = self.directories.child(&directory, &name)? {
            return self.status_of(parent, &child).map(Some);
        }
        if let Some((database_name, journal)) = database_of(&name)
            && let Some(database) = self.directories.child(&directory, &database_name)?
            && database.entry.content().is_some()
        {
            let inode = parent.with_entry(database.number);
            if needs_journals(&database.entry, &*self.reader(inode)?)? {
                return self.status(inode.with_journal(journal)).map(Some);
            }
        }
        Ok(None)
    }

    pub fn list(&self, dir: Inode, from: Cursor, visit: &mut dyn FnMut(DirEntry<'_>) -> ControlFlow<()>) -> Result<()> {
        self.directories.list(&self.locate_directory(dir)?, from, |name, child, next| {
            if let Node::Gap(reason) = &child.entry.node {
                let place = place(&*self.catalog.snapshot(dir)?, &child.path);
                self.context.warn(Topic::Gap, format!("{place} was not saved: {}", escape(reason)));
                return Ok(ControlFlow::Continue(()));
            }
            Ok(visit(DirEntry { name: OsStr::from_bytes(name.as_bytes()), status: self.status_of(dir, &child)?, next }))
        })
    }

    pub fn parent(&self, dir: Inode) -> Result<Inode> {
        match self.locate_directory(dir)?.path.parent() {
            Some(path) => Ok(self.inode_at(dir, &path)?.unwrap_or(dir.root())),
            None => Ok(self.catalog.snapshot(dir)?.parent),
        }
    }

    pub fn link_target(&self, inode: Inode) -> Result<Option<OsString>> {
        Ok(match self.locate(inode)?.entry.node {
            Node::Symlink(target) => Some(OsString::from_vec(target)),
            _ => None,
        })
    }

    pub fn extended_attributes(&self, inode: Inode) -> Result<Vec<ExtendedAttribute>> {
        let attributes = self.record(inode)?.owners.attributes(&self.locate(inode)?.entry);
        let mut all = Vec::new();
        for xattr in attributes.xattrs {
            all.push(ExtendedAttribute { name: OsString::from_vec(xattr.name), value: xattr.value });
        }
        Ok(all)
    }

    pub fn reader(&self, inode: Inode) -> Result<Arc<ContentReader>> {
        self.files.reader(inode, || match self.locate(inode)?.entry.node {
            Node::File(content, _) => Ok(content),
            _ => Err(Error::new(ErrorKind::Usage, "it is not a regular file")),
        })
    }

    /// Says where an error was met. It is `NotFound` only if gc has taken the data of a forgotten snapshot.
    pub fn explain(&self, inode: Inode, mut error: Error) -> Error {
        let Ok(snapshot) = self.catalog.snapshot(inode) else { return error };
        if is_damage(&error) {
            if self.trees.store().has_forgotten(&snapshot.history, snapshot.id) {
                let message = format!("{} has been forgotten meanwhile", place(&snapshot, &RelPath::root()));
                return Error::new(ErrorKind::NotFound, message);
            }
            error = error.with_kind(ErrorKind::Damaged);
        }
        let path = match self.directories.entry(inode.entry()) {
            Ok(located) => located.path,
            Err(_) => self.directories.directory_of(inode.entry()).unwrap_or_default(),
        };
        error.within(place(&snapshot, &path))
    }

    /// The record of the snapshot that an inode lies in.
    fn record(&self, inode: Inode) -> Result<Arc<LoadedRecord>> {
        self.records.get(inode.root(), || {
            let record = self.trees.record(&self.catalog.snapshot(inode)?.id)?;
            let (uid, gid) = os::own_ids();
            let actor = Actor { uid, gid, groups: os::own_groups(), root_owner: (uid, gid) };
            let owners = Owners::extracting(actor, None, &record, record.source.host == self.host)?;
            Ok(LoadedRecord { root: record.root, owners })
        })
    }

    fn locate(&self, inode: Inode) -> Result<Located> {
        if inode.is_snapshot_root() {
            return Ok(Located { number: 0, path: RelPath::root(), entry: self.record(inode)?.root.clone() });
        }
        let mut located = self.directories.entry(inode.entry())?;
        if inode.is_journal() {
            located.entry.node = Node::File(Content::default(), Form::Plain);
            located.entry.meta.xattrs.clear();
            located.entry.link = None;
        }
        Ok(located)
    }

    fn locate_directory(&self, inode: Inode) -> Result<Located> {
        let located = self.locate(inode)?;
        if located.entry.is_dir() { Ok(located) } else { Err(Error::new(ErrorKind::Usage, "it is not a directory")) }
    }

    /// What lies at `path` in the same snapshot as `near`.
    fn inode_at(&self, near: Inode, path: &RelPath) -> Result<Option<Inode>> {
        let found = self.directories.find(self.locate(near.root())?, path)?;
        Ok(found.map(|located| near.with_entry(located.number)))
    }

    /// The status of an entry in the same snapshot as `near`.
    fn status_of(&self, near: Inode, located: &Located) -> Result<Status> {
        let (kind, size, data_size) = match &located.entry.node {
            Node::File(content, _) => (Kind::File, content.size(), self.files.data_size(content)?),
            Node::Dir(_) => (Kind::Directory, 0, 0),
            Node::Symlink(target) => (Kind::Symlink, target.len() as u64, 0),
            Node::Fifo => (Kind::Fifo, 0, 0),
            Node::CharDevice(number) => (Kind::CharDevice(*number), 0, 0),
            Node::BlockDevice(number) => (Kind::BlockDevice(*number), 0, 0),
            // To call it absent would say that the source had no such file.
            Node::Gap(reason) => {
                let message = format!("{} was not saved: {}", located.path, escape(reason));
                return Err(Error::new(ErrorKind::Unreadable, message));
            }
        };
        let (inode, links) = self.inode_and_links(near, located)?;
        let attributes = self.record(near)?.owners.attributes(&located.entry);
        let (uid, gid) = attributes.owner.unwrap_or_else(os::own_ids);
        let modified = system_time(attributes.mtime);
        Ok(Status { inode, kind, size, data_size, mode: attributes.mode, links, uid, gid, modified })
    }

    fn inode_and_links(&self, near: Inode, located: &Located) -> Result<(Inode, u32)> {
        if is_linked(&located.entry)
            && let Some(group) = self.hard_links(near)?.group_of(&located.entry)
            && let Some(first) = self.inode_at(near, &group.first)?
        {
            return Ok((first, group.names));
        }
        Ok((near.with_entry(located.number), 1))
    }

    fn hard_links(&self, near: Inode) -> Result<Arc<HardLinks>> {
        if let Some(links) = self.hard_links.cached(&near.root()) {
            return Ok(links);
        }
        let _walking = lock(&self.walking);
        self.hard_links.get(near.root(), || HardLinks::find(&self.trees, &self.record(near)?.root))
    }
}

/// A path in a snapshot, in words for a message.
fn place(snapshot: &ListedSnapshot, path: &RelPath) -> String {
    let ListedSnapshot { history, name, .. } = snapshot;
    if path.is_root() { format!("{}/{name}", history.name) } else { format!("{}/{name}/{path}", history.name) }
}
