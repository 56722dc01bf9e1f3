//! A database and its journals change together or not at all, since SQLite applies a journal to whatever has the name.

use super::permission::Permission;
use super::planner::Planner;
use crate::base::error::{At, Result};
use crate::base::path::RelPath;
use crate::format::snapshot::{Entry, Node};
use crate::manifest::LeftOut;
use crate::restore::plan::{Action, Item};
use crate::root::{JOURNAL_MAGIC_SIZE, JOURNAL_SUFFIXES, SQLITE_MAGIC, database_of, starts_like_a_journal};
use crate::snapshot::{ContentReader, Trees};

impl Planner<'_> {
    /// Deals with the journals that would change without their databases. A database that is as the snapshot has it is
    /// written again with them, so that an undo has both. Any other stays, and keeps its journals as they are.
    pub fn keep_journals_with_their_databases(&mut self) -> Result<()> {
        for (journal, database) in self.journals_that_change_alone()? {
            if let Some((live, wanted)) = self.entries_if_the_same(&database)? {
                self.push(&database, Action::Change, Some(&live), Some(&wanted));
            } else {
                self.withhold(&journal);
            }
        }
        Ok(())
    }

    fn withhold(&mut self, journal: &Item) {
        let path = &journal.path;
        // The snapshot may have a directory of that name.
        let dropped: Vec<RelPath> = self.items_within(path).map(|item| item.path.clone()).collect();
        for path in &dropped {
            self.items.remove(path);
        }
        let list = if journal.wanted().is_some() { &mut self.plan.gaps } else { &mut self.plan.left_as_it_is };
        list.push(LeftOut::new(path.clone(), "a journal changes only together with its database"));
        self.mark_left_alone(path);
    }

    /// Each with the path of its database, which is in the root.
    fn journals_that_change_alone(&self) -> Result<Vec<(Item, RelPath)>> {
        let mut journals = Vec::new();
        for item in self.items.values().filter(|item| !item.action.keeps_the_file()) {
            if let Some(database) = database_of(&item.path)
                && self.items.get(&database).is_none_or(|item| item.action.keeps_the_file())
                && self.is_live_file(&database)?
                && (self.writes_a_journal(item, &database)? || self.displaces_a_journal(item, &database)?)
            {
                journals.push((item.clone(), database));
            }
        }
        Ok(journals)
    }

    fn writes_a_journal(&self, item: &Item, database: &RelPath) -> Result<bool> {
        let Some(Entry { node: Node::File(content, _), .. }) = item.wanted() else { return Ok(false) };
        let reader = ContentReader::new(Trees::new(self.restore.trees.reader().clone()), content);
        let mut start = [0; JOURNAL_MAGIC_SIZE];
        let length = reader.read_at(0, &mut start)?;
        self.is_a_journal(&start[..length], database)
    }

    /// This asks the disk, because the item has no live entry for a journal that was read as part of its database.
    fn displaces_a_journal(&self, item: &Item, database: &RelPath) -> Result<bool> {
        if !self.is_live_file(&item.path)? {
            return Ok(false);
        }
        self.is_a_journal(&self.live_start(&item.path, JOURNAL_MAGIC_SIZE)?, database)
    }

    /// An ordinary file can have the name of a journal too. A blank one counts only beside what is plainly a database.
    fn is_a_journal(&self, start: &[u8], database: &RelPath) -> Result<bool> {
        if start.iter().all(|byte| *byte == 0) {
            return Ok(self.live_start(database, SQLITE_MAGIC.len())? == SQLITE_MAGIC);
        }
        Ok(starts_like_a_journal(start))
    }

    fn is_live_file(&self, path: &RelPath) -> Result<bool> {
        Ok(self.restore.root.stat(path)?.is_some_and(|stat| stat.is_file()))
    }

    fn live_start(&self, path: &RelPath, length: usize) -> Result<Vec<u8>> {
        let root = self.restore.root;
        let mut start = Vec::new();
        let read = root.open_one(path).and_then(|file| file.read_into(0..length as u64, &mut start));
        read.at("read", root.path().join(path.to_path()))?;
        Ok(start)
    }

    /// The live entry and the snapshot's, if the restore may change the file and has no need to.
    fn entries_if_the_same(&self, path: &RelPath) -> Result<Option<(Entry, Entry)>> {
        let trees = self.restore.trees;
        let Some(live) = self.live.filter(|_| self.permission(path, false) == Permission::Granted) else {
            return Ok(None);
        };
        let entries = trees.find(&live.root, path)?.zip(trees.find(self.restore.wanted_root(), path)?);
        Ok(entries.filter(|(live, wanted)| live.content().is_some() && live.holds_the_same(wanted)))
    }

    /// An old journal would corrupt the database that replaces its own. So the journals of every database that
    /// changes are marked for removal, unless the snapshot has them or the plan already deals with them.
    pub fn find_stale_journals(&mut self) -> Result<()> {
        let restore = self.restore;
        for database in self.items.values().filter(|item| item.involves_a_database()) {
            for suffix in JOURNAL_SUFFIXES {
                let path = database.path.with_suffix(suffix)?;
                if !self.items.contains_key(&path) && restore.trees.find(restore.wanted_root(), &path)?.is_none() {
                    self.plan.stale_journals.insert(path);
                }
            }
        }
        Ok(())
    }
}
