//! A watcher's life: taking its address, answering checkpoints, and ending when it is no longer needed.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use tracing::debug;

use super::address::{LOCKED_BYTES, WatcherAddress};
use super::messages::Question;
use super::tracker::Tracker;
use crate::format::codec;
use crate::os::{self, CancelToken, File, FileId, Listener, Lock};

/// How often it looks whether it should end, and which files have been closed.
const TICK: Duration = Duration::from_millis(200);

/// Editors and build tools need watches too, so all watchers together take one part in this many of the user's.
const PARTS_OF_WATCH_LIMIT: u64 = 2;

pub(crate) struct WatcherServer {
    address: WatcherAddress,
    lock: File,
    listener: Listener,
    socket: FileId,
    tracker: Tracker,
}

impl WatcherServer {
    /// `None` if the project has a watcher already.
    pub fn start(address: &WatcherAddress, root: &Path) -> io::Result<Option<Self>> {
        let folder = address.disk.make_private_dirs(&address.folder)?;
        let lock = folder.open_or_create(address.lock_name())?;
        if !lock.try_lock_bytes(Lock::Exclusive, LOCKED_BYTES)? {
            return Ok(None);
        }
        lock.set_len(0)?;
        let tracker = Tracker::new(&address.disk, root)?;
        let listener = Listener::new(&folder, &address.socket_name())?;
        let socket = folder.stat(address.socket_name())?.identity();
        Ok(Some(Self { address: address.clone(), lock, listener, socket, tracker }))
    }

    /// Answers until it is cancelled, its socket is deleted, or nobody has asked for `longest_idle`.
    pub fn run(mut self, longest_idle: Duration, cancel: &CancelToken) -> io::Result<()> {
        let mut last_question = Instant::now();
        let mut last_tick = Instant::now();
        let mut is_probing = false;
        while !cancel.is_cancelled() && last_question.elapsed() < longest_idle {
            self.tracker.wait(&self.listener, if is_probing { Duration::ZERO } else { TICK });
            self.tracker.take_events();
            if self.answer_one()? {
                last_question = Instant::now();
            }
            if last_tick.elapsed() >= TICK {
                if !self.has_its_socket() {
                    return Ok(());
                }
                is_probing |= self.tracker.has_many_opened_files();
                last_tick = Instant::now();
            }
            if is_probing {
                is_probing = self.tracker.probe_opened_files();
            }
        }
        if self.has_its_socket() {
            self.address.open_folder()?.remove(self.address.socket_name())?;
        }
        Ok(())
    }

    fn has_its_socket(&self) -> bool {
        let stat = self.address.open_folder().and_then(|folder| folder.stat(self.address.socket_name()));
        stat.is_ok_and(|stat| stat.identity() == self.socket)
    }

    /// Returns whether a question came. It fails if none can be taken.
    fn answer_one(&mut self) -> io::Result<bool> {
        let mut walked = None;
        let answered = self.listener.answer_one(|question| match codec::decode(question, "a question") {
            Ok(Question::WhatIsUnchanged(conditions)) => codec::encode(&self.tracker.answer(conditions)),
            Ok(Question::Walked(conditions, ticket, visits)) => {
                walked = Some((conditions, ticket, visits));
                Vec::new()
            }
            Err(_) => Vec::new(),
        });
        // Adding watches takes a while, which the checkpoint need not wait for.
        if let Some((conditions, ticket, visits)) = walked {
            let allowed = (os::watch_limit() / PARTS_OF_WATCH_LIMIT).saturating_sub(self.address.watches_of_others()?);
            // Another watcher must not count on the same watches meanwhile.
            self.lock.set_len(allowed)?;
            self.tracker.learn(conditions, ticket, visits, allowed as usize);
            self.lock.set_len(self.tracker.watches() as u64)?;
        }
        match answered {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Ok(false),
            Err(cause) if is_about_one_connection(&cause) => debug!(%cause, "a checkpoint did not wait for its answer"),
            // The question may still be waiting, so going on would spin. Without a watcher, checkpoints walk.
            Err(cause) => return Err(cause),
            Ok(()) => {}
        }
        Ok(true)
    }
}

fn is_about_one_connection(cause: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, Interrupted};
    matches!(cause.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | Interrupted)
}

#[cfg(test)]
mod tests {
    use std::mem::ManuallyDrop;
    use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

    use super::*;
    use crate::os::Disk;

    #[test]
    fn a_listener_that_can_accept_nothing_ends_the_watcher() {
        let dir = tempfile::tempdir().unwrap();
        let address = WatcherAddress { disk: Disk::default(), folder: dir.path().join("watchers"), name: "app".into() };
        let mut server = WatcherServer::start(&address, dir.path()).unwrap().unwrap();
        assert!(!server.answer_one().unwrap());

        // SAFETY: the descriptor is open for as long as the server lives, and this second owner never closes it.
        #[expect(unsafe_code)]
        let mut listening = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(server.listener.as_fd().as_raw_fd()) });
        rustix::io::dup2(tempfile::tempfile().unwrap(), &mut listening).unwrap();

        assert!(server.answer_one().is_err());
    }
}
