//! The steps of a restore into a directory. All is made in a staging directory, synced, and only then renamed into
//! place. After a failure, nothing of it is left.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use tracing::debug;

use super::extraction::{Extracted, Extraction};
use super::stage::{Staged, stage_all};
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::path::{Name, RelPath};
use crate::base::text::escape_path;
use crate::os::{BATCH_NEEDS_EACH_FILE, Dir, Lock, Phase};
use crate::root::{Names, Put, Refused, STAGING, Unmet, put_all};

impl Extraction<'_> {
    pub fn run(&self) -> Result<Extracted> {
        let Extracted { files, bytes, .. } = self.preview()?;
        debug!(to = %escape_path(self.to), files, bytes, "restoring into a directory");
        self.system().progress.begin(Phase::Restoring, bytes);
        let outcome = match self.existing_target()? {
            Some(target) => self.add_to_existing(&target),
            None => self.make_new(),
        };
        match &outcome {
            Ok(done) => debug!(files = done.files, gaps = done.gaps.len(), unmet = done.unmet.len(), "restored"),
            Err(error) => debug!(kind = ?error.kind(), "the restore into a directory failed"),
        }
        outcome
    }

    /// Stages beside the target, and renames the staging directory to it.
    fn make_new(&self) -> Result<Extracted> {
        let (Some(parent), Some(name)) = (self.to.parent(), self.to.file_name()) else {
            return Err(Error::io("make", self.to, &io::ErrorKind::NotFound.into()));
        };
        let parent = self.system().disk.make_dirs(parent, 0o777).at("make", parent)?;
        // The name is the same every time, so that the next restore finds what a killed one left.
        let stage_name = format!("{STAGING}-{:.16}", blake3::hash(name.as_encoded_bytes()).to_hex());
        let stage = self.claim(&parent, &stage_name)?;
        let outcome = self.stage_and_rename(&stage, &parent, &stage_name, name);
        if outcome.is_err() {
            let _ = parent.remove_tree(&stage_name);
        }
        outcome
    }

    fn stage_and_rename(&self, stage: &Dir, parent: &Dir, stage_name: &str, name: &OsStr) -> Result<Extracted> {
        let Staged { mut extracted, dirs } = stage.flushing_meanwhile(|| stage_all(self, stage))?;
        extracted.unmet.extend(self.finish_and_sync(stage, &dirs)?);
        self.system().check_interrupt()?;
        parent.rename(stage_name, parent, name).at("make", self.to)?;
        if let Err(cause) = parent.sync() {
            // A restore that is reported as failed must not leave the target behind.
            let _ = parent.rename(name, parent, stage_name);
            return Err(Error::io("sync", self.to, &cause));
        }
        Ok(extracted)
    }

    /// Stages inside the target, and moves the staging directory's children up into it.
    fn add_to_existing(&self, target: &Dir) -> Result<Extracted> {
        let stage_name = format!("{STAGING}-to");
        let stage = self.claim(target, &stage_name)?;
        let outcome = self.stage_and_move(&stage, target);
        let _ = target.remove_tree(&stage_name);
        outcome
    }

    fn stage_and_move(&self, stage: &Dir, target: &Dir) -> Result<Extracted> {
        let Staged { mut extracted, mut dirs } = stage.flushing_meanwhile(|| stage_all(self, stage))?;
        // The target keeps its own attributes.
        dirs.retain(|(path, _)| !path.is_root());
        // A directory that moves to another parent has to be writable, so the outermost get their modes afterwards.
        let outermost: Vec<_> = dirs.extract_if(.., |(path, _)| path.depth() == 1).collect();
        if BATCH_NEEDS_EACH_FILE {
            for (path, _) in &outermost {
                stage.open(path.to_path()).and_then(|dir| dir.add_to_batch()).at("sync", self.to)?;
            }
        }
        extracted.unmet.extend(self.finish_and_sync(stage, &dirs)?);
        self.system().check_interrupt()?;

        let names: Vec<Name> = stage.open_dir(".").and_then(|dir| dir.names()).at("read", self.to)?;
        for (moved, name) in names.iter().enumerate() {
            if let Err(cause) = stage.rename(name, target, name) {
                remove_all(target, &names[..moved]);
                return Err(Error::io("make", &self.to.join(name), &cause));
            }
        }
        match self.finish_and_sync(target, &outermost) {
            Ok(unmet) => extracted.unmet.extend(unmet),
            Err(error) => {
                remove_all(target, &names);
                return Err(error);
            }
        }
        Ok(extracted)
    }

    /// Gives directories beneath `top` their attributes, and makes all that has been written durable.
    fn finish_and_sync(&self, top: &Dir, dirs: &[(RelPath, Put<'_>)]) -> Result<Vec<Unmet>> {
        let unmet = put_all(top, self.to, dirs, Names::Own, &Refused::default())?;
        top.sync_batch().at("sync", self.to)?;
        Ok(unmet)
    }

    /// Makes the staging directory, in place of any that a killed restore left, and locks it.
    fn claim(&self, parent: &Dir, name: &str) -> Result<Dir> {
        if let Some(leftover) = parent.open_dir(name).optional().at("write in", self.to)? {
            self.lock(&leftover)?;
            debug!("removing the staging directory of a restore that did not end");
            parent.remove_tree(name).at("write in", self.to)?;
        }
        parent.make_dir(name, 0o700).at("write in", self.to)?;
        let stage = match open_neutral(parent, name.as_ref()) {
            Ok(stage) => stage,
            Err(cause) => {
                let _ = parent.remove_dir(name);
                return Err(Error::io("write in", self.to, &cause));
            }
        };
        self.lock(&stage)?;
        Ok(stage)
    }

    /// Locks a staging directory until it is closed. On a filesystem without locks, the restore does without.
    fn lock(&self, stage: &Dir) -> Result<()> {
        if let Ok(false) = stage.as_file().try_lock(Lock::Exclusive) {
            let message = format!("another restore into {} is running", escape_path(self.to));
            return Err(Error::new(ErrorKind::Busy, message).with_path(self.to));
        }
        Ok(())
    }
}

/// Opens a new directory, and keeps it from passing on to its files what it inherited from its parent.
fn open_neutral(parent: &Dir, name: &Path) -> io::Result<Dir> {
    let dir = parent.open_dir(name)?;
    dir.make_neutral()?;
    Ok(dir)
}

/// Takes back what was moved into the target, as far as it can. The error that led here is the one to report.
fn remove_all(target: &Dir, names: &[Name]) {
    for name in names {
        let _ = target.remove_tree(name);
    }
}
