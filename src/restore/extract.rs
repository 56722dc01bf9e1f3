//! Restoring into a directory of the user's choice. Nothing is overwritten, and nothing appears
//! there until all of it is verified and durable.

use std::io;
use std::path::{Path, PathBuf};

use super::Owners;
use super::fill::Filler;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::path::{Name, RelPath, check_depth};
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::format::ObjectId;
use crate::manifest::LeftOut;
use crate::os::{self, Attributes, Dir, Lock, Phase, System};
use crate::root::{Names, Put, Refused, STAGING, Selection, Unmet, put_all};
use crate::snapshot::{Entry, Next, Node, Snapshot, Trees, walk};
use crate::store::is_damage;

#[derive(Default)]
pub(crate) struct Extracted {
    pub files: u64,
    pub bytes: u64,
    /// The snapshot's gaps, and what damage has taken.
    pub gaps: Vec<LeftOut>,
    pub unmet: Vec<Unmet>,
}

pub(crate) struct Extraction<'a> {
    pub trees: &'a Trees,
    pub snapshot: &'a Snapshot,
    pub selection: &'a Selection,
    pub owners: &'a Owners,
    pub to: &'a Path,
    /// Go on without the files that are damaged.
    pub allow_partial: bool,
}

impl Extraction<'_> {
    fn system(&self) -> &System {
        self.trees.system()
    }

    /// Checks the target and counts what would be written.
    pub fn preview(&self) -> Result<Extracted> {
        self.existing_target()?;
        let record = &self.snapshot.record;
        if *self.selection == Selection::All {
            return Ok(Extracted { files: record.files, bytes: record.bytes, ..Extracted::default() });
        }
        self.count_within(&RelPath::root())
    }

    /// Counts the selected files at and beneath `top`.
    fn count_within(&self, top: &RelPath) -> Result<Extracted> {
        let mut totals = Extracted::default();
        let Some(entry) = self.trees.find(&self.snapshot.record.root, top)? else { return Ok(totals) };
        let counted = walk(self.trees, top, &entry, &mut |path, entry| {
            if self.selection.covers(path) {
                totals.count(entry);
            }
            Ok(if self.selection.reaches(path) { Next::Descend } else { Next::Skip })
        });
        counted.or_else(|error| self.tolerate(top, error).map(drop))?;
        Ok(totals)
    }

    pub fn run(&self) -> Result<Extracted> {
        self.system().progress.begin(Phase::Restoring, self.preview()?.bytes);
        let existing = self.existing_target()?;
        let is_new = existing.is_none();
        let (parent, name, final_name) = match existing {
            Some(dir) => (dir, PathBuf::from(format!("{STAGING}-to")), None),
            None => {
                let (Some(parent), Some(name)) = (self.to.parent(), self.to.file_name()) else {
                    return Err(Error::io("make", self.to, &io::ErrorKind::NotFound.into()));
                };
                let staged = format!("{STAGING}-{:.16}", ObjectId::of(name.as_encoded_bytes()));
                (self.system().disk.make_dirs(parent, 0o777).at("make", parent)?, staged.into(), Some(name))
            }
        };
        let stage = self.claim(&parent, &name)?;
        let outcome = self.fill(&stage).and_then(|(mut extracted, mut dirs)| {
            // A directory that moves to another parent has to be writable, so the outermost ones wait.
            let last: Vec<_> = dirs.extract_if(.., |(path, _)| !is_new && path.depth() <= 1).collect();
            extracted.unmet.extend(put_all(&stage, self.to, &dirs, Names::Own, &Refused::default())?);
            stage.sync_filesystem().at("sync", self.to)?;
            self.system().check_interrupt()?;
            match final_name {
                Some(final_name) => {
                    parent.rename(&name, &parent, final_name).at("make", self.to)?;
                    parent
                        .sync()
                        .inspect_err(|_| drop(parent.rename(final_name, &parent, &name)))
                        .at("sync", self.to)?;
                }
                None => extracted.unmet.extend(self.move_children(&stage, &parent, last)?),
            }
            Ok(extracted)
        });
        if outcome.is_err() || !is_new {
            let _ = parent.remove_tree(&name);
        }
        outcome
    }

    /// The target if it exists, provided that it has none of the names that would be made in it.
    fn existing_target(&self) -> Result<Option<Dir>> {
        let Some(dir) = self.system().disk.open_dir(self.to).optional().at("restore into", self.to)? else {
            return Ok(None);
        };
        for child in self.trees.children(self.snapshot.record.root.tree())?.flatten() {
            let path = RelPath::root().join(&child.0);
            if self.selection.reaches(&path) && is_taken(&dir, &path).at("read", self.to)? {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("{} already exists", escape_path(&self.to.join(path.to_path()))),
                )
                .with_remedy(Remedy::ChooseNewDirectory));
            }
        }
        Ok(Some(dir))
    }

    /// Makes the staging directory, in place of any that a dead restore left, and locks it.
    fn claim(&self, parent: &Dir, name: &Path) -> Result<Dir> {
        let busy = || Error::new(ErrorKind::Busy, format!("another restore into {} is running", escape_path(self.to)));
        let locked = |dir: &Dir| dir.as_file().try_lock(Lock::Exclusive).unwrap_or(true);
        if let Some(leftover) = parent.open_dir(name).optional().at("write in", self.to)? {
            locked(&leftover).then_some(()).ok_or_else(busy)?;
            parent.remove_tree(name).at("write in", self.to)?;
        }
        let made = parent.make_dir(name, 0o700).and_then(|()| {
            let opened = parent.open_dir(name).and_then(|stage| stage.make_neutral().map(|()| stage));
            opened.inspect_err(|_| drop(parent.remove_dir(name)))
        });
        Some(made.at("write in", self.to)?).filter(locked).ok_or_else(busy)
    }

    fn tolerate(&self, path: &RelPath, error: Error) -> Result<Error> {
        match is_damage(&error) {
            true if self.allow_partial => Ok(error),
            true => Err(error.within(path).with_remedy(Remedy::AllowPartialRestore)),
            false => Err(error),
        }
    }

    /// Makes everything in `stage`. Returns what is left to do to the directories, innermost first.
    fn fill(&self, stage: &Dir) -> Result<(Extracted, Vec<(RelPath, Put<'static>)>)> {
        let refused = Refused::default();
        let put = |batch: &[(RelPath, Put<'_>)]| put_all(stage, self.to, batch, Names::Saved, &refused);
        let on_damage = |path: &RelPath, error| self.tolerate(path, error);
        let filler = Filler::new(self.trees, self.owners, &put, &on_damage);
        let mut walk = Walk { extraction: self, filler, extracted: Extracted::default(), dirs: Vec::new() };
        walk.dir(RelPath::root(), &self.snapshot.record.root)?;
        let Walk { filler, mut extracted, mut dirs, .. } = walk;
        let shortfall = filler.finish(&refused)?;
        let lost = shortfall.lost.keys().filter(|path| !refused.covers(path)).cloned();
        for path in lost.chain(refused.paths()) {
            let absent = self.count_within(&path)?;
            extracted.files = extracted.files.saturating_sub(absent.files);
            extracted.bytes = extracted.bytes.saturating_sub(absent.bytes);
        }
        for (path, error) in shortfall.lost {
            extracted.gaps.push(LeftOut::new(path, error.to_string()));
        }
        dirs.retain(|(path, _)| !refused.covers(path));
        extracted.gaps.sort();
        extracted.unmet = shortfall.unmet;
        extracted.unmet.sort();
        Ok((extracted, dirs.into_iter().map(|(path, attributes)| (path, Put::Finish(attributes))).collect()))
    }

    /// Moves what was staged into a directory that was there before, and back out should that fail.
    fn move_children(&self, stage: &Dir, target: &Dir, mut last: Vec<(RelPath, Put<'_>)>) -> Result<Vec<Unmet>> {
        last.retain(|(path, _)| !path.is_root());
        let names: Vec<Name> = stage.open_dir(".").and_then(|dir| dir.names()).at("read", self.to)?;
        let mut moved = 0;
        let mut move_all = || {
            for name in &names {
                stage.rename(name, target, name).at("make", self.to.join(name))?;
                moved += 1;
            }
            let unmet = put_all(target, self.to, &last, Names::Own, &Refused::default())?;
            target.sync_filesystem().at("sync", self.to).map(|()| unmet)
        };
        let outcome = move_all();
        if outcome.is_err() {
            names[..moved].iter().for_each(|name| drop(target.remove_tree(name)));
        }
        outcome
    }
}

fn is_taken(dir: &Dir, name: &RelPath) -> io::Result<bool> {
    match dir.stat(name.to_path()) {
        Err(cause) if os::is_bad_name(&cause) => Ok(false),
        other => other.map(|_| true),
    }
}

impl Extracted {
    fn count(&mut self, entry: &Entry) {
        self.files += u64::from(!entry.is_dir() && !entry.is_gap());
        self.bytes = self.bytes.saturating_add(entry.size());
    }
}

/// A walk that can go on past a directory that cannot be read.
struct Walk<'a> {
    extraction: &'a Extraction<'a>,
    filler: Filler<'a>,
    extracted: Extracted,
    dirs: Vec<(RelPath, Attributes)>,
}

impl Walk<'_> {
    fn dir(&mut self, path: RelPath, dir: &Entry) -> Result<()> {
        let Extraction { trees, selection, owners, .. } = *self.extraction;
        check_depth(&path)?;
        let (children, unreadable) =
            trees.children(dir.tree()).map_or_else(|error| (None, Some(Err(error))), |ok| (Some(ok), None));
        for child in children.into_iter().flatten().chain(unreadable) {
            let (path, entry) = match child {
                Ok((name, entry)) => (path.join(&name), entry),
                Err(error) => {
                    let reason = self.extraction.tolerate(&path, error)?.to_string();
                    self.extracted.gaps.push(LeftOut::new(path.clone(), reason));
                    continue;
                }
            };
            match &entry.node {
                _ if !selection.reaches(&path) => {}
                Node::Gap(reason) => self.extracted.gaps.push(LeftOut::gap(&path, reason)),
                Node::Dir(_) => self.filler.add(path.clone(), &entry).and_then(|()| self.dir(path, &entry))?,
                _ => {
                    self.extracted.count(&entry);
                    self.filler.add(path, &entry)?;
                }
            }
        }
        self.dirs.push((path, owners.attributes_of_new(dir)));
        Ok(())
    }
}
