//! A file that is open inside, read ahead by a bounded amount.
//!
//! Bytes are handed out once, so reading a stretch again shows what it holds by then.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use super::link::{Lease, Link, Pending, tame};
use super::listing::{are_sane, is_sane, tamed, weight};
use super::wire::{Body, OpenFile, Query, Request};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::format::ObjectId;
use crate::os::Stat;
use crate::root::{LiveFile, Readable, Xattrs};

/// How much one request asks for, and how much may be on its way for one file.
const BLOCK: u64 = 512 << 10;
const WINDOW: u64 = 8 << 20;

/// How many stretches one request has hashed, and how many such requests may be on their way.
const HASHES: (usize, usize) = (128, 16);

/// What finding a stretch between holes counts for, since each is remembered however short it is.
const STRETCH: u64 = 64 << 10;

/// Only the helper's own word makes a file absent. A broken connection never does.
pub(super) fn about_a_file<T>(answer: Result<Result<T>>) -> io::Result<T> {
    answer.map_err(io::Error::other)?.map_err(|error: Error| {
        let kind = if error.kind() == ErrorKind::NotFound { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
        io::Error::new(kind, tame(&error.to_string()))
    })
}

pub(super) fn adopt(link: &Arc<Link>, OpenFile { stat, xattrs, body }: OpenFile) -> io::Result<Box<dyn LiveFile>> {
    let whole = !matches!(&body, Body::Whole { bytes, .. } if bytes.len() as u64 != stat.size);
    if !(whole && stat.is_file() && is_sane(&stat) && are_sane(&xattrs)) {
        return Err(io::Error::other(link.reject("something that no file can be")));
    }
    link.spend(weight(&xattrs) as u64).map_err(io::Error::other)?;
    let xattrs = tamed(xattrs);
    Ok(match body {
        Body::Whole { bytes, is_quiet } => {
            link.spend(stat.size).map_err(io::Error::other)?;
            Box::new(Small { stat, xattrs, bytes, is_quiet })
        }
        Body::Open { handle, has_holes } => {
            let lease = Lease { link: link.clone(), handle };
            let ahead = Ahead { data_end: if has_holes { 0 } else { stat.size }, ..Ahead::default() };
            Box::new(Large { stat, xattrs, lease, has_holes, ahead: Mutex::new(ahead) })
        }
    })
}

struct Small {
    stat: Stat,
    xattrs: Xattrs,
    bytes: ByteBuf,
    is_quiet: bool,
}

impl Readable for Small {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.bytes.as_slice().read_into(range, buffer)
    }
}

impl LiveFile for Small {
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

struct Large {
    stat: Stat,
    xattrs: Xattrs,
    lease: Lease,
    has_holes: bool,
    ahead: Mutex<Ahead>,
}

/// What is expected to be read, in order: what has come, what is on its way, and what is still to be asked for.
#[derive(Default)]
struct Ahead {
    block: ByteBuf,
    /// The part of the file that the end of the block holds.
    unread: Range<u64>,
    /// The file ends with the block.
    cut_short: bool,
    asked: VecDeque<(Range<u64>, Pending)>,
    planned: VecDeque<Range<u64>>,
    /// Where the stretch that is being read ends.
    data_end: u64,
}

impl Large {
    fn send(&self, query: Query) -> Pending {
        self.lease.link.send(Request::Query(query))
    }

    fn receive<T: DeserializeOwned>(&self, pending: Pending) -> io::Result<T> {
        about_a_file(self.lease.link.receive(pending))
    }

    fn reject<T>(&self, what: &str) -> io::Result<T> {
        Err(io::Error::other(self.lease.link.reject(what)))
    }

    fn plan(&self, ahead: &mut Ahead, stretches: VecDeque<Range<u64>>) -> io::Result<()> {
        let bytes = stretches.iter().map(|stretch| stretch.end - stretch.start).sum();
        (ahead.unread, ahead.asked, ahead.planned) = (0..0, VecDeque::new(), stretches);
        self.lease.link.afford(bytes).map_err(io::Error::other)
    }

    fn ask_ahead(&self, ahead: &mut Ahead) -> io::Result<()> {
        let mut asked: u64 = ahead.asked.iter().map(|(range, _)| range.end - range.start).sum();
        while asked < WINDOW
            && let Some(stretch) = ahead.planned.pop_front()
        {
            let block = stretch.start..stretch.end.min(stretch.start.saturating_add(BLOCK));
            if block.end < stretch.end {
                ahead.planned.push_front(block.end..stretch.end);
            }
            asked += block.end - block.start;
            self.lease.link.spend(block.end - block.start).map_err(io::Error::other)?;
            ahead.asked.push_back((block.clone(), self.send(Query::Read(self.lease.handle, block))));
        }
        Ok(())
    }

    /// Gets the block that begins where `wanted` does. It is empty if the file ends there.
    fn fetch(&self, ahead: &mut Ahead, wanted: Range<u64>) -> io::Result<()> {
        let next = ahead.asked.front().map(|(range, _)| range).or(ahead.planned.front());
        if next.is_none_or(|next| next.start != wanted.start) {
            let stretch = wanted.start..wanted.end.max(ahead.data_end);
            self.plan(ahead, VecDeque::from([stretch]))?;
        }
        self.ask_ahead(ahead)?;
        let (range, pending) = ahead.asked.pop_front().ok_or(io::ErrorKind::UnexpectedEof)?;
        ahead.block = self.receive(pending)?;
        ahead.unread = range.start..range.start + ahead.block.len() as u64;
        ahead.cut_short = ahead.unread.end < range.end;
        if ahead.unread.end > range.end { self.reject("more of a file than was asked for") } else { Ok(()) }
    }
}

impl Readable for Large {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let (ahead, mut at) = (&mut *lock(&self.ahead), range.start);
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
        self.lease.link.spend(STRETCH).map_err(io::Error::other)?;
        let data: Option<Range<u64>> = self.receive(self.send(Query::NextData(self.lease.handle, offset)))?;
        if data.as_ref().is_some_and(|data| data.start < offset || data.is_empty()) {
            return self.reject("a hole that no file can have");
        }
        lock(&self.ahead).data_end = data.as_ref().map_or(0, |data| data.end.min(self.stat.size));
        Ok(data)
    }

    fn is_remote(&self) -> bool {
        !self.has_holes
    }

    fn hash(&self, stretches: &[Range<u64>]) -> io::Result<Vec<ObjectId>> {
        let mut hashes = Vec::with_capacity(stretches.len());
        for round in stretches.chunks(HASHES.0 * HASHES.1) {
            let ask = |some: &[Range<u64>]| (some.len(), self.send(Query::Hash(self.lease.handle, some.to_vec())));
            for (count, pending) in round.chunks(HASHES.0).map(ask).collect::<Vec<_>>() {
                let some: Vec<ObjectId> = self.receive(pending)?;
                if some.len() != count {
                    return self.reject("the wrong number of hashes");
                }
                hashes.extend(some);
            }
        }
        Ok(hashes)
    }

    fn expect(&self, stretches: &[Range<u64>]) -> io::Result<()> {
        self.plan(&mut lock(&self.ahead), stretches.iter().cloned().collect())
    }
}

impl LiveFile for Large {
    fn stat(&self) -> &Stat {
        &self.stat
    }

    fn xattrs(&self) -> Xattrs {
        self.xattrs.clone()
    }

    fn changed(&self) -> io::Result<Option<Stat>> {
        self.receive(self.send(Query::Changed(self.lease.handle)))
    }
}
