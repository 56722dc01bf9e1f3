//! Writing the selected part of a snapshot into a staging directory. Whatever is not written is named.

use super::extraction::{Extracted, Extraction};
use crate::base::error::{Error, Result};
use crate::base::path::{RelPath, check_depth};
use crate::format::snapshot::{Entry, Node};
use crate::manifest::LeftOut;
use crate::os::Dir;
use crate::restore::fill::Filler;
use crate::root::{Names, Put, Refused, put_all};

pub(super) struct Staged {
    pub extracted: Extracted,
    /// The directories still lack their attributes, since a mode could keep us out. The innermost come first.
    pub dirs: Vec<(RelPath, Put<'static>)>,
}

pub(super) fn stage_all(extraction: &Extraction<'_>, stage: &Dir) -> Result<Staged> {
    let refused = Refused::default();
    let put = |batch: &[(RelPath, Put<'_>)]| put_all(stage, extraction.to, batch, Names::Saved, &refused);
    let on_damage = |path: &RelPath, error| extraction.tolerate(path, error);
    let filler = Filler::new(extraction.trees, extraction.owners, &put, &on_damage);
    let mut walk = StagingWalk { extraction, filler, extracted: Extracted::default(), dirs: Vec::new() };
    walk.directory(RelPath::root(), &extraction.snapshot.record.root)?;
    let StagingWalk { filler, mut extracted, mut dirs, .. } = walk;
    let shortfall = filler.finish(&refused)?;

    // The walk counted every file that it met, including those that then could not be written.
    let damaged = shortfall.damaged.keys().filter(|path| !refused.covers(path)).cloned();
    for path in damaged.chain(refused.paths()) {
        let absent = extraction.count_within(&path)?;
        extracted.files = extracted.files.saturating_sub(absent.files);
        extracted.bytes = extracted.bytes.saturating_sub(absent.bytes);
    }
    for (path, error) in shortfall.damaged {
        extracted.gaps.push(LeftOut::new(path, error.to_string()));
    }
    extracted.gaps.sort();
    extracted.unmet = shortfall.unmet;
    extracted.unmet.sort();
    dirs.retain(|(path, _)| !refused.covers(path));
    Ok(Staged { extracted, dirs })
}

/// A walk of the snapshot that, unlike the usual one, can go on past a directory that is damaged.
struct StagingWalk<'a> {
    extraction: &'a Extraction<'a>,
    filler: Filler<'a, RelPath>,
    extracted: Extracted,
    dirs: Vec<(RelPath, Put<'static>)>,
}

impl StagingWalk<'_> {
    fn directory(&mut self, path: RelPath, dir: &Entry) -> Result<()> {
        check_depth(&path)?;
        match self.extraction.trees.children(dir.tree()) {
            Ok(children) => {
                for child in children {
                    match child {
                        Ok((name, entry)) => self.entry(path.join(&name), &entry)?,
                        Err(error) => self.unreadable(&path, error)?,
                    }
                }
            }
            Err(error) => self.unreadable(&path, error)?,
        }
        self.dirs.push((path, Put::Finish(self.extraction.owners.attributes_of_new(dir))));
        Ok(())
    }

    fn entry(&mut self, path: RelPath, entry: &Entry) -> Result<()> {
        if !self.extraction.reaches(&path, entry) {
            return Ok(());
        }
        match &entry.node {
            Node::Gap(reason) => self.extracted.gaps.push(LeftOut::gap(&path, reason)),
            Node::Dir(_) => {
                self.filler.add(path.clone(), entry)?;
                self.directory(path, entry)?;
            }
            _ => {
                self.extracted.count(entry);
                self.filler.add(path, entry)?;
            }
        }
        Ok(())
    }

    /// Goes on without a directory's entries, or those of one of its shards, if that is allowed.
    fn unreadable(&mut self, dir: &RelPath, error: Error) -> Result<()> {
        let damage = self.extraction.tolerate(dir, error)?;
        self.extracted.gaps.push(LeftOut::new(dir.clone(), damage.to_string()));
        Ok(())
    }
}
