//! Reading and setting owners, modes, times and extended attributes. ACLs are extended attributes.

use std::io;
use std::path::Path;

use rustix::fs::{self, AtFlags, Gid, Mode, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::{Dir, File, FileType, Op, Stat, Time};
use crate::error::describe;
use crate::text::escape;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Xattr {
    #[serde(with = "serde_bytes")]
    pub name: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}

impl Xattr {
    /// The kernel's security module labels new files itself, by the policy of this machine.
    pub fn is_label(&self) -> bool {
        self.name == b"security.selinux"
    }
}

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
    fn set(self, wanted: &Attributes, fresh: bool, has_mode: bool) -> io::Result<Vec<String>> {
        self.before(Op::SetAttributes)?;
        let mut unmet = Vec::new();
        let mut mode = wanted.mode;
        if let Some((uid, gid)) = wanted.owner {
            let (user, group) = (Some(Uid::from_raw_unchecked(uid)), Some(Gid::from_raw_unchecked(gid)));
            let outcome = match self {
                _ if uid == u32::MAX || gid == u32::MAX => Err(Errno::INVAL),
                Self::Open(file) => fs::fchown(file, user, group),
                Self::Named(dir, name) => fs::chownat(dir, name, user, group, AtFlags::SYMLINK_NOFOLLOW),
            };
            if outcome.is_err() {
                mode &= !0o6000;
            }
            tolerate(outcome, &mut unmet, || format!("owner {uid}:{gid}"))?;
        }
        self.set_xattrs(&wanted.xattrs, fresh, &mut unmet)?;
        let outcome = match self {
            _ if !has_mode => Ok(()),
            Self::Open(file) => fs::fchmod(file, Mode::from_raw_mode(mode.into())),
            Self::Named(dir, name) => fs::chmodat(dir, name, Mode::from_raw_mode(mode.into()), AtFlags::empty()),
        };
        tolerate(outcome, &mut unmet, || format!("mode {mode:04o}"))?;
        self.set_mtime(wanted.mtime, &mut unmet)?;
        Ok(unmet)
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
            tolerate(outcome, unmet, || format!("attribute {}", escape(key)))?;
        }
        Ok(())
    }

    fn set_mtime(self, mtime: Time, unmet: &mut Vec<String>) -> io::Result<()> {
        let times = Timestamps {
            last_access: Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT },
            last_modification: Timespec { tv_sec: mtime.seconds, tv_nsec: mtime.nanos.into() },
        };
        let outcome = match self {
            Self::Open(file) => fs::futimens(file, &times),
            Self::Named(dir, name) => fs::utimensat(dir, name, &times, AtFlags::SYMLINK_NOFOLLOW),
        };
        // The kernel silently clamps a time that the filesystem cannot hold.
        let ordinary = (1..i64::from(i32::MAX)).contains(&mtime.seconds);
        let clamped = outcome.is_ok() && !ordinary && self.stat()?.mtime.seconds != mtime.seconds;
        tolerate(if clamped { Err(Errno::RANGE) } else { outcome }, unmet, || "modification time".to_owned())
    }
}

/// Notes a refusal that says "not here" or "not you", and passes on a failure of the disk.
fn tolerate(outcome: rustix::io::Result<()>, unmet: &mut Vec<String>, what: impl Fn() -> String) -> io::Result<()> {
    match outcome {
        Err(cause @ (Errno::PERM | Errno::ACCESS | Errno::NOTSUP | Errno::INVAL | Errno::RANGE | Errno::TOOBIG)) => {
            unmet.push(format!("{} ({})", what(), describe(&cause.into())));
            Ok(())
        }
        other => Ok(other?),
    }
}

/// Makes a call with room for the usual answer, and if need be again with room for the kernel's largest.
fn sized(call: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> rustix::io::Result<Vec<u8>> {
    let within = |buffer: &mut [u8]| call(buffer).map(|size| buffer[..size].to_vec());
    match within(&mut [0; 256]) {
        Err(Errno::RANGE) => within(&mut vec![0; 65_536]),
        other => other,
    }
}
