//! What a restore into a directory is asked to do, and what can be checked and counted before anything is written.

use std::io;
use std::path::Path;

use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::format::snapshot::Entry;
use crate::manifest::{CompiledRules, LeftOut};
use crate::os::{self, Dir, System};
use crate::restore::owners::Owners;
use crate::root::{Selection, Unmet};
use crate::snapshot::{Next, Snapshot, Trees, walk};
use crate::store::is_damage;

/// A snapshot, and the directory that it is to be written in.
pub(crate) struct Extraction<'a> {
    pub trees: &'a Trees,
    pub snapshot: &'a Snapshot,
    pub selection: &'a Selection,
    /// What these leave out is not written.
    pub excludes: &'a CompiledRules,
    pub owners: &'a Owners,
    pub to: &'a Path,
    /// Go on without the files that are damaged.
    pub allow_partial: bool,
}

/// What a restore into a directory wrote, or would write.
#[derive(Default)]
pub(crate) struct Extracted {
    pub files: u64,
    pub bytes: u64,
    /// The snapshot's gaps, and what damage has taken.
    pub gaps: Vec<LeftOut>,
    pub unmet: Vec<Unmet>,
}

impl Extracted {
    pub(super) fn count(&mut self, entry: &Entry) {
        if !entry.is_dir() && !entry.is_gap() {
            self.files += 1;
            self.bytes = self.bytes.saturating_add(entry.size());
        }
    }
}

impl Extraction<'_> {
    pub(super) fn system(&self) -> &System {
        self.trees.system()
    }

    /// Whether a path is written, or lies on the way to one that is.
    pub(super) fn reaches(&self, path: &RelPath, entry: &Entry) -> bool {
        self.selection.reaches(path) && self.excludes.classify(path, entry.is_dir()).reason().is_none()
    }

    /// Checks the target and counts what would be written.
    pub fn preview(&self) -> Result<Extracted> {
        self.existing_target()?;
        let record = &self.snapshot.record;
        if *self.selection == Selection::All && !self.excludes.has_patterns() {
            return Ok(Extracted { files: record.files, bytes: record.bytes, ..Extracted::default() });
        }
        self.count_within(&RelPath::root())
    }

    /// Counts the selected files at and beneath `top`.
    pub(super) fn count_within(&self, top: &RelPath) -> Result<Extracted> {
        let mut totals = Extracted::default();
        let Some(entry) = self.trees.find(&self.snapshot.record.root, top)? else { return Ok(totals) };
        let counted = walk(self.trees, top, &entry, &mut |path, entry| {
            if !self.reaches(path, entry) {
                return Ok(Next::Skip);
            }
            if self.selection.covers(path) {
                totals.count(entry);
            }
            Ok(Next::Descend)
        });
        if let Err(error) = counted {
            self.tolerate(top, error)?;
        }
        Ok(totals)
    }

    /// The target if it exists. Fails if it has any of the names that would be made in it.
    pub(super) fn existing_target(&self) -> Result<Option<Dir>> {
        let Some(dir) = self.system().disk.open_dir(self.to).optional().at("restore into", self.to)? else {
            return Ok(None);
        };
        for child in self.trees.children(self.snapshot.record.root.tree())? {
            // A damaged shard is reported when the files are written, and none of its names is made.
            let Ok((name, entry)) = child else { continue };
            let path = RelPath::root().join(&name);
            if self.reaches(&path, &entry) && is_taken(&dir, &path).at("read", self.to)? {
                let taken = self.to.join(name);
                let error = Error::new(ErrorKind::Conflict, format!("{} already exists", escape_path(&taken)));
                return Err(error.with_path(taken).with_remedy(Remedy::ChooseNewDirectory));
            }
        }
        Ok(Some(dir))
    }

    /// Gives the error back as `Ok` if the restore goes on without what is at `path`.
    pub(super) fn tolerate(&self, path: &RelPath, error: Error) -> Result<Error> {
        if !is_damage(&error) {
            Err(error)
        } else if self.allow_partial {
            Ok(error)
        } else {
            Err(error.within(path).with_path(path.to_path()).with_remedy(Remedy::AllowPartialRestore))
        }
    }
}

fn is_taken(dir: &Dir, name: &RelPath) -> io::Result<bool> {
    match dir.stat(name.to_path()) {
        Ok(_) => Ok(true),
        Err(cause) if os::is_bad_name(&cause) => Ok(false),
        Err(cause) => Err(cause),
    }
}
