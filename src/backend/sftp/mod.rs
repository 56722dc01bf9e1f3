//! A store in a directory on an SFTP server, reached through the system's `ssh`.
//!
//! A file is written in `tmp/`, synced, given its name by a hard link (a rename would overwrite), and its
//! folder synced. A lost connection is made again by the next try.

mod files;
mod session;
mod ssh;
mod wire;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, TryLockError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;

use files::Files;
use session::Session;
use wire::{DENIED, FSYNC, HARD_LINK, NO_SUCH_FILE, OK, Reply, Request};

use super::address::Login;
use super::remote::{Page, Server};
use super::watch::{Failure, Line, OnInterrupt, Watch};
use super::{Access, Creation, Listed, UNFINISHED};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::MAX_DEPTH;
use crate::base::threads::lock;
use crate::os::System;

/// How many folders are listed side by side.
const FOLDERS_AT_ONCE: usize = 64;

pub(super) struct Sftp {
    login: Login,
    access: Access,
    root: String,
    system: System,
    /// The connection, or when and why the last try at one failed.
    connection: Mutex<Result<Arc<Files>, (Instant, Failure)>>,
    /// The folders that are known to be durable in their parents.
    folders: Mutex<HashSet<String>>,
}

impl Sftp {
    pub fn open(login: &Login, root: &str, access: &Access, line: &Arc<Line>, make: bool) -> Result<Self> {
        // The first login is not repeated: it may have asked for a password, and servers ban those who insist.
        let session = line.persist("connect to", "", OnInterrupt::Stop, |watch| {
            Session::start(login, access, watch).map_err(|failure| match failure {
                Failure::Lasting(error) => error.into(),
                failure => Error::new(ErrorKind::Io, failure.to_string())
                    .with_hint("check that `sftp` can log in there; without a terminal it must need no prompt")
                    .into(),
            })
        })?;
        let sftp = Self {
            login: login.clone(),
            access: access.clone(),
            root: root.to_owned(),
            system: line.system.clone(),
            connection: Mutex::new(Ok(Arc::new(Files::new(session)))),
            folders: Mutex::default(),
        };
        let action = if make { "make the store" } else { "open the store" };
        line.persist(action, "", OnInterrupt::Stop, |watch| find_dir(&*sftp.files(watch)?, root, make, watch))?;
        Ok(sftp)
    }

    /// One thread connects while the others wait, and they share its outcome.
    fn files(&self, watch: &Watch) -> Result<Arc<Files>, Failure> {
        let asked = Instant::now();
        let mut connection = loop {
            match self.connection.try_lock() {
                Ok(connection) => break connection,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            }
            watch.check_interrupt()?;
        };
        match &*connection {
            Ok(files) if files.session.is_open() => return Ok(files.clone()),
            Err((when, failure @ (Failure::Broken(_) | Failure::Stalled))) if *when > asked => {
                return Err(failure.clone());
            }
            _ => {}
        }
        let files = Session::start(&self.login, &self.access, watch).map(|session| Arc::new(Files::new(session)));
        *connection = files.clone().map_err(|failure| (Instant::now(), failure));
        files
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root.trim_end_matches('/'))
    }

    /// `folder` and those above it that may be missing or not yet durable, outermost first.
    fn unsettled<'a>(&self, folder: &'a str) -> Vec<&'a str> {
        let known = lock(&self.folders);
        let mut folders: Vec<_> = std::iter::successors(Some(folder), |folder| Some(parent(folder)))
            .take_while(|folder| !folder.is_empty() && !known.contains(*folder))
            .collect();
        folders.reverse();
        folders
    }

    /// Syncs `folder` and the way to it. `between` runs while they are being opened, to save a round trip.
    fn settle<T>(
        &self,
        files: &Files,
        folder: &str,
        watch: &Watch,
        between: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let above = self.unsettled(folder).into_iter().map(parent);
        let openings = files.open_dirs(above.chain([folder]).map(|folder| self.path(folder)));
        let outcome = between();
        let synced = files.sync_dirs(openings, watch);
        outcome.and_then(|value| synced.map(|()| value))
    }

    fn publish(&self, files: &Files, temporary: &str, name: &str, watch: &Watch) -> Result<Creation, Failure> {
        let (session, path) = (&files.session, self.path(name));
        files.forget(&path);
        self.settle(files, parent(name), watch, || {
            let link = session.wait(session.send(Request::Link(temporary, &path)), watch)?;
            if link.is(OK) {
                return Ok(Creation::New);
            }
            // The protocol has no code for a taken name, so only looking tells it from a full disk.
            match (session.wait(session.send(Request::Stat(&path)), watch)?, link.failure()) {
                (Reply::Attributes(found), _) if found.is_file() => Ok(Creation::Taken),
                (_, Failure::Lasting(error)) => {
                    Err(error.with_hint("check that the server's disk has room and allows hard links").into())
                }
                (_, failure) => Err(failure),
            }
        })
    }
}

fn parent(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Checks that `path` is a directory. With `make`, first makes it and its missing parents, durably.
fn find_dir(files: &Files, path: &str, make: bool, watch: &Watch) -> Result<(), Failure> {
    let session = &files.session;
    let above = path.rsplit_once('/').map(|(above, _)| if above.is_empty() { "/" } else { above });
    match (session.wait(session.send(Request::Stat(path)), watch)?, above) {
        (Reply::Attributes(found), _) if found.is_dir() => Ok(()),
        (Reply::Attributes(_), _) => Err(Error::new(ErrorKind::Io, "Not a directory").into()),
        (reply, Some(above)) if make && reply.is(NO_SUCH_FILE) && above != path => {
            require(session, FSYNC)?;
            find_dir(files, above, true, watch)?;
            let made = session.wait(session.send(Request::MakeDir(path)), watch)?.done();
            // Someone else may have made it meanwhile.
            made.or_else(|failure| find_dir(files, path, false, watch).map_err(|_| failure))?;
            files.sync_dirs(files.open_dirs([above.to_owned()]), watch)
        }
        (reply, _) => Err(reply.failure()),
    }
}

fn require(session: &Session, extension: &str) -> Result<()> {
    if session.supports(extension) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Unsupported, format!("the server lacks the SFTP extension {extension}"))
        .with_hint("a store can be written only where the server can sync and link files, as OpenSSH's can"))
}

impl Server for Sftp {
    fn read(&self, name: &str, range: Range<u64>, bytes: &mut Vec<u8>, watch: &Watch) -> Result<(), Failure> {
        self.files(watch)?.read(&self.path(name), range, bytes, watch)
    }

    fn create(&self, name: &str, bytes: &Bytes, watch: &Watch) -> Result<Creation, Failure> {
        let files = self.files(watch)?;
        let session = &files.session;
        require(session, FSYNC)?;
        require(session, HARD_LINK)?;
        let folders = self.unsettled(parent(name));
        // Most of these exist already. Where one really cannot be made, what needs it fails.
        let making: Vec<_> = ([UNFINISHED].iter().chain(&folders))
            .map(|folder| session.send(Request::MakeDir(&self.path(folder))))
            .collect();
        let temporary = self.path(&format!("{UNFINISHED}/{}", hex::encode(self.system.random_bytes::<16>())));
        let created =
            files.write(&temporary, bytes, watch).and_then(|()| self.publish(&files, &temporary, name, watch));
        // Nothing waits for this: gc sweeps up what a lost connection leaves.
        session.send(Request::Remove(&temporary));
        match created {
            Ok(_) => lock(&self.folders).extend(folders.into_iter().map(str::to_owned)),
            Err(Failure::Lasting(ref error)) if error.kind() == ErrorKind::NotFound => {
                // A folder that could not be made is the better explanation, such as on a read-only disk.
                for made in making {
                    let made = session.wait(made, watch)?;
                    if made.is(DENIED) {
                        return Err(made.failure());
                    }
                }
            }
            Err(_) => {}
        }
        created
    }

    fn list(&self, folder: &str, from: &str, _: Option<&str>, watch: &Watch) -> Result<Page, Failure> {
        let files = self.files(watch)?;
        let (mut listed, mut left) = (Vec::new(), vec![folder.to_owned()]);
        while !left.is_empty() {
            let folders = left.split_off(left.len().saturating_sub(FOLDERS_AT_ONCE));
            files.list(folders.iter().map(|folder| self.path(folder)), watch, |index, name, found| {
                let name = format!("{}/{name}", folders[index]);
                if found.is_file() {
                    let modified = found.mtime.and_then(|seconds| Timestamp::from_second(seconds.into()).ok());
                    let (size, modified) = (found.size.unwrap_or(0), modified.unwrap_or(Timestamp::MAX));
                    listed.push(Listed { name, size, modified });
                // Every name beneath a folder sorts before its name followed by `0`, the byte after `/`.
                } else if found.is_dir() && format!("{name}0").as_str() > from && name.split('/').count() < MAX_DEPTH {
                    left.push(name);
                }
            })?;
        }
        Ok((listed, None))
    }

    fn delete(&self, name: &str, watch: &Watch) -> Result<(), Failure> {
        let (files, path) = (self.files(watch)?, self.path(name));
        files.forget(&path);
        match files.session.wait(files.session.send(Request::Remove(&path)), watch)? {
            reply if reply.is(NO_SUCH_FILE) => Ok(()),
            reply => reply.done(),
        }
    }

    fn sync(&self, folder: &str, watch: &Watch) -> Result<(), Failure> {
        let files = self.files(watch)?;
        require(&files.session, FSYNC)?;
        self.settle(&files, folder, watch, || Ok(()))
    }
}
