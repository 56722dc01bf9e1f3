//! Reading and setting owners, modes, times and extended attributes. ACLs are extended attributes.

use std::io;
use std::path::Path;

use rustix::fs::{self, AtFlags, Gid, Mode, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::{Dir, File, FileType, Op, Stat};
use crate::base::error::describe;
use crate::base::text::escape;
use crate::format::{Time, Xattr};

/// FAT has the coarsest times. One that is off by less than its step has been rounded, not lost.
const COARSEST_TIME_STEP: u64 = 2;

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
        Ok(fs::fchmod(self, Mode::from_raw_mode(mode.into()))?)
    }
}

impl Dir {
    /// Makes or removes something of our own here, and gives the directory its time back if it can.
    pub fn unnoticed<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let before = self.as_file().stat();
        let outcome = change()?;
        let _ = before.and_then(|before| Subject::Open(self.as_file()).set_mtime(before.mtime, &mut Vec::new()));
        Ok(outcome)
    }

    /// Makes a new directory owner-only, and keeps it from handing down the ACL and group that it inherited.
    pub fn make_neutral(&self) -> io::Result<()> {
        let mtime = self.as_file().stat()?.mtime;
        let attributes = Attributes { mode: 0o700, owner: Some(super::own_ids()), mtime, xattrs: Vec::new() };
        self.as_file().set_attributes(&attributes, false).map(drop)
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
        let now = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
        match Subject::Named(self, name).set_times(now, now) {
            Err(Errno::NOENT | Errno::LOOP) => Ok(true),
            outcome => tolerate(outcome, &mut Vec::new(), String::new).map(|()| false),
        }
    }
}

impl Subject<'_> {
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
        let names = match sized(|buffer| match self {
            Self::Open(file) => fs::flistxattr(file, buffer),
            Self::Named(dir, name) => fs::llistxattr(dir.path_to(name), buffer),
        }) {
            // A sandbox without /proc offers no way to a link's attributes.
            Err(Errno::NOTSUP | Errno::NOENT) => Vec::new(),
            other => other?,
        };
        let mut xattrs = Vec::new();
        for key in names.split(|byte| *byte == 0).filter(|key| !key.is_empty()) {
            match sized(|buffer| match self {
                Self::Open(file) => fs::fgetxattr(file, key, buffer),
                Self::Named(dir, name) => fs::lgetxattr(dir.path_to(name), key, buffer),
            }) {
                Err(Errno::NODATA) => {}
                value => xattrs.push(Xattr { name: key.to_vec(), value: value? }),
            }
        }
        xattrs.sort();
        Ok(xattrs)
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
            mode &= !0o6000;
            xattrs.retain(|xattr| !xattr.is_capability());
        }
        self.set_xattrs(&xattrs, fresh, &mut unmet)?;
        let outcome = match self {
            _ if !has_mode => Ok(()),
            Self::Open(file) => fs::fchmod(file, Mode::from_raw_mode(mode.into())),
            Self::Named(dir, name) => fs::chmodat(dir, name, Mode::from_raw_mode(mode.into()), AtFlags::empty()),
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
        let (user, group) = (Some(Uid::from_raw_unchecked(uid)), Some(Gid::from_raw_unchecked(gid)));
        let outcome = match self {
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
        for Xattr { name: key, .. } in present.iter().filter(|old| !old.is_label()) {
            if wanted.iter().all(|new| new.name != *key) {
                let outcome = match self {
                    Self::Open(file) => fs::fremovexattr(file, &key[..]),
                    Self::Named(dir, name) => fs::lremovexattr(dir.path_to(name), &key[..]),
                };
                tolerate(outcome, unmet, || format!("removal of attribute {}", escape(key)))?;
            }
        }
        // An ACL changes the mode, which may then forbid the others, so `system.` goes after `user.`.
        for Xattr { name: key, value } in wanted.iter().rev().filter(|new| !present.contains(new)) {
            let outcome = match self {
                Self::Open(file) => fs::fsetxattr(file, &key[..], value, XattrFlags::empty()),
                Self::Named(dir, name) => fs::lsetxattr(dir.path_to(name), &key[..], value, XattrFlags::empty()),
            };
            // ext4 says that the disk is full when a file's attributes outgrow their one block.
            let outcome = outcome.map_err(|cause| if cause == Errno::NOSPC { Errno::TOOBIG } else { cause });
            tolerate(outcome, unmet, || format!("attribute {}", escape(key)))?;
        }
        Ok(())
    }

    /// Returns the file's status afterwards.
    fn set_mtime(self, mtime: Time, unmet: &mut Vec<String>) -> io::Result<Stat> {
        let wanted = Timespec { tv_sec: mtime.seconds, tv_nsec: mtime.nanos.into() };
        let mut outcome = self.set_times(Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT }, wanted);
        let mut now = self.stat()?;
        if outcome.is_ok() && now.mtime.seconds != mtime.seconds {
            // exfat-fuse ignores a modification time that comes without an access time.
            outcome = self.set_times(Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW }, wanted);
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

/// Notes a refusal that says "not here" or "not you", and passes on a failure of the disk.
fn tolerate(outcome: rustix::io::Result<()>, unmet: &mut Vec<String>, what: impl Fn() -> String) -> io::Result<()> {
    let reason = match outcome.map_err(io::Error::from) {
        Err(cause) if cause.kind() == io::ErrorKind::ArgumentListTooLong => "there is no room for it".to_owned(),
        Err(cause) if super::is_unsupported(&cause) => describe(&cause),
        other => return other,
    };
    unmet.push(format!("{} ({reason})", what()));
    Ok(())
}

/// Makes a call with room for the usual answer, and if need be again with room for the kernel's largest.
fn sized(call: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> rustix::io::Result<Vec<u8>> {
    let within = |buffer: &mut [u8]| call(buffer).map(|size| buffer[..size].to_vec());
    match within(&mut [0; 256]) {
        Err(Errno::RANGE) => within(&mut vec![0; 65_536]),
        other => other,
    }
}
