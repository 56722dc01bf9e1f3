//! The helper: it serves a local root to the host, and knows of no config, key or store.
//!
//! When the host goes away, by closing the connection or by falling silent, it finishes the order in
//! hand, releases its locks and ends.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_bytes::ByteBuf;

use super::listing::flatten;
use super::pipe::{Patient, allow};
use super::wire::{
    self, BEAT, BEAT_FRAME, Body, Handle, OpenDatabase, OpenFile, Order, PAGE, Page, Query, Request, SILENCE, VERSION,
};
use crate::base::error::{Error, ErrorKind, Result, describe};
use crate::base::path::RelPath;
use crate::base::threads::{lock, thread_pool};
use crate::manifest::Rules;
use crate::os::{FileId, System};
use crate::root::{
    Database, Filter, HeldLock, LiveFile, LocalRoot, LockOutcome, LockRequest, Root, STAGING, Scratch, Selection,
    WritableRoot, is_whole_pages, read_whole,
};

const WORKERS: usize = 4;

/// A file up to this size goes along with the answer that opens it.
const SMALL: u64 = 1 << 20;

/// A request is as long as its frame can be: the host is trusted.
const MAX_REQUEST: usize = u32::MAX as usize;

/// Greets the host with `mark`, and serves it until it goes away.
pub(crate) fn serve(input: File, mut output: File, mark: &str, scratch: Scratch, system: &System) -> io::Result<()> {
    output.write_all(format!("\n{mark} ready {VERSION}\n").as_bytes())?;
    let mut input = Patient { pipe: input, go_on: |silence| allow(4 * SILENCE, silence) };
    let (_, first) = wire::read_frame(&mut input, MAX_REQUEST)?;
    let path = wire::take::<ByteBuf, MAX_REQUEST>(&mut &first[..]).ok_or(io::ErrorKind::InvalidData)?;
    let root = LocalRoot::new(OsStr::from_bytes(&path).as_ref(), system, scratch);
    let server = Server { root: &root, output: Mutex::new(output), slots: Mutex::default(), handles: 0.into() };
    let ((queue, queries), (alive, ended)) = (channel::<(u64, Query)>(), channel::<()>());
    let (server, queries) = (&server, &Mutex::new(queries));
    std::thread::scope(move |scope| {
        for _ in 0..WORKERS {
            scope.spawn(move || {
                for (number, query) in std::iter::from_fn(|| lock(queries).recv().ok()) {
                    server.query(number, query);
                }
            });
        }
        scope.spawn(move || {
            while ended.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = lock(&server.output).write_all(&BEAT_FRAME);
            }
        });
        let outcome = loop {
            let (number, body) = match wire::read_frame(&mut input, MAX_REQUEST) {
                Ok(frame) => frame,
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => break Ok(()),
                Err(cause) => break Err(cause),
            };
            match wire::take::<_, MAX_REQUEST>(&mut &body[..]) {
                Some(Request::Release(handle)) => drop(server.take(handle)),
                Some(Request::Query(query)) => drop(queue.send((number, query))),
                Some(Request::Order(order)) => server.order(number, order),
                None if body.is_empty() => {}
                None => break Err(io::ErrorKind::InvalidData.into()),
            }
        };
        // A copy of a database may take a while yet, and the locks must not wait for it.
        system.interrupt.cancel();
        lock(&server.slots).retain(|_, slot| !matches!(slot, Slot::Lock { .. }));
        drop((queue, alive));
        outcome
    })
}

enum Slot<'a> {
    File(Arc<dyn LiveFile + 'a>),
    Lock { _held: HeldLock },
    Page(Page),
}

struct Server<'a> {
    root: &'a LocalRoot,
    output: Mutex<File>,
    slots: Mutex<HashMap<Handle, Slot<'a>>>,
    handles: AtomicU64,
}

fn file_error(cause: io::Error) -> Error {
    let kind = if cause.kind() == io::ErrorKind::NotFound { ErrorKind::NotFound } else { ErrorKind::Io };
    Error::new(kind, describe(&cause))
}

fn no_such_handle() -> Error {
    Error::new(ErrorKind::Io, "it has been closed")
}

impl<'a> Server<'a> {
    /// If the host cannot be reached, the end of its requests will show that.
    fn answer(&self, number: u64, answer: Result<impl Serialize>) {
        let _ = wire::frame(number, &answer).and_then(|frame| lock(&self.output).write_all(&frame));
    }

    fn keep(&self, slot: Slot<'a>) -> Handle {
        let handle = self.handles.fetch_add(1, Ordering::Relaxed);
        lock(&self.slots).insert(handle, slot);
        handle
    }

    fn take(&self, handle: Handle) -> Option<Slot<'a>> {
        lock(&self.slots).remove(&handle)
    }

    fn with_file<T>(&self, handle: Handle, act: impl FnOnce(&dyn LiveFile) -> io::Result<T>) -> Result<T> {
        let file = match lock(&self.slots).get(&handle) {
            Some(Slot::File(file)) => file.clone(),
            _ => return Err(no_such_handle()),
        };
        act(&*file).map_err(file_error)
    }

    /// The first page of a list. The others are kept until they are asked for.
    fn pages(&self, list: Result<impl IntoIterator<Item = impl Serialize>>) -> Result<Page> {
        let (mut full, mut last) = (Vec::new(), Vec::new());
        for item in list? {
            if last.len() >= PAGE {
                full.push(std::mem::take(&mut last));
            }
            wire::append(&item, &mut last).map_err(file_error)?;
        }
        let mut pages = full.into_iter().chain([last]).map(|items| Page { items: items.into(), others: 0..0 });
        let (first, others): (_, Vec<_>) = (pages.next(), pages.map(Slot::Page).collect());
        let start = self.handles.fetch_add(others.len() as u64, Ordering::Relaxed);
        let handles = start..start + others.len() as u64;
        lock(&self.slots).extend(handles.clone().zip(others));
        Ok(Page { items: first.map(|first| first.items).unwrap_or_default(), others: handles })
    }

    fn order(&self, number: u64, order: Order<'_>) {
        let root = self.root;
        match order {
            Order::ClearForeignStaging => self.answer(number, root.clear_foreign_staging()),
            Order::Make => self.answer(number, root.make()),
            Order::BeginStaging(staging) => self.answer(number, root.begin_staging(&staging)),
            Order::Stage(staging, batch) => self.answer(number, self.pages(root.stage(&staging, &batch))),
            Order::SealStaging(staging, steps) => self.answer(number, self.pages(root.sync_staging(&staging, steps))),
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
            Query::Scan { rules, ignores_case_in, selection, keep_empty_ancestors, own_files } => {
                let own_files =
                    own_files.filter(|(kernel, _)| wire::boot_id().as_ref() == Some(kernel)).unwrap_or_default().1;
                self.answer(number, self.scan(&rules, ignores_case_in, selection, keep_empty_ancestors, own_files))
            }
            Query::Page(handle) => match self.take(handle) {
                Some(Slot::Page(page)) => self.answer(number, Ok(page)),
                _ => self.answer(number, Err::<(), _>(no_such_handle())),
            },
            Query::Open(paths) => self.answer(number, Ok(self.open(&paths))),
            Query::FindDatabases(paths) => self.answer(number, self.root.find_databases(&paths)),
            Query::WatchForDatabase(path) => self.answer(number, self.root.watch_for_database(&path)),
            Query::OpenDatabase(path, copy) => self.answer(number, self.open_database(&path, copy).map_err(file_error)),
            Query::Read(handle, range) => {
                let mut bytes = Vec::new();
                let read = self.with_file(handle, |file| file.read_into(range, &mut bytes));
                self.answer(number, read.map(|_| ByteBuf::from(bytes)));
            }
            Query::Hash(handle, stretches) => self.answer(number, self.with_file(handle, |file| file.hash(&stretches))),
            Query::NextData(handle, offset) => {
                self.answer(number, self.with_file(handle, |file| file.next_data(offset)))
            }
            Query::Changed(handle) => self.answer(number, self.with_file(handle, |file| file.changed())),
            Query::LockRequest(hold) => self.answer(number, self.lock(&hold)),
            Query::IgnoresCase(dir) => self.answer(number, self.root.ignores_case(&dir)),
            Query::HasUnfinishedRestore(dir) => self.answer(number, self.root.has_unfinished_restore(&dir)),
            Query::Actor => self.answer(number, self.root.actor()),
        }
    }

    fn scan(
        &self,
        rules: &str,
        ignores_case_in: Vec<RelPath>,
        selection: Selection,
        keep_empty_ancestors: bool,
        own_files: Vec<FileId>,
    ) -> Result<Page> {
        let compiled = Rules::from_json(rules)?.compile_for(&ignores_case_in)?.into();
        let filter = Filter { compiled, selection, own_files, keep_empty_ancestors };
        thread_pool(0)?.install(|| self.pages(self.root.scan(&filter).map(|scan| scan.into_iter().flat_map(flatten))))
    }

    fn open(&self, paths: &[RelPath]) -> Vec<Result<OpenFile>> {
        let mut room = PAGE as u64;
        let mut answers = Vec::new();
        for (path, file) in paths.iter().zip(self.root.open_each(paths)) {
            answers.push(file.and_then(|file| self.offer(path, file, &mut room)).map_err(file_error));
        }
        answers
    }

    fn open_database(&self, path: &RelPath, copy: bool) -> io::Result<Option<OpenDatabase>> {
        let Some(Database { file, journals: [log, rollback], in_use, may_be_torn }) =
            self.root.open_database(path, copy)?
        else {
            return Ok(None);
        };
        let mut room = PAGE as u64;
        let file = self.offer(path, file, &mut room)?;
        let mut offer_journal = |journal: Option<_>| journal.map(|file| self.offer(path, file, &mut room)).transpose();
        let journals = [offer_journal(log)?, offer_journal(rollback)?];
        Ok(Some(OpenDatabase { file, journals, in_use, may_be_torn }))
    }

    /// Sends a file whole if it is small, holds still and fits in the `room` that the answer has left.
    fn offer(&self, path: &RelPath, file: Box<dyn LiveFile + 'a>, room: &mut u64) -> io::Result<OpenFile> {
        let stat = *file.stat();
        let xattrs = file.xattrs();
        let has_holes = stat.size > 0 && file.next_data(0)?.is_none_or(|data| data.start > 0 || data.end < stat.size);
        if !has_holes && stat.size <= SMALL.min(*room) {
            let bytes = read_whole(&*file, SMALL)?;
            let changed = file.changed()?;
            let held_still = match changed {
                None => true,
                Some(_) if is_whole_pages(stat.size) && self.may_be_a_database(path) => false,
                Some(now) => stat.unchanged(&now) && read_whole(&*file, SMALL)? == bytes,
            };
            if held_still && bytes.len() as u64 == stat.size {
                *room -= stat.size;
                let body = Body::Whole { bytes: bytes.into(), is_quiet: changed.is_none() };
                return Ok(OpenFile { stat, xattrs, body });
            }
        }
        Ok(OpenFile { stat, xattrs, body: Body::Open { handle: self.keep(Slot::File(file.into())), has_holes } })
    }

    fn may_be_a_database(&self, path: &RelPath) -> bool {
        !matches!(self.root.find_databases(std::slice::from_ref(path)).as_deref(), Ok([Ok(None)]))
    }

    fn lock(&self, hold: &LockRequest) -> Result<wire::LockOutcome> {
        Ok(match self.root.lock(hold)? {
            LockOutcome::Held(held) => {
                let glance =
                    || Ok([self.root.stat(&RelPath::root())?, self.root.stat(&RelPath::new(STAGING.as_bytes())?)?]);
                let glance = matches!(hold, LockRequest::Root(_)).then(glance).and_then(Result::<_>::ok);
                wire::LockOutcome::Held(self.keep(Slot::Lock { _held: held }), glance)
            }
            LockOutcome::NotNeeded => wire::LockOutcome::NotNeeded,
            LockOutcome::Taken(path, holder) => wire::LockOutcome::Taken(path, holder),
        })
    }
}
