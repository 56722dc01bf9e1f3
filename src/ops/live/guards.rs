//! Guards: conditions under which a verb must not run. They come from this machine's files, never from a store.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::root::LiveRoot;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::path::RelPath;
use crate::base::text::{escape, escape_path};
use crate::config::real_path;
use crate::manifest::{Guard, GuardTest, MAX_TEXT, Verb, json_key};
use crate::os::{self, Program};
use crate::root::{HeldLock, LocalRoot, LockOutcome, LockRequest, Root, Scratch, UsualRoot};

/// One verb's guards. The locks among them are held until this is dropped.
pub(crate) struct Guards<'a> {
    live: &'a LiveRoot<'a>,
    verb: Verb,
    /// By the guard's place in the source's list.
    held: BTreeMap<usize, HeldLock>,
    /// The lock files in the root that exist only because we hold them.
    pub made: Vec<RelPath>,
}

/// The file that a guard looks at.
enum Place {
    Host(PathBuf),
    Root(RelPath),
}

/// Checks those of each root.
pub(crate) fn check_all(guards: &mut [Guards<'_>]) -> Result<()> {
    guards.iter_mut().try_for_each(Guards::check)
}

impl<'a> Guards<'a> {
    pub fn new(live: &'a LiveRoot<'a>, verb: Verb) -> Self {
        Self { live, verb, held: BTreeMap::new(), made: Vec::new() }
    }

    /// Call it before the work, and again before the commit.
    pub fn check(&mut self) -> Result<()> {
        let live = self.live;
        for (number, guard) in live.source.guards.iter().enumerate() {
            if !guard.on.contains(&self.verb) {
                continue;
            }
            let reason = match self.reason_to_block(number, guard) {
                Ok(None) => continue,
                Ok(Some(reason)) => reason,
                // A guard that cannot be evaluated blocks, unless the root or the run as a whole has failed.
                Err(error) => {
                    live.root().check()?;
                    error.to_string()
                }
            };
            return Err(self.blocked(guard, &reason));
        }
        Ok(())
    }

    fn blocked(&self, guard: &Guard, reason: &str) -> Error {
        let verb = if self.verb == Verb::Create { "snapshot" } else { "restore" };
        let message = format!("a guard blocks the {verb} of {}: {reason}", self.live.source.name);
        let error = Error::new(ErrorKind::Guard, message);
        match &guard.message {
            Some(message) => error.with_hint(escape(message)),
            None => error,
        }
    }

    fn reason_to_block(&mut self, number: usize, guard: &Guard) -> Result<Option<String>> {
        match &guard.test {
            GuardTest::Key { file, key, equals } => self.test_key(&self.place(file)?, key, equals),
            GuardTest::Exists(path) => self.test_exists(&self.place(path)?),
            GuardTest::Locked(_) if self.held.contains_key(&number) => Ok(None),
            GuardTest::Locked(path) => {
                let place = self.place(path)?;
                match self.try_lock(&place)? {
                    LockOutcome::Taken(_, holder) => {
                        Ok(Some(format!("{} is locked by {holder}", escape_path(&self.full_path(&place)))))
                    }
                    LockOutcome::Held(held) => {
                        self.held.insert(number, held);
                        Ok(None)
                    }
                    LockOutcome::NotNeeded => Ok(None),
                }
            }
            GuardTest::Running(programs) => {
                let usual_root = UsualRoot::of(&self.live.source.manifest);
                match self.live.root().lock(&LockRequest::Unused { programs: programs.clone(), usual_root })? {
                    LockOutcome::Taken(_, user) => Ok(Some(format!("{user} is running"))),
                    LockOutcome::Held(_) | LockOutcome::NotNeeded => Ok(None),
                }
            }
            GuardTest::Command { argv, timeout } => {
                Program::new(argv).run(*timeout, &self.live.context.system)?;
                Ok(None)
            }
        }
    }

    fn test_key(&self, place: &Place, key: &str, equals: &serde_json::Value) -> Result<Option<String>> {
        let bytes = match place {
            Place::Host(path) => self.live.context.system.disk.read(path, MAX_TEXT).optional().at("read", path)?,
            Place::Root(path) => self.live.root().read_setting(path, MAX_TEXT)?,
        };
        let path = self.full_path(place);
        if let Some(bytes) = bytes
            && json_key(&bytes, key, &path)?.as_ref() == Some(equals)
        {
            return Ok(Some(format!("{} has {} = {equals}", escape_path(&path), escape(key))));
        }
        Ok(None)
    }

    fn test_exists(&self, place: &Place) -> Result<Option<String>> {
        let exists = match place {
            Place::Host(path) => os::unless_gone(path.symlink_metadata()).at("read", path)?.is_some(),
            Place::Root(path) => self.live.root().stat(path)?.is_some(),
        };
        Ok(if exists { Some(format!("{} exists", escape_path(&self.full_path(place)))) } else { None })
    }

    /// A lock file that is missing is made, so that the agent cannot start meanwhile. But a snapshot makes nothing in
    /// its source; it looks for the file again before it commits.
    fn try_lock(&mut self, place: &Place) -> Result<LockOutcome> {
        let root = self.live.root();
        let may_change_root = self.verb != Verb::Create;
        match place {
            Place::Host(path) => {
                let path = real_path(path);
                let make = may_change_root || !path.starts_with(real_path(root.path()));
                let system = &self.live.context.system;
                let parent = LocalRoot::new(path.parent().unwrap_or(&path), system, Scratch::default());
                parent.lock(&LockRequest::Flock { path: RelPath::typed(&path, path.parent())?, make })
            }
            Place::Root(path) => {
                if may_change_root && root.stat(path)?.is_none() {
                    self.made.push(path.clone());
                }
                root.lock(&LockRequest::Flock { path: path.clone(), make: may_change_root })
            }
        }
    }

    fn place(&self, path: &str) -> Result<Place> {
        if path.starts_with("~/") || path.starts_with('/') {
            return Ok(Place::Host(self.live.context.places.resolve(path)));
        }
        RelPath::typed(Path::new(path), None).map(Place::Root)
    }

    fn full_path(&self, place: &Place) -> PathBuf {
        match place {
            Place::Host(path) => path.clone(),
            Place::Root(path) => self.live.root().path().join(path.to_path()),
        }
    }
}
