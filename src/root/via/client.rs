//! The host's end: a [`Root`] whose every call is a request to the helper.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;

use super::Via;
use super::file::{about_a_file, adopt};
use super::link::{Lease, Link, Pending, tame};
use super::listing::{Rebuild, is_sane};
use super::wire::{self, OpenDatabase, OpenFile, Order, Query, Request};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::threads::lock;
use crate::os::{Stat, System};
use crate::root::{
    Actor, Database, DatabaseStat, Filter, Finding, Kept, LiveFile, LockOutcome, LockRequest, Opened, Put, Root,
    STAGING, Scan, Staging, Swap, Unmet, WritableRoot,
};

/// How many files one request opens.
const HANDFUL: usize = 64;

/// How many batches of a restore may be unanswered. The pipes bound the bytes.
const BATCHES: usize = 64;

/// How much may be said of one path that a restore touches.
const MAX_REMARKS: usize = 64 << 10;

pub(crate) struct ViaRoot {
    path: PathBuf,
    link: Arc<Link>,
    /// What came with the root's lock, and the number of requests sent by then. The next request outdates it.
    glance: Mutex<Option<(u64, [Option<Stat>; 2])>>,
    staged: Mutex<Staged>,
}

/// Batches are sent without waiting, so what they could not hold is reported with the swap.
#[derive(Default)]
struct Staged {
    unanswered: VecDeque<(usize, Pending)>,
    unmet: Vec<Unmet>,
}

impl ViaRoot {
    pub fn connect(via: &Via, path: &Path, system: &System) -> Result<Self> {
        let link = Link::open(via, path, system)?;
        Ok(Self { path: path.to_owned(), link, glance: Mutex::default(), staged: Mutex::default() })
    }

    fn order(&self, order: Order<'_>) -> Pending {
        self.link.send(Request::Order(order))
    }

    /// A list of remarks on so many paths. `weigh` says how many bytes one takes.
    fn remarks<T: DeserializeOwned>(&self, pending: Pending, paths: usize, weigh: fn(&T) -> usize) -> Result<Vec<T>> {
        let (mut list, mut room) = (Vec::new(), paths.saturating_mul(MAX_REMARKS).clamp(1 << 20, 1 << 28));
        self.link.each(pending, |one: T| {
            room = room.checked_sub(size_of::<T>() + weigh(&one)).ok_or_else(|| self.link.reject("too long a list"))?;
            list.push(one);
            Ok(())
        })?;
        Ok(list)
    }

    fn unmet(&self, pending: Pending, paths: usize) -> Result<Vec<Unmet>> {
        let unmet = self.remarks(pending, paths, |one: &Unmet| one.path.bytes().len() + one.what.len())?;
        Ok(unmet.into_iter().map(|one| Unmet { what: tame(&one.what), ..one }).collect())
    }

    fn kept(&self, order: Order<'_>, swap: Option<&Swap>) -> Result<Vec<Kept>> {
        *lock(&self.staged) = Staged::default();
        let steps = swap.map_or(0, |swap| swap.steps.len());
        self.remarks(self.order(order), steps, |one: &Kept| one.path.bytes().len() + one.now_at.bytes().len())
    }

    /// Waits until no more than `allowed` batches are unanswered.
    fn catch_up(&self, allowed: usize) -> Result<()> {
        let mut staged = lock(&self.staged);
        while staged.unanswered.len() > allowed
            && let Some((paths, pending)) = staged.unanswered.pop_front()
        {
            let unmet = self.unmet(pending, paths)?;
            // They are kept until the swap, so they must not add up without end.
            self.link.spend(unmet.iter().map(|one| 64 * (size_of::<Unmet>() + one.what.len()) as u64).sum())?;
            staged.unmet.extend(unmet);
        }
        Ok(())
    }

    fn sane<'s>(&self, stats: impl IntoIterator<Item = &'s Stat>) -> Result<()> {
        if stats.into_iter().all(is_sane) { Ok(()) } else { Err(self.link.reject("a status that no file can have")) }
    }

    fn one_each<T>(&self, answers: Vec<T>, asked: usize) -> Result<Vec<T>> {
        if answers.len() == asked { Ok(answers) } else { Err(self.link.reject("the wrong number of answers")) }
    }

    fn open_handful(&self, paths: &[RelPath]) -> Vec<io::Result<Box<dyn LiveFile + '_>>> {
        let answers = self.link.ask::<Vec<Result<OpenFile>>>(Query::Open(paths.to_vec()));
        match answers.and_then(|answers| self.one_each(answers, paths.len())) {
            Ok(answers) => {
                answers.into_iter().map(|answer| Ok(adopt(&self.link, about_a_file(Ok(answer))?)? as _)).collect()
            }
            Err(error) => paths.iter().map(|_| Err(io::Error::other(error.clone()))).collect(),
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
        let glance = lock(&self.glance).filter(|(sent, _)| *sent == self.link.sent());
        let stat = match glance {
            Some((_, [root, _])) if path.is_root() => root,
            Some((_, [_, staging])) if path.bytes() == STAGING.as_bytes() => staging,
            _ => self.link.ask(Query::Stat(path.clone()))?,
        };
        self.sane(&stat).map(|()| stat)
    }

    fn ignores_case(&self, dir: &RelPath) -> Result<Option<bool>> {
        self.link.ask(Query::IgnoresCase(dir.clone()))
    }

    fn scan(&self, filter: &Filter) -> Result<Option<Scan>> {
        let (rules, selection) = (filter.compiled.rules().to_json(), filter.selection.clone());
        let pending = self.link.send(Request::Query(Query::Scan {
            rules,
            ignores_case_in: filter.compiled.where_case_is_ignored().to_vec(),
            selection,
            keep_empty_ancestors: filter.keep_empty_ancestors,
            own_files: super::wire::boot_id().map(|kernel| (kernel, filter.own_files.clone())),
        }));
        // Under another kernel, any file may have one of those identities.
        let filter = &Filter { own_files: Vec::new(), ..filter.clone() };
        let mut rebuild = Rebuild::new(filter);
        self.link.each(pending, |item| rebuild.add(item).map_err(|error| self.link.break_off(error)))?;
        rebuild.finish().map_err(|error| self.link.break_off(error))
    }

    fn open<'a>(&'a self, paths: &'a [RelPath]) -> Opened<'a> {
        Box::new(paths.chunks(HANDFUL).flat_map(|paths| self.open_handful(paths)))
    }

    fn find_databases(&self, paths: &[RelPath]) -> Result<Vec<Finding>> {
        let found: Vec<Finding> = self.link.ask(Query::FindDatabases(paths.to_vec()))?;
        self.sane(found.iter().flatten().flatten().flat_map(DatabaseStat::all))?;
        self.one_each(found.into_iter().map(|one| one.map_err(|reason| tame(&reason))).collect(), paths.len())
    }

    fn watch_for_database(&self, path: &RelPath) -> Result<Finding> {
        let found: Finding = self.link.ask(Query::WatchForDatabase(path.clone()))?;
        self.sane(found.iter().flatten().flat_map(DatabaseStat::all))?;
        Ok(found.map_err(|reason| tame(&reason)))
    }

    fn open_database(&self, path: &RelPath, copy: bool) -> io::Result<Option<Database<'_>>> {
        let pending = self.link.send(Request::Query(Query::OpenDatabase(path.clone(), copy)));
        let Some(OpenDatabase { file, journals: [log, rollback], in_use, may_be_torn }) =
            about_a_file(self.link.receive(pending))?
        else {
            return Ok(None);
        };
        let adopt_journal = |journal: Option<OpenFile>| journal.map(|file| adopt(&self.link, file)).transpose();
        let journals = [adopt_journal(log)?, adopt_journal(rollback)?];
        Ok(Some(Database { file: adopt(&self.link, file)?, journals, in_use, may_be_torn }))
    }

    fn lock(&self, hold: &LockRequest) -> Result<LockOutcome> {
        Ok(match self.link.ask(Query::LockRequest(hold.clone()))? {
            wire::LockOutcome::Held(handle, glance) => {
                *lock(&self.glance) = glance.map(|glance| (self.link.sent(), glance));
                LockOutcome::Held(Box::new(Lease { link: self.link.clone(), handle }))
            }
            wire::LockOutcome::NotNeeded => LockOutcome::NotNeeded,
            wire::LockOutcome::Taken(path, holder) => LockOutcome::Taken(path, tame(&holder)),
        })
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

    fn stage(&self, staging: &Staging, batch: &[(RelPath, Put<'_>)]) -> Result<Vec<Unmet>> {
        self.link.check()?;
        let pending = self.order(Order::Stage(staging.clone(), batch.to_vec()));
        lock(&self.staged).unanswered.push_back((batch.len(), pending));
        self.catch_up(BATCHES).map(|()| Vec::new())
    }

    fn sync_staging(&self, staging: &Staging, steps: usize) -> Result<Vec<Option<Stat>>> {
        let (pending, mut stats) = (self.order(Order::SealStaging(staging.clone(), steps)), Vec::new());
        self.catch_up(0)?;
        self.link.each(pending, |stat: Option<Stat>| {
            stats.push(stat);
            if stats.len() <= steps { self.sane(&stat) } else { Err(self.link.reject("too long a list")) }
        })?;
        self.one_each(stats, steps)
    }

    fn swap(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Unmet>> {
        let pending = self.order(Order::Swap(staging.clone(), swap.clone()));
        let mut unmet = self.unmet(pending, swap.touches.len())?;
        for Unmet { path, what } in std::mem::take(&mut lock(&self.staged).unmet) {
            let step = path.to_string().parse().ok().and_then(|number: usize| swap.steps.get(number));
            unmet.push(Unmet { path: step.map_or(path, |step| step.path.clone()), what });
        }
        Ok(unmet)
    }

    fn roll_back(&self, staging: &Staging, swap: &Swap) -> Result<Vec<Kept>> {
        self.kept(Order::RollBack(staging.clone(), swap.clone()), Some(swap))
    }

    fn end_staging(&self, staging: &Staging, done: Option<&Swap>) -> Result<Vec<Kept>> {
        self.kept(Order::EndStaging(staging.clone(), done.cloned()), done)
    }
}
