//! One pass over a root, on all cores and by descriptor. What the filter leaves out is never opened.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rayon::prelude::*;
use tracing::{debug, trace};

use super::conditions::{excluded_directory, excluded_file};
use super::watched::{basis_of, pass_over};
use crate::base::error::{Result, describe};
use crate::base::path::{Name, RelPath, check_depth};
use crate::base::threads::{lock, with_room_on_the_stack};
use crate::format::Time;
use crate::manifest::{LeftOut, Reason};
use crate::os::{self, Dir, DirEntry, FileType, Filesystem, OtherTimes, Stat, System};
use crate::root::directory::{Children, Coverage, Detail, Directory, Found, PreviousPass, Special};
use crate::root::file::xattrs_of;
use crate::root::filter::{Filter, Selection, Verdict};
use crate::root::project::Scopes;
use crate::root::quiet::Quiet;
use crate::root::summary::Unchanged;

pub(super) const UNKNOWN_DIR: Stat = Stat { file_type: FileType::Dir, ..Stat::UNKNOWN };

/// How many children of one directory are looked at together. It bounds the extra memory for a huge directory.
const GROUP: usize = 4096;

/// How many local calls one call to a network filesystem counts for: a millisecond against a microsecond.
const NETWORK_CALL: u64 = 1000;

/// A directory's status just before it was listed, and what it held.
type Walked = (Stat, Directory);

/// What all the passes of one walk share.
pub(super) struct Walk<'a> {
    filter: &'a Filter,
    system: &'a System,
    quiet: &'a Quiet,
    /// `None` if no watcher has answered.
    unchanged: Option<&'a Unchanged>,
    /// For each device that may give the mtime for the ctime, whether some file on it has shown two different times.
    has_change_times: Mutex<HashMap<u64, bool>>,
}

/// What a pass noticed, besides the tree.
pub(super) struct Observed {
    /// Whether anything differs from the pass before, or might without showing it.
    pub saw_change: bool,
    /// The latest ctime among the directories that have not settled.
    pub last_change: Time,
    /// What the pass before found, is not new, and has gone from under its name.
    pub missing: Vec<(RelPath, Stat)>,
    /// What the pass cost, in calls to a local filesystem.
    pub calls: u64,
    /// As in a `Scan`.
    pub hides_moves: bool,
}

impl<'a> Walk<'a> {
    pub fn new(filter: &'a Filter, system: &'a System, quiet: &'a Quiet, unchanged: Option<&'a Unchanged>) -> Self {
        Self { filter, system, quiet, unchanged, has_change_times: Mutex::default() }
    }

    /// `before` is what the pass before found. The inner error says that the root itself cannot be read.
    pub fn pass(&self, root: &Dir, before: Option<Walked>) -> Result<(io::Result<Walked>, Observed)> {
        let pass = Pass {
            walk: self,
            saw_change: AtomicBool::new(false),
            last_change: Mutex::default(),
            missing: Mutex::default(),
            calls: AtomicU64::new(0),
            hides_moves: AtomicBool::new(false),
        };
        let scopes = Scopes::new(&self.filter.project);
        // A listing moves its descriptor's position, so each pass opens the root anew.
        let walked = match root.open_dir(".") {
            Ok(dir) => pass.directory(&RelPath::root(), &dir, &scopes, before)?,
            Err(cause) => Err(cause),
        };
        let observed = Observed {
            saw_change: pass.saw_change.load(Ordering::Relaxed),
            last_change: *lock(&pass.last_change),
            missing: std::mem::take(&mut *lock(&pass.missing)),
            calls: pass.calls.load(Ordering::Relaxed),
            hides_moves: pass.hides_moves.load(Ordering::Relaxed),
        };
        Ok((walked, observed))
    }

    pub fn devices_without_change_times(&self) -> HashSet<u64> {
        let mut devices = HashSet::new();
        for (&device, &has_change_times) in lock(&self.has_change_times).iter() {
            if !has_change_times {
                debug!(device, "every file on this device is read, because it shows no change times");
                devices.insert(device);
            }
        }
        devices
    }
}

/// A pass under way. Its threads gather here what becomes [`Observed`].
struct Pass<'a> {
    walk: &'a Walk<'a>,
    saw_change: AtomicBool,
    last_change: Mutex<Time>,
    missing: Mutex<Vec<(RelPath, Stat)>>,
    calls: AtomicU64,
    hides_moves: AtomicBool,
}

/// The open directory whose children are being looked at.
struct Parent<'a> {
    path: &'a RelPath,
    dir: &'a Dir,
    device: u64,
    filesystem: Filesystem,
    /// Whether any change to its names from now on will show in its status.
    shows_changes: bool,
    scopes: Scopes,
    left_out: Mutex<Vec<LeftOut>>,
}

impl Parent<'_> {
    fn leave_out(&self, path: RelPath, reason: impl Into<Reason>) -> Result<Option<Found>> {
        lock(&self.left_out).push(LeftOut::new(path, reason));
        Ok(None)
    }
}

impl Pass<'_> {
    fn note_change(&self) {
        self.saw_change.store(true, Ordering::Relaxed);
    }

    fn count_calls(&self, parent: &Parent<'_>, calls: usize) {
        let weight = if parent.filesystem.is_network() { NETWORK_CALL } else { 1 };
        self.calls.fetch_add(weight * calls as u64, Ordering::Relaxed);
    }

    /// `before` is what the pass before found here. The outer error ends the walk; the inner one is about this
    /// directory alone.
    fn directory(
        &self,
        path: &RelPath,
        dir: &Dir,
        outer: &Scopes,
        before: Option<Walked>,
    ) -> Result<io::Result<Walked>> {
        self.walk.system.check_interrupt()?;
        check_depth(path)?;
        if let Some(summary) = self.walk.unchanged.and_then(|unchanged| unchanged.get(path))
            && let Some(walked) = pass_over(path, dir, outer, summary)
        {
            return Ok(Ok(walked));
        }
        let before = before.filter(|(_, directory)| !directory.is_passed_over());
        let Look { stat, filesystem, listing } = match self.look(dir, before.as_ref()) {
            Ok(look) => look,
            Err(cause) => return Ok(Err(cause)),
        };
        let pass_before = before.as_ref().and_then(|(_, directory)| directory.listing.as_ref());
        let scopes = match (&listing, pass_before) {
            (None, Some(pass_before)) => pass_before.scopes.clone(),
            _ => outer.enter(path, listing.as_deref().unwrap_or_default()),
        };
        let shows_changes = self.walk.quiet.has_settled(&stat, filesystem) && filesystem.has_exact_times();
        let parent =
            Parent { path, dir, device: stat.device, filesystem, shows_changes, scopes, left_out: Mutex::default() };
        self.count_calls(&parent, 1 + listing.as_ref().map_or(0, Vec::len));
        let mut directory = with_room_on_the_stack(|| match (listing, before) {
            (None, Some((_, directory))) => self.check_subdirectories(&parent, directory),
            (listing, before) => {
                let children_before = before.map(|(_, directory)| directory.children).unwrap_or_default();
                self.look_at_children(&parent, listing.unwrap_or_default(), children_before)
            }
        })?;
        if self.walk.unchanged.is_some() {
            let basis = basis_of(&directory, &parent.scopes, self.walk.quiet);
            directory.coverage = basis.map_or(Coverage::Listed, |basis| Coverage::ListedOn(basis.into()));
        }
        Ok(Ok((stat, directory)))
    }

    /// Lists a directory, unless it is as it was.
    fn look(&self, dir: &Dir, before: Option<&Walked>) -> io::Result<Look> {
        let stat = dir.as_file().stat()?;
        let filesystem = self.walk.quiet.filesystem(dir.as_file(), &stat);
        if filesystem.may_number_names() {
            self.hides_moves.store(true, Ordering::Relaxed);
        }
        let has_settled = self.walk.quiet.has_settled(&stat, filesystem);
        if !has_settled {
            let mut last_change = lock(&self.last_change);
            *last_change = stat.ctime.max(*last_change);
        }
        let unchanged = before.filter(|(stat_before, directory)| {
            let has_moving_child =
                || directory.children.unpacked().iter().any(|found| matches!(found.detail, Detail::Moving));
            stat_before.unchanged(&stat) && !has_moving_child()
        });
        // Without exact times, a rename need not change the times of its directories. On exfat-fuse it does not.
        if unchanged.is_some() && has_settled && filesystem.has_exact_times() {
            return Ok(Look { stat, filesystem, listing: None });
        }
        let listing = dir.list()?;
        let hash_before =
            unchanged.and_then(|(_, directory)| directory.listing.as_ref()).and_then(|listing| listing.hash);
        let is_the_same = (has_settled || filesystem.has_exact_times())
            && hash_before == Some(hash_of(&listing))
            && stat.unchanged(&dir.as_file().stat()?);
        if is_the_same {
            return Ok(Look { stat, filesystem, listing: None });
        }
        self.note_change();
        Ok(Look { stat, filesystem, listing: Some(listing) })
    }

    /// Descends into a directory whose own names are as they were.
    fn check_subdirectories(&self, parent: &Parent<'_>, mut directory: Directory) -> Result<Directory> {
        let subdirectories: Vec<&mut Found> =
            directory.children.unpacked_mut().iter_mut().filter(|found| found.directory().is_some()).collect();
        subdirectories.into_par_iter().try_for_each(|found| self.check_subdirectory(parent, found))?;
        Ok(directory)
    }

    fn check_subdirectory(&self, parent: &Parent<'_>, found: &mut Found) -> Result<()> {
        let before = take_directory(found);
        let walked = match parent.dir.open_dir(&found.name) {
            Ok(inner) => self.directory(&parent.path.join(&found.name), &inner, &parent.scopes, before)?,
            Err(cause) => Err(cause),
        };
        match walked {
            Ok((stat, inner)) => {
                found.stat = stat;
                found.detail = Detail::Dir(Box::new(inner));
            }
            // It stays marked as moving, so the next pass lists its parent again.
            Err(cause) if has_gone(parent, &found.name, &found.stat, &cause) => {
                // Whatever has the name now may be older than the directory that had it.
                if parent.dir.stat(&found.name).is_ok() {
                    found.is_new = false;
                }
                self.note_change();
            }
            Err(cause) => found.detail = Detail::Unreadable(describe(&cause).into()),
        }
        Ok(())
    }

    /// `before` are the children that the pass before found. Both lists are sorted by name.
    fn look_at_children(&self, parent: &Parent<'_>, listing: Vec<DirEntry>, before: Children) -> Result<Directory> {
        let mut directory = Directory::new(xattrs_of(parent.dir.as_file()));
        let files = listing.iter().filter(|listed| listed.is_dir != Some(true));
        directory.children.reserve(files.clone().count(), files.map(|listed| listed.name.as_bytes().len()).sum());
        let hash = (!parent.shows_changes).then(|| hash_of(&listing));
        let mut listing = listing.into_iter();
        let mut before = before.into_sorted().peekable();
        while listing.len() > 0 {
            let mut group = Vec::with_capacity(listing.len().min(GROUP));
            for listed in listing.by_ref().take(GROUP) {
                while let Some(gone) = before.next_if(|found| found.name < listed.name) {
                    self.note_missing(parent, &gone);
                }
                let same_name = before.next_if(|found| found.name == listed.name).map(Box::new);
                group.push((listed, same_name));
            }
            let looks = group.into_par_iter().map(|(listed, before)| self.look_at_child(parent, listed, before));
            let found: Vec<Option<Found>> = looks.collect::<Result<_>>()?;
            for found in found.into_iter().flatten() {
                directory.children.push(found);
            }
        }
        directory.children.shrink_to_fit();
        for gone in before {
            self.note_missing(parent, &gone);
        }
        let left_out = std::mem::take(&mut *lock(&parent.left_out));
        directory.listing = Some(Box::new(PreviousPass { hash, left_out, scopes: parent.scopes.clone() }));
        if parent.filesystem.may_give_mtime_for_ctime() {
            let shows_two_times = directory
                .children
                .iter()
                .any(|found| found.stat.device == parent.device && found.stat.ctime.seconds > found.stat.mtime.seconds);
            *lock(&self.walk.has_change_times).entry(parent.device).or_default() |= shows_two_times;
        }
        Ok(directory)
    }

    /// Looks at one child, and notes what the pass before found under its name as missing if that is another file.
    fn look_at_child(
        &self,
        parent: &Parent<'_>,
        listed: DirEntry,
        before: Option<Box<Found>>,
    ) -> Result<Option<Found>> {
        let Some(mut before) = before else { return self.child(parent, listed, None) };
        let found = self.child(parent, listed, take_directory(&mut before))?;
        if found.as_ref().is_none_or(|found| found.stat.identity() != before.stat.identity()) {
            self.note_missing(parent, &before);
        }
        Ok(found)
    }

    fn note_missing(&self, parent: &Parent<'_>, found: &Found) {
        if !found.is_new && found.stat.identity() != Stat::UNKNOWN.identity() {
            lock(&self.missing).push((parent.path.join(&found.name), found.stat));
        }
    }

    /// `None` if the child is left out, or has gone.
    fn child(&self, parent: &Parent<'_>, listed: DirEntry, before: Option<Walked>) -> Result<Option<Found>> {
        let DirEntry { name, is_dir, .. } = listed;
        let path = parent.path.join(&name);
        let excludes = &self.walk.filter.compiled.rules().excludes;
        if !self.walk.filter.selection.reaches(&path) {
            // Such a path matters only in that it keeps a selected directory from being empty.
            let matters = self.walk.filter.selection.covers(parent.path);
            return if matters { parent.leave_out(path, "not selected") } else { Ok(None) };
        }
        if let Some(reason) = self.walk.filter.leaves_out_without_stat(&path, is_dir) {
            return parent.leave_out(path, reason);
        }
        if excludes.one_file_system && is_mount_of_another_filesystem(parent, &name, is_dir) {
            return parent.leave_out(path, "another filesystem");
        }
        let looked = parent.dir.stat_with_times(&name);
        let (mut stat, times) = match &looked {
            Ok(looked) => *looked,
            Err(_) if is_dir == Some(true) => (UNKNOWN_DIR, OtherTimes::default()),
            Err(_) => (Stat::UNKNOWN, OtherTimes::default()),
        };
        if let Verdict::LeaveOut(reason) = self.walk.filter.judge(&path, &stat) {
            let is_there = !looked.as_ref().is_err_and(os::is_gone);
            return if is_there { parent.leave_out(path, reason) } else { Ok(None) };
        }
        if looked.is_ok()
            && let Some(reason) = parent.scopes.leaves_out(parent.dir, &name, &path, &stat)
        {
            return parent.leave_out(path, reason);
        }
        let is_vetted = matches!(self.walk.filter.selection, Selection::Exactly(_));
        let detail = match (looked, stat.file_type) {
            (Err(cause), _) => Err(cause),
            (_, FileType::File)
                if !is_vetted && let Some(reason) = excluded_file(excludes, parent.dir, &path, &stat) =>
            {
                return parent.leave_out(path, reason);
            }
            (_, FileType::File) => Ok(regular_file(&path, parent.filesystem, &stat, &times)),
            (_, FileType::Dir) if excludes.one_file_system && stat.device != parent.device => {
                return parent.leave_out(path, "another filesystem");
            }
            // It would put every other snapshot into this one.
            (_, FileType::Dir) if stat.mount && parent.dir.shows_snapshots(&name, stat.device) => {
                return parent.leave_out(path, "a mount of snapshots");
            }
            (_, FileType::Dir) => match parent.dir.open_dir(&name) {
                Ok(inner) if !is_vetted && let Some(reason) = excluded_directory(excludes, &inner) => {
                    return parent.leave_out(path, reason);
                }
                Ok(inner) => match self.directory(&path, &inner, &parent.scopes, before)? {
                    Ok((when_listed, directory)) => {
                        stat = when_listed;
                        Ok(Detail::Dir(Box::new(directory)))
                    }
                    Err(cause) => Err(cause),
                },
                Err(cause) => Err(cause),
            },
            (_, file_type) => special(parent.dir, &name, file_type),
        };
        let detail = match detail {
            Ok(detail) => detail,
            Err(cause) if has_gone(parent, &name, &stat, &cause) => {
                // Something of another type may have the name by now. Or the listing may come from a cache, which
                // would also hide the name that the file has now.
                let is_in_doubt = parent.filesystem.is_network() || parent.dir.stat(&name).is_ok();
                if !is_in_doubt {
                    return Ok(None);
                }
                return Ok(Some(Found { name, stat, is_new: false, has_displaced: false, detail: Detail::Moving }));
            }
            Err(cause) => Detail::Unreadable(describe(&cause).into()),
        };
        let is_new = parent.filesystem.has_exact_times() && times.born.is_some_and(|born| born > self.walk.quiet.began);
        Ok(Some(Found { name, stat, is_new, has_displaced: false, detail }))
    }
}

/// What a pass saw of one directory.
struct Look {
    stat: Stat,
    filesystem: Filesystem,
    /// `None` if the directory has the names that it had.
    listing: Option<Vec<DirEntry>>,
}

/// Whether a call failed because the name no longer has what was found there. Servers report that with any error.
fn has_gone(parent: &Parent<'_>, name: &Name, found: &Stat, cause: &io::Error) -> bool {
    if os::is_gone(cause) {
        return true;
    }
    match parent.dir.stat(name) {
        Ok(now) => found.identity() != Stat::UNKNOWN.identity() && !now.is_the_same_file(found),
        Err(cause) => os::is_gone(&cause),
    }
}

fn hash_of(listing: &[DirEntry]) -> u64 {
    let mut hasher = DefaultHasher::new();
    listing.hash(&mut hasher);
    hasher.finish()
}

/// Takes what a directory held out of it, and leaves it marked as moving.
fn take_directory(found: &mut Found) -> Option<Walked> {
    match std::mem::replace(&mut found.detail, Detail::Moving) {
        Detail::Dir(directory) => Some((found.stat, *directory)),
        _ => None,
    }
}

/// This does not ask the other filesystem, which may hang or be another user's.
fn is_mount_of_another_filesystem(parent: &Parent<'_>, name: &Name, is_dir: Option<bool>) -> bool {
    // On a stacked filesystem a mere file may have another device than its directory.
    let may_be_one = is_dir.unwrap_or(!matches!(parent.filesystem, Filesystem::Stacked { .. }));
    may_be_one && parent.dir.device_of(name).is_ok_and(|device| device != parent.device)
}

fn regular_file(path: &RelPath, filesystem: Filesystem, stat: &Stat, times: &OtherTimes) -> Detail {
    let shows_changes = shows_changes(filesystem, stat, times);
    if !shows_changes {
        trace!(%path, ?filesystem, "the stat cache is not asked, because a change need not show in this file's status");
    }
    Detail::File { shows_changes }
}

fn shows_changes(filesystem: Filesystem, stat: &Stat, times: &OtherTimes) -> bool {
    match filesystem {
        // A file that is a mount point is on a filesystem that we know nothing of.
        _ if stat.mount => false,
        // On tmpfs a write through a mapping shows nowhere, but making the mapping counts as an access.
        Filesystem::Memory { has_access_times } => has_access_times && times.accessed <= stat.ctime,
        Filesystem::Fat => false,
        Filesystem::Disk | Filesystem::Stacked { .. } | Filesystem::Fuse | Filesystem::Network { .. } => true,
    }
}

fn special(dir: &Dir, name: &Name, file_type: FileType) -> io::Result<Detail> {
    let target = if file_type == FileType::Symlink { dir.read_link(name)? } else { Vec::new() };
    let xattrs = dir.xattrs_of(name).map_err(|cause| describe(&cause));
    Ok(Detail::Special(Box::new(Special { target, xattrs })))
}
