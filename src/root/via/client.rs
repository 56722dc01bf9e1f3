//! The host's end: a [`Root`] whose every call is a request to the helper, and which checks every answer.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;

use super::file::{file_answer, remote_file};
use super::link::{Link, PendingAnswer, RemoteHandle};
use super::listing::Rebuild;
use super::settings::Via;
use super::untrusted::{is_possible_stat, sanitise, sanitise_limitation};
use super::wire::{LockAnswer, OpenDatabase, OpenFile, Order, OwnFiles, Query, Request, RootStats, ScanQuery};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::os::{self, Stat, System};
use crate::root::filter::Filter;
use crate::root::lock::{LockOutcome, LockRequest};
use crate::root::readable::LiveFile;
use crate::root::reserved::STAGING;
use crate::root::scan::Scan;
use crate::root::sqlite::{Database, Finding};
use crate::root::swap::{Kept, StagedBatch, Staging, StepNumber, Swap, Unmet};
use crate::root::traits::{Actor, Opened, Root, WritableRoot};

/// How many files one request opens. A capture's thread asks for as many at a time.
const FILES_PER_REQUEST: usize = 64;

/// How many batches of a restore may be unanswered. The pipes bound the bytes.
const MAX_UNANSWERED_BATCHES: usize = 64;

/// How much memory a list of what is unmet or kept may take: so much for each path that it can be about, within
/// bounds that leave room for a few long paths and still fit in memory.
const REMARKS_PER_PATH: usize = 64 << 10;
const LEAST_REMARKS: usize = 1 << 20;
const MOST_REMARKS: usize = 256 << 20;

/// What is unmet in staging stays in memory until the swap, so each byte of it counts for this many against
/// `max_read`. Otherwise a helper could fill our memory long before it reached that limit.
const CHARGE_PER_BYTE_KEPT: usize = 64;

pub(crate) struct ViaRoot {
    path: PathBuf,
    link: Arc<Link>,
    cached_stats: Mutex<Option<CachedStats>>,
    staged: Mutex<StagingProgress>,
}

/// The statuses that came with the root's lock. They are used only until the next request is sent.
#[derive(Clone, Copy)]
struct CachedStats {
    stats: RootStats,
    requests_sent: u64,
}

/// Batches are sent without waiting for their answers, so what is unmet in them is reported with the swap.
#[derive(Default)]
struct StagingProgress {
    unanswered: VecDeque<SentBatch>,
    unmet: Vec<Unmet<StepNumber>>,
}

struct SentBatch {
    length: usize,
    pending: PendingAnswer,
}

impl ViaRoot {
    pub fn connect(via: &Via, path: &Path, system: &System) -> Result<Self> {
        let link = Link::open(via, path, system)?;
        Ok(Self { path: path.to_owned(), link, cached_stats: Mutex::default(), staged: Mutex::default() })
    }

    fn order(&self, order: Order<'_>) -> PendingAnswer {
        self.link.send(Request::Order(order))
    }

    /// Receives a list of remarks on so many paths. `heap_size` says how many bytes one takes beyond its own.
    fn remarks<T: DeserializeOwned>(
        &self,
        pending: PendingAnswer,
        paths: usize,
        heap_size: fn(&T) -> usize,
    ) -> Result<Vec<T>> {
        let limit = paths.saturating_mul(REMARKS_PER_PATH).clamp(LEAST_REMARKS, MOST_REMARKS);
        let mut memory = 0;
        let mut remarks = Vec::new();
        self.link.wait_for_list(pending, |remark: T| {
            memory += size_of::<T>() + heap_size(&remark);
            if memory > limit {
                return Err(self.link.reject("too long a list"));
            }
            remarks.push(remark);
            Ok(())
        })?;
        Ok(remarks)
    }

    /// Sends an order that ends the staging one way or the other, and returns the files that it had to keep.
    fn conclude(&self, order: Order<'_>, steps: usize) -> Result<Vec<Kept>> {
        *lock(&self.staged) = StagingProgress::default();
        self.remarks(self.order(order), steps, |kept: &Kept| kept.path.bytes().len() + kept.now_at.bytes().len())
    }

    /// Waits until no more than `allowed` batches are unanswered.
    fn wait_for_batches(&self, allowed: usize) -> Result<()> {
        let mut staged = lock(&self.staged);
        while staged.unanswered.len() > allowed
            && let Some(SentBatch { length, pending }) = staged.unanswered.pop_front()
        {
            for mut unmet in self.remarks(pending, length, |unmet: &Unmet<StepNumber>| unmet.what.heap_size())? {
                sanitise_limitation(&mut unmet.what);
                self.link.charge((CHARGE_PER_BYTE_KEPT * (size_of::<Unmet>() + unmet.what.heap_size())) as u64)?;
                staged.unmet.push(unmet);
            }
        }
        Ok(())
    }

    fn check_stat(&self, stat: Option<&Stat>) -> Result<()> {
        if stat.is_none_or(is_possible_stat) { Ok(()) } else { Err(self.link.reject("a status that no file can have")) }
    }

    fn check_count(&self, answers: usize, asked: usize) -> Result<()> {
        if answers == asked { Ok(()) } else { Err(self.link.reject("the wrong number of answers")) }
    }

    fn checked_finding(&self, finding: Finding) -> Result<Finding> {
        if let Ok(Some(database)) = &finding {
            for stat in database.all() {
                self.check_stat(Some(stat))?;
            }
        }
        Ok(finding.map_err(|reason| sanitise(&reason)))
    }

    fn fresh_cached_stats(&self) -> Option<RootStats> {
        let cached = (*lock(&self.cached_stats))?;
        if cached.requests_sent == self.link.requests_sent() { Some(cached.stats) } else { None }
    }

    /// Opens files with one request. If that fails as a whole, each file gets its error.
    fn open_together(&self, paths: &[RelPath]) -> Vec<io::Result<Box<dyn LiveFile + '_>>> {
        match self.ask_to_open(paths) {
            Ok(answers) => answers.into_iter().map(|answer| self.accept_file(answer)).collect(),
            Err(error) => paths.iter().map(|_| Err(io::Error::other(error.clone()))).collect(),
        }
    }

    fn ask_to_open(&self, paths: &[RelPath]) -> Result<Vec<Result<OpenFile>>> {
        let answers: Vec<Result<OpenFile>> = self.link.ask(Query::Open(paths.to_vec()))?;
        self.check_count(answers.len(), paths.len())?;
        Ok(answers)
    }

    fn accept_file(&self, answer: Result<OpenFile>) -> io::Result<Box<dyn LiveFile + '_>> {
        remote_file(&self.link, file_answer(Ok(answer))?)
    }

    fn accept_journal(&self, journal: Option<OpenFile>) -> io::Result<Option<Box<dyn LiveFile + '_>>> {
        match journal {
            Some(file) => Ok(Some(remote_file(&self.link, file)?)),
            None => Ok(None),
        }
    }
}

impl Root for ViaRoot {
    fn path(&self) -> &Path {
        &self.path
    }

    fn is_local(&self) -> bool {
        false
    }

    fn check(&self) -> Result<()> {
        self.link.check()
    }

    fn stat(&self, path: &RelPath) -> Result<Option<Stat>> {
        let stat = match self.fresh_cached_stats() {
            Some(cached) if path.is_root() => cached.root,
            Some(cached) if path.bytes() == STAGING.as_bytes() => cached.staging,
            _ => self.link.ask(Query::Stat(path.clone()))?,
        };
        self.check_stat(stat.as_ref())?;
        Ok(stat)
    }

    fn ignores_case(&self, dir: &RelPath) -> Result<Option<bool>> {
        self.link.ask(Query::IgnoresCase(dir.clone()))
    }

    fn scan(&self, filter: &Filter) -> Result<Option<Scan>> {
        let pending = self.link.send(Request::Query(Query::Scan(ScanQuery {
            rules: filter.compiled.rules().to_json(),
            ignores_case_in: filter.compiled.where_case_is_ignored().to_vec(),
            selection: filter.selection.clone(),
            keep_empty_ancestors: filter.keep_empty_ancestors,
            own_files: os::boot_id().map(|boot_id| OwnFiles { boot_id, identities: filter.own_files.clone() }),
        })));
        // Under another kernel any file may have the identity of one of ours, so the listing is not held to that.
        let filter = Filter { own_files: Vec::new(), ..filter.clone() };
        let mut rebuild = Rebuild::new(&filter);
        self.link.wait_for_list(pending, |item| rebuild.add(item).map_err(|error| self.link.break_off(error)))?;
        rebuild.finish().map_err(|error| self.link.break_off(error))
    }

    fn open<'a>(&'a self, paths: &'a [RelPath]) -> Opened<'a> {
        Box::new(paths.chunks(FILES_PER_REQUEST).flat_map(|paths| self.open_together(paths)))
    }

    fn find_databases(&self, paths: &[RelPath]) -> Result<Vec<Finding>> {
        let findings: Vec<Finding> = self.link.ask(Query::FindDatabases(paths.to_vec()))?;
        self.check_count(findings.len(), paths.len())?;
        findings.into_iter().map(|finding| self.checked_finding(finding)).collect()
    }

    fn watch_for_database(&self, path: &RelPath) -> Result<Finding> {
        self.checked_finding(self.link.ask(Query::WatchForDatabase(path.clone()))?)
    }

    fn open_database(&self, path: &RelPath, must_copy: bool) -> io::Result<Option<Database<'_>>> {
        let pending = self.link.send(Request::Query(Query::OpenDatabase { path: path.clone(), must_copy }));
        let answer: Option<OpenDatabase> = file_answer(self.link.receive(pending))?;
        let Some(OpenDatabase { file, wal, rollback, in_use, may_be_torn }) = answer else { return Ok(None) };
        let journals = [self.accept_journal(wal)?, self.accept_journal(rollback)?];
        Ok(Some(Database { file: remote_file(&self.link, file)?, journals, in_use, may_be_torn }))
    }

    fn lock(&self, request: &LockRequest) -> Result<LockOutcome> {
        match self.link.ask(Query::Lock(request.clone()))? {
            LockAnswer::Held(handle, stats) => {
                let requests_sent = self.link.requests_sent();
                *lock(&self.cached_stats) = stats.map(|stats| CachedStats { stats, requests_sent });
                Ok(LockOutcome::Held(Box::new(RemoteHandle { link: self.link.clone(), handle })))
            }
            LockAnswer::NotNeeded => Ok(LockOutcome::NotNeeded),
            LockAnswer::Taken(path, holder) => Ok(LockOutcome::Taken(path, sanitise(&holder))),
        }
    }

    fn has_unfinished_restore(&self, dir: &RelPath) -> Result<bool> {
        self.link.ask(Query::HasUnfinishedRestore(dir.clone()))
    }
}

impl WritableRoot for ViaRoot {
    fn actor(&self) -> Result<Actor> {
        self.link.ask(Query::Actor)
    }

    fn clear_foreign_staging(&self) -> Result<()> {
        self.link.wait(self.order(Order::ClearForeignStaging))
    }

    fn make(&self) -> Result<()> {
        self.link.wait(self.order(Order::Make))
    }

    fn begin_staging(&self, staging: &Staging) -> Result<()> {
        self.link.wait(self.order(Order::BeginStaging(staging.clone())))
    }

    fn stage_steps(&self, staging: &Staging, batch: &StagedBatch<'_>) -> Result<Vec<Unmet<StepNumber>>> {
        self.link.check()?;
        let pending = self.order(Order::Stage(staging.clone(), batch.to_vec()));
        lock(&self.staged).unanswered.push_back(SentBatch { length: batch.len(), pending });
        self.wait_for_batches(MAX_UNANSWERED_BATCHES)?;
        Ok(Vec::new())
    }

    fn sync_staging(&self, staging: &Staging, steps: usize) -> Result<Vec<Option<Stat>>> {
        let pending = self.order(Order::SyncStaging(staging.clone(), steps));
        self.wait_for_batches(0)?;
        let mut stats = Vec::new();
        self.link.wait_for_list(pending, |stat: Option<Stat>| {
            if stats.len() == steps {
                return Err(self.link.reject("too long a list"));
            }
            self.check_stat(stat.as_ref())?;
            stats.push(stat);
            Ok(())
        })?;
        self.check_count(stats.len(), steps)?;
        Ok(stats)
    }

    fn swap(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Unmet>> {
        let pending = self.order(Order::Swap(staging.clone(), swap.clone()));
        let heap_size = |unmet: &Unmet| unmet.path.bytes().len() + unmet.what.heap_size();
        let mut all_unmet = self.remarks(pending, swap.touches.len(), heap_size)?;
        for unmet in &mut all_unmet {
            sanitise_limitation(&mut unmet.what);
        }
        for Unmet { path: number, what } in std::mem::take(&mut lock(&self.staged).unmet) {
            all_unmet.push(Unmet { path: number.path_in(&swap.steps), what });
        }
        Ok(all_unmet)
    }

    fn roll_back(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Kept>> {
        self.conclude(Order::RollBack(staging.clone(), swap.clone()), swap.steps.len())
    }

    fn end_staging(&self, staging: &Staging, done: Option<&Swap>) -> Result<Vec<Kept>> {
        let steps = done.map_or(0, |swap| swap.steps.len());
        self.conclude(Order::EndStaging(staging.clone(), done.cloned()), steps)
    }
}
