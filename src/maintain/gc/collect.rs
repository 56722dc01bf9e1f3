//! Garbage collection, without locks: survey, plan, and retire, in rounds that each free space.
//!
//! It deletes nothing while a live pack, a tree or a log entry that it goes by cannot be read.

use std::collections::BTreeSet;

use tracing::debug;

use super::grace::{Grace, Leftovers};
use super::retire::{Collector, Compaction};
use super::survey::Survey;
use super::usage::{Aim, GcPlan};
use super::worth::{LAST_WASTE_COUNTER, survey_if_worthwhile};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::{State, StoreFormat};
use crate::maintain::inventory::{Inventory, refuse_conflict_copies};
use crate::root::StatCache;
use crate::store::{EntriesOfFormat1, Store, Urgency, is_damage};

/// A round writes about this much, and as much again as earlier rounds have freed, before it deletes anything.
/// So gc needs little free space, however much it has to repack.
const FIRST_BUDGET: u64 = 256 << 20;

/// From this round on only the free space limits a round, since each repeats the survey.
const LAST_SMALL_ROUND: usize = 16;

/// A round plans to fill this share of the free space. Its size is only an estimate, and it writes an index too.
const SHARE_OF_ROOM: f64 = 0.8;

/// The plans are made this many times smaller after the disk has filled up all the same.
const CAUTION: f64 = 4.0;

/// How often gc starts again because others changed the store under it, or the disk filled up.
const RETRIES: u32 = 4;

/// Once this much is freed, the store may need a smaller reserve.
const WORTH_A_NEW_RESERVE: u64 = 4 << 20;

/// With fewer entries than this, the log is not worth a new base.
const LONG_LOG: u64 = 30;

/// A longer log waits for no retired pack. The nightly job leaves those alone until gc is worthwhile, which may be never.
const OVERLONG_LOG: u64 = 300;

/// The clients of an append-only store merge no segments, so gc does once there are more than this.
const MANY_SEGMENTS: usize = 24;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GcOptions {
    /// Spare nothing for being recent.
    pub now: bool,
    /// Leave no waste at all. It implies `now`.
    pub full: bool,
    pub dry_run: bool,
}

/// What gc did or, in a dry run, about what it would do.
#[derive(Clone, Debug, Default)]
pub(crate) struct Collected {
    /// What was deleted, less what was written.
    pub freed_bytes: u64,
    pub deleted_files: u64,
    pub repacked_packs: u64,
    pub written_bytes: u64,
    /// What is no longer needed and stays in its packs, because it is not worth a rewrite.
    pub waste_bytes: u64,
    /// The size of the uncommitted files that stay because they are under a day old.
    pub spared_bytes: u64,
}

pub(crate) fn gc(store: &Store, options: GcOptions) -> Result<Collected> {
    Ok(store.holding_pages(|| GcRun::new(store, options).collect(When::Always))?.unwrap_or_default())
}

/// Runs gc if over a tenth of the store is waste, packs are damaged or many are small, or the log is long.
pub(crate) fn gc_if_worthwhile(store: &Store) -> Result<Option<Collected>> {
    store.holding_pages(|| GcRun::new(store, GcOptions::default()).collect(When::IfWorthwhile))
}

fn has_unmerged_segments(state: &State) -> bool {
    state.is_append_only() && state.segments.len() > MANY_SEGMENTS
}

#[derive(Clone, Copy)]
enum When {
    Always,
    IfWorthwhile,
}

enum RoundEnd {
    NotWorthwhile,
    /// A dry run has filled in the report.
    Estimated,
    Unfinished,
    Finished,
}

struct GcRun<'a> {
    store: &'a Store,
    options: GcOptions,
    grace: Grace,
    collector: Collector<'a>,
    /// The number of the current round, from 1.
    round: usize,
    /// The share of the free space that a round plans to fill.
    share_of_room: f64,
    report: Collected,
}

impl<'a> GcRun<'a> {
    fn new(store: &'a Store, options: GcOptions) -> Self {
        let grace = if options.now || options.full { Grace::None } else { Grace::Around(store.system().clock.now()) };
        Self {
            store,
            options,
            grace,
            collector: Collector::new(store),
            round: 0,
            share_of_room: SHARE_OF_ROOM,
            report: Collected::default(),
        }
    }

    /// Runs rounds until one finishes. `None` means that gc was not worthwhile.
    fn collect(mut self, when: When) -> Result<Option<Collected>> {
        if !self.options.dry_run {
            self.store.check_may_remove()?;
        }
        refuse_conflict_copies(self.store).map_err(|error| error.within("gc stopped"))?;
        // A round that leaves work for the next retires a pack, so this many are enough unless others make more work.
        let most_rounds = LAST_SMALL_ROUND + self.store.state().packs.len();
        let mut retries = 0;
        loop {
            self.round += 1;
            let mut surveyed = self.store.state();
            let outcome = self.store.making_room(|| {
                let inventory = Inventory::take(self.store)?;
                surveyed = inventory.state.clone();
                self.run_round(&inventory, when)
            });
            let error = match outcome {
                Ok(RoundEnd::NotWorthwhile) => return Ok(None),
                Ok(RoundEnd::Estimated) => return Ok(Some(self.report)),
                Ok(RoundEnd::Finished) => return Ok(Some(self.finish())),
                Ok(RoundEnd::Unfinished) if self.round < most_rounds => continue,
                Ok(RoundEnd::Unfinished) => Error::overtaken(),
                Err(error) => error,
            };
            if error.is_disk_full() {
                self.share_of_room /= CAUTION;
            }
            if !self.is_worth_a_retry(&error, &surveyed)? || retries == RETRIES {
                return Err(error.within("gc stopped"));
            }
            retries += 1;
            debug!(retries, %error, "a round of gc failed; retrying");
        }
    }

    /// Whether a round failed for want of room, or because the store changed. A pack that another gc has just deleted
    /// looks like damage.
    fn is_worth_a_retry(&self, error: &Error, surveyed: &State) -> Result<bool> {
        if is_damage(error) {
            return Ok(self.store.refresh()?.has_lost_packs_since(surveyed));
        }
        Ok(error.kind() == ErrorKind::Overtaken || error.is_disk_full())
    }

    fn run_round(&mut self, inventory: &Inventory, when: When) -> Result<RoundEnd> {
        let store = self.store;
        let may_skip = matches!(when, When::IfWorthwhile) && self.round == 1 && !store.keys().is_rotating();
        let survey = if may_skip {
            survey_if_worthwhile(store, inventory, self.grace)?
        } else {
            Some(Survey::take(store, inventory, self.grace)?)
        };
        let Some(Survey { reader, mut needs, usage, leftovers, relies_on_damage }) = survey else {
            // The verify reports damage. Until it is mended, the log may be needed whole.
            if store.check_writable().is_ok() && inventory.refuse_lost_files().is_ok() {
                if has_unmerged_segments(&inventory.state) {
                    self.collector.compact_index(Compaction::Always)?;
                }
                self.tidy_log_and_keys()?;
            }
            return Ok(if self.collector.deleted_files() == 0 { RoundEnd::NotWorthwhile } else { RoundEnd::Finished });
        };
        let stale_before = store.keys().stale_before();
        let plan = usage.plan(Aim { full: self.options.full, stale_before, budget: self.budget() });
        debug!(
            round = self.round,
            dead_packs = plan.dead.len(),
            repacked_packs = plan.repacked.len(),
            moved_bytes = plan.moved_bytes,
            leftovers = leftovers.count(),
            "planned a round of gc"
        );
        self.report.waste_bytes = plan.waste_left;
        self.report.spared_bytes = leftovers.spared_bytes;
        self.collector.parity = inventory.parity_sizes();
        if self.options.dry_run {
            self.estimate(&inventory.state, &plan, &leftovers);
            return Ok(RoundEnd::Estimated);
        }

        // What takes no room to remove goes first, as the disk may be full.
        self.collector.delete_unfinished(&leftovers.unfinished)?;
        let mut held = BTreeSet::new();
        // While a needed object is only in a damaged pack, no proof can succeed. Repacking stores it again first.
        if !relies_on_damage {
            held = self.collector.discard(&reader.index(), &mut needs, &plan.dead, &leftovers.strays)?;
        }
        if !plan.repacked.is_empty() || relies_on_damage {
            held = self.collector.repack(&mut needs, &(&plan.dead | &plan.repacked))?;
            self.report.repacked_packs += plan.repacked.difference(&held).count() as u64;
        }
        // What new snapshots rely on is left to the next gc, unless something was promised about it.
        let is_promised = self.options.full || stale_before > 0;
        if plan.unfinished || relies_on_damage || (is_promised && !held.is_empty()) {
            return Ok(RoundEnd::Unfinished);
        }
        let usual = if self.options.full { Compaction::Full } else { Compaction::IfWasteful };
        let is_needed = stale_before > 0 || has_unmerged_segments(&inventory.state);
        self.collector.compact_index(if is_needed { Compaction::Always } else { usual })?;
        let is_log_short = self.tidy_log_and_keys()?;
        // Another gc has left a retired pack since the survey, and the next round deletes it.
        if self.options.full && !is_log_short {
            return Ok(RoundEnd::Unfinished);
        }
        if stale_before > 0 && !store.keys().end_rotation()? {
            return Ok(RoundEnd::Unfinished);
        }
        Ok(RoundEnd::Finished)
    }

    /// Deletes the files of removed keys, and in format 2 the log's old entries. Returns false if those have to wait.
    fn tidy_log_and_keys(&mut self) -> Result<bool> {
        let store = self.store;
        store.keys().tidy()?;
        let log = store.log();
        let floor = log.state.floor();
        // The entry that raises the floor always lies above it.
        let most_entries = if self.options.full { 1 } else { LONG_LOG };
        let entries = log.head.saturating_sub(floor);
        let mut is_log_short = true;
        if log.format == StoreFormat::Two {
            if entries > OVERLONG_LOG || floor < store.keys().stale_before() || store.is_settled_above_floor()? {
                self.collector.raise_floor(Urgency::Now)?;
            } else if entries > most_entries {
                self.collector.raise_floor(Urgency::CanWait)?;
                is_log_short = store.state().floor() >= log.head;
            }
        }
        let leaves_nothing_old = self.options.full || store.keys().is_rotating();
        self.collector.delete_void_log_files(if leaves_nothing_old {
            EntriesOfFormat1::Delete
        } else {
            EntriesOfFormat1::KeepDuringGrace
        })?;
        Ok(is_log_short)
    }

    /// About how many bytes this round may write.
    fn budget(&self) -> u64 {
        if self.options.dry_run {
            return u64::MAX;
        }
        let usual = if self.round < LAST_SMALL_ROUND { FIRST_BUDGET + self.collector.freed_bytes() } else { u64::MAX };
        let free_bytes = self.store.backend().room().and_then(|room| room.free_bytes());
        match free_bytes {
            Some(free) => usual.min((free as f64 * self.share_of_room) as u64),
            // A server does not say what is free, so only a failure shows that there is too little.
            None => (usual as f64 * self.share_of_room / SHARE_OF_ROOM) as u64,
        }
    }

    fn estimate(&mut self, state: &State, plan: &GcPlan, leftovers: &Leftovers) {
        let mut sizes = Vec::new();
        for name in plan.dead.iter().chain(&plan.repacked) {
            sizes.push(state.packs[name].size);
            sizes.extend(self.collector.parity.get(name));
        }
        let pack_bytes: u64 = sizes.iter().sum();
        self.report.deleted_files = (sizes.len() + leftovers.count()) as u64;
        self.report.repacked_packs = plan.repacked.len() as u64;
        self.report.written_bytes = plan.moved_bytes;
        self.report.freed_bytes = (pack_bytes + leftovers.bytes()).saturating_sub(plan.moved_bytes);
    }

    fn finish(self) -> Collected {
        self.store.prune_cache();
        if self.collector.freed_bytes() >= WORTH_A_NEW_RESERVE {
            self.store.renew_reserve();
        }
        // Retiring the packs of old resume points lowers the counter. It could then climb back to the cached value,
        // and a survey that is needed would be skipped.
        self.store.cache().remove(LAST_WASTE_COUNTER);
        if self.options.full {
            // A full gc promises that nothing of forgotten files is left. The stat cache has fingerprints of files,
            // with which someone could confirm a guess about one of them.
            StatCache::clear(self.store.cache());
            self.store.remove_digest();
        }
        Collected {
            freed_bytes: self.collector.freed_bytes(),
            deleted_files: self.collector.deleted_files(),
            written_bytes: self.collector.written_bytes(),
            ..self.report
        }
    }
}
