//! Files with several names. Each is read once, before the trees are built, so that all its names get the same content.

use std::collections::HashMap;

use rayon::prelude::*;

use super::handful::RoundFiles;
use super::outcome::PathOutcome;
use super::previous::PreviousSnapshot;
use super::round::Child;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::os::{FileId, Stat};
use crate::root::{Found, Scan};

/// How many such files one thread opens together. They are not sorted by size, so this is low enough to spread a few
/// large ones over the threads.
const FILES_PER_HANDFUL: usize = 16;

/// How many such files are worked on at once. It bounds the entries of the previous snapshot that are in memory.
const FILES_PER_BATCH: usize = 4096;

pub(super) struct HardLinks {
    /// The first path of each group of hard links, in the order of the walk.
    first_paths: HashMap<FileId, RelPath>,
    captured: HashMap<FileId, LinkedFile>,
    /// Whether names with one inode number have to agree in their status too before they count as one file.
    doubts_inode_numbers: bool,
}

struct LinkedFile {
    /// The status that the walk found under the first name.
    stat: Stat,
    outcome: PathOutcome,
}

impl HardLinks {
    /// Captures each file that has several names in the walk, under the first of them.
    pub fn capture(files: &RoundFiles<'_>, scan: &Scan) -> Result<Self> {
        let capture = files.round.capture;
        let mut links =
            Self { first_paths: HashMap::new(), captured: HashMap::new(), doubts_inode_numbers: scan.hides_moves };
        let mut previous = PreviousSnapshot::of(capture);
        for batch in first_of_several_names(scan).chunks(FILES_PER_BATCH) {
            let mut children = Vec::new();
            for (path, found) in batch {
                links.first_paths.insert(found.stat.identity(), path.clone());
                // Accepted keys and journals go by the name, so what they make of a file holds for that name only.
                if found.is_file() && capture.key_rules(path).is_none() && !files.may_have_journal(path) {
                    children.push(Child { path: path.clone(), found, previous: previous.entry(path)? });
                }
            }
            let outcomes: Vec<Vec<PathOutcome>> = children
                .par_chunks(FILES_PER_HANDFUL)
                .map(|handful| files.capture_handful(handful, |child| capture_unless_plain_file(files, child)))
                .collect::<Result<_>>()?;
            for (child, outcome) in children.iter().zip(outcomes.into_iter().flatten()) {
                links.remember(child.found.stat, outcome);
            }
        }
        Ok(links)
    }

    /// Keeps the outcome if it holds for every name of the file. If not, each name is tried when its turn comes.
    fn remember(&mut self, stat: Stat, mut outcome: PathOutcome) {
        let is_stored = outcome.entry.as_ref().is_some_and(|entry| entry.content().is_some());
        if is_stored && !outcome.has_moved && !outcome.has_stored_journals() {
            outcome.journals = Vec::new();
            self.captured.insert(stat.identity(), LinkedFile { stat, outcome });
        }
    }

    /// The first of the file's names, if it has several in the walk.
    pub fn first_path(&self, found: &Found) -> Option<RelPath> {
        if found.stat.linked { self.first_paths.get(&found.stat.identity()).cloned() } else { None }
    }

    /// The outcome for the file, if it has been captured under its first name.
    pub fn outcome(&self, found: &Found) -> Option<&PathOutcome> {
        if !found.stat.linked {
            return None;
        }
        let file = self.captured.get(&found.stat.identity())?;
        if self.doubts_inode_numbers && !file.stat.unchanged(&found.stat) { None } else { Some(&file.outcome) }
    }
}

fn capture_unless_plain_file(files: &RoundFiles<'_>, child: &Child<'_>) -> Result<Option<PathOutcome>> {
    match files.databases.outcome(&child.path) {
        Some(outcome) => Ok(Some(outcome)),
        None => files.reuse_if_unchanged(child),
    }
}

/// The first name of each file that has more than one in the walk, in the order of the walk.
fn first_of_several_names(scan: &Scan) -> Vec<(RelPath, Found)> {
    let mut counts: HashMap<FileId, usize> = HashMap::new();
    scan.each_matching(|_, stat| stat.linked, &mut |_, found| *counts.entry(found.stat.identity()).or_default() += 1);
    counts.retain(|_, count| *count > 1);
    let mut firsts = Vec::new();
    if !counts.is_empty() {
        scan.each_matching(|_, stat| stat.linked, &mut |dir, found| {
            if counts.remove(&found.stat.identity()).is_some() {
                firsts.push((dir.join(&found.name), found.clone()));
            }
        });
    }
    firsts
}
