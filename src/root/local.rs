//! A root on this machine.
//!
//! Its own path is resolved once, when it is first found to exist. Everything after that goes through the open
//! directory, so replacing a part of the path with a link cannot redirect the work.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::file::LocalFile;
use super::filter::{Filter, Selection};
use super::lock::{LockOutcome, LockRequest, try_lock};
use super::project::ProjectRules;
use super::quiet::Quiet;
use super::readable::LiveFile;
use super::reserved::STAGING;
use super::scan::Scan;
use super::scratch::Scratch;
use super::sqlite::{Database, DatabaseReader, DatabaseStat, Finding};
use super::swap::{self, Kept, Names, Refused, StagedBatch, Staging, StagingDir, StepNumber, Swap, Unmet, put_all};
use super::traits::{Actor, Opened, Root, WritableRoot};
use super::walk;
use crate::base::error::{At, Error, ErrorKind, Optional, Result, describe};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::os::{self, Cursor, Dir, Stat, System};

pub(crate) struct LocalRoot {
    path: PathBuf,
    system: System,
    scratch: Scratch,
    quiet: Quiet,
    dir: OnceLock<Dir>,
    /// The files that the restore under way could not stage.
    refused: Refused,
}

impl LocalRoot {
    pub fn new(path: &Path, system: &System, scratch: Scratch) -> Self {
        Self {
            path: path.to_owned(),
            system: system.clone(),
            scratch,
            quiet: Quiet::new(system.clock.now().into()),
            dir: OnceLock::new(),
            refused: Refused::default(),
        }
    }

    fn dir(&self) -> io::Result<&Dir> {
        if let Some(dir) = self.dir.get() {
            return Ok(dir);
        }
        let dir = self.system.disk.open_dir(&self.path)?;
        Ok(self.dir.get_or_init(|| dir))
    }

    fn dir_if_present(&self) -> Result<Option<&Dir>> {
        self.dir().optional().at("open", &self.path)
    }

    /// As [`Root::open`], but the files do not borrow their paths, so the helper can keep them between requests.
    pub(super) fn open_each(&self, paths: &[RelPath]) -> impl Iterator<Item = io::Result<Box<dyn LiveFile>>> {
        let mut cursor = None;
        paths.iter().map(move |path| self.open_next(&mut cursor, path))
    }

    /// Neighbouring files share the cursor, so that their directory is opened once.
    fn open_next<'a>(&'a self, cursor: &mut Option<Cursor<'a>>, path: &RelPath) -> io::Result<Box<dyn LiveFile>> {
        let cursor = cursor.get_or_insert(Cursor::new(self.dir()?));
        let (dir, name) = os::unless_gone(cursor.parent(path))?.ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(LocalFile::open(dir, &name, path, &self.quiet)?))
    }

    fn databases(&self) -> io::Result<DatabaseReader<'_>> {
        Ok(DatabaseReader { root: self.dir()?, system: &self.system, scratch: &self.scratch, quiet: &self.quiet })
    }

    fn staging_dir_if_present(&self, staging: &Staging) -> Result<Option<StagingDir<'_>>> {
        match self.dir_if_present()? {
            Some(root) => StagingDir::open(root, &self.path, staging),
            None => Ok(None),
        }
    }

    fn staging_dir(&self, staging: &Staging) -> Result<StagingDir<'_>> {
        let gone = || Error::io("open", &self.path.join(STAGING), &io::ErrorKind::NotFound.into());
        self.staging_dir_if_present(staging)?.ok_or_else(gone)
    }
}

/// A file that has gone is no database. Any other failure is kept in words, since it may have to cross the wire.
fn finding(looked: io::Result<Option<DatabaseStat>>) -> Finding {
    match os::unless_gone(looked) {
        Ok(stat) => Ok(stat.flatten()),
        Err(cause) => Err(describe(&cause)),
    }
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
        let Some(root) = self.dir_if_present()? else { return Ok(None) };
        let stat = Cursor::new(root).parent(path).and_then(|(dir, name)| dir.stat(name));
        os::unless_gone(stat).at("read", self.path.join(path.to_path()))
    }

    fn ignores_case(&self, dir: &RelPath) -> Result<Option<bool>> {
        let path = if dir.is_root() { self.path.clone() } else { self.path.join(dir.to_path()) };
        self.system.disk.ignores_case(&path).at("read", &path)
    }

    fn scan(&self, filter: &Filter) -> Result<Option<Scan>> {
        self.scratch.sweep(&self.system);
        let Some(root) = self.dir_if_present()? else { return Ok(None) };
        let mut filter = filter.clone();
        if filter.compiled.rules().excludes.gitignore && !matches!(filter.selection, Selection::Exactly(_)) {
            filter.project.rule_sets.push(ProjectRules::ignoring_as_git_does(&self.system.disk, &self.path).into());
        }
        let walk = |unchanged: Option<&_>| walk::scan(root, &self.path, &filter, &self.system, &self.quiet, unchanged);
        match &filter.watcher {
            Some(watcher) => watcher.walk_what_changed(&walk).map(Some),
            None => walk(None).map(Some),
        }
    }

    fn open<'a>(&'a self, paths: &'a [RelPath]) -> Opened<'a> {
        Box::new(self.open_each(paths).map(|file| Ok(file? as Box<dyn LiveFile + 'a>)))
    }

    fn find_databases(&self, paths: &[RelPath]) -> Result<Vec<Finding>> {
        let databases = self.databases().at("open", &self.path)?;
        let mut cursor = Cursor::new(databases.root);
        let mut findings = Vec::with_capacity(paths.len());
        for path in paths {
            findings.push(finding(databases.find(&mut cursor, path)));
        }
        Ok(findings)
    }

    fn watch_for_database(&self, path: &RelPath) -> Result<Finding> {
        Ok(finding(self.databases().and_then(|databases| databases.watch(path))))
    }

    fn open_database(&self, path: &RelPath, must_copy: bool) -> io::Result<Option<Database<'_>>> {
        self.databases()?.open(path, must_copy)
    }

    fn lock(&self, request: &LockRequest) -> Result<LockOutcome> {
        let path = match request {
            LockRequest::Flock { path, .. } | LockRequest::Directory(path) => self.path.join(path.to_path()),
            LockRequest::Root(_) | LockRequest::Databases(_) | LockRequest::Unused { .. } => self.path.clone(),
        };
        let outcome = self.dir().and_then(|root| try_lock(root, request, &self.system));
        Ok(outcome.optional().at("lock", path)?.unwrap_or(LockOutcome::NotNeeded))
    }

    fn has_unfinished_restore(&self, dir: &RelPath) -> Result<bool> {
        self.dir().and_then(|root| swap::has_unfinished_restore(root, dir)).at("read", self.path.join(dir.to_path()))
    }
}

impl WritableRoot for LocalRoot {
    fn actor(&self) -> Result<Actor> {
        let (uid, gid) = os::own_ids();
        let mut root_owner = (uid, gid);
        if let Some(nearest) = self.path.ancestors().find_map(|path| self.system.disk.open_dir(path).ok()) {
            let stat = nearest.as_file().stat().at("read", &self.path)?;
            root_owner = (stat.uid, stat.gid);
        }
        Ok(Actor { uid, gid, groups: os::own_groups(), root_owner })
    }

    fn clear_foreign_staging(&self) -> Result<()> {
        let Some(root) = self.dir_if_present()? else { return Ok(()) };
        let staging = self.path.join(STAGING);
        if swap::holds_displaced_files(root).at("read", &staging)? {
            let message = format!(
                "{} holds files displaced by a restore that this user has no journal of",
                escape_path(&staging)
            );
            return Err(Error::new(ErrorKind::Refused, message)
                .with_path(&staging)
                .with_remedy(Remedy::RollBackAsOtherUser));
        }
        if root.open_dir(STAGING).is_ok() {
            // It is never captured, so it does no harm if it cannot be removed.
            let _ = root.remove_tree(STAGING);
        }
        Ok(())
    }

    fn make(&self) -> Result<()> {
        let owner = self.actor()?.root_owner;
        let disk = &self.system.disk;
        let missing: Vec<&Path> = self.path.ancestors().take_while(|path| disk.open_dir(path).is_err()).collect();
        for path in missing.into_iter().rev() {
            // The root stays private until the restore gives it its mode. Its ancestors follow the umask.
            let mode = if path == self.path { 0o700 } else { 0o777 };
            let dir = disk.make_dirs(path, mode).at("make", path)?;
            if os::is_superuser() {
                dir.as_file().set_owner(owner).at("make", path)?;
            }
        }
        Ok(())
    }

    fn begin_staging(&self, staging: &Staging) -> Result<()> {
        self.refused.clear();
        self.dir().and_then(|root| StagingDir::make(root, staging)).at("make", self.path.join(STAGING))
    }

    fn stage_steps(&self, staging: &Staging, batch: &StagedBatch<'_>) -> Result<Vec<Unmet<StepNumber>>> {
        put_all(&self.staging_dir(staging)?.new, &self.path.join(STAGING), batch, Names::Own, &self.refused)
    }

    fn sync_staging(&self, staging: &Staging, steps: usize) -> Result<Vec<Option<Stat>>> {
        let dir = self.staging_dir(staging)?;
        dir.sync()?;
        (0..steps).map(|number| dir.staged(StepNumber(number))).collect()
    }

    fn swap(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Unmet>> {
        self.staging_dir(staging)?.swap(swap)
    }

    fn roll_back(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Kept>> {
        match self.staging_dir_if_present(staging)? {
            Some(dir) => dir.roll_back(swap),
            None => Ok(Vec::new()),
        }
    }

    fn end_staging(&self, staging: &Staging, done: Option<&Swap>) -> Result<Vec<Kept>> {
        let kept = match (self.staging_dir_if_present(staging)?, done) {
            (Some(dir), Some(swap)) => dir.rescue_displaced_files(swap)?,
            _ => Vec::new(),
        };
        if let Some(root) = self.dir_if_present()? {
            swap::remove_staging(root, staging).at("remove", self.path.join(STAGING))?;
        }
        Ok(kept)
    }
}
