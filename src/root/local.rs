//! A root on this machine. Its own path is followed once, when it is first found to exist.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::file::LocalFile;
use super::quiet::Quiet;
use super::swap::{self, Stage};
use super::{
    Actor, Database, DatabaseStat, Filter, Finding, Kept, LiveFile, LockOutcome, LockRequest, Names, Opened, Put,
    Refused, Root, STAGING, Scan, Scratch, Staging, Swap, Unmet, put_all, walk,
};
use crate::base::error::{At, Error, ErrorKind, Optional, Result, describe};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::os::{self, Cursor, Dir, Stat, System};
use crate::root::WritableRoot;

pub(crate) struct LocalRoot {
    pub(super) path: PathBuf,
    pub(super) system: System,
    pub(super) scratch: Scratch,
    pub(super) quiet: Quiet,
    dir: OnceLock<Dir>,
    /// The files that the restore under way could not stage.
    refused: Refused,
}

impl LocalRoot {
    pub fn new(path: &Path, system: &System, scratch: Scratch) -> Self {
        let quiet = Quiet::new(system.clock.now().into());
        Self {
            path: path.to_owned(),
            system: system.clone(),
            scratch,
            quiet,
            dir: OnceLock::new(),
            refused: Refused::default(),
        }
    }

    pub(super) fn dir(&self) -> io::Result<&Dir> {
        match self.dir.get() {
            Some(dir) => Ok(dir),
            None => self.system.disk.open_dir(&self.path).map(|dir| self.dir.get_or_init(|| dir)),
        }
    }

    /// As [`Root::open`], but the files may outlive their paths.
    pub(super) fn open_each(&self, paths: &[RelPath]) -> impl Iterator<Item = io::Result<Box<dyn LiveFile>>> {
        let mut cursor = None;
        paths.iter().map(move |path| {
            let cursor = cursor.get_or_insert(Cursor::new(self.dir()?));
            let (dir, name) = os::unless_gone(cursor.parent(path))?.ok_or(io::ErrorKind::NotFound)?;
            Ok(Box::new(LocalFile::open(dir, &name, &self.quiet)?) as Box<dyn LiveFile>)
        })
    }

    fn existing(&self) -> Result<Option<&Dir>> {
        self.dir().optional().at("open", &self.path)
    }

    fn find_stage(&self, staging: &Staging) -> Result<Option<Stage<'_>>> {
        self.existing()?.map_or(Ok(None), |dir| Stage::open(dir, &self.path, staging))
    }

    fn expect_stage(&self, staging: &Staging) -> Result<Stage<'_>> {
        let gone = || Error::io("open", &self.path.join(STAGING), &io::ErrorKind::NotFound.into());
        self.find_stage(staging)?.ok_or_else(gone)
    }
}

fn finding(looked: io::Result<Option<DatabaseStat>>) -> Finding {
    os::unless_gone(looked).map(Option::flatten).map_err(|cause| describe(&cause))
}

impl Root for LocalRoot {
    fn path(&self) -> &Path {
        &self.path
    }

    fn is_local(&self) -> bool {
        true
    }

    fn check(&self) -> Result<()> {
        self.system.check_interrupt()
    }

    fn stat(&self, path: &RelPath) -> Result<Option<Stat>> {
        let Some(root) = self.existing()? else { return Ok(None) };
        let looked = Cursor::new(root).parent(path).and_then(|(dir, name)| dir.stat(name));
        os::unless_gone(looked).at("read", self.path.join(path.to_path()))
    }

    fn ignores_case(&self, dir: &RelPath) -> Result<Option<bool>> {
        let path = if dir.is_root() { self.path.clone() } else { self.path.join(dir.to_path()) };
        self.system.disk.ignores_case(&path).at("read", &path)
    }

    fn scan(&self, filter: &Filter) -> Result<Option<Scan>> {
        self.scratch.sweep(&self.system);
        self.existing()?.map(|dir| walk::scan(self, dir, filter)).transpose()
    }

    fn open<'a>(&'a self, paths: &'a [RelPath]) -> Opened<'a> {
        Box::new(self.open_each(paths).map(|file| file.map(|file| file as _)))
    }

    fn find_databases(&self, paths: &[RelPath]) -> Result<Vec<Finding>> {
        let mut cursor = Cursor::new(self.dir().at("open", &self.path)?);
        Ok(paths.iter().map(|path| finding(self.find_database(&mut cursor, path))).collect())
    }

    fn watch_for_database(&self, path: &RelPath) -> Result<Finding> {
        Ok(finding(self.watch_database(path)))
    }

    fn open_database(&self, path: &RelPath, copy: bool) -> io::Result<Option<Database<'_>>> {
        self.consistent_view(path, copy)
    }

    fn lock(&self, hold: &LockRequest) -> Result<LockOutcome> {
        let path = if let LockRequest::Flock { path, .. } | LockRequest::Directory(path) = hold {
            self.path.join(path.to_path())
        } else {
            self.path.clone()
        };
        Ok(self.try_lock(hold).optional().at("lock", path)?.unwrap_or(LockOutcome::NotNeeded))
    }

    fn has_unfinished_restore(&self, dir: &RelPath) -> Result<bool> {
        self.dir().and_then(|root| swap::has_unfinished_restore(root, dir)).at("read", self.path.join(dir.to_path()))
    }
}

impl WritableRoot for LocalRoot {
    fn actor(&self) -> Result<Actor> {
        let nearest = self.path.ancestors().find_map(|path| self.system.disk.open_dir(path).ok());
        let stat = nearest.map(|dir| dir.as_file().stat()).transpose().at("read", &self.path)?;
        let (uid, gid) = os::own_ids();
        Ok(Actor {
            uid,
            gid,
            groups: os::own_groups(),
            root_owner: stat.map_or((uid, gid), |stat| (stat.uid, stat.gid)),
        })
    }

    fn clear_foreign_staging(&self) -> Result<()> {
        let staging = self.path.join(STAGING);
        if self.existing()?.map_or(Ok(false), swap::holds_displaced_files).at("read", &staging)? {
            let message = format!(
                "{} holds files displaced by a restore that this user has no journal of",
                escape_path(&staging)
            );
            return Err(Error::new(ErrorKind::Refused, message).with_hint(
                "run any snapkeep command on this source as the user who began that restore; \
                 if its journal is lost, move that directory out of the root and restore again",
            ));
        }
        // It is never captured, so one that cannot be removed does no harm.
        let _ = self.existing()?.map(|root| root.open_dir(STAGING).and_then(|_| root.remove_tree(STAGING)));
        Ok(())
    }

    fn make(&self) -> Result<()> {
        let owner = self.actor()?.root_owner;
        let missing: Vec<&Path> =
            self.path.ancestors().take_while(|path| self.system.disk.open_dir(path).is_err()).collect();
        for path in missing.into_iter().rev() {
            let dir =
                self.system.disk.make_dirs(path, if path == self.path { 0o700 } else { 0o777 }).at("make", path)?;
            if os::is_superuser() {
                dir.as_file().set_owner(owner).at("make", path)?;
            }
        }
        Ok(())
    }

    fn begin_staging(&self, staging: &Staging) -> Result<()> {
        self.refused.clear();
        self.dir().and_then(|dir| Stage::begin(dir, staging)).at("make", self.path.join(STAGING))
    }

    fn stage(&self, staging: &Staging, batch: &[(RelPath, Put<'_>)]) -> Result<Vec<Unmet>> {
        put_all(&self.expect_stage(staging)?.new, &self.path.join(STAGING), batch, Names::Own, &self.refused)
    }

    fn sync_staging(&self, staging: &Staging, steps: usize) -> Result<Vec<Option<Stat>>> {
        self.expect_stage(staging)?.seal(steps)
    }

    fn swap(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Unmet>> {
        self.expect_stage(staging)?.swap(swap)
    }

    fn roll_back(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Kept>> {
        self.find_stage(staging)?.map_or(Ok(Vec::new()), |stage| stage.roll_back(swap))
    }

    fn end_staging(&self, staging: &Staging, done: Option<&Swap>) -> Result<Vec<Kept>> {
        let kept = self.find_stage(staging)?.zip(done).map_or(Ok(Vec::new()), |(stage, swap)| stage.rescue(swap))?;
        self.existing()?
            .map_or(Ok(()), |dir| swap::remove_staging(dir, staging))
            .at("remove", self.path.join(STAGING))?;
        Ok(kept)
    }
}
