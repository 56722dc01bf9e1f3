//! What a disk may hold after the power fails at any call of some work.
//!
//! The work runs once, and the disk is looked at before each call that changes it. A sync makes one file's bytes
//! and attributes durable, or one directory's entries and links. A flush does the same only once a sync in its area
//! follows. Anything else may be forgotten, torn or reordered; only a rename is atomic. Each area counts as a filesystem
//! of its own, on a drive of its own.

use std::backtrace::Backtrace;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RawMode, Timespec, Timestamps};

use crate::format::Time;
use crate::os::{BATCH_NEEDS_EACH_FILE, Op};
use crate::testing::{DiskCall, Seeded};

type Inode = u64;
/// A name in a directory.
type DirSlot = (Inode, OsString);

#[derive(Clone, PartialEq)]
struct Node {
    /// With the type.
    mode: u32,
    mtime: SystemTime,
    /// A file's content, or a link's target.
    bytes: Vec<u8>,
}

impl Node {
    fn is(&self, kind: FileType) -> bool {
        FileType::from_raw_mode(self.mode as RawMode) == kind
    }
}

enum Event {
    /// What one call did to directories: each slot with what it held before and after.
    Names(Vec<(DirSlot, Option<Inode>, Option<Inode>)>),
    Node(Inode, Node),
    Sync(SyncCall),
    /// The power may fail here.
    DiskCall(String),
}

struct SyncCall {
    /// The place in the code that asks for it.
    site: String,
    area: PathBuf,
    covered: HashSet<Inode>,
    /// It leaves what it covers in the drive's cache.
    is_flush: bool,
}

/// Opens any kind of file without reading it, and a link itself.
#[cfg(target_os = "linux")]
const HOLD: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW);
#[cfg(target_os = "macos")]
const HOLD: OFlags = OFlags::from_bits_retain((libc::O_EVTONLY | libc::O_SYMLINK) as u32);

#[derive(Clone, Default)]
struct Picture {
    names: BTreeMap<DirSlot, Inode>,
    nodes: HashMap<Inode, Node>,
}

#[derive(Default)]
pub(super) struct Timeline {
    areas: Vec<(PathBuf, Inode)>,
    start: Picture,
    now: Picture,
    paths: HashMap<Inode, PathBuf>,
    /// Keeps the filesystem from using an inode's number again.
    held: HashMap<Inode, rustix::fd::OwnedFd>,
    events: Vec<Event>,
    attic: PathBuf,
}

impl Timeline {
    /// All that is in the areas now counts as durable.
    pub fn begin(areas: &[PathBuf], attic: PathBuf) -> Self {
        areas.iter().chain([&attic]).for_each(|dir| fs::create_dir_all(dir).unwrap());
        let areas = areas.iter().map(|area| (area.clone(), area.metadata().unwrap().ino())).collect();
        let mut timeline = Self { areas, attic, ..Self::default() };
        timeline.look();
        Self { start: timeline.now.clone(), events: Vec::new(), ..timeline }
    }

    fn look(&mut self) {
        let mut next = Picture::default();
        self.paths.clear();
        for (area, _) in self.areas.clone() {
            self.visit(&area, &mut next);
        }
        let slots: HashSet<&DirSlot> = self.now.names.keys().chain(next.names.keys()).collect();
        let both = slots
            .into_iter()
            .map(|slot| (slot.clone(), self.now.names.get(slot).copied(), next.names.get(slot).copied()));
        let names: Vec<_> = both.filter(|(_, before, after)| before != after).collect();
        let mut nodes: Vec<_> =
            next.nodes.iter().filter(|(inode, node)| self.now.nodes.get(inode) != Some(node)).collect();
        nodes.sort_by_key(|(inode, _)| &self.paths[inode]);
        self.events.extend(nodes.into_iter().map(|(inode, node)| Event::Node(*inode, node.clone())));
        self.events.extend((!names.is_empty()).then_some(Event::Names(names)));
        self.now = next;
    }

    /// `None` if another thread has just renamed it.
    fn visit(&mut self, path: &Path, picture: &mut Picture) -> Option<Inode> {
        let handle = rustix::fs::open(path, HOLD | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let metadata = path.symlink_metadata().ok()?;
        let (inode, mut bytes) = (metadata.ino(), Vec::new());
        if metadata.is_dir() {
            for child in fs::read_dir(path).ok()?.flatten() {
                let found = self.visit(&child.path(), picture);
                picture.names.extend(found.map(|found| ((inode, child.file_name()), found)));
            }
        } else {
            bytes = fs::read_link(path)
                .map(|target| target.into_os_string().into_vec())
                .or_else(|_| fs::read(path))
                .ok()?;
        }
        self.held.entry(inode).or_insert(handle);
        self.paths.insert(inode, path.to_owned());
        picture.nodes.insert(inode, Node { mode: metadata.mode(), mtime: metadata.modified().ok()?, bytes });
        Some(inode)
    }

    /// Call it before each disk call of the work.
    pub fn before(&mut self, call: &DiskCall) {
        let area = self.areas.iter().find(|(area, _)| call.path.starts_with(area)).map(|(area, _)| area.clone());
        let Some(area) = area.filter(|_| !matches!(call.op, Op::Open | Op::List | Op::Stat | Op::Read)) else { return };
        self.look();
        self.events.push(Event::DiskCall(format!("{call:?}")));
        if call.op == Op::Remove {
            self.put_in_attic(&call.path);
        }
        let covers = |path: &PathBuf| match call.op {
            Op::SyncBatch if !BATCH_NEEDS_EACH_FILE => path.starts_with(&area),
            _ => *path == call.path || (path.parent() == Some(&call.path) && path.is_symlink()),
        };
        if matches!(call.op, Op::Sync | Op::Flush | Op::SyncBatch) {
            let covered = self.paths.iter().filter(|(_, path)| covers(path)).map(|(inode, _)| *inode).collect();
            self.events.push(Event::Sync(SyncCall {
                site: site_of(call),
                area,
                covered,
                is_flush: call.op == Op::Flush,
            }));
        }
    }

    /// Gives a file a second name, so that it can be put back with its own inode.
    fn put_in_attic(&self, path: &Path) {
        if let Some(file) = path.symlink_metadata().ok().filter(|file| !file.is_dir()) {
            fs::hard_link(path, self.attic.join(file.ino().to_string())).unwrap();
        }
    }

    /// Ends the recording.
    pub fn end(&mut self) {
        self.look();
        self.events.push(Event::DiskCall("the end".to_owned()));
        self.paths.values().for_each(|path| self.put_in_attic(path));
    }

    /// Each moment at which the power may fail, the last being after the work, with the call that it cuts off.
    pub fn cuts(&self) -> Vec<(usize, &str)> {
        let call = |at: usize| if let Event::DiskCall(call) = &self.events[at] { Some((at, &**call)) } else { None };
        (0..self.events.len()).filter_map(call).collect()
    }

    /// Each place that syncs, with the moment when it first does.
    pub fn sites(&self) -> BTreeMap<String, usize> {
        let site = |(at, event): (usize, &Event)| match event {
            Event::Sync(sync) if !sync.is_flush => Some((sync.site.clone(), at)),
            _ => None,
        };
        self.events.iter().enumerate().rev().filter_map(site).collect()
    }

    /// Makes the areas what they may be after a cut. Of what is not durable, about `luck` tenths survive.
    /// The syncs of the site `ignored` do nothing.
    pub fn cut(&self, cut: usize, luck: usize, random: &Seeded, ignored: Option<&str>) {
        let events = &self.events[..cut];
        let (durable, mut picture) = (durability(events, ignored), self.start.clone());
        for (event, durable) in events.iter().zip(durable) {
            let survives = durable || random.below(10) < luck;
            match event {
                Event::Names(changes) => {
                    let is_empty = |dir: Inode| !picture.names.keys().any(|(parent, _)| *parent == dir);
                    let fits = |(slot, before, _): &(DirSlot, Option<Inode>, _)| {
                        picture.names.get(slot) == before.as_ref()
                            && before.is_none_or(|before| is_empty(before) || changes.len() > 1)
                    };
                    if durable || (survives && changes.iter().all(fits)) {
                        for (slot, _, after) in changes {
                            picture.names.remove(slot);
                            picture.names.extend(after.map(|after| (slot.clone(), after)));
                        }
                    }
                }
                Event::Node(inode, node) if survives || !picture.nodes.contains_key(inode) => {
                    let mut node = node.clone();
                    let old = picture.nodes.get(inode).map(|old| &old.bytes);
                    if !durable
                        && node.is(FileType::RegularFile)
                        && old != Some(&node.bytes)
                        && (!survives || random.below(4) == 0)
                    {
                        let length = node.bytes.len();
                        node.bytes.truncate(random.below(length + 1));
                        node.bytes.resize([node.bytes.len(), length][random.below(2)], 0);
                    }
                    picture.nodes.insert(*inode, node);
                }
                _ => {}
            }
        }
        for (area, inode) in &self.areas {
            crate::os::Disk::default()
                .open_dir(area)
                .and_then(|dir| dir.open_dir_for_changes("."))
                .and_then(|dir| dir.names()?.iter().try_for_each(|name| dir.remove_tree(name)))
                .unwrap();
            self.build(area, *inode, &picture);
        }
    }

    fn build(&self, path: &Path, inode: Inode, picture: &Picture) {
        let node = &picture.nodes[&inode];
        let is_back = fs::hard_link(self.attic.join(inode.to_string()), path).is_ok();
        if node.is(FileType::Directory) {
            fs::create_dir_all(path).unwrap();
            let children = picture.names.iter().filter(|((parent, _), _)| *parent == inode);
            children.for_each(|((_, name), child)| self.build(&path.join(name), *child, picture));
        } else if node.is(FileType::RegularFile) {
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o600));
            fs::write(path, &node.bytes).unwrap();
        } else if !is_back {
            symlink(OsString::from_vec(node.bytes.clone()), path).unwrap();
        }
        if !node.is(FileType::Symlink) {
            fs::set_permissions(path, fs::Permissions::from_mode(node.mode)).unwrap();
        }
        let time = Time::from(jiff::Timestamp::try_from(node.mtime).unwrap());
        let time = Timespec { tv_sec: time.seconds, tv_nsec: time.nanos.into() };
        let times = Timestamps { last_access: time, last_modification: time };
        rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).unwrap();
    }
}

/// For each event, whether a later sync covers it. A durable change of a name takes the earlier ones along,
/// and the removal of a directory those that emptied it.
fn durability(events: &[Event], ignored: Option<&str>) -> Vec<bool> {
    let (mut synced, mut settled) = (HashSet::<Inode>::new(), HashSet::<&DirSlot>::new());
    let mut emptied_caches = HashSet::new();
    let mut durable: Vec<bool> = Vec::new();
    for event in events.iter().rev() {
        durable.push(match event {
            Event::Sync(sync) if Some(&*sync.site) != ignored => {
                if !sync.is_flush {
                    emptied_caches.insert(&sync.area);
                }
                if emptied_caches.contains(&sync.area) {
                    synced.extend(&sync.covered);
                }
                true
            }
            Event::Node(inode, _) => synced.contains(inode),
            Event::Names(changes)
                if changes.iter().any(|(slot, ..)| synced.contains(&slot.0) || settled.contains(slot)) =>
            {
                settled.extend(changes.iter().map(|(slot, ..)| slot));
                true
            }
            _ => false,
        });
    }
    durable.reverse();
    durable
}

/// The function that asks for a sync, past those that only pass the request on, and what is synced.
fn site_of(call: &DiskCall) -> String {
    let trace = Backtrace::force_capture().to_string();
    let functions = trace.lines().filter_map(|line| line.split_once(": ")).map(|(_, function)| function);
    let passes_on =
        ["::testing::", "::os::batch::", "::os::dir::", "::os::file::", "Disk::sync", "Stage::sync", "Backend>::sync"];
    let mut ours =
        functions.filter(|name| name.contains("snapkeep::") && !passes_on.iter().any(|part| name.contains(part)));
    let short = |name: &str| name.replace("::{{closure}}", "").replace("snapkeep::", "");
    let mut site = short(ours.next().unwrap());
    if site.contains("Disk::save") {
        site = short(ours.find(|name| !name.contains("Disk::save")).unwrap());
    }
    format!("{site}, {}", if call.path.is_dir() { "directory" } else { "file" })
}
