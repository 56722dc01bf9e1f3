//! A restore's staging directory, `BASE/.snapkeep-restore/TOKEN/{new,old}`: making, finding and removing it, and the
//! calls on the root that both a swap and its rollback need.

use std::io;
use std::path::{Path, PathBuf};

use super::plan::{Staging, StepNumber, Swap};
use crate::base::error::{At, Optional, Result};
use crate::base::path::RelPath;
use crate::os::{self, Attributes, BATCH_NEEDS_EACH_FILE, Cursor, Dir, Stat};
use crate::root::reserved::STAGING;

/// The directories that hold the staged files and the displaced ones.
const NEW: &str = "new";
const OLD: &str = "old";

/// The mode bits that let a directory's owner list, enter and change it.
pub(super) const OWNER_ACCESS: u16 = 0o700;

/// A root with its staging directory open.
pub(in crate::root) struct StagingDir<'a> {
    pub root: &'a Dir,
    /// The root's path, for errors.
    root_path: &'a Path,
    pub staging: Staging,
    base: Dir,
    pub new: Dir,
    pub old: Dir,
}

impl<'a> StagingDir<'a> {
    pub fn make(root: &Dir, staging: &Staging) -> io::Result<()> {
        let base = Cursor::new(root).dir(&staging.base)?.open_dir_for_changes(".")?;
        let all_restores = base.ensure_dir(STAGING, OWNER_ACCESS.into())?;
        let name = staging.name();
        all_restores.make_dir(&name, OWNER_ACCESS.into())?;
        let own = all_restores.open_dir(name)?;
        own.make_neutral()?;
        own.make_dir(OLD, OWNER_ACCESS.into())?;
        own.make_dir(NEW, OWNER_ACCESS.into())
    }

    /// `None` if the root has no such staging directory.
    pub fn open(root: &'a Dir, root_path: &'a Path, staging: &Staging) -> Result<Option<Self>> {
        let opened = Self::open_existing(root, root_path, staging);
        os::unless_gone(opened).at("open", root_path.join(staging.base.to_path()).join(STAGING))
    }

    fn open_existing(root: &'a Dir, root_path: &'a Path, staging: &Staging) -> io::Result<Self> {
        let base = Cursor::new(root).dir(&staging.base)?.open_dir(".")?;
        let own = base.open_dir(STAGING)?.open_dir(staging.name())?;
        let new = own.open_dir(NEW)?;
        let old = own.open_dir(OLD)?;
        Ok(Self { root, root_path, staging: staging.clone(), base, new, old })
    }

    /// A path in the root as an error shows it.
    pub fn full_path(&self, path: &RelPath) -> PathBuf {
        self.root_path.join(path.to_path())
    }

    /// The staging directory as an error shows it.
    pub fn own_path(&self) -> PathBuf {
        self.full_path(&self.staging.base).join(STAGING)
    }

    /// Changes `path` in the root, through its directory and its name in that.
    pub fn change<T>(
        &self,
        cursor: &mut Cursor<'_>,
        path: &RelPath,
        act: impl FnOnce(&Dir, &Path) -> io::Result<T>,
    ) -> Result<T> {
        cursor.parent(path).and_then(|(dir, name)| act(dir, &name)).at("change", self.full_path(path))
    }

    /// What is at `path` in the root now, past any cache. Nothing is under a name that the filesystem does not allow.
    pub fn live(&self, cursor: &mut Cursor<'_>, path: &RelPath) -> Result<Option<Stat>> {
        match cursor.parent(path).and_then(|(dir, name)| dir.stat_uncached(&name)) {
            Err(cause) if os::is_bad_name(&cause) => Ok(None),
            stat => os::unless_gone(stat).at("read", self.full_path(path)),
        }
    }

    /// A step's new file, if that waits in the staging directory.
    pub fn staged(&self, number: StepNumber) -> Result<Option<Stat>> {
        self.new.stat(number.file_name()).optional().at("read", self.own_path())
    }

    /// A step's old file, if that has been moved into the staging directory.
    pub fn displaced(&self, number: StepNumber) -> Result<Option<Stat>> {
        self.old.stat(number.file_name()).optional().at("read", self.own_path())
    }

    /// Makes the staging directory durable, with all that has been staged, given its attributes or added to the batch.
    pub fn sync(&self) -> Result<()> {
        self.add_own_dirs_to_batch().and_then(|()| self.base.sync_batch()).at("sync", self.root_path)
    }

    fn add_own_dirs_to_batch(&self) -> io::Result<()> {
        if !BATCH_NEEDS_EACH_FILE {
            return Ok(());
        }
        let all_restores = self.base.open_dir(STAGING)?;
        let own = all_restores.open_dir(self.staging.name())?;
        for dir in [&self.new, &self.old, &own, &all_restores] {
            dir.as_file().add_to_batch()?;
        }
        Ok(())
    }

    /// Adds those of the paths that are directories now to the batch.
    pub fn add_dirs_to_batch(&self, paths: impl Iterator<Item = RelPath>) -> Result<()> {
        if !BATCH_NEEDS_EACH_FILE {
            return Ok(());
        }
        let mut cursor = Cursor::new(self.root);
        for path in paths {
            match cursor.dir(&path).and_then(|dir| dir.as_file().add_to_batch()) {
                Err(cause) if os::is_gone(&cause) || os::is_bad_name(&cause) => {}
                outcome => outcome.at("sync", self.full_path(&path))?,
            }
        }
        Ok(())
    }

    /// Lets us change the directories that the swap touches, whatever their modes.
    pub fn make_dirs_writable(&self, swap: &Swap) -> Result<()> {
        let mut cursor = Cursor::new(self.root);
        for touch in &swap.touches {
            match cursor.parent(&touch.path).and_then(|(dir, name)| dir.open_dir_for_changes(name)) {
                Ok(_) => {}
                Err(cause) if os::is_gone(&cause) || os::is_bad_name(&cause) => {}
                Err(cause) => return Err(cause).at("change", self.full_path(&touch.path)),
            }
        }
        Ok(())
    }

    /// Also adds the file or directory to the batch. Returns, in words, the attributes that the filesystem cannot hold.
    pub fn set_attributes(
        &self,
        cursor: &mut Cursor<'_>,
        path: &RelPath,
        attributes: &Attributes,
    ) -> Result<Vec<String>> {
        let mut attributes = attributes.clone();
        if *path == self.staging.base {
            // The base has to stay open to us until the staging directory is gone.
            attributes.mode |= OWNER_ACCESS;
        }
        self.change(cursor, path, |dir, name| {
            let file = dir.open(name)?;
            let lacking = file.set_attributes(&attributes, false)?;
            file.add_to_batch()?;
            Ok(lacking)
        })
    }
}

/// Removes a restore's staging directory, and gives its base back the mode and time that this disturbs.
pub(in crate::root) fn remove_staging(root: &Dir, staging: &Staging) -> io::Result<()> {
    let mut cursor = Cursor::new(root);
    let Some(base) = os::unless_gone(cursor.dir(&staging.base))? else { return Ok(()) };
    if let Some(all_restores) = os::unless_gone(base.open_dir(STAGING))? {
        all_restores.remove_tree(staging.name())?;
        match base.open_dir_for_changes(".")?.remove_dir(STAGING) {
            // Another restore's directory is in it. Syncing the base would not make our removal durable.
            Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => all_restores.sync()?,
            other => other?,
        }
    }
    // If someone has replaced the base or changed its mode since, their change stands.
    let now = base.as_file().stat()?;
    if now.inode == staging.base_inode && now.mode == staging.base_mode | OWNER_ACCESS {
        let xattrs = base.as_file().xattrs()?;
        let attributes = Attributes { mode: staging.base_mode, owner: None, mtime: staging.base_mtime, xattrs };
        base.as_file().set_attributes(&attributes, false)?;
    }
    base.sync()
}

/// Whether a restore has begun in `dir` and not ended. Another user's staging directory is closed to us, and counts
/// as one that has not ended.
pub(in crate::root) fn has_unfinished_restore(root: &Dir, dir: &RelPath) -> io::Result<bool> {
    match os::unless_gone(has_staging_dir(root, dir)) {
        Ok(found) => Ok(found.unwrap_or(false)),
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(true),
        Err(cause) => Err(cause),
    }
}

fn has_staging_dir(root: &Dir, dir: &RelPath) -> io::Result<bool> {
    let all_restores = Cursor::new(root).dir(dir)?.open_dir(STAGING)?;
    for name in all_restores.names()? {
        let old = all_restores.open_dir(name).and_then(|own| own.stat(OLD));
        if os::unless_gone(old)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether any staging directory at the top of the root holds displaced files.
pub(in crate::root) fn holds_displaced_files(root: &Dir) -> io::Result<bool> {
    let Some(all_restores) = os::unless_gone(root.open_dir(STAGING))? else { return Ok(false) };
    for name in all_restores.names()? {
        let displaced = all_restores.open_dir(name).and_then(|own| own.open_dir(OLD)?.names());
        if os::unless_gone(displaced)?.is_some_and(|names| !names.is_empty()) {
            return Ok(true);
        }
    }
    Ok(false)
}
