//! Garbage collection, without locks: survey, plan, and retire, in rounds that each free space.
//!
//! It deletes nothing while a live pack, a tree or a log entry that it goes by cannot be read.

use serde::Serialize;

use super::inventory::Inventory;
use super::retire::Collector;
use super::survey::{Grace, Survey};
use super::usage::{WASTE_PARTS, to_gather};
use crate::base::error::{ErrorKind, Result};
use crate::store::{State, Store, is_damage};

/// One round writes about this much, and what earlier rounds freed, before it deletes.
const FIRST_BUDGET: u64 = 256 << 20;

/// The round that has no budget, so that there is a last one.
const LAST_ROUND: u32 = 16;

/// How often gc starts again because others changed the store under it.
const RETRIES: u32 = 4;

/// In the cache: what [`signs_of_waste`] was when a survey last found too little.
const LAST_SIGNS: &str = "gc/signs";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GcOptions {
    /// Spare nothing for being recent.
    pub now: bool,
    /// Leave no waste at all. It implies `now`.
    pub full: bool,
    pub dry_run: bool,
}

/// What gc did or, in a dry run, about what it would do.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Collected {
    /// Deleted, less written.
    pub freed_bytes: u64,
    pub deleted_files: u64,
    pub repacked_packs: u64,
    pub written_bytes: u64,
    /// Still in packs, and not worth a rewrite.
    pub waste_bytes: u64,
    /// In uncommitted files that are under a day old.
    pub spared_bytes: u64,
}

pub(crate) fn gc(store: &Store, options: GcOptions) -> Result<Collected> {
    collect(store, options, false).map(Option::unwrap_or_default)
}

/// Runs gc if over a tenth of the store is waste, or packs are damaged or many are small.
pub(crate) fn gc_if_worthwhile(store: &Store) -> Result<Option<Collected>> {
    collect(store, GcOptions::default(), true)
}

fn collect(store: &Store, options: GcOptions, if_worthwhile: bool) -> Result<Option<Collected>> {
    let grace = Grace((!options.now && !options.full).then(|| store.system().clock.now()));
    let mut run = Run { store, options, grace, collector: Collector::new(store), report: Collected::default() };
    let (mut round, mut retries) = (0, 0);
    loop {
        let inventory = Inventory::take(store)?;
        round += 1;
        match run.round(&inventory, round, if_worthwhile && round == 1) {
            Ok(Outcome::NotWorthwhile) => return Ok(None),
            Ok(Outcome::Estimated) => return Ok(Some(run.report)),
            Ok(Outcome::Unfinished) => {}
            Ok(Outcome::Finished) => return Ok(Some(run.finish())),
            Err(error) => {
                // What looks like damage may be another gc's work.
                let moved = is_damage(&error) && store.refresh()?.has_lost_packs_since(&inventory.state);
                retries += 1;
                if retries > RETRIES || !(moved || error.kind() == ErrorKind::Overtaken) {
                    return Err(error.within("gc stopped"));
                }
            }
        }
    }
}

enum Outcome {
    NotWorthwhile,
    Estimated,
    Unfinished,
    Finished,
}

struct Run<'a> {
    store: &'a Store,
    options: GcOptions,
    grace: Grace,
    collector: Collector<'a>,
    report: Collected,
}

impl Run<'_> {
    fn round(&mut self, inventory: &Inventory, round: u32, if_worthwhile: bool) -> Result<Outcome> {
        let state = &inventory.state;
        let survey = if if_worthwhile {
            self.survey_if_worthwhile(inventory)?
        } else {
            Some(Survey::take(self.store, inventory, self.grace)?)
        };
        let Some(Survey { reader, needs, usage, leftovers, relies_on_damage }) = survey else {
            return Ok(Outcome::NotWorthwhile);
        };
        let bounded = round < LAST_ROUND && !self.options.dry_run;
        let plan = usage.plan(self.options.full, if bounded { FIRST_BUDGET + self.freed() } else { u64::MAX });
        (self.report.waste_bytes, self.report.spared_bytes) = (plan.waste_left, leftovers.spared_bytes);
        if self.options.dry_run {
            let packs = || plan.dead.iter().chain(&plan.repacked);
            let deleted = packs().map(|name| state.packs[name].size).sum::<u64>() + leftovers.bytes();
            self.report.deleted_files = (packs().count() + leftovers.strays.len() + leftovers.unfinished.len()) as u64;
            (self.report.repacked_packs, self.report.written_bytes) = (plan.repacked.len() as u64, plan.moved_bytes);
            self.report.freed_bytes = deleted.saturating_sub(plan.moved_bytes);
            return Ok(Outcome::Estimated);
        }

        // First what takes no room to remove, as the disk may be full.
        self.collector.delete(leftovers.unfinished.into_iter().map(|file| (file.name, file.size)))?;
        let (index, all) = (reader.index(), &plan.dead | &plan.repacked);
        if !relies_on_damage {
            self.collector.discard(&index, &needs, &plan.dead, &leftovers.strays)?;
        }
        if !plan.repacked.is_empty() || relies_on_damage {
            self.collector.repack(&reader, &needs, &all)?;
            self.report.repacked_packs += plan.repacked.len() as u64;
        }
        if plan.unfinished || relies_on_damage {
            return Ok(Outcome::Unfinished);
        }
        self.collector.compact_index(if self.options.full { u64::MAX } else { WASTE_PARTS })?;
        Ok(Outcome::Finished)
    }

    fn survey_if_worthwhile(&self, inventory: &Inventory) -> Result<Option<Survey>> {
        let (state, cache) = (&inventory.state, self.store.cache());
        let spared = self.grace.spared_packs(state);
        let small = to_gather(state.packs.iter().filter(|(name, _)| !spared.contains(name)));
        let stored: u64 = state.packs.values().map(|pack| pack.size).sum();
        let leftovers = self.grace.leftovers(inventory).bytes();
        let too_much = |waste: u64| waste > (stored + leftovers) / WASTE_PARTS;
        let due = !small.is_empty() || too_much(leftovers) || state.packs.values().any(|pack| pack.damaged);
        let signs = signs_of_waste(state, spared.len());
        if !due && (signs == 0 || cache.get(LAST_SIGNS).is_some_and(|last| last == signs.to_le_bytes())) {
            return Ok(None);
        }
        let survey = Survey::take(self.store, inventory, self.grace)?;
        if due || too_much(survey.usage.waste() + leftovers) {
            return Ok(Some(survey));
        }
        cache.put(LAST_SIGNS, &signs.to_le_bytes());
        Ok(None)
    }

    fn freed(&self) -> u64 {
        self.collector.deleted.values().sum::<u64>().saturating_sub(self.collector.written_bytes)
    }

    fn finish(self) -> Collected {
        self.store.prune_cache();
        // The signs can fall when packs go, and must not pass for an earlier value.
        self.store.cache().remove(LAST_SIGNS);
        if self.options.full {
            // Its fingerprints could confirm a guess about a file that is forgotten by now.
            crate::root::StatCache::clear(self.store.cache());
        }
        Collected {
            freed_bytes: self.freed(),
            deleted_files: self.collector.deleted.len() as u64,
            written_bytes: self.collector.written_bytes,
            ..self.report
        }
    }
}

/// A number that grows whenever data may have died: a snapshot was forgotten, or a writer's resume points lapsed.
fn signs_of_waste(state: &State, spared: usize) -> u64 {
    let given = state.histories.values().flat_map(|history| [history.last_saved, history.last_safety]);
    let forgotten = given.fold(0, u64::wrapping_add).wrapping_sub(state.all_snapshots().count() as u64);
    let lapsed = state.packs.values().filter(|pack| pack.resume_point.is_some()).count() - spared;
    forgotten.wrapping_add(lapsed as u64)
}
