//! Reading and setting owners, modes, times and extended attributes. ACLs are extended attributes.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, Gid, Timespec, Timestamps, Uid};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::dir::Dir;
use super::disk::Op;
use super::errors::is_unsupported;
use super::file::File;
use super::stat::{FileType, Stat, raw_mode};
use super::users::own_ids;
use super::xattrs::Xattrs;
use crate::base::error::describe;
use crate::base::text::escape;
use crate::format::{Time, Xattr};

/// FAT has the coarsest times. One that is off by less than its step has been rounded, not lost.
const COARSEST_TIME_STEP: u64 = 2;

/// The set-user-id and set-group-id bits of a mode.
const SET_ID_BITS: u16 = 0o6000;

const NOW: Timespec = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
const UNCHANGED: Timespec = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT };

/// What a file should be given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attributes {
    pub mode: u16,
    /// User and group; `None` leaves them as they are.
    pub owner: Option<(u32, u32)>,
    pub mtime: Time,
    pub xattrs: Vec<Xattr>,
}

impl Attributes {
    /// Those that a file has.
    pub fn of(stat: &Stat, xattrs: Vec<Xattr>) -> Self {
        Self { mode: stat.mode, owner: Some((stat.uid, stat.gid)), mtime: stat.mtime, xattrs }
    }
}

/// An open file, or the name of a link or special file, which must not be opened.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Open(&'a File),
    Named(&'a Dir, &'a Path),
}

impl File {
    /// The extended attributes, sorted by name.
    pub fn xattrs(&self) -> io::Result<Vec<Xattr>> {
        Subject::Open(self).xattrs()
    }

    /// Sets the attributes, and returns in words what this filesystem or this user cannot hold.
    /// `fresh` says that the file is known to have no extended attributes yet.
    pub fn set_attributes(&self, attributes: &Attributes, fresh: bool) -> io::Result<Vec<String>> {
        Subject::Open(self).set(attributes, fresh, true)
    }

    pub fn set_owner(&self, (uid, gid): (u32, u32)) -> io::Result<()> {
        self.before(Op::SetAttributes)?;
        std::os::unix::fs::fchown(self, Some(uid), Some(gid))
    }

    pub fn set_mode(&self, mode: u16) -> io::Result<()> {
        self.before(Op::SetAttributes)?;
        Ok(fs::fchmod(self, raw_mode(mode))?)
    }
}

impl Dir {
    /// Makes or removes something of our own here, and gives the directory its mtime back if it can.
    pub fn preserving_mtime<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let before = self.as_file().stat();
        let outcome = change()?;
        if let Ok(before) = before {
            let _ = Subject::Open(self.as_file()).set_mtime(before.mtime, &mut Vec::new());
        }
        Ok(outcome)
    }

    /// Makes a new directory owner-only, and keeps it from handing down the ACL and group that it inherited.
    pub fn make_neutral(&self) -> io::Result<()> {
        let mtime = self.as_file().stat()?.mtime;
        let attributes = Attributes { mode: 0o700, owner: Some(own_ids()), mtime, xattrs: Vec::new() };
        self.as_file().set_attributes(&attributes, false)?;
        Ok(())
    }

    pub fn xattrs_of(&self, name: impl AsRef<Path>) -> io::Result<Vec<Xattr>> {
        Subject::Named(self, name.as_ref()).xattrs()
    }

    /// As [`File::set_attributes`], for a link or special file in a directory that only we can change.
    pub fn set_attributes_of(&self, name: impl AsRef<Path>, attributes: &Attributes) -> io::Result<Vec<String>> {
        let has_mode = self.stat(&name)?.file_type != FileType::Symlink;
        Subject::Named(self, name.as_ref()).set(attributes, false, has_mode)
    }

    /// Given a symbolic link that points to itself, whether setting its time tries to follow it.
    pub fn follows_link_to_itself(&self, name: &Path) -> io::Result<bool> {
        self.before(Op::SetAttributes, name)?;
        match Subject::Named(self, name).set_times(NOW, NOW) {
            Err(Errno::NOENT | Errno::LOOP) => Ok(true),
            Err(cause) if !is_unsupported(&cause.into()) => Err(cause.into()),
            _ => Ok(false),
        }
    }
}

impl<'a> Subject<'a> {
    fn before(self, op: Op) -> io::Result<()> {
        match self {
            Self::Open(file) => file.before(op),
            Self::Named(dir, name) => dir.before(op, name),
        }
    }

    fn stat(self) -> io::Result<Stat> {
        match self {
            Self::Open(file) => file.stat(),
            Self::Named(dir, name) => dir.stat(name),
        }
    }

    fn xattrs(self) -> io::Result<Vec<Xattr>> {
        self.before(Op::Read)?;
        self.reach_xattrs()?.read()
    }

    fn reach_xattrs(self) -> io::Result<Xattrs<'a>> {
        match self {
            Self::Open(file) => Ok(Xattrs::OfFile(file.as_fd())),
            Self::Named(dir, name) => Xattrs::of_name(dir.as_fd(), name),
        }
    }

    /// The order matters: a new owner clears set-id bits and capabilities, and a read-only mode
    /// forbids setting extended attributes.
    ///
    /// A filesystem may accept an owner, a mode or a time and not keep it, so each is read back.
    fn set(self, wanted: &Attributes, fresh: bool, has_mode: bool) -> io::Result<Vec<String>> {
        self.before(Op::SetAttributes)?;
        let mut unmet = Vec::new();
        let mut mode = wanted.mode;
        let mut xattrs = wanted.xattrs.clone();
        if let Some(owner) = wanted.owner
            && !self.set_owner(owner, &mut unmet)?
        {
            // With another owner than was saved, these would grant the rights of the wrong user.
            mode &= !SET_ID_BITS;
            xattrs.retain(|xattr| !xattr.is_capability());
        }
        self.set_xattrs(&xattrs, fresh, &mut unmet)?;
        let outcome = match self {
            _ if !has_mode => Ok(()),
            Self::Open(file) => fs::fchmod(file, raw_mode(mode)),
            Self::Named(dir, name) => fs::chmodat(dir, name, raw_mode(mode), AtFlags::empty()),
        };
        tolerate(outcome, &mut unmet, || format!("mode {mode:04o}"))?;
        let now = self.set_mtime(wanted.mtime, &mut unmet)?;
        if has_mode && outcome.is_ok() && now.mode != mode {
            unmet.push(format!("mode {mode:04o} (it is {:04o} there)", now.mode));
        }
        Ok(unmet)
    }

    /// Returns whether the file has that owner now.
    fn set_owner(self, (uid, gid): (u32, u32), unmet: &mut Vec<String>) -> io::Result<bool> {
        let user = Some(Uid::from_raw_unchecked(uid));
        let group = Some(Gid::from_raw_unchecked(gid));
        let outcome = match self {
            // To `chown`, this id means "leave it as it is".
            _ if uid == u32::MAX || gid == u32::MAX => Err(Errno::INVAL),
            Self::Open(file) => fs::fchown(file, user, group),
            Self::Named(dir, name) => fs::chownat(dir, name, user, group, AtFlags::SYMLINK_NOFOLLOW),
        };
        tolerate(outcome, unmet, || format!("owner {uid}:{gid}"))?;
        if outcome.is_err() {
            return Ok(false);
        }
        let now = self.stat()?;
        let is_kept = (now.uid, now.gid) == (uid, gid);
        if !is_kept {
            unmet.push(format!("owner {uid}:{gid} (it is {}:{} there)", now.uid, now.gid));
        }
        Ok(is_kept)
    }

    fn set_xattrs(self, wanted: &[Xattr], fresh: bool, unmet: &mut Vec<String>) -> io::Result<()> {
        let present = if fresh { Vec::new() } else { self.xattrs()? };
        let xattrs = self.reach_xattrs()?;
        for Xattr { name, .. } in present.iter().filter(|old| !old.is_label()) {
            if wanted.iter().all(|new| new.name != *name) {
                tolerate(xattrs.remove(name), unmet, || format!("removal of attribute {}", escape(name)))?;
            }
        }
        // Setting an ACL changes the mode, which may then forbid setting the other attributes. So they are set in
        // reverse order of their names, which puts `system.` after `user.`.
        for new in wanted.iter().rev().filter(|new| !present.contains(new)) {
            tolerate(xattrs.set(new), unmet, || format!("attribute {}", escape(&new.name)))?;
        }
        Ok(())
    }

    /// Returns the file's status afterwards.
    fn set_mtime(self, mtime: Time, unmet: &mut Vec<String>) -> io::Result<Stat> {
        let wanted = Timespec { tv_sec: mtime.seconds, tv_nsec: mtime.nanos.into() };
        let mut outcome = self.set_times(UNCHANGED, wanted);
        let mut now = self.stat()?;
        if outcome.is_ok() && now.mtime.seconds != mtime.seconds {
            // exfat-fuse ignores a modification time that comes without an access time.
            outcome = self.set_times(NOW, wanted);
            now = self.stat()?;
        }
        if outcome.is_ok() && now.mtime.seconds.abs_diff(mtime.seconds) >= COARSEST_TIME_STEP {
            outcome = Err(Errno::RANGE);
        }
        tolerate(outcome, unmet, || "modification time".to_owned())?;
        Ok(now)
    }

    fn set_times(self, last_access: Timespec, last_modification: Timespec) -> rustix::io::Result<()> {
        let times = Timestamps { last_access, last_modification };
        match self {
            Self::Open(file) => fs::futimens(file, &times),
            Self::Named(dir, name) => fs::utimensat(dir, name, &times, AtFlags::SYMLINK_NOFOLLOW),
        }
    }
}

/// Adds `what` to `unmet` if the filesystem cannot hold it or this user may not set it. Other errors are returned.
fn tolerate(outcome: rustix::io::Result<()>, unmet: &mut Vec<String>, what: impl Fn() -> String) -> io::Result<()> {
    let reason = match outcome.map_err(io::Error::from) {
        Err(cause) if cause.kind() == io::ErrorKind::ArgumentListTooLong => "there is no room for it".to_owned(),
        Err(cause) if is_unsupported(&cause) => describe(&cause),
        other => return other,
    };
    unmet.push(format!("{} ({reason})", what()));
    Ok(())
}
