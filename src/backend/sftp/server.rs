//! The requests to a store on an SFTP server. A lost connection is made again by the next attempt.
//!
//! A file is written in `tmp/`, synced, given its name by a hard link, and its folder synced. Only a store's
//! single writer renames it instead, since a rename may overwrite.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use jiff::Timestamp;

use super::files::SftpFiles;
use super::session::{PendingReply, Session};
use super::wire::{DENIED, FSYNC, FileAttributes, HARD_LINK, NO_SUCH_FILE, OK, Reply, SftpRequest, UNSUPPORTED};
use crate::backend::access::Access;
use crate::backend::address::Login;
use crate::backend::attempt::{Attempt, AttemptError};
use crate::backend::deadline::{Deadline, OnInterrupt};
use crate::backend::interface::{Creation, StoredFile};
use crate::backend::names::{may_hold_names_from, parent};
use crate::backend::remote::{ListingPage, StoreServer};
use crate::backend::retry::Retrier;
use crate::backend::unfinished::{UNFINISHED, upload_name};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::MAX_DEPTH;
use crate::base::threads::lock;
use crate::os::System;

/// How many folders are listed side by side. Each takes one of the server's open files.
const FOLDERS_AT_ONCE: usize = 64;

/// How soon a thread looks again whether another has let go of the connection, which it mostly holds very briefly.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(1);

pub(in crate::backend) struct SftpServer {
    login: Login,
    access: Access,
    root: String,
    system: System,
    can_sync: bool,
    connection: Mutex<LastLogin>,
    /// The folders that are known to be durable in their parents.
    durable_folders: Mutex<HashSet<String>>,
}

/// How the latest attempt to connect ended.
enum LastLogin {
    /// The session may have ended since.
    Succeeded(Arc<SftpFiles>),
    Failed {
        at: Instant,
        failure: AttemptError,
    },
}

impl SftpServer {
    pub fn open(login: &Login, root: &str, access: &Access, retrier: &Retrier, make_directory: bool) -> Result<Self> {
        let session =
            retrier.retry("connect to", "", OnInterrupt::Stop, |deadline| first_login(login, access, deadline))?;
        let server = Self {
            login: login.clone(),
            access: access.clone(),
            root: root.to_owned(),
            system: retrier.system().clone(),
            can_sync: session.supports(FSYNC),
            connection: Mutex::new(LastLogin::Succeeded(Arc::new(SftpFiles::new(session)))),
            durable_folders: Mutex::default(),
        };
        let action = if make_directory { "make the store" } else { "open the store" };
        retrier.retry(action, "", OnInterrupt::Stop, |deadline| {
            find_dir(&*server.connected(deadline)?, root, make_directory, deadline)
        })?;
        Ok(server)
    }

    /// The connection, made again if it was lost. One thread connects while the others wait, and they share
    /// its outcome.
    fn connected(&self, deadline: &Deadline) -> Attempt<Arc<SftpFiles>> {
        let asked_at = Instant::now();
        let mut connection = self.lock_connection(deadline)?;
        match &*connection {
            LastLogin::Succeeded(files) if files.session.is_open() => return Ok(files.clone()),
            // Another thread failed to connect while this one waited for the lock.
            LastLogin::Failed { at, failure } if *at > asked_at && failure.is_unanswered() => {
                return Err(failure.clone());
            }
            _ => {}
        }
        match Session::start(&self.login, &self.access, deadline) {
            Ok(session) => {
                let files = Arc::new(SftpFiles::new(session));
                *connection = LastLogin::Succeeded(files.clone());
                Ok(files)
            }
            Err(failure) => {
                *connection = LastLogin::Failed { at: Instant::now(), failure: failure.clone() };
                Err(failure)
            }
        }
    }

    /// The holder may be logging in, which can take long, so an interrupt must be able to end this wait.
    fn lock_connection(&self, deadline: &Deadline) -> Result<MutexGuard<'_, LastLogin>> {
        loop {
            match self.connection.try_lock() {
                Ok(connection) => return Ok(connection),
                Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_POLL_INTERVAL),
            }
            deadline.check_interrupt()?;
        }
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root.trim_end_matches('/'))
    }

    /// Those of `folder` and its ancestors that may be missing or not yet durable, outermost first.
    fn unsynced_folders<'a>(&self, mut folder: &'a str) -> Vec<&'a str> {
        let durable = lock(&self.durable_folders);
        let mut folders = Vec::new();
        while !folder.is_empty() && !durable.contains(folder) {
            folders.push(folder);
            folder = parent(folder);
        }
        folders.reverse();
        folders
    }

    /// Starts opening the directories that must be synced for the names in `folder` to be durable: the
    /// folder itself, and the parent of each folder on the way that may not be durable yet.
    fn open_for_sync(&self, files: &SftpFiles, folder: &str) -> Vec<PendingReply> {
        let parents = self.unsynced_folders(folder).into_iter().map(parent);
        files.open_dirs(parents.chain([folder]).map(|folder| self.path(folder)))
    }

    fn write(&self, name: &str, bytes: &Bytes, naming: Naming, deadline: &Deadline) -> Attempt<Creation> {
        let files = self.connected(deadline)?;
        let session = &files.session;
        if naming == Naming::Link && !session.supports(HARD_LINK) {
            return Err(
                Error::new(ErrorKind::Unsupported, format!("the server lacks the extension {HARD_LINK}")).into()
            );
        }

        // Most of these folders exist already, so the answers are not awaited. If one really cannot be made,
        // the write or the link fails.
        let folders = self.unsynced_folders(parent(name));
        let mut making_folders = vec![session.send(SftpRequest::MakeDir(&self.path(UNFINISHED)))];
        for folder in &folders {
            making_folders.push(session.send(SftpRequest::MakeDir(&self.path(folder))));
        }

        let temporary = self.path(&upload_name(&self.system));
        let written = files.write(&temporary, bytes, deadline);
        let was_written = written.is_ok();
        let created = match written {
            Ok(()) => self.publish(&files, &temporary, name, naming, deadline),
            Err(failure) => Err(failure),
        };
        // Nothing waits for this: gc sweeps up what a lost connection leaves.
        session.send(SftpRequest::Remove(&temporary));

        match &created {
            Ok(_) => lock(&self.durable_folders).extend(folders.into_iter().map(str::to_owned)),
            // "Not found" would mislead if the real cause is that we may not make a folder.
            Err(AttemptError::Permanent(error)) if error.kind() == ErrorKind::NotFound => {
                for pending in making_folders {
                    let reply = session.wait(pending, deadline)?;
                    if reply.is(DENIED) {
                        return Err(reply.into_error());
                    }
                }
                // A gc without a grace period has deleted the upload, taking its writer for dead.
                if was_written {
                    return Err(Error::overtaken().into());
                }
            }
            Err(_) => {}
        }
        created
    }

    /// Gives the file at the path `temporary` the name `name`, durably.
    fn publish(
        &self,
        files: &SftpFiles,
        temporary: &str,
        name: &str,
        naming: Naming,
        deadline: &Deadline,
    ) -> Attempt<Creation> {
        let path = self.path(name);
        files.forget(&path);
        // The directories are opened while the link is made, which saves a round trip.
        let openings = self.open_for_sync(files, parent(name));
        let linked = give_name(&files.session, temporary, &path, naming, deadline);
        // This also closes the directories, so it runs even if the link failed.
        let synced = files.sync_dirs(openings, deadline);
        let created = linked?;
        synced?;
        Ok(created)
    }
}

/// The first login is not retried: it may have asked for a password, and servers ban clients that keep failing.
fn first_login(login: &Login, access: &Access, deadline: &Deadline) -> Attempt<Session> {
    Session::start(login, access, deadline).map_err(|failure| match failure {
        AttemptError::Permanent(_) => failure,
        _ => AttemptError::Permanent(
            Error::new(ErrorKind::Io, failure.to_string())
                .with_hint("check that `sftp` can log in there; without a terminal it must need no prompt"),
        ),
    })
}

/// How a file gets its name.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Link,
    /// Servers differ on whether it replaces a file, and one that refuses may look and rename in two steps.
    Rename,
}

fn give_name(session: &Session, existing: &str, new: &str, naming: Naming, deadline: &Deadline) -> Attempt<Creation> {
    let request = match naming {
        Naming::Link => SftpRequest::Link { existing, new },
        Naming::Rename => SftpRequest::Rename { existing, new },
    };
    let reply = session.request(request, deadline)?;
    if reply.is(OK) {
        return Ok(Creation::New);
    }
    // The protocol has no code for a taken name, so only looking tells it from a full disk.
    if let Reply::Attributes(found) = session.request(SftpRequest::Stat(new), deadline)?
        && found.is_file()
    {
        return Ok(Creation::Taken);
    }
    // Beside a file that has just been written, as a probe is, a link can fail for no other reason.
    let has_no_links = reply.is(UNSUPPORTED) || parent(new) == parent(existing);
    match reply.into_error() {
        AttemptError::Permanent(error) if naming == Naming::Link && error.kind() != ErrorKind::NotFound => {
            let error = error.within("no hard link can be made");
            if has_no_links {
                return Err(error.with_kind(ErrorKind::Unsupported).into());
            }
            Err(error.with_hint("check that the server's disk has room and allows hard links").into())
        }
        failure => Err(failure),
    }
}

/// Checks that `path` is a directory. With `make`, first makes it and its missing ancestors, durably.
fn find_dir(files: &SftpFiles, path: &str, make: bool, deadline: &Deadline) -> Attempt<()> {
    let session = &files.session;
    let reply = session.request(SftpRequest::Stat(path), deadline)?;
    if let Reply::Attributes(found) = &reply {
        return if found.is_dir() { Ok(()) } else { Err(Error::new(ErrorKind::Io, "Not a directory").into()) };
    }
    let parent = match parent_directory(path) {
        Some(parent) if make && reply.is(NO_SUCH_FILE) => parent,
        _ => return Err(reply.into_error()),
    };
    find_dir(files, parent, true, deadline)?;
    if let Err(failure) = session.request(SftpRequest::MakeDir(path), deadline)?.expect_ok() {
        // Someone else may have made it meanwhile.
        if find_dir(files, path, false, deadline).is_err() {
            return Err(failure);
        }
    }
    files.sync_dirs(files.open_dirs([parent.to_owned()]), deadline)
}

/// The parent of a path on the server. Neither `/` nor the home directory, `.`, has one.
fn parent_directory(path: &str) -> Option<&str> {
    match path.rsplit_once('/')? {
        ("", "") => None,
        ("", _) => Some("/"),
        (parent, _) => Some(parent),
    }
}

fn listed(name: String, attributes: &FileAttributes) -> StoredFile {
    let modified = attributes.mtime.and_then(|seconds| Timestamp::from_second(seconds.into()).ok());
    StoredFile { name, size: attributes.size.unwrap_or(0), modified: modified.unwrap_or(Timestamp::MAX) }
}

impl StoreServer for SftpServer {
    fn read(&self, name: &str, range: Range<u64>, bytes: &mut Vec<u8>, deadline: &Deadline) -> Attempt<()> {
        self.connected(deadline)?.read(&self.path(name), range, bytes, deadline)
    }

    fn create(&self, name: &str, bytes: &Bytes, deadline: &Deadline) -> Attempt<Creation> {
        self.write(name, bytes, Naming::Link, deadline)
    }

    fn put(&self, name: &str, bytes: &Bytes, deadline: &Deadline) -> Attempt<Creation> {
        self.write(name, bytes, Naming::Rename, deadline)
    }

    fn can_sync(&self) -> bool {
        self.can_sync
    }

    /// The whole listing is one page.
    fn list(&self, folder: &str, from: &str, _: Option<&str>, deadline: &Deadline) -> Attempt<ListingPage> {
        let files = self.connected(deadline)?;
        let mut found = Vec::new();
        let mut unlisted = vec![folder.to_owned()];
        while !unlisted.is_empty() {
            let folders = unlisted.split_off(unlisted.len().saturating_sub(FOLDERS_AT_ONCE));
            files.list(folders.iter().map(|folder| self.path(folder)), deadline, |index, name, attributes| {
                let name = format!("{}/{name}", folders[index]);
                if attributes.is_file() {
                    found.push(listed(name, attributes));
                } else if attributes.is_dir() && may_hold_names_from(&name, from) && !is_too_deep(&name) {
                    unlisted.push(name);
                }
            })?;
        }
        Ok(ListingPage { files: found, next_token: None })
    }

    fn delete(&self, name: &str, deadline: &Deadline) -> Attempt<()> {
        let files = self.connected(deadline)?;
        let path = self.path(name);
        files.forget(&path);
        let reply = files.session.request(SftpRequest::Remove(&path), deadline)?;
        if reply.is(NO_SUCH_FILE) { Ok(()) } else { reply.expect_ok() }
    }

    fn sync(&self, folder: &str, deadline: &Deadline) -> Attempt<()> {
        let files = self.connected(deadline)?;
        files.sync_dirs(self.open_for_sync(&files, folder), deadline)
    }
}

/// A server could show folders within folders without end.
fn is_too_deep(folder: &str) -> bool {
    folder.split('/').count() >= MAX_DEPTH
}
