//! Files with several names. Each is read once, before the trees are built.

use std::collections::HashMap;

use rayon::prelude::*;

use super::directory::Child;
use super::earlier::Earlier;
use super::outcome::Outcome;
use super::pipeline::Run;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::manifest::Class;
use crate::os::{FileId, Stat};
use crate::root::{Found, Scan};

/// How many such files are opened together, and how many are looked up at a time.
const HANDFUL: usize = 16;
const GROUP: usize = 4096;

#[derive(Default)]
pub(super) struct Links {
    /// The first path of each group of hard links.
    first_paths: HashMap<FileId, RelPath>,
    /// Each with the status that the walk found under the first name.
    outcomes: HashMap<FileId, (Stat, Outcome)>,
    /// Whether names with one inode number have to agree in their status too before they count as one file.
    doubts_inode_numbers: bool,
}

impl Links {
    pub fn first_path(&self, found: &Found) -> Option<RelPath> {
        if found.stat.linked { self.first_paths.get(&found.stat.identity()).cloned() } else { None }
    }

    pub fn outcome(&self, found: &Found) -> Option<&Outcome> {
        if !found.stat.linked {
            return None;
        }
        let (stat, outcome) = self.outcomes.get(&found.stat.identity())?;
        if self.doubts_inode_numbers && !stat.unchanged(&found.stat) { None } else { Some(outcome) }
    }
}

impl Run<'_> {
    pub fn capture_links(&self, scan: &Scan) -> Result<Links> {
        let mut links = Links { doubts_inode_numbers: scan.hides_moves, ..Links::default() };
        let mut earlier = Earlier::new(self.capture.writer.trees, self.capture.earlier)?;
        for firsts in first_of_several_names(scan).chunks(GROUP) {
            let mut children = Vec::new();
            for (path, found) in firsts {
                links.first_paths.insert(found.stat.identity(), path.clone());
                // Rules and journals go by the name, so what they make of a file holds for that name only.
                let is_settings = matches!(self.capture.filter.compiled.classify(path, false), Class::Keys(_));
                if found.is_file() && !is_settings && !self.may_have_journal(path) {
                    children.push(Child { path: path.clone(), found, earlier: earlier.entry(path)? });
                }
            }
            let handfuls = children.par_chunks(HANDFUL).map(|handful| self.handful(handful));
            let outcomes: Vec<Vec<Outcome>> = handfuls.collect::<Result<_>>()?;
            for (child, outcome) in children.iter().zip(outcomes.into_iter().flatten()) {
                let is_stored = outcome.entry.as_ref().is_some_and(|entry| entry.content().is_some());
                if is_stored && !outcome.has_moved && !outcome.has_stored_journals() {
                    let stat = child.found.stat;
                    links.outcomes.insert(stat.identity(), (stat, Outcome { journals: Vec::new(), ..outcome }));
                }
            }
        }
        Ok(links)
    }
}

/// The first name of each file that has more than one in the walk, in the order of the walk.
fn first_of_several_names(scan: &Scan) -> Vec<(RelPath, &Found)> {
    let mut counts: HashMap<FileId, usize> = HashMap::new();
    scan.each(&mut |_, found| {
        if found.stat.linked {
            *counts.entry(found.stat.identity()).or_default() += 1;
        }
    });
    counts.retain(|_, count| *count > 1);
    let mut firsts = Vec::new();
    if !counts.is_empty() {
        scan.each(&mut |dir, found| {
            if found.stat.linked && counts.remove(&found.stat.identity()).is_some() {
                firsts.push((dir.join(&found.name), found));
            }
        });
    }
    firsts
}
