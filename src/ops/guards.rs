//! Guards: conditions under which a verb must not run. They come from this machine's files, never from a store.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::path::RelPath;
use crate::base::text::{escape, escape_path};
use crate::config::{Machine, Source};
use crate::manifest::{Guard, GuardTest, MAX_TEXT, Verb, json_key};
use crate::os::command;
use crate::root::{HeldLock, LocalRoot, LockOutcome, LockRequest, Root, Scratch};

/// One verb's guards. The locks among them are held until this is dropped.
pub(crate) struct Guards<'a> {
    machine: &'a Machine,
    source: &'a Source,
    root: &'a dyn Root,
    verb: Verb,
    held: BTreeMap<usize, HeldLock>,
    /// The lock files in the root that exist only because we hold them.
    pub made: Vec<RelPath>,
}

enum Place {
    Host(PathBuf),
    Root(RelPath),
}

impl<'a> Guards<'a> {
    pub fn new(machine: &'a Machine, source: &'a Source, root: &'a dyn Root, verb: Verb) -> Self {
        Self { machine, source, root, verb, held: BTreeMap::new(), made: Vec::new() }
    }

    /// Call it before the work, and again before the commit.
    pub fn check(&mut self) -> Result<()> {
        let (source, verb) = (self.source, self.verb);
        for (number, guard) in source.guards.iter().enumerate().filter(|(_, guard)| guard.on.contains(&verb)) {
            // A guard that cannot be evaluated blocks, unless the root or the run as a whole has failed.
            let blocked =
                self.blocks(number, guard).or_else(|error| self.root.check().map(|()| Some(error.to_string())))?;
            if let Some(reason) = blocked {
                let verb = if verb == Verb::Create { "snapshot" } else { "restore" };
                let error =
                    Error::new(ErrorKind::Guard, format!("a guard blocks the {verb} of {}: {reason}", source.name));
                return Err(guard.message.iter().fold(error, |error, message| error.with_hint(escape(message))));
            }
        }
        Ok(())
    }

    fn place(&self, path: &str) -> Result<Place> {
        if path.starts_with("~/") || path.starts_with('/') {
            return Ok(Place::Host(self.machine.places.resolve(path)));
        }
        RelPath::typed(Path::new(path), None).map(Place::Root)
    }

    fn shown(&self, place: &Place) -> PathBuf {
        match place {
            Place::Host(path) => path.clone(),
            Place::Root(path) => self.root.path().join(path.to_path()),
        }
    }

    fn blocks(&mut self, number: usize, guard: &Guard) -> Result<Option<String>> {
        let system = &self.machine.system;
        match &guard.test {
            GuardTest::Key { file, key, equals } => {
                let place = self.place(file)?;
                let bytes = match &place {
                    Place::Host(path) => system.disk.read(path, MAX_TEXT).optional().at("read", path)?,
                    Place::Root(path) => self.root.read_setting(path, MAX_TEXT)?,
                };
                let shown = self.shown(&place);
                let value = bytes.map(|bytes| json_key(&bytes, key, &shown)).transpose()?.flatten();
                Ok((value.as_ref() == Some(equals))
                    .then(|| format!("{} has {} = {equals}", escape_path(&shown), escape(key))))
            }
            GuardTest::Exists(path) => {
                let place = self.place(path)?;
                let exists = match &place {
                    Place::Host(path) => crate::os::unless_gone(path.symlink_metadata()).at("read", path)?.is_some(),
                    Place::Root(path) => self.root.stat(path)?.is_some(),
                };
                Ok(exists.then(|| format!("{} exists", escape_path(&self.shown(&place)))))
            }
            GuardTest::Locked(_) if self.held.contains_key(&number) => Ok(None),
            GuardTest::Locked(path) => {
                let place = self.place(path)?;
                // A snapshot makes nothing in its source. It looks for the file again before it commits.
                let is_in_root = match &place {
                    Place::Host(path) => {
                        crate::config::real_path(path).starts_with(crate::config::real_path(self.root.path()))
                    }
                    Place::Root(_) => true,
                };
                let make = self.verb != Verb::Create || !is_in_root;
                let holding = match &place {
                    Place::Host(path) => {
                        let path = crate::config::real_path(path);
                        let parent = LocalRoot::new(path.parent().unwrap_or(&path), system, Scratch::default());
                        parent.lock(&LockRequest::Flock { path: RelPath::typed(&path, path.parent())?, make })?
                    }
                    Place::Root(path) => {
                        if make && self.root.stat(path)?.is_none() {
                            self.made.push(path.clone());
                        }
                        self.root.lock(&LockRequest::Flock { path: path.clone(), make })?
                    }
                };
                match holding {
                    LockOutcome::Taken(_, holder) => {
                        return Ok(Some(format!("{} is locked by {holder}", escape_path(&self.shown(&place)))));
                    }
                    LockOutcome::Held(held) => drop(self.held.insert(number, held)),
                    LockOutcome::NotNeeded => {}
                }
                Ok(None)
            }
            GuardTest::Command { argv, timeout } => command::run(argv, &[], *timeout, system).map(|()| None),
        }
    }
}
