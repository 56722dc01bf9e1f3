//! Garbage collection, without locks: survey, plan, and retire, in rounds that each free space.
//!
//! It deletes nothing while a live pack, a tree or a log entry that it goes by cannot be read.

use tracing::debug;

use super::grace::{Grace, Leftovers};
use super::retire::{Collector, Compaction};
use super::survey::Survey;
use super::usage::{GcPlan, WASTE_PARTS, packs_to_gather};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::store::State;
use crate::maintain::inventory::Inventory;
use crate::root::StatCache;
use crate::store::{Store, is_damage};

/// A round writes about this much, and as much again as earlier rounds have freed, before it deletes anything.
/// So gc needs little free space, however much it has to repack.
const FIRST_BUDGET: u64 = 256 << 20;

/// From this round on there is no budget, so that gc ends even if its rounds free little.
const LAST_ROUND: u32 = 16;

/// How often gc starts again because others changed the store under it. Each retry repeats the survey.
const RETRIES: u32 = 4;

/// The name in the cache of the [`waste_counter`] at the last survey that found too little to be worth a gc.
const LAST_WASTE_COUNTER: &str = "gc/signs";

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
    Ok(GcRun::new(store, options).collect(When::Always)?.unwrap_or_default())
}

/// Runs gc if over a tenth of the store is waste, or packs are damaged or many are small.
pub(crate) fn gc_if_worthwhile(store: &Store) -> Result<Option<Collected>> {
    GcRun::new(store, GcOptions::default()).collect(When::IfWorthwhile)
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
    round: u32,
    report: Collected,
}

impl<'a> GcRun<'a> {
    fn new(store: &'a Store, options: GcOptions) -> Self {
        let grace = if options.now || options.full { Grace::None } else { Grace::Around(store.system().clock.now()) };
        Self { store, options, grace, collector: Collector::new(store), round: 0, report: Collected::default() }
    }

    /// Runs rounds until one finishes. `None` means that gc was not worthwhile.
    fn collect(mut self, when: When) -> Result<Option<Collected>> {
        let mut retries = 0;
        loop {
            let inventory = Inventory::take(self.store)?;
            self.round += 1;
            match self.run_round(&inventory, when) {
                Ok(RoundEnd::NotWorthwhile) => return Ok(None),
                Ok(RoundEnd::Estimated) => return Ok(Some(self.report)),
                Ok(RoundEnd::Finished) => return Ok(Some(self.finish())),
                Ok(RoundEnd::Unfinished) => {}
                Err(error) => {
                    if !self.was_overtaken(&error, &inventory)? || retries == RETRIES {
                        return Err(error.within("gc stopped"));
                    }
                    retries += 1;
                    debug!(retries, %error, "the store changed under gc; retrying");
                }
            }
        }
    }

    /// Whether a round failed because the store changed. A pack that another gc has just deleted looks like damage.
    fn was_overtaken(&self, error: &Error, inventory: &Inventory) -> Result<bool> {
        if is_damage(error) {
            return Ok(self.store.refresh()?.has_lost_packs_since(&inventory.state));
        }
        Ok(error.kind() == ErrorKind::Overtaken)
    }

    fn run_round(&mut self, inventory: &Inventory, when: When) -> Result<RoundEnd> {
        let survey = match when {
            When::IfWorthwhile if self.round == 1 => self.survey_if_worthwhile(inventory)?,
            _ => Some(Survey::take(self.store, inventory, self.grace)?),
        };
        let Some(Survey { reader, needs, usage, leftovers, relies_on_damage }) = survey else {
            return Ok(RoundEnd::NotWorthwhile);
        };
        let plan = usage.plan(self.options.full, self.budget());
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
        if self.options.dry_run {
            self.estimate(&inventory.state, &plan, &leftovers);
            return Ok(RoundEnd::Estimated);
        }

        // What takes no room to remove goes first, as the disk may be full.
        self.collector.delete_unfinished(&leftovers.unfinished)?;
        // While a needed object is only in a damaged pack, no proof can succeed. Repacking stores it again first.
        if !relies_on_damage {
            self.collector.discard(&reader.index(), &needs, &plan.dead, &leftovers.strays)?;
        }
        if !plan.repacked.is_empty() || relies_on_damage {
            self.collector.repack(&reader, &needs, &(&plan.dead | &plan.repacked))?;
            self.report.repacked_packs += plan.repacked.len() as u64;
        }
        if plan.unfinished || relies_on_damage {
            return Ok(RoundEnd::Unfinished);
        }
        self.collector.compact_index(if self.options.full { Compaction::Full } else { Compaction::IfWasteful })?;
        Ok(RoundEnd::Finished)
    }

    /// About how many bytes this round may write.
    fn budget(&self) -> u64 {
        if self.options.dry_run || self.round >= LAST_ROUND {
            return u64::MAX;
        }
        FIRST_BUDGET + self.collector.freed_bytes()
    }

    fn estimate(&mut self, state: &State, plan: &GcPlan, leftovers: &Leftovers) {
        let pack_bytes: u64 = plan.dead.iter().chain(&plan.repacked).map(|name| state.packs[name].size).sum();
        self.report.deleted_files = (plan.dead.len() + plan.repacked.len() + leftovers.count()) as u64;
        self.report.repacked_packs = plan.repacked.len() as u64;
        self.report.written_bytes = plan.moved_bytes;
        self.report.freed_bytes = (pack_bytes + leftovers.bytes()).saturating_sub(plan.moved_bytes);
    }

    /// A survey walks every snapshot, so it is taken only if the log and the listing suggest that there may be work.
    fn survey_if_worthwhile(&self, inventory: &Inventory) -> Result<Option<Survey>> {
        let state = &inventory.state;
        let spared = self.grace.spared_packs(state);
        let leftover_bytes = self.grace.leftovers(inventory).bytes();
        let pack_bytes: u64 = state.packs.values().map(|pack| pack.size).sum();
        let tolerated_waste = (pack_bytes + leftover_bytes) / WASTE_PARTS;

        let small = packs_to_gather(state.packs.iter().filter(|(name, _)| !spared.contains(name)));
        let has_damage = state.packs.values().any(|pack| pack.damaged);
        if !small.is_empty() || has_damage || leftover_bytes > tolerated_waste {
            debug!(small_packs = small.len(), has_damage, leftover_bytes, "gc is due");
            return Ok(Some(Survey::take(self.store, inventory, self.grace)?));
        }

        let cache = self.store.cache();
        let counter = waste_counter(state, spared.len());
        if counter == 0 || cache.get(LAST_WASTE_COUNTER).is_some_and(|last| last == counter.to_le_bytes()) {
            debug!("gc is skipped, as no data can have become waste since the last survey");
            return Ok(None);
        }
        let survey = Survey::take(self.store, inventory, self.grace)?;
        let waste = survey.usage.waste() + leftover_bytes;
        if waste > tolerated_waste {
            return Ok(Some(survey));
        }
        debug!(waste, tolerated_waste, "gc is skipped, as there is too little waste");
        cache.put(LAST_WASTE_COUNTER, &counter.to_le_bytes());
        Ok(None)
    }

    fn finish(self) -> Collected {
        self.store.prune_cache();
        // Retiring the packs of old resume points lowers the counter. It could then climb back to the cached value,
        // and a survey that is needed would be skipped.
        self.store.cache().remove(LAST_WASTE_COUNTER);
        if self.options.full {
            // A full gc promises that nothing of forgotten files is left. The stat cache has fingerprints of files,
            // with which someone could confirm a guess about one of them.
            StatCache::clear(self.store.cache());
        }
        Collected {
            freed_bytes: self.collector.freed_bytes(),
            deleted_files: self.collector.deleted_files(),
            written_bytes: self.collector.written_bytes(),
            ..self.report
        }
    }
}

/// A number that grows whenever data may have become waste: when a snapshot is forgotten, and when the packs of a
/// resume point are no longer spared. Its arithmetic wraps, since a crafted log may hold any version numbers.
fn waste_counter(state: &State, spared_packs: usize) -> u64 {
    let mut versions_given = 0u64;
    for history in state.histories.values() {
        versions_given = versions_given.wrapping_add(history.last_saved).wrapping_add(history.last_safety);
    }
    let forgotten = versions_given.wrapping_sub(state.all_snapshots().count() as u64);
    let no_longer_spared = state.packs.values().filter(|pack| pack.resume_point.is_some()).count() - spared_packs;
    forgotten.wrapping_add(no_longer_spared as u64)
}
