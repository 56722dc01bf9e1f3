//! A temporary file, which is removed unless it is given a name.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs;
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::dir::Dir;
use super::disk::Op;
use super::errors::lacks_call;
use super::file::File;
use super::platform;
use crate::base::error::Optional;

/// A temporary name is this prefix and so many random letters and digits. gc knows a store's leftovers by them, those
/// of earlier releases too.
const PREFIX: &str = ".snapkeep-";
const RANDOM_CHARACTERS: usize = 16;

/// An owner-only file under a random name.
pub(crate) struct Temporary {
    file: File,
    path: tempfile::TempPath,
}

impl Dir {
    /// Makes a temporary file here. `path` is this directory's.
    pub fn temporary(&self, path: &Path) -> io::Result<Temporary> {
        self.before(Op::Create, Path::new(""))?;
        let (file, path) =
            tempfile::Builder::new().prefix(PREFIX).rand_bytes(RANDOM_CHARACTERS).tempfile_in(path)?.into_parts();
        Ok(Temporary { file: File { disk: self.as_file().disk.clone(), inner: Descriptor::private(file) }, path })
    }
}

impl Temporary {
    /// Whether `name` has the form of those that temporary files get.
    pub fn could_have_name(name: &str) -> bool {
        let Some(random) = name.strip_prefix(PREFIX) else { return false };
        random.len() == RANDOM_CHARACTERS && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Gives the file a name in `dir`, in place of whatever had it.
    pub fn replace(mut self, dir: &Dir, name: impl AsRef<Path>) -> io::Result<File> {
        dir.before(Op::Rename, name.as_ref())?;
        fs::renameat(fs::CWD, &*self.path, dir, name.as_ref())?;
        self.path.disable_cleanup(true);
        Ok(self.file)
    }

    /// Gives the file a name in `dir`, or fails with `AlreadyExists`. That is atomic, also between machines. Where the
    /// filesystem has no such call, it fails with `Unsupported`.
    pub fn publish(mut self, dir: &Dir, name: impl AsRef<Path>) -> io::Result<File> {
        self.name_if_absent(dir, name.as_ref())?;
        Ok(self.file)
    }

    /// As [`Self::publish`], but where there is no atomic way, it looks whether the name is free and then renames.
    pub fn publish_anywhere(mut self, dir: &Dir, name: impl AsRef<Path>) -> io::Result<()> {
        match self.name_if_absent(dir, name.as_ref()) {
            Err(cause) if cause.kind() == io::ErrorKind::Unsupported => {}
            outcome => return outcome,
        }
        if dir.stat(&name).optional()?.is_some() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        self.replace(dir, name)?;
        Ok(())
    }

    fn name_if_absent(&mut self, dir: &Dir, name: &Path) -> io::Result<()> {
        dir.before(Op::Rename, name)?;
        if !platform::may_replace_in_spite_of_flag(dir.as_fd()) {
            match fs::renameat_with(fs::CWD, &*self.path, dir, name, fs::RenameFlags::NOREPLACE) {
                // NFS and some FUSE filesystems take no flags, but a link refuses a taken name too.
                Err(cause) if cause == Errno::INVAL || lacks_call(cause) => {}
                Err(cause) => return Err(cause.into()),
                Ok(()) => {
                    self.path.disable_cleanup(true);
                    return Ok(());
                }
            }
        }
        match fs::linkat(fs::CWD, &*self.path, dir, name, fs::AtFlags::empty()) {
            // exfat-fuse answers with the first of these, and `rclone mount` with the second.
            Err(cause) if matches!(cause, Errno::PERM | Errno::IO) || lacks_call(cause) => {
                Err(io::Error::new(io::ErrorKind::Unsupported, "the filesystem has no hard links"))
            }
            outcome => Ok(outcome?),
        }
    }
}
