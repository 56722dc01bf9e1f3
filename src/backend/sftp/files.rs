//! Whole-file work over one session. Requests go out ahead of their answers wherever a failure of an
//! earlier one cannot make a later one harmful.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::session::{FileHandle, PendingReply, Session};
use super::wire::{
    BAD_MESSAGE, DENIED, END_OF_FILE, FAILURE, FSYNC, FileAttributes, NO_SUCH_FILE, Reply, SftpRequest, UNSUPPORTED,
};
use crate::backend::attempt::Attempt;
use crate::backend::deadline::Deadline;
use crate::backend::throttle::sleep_until;
use crate::base::error::Result;
use crate::base::threads::lock;

/// The size of read and write that every server must take.
const PIECE_SIZE: usize = 32 << 10;

/// How many pieces of one file are on their way at once. Together they fill the window of an ssh channel.
const WINDOW: usize = 64;

/// OpenSSH lists 100 names at a time, so these many requests cover a folder of a thousand.
const LISTING_WINDOW: usize = 12;

/// How many files stay open between reads. That saves a round trip for each part of a pack, and stays far
/// below a server's limit on open files.
const MAX_KEPT_OPEN: usize = 64;

pub(super) struct SftpFiles {
    pub session: Session,
    /// Files that are being read in parts, the latest last.
    kept: Mutex<VecDeque<Arc<OpenedFile>>>,
}

struct OpenedFile {
    path: String,
    handle: FileHandle,
    size: u64,
}

/// The next requests for the names in one directory.
struct PendingListing {
    /// The directory's place among those that were asked for.
    index: usize,
    replies: Vec<PendingReply>,
    dir: FileHandle,
}

impl SftpFiles {
    pub fn new(session: Session) -> Self {
        Self { session, kept: Mutex::default() }
    }

    pub fn read(&self, path: &str, range: Range<u64>, bytes: &mut Vec<u8>, deadline: &Deadline) -> Attempt<()> {
        // A read from the start opens the file afresh, so it tells whether someone else has deleted it.
        let file = if range.start == 0 { self.open(path, deadline)? } else { self.keep_open(path, deadline)? };
        let end = range.end.min(file.size);
        let piece_size = deadline.piece_size(PIECE_SIZE);
        let mut unasked = range.start..end;
        let mut in_flight = VecDeque::new();
        loop {
            while in_flight.len() < WINDOW && !unasked.is_empty() {
                let piece = unasked.start..end.min(unasked.start.saturating_add(piece_size as u64));
                unasked.start = piece.end;
                wait_for_rate_limit((piece.end - piece.start) as usize, deadline)?;
                in_flight.push_back((self.ask_for(&file, &piece), piece));
            }
            let Some((pending, piece)) = in_flight.pop_front() else { return Ok(()) };
            match self.session.wait(pending, deadline)? {
                Reply::Data(data) if !data.is_empty() && data.len() as u64 <= piece.end - piece.start => {
                    bytes.extend_from_slice(&data);
                    // A server may send less than was asked for. The rest must come before any later piece.
                    let rest = piece.start + data.len() as u64..piece.end;
                    if !rest.is_empty() {
                        in_flight.push_front((self.ask_for(&file, &rest), rest));
                    }
                }
                reply if reply.is(END_OF_FILE) => return Ok(()),
                reply => return Err(reply.into_error()),
            }
        }
    }

    fn ask_for(&self, file: &OpenedFile, piece: &Range<u64>) -> PendingReply {
        let length = (piece.end - piece.start) as u32;
        self.session.send(SftpRequest::Read { handle: &file.handle.id, offset: piece.start, length })
    }

    fn open(&self, path: &str, deadline: &Deadline) -> Attempt<Arc<OpenedFile>> {
        let opening = self.session.send(SftpRequest::Open(path));
        let stat = self.session.send(SftpRequest::Stat(path));
        let handle = self.session.handle(self.session.wait(opening, deadline)?)?;
        let size = match self.session.wait(stat, deadline)? {
            Reply::Attributes(attributes) => attributes.size.unwrap_or(u64::MAX),
            other => return Err(other.into_error()),
        };
        Ok(Arc::new(OpenedFile { path: path.to_owned(), handle, size }))
    }

    fn keep_open(&self, path: &str, deadline: &Deadline) -> Attempt<Arc<OpenedFile>> {
        let known = lock(&self.kept).iter().find(|file| file.path == path).cloned();
        let file = match known {
            Some(file) => file,
            None => self.open(path, deadline)?,
        };
        let mut kept = lock(&self.kept);
        kept.retain(|other| other.path != path);
        kept.push_back(file.clone());
        if kept.len() > MAX_KEPT_OPEN {
            kept.pop_front();
        }
        Ok(file)
    }

    /// Closes `path` if it is kept open, because the name is about to mean another file or none.
    pub fn forget(&self, path: &str) {
        lock(&self.kept).retain(|file| file.path != path);
    }

    /// Makes a new file whose content is durable, if the server can sync.
    pub fn write(&self, path: &str, bytes: &[u8], deadline: &Deadline) -> Attempt<()> {
        let session = &self.session;
        let file = session.handle(session.request(SftpRequest::Create(path), deadline)?)?;
        let piece_size = deadline.piece_size(PIECE_SIZE);
        let mut sent = VecDeque::new();
        for (index, piece) in bytes.chunks(piece_size).enumerate() {
            if sent.len() == WINDOW
                && let Some(oldest) = sent.pop_front()
            {
                session.wait(oldest, deadline)?.expect_ok()?;
            }
            wait_for_rate_limit(piece.len(), deadline)?;
            let offset = (index * piece_size) as u64;
            sent.push_back(session.send(SftpRequest::Write { handle: &file.id, offset, data: piece }));
        }
        // A server must serve the requests about one file in their order, so the sync need not wait for the writes.
        if session.supports(FSYNC) {
            sent.push_back(session.send(SftpRequest::Sync(&file.id)));
        }
        sent.push_back(file.close());
        for pending in sent {
            session.wait(pending, deadline)?.expect_ok()?;
        }
        Ok(())
    }

    /// Starts opening directories for [`SftpFiles::sync_dirs`]. Only a file's handle can be synced, so they
    /// are opened as files.
    pub fn open_dirs(&self, paths: impl IntoIterator<Item = String>) -> Vec<PendingReply> {
        let mut openings = Vec::new();
        if !self.session.supports(FSYNC) {
            return openings;
        }
        for path in paths {
            openings.push(self.session.send(SftpRequest::Open(&path)));
        }
        openings
    }

    /// Syncs the directories. It is no error if the server cannot open or sync a directory at all, as some
    /// cannot, but it is one if a sync is tried and fails.
    pub fn sync_dirs(&self, openings: Vec<PendingReply>, deadline: &Deadline) -> Attempt<()> {
        let mut syncs = Vec::new();
        for opening in openings {
            let reply = self.session.wait(opening, deadline)?;
            // ProFTPD denies that a directory be opened as a file.
            if ![NO_SUCH_FILE, DENIED, FAILURE, BAD_MESSAGE, UNSUPPORTED].into_iter().any(|status| reply.is(status)) {
                let dir = self.session.handle(reply)?;
                syncs.push(self.session.send(SftpRequest::Sync(&dir.id)));
            }
        }
        for sync in syncs {
            let reply = self.session.wait(sync, deadline)?;
            if !reply.is(BAD_MESSAGE) && !reply.is(UNSUPPORTED) {
                reply.expect_ok()?;
            }
        }
        Ok(())
    }

    /// Lists directories side by side, calling `found` with a directory's index and each UTF-8 name in it.
    /// A missing directory is empty.
    pub fn list(
        &self,
        paths: impl IntoIterator<Item = String>,
        deadline: &Deadline,
        mut found: impl FnMut(usize, &str, &FileAttributes),
    ) -> Attempt<()> {
        let session = &self.session;
        let mut openings = Vec::new();
        for path in paths {
            openings.push(session.send(SftpRequest::OpenDir(&path)));
        }
        let mut listings = VecDeque::new();
        for (index, opening) in openings.into_iter().enumerate() {
            let reply = session.wait(opening, deadline)?;
            if !reply.is(NO_SUCH_FILE) {
                listings.push_back(self.ask_for_names(index, session.handle(reply)?));
            }
        }
        while let Some(PendingListing { index, replies, dir }) = listings.pop_front() {
            deadline.check_interrupt()?;
            let mut ended = false;
            for pending in replies {
                match session.wait(pending, deadline)? {
                    Reply::Names(names) => {
                        for (name, attributes) in &names {
                            if let Some(name) = usable_name(name) {
                                found(index, name, attributes);
                            }
                        }
                    }
                    // Requests were sent ahead, so some ask past the end. An error in answer to those is harmless.
                    reply if ended || reply.is(END_OF_FILE) => ended = true,
                    reply => return Err(reply.into_error()),
                }
            }
            if !ended {
                listings.push_back(self.ask_for_names(index, dir));
            }
        }
        Ok(())
    }

    fn ask_for_names(&self, index: usize, dir: FileHandle) -> PendingListing {
        let mut replies = Vec::with_capacity(LISTING_WINDOW);
        for _ in 0..LISTING_WINDOW {
            replies.push(self.session.send(SftpRequest::ReadDir(&dir.id)));
        }
        PendingListing { index, replies, dir }
    }
}

/// `None` for a name that no file of a store has, or that would lead out of its directory.
fn usable_name(name: &[u8]) -> Option<&str> {
    let name = str::from_utf8(name).ok()?;
    if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) { None } else { Some(name) }
}

/// Waits until the rate limit lets `bytes` more pass.
fn wait_for_rate_limit(bytes: usize, deadline: &Deadline) -> Result<()> {
    match deadline.count_bytes(bytes) {
        Some(resume_at) => sleep_until(resume_at, || deadline.check_interrupt()),
        None => deadline.check_interrupt(),
    }
}
