//! Capturing SQLite databases, before all other files, so that what their rows name is captured too.

use rayon::prelude::*;

use super::chunker::Cut;
use super::file::findings;
use super::pipeline::{Problem, Run};
use super::writer::Failure;
use crate::disk::Stat;
use crate::error::Result;
use crate::live::{Database, DatabaseStat, Detail, Fingerprint, Scan};
use crate::manifest::Class;
use crate::path::RelPath;
use crate::snapshot::{Entry, Form, Meta, Node};
use crate::store::unless_damaged;

/// Every database is a whole number of pages, and every page size a multiple of this.
const SMALLEST_PAGE: u64 = 512;

/// What the stat cache notes of a file whose header has been looked at in vain.
const NO_DATABASE: &str = "no database";

enum Outcome {
    Stored { entry: Entry, in_use: bool },
    Corrupt(String),
}

impl Run<'_> {
    /// Returns whether any database was in use.
    pub fn capture_databases(&mut self, scan: &Scan) -> Result<bool> {
        let mut any_in_use = false;
        // One at a time: closing a descriptor of a file would drop the locks of another thread's connection.
        for (path, stat) in self.find_databases(scan)? {
            let earlier = self.capture.earlier.map(|root| unless_damaged(self.capture.writer.trees.find(root, &path)));
            let earlier = earlier.transpose()?.flatten().flatten();
            let outcome = match self.database(&path, &stat, earlier.as_ref()) {
                Ok(Outcome::Corrupt(reason)) => {
                    self.note(&path, Problem::NotADatabase(reason));
                    self.corrupt.insert(path);
                    continue;
                }
                Ok(Outcome::Stored { entry, in_use }) => {
                    any_in_use |= in_use;
                    Ok(entry)
                }
                Err(failure) => Err(failure),
            };
            let entry = self.settle(&path, &stat.file, outcome)?;
            for suffix in stat.own_suffixes() {
                self.settled.insert(path.with_suffix(suffix)?, None);
            }
            self.settled.insert(path, entry);
        }
        Ok(any_in_use)
    }

    fn find_databases(&self, scan: &Scan) -> Result<Vec<(RelPath, DatabaseStat)>> {
        let mut candidates: Vec<(RelPath, &Stat)> = Vec::new();
        scan.each(&mut |dir, found| {
            let stat = &found.stat;
            if matches!(found.detail, Detail::File)
                && stat.size > 0
                && stat.size.is_multiple_of(SMALLEST_PAGE)
                && !self.capture.stat_cache.confirm(Fingerprint::new([stat], &NO_DATABASE))
            {
                candidates.push((dir.join(&found.name), stat));
            }
        });
        candidates.retain(|(path, _)| !matches!(self.capture.filter.compiled.classify(path, false), Class::Keys(_)));
        let look = |batch: &[(RelPath, &Stat)]| {
            self.system.check_interrupt()?;
            let paths: Vec<RelPath> = batch.iter().map(|(path, _)| path.clone()).collect();
            let mut databases = Vec::new();
            for ((path, stat), found) in batch.iter().zip(self.capture.root.find_databases(&paths)?) {
                match found {
                    Some(found) => databases.push((path.clone(), found)),
                    None => self.capture.stat_cache.learn([*stat], &NO_DATABASE, self.reading_began),
                }
            }
            Ok(databases)
        };
        Ok(candidates.par_chunks(1024).map(look).collect::<Result<Vec<_>>>()?.concat())
    }

    fn database(&self, path: &RelPath, stat: &DatabaseStat, earlier: Option<&Entry>) -> Result<Outcome, Failure> {
        if let Some(earlier) = earlier.filter(|earlier| matches!(earlier.node, Node::File(_, Form::Database)))
            && self.capture.stat_cache.confirm(Fingerprint::new(stat.telling(), &(&stat.commit, findings(earlier))))
            && let Some(entry) = self.reused(&stat.file, earlier)?
        {
            // Keeps the note that a restore's plan looks for.
            self.capture.stat_cache.confirm(Fingerprint::new(stat.all(), &findings(earlier)));
            return Ok(Outcome::Stored { entry, in_use: false });
        }
        let earlier = earlier.and_then(Entry::content);
        for copy in [false, true] {
            let (file, in_use) = match self.capture.root.open_database(path, copy)? {
                Database::Consistent { file, in_use } => (file, in_use),
                Database::Corrupt(reason) => return Ok(Outcome::Corrupt(reason)),
            };
            let extents = self.capture.writer.chunks(&*file, file.stat().size, Cut::ByPages, earlier)?;
            let meta = Meta::new(file.stat(), file.xattrs()?);
            if file.changed()?.is_none() {
                let node = Node::File(self.capture.writer.content(extents, earlier)?, Form::Database);
                let entry = Entry { meta, node, link: None };
                // Of a log in use, only its index tells whether the last write to it has become a commit.
                if !in_use || stat.journals[0].is_none() || stat.commit.is_some() {
                    let (cache, found) = (self.capture.stat_cache, findings(&entry));
                    cache.learn(stat.all(), &found, self.reading_began);
                    cache.learn(stat.telling(), &(&stat.commit, found), self.reading_began);
                }
                return Ok(Outcome::Stored { entry, in_use });
            }
        }
        Err(std::io::Error::other("the database would not hold still").into())
    }
}
