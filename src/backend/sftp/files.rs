//! Whole-file work over one session. Requests go out ahead of their answers wherever a failure of an
//! earlier one cannot make a later one harmful.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::session::{Handle, Pending, Session};
use super::wire::{Attributes, BAD_MESSAGE, END, FAILURE, NO_SUCH_FILE, Reply, Request, UNSUPPORTED};
use crate::backend::limit::sleep_until;
use crate::backend::watch::{Failure, Watch};
use crate::base::threads::lock;

/// The size of read and write that every server must take.
const PIECE: usize = 32 << 10;

/// How many pieces of one file are on their way at once. Together they fill the window of an ssh channel.
const WINDOW: usize = 64;

/// OpenSSH lists 100 names at a time, so these many requests cover a folder of a thousand.
const LISTING_WINDOW: usize = 12;

const KEPT_OPEN: usize = 64;

pub(super) struct Files {
    pub session: Session,
    /// Files that are being read in parts, the latest last.
    kept: Mutex<VecDeque<Arc<Opened>>>,
}

struct Opened {
    path: String,
    handle: Handle,
    size: u64,
}

impl Files {
    pub fn new(session: Session) -> Self {
        Self { session, kept: Mutex::default() }
    }

    pub fn read(&self, path: &str, range: Range<u64>, bytes: &mut Vec<u8>, watch: &Watch) -> Result<(), Failure> {
        // A read from the start opens the file afresh, so it tells whether someone else has deleted it.
        let file = if range.start == 0 { self.open(path, watch)? } else { self.keep_open(path, watch)? };
        let end = range.end.min(file.size);
        let step = watch.step(PIECE);
        let ask = |piece: Range<u64>| {
            (self.session.send(Request::Read(&file.handle.id, piece.start, (piece.end - piece.start) as u32)), piece)
        };
        let mut pieces =
            (range.start..end).step_by(step).map(|start| start..end.min(start.saturating_add(step as u64)));
        let mut asked = VecDeque::new();
        loop {
            for piece in pieces.by_ref().take(WINDOW - asked.len()) {
                pace((piece.end - piece.start) as usize, watch)?;
                asked.push_back(ask(piece));
            }
            let Some((pending, piece)) = asked.pop_front() else { return Ok(()) };
            match self.session.wait(pending, watch)? {
                Reply::Data(data) if (1..=piece.end - piece.start).contains(&(data.len() as u64)) => {
                    bytes.extend_from_slice(&data);
                    let rest = piece.start + data.len() as u64..piece.end;
                    if !rest.is_empty() {
                        asked.push_front(ask(rest));
                    }
                }
                reply if reply.is(END) => return Ok(()),
                reply => return Err(reply.failure()),
            }
        }
    }

    fn open(&self, path: &str, watch: &Watch) -> Result<Arc<Opened>, Failure> {
        let (opening, stat) = (self.session.send(Request::Open(path)), self.session.send(Request::Stat(path)));
        let handle = self.session.handle(self.session.wait(opening, watch)?)?;
        let size = self.attributes(stat, watch)?.size.unwrap_or(u64::MAX);
        Ok(Arc::new(Opened { path: path.to_owned(), handle, size }))
    }

    fn keep_open(&self, path: &str, watch: &Watch) -> Result<Arc<Opened>, Failure> {
        let known = lock(&self.kept).iter().find(|file| file.path == path).cloned();
        let file = known.map_or_else(|| self.open(path, watch), Ok)?;
        let mut kept = lock(&self.kept);
        kept.retain(|other| other.path != path);
        kept.push_back(file.clone());
        if kept.len() > KEPT_OPEN {
            kept.pop_front();
        }
        Ok(file)
    }

    pub fn forget(&self, path: &str) {
        lock(&self.kept).retain(|file| file.path != path);
    }

    /// Waits for the answer to a `Stat`.
    pub fn attributes(&self, stat: Pending, watch: &Watch) -> Result<Attributes, Failure> {
        match self.session.wait(stat, watch)? {
            Reply::Attributes(attributes) => Ok(attributes),
            other => Err(other.failure()),
        }
    }

    /// Makes a new file whose content is durable.
    pub fn write(&self, path: &str, bytes: &[u8], watch: &Watch) -> Result<(), Failure> {
        let session = &self.session;
        let file = session.handle(session.wait(session.send(Request::Create(path)), watch)?)?;
        let step = watch.step(PIECE);
        let mut sent = VecDeque::new();
        for (index, piece) in bytes.chunks(step).enumerate() {
            if sent.len() == WINDOW
                && let Some(oldest) = sent.pop_front()
            {
                session.wait(oldest, watch)?.done()?;
            }
            pace(piece.len(), watch)?;
            sent.push_back(session.send(Request::Write(&file.id, (index * step) as u64, piece)));
        }
        // A server must serve the requests about one file in their order.
        sent.extend([session.send(Request::Sync(&file.id)), file.close()]);
        sent.into_iter().try_for_each(|pending| session.wait(pending, watch)?.done())
    }

    /// Starts opening directories for [`Files::sync_dirs`]. Only a file's handle can be synced, so they
    /// are opened as files.
    pub fn open_dirs(&self, paths: impl IntoIterator<Item = String>) -> Vec<Pending> {
        paths.into_iter().map(|path| self.session.send(Request::Open(&path))).collect()
    }

    /// Passes over a server that has no way to do this, and fails if its disk does.
    pub fn sync_dirs(&self, openings: Vec<Pending>, watch: &Watch) -> Result<(), Failure> {
        let mut syncs = Vec::new();
        for opening in openings {
            let reply = self.session.wait(opening, watch)?;
            if ![NO_SUCH_FILE, FAILURE, BAD_MESSAGE, UNSUPPORTED].into_iter().any(|status| reply.is(status)) {
                let dir = self.session.handle(reply)?;
                syncs.push(self.session.send(Request::Sync(&dir.id)));
            }
        }
        syncs.into_iter().try_for_each(|sync| match self.session.wait(sync, watch)? {
            reply if reply.is(BAD_MESSAGE) || reply.is(UNSUPPORTED) => Ok(()),
            reply => reply.done(),
        })
    }

    /// Lists directories side by side, calling `found` with a directory's index and each UTF-8 name in it.
    /// A missing directory is empty.
    pub fn list(
        &self,
        paths: impl IntoIterator<Item = String>,
        watch: &Watch,
        mut found: impl FnMut(usize, &str, &Attributes),
    ) -> Result<(), Failure> {
        let session = &self.session;
        let openings: Vec<_> = paths.into_iter().map(|path| session.send(Request::OpenDir(&path))).collect();
        let ask =
            |index, dir: Handle| (index, [(); LISTING_WINDOW].map(|()| session.send(Request::ReadDir(&dir.id))), dir);
        let mut asked = VecDeque::new();
        for (index, opening) in openings.into_iter().enumerate() {
            match session.wait(opening, watch)? {
                reply if reply.is(NO_SUCH_FILE) => {}
                reply => asked.push_back(ask(index, session.handle(reply)?)),
            }
        }
        while let Some((index, parts, dir)) = asked.pop_front() {
            watch.check_interrupt()?;
            let mut ended = false;
            for part in parts {
                match session.wait(part, watch)? {
                    Reply::Names(names) => {
                        for (name, attributes) in &names {
                            let name = str::from_utf8(name).unwrap_or_default();
                            if !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']) {
                                found(index, name, attributes);
                            }
                        }
                    }
                    reply if ended || reply.is(END) => ended = true,
                    reply => return Err(reply.failure()),
                }
            }
            if !ended {
                asked.push_back(ask(index, dir));
            }
        }
        Ok(())
    }
}

/// Waits until the rate limit lets `bytes` more pass.
fn pace(bytes: usize, watch: &Watch) -> Result<(), Failure> {
    let check = || watch.check_interrupt();
    Ok(watch.book(bytes).map_or_else(check, |end| sleep_until(end, check))?)
}
