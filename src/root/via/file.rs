//! A file that is open inside, read ahead by a bounded amount.
//!
//! Bytes are handed out once, so reading a range again shows what it holds by then.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use super::link::{Link, PendingAnswer, RemoteHandle};
use super::untrusted::{are_possible_xattrs, is_possible_stat, memory_of_xattrs, sanitise, sanitise_xattrs};
use super::wire::{Body, OpenFile, Query, Request};
use crate::base::error::{ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::ObjectId;
use crate::os::Stat;
use crate::root::readable::{LiveFile, Readable, Xattrs};

/// How much one request asks for, and how much may be on its way for one file. The window covers a round trip of
/// 80 ms at 100 MB/s.
const BLOCK: u64 = 512 << 10;
const WINDOW: u64 = 8 << 20;

/// How many ranges one request has hashed, and how many such requests may be on their way.
const HASHES_PER_REQUEST: usize = 128;
const HASH_REQUESTS_AHEAD: usize = 16;

/// What finding a range between holes counts for against `max_read`. Each is remembered however short it is, so a
/// helper could otherwise fill our memory with them.
const CHARGE_PER_DATA_RANGE: u64 = 64 << 10;

/// Turns an answer about a file into an I/O result. Only the helper's own word makes a file absent; a broken
/// connection never does.
pub(super) fn file_answer<T>(answer: Result<Result<T>>) -> io::Result<T> {
    match answer {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(theirs)) => {
            let kind =
                if theirs.kind() == ErrorKind::NotFound { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
            Err(io::Error::new(kind, sanitise(&theirs.to_string())))
        }
        Err(ours) => Err(io::Error::other(ours)),
    }
}

/// Checks what the helper says of a file that it has opened, and makes a file of it.
pub(super) fn remote_file(link: &Arc<Link>, open: OpenFile) -> io::Result<Box<dyn LiveFile>> {
    let OpenFile { stat, xattrs, body } = open;
    let size_fits = match &body {
        Body::Whole { bytes, .. } => bytes.len() as u64 == stat.size,
        Body::Open { .. } => true,
    };
    if !(size_fits && stat.is_file() && is_possible_stat(&stat) && are_possible_xattrs(&xattrs)) {
        return Err(io::Error::other(link.reject("something that no file can be")));
    }
    link.charge(memory_of_xattrs(&xattrs) as u64).map_err(io::Error::other)?;
    let xattrs = sanitise_xattrs(xattrs);
    match body {
        Body::Whole { bytes, is_quiet } => {
            link.charge(stat.size).map_err(io::Error::other)?;
            Ok(Box::new(InlineFile { stat, xattrs, bytes, is_quiet }))
        }
        Body::Open { handle, has_holes } => {
            let held = RemoteHandle { link: link.clone(), handle };
            let ahead = ReadAhead { data_end: if has_holes { 0 } else { stat.size }, ..ReadAhead::default() };
            Ok(Box::new(StreamedFile { stat, xattrs, held, has_holes, ahead: Mutex::new(ahead) }))
        }
    }
}

/// A file that came with the answer that opened it.
struct InlineFile {
    stat: Stat,
    xattrs: Xattrs,
    bytes: ByteBuf,
    is_quiet: bool,
}

impl Readable for InlineFile {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.bytes.as_slice().read_into(range, buffer)
    }
}

impl LiveFile for InlineFile {
    fn stat(&self) -> &Stat {
        &self.stat
    }

    fn xattrs(&self) -> Xattrs {
        self.xattrs.clone()
    }

    fn changed(&self) -> io::Result<Option<Stat>> {
        Ok(if self.is_quiet { None } else { Some(self.stat) })
    }

    fn is_known_to_be_no_database(&self) -> bool {
        true
    }
}

/// A file that the helper keeps open for us.
struct StreamedFile {
    stat: Stat,
    xattrs: Xattrs,
    held: RemoteHandle,
    has_holes: bool,
    ahead: Mutex<ReadAhead>,
}

/// What is expected to be read, in order: what has come, what is on its way, and what is still to be asked for.
#[derive(Default)]
struct ReadAhead {
    /// The latest answer.
    block: ByteBuf,
    /// The range of the file that has not been handed out of the block yet. It is the end of the block.
    unread: Range<u64>,
    /// The block is shorter than was asked for, so the file ends with it.
    cut_short: bool,
    asked: VecDeque<(Range<u64>, PendingAnswer)>,
    planned: VecDeque<Range<u64>>,
    /// Where the next hole or the end of the file is. Nothing is read ahead beyond that.
    data_end: u64,
}

impl StreamedFile {
    fn send(&self, query: Query) -> PendingAnswer {
        self.held.link.send(Request::Query(query))
    }

    fn receive<T: DeserializeOwned>(&self, pending: PendingAnswer) -> io::Result<T> {
        file_answer(self.held.link.receive(pending))
    }

    fn reject<T>(&self, what: &str) -> io::Result<T> {
        Err(io::Error::other(self.held.link.reject(what)))
    }

    /// Drops what was read ahead, and expects these ranges instead. A file that is too large fails before it is read.
    fn plan(&self, ahead: &mut ReadAhead, ranges: VecDeque<Range<u64>>) -> io::Result<()> {
        let bytes = ranges.iter().map(|range| range.end - range.start).sum();
        ahead.unread = 0..0;
        ahead.asked.clear();
        ahead.planned = ranges;
        self.held.link.check_read_limit(bytes).map_err(io::Error::other)
    }

    /// Sends requests for what is planned until the window is full.
    fn ask_ahead(&self, ahead: &mut ReadAhead) -> io::Result<()> {
        let mut asked: u64 = ahead.asked.iter().map(|(range, _)| range.end - range.start).sum();
        while asked < WINDOW
            && let Some(range) = ahead.planned.pop_front()
        {
            let block = range.start..range.end.min(range.start.saturating_add(BLOCK));
            if block.end < range.end {
                ahead.planned.push_front(block.end..range.end);
            }
            asked += block.end - block.start;
            self.held.link.charge(block.end - block.start).map_err(io::Error::other)?;
            ahead.asked.push_back((block.clone(), self.send(Query::Read(self.held.handle, vec![block]))));
        }
        Ok(())
    }

    /// Gets the block that begins where `wanted` does. It is empty if the file ends there.
    fn fetch(&self, ahead: &mut ReadAhead, wanted: Range<u64>) -> io::Result<()> {
        let next = ahead.asked.front().map(|(range, _)| range).or(ahead.planned.front());
        if next.is_none_or(|next| next.start != wanted.start) {
            let range = wanted.start..wanted.end.max(ahead.data_end);
            self.plan(ahead, VecDeque::from([range]))?;
        }
        self.ask_ahead(ahead)?;
        let (range, pending) = ahead.asked.pop_front().ok_or(io::ErrorKind::UnexpectedEof)?;
        ahead.block = self.receive(pending)?;
        ahead.unread = range.start..range.start + ahead.block.len() as u64;
        ahead.cut_short = ahead.unread.end < range.end;
        if ahead.unread.end > range.end { self.reject("more of a file than was asked for") } else { Ok(()) }
    }
}

impl Readable for StreamedFile {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let ahead = &mut *lock(&self.ahead);
        let mut at = range.start;
        while at < range.end {
            if ahead.unread.is_empty() || ahead.unread.start != at {
                self.fetch(ahead, at..range.end)?;
            }
            let left = (ahead.unread.end - at) as usize;
            let taken = left.min((range.end - at) as usize);
            buffer.extend_from_slice(&ahead.block[ahead.block.len() - left..][..taken]);
            at += taken as u64;
            ahead.unread.start = at;
            if taken == left && ahead.cut_short {
                break;
            }
        }
        Ok((at - range.start) as usize)
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        if !self.has_holes {
            return Ok(Some(offset..u64::MAX));
        }
        self.held.link.charge(CHARGE_PER_DATA_RANGE).map_err(io::Error::other)?;
        let data: Option<Range<u64>> = self.receive(self.send(Query::NextData(self.held.handle, offset)))?;
        if data.as_ref().is_some_and(|data| data.start < offset || data.is_empty()) {
            return self.reject("a hole that no file can have");
        }
        lock(&self.ahead).data_end = data.as_ref().map_or(0, |data| data.end.min(self.stat.size));
        Ok(data)
    }

    fn is_remote(&self) -> bool {
        !self.has_holes
    }

    fn hash(&self, ranges: &[Range<u64>]) -> io::Result<Vec<ObjectId>> {
        let mut hashes = Vec::with_capacity(ranges.len());
        for round in ranges.chunks(HASHES_PER_REQUEST * HASH_REQUESTS_AHEAD) {
            let mut asked = Vec::new();
            for some in round.chunks(HASHES_PER_REQUEST) {
                asked.push((some.len(), self.send(Query::Hash(self.held.handle, some.to_vec()))));
            }
            for (count, pending) in asked {
                let some: Vec<ObjectId> = self.receive(pending)?;
                if some.len() != count {
                    return self.reject("the wrong number of hashes");
                }
                hashes.extend(some);
            }
        }
        Ok(hashes)
    }

    fn read_together(&self, ranges: &[Range<u64>]) -> io::Result<Vec<u8>> {
        let asked: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        self.held.link.charge(asked).map_err(io::Error::other)?;
        let bytes: ByteBuf = self.receive(self.send(Query::Read(self.held.handle, ranges.to_vec())))?;
        if bytes.len() as u64 > asked { self.reject("more of a file than was asked for") } else { Ok(bytes.into_vec()) }
    }

    fn expect(&self, ranges: &[Range<u64>]) -> io::Result<()> {
        self.plan(&mut lock(&self.ahead), ranges.iter().cloned().collect())
    }
}

impl LiveFile for StreamedFile {
    fn stat(&self) -> &Stat {
        &self.stat
    }

    fn xattrs(&self) -> Xattrs {
        self.xattrs.clone()
    }

    fn changed(&self) -> io::Result<Option<Stat>> {
        self.receive(self.send(Query::Changed(self.held.handle)))
    }
}
