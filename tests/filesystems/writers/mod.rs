//! The programs that change a source while it is saved. Each has a directory and a ledger of its own.

mod databases;
mod editor;
mod mover;

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use crate::ledger::{Bytes, Id, Ledger, Place, Version};
use crate::random::Random;
use databases::{Busy, Journal, ShortLived};
use editor::Editor;
use mover::Mover;

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub trait Writer: Send {
    fn area(&mut self) -> &mut Area;

    /// One change, which is in the ledger when this returns.
    fn step(&mut self) -> Outcome;

    /// Changes that `stat` may not show. No reader could tell that it had seen half of one, so they
    /// are only made between creates.
    fn edit_unseen(&mut self) -> Outcome {
        Ok(())
    }
}

/// One writer of each kind, in directories of `root` whose names start with `side`.
pub fn start(root: &Path, side: &str, with_links: bool, random: &mut Random) -> Outcome<Vec<Box<dyn Writer>>> {
    let mut area = |name: &str| Area::new(root, &format!("{side}-{name}"), random.number());
    Ok(vec![
        Box::new(Mover::new(area("moves")?, with_links)?),
        Box::new(Editor::new(area("edits")?)?),
        Box::new(Busy::new(area("rollback")?, Journal::Rollback)?),
        Box::new(Busy::new(area("wal")?, Journal::Wal)?),
        Box::new(ShortLived::new(area("short-lived")?)),
    ])
}

/// A writer's directory. Each method makes a change on the disk and enters it in the ledger.
pub struct Area {
    root: PathBuf,
    pub ledger: Ledger,
    pub random: Random,
}

impl Area {
    fn new(root: &Path, name: &str, seed: u64) -> Outcome<Self> {
        fs::create_dir(root.join(name))?;
        Ok(Self { root: root.to_owned(), ledger: Ledger::new(name), random: Random::new(seed) })
    }

    fn path(&self, id: Id) -> PathBuf {
        self.root.join(self.ledger.path(id))
    }

    fn path_of(&self, place: &Place) -> PathBuf {
        self.root.join(self.ledger.path_of(place))
    }

    fn make_directory(&mut self, place: Place) -> Outcome<Id> {
        fs::create_dir(self.path_of(&place))?;
        Ok(self.ledger.add(place, Version::Directory))
    }

    fn make_file(&mut self, place: Place, length: usize) -> Outcome<Id> {
        let bytes = Bytes::new(self.random.number(), length);
        fs::write(self.path_of(&place), bytes.to_vec())?;
        let id = self.ledger.add(place, Version::Growing(bytes));
        self.ledger.changed(id, Version::File(bytes));
        Ok(id)
    }

    fn make_link(&mut self, place: Place) -> Outcome<Id> {
        let target = format!("nowhere-{:x}", self.random.number());
        std::os::unix::fs::symlink(&target, self.path_of(&place))?;
        Ok(self.ledger.add(place, Version::Link(target)))
    }

    fn rename(&mut self, id: Id, place: Place) -> Outcome {
        fs::rename(self.path(id), self.path_of(&place))?;
        self.ledger.moved(id, place);
        Ok(())
    }

    /// Renames `new` over `old`. That name is never absent, so it counts as one thing with a new version.
    fn replace(&mut self, old: Id, new: Id) -> Outcome {
        fs::rename(self.path(new), self.path(old))?;
        self.ledger.changed(old, self.ledger.version(new));
        self.ledger.removed(new);
        Ok(())
    }

    fn remove(&mut self, id: Id) -> Outcome {
        match self.ledger.version(id) {
            Version::Directory => fs::remove_dir(self.path(id))?,
            _ => fs::remove_file(self.path(id))?,
        }
        self.ledger.removed(id);
        Ok(())
    }
}
