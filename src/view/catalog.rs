//! The two levels above the snapshots, which follow the store's log.
//!
//! An inode here never changes its meaning. When `latest` moves on, or a rewrite replaces `v3`, the name gets another one.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::ops::{Bound, ControlFlow};
use std::sync::{Arc, Mutex};

use super::inode::{CATALOG_NUMBERS, Inode, SNAPSHOT_NUMBERS};
use super::layout::{self, Named};
use super::log_follower::LogFollower;
use super::numbering::Numbering;
use super::status::{Cursor, DirEntry, Kind, Status, system_time};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::config::Context;
use crate::format::store::State;
use crate::format::{HistoryId, Label, ObjectId, Time};
use crate::os;
use crate::snapshot::SourceRef;
use crate::store::Store;

const DIRECTORY_MODE: u16 = 0o500;
const LINK_MODE: u16 = 0o777;

pub(super) struct Catalog {
    store: Store,
    host: Label,
    only: Option<SourceRef>,
    owner: (u32, u32),
    nodes: Numbering<Node>,
    snapshots: Numbering<ListedSnapshot>,
    log: Arc<LogFollower>,
    listed: Mutex<Listed>,
}

/// An inode of the catalog, other than the root.
#[derive(PartialEq, Eq, Hash)]
enum Node {
    Source { name: String, history: HistoryId },
    Link { parent: Inode, name: String, target: String },
}

/// A snapshot that is listed, or once was.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ListedSnapshot {
    pub parent: Inode,
    pub history: HistoryId,
    pub name: String,
    pub id: ObjectId,
}

/// The directories that have been worked out for one state.
struct Listed {
    state: Arc<State>,
    directories: HashMap<Inode, Arc<Directory>>,
}

#[derive(Default)]
struct Directory {
    inodes: HashMap<String, Inode>,
    /// In the order of their inodes, which serve as cursors.
    entries: BTreeMap<Inode, (String, Status)>,
    /// When its newest snapshot was made.
    modified: Time,
}

impl Directory {
    fn add(&mut self, name: String, status: Status) {
        self.inodes.insert(name.clone(), status.inode);
        self.entries.insert(status.inode, (name, status));
    }

    fn get(&self, name: &str) -> Option<&Status> {
        let (_, status) = self.entries.get(self.inodes.get(name)?)?;
        Some(status)
    }
}

impl Catalog {
    pub fn new(context: Arc<Context>, store: Store, host: Label, only: Option<SourceRef>) -> Self {
        Self {
            listed: Mutex::new(Listed { state: store.state(), directories: HashMap::new() }),
            log: LogFollower::new(context, store.clone()),
            owner: os::own_ids(),
            nodes: Numbering::new(CATALOG_NUMBERS),
            snapshots: Numbering::new(SNAPSHOT_NUMBERS),
            store,
            host,
            only,
        }
    }

    /// The snapshot that an inode lies in.
    pub fn snapshot(&self, inode: Inode) -> Result<Arc<ListedSnapshot>> {
        Ok(self.snapshots.find(inode.snapshot())?.0)
    }

    pub fn lookup(&self, parent: Inode, name: &OsStr) -> Result<Option<Inode>> {
        let Some(name) = name.to_str() else { return Ok(None) };
        self.log.keep_current();
        if let Some(inode) = self.directory(parent)?.inodes.get(name) {
            return Ok(Some(*inode));
        }
        self.log.look_for_new_snapshots();
        Ok(self.directory(parent)?.inodes.get(name).copied())
    }

    pub fn status(&self, inode: Inode) -> Result<Status> {
        if inode == Inode::ROOT {
            return Ok(self.directory_status(inode, self.directory(inode)?.modified));
        }
        let (node, _) = self.nodes.find(inode.0)?;
        let (parent, name, unlisted) = match &*node {
            Node::Source { name, .. } => (Inode::ROOT, name, self.directory_status(inode, Time::default())),
            Node::Link { parent, name, target } => (*parent, name, self.link_status(inode, target, Time::default())),
        };
        let directory = self.directory(parent)?;
        Ok(directory.get(name).filter(|status| status.inode == inode).cloned().unwrap_or(unlisted))
    }

    pub fn link_target(&self, inode: Inode) -> Result<Option<String>> {
        if inode == Inode::ROOT {
            return Ok(None);
        }
        Ok(match &*self.nodes.find(inode.0)?.0 {
            Node::Link { target, .. } => Some(target.clone()),
            Node::Source { .. } => None,
        })
    }

    pub fn list(&self, dir: Inode, from: Cursor, visit: &mut dyn FnMut(DirEntry<'_>) -> ControlFlow<()>) -> Result<()> {
        if from == Cursor::START {
            self.log.look_for_new_snapshots();
        }
        let directory = self.directory(dir)?;
        for (inode, (name, status)) in directory.entries.range((Bound::Excluded(Inode(from.0)), Bound::Unbounded)) {
            if visit(DirEntry { name: name.as_ref(), status: status.clone(), next: Cursor(inode.0) }).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn directory(&self, inode: Inode) -> Result<Arc<Directory>> {
        let mut listed = lock(&self.listed);
        let state = self.store.state();
        if !Arc::ptr_eq(&state, &listed.state) {
            *listed = Listed { state: state.clone(), directories: HashMap::new() };
        }
        if let Some(directory) = listed.directories.get(&inode) {
            return Ok(directory.clone());
        }
        let directory = if inode == Inode::ROOT {
            self.sources(&state)?
        } else if let Node::Source { history, .. } = &*self.nodes.find(inode.0)?.0 {
            self.snapshots_of(&state, inode, history)?
        } else {
            return Err(Error::new(ErrorKind::Usage, "it is not a directory"));
        };
        let directory = Arc::new(directory);
        listed.directories.insert(inode, directory.clone());
        Ok(directory)
    }

    fn sources(&self, state: &State) -> Result<Directory> {
        let names = layout::sources(state, &self.host, self.only.as_ref());
        let mut directory = Directory::default();
        for named in names.values() {
            if let Named::Directory(history) = named {
                directory.modified = directory.modified.max(newest_time(state, history));
            }
        }
        for (name, named) in names {
            let status = match named {
                Named::Directory(history) => {
                    let number =
                        self.nodes.reserve(Node::Source { name: name.clone(), history: history.clone() }, 1)?;
                    self.directory_status(Inode(number), newest_time(state, history))
                }
                Named::Link(target) => self.link(Inode::ROOT, &name, &target, directory.modified)?,
            };
            directory.add(name, status);
        }
        Ok(directory)
    }

    fn snapshots_of(&self, state: &State, parent: Inode, history: &HistoryId) -> Result<Directory> {
        let mut directory = Directory { modified: newest_time(state, history), ..Directory::default() };
        for (name, named) in layout::snapshots(state.snapshots(history)) {
            let status = match named {
                Named::Directory(listing) => {
                    let snapshot =
                        ListedSnapshot { parent, history: history.clone(), name: name.clone(), id: listing.id };
                    let number = self.snapshots.reserve(snapshot, 1)?;
                    self.directory_status(Inode::root_of_snapshot(number), listing.created)
                }
                Named::Link(target) => self.link(parent, &name, &target, directory.modified)?,
            };
            directory.add(name, status);
        }
        Ok(directory)
    }

    fn link(&self, parent: Inode, name: &str, target: &str, modified: Time) -> Result<Status> {
        let number = self.nodes.reserve(Node::Link { parent, name: name.to_owned(), target: target.to_owned() }, 1)?;
        Ok(self.link_status(Inode(number), target, modified))
    }

    fn link_status(&self, inode: Inode, target: &str, modified: Time) -> Status {
        let size = target.len() as u64;
        Status { kind: Kind::Symlink, mode: LINK_MODE, size, ..self.directory_status(inode, modified) }
    }

    fn directory_status(&self, inode: Inode, modified: Time) -> Status {
        let (uid, gid) = self.owner;
        let modified = system_time(modified);
        Status {
            inode,
            kind: Kind::Directory,
            size: 0,
            data_size: 0,
            mode: DIRECTORY_MODE,
            links: 1,
            uid,
            gid,
            modified,
        }
    }
}

fn newest_time(state: &State, history: &HistoryId) -> Time {
    state.snapshots(history).iter().map(|listing| listing.created).max().unwrap_or_default()
}
