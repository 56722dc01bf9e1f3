//! What root makes in a user's store, config, state or cache goes to that user, who would otherwise be locked out.

use std::io;
use std::path::Path;

use rustix::fs::fstat;
use rustix::io::Errno;

use super::dir::Dir;
use super::errors::lacks_call;
use super::file::File;
use super::users::is_superuser;

impl Dir {
    /// This directory's owner and group, if we are root and the owner is not.
    pub(super) fn heir(&self) -> io::Result<Option<(u32, u32)>> {
        if !is_superuser() {
            return Ok(None);
        }
        let status = fstat(self)?;
        Ok((status.st_uid != 0).then_some((status.st_uid, status.st_gid)))
    }

    /// Gives a file that we have just made here to this directory's owner, if we are root.
    pub fn hand_down(&self, file: &File) -> io::Result<()> {
        let Some(heir) = self.heir()? else { return Ok(()) };
        let is_refusal = |cause| matches!(cause, Errno::PERM | Errno::INVAL) || lacks_call(cause);
        match file.set_owner(heir) {
            // A mount may have one owner for all its files or squash root, and a container may lack the right.
            Err(cause) if Errno::from_io_error(&cause).is_some_and(is_refusal) => Ok(()),
            outcome => outcome,
        }
    }

    /// Opens a directory. If it has to be made, it is private to this directory's owner.
    pub fn ensure_private_dir(&self, name: impl AsRef<Path>) -> io::Result<Self> {
        match self.make_dir(&name, 0o700) {
            Ok(()) => {}
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => return self.open_dir(name),
            Err(cause) => return Err(cause),
        }
        let dir = self.open_dir(name)?;
        self.hand_down(dir.as_file())?;
        Ok(dir)
    }
}
