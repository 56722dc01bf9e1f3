//! How much of each pack is of use, and from that, which packs gc replaces.
//!
//! Only the one copy by which a needed object is present is of use. Its bases keep their packs
//! alive, but count as waste unless they are needed themselves.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::needs::Needs;
use crate::base::error::Result;
use crate::format::FileName;
use crate::store::{Index, PackInfo};

/// Repacking starts when more than one part in this many is waste, and goes on to half of that.
pub(super) const WASTE_PARTS: u64 = 10;

/// Packs below each of these sizes are a tier. Gathering a full one lifts its data to a higher one.
const TIERS: [u64; 3] = [32 << 10, 256 << 10, 2 << 20];
const PACKS_IN_A_FULL_TIER: usize = 16;

/// Some objects: their own bytes, and their share of their blocks' stored bytes.
#[derive(Clone, Copy, Default)]
struct Amount {
    plain: u64,
    stored: f64,
}

impl Amount {
    fn add(&mut self, other: Self) {
        (self.plain, self.stored) = (self.plain + other.plain, self.stored + other.stored);
    }
}

struct Pack {
    name: FileName,
    info: PackInfo,
    all: Amount,
    used: Amount,
    /// The groups that lie in it or rest on it.
    groups: Vec<usize>,
    chosen: bool,
    spared: bool,
}

impl Pack {
    fn waste(&self) -> u64 {
        if self.used.plain == 0 {
            return self.info.size;
        }
        let share = (1.0 - self.used.stored / self.all.stored).clamp(0.0, 1.0);
        if self.used.plain >= self.all.plain { 0 } else { ((self.info.size as f64 * share) as u64).max(1) }
    }
}

pub(super) struct Usage {
    packs: Vec<Pack>,
    /// Needed objects that lie in one pack and rest on the same others. They move if any of those goes.
    groups: Vec<(usize, Amount)>,
}

/// The packs that one round of gc retires.
#[derive(Default)]
pub(super) struct Plan {
    /// Nothing needed lies in these or rests on them.
    pub dead: BTreeSet<FileName>,
    pub repacked: BTreeSet<FileName>,
    /// About how much is written again, and how much waste stays.
    pub moved_bytes: u64,
    pub waste_left: u64,
    /// Whether more would have been repacked, but for the budget.
    pub unfinished: bool,
}

impl Usage {
    pub fn measure(index: &Index, needs: &Needs, spared: &BTreeSet<FileName>) -> Result<Self> {
        let pack = |&(name, info): &(FileName, PackInfo)| {
            let (all, used, groups) = Default::default();
            Pack { name, info, all, used, groups, chosen: false, spared: spared.contains(&name) }
        };
        let mut usage = Self { packs: index.packs().iter().map(pack).collect(), groups: Vec::new() };
        let mut blocks: HashMap<(u32, u32), (u32, u32)> = HashMap::new();
        for row in index.rows() {
            let row = row?;
            let (_, plain) = blocks.entry((row.pack, row.offset)).or_insert((row.length, 0));
            *plain = (*plain).max(row.start + row.size);
        }
        for (&(pack, _), &(stored, plain)) in &blocks {
            usage.packs[pack as usize].all.add(Amount { plain: plain.into(), stored: stored.into() });
        }
        let mut groups: BTreeMap<(u32, Vec<u32>), Amount> = BTreeMap::new();
        for (id, _) in &needs.objects {
            let chain = index.chain(id)?.unwrap_or_default();
            let Some((row, bases)) = chain.split_last() else { continue };
            let others: BTreeSet<u32> = bases.iter().map(|base| base.pack).filter(|pack| *pack != row.pack).collect();
            let block = blocks.get(&(row.pack, row.offset)).map_or(0, |(_, plain)| *plain).max(1);
            let stored = f64::from(row.length) * f64::from(row.size) / f64::from(block);
            let group = groups.entry((row.pack, others.into_iter().collect())).or_default();
            group.add(Amount { plain: row.size.into(), stored });
        }
        for ((home, others), amount) in groups {
            usage.packs[home as usize].used.add(amount);
            others.into_iter().chain([home]).for_each(|at| usage.packs[at as usize].groups.push(usage.groups.len()));
            usage.groups.push((home as usize, amount));
        }
        Ok(usage)
    }

    /// A pack that passes for sound, though neither a segment nor its own directory says what it holds.
    pub fn unknown_pack(&self) -> Option<FileName> {
        self.packs.iter().find(|pack| pack.all.stored == 0.0 && !pack.info.damaged).map(|pack| pack.name)
    }

    fn candidates(&self) -> impl Iterator<Item = (usize, &Pack)> {
        self.packs.iter().enumerate().filter(|(_, pack)| !pack.chosen && !pack.spared)
    }

    pub fn waste(&self) -> u64 {
        self.candidates().map(|(_, pack)| pack.waste()).sum()
    }

    /// Takes a pack out. What rested on it will be stored again, and so becomes waste where it lies.
    /// Returns the bytes that move, and the waste that this adds to the packs that stay.
    fn choose(&mut self, at: usize) -> (u64, u64) {
        self.packs[at].chosen = true;
        let (mut moved, mut added) = (0.0, 0);
        for group in std::mem::take(&mut self.packs[at].groups) {
            let (home, amount) = &mut self.groups[group];
            let (home, amount) = (&mut self.packs[*home], std::mem::take(amount));
            let before = home.waste();
            home.used = Amount { plain: home.used.plain - amount.plain, stored: home.used.stored - amount.stored };
            added += if home.chosen || home.spared { 0 } else { home.waste().saturating_sub(before) };
            moved += amount.stored;
        }
        (moved as u64, added)
    }

    /// With `full`, no waste at all is left. About `budget` bytes move at the most.
    pub fn plan(mut self, full: bool, budget: u64) -> Plan {
        let mut plan = Plan::default();
        for pack in self.packs.iter_mut().filter(|pack| !pack.spared && !pack.info.damaged && pack.groups.is_empty()) {
            pack.chosen = true;
            plan.dead.insert(pack.name);
        }
        let useful: u64 = self.packs.iter().map(|pack| pack.info.size - pack.waste()).sum();
        let allowed = match self.waste() {
            _ if full => 0,
            waste if waste * WASTE_PARTS > useful + waste => useful / (2 * WASTE_PARTS),
            _ => useful / WASTE_PARTS + useful / WASTE_PARTS.pow(2),
        };
        let small = to_gather(self.candidates().map(|(_, pack)| (&pack.name, &pack.info)));
        let must_go = |pack: &Pack| !pack.chosen && (pack.info.damaged || small.contains(&pack.name));
        for at in 0..self.packs.len() {
            if must_go(&self.packs[at]) {
                plan.moved_bytes += self.choose(at).0;
            }
        }
        // Each choice may make other packs wasteful, so the order is made afresh until none is left.
        loop {
            let mut waste = self.waste();
            let share = |pack: &Pack| pack.waste() as f64 / pack.info.size as f64;
            let mut order: Vec<_> = self.candidates().map(|(at, pack)| (at, share(pack))).collect();
            order.retain(|(_, share)| *share > 0.0);
            order.sort_by(|a, b| b.1.total_cmp(&a.1));
            plan.unfinished = waste > allowed && plan.moved_bytes >= budget;
            if waste <= allowed || plan.unfinished || order.is_empty() {
                break;
            }
            for &(at, share) in &order {
                if waste <= allowed || plan.moved_bytes >= budget || share < order[0].1 / 2.0 {
                    break;
                }
                waste -= self.packs[at].waste();
                let (moved, added) = self.choose(at);
                (plan.moved_bytes, waste) = (plan.moved_bytes + moved, waste + added);
            }
        }
        // These cost nothing more to drop, as all that was of use in them moves anyway.
        let emptied = |pack: &Pack| pack.groups.iter().all(|group| self.groups[*group].1.plain == 0);
        let emptied: Vec<usize> = self.candidates().filter(|(_, pack)| emptied(pack)).map(|(at, _)| at).collect();
        emptied.into_iter().for_each(|at| self.packs[at].chosen = true);
        plan.waste_left = self.waste();
        let chosen = self.packs.iter().filter(|pack| pack.chosen).map(|pack| pack.name);
        plan.repacked = chosen.filter(|name| !plan.dead.contains(name)).collect();
        plan
    }
}

/// The packs in every tier that is full.
pub(super) fn to_gather<'a>(packs: impl Iterator<Item = (&'a FileName, &'a PackInfo)>) -> BTreeSet<FileName> {
    let mut tiers: [Vec<FileName>; TIERS.len()] = Default::default();
    for (name, info) in packs {
        TIERS.iter().position(|limit| info.size < *limit).into_iter().for_each(|tier| tiers[tier].push(*name));
    }
    tiers.into_iter().filter(|tier| tier.len() >= PACKS_IN_A_FULL_TIER).flatten().collect()
}
