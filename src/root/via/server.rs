//! The helper: it serves a local root to the host, and knows of no config, key or store.
//!
//! When the host goes away, by closing the connection or by falling silent, it finishes the order in
//! hand, releases its locks and ends.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use serde_bytes::ByteBuf;

use super::listing::flatten;
use super::pipe::{TimedPipe, check_timeout};
use super::wire::{
    self, Body, HEARTBEAT_FRAME, HEARTBEAT_INTERVAL, Handle, LockAnswer, OpenDatabase, OpenFile, Order, PAGE_SIZE,
    Page, Query, Request, RootStats, SILENCE_TIMEOUT, ScanQuery, VERSION,
};
use crate::base::error::{Error, ErrorKind, Result, describe};
use crate::base::path::RelPath;
use crate::base::threads::{lock, thread_pool};
use crate::manifest::Rules;
use crate::os::{self, System};
use crate::root::filter::Filter;
use crate::root::local::LocalRoot;
use crate::root::lock::{HeldLock, LockOutcome, LockRequest};
use crate::root::readable::{LiveFile, read_whole};
use crate::root::reserved::STAGING;
use crate::root::scratch::Scratch;
use crate::root::sqlite::{Database, is_whole_pages};
use crate::root::traits::{Root, WritableRoot};

/// How many queries are answered side by side. A few keep the connection busy while one waits for the disk.
const WORKERS: usize = 4;

/// A file up to this size goes along with the answer that opens it, which saves two round trips.
const SMALL_FILE: u64 = 1 << 20;

/// A request is as long as its frame can be: the host is trusted.
const MAX_REQUEST: usize = u32::MAX as usize;

/// The helper waits longer than the host does, so that the host, which can explain it, is the first to give up.
const HOST_TIMEOUT: Duration = SILENCE_TIMEOUT.saturating_mul(4);

/// Greets the host with `mark`, and serves it until it goes away.
pub(crate) fn serve(input: File, mut output: File, mark: &str, scratch: Scratch, system: &System) -> io::Result<()> {
    output.write_all(format!("\n{mark} ready {VERSION}\n").as_bytes())?;
    let mut input = TimedPipe { pipe: input, may_wait: |silence| check_timeout(HOST_TIMEOUT, silence) };
    let (_, first) = wire::read_frame(&mut input, MAX_REQUEST)?;
    let path = wire::take::<ByteBuf, MAX_REQUEST>(&mut &first[..]).ok_or(io::ErrorKind::InvalidData)?;
    let root = LocalRoot::new(OsStr::from_bytes(&path).as_ref(), system, scratch);
    let server = &HelperServer {
        root: &root,
        output: Mutex::new(output),
        by_handle: Mutex::default(),
        next_handle: AtomicU64::new(0),
    };
    let (queue, queries) = channel();
    let queries = &Mutex::new(queries);
    let (alive, ended) = channel::<()>();
    std::thread::scope(move |scope| {
        for _ in 0..WORKERS {
            scope.spawn(move || server.answer_queries(queries));
        }
        scope.spawn(move || server.send_heartbeats(&ended));
        let outcome = server.read_requests(&mut input, &queue);
        // A worker may be busy with the copy of a database for a while yet, and the locks must not wait for it.
        system.interrupt.cancel();
        lock(&server.by_handle).retain(|_, held| !matches!(held, Held::Lock { .. }));
        // Closing the channels ends the other threads.
        drop(queue);
        drop(alive);
        outcome
    })
}

/// What a handle stands for.
enum Held<'a> {
    File(Arc<dyn LiveFile + 'a>),
    Lock { _held: HeldLock },
    Page(Page),
}

struct HelperServer<'a> {
    root: &'a LocalRoot,
    output: Mutex<File>,
    by_handle: Mutex<HashMap<Handle, Held<'a>>>,
    next_handle: AtomicU64,
}

fn file_error(cause: io::Error) -> Error {
    let kind = if cause.kind() == io::ErrorKind::NotFound { ErrorKind::NotFound } else { ErrorKind::Io };
    Error::new(kind, describe(&cause))
}

fn no_such_handle() -> Error {
    Error::new(ErrorKind::Io, "it has been closed")
}

impl<'a> HelperServer<'a> {
    /// Returns when the host has gone. Orders are carried out here, in sequence, and queries go to the workers.
    fn read_requests(&self, input: &mut impl Read, queue: &Sender<(u64, Query)>) -> io::Result<()> {
        loop {
            let (number, body) = match wire::read_frame(input, MAX_REQUEST) {
                Ok(frame) => frame,
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                Err(cause) => return Err(cause),
            };
            let is_heartbeat = body.is_empty();
            if is_heartbeat {
                continue;
            }
            match wire::take::<_, MAX_REQUEST>(&mut &body[..]).ok_or(io::ErrorKind::InvalidData)? {
                Request::Release(handle) => drop(self.take(handle)),
                Request::Query(query) => queue.send((number, query)).map_err(|_| io::ErrorKind::BrokenPipe)?,
                Request::Order(order) => self.order(number, order),
            }
        }
    }

    fn answer_queries(&self, queries: &Mutex<Receiver<(u64, Query)>>) {
        loop {
            // The mutex is released before the work begins, so that the next worker can wait for a query.
            let next = lock(queries).recv();
            let Ok((number, query)) = next else { return };
            self.query(number, query);
        }
    }

    fn send_heartbeats(&self, ended: &Receiver<()>) {
        while ended.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let _ = lock(&self.output).write_all(&HEARTBEAT_FRAME);
        }
    }

    /// A failure is ignored: if the host cannot be reached, the end of its requests will show that.
    fn answer(&self, number: u64, answer: Result<impl Serialize>) {
        if let Ok(frame) = wire::frame(number, &answer) {
            let _ = lock(&self.output).write_all(&frame);
        }
    }

    fn hold(&self, held: Held<'a>) -> Handle {
        let handle = self.next_handle.fetch_add(1, Ordering::Relaxed);
        lock(&self.by_handle).insert(handle, held);
        handle
    }

    fn take(&self, handle: Handle) -> Option<Held<'a>> {
        lock(&self.by_handle).remove(&handle)
    }

    fn with_file<T>(&self, handle: Handle, act: impl FnOnce(&dyn LiveFile) -> io::Result<T>) -> Result<T> {
        let file = match lock(&self.by_handle).get(&handle) {
            Some(Held::File(file)) => file.clone(),
            _ => return Err(no_such_handle()),
        };
        act(&*file).map_err(file_error)
    }

    /// The first page of a list. The others are kept, under consecutive handles, until they are asked for.
    fn pages(&self, list: Result<impl IntoIterator<Item = impl Serialize>>) -> Result<Page> {
        let mut pages: Vec<Vec<u8>> = Vec::new();
        let mut current = Vec::new();
        for item in list? {
            if current.len() >= PAGE_SIZE {
                pages.push(std::mem::take(&mut current));
            }
            wire::append(&item, &mut current).map_err(file_error)?;
        }
        pages.push(current);
        let first = pages.remove(0);
        let count = pages.len() as u64;
        let start = self.next_handle.fetch_add(count, Ordering::Relaxed);
        for (handle, items) in (start..).zip(pages) {
            lock(&self.by_handle).insert(handle, Held::Page(Page { items: items.into(), others: 0..0 }));
        }
        Ok(Page { items: first.into(), others: start..start + count })
    }

    fn order(&self, number: u64, order: Order<'_>) {
        let root = self.root;
        match order {
            Order::ClearForeignStaging => self.answer(number, root.clear_foreign_staging()),
            Order::Make => self.answer(number, root.make()),
            Order::BeginStaging(staging) => self.answer(number, root.begin_staging(&staging)),
            Order::Stage(staging, batch) => self.answer(number, self.pages(root.stage_steps(&staging, &batch))),
            Order::SyncStaging(staging, steps) => self.answer(number, self.pages(root.sync_staging(&staging, steps))),
            Order::Swap(staging, swap) => self.answer(number, self.pages(root.swap(&staging, &swap))),
            Order::RollBack(staging, swap) => self.answer(number, self.pages(root.roll_back(&staging, &swap))),
            Order::EndStaging(staging, done) => {
                self.answer(number, self.pages(root.end_staging(&staging, done.as_ref())))
            }
        }
    }

    fn query(&self, number: u64, query: Query) {
        match query {
            Query::Stat(path) => self.answer(number, self.root.stat(&path)),
            Query::Scan(query) => self.answer(number, self.scan(query)),
            Query::Page(handle) => match self.take(handle) {
                Some(Held::Page(page)) => self.answer(number, Ok(page)),
                _ => self.answer(number, Err::<(), _>(no_such_handle())),
            },
            Query::Open(paths) => self.answer(number, Ok(self.open(&paths))),
            Query::FindDatabases(paths) => self.answer(number, self.root.find_databases(&paths)),
            Query::WatchForDatabase(path) => self.answer(number, self.root.watch_for_database(&path)),
            Query::OpenDatabase { path, must_copy } => {
                self.answer(number, self.open_database(&path, must_copy).map_err(file_error))
            }
            Query::Read(handle, ranges) => {
                self.answer(number, self.with_file(handle, |file| file.read_together(&ranges)).map(ByteBuf::from));
            }
            Query::Hash(handle, ranges) => self.answer(number, self.with_file(handle, |file| file.hash(&ranges))),
            Query::NextData(handle, offset) => {
                self.answer(number, self.with_file(handle, |file| file.next_data(offset)))
            }
            Query::Changed(handle) => self.answer(number, self.with_file(handle, |file| file.changed())),
            Query::Lock(request) => self.answer(number, self.lock(&request)),
            Query::IgnoresCase(dir) => self.answer(number, self.root.ignores_case(&dir)),
            Query::HasUnfinishedRestore(dir) => self.answer(number, self.root.has_unfinished_restore(&dir)),
            Query::Actor => self.answer(number, self.root.actor()),
        }
    }

    fn scan(&self, query: ScanQuery) -> Result<Page> {
        let own_files = match query.own_files {
            Some(own) if os::boot_id().as_ref() == Some(&own.boot_id) => own.identities,
            _ => Vec::new(),
        };
        let filter = Filter {
            selection: query.selection,
            own_files,
            keep_empty_ancestors: query.keep_empty_ancestors,
            ..Filter::new(Rules::from_json(&query.rules)?.compile_for(&query.ignores_case_in)?.into())
        };
        // A missing root is an empty list.
        thread_pool(0)?.install(|| self.pages(self.root.scan(&filter).map(|scan| scan.into_iter().flat_map(flatten))))
    }

    fn open(&self, paths: &[RelPath]) -> Vec<Result<OpenFile>> {
        let mut room = PAGE_SIZE as u64;
        let mut answers = Vec::new();
        for (path, opened) in paths.iter().zip(self.root.open_each(paths)) {
            answers.push(match opened {
                Ok(file) => self.offer(path, file, &mut room).map_err(file_error),
                Err(cause) => Err(file_error(cause)),
            });
        }
        answers
    }

    fn open_database(&self, path: &RelPath, must_copy: bool) -> io::Result<Option<OpenDatabase>> {
        let Some(database) = self.root.open_database(path, must_copy)? else { return Ok(None) };
        let Database { file, journals: [wal, rollback], in_use, may_be_torn } = database;
        let mut room = PAGE_SIZE as u64;
        let file = self.offer(path, file, &mut room)?;
        let mut offer_journal = |journal| match journal {
            Some(file) => self.offer(path, file, &mut room).map(Some),
            None => Ok(None),
        };
        let wal = offer_journal(wal)?;
        let rollback = offer_journal(rollback)?;
        Ok(Some(OpenDatabase { file, wal, rollback, in_use, may_be_torn }))
    }

    /// Sends a file whole if it is small, holds still and fits in the `room` that the answer has left. Any other is
    /// kept open for the host to read.
    fn offer(&self, path: &RelPath, file: Box<dyn LiveFile + 'a>, room: &mut u64) -> io::Result<OpenFile> {
        let stat = *file.stat();
        let xattrs = file.xattrs();
        let has_holes = stat.size > 0 && file.next_data(0)?.is_none_or(|data| data.start > 0 || data.end < stat.size);
        if !has_holes
            && stat.size <= SMALL_FILE.min(*room)
            && let Some(body) = self.read_if_steady(path, &*file)?
        {
            *room -= stat.size;
            return Ok(OpenFile { stat, xattrs, body });
        }
        let handle = self.hold(Held::File(file.into()));
        Ok(OpenFile { stat, xattrs, body: Body::Open { handle, has_holes } })
    }

    /// All of a small file, if it held still while it was read.
    fn read_if_steady(&self, path: &RelPath, file: &dyn LiveFile) -> io::Result<Option<Body>> {
        let stat = file.stat();
        let bytes = read_whole(file, SMALL_FILE)?;
        let changed = file.changed()?;
        let held_still = match changed {
            None => true,
            // Two equal readings of a database can both fall within one transaction.
            Some(_) if is_whole_pages(stat.size) && self.may_be_a_database(path) => false,
            Some(now) => stat.unchanged(&now) && read_whole(file, SMALL_FILE)? == bytes,
        };
        if !held_still || bytes.len() as u64 != stat.size {
            return Ok(None);
        }
        Ok(Some(Body::Whole { bytes: bytes.into(), is_quiet: changed.is_none() }))
    }

    fn may_be_a_database(&self, path: &RelPath) -> bool {
        let findings = self.root.find_databases(std::slice::from_ref(path));
        !matches!(findings.as_deref(), Ok([Ok(None)]))
    }

    fn lock(&self, request: &LockRequest) -> Result<LockAnswer> {
        match self.root.lock(request)? {
            LockOutcome::Held(held) => {
                // If the statuses cannot be had, the host asks for them itself and gets the error then.
                let stats = if matches!(request, LockRequest::Root(_)) { self.root_stats().ok() } else { None };
                Ok(LockAnswer::Held(self.hold(Held::Lock { _held: held }), stats))
            }
            LockOutcome::NotNeeded => Ok(LockAnswer::NotNeeded),
            LockOutcome::Taken(path, holder) => Ok(LockAnswer::Taken(path, holder)),
        }
    }

    fn root_stats(&self) -> Result<RootStats> {
        let root = self.root.stat(&RelPath::root())?;
        let staging = self.root.stat(&RelPath::new(STAGING.as_bytes())?)?;
        Ok(RootStats { root, staging })
    }
}
