//! One pass over a root, on all cores and by descriptor. What the filter leaves out is never opened.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rayon::prelude::*;

use crate::base::error::{Result, describe};
use crate::base::path::{Name, RelPath, check_depth};
use crate::base::threads::{lock, with_room_on_the_stack};
use crate::format::Time;
use crate::manifest::{LeftOut, Reason};
use crate::os::{self, Dir, FileType, Filesystem, Listed, OtherTimes, Stat};
use crate::root::file::xattrs_of;
use crate::root::filter::{Filter, Verdict};
use crate::root::scan::{Listing, Special};
use crate::root::{Detail, Directory, Found, LocalRoot};

pub(super) const UNKNOWN_DIR: Stat = Stat { file_type: FileType::Dir, ..Stat::UNKNOWN };

/// How many children of one directory are looked at together.
const GROUP: usize = 4096;

/// How many local calls one call to a network filesystem counts for.
const NETWORK_CALL: u64 = 1000;

/// A directory's status just before it was listed, and what it held.
type Walked = (Stat, Directory);

pub(super) struct Pass<'a> {
    root: &'a LocalRoot,
    filter: &'a Filter,
    /// For each filesystem that may give the mtime for the ctime, whether some file on it has shown two times.
    has_change_times: &'a Mutex<HashMap<u64, bool>>,
    /// Whether anything differs from the pass before, or might without showing it.
    pub saw_change: AtomicBool,
    /// The latest ctime among the directories that have not settled.
    pub last_change: Mutex<Time>,
    /// What the pass before found, is not new, and has gone from under its name.
    pub missing: Mutex<Vec<(RelPath, Stat)>>,
    pub calls: AtomicU64,
    pub hides_moves: AtomicBool,
}

/// The open directory whose children are being looked at.
struct Place<'a> {
    path: &'a RelPath,
    dir: &'a Dir,
    device: u64,
    filesystem: Filesystem,
    left_out: Mutex<Vec<LeftOut>>,
}

impl Place<'_> {
    fn leave_out(&self, path: RelPath, reason: impl Into<Reason>) -> Result<Option<Found>> {
        lock(&self.left_out).push(LeftOut::new(path, reason));
        Ok(None)
    }
}

impl<'a> Pass<'a> {
    pub fn new(root: &'a LocalRoot, filter: &'a Filter, has_change_times: &'a Mutex<HashMap<u64, bool>>) -> Self {
        Self {
            root,
            filter,
            has_change_times,
            saw_change: false.into(),
            last_change: Mutex::default(),
            missing: Mutex::default(),
            calls: 0.into(),
            hides_moves: false.into(),
        }
    }

    pub fn root(&self, root: &Dir, before: Option<Walked>) -> Result<io::Result<Walked>> {
        match root.open_dir(".") {
            Ok(dir) => self.directory(&RelPath::root(), &dir, before),
            Err(cause) => Ok(Err(cause)),
        }
    }

    fn note_change(&self) {
        self.saw_change.store(true, Ordering::Relaxed);
    }

    fn count_calls(&self, place: &Place<'_>, calls: usize) {
        let weight = if place.filesystem.is_network() { NETWORK_CALL } else { 1 };
        self.calls.fetch_add(weight * calls as u64, Ordering::Relaxed);
    }

    /// `before` is what the pass before found here. The outer error ends the walk; the inner one is about this
    /// directory alone.
    fn directory(&self, path: &RelPath, dir: &Dir, before: Option<Walked>) -> Result<io::Result<Walked>> {
        self.root.system.check_interrupt()?;
        check_depth(path)?;
        let Look { stat, filesystem, listing } = match self.look(dir, before.as_ref()) {
            Ok(look) => look,
            Err(cause) => return Ok(Err(cause)),
        };
        let place = Place { path, dir, device: stat.device, filesystem, left_out: Mutex::default() };
        self.count_calls(&place, 1 + listing.as_ref().map_or(0, Vec::len));
        let directory = with_room_on_the_stack(|| match (listing, before) {
            (None, Some((_, directory))) => self.check_subdirectories(&place, directory),
            (listing, before) => {
                let earlier = before.map(|(_, directory)| directory.children).unwrap_or_default();
                self.look_at_children(&place, listing.unwrap_or_default(), earlier)
            }
        })?;
        Ok(Ok((stat, directory)))
    }

    /// Lists a directory, unless it is as it was.
    fn look(&self, dir: &Dir, before: Option<&Walked>) -> io::Result<Look> {
        let stat = dir.as_file().stat()?;
        let filesystem = self.root.quiet.filesystem(dir.as_file(), &stat);
        if filesystem.may_number_names() {
            self.hides_moves.store(true, Ordering::Relaxed);
        }
        let has_settled = self.root.quiet.has_settled(&stat, filesystem);
        if !has_settled {
            let mut last_change = lock(&self.last_change);
            *last_change = stat.ctime.max(*last_change);
        }
        let unchanged = before.filter(|(earlier, directory)| {
            earlier.unchanged(&stat) && !directory.children.iter().any(|found| matches!(found.detail, Detail::Moving))
        });
        // Elsewhere a rename need not change the times of its directories. On exfat-fuse it does not.
        if unchanged.is_some() && has_settled && filesystem.has_exact_times() {
            return Ok(Look { stat, filesystem, listing: None });
        }
        let listing = dir.list()?;
        let earlier_hash = unchanged.and_then(|(_, directory)| directory.listing.as_ref()).map(|listing| listing.hash);
        let is_the_same = (has_settled || filesystem.has_exact_times())
            && earlier_hash == Some(hash_of(&listing))
            && stat.unchanged(&dir.as_file().stat()?);
        if !is_the_same {
            self.note_change();
        }
        Ok(Look { stat, filesystem, listing: (!is_the_same).then_some(listing) })
    }

    /// For a directory whose own names are as they were.
    fn check_subdirectories(&self, place: &Place<'_>, mut directory: Directory) -> Result<Directory> {
        let subdirectories: Vec<&mut Found> =
            directory.children.iter_mut().filter(|found| found.directory().is_some()).collect();
        subdirectories.into_par_iter().try_for_each(|found| -> Result<()> {
            let before = take_directory(found);
            let walked = match place.dir.open_dir(&found.name) {
                Ok(inner) => self.directory(&place.path.join(&found.name), &inner, before)?,
                Err(cause) => Err(cause),
            };
            match walked {
                Ok((stat, inner)) => (found.stat, found.detail) = (stat, Detail::Dir(Box::new(inner))),
                // It stays marked as moving, so the next pass lists this directory again.
                Err(cause) if has_gone(place, &found.name, &found.stat, &cause) => {
                    found.is_new &= place.dir.stat(&found.name).is_err();
                    self.note_change();
                }
                Err(cause) => found.detail = Detail::Unreadable(describe(&cause).into()),
            }
            Ok(())
        })?;
        Ok(directory)
    }

    /// `earlier` are the children that the pass before found.
    fn look_at_children(&self, place: &Place<'_>, listing: Vec<Listed>, earlier: Vec<Found>) -> Result<Directory> {
        let mut directory = Directory::new(xattrs_of(place.dir.as_file()));
        directory.children.reserve_exact(listing.len());
        let hash = hash_of(&listing);
        let mut listing = listing.into_iter();
        let mut earlier = earlier.into_iter().peekable();
        while listing.len() > 0 {
            let mut group = Vec::with_capacity(listing.len().min(GROUP));
            for listed in listing.by_ref().take(GROUP) {
                while let Some(gone) = earlier.next_if(|found| found.name < listed.name) {
                    self.note_missing(place, &gone);
                }
                let before = earlier.next_if(|found| found.name == listed.name).map(Box::new);
                group.push((listed, before));
            }
            let look_at = |(listed, mut before): (Listed, Option<Box<Found>>)| {
                let found = self.child(place, listed, before.as_deref_mut().and_then(take_directory))?;
                if let Some(before) = before
                    && found.as_ref().is_none_or(|found| found.stat.identity() != before.stat.identity())
                {
                    self.note_missing(place, &before);
                }
                Ok(found)
            };
            let found: Vec<Option<Found>> = group.into_par_iter().map(look_at).collect::<Result<_>>()?;
            directory.children.extend(found.into_iter().flatten());
        }
        for gone in earlier {
            self.note_missing(place, &gone);
        }
        directory.listing = Some(Box::new(Listing { hash, left_out: std::mem::take(&mut *lock(&place.left_out)) }));
        if place.filesystem.may_give_mtime_for_ctime() {
            let shows_two_times = directory
                .children
                .iter()
                .any(|found| found.stat.device == place.device && found.stat.ctime.seconds > found.stat.mtime.seconds);
            *lock(self.has_change_times).entry(place.device).or_default() |= shows_two_times;
        }
        Ok(directory)
    }

    fn note_missing(&self, place: &Place<'_>, found: &Found) {
        if !found.is_new && found.stat.identity() != Stat::UNKNOWN.identity() {
            lock(&self.missing).push((place.path.join(&found.name), found.stat));
        }
    }

    fn child(&self, place: &Place<'_>, listed: Listed, before: Option<Walked>) -> Result<Option<Found>> {
        let Listed { name, is_dir, .. } = listed;
        let path = place.path.join(&name);
        let excludes = &self.filter.compiled.rules().excludes;
        if !self.filter.selection.reaches(&path) {
            // Such a path matters only in that it keeps a selected directory from being empty.
            let matters = self.filter.selection.covers(place.path);
            return if matters { place.leave_out(path, "not selected") } else { Ok(None) };
        }
        if let Some(reason) = self.filter.leaves_out_unseen(&path, is_dir) {
            return place.leave_out(path, reason);
        }
        if excludes.one_file_system && is_mount_of_another_filesystem(place, &name, is_dir) {
            return place.leave_out(path, "another filesystem");
        }
        let looked = place.dir.stat_with_times(&name);
        let unknown = if is_dir == Some(true) { UNKNOWN_DIR } else { Stat::UNKNOWN };
        let (mut stat, times) = *looked.as_ref().unwrap_or(&(unknown, OtherTimes::default()));
        if let Verdict::LeaveOut(reason) = self.filter.judge(&path, &stat) {
            let is_there = !looked.as_ref().is_err_and(os::is_gone);
            return if is_there { place.leave_out(path, reason) } else { Ok(None) };
        }
        let detail = match (looked, stat.file_type) {
            (Err(cause), _) => Err(cause),
            (_, FileType::File) => Ok(Detail::File { shows_changes: shows_changes(place.filesystem, &stat, &times) }),
            (_, FileType::Dir) if excludes.one_file_system && stat.device != place.device => {
                return place.leave_out(path, "another filesystem");
            }
            (_, FileType::Dir) => match place.dir.open_dir(&name) {
                Ok(inner) if excludes.caches && is_tagged_as_cache(&inner) => return place.leave_out(path, "cache"),
                Ok(inner) => match self.directory(&path, &inner, before)? {
                    Ok((when_listed, directory)) => {
                        stat = when_listed;
                        Ok(Detail::Dir(Box::new(directory)))
                    }
                    Err(cause) => Err(cause),
                },
                Err(cause) => Err(cause),
            },
            (_, file_type) => special(place.dir, &name, file_type),
        };
        let detail = match detail {
            Ok(detail) => detail,
            Err(cause) if has_gone(place, &name, &stat, &cause) => {
                // Something of another type may have the name by now. Or the listing may come from a cache, which
                // would also hide the name that the file has now.
                let is_in_doubt = place.filesystem.is_network() || place.dir.stat(&name).is_ok();
                let moving = Found { name, stat, is_new: false, has_displaced: false, detail: Detail::Moving };
                return Ok(is_in_doubt.then_some(moving));
            }
            Err(cause) => Detail::Unreadable(describe(&cause).into()),
        };
        let is_new = place.filesystem.has_exact_times() && times.born.is_some_and(|born| born > self.root.quiet.began);
        Ok(Some(Found { name, stat, is_new, has_displaced: false, detail }))
    }
}

struct Look {
    stat: Stat,
    filesystem: Filesystem,
    /// `None` if the directory has the names that it had.
    listing: Option<Vec<Listed>>,
}

/// Whether a call failed because the name no longer has what was found there. Servers report that with any error.
fn has_gone(place: &Place<'_>, name: &Name, found: &Stat, cause: &io::Error) -> bool {
    if os::is_gone(cause) {
        return true;
    }
    match place.dir.stat(name) {
        Ok(now) => found.identity() != Stat::UNKNOWN.identity() && !now.is_the_same_file(found),
        Err(cause) => os::is_gone(&cause),
    }
}

fn hash_of(listing: &[Listed]) -> u64 {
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

/// Finds that out without asking the other filesystem, which may hang or be another user's.
fn is_mount_of_another_filesystem(place: &Place<'_>, name: &Name, is_dir: Option<bool>) -> bool {
    // On a stacked filesystem a mere file may have another device than its directory.
    let may_be_one = is_dir.unwrap_or(!matches!(place.filesystem, Filesystem::Stacked { .. }));
    may_be_one && place.dir.device_of(name).is_ok_and(|device| device != place.device)
}

fn shows_changes(filesystem: Filesystem, stat: &Stat, times: &OtherTimes) -> bool {
    match filesystem {
        // It is on some other filesystem than its directory.
        _ if stat.mount => false,
        // Whoever has read it since its last change may have mapped it.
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

/// The Cache Directory Tagging Specification's mark.
fn is_tagged_as_cache(dir: &Dir) -> bool {
    const TAG: &str = "CACHEDIR.TAG";
    const SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
    let mut start = Vec::new();
    dir.stat(TAG).is_ok_and(|stat| stat.is_file())
        && dir.open(TAG).and_then(|tag| tag.read_into(0..SIGNATURE.len() as u64, &mut start)).is_ok()
        && start == SIGNATURE
}
