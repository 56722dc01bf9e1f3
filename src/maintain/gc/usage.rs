//! How much of each pack is of use, and from that, which packs gc replaces. Planning changes nothing in the store.
//!
//! Only the one copy by which a needed object is present is of use. Its bases keep their packs
//! alive, but count as waste unless they are needed themselves.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::base::error::Result;
use crate::format::FileName;
use crate::format::store::PackInfo;
use crate::maintain::needs::Needs;
use crate::store::Index;

/// Repacking starts when more than one part in this many is waste. It goes on to half of that, so that it is not due
/// again the next night.
pub(super) const WASTE_PARTS: u64 = 10;

/// Packs below each of these sizes are a tier. Gathering a full one lifts its data to a higher one, so small packs
/// stay few, and no byte is rewritten more than a few times for that.
const TIERS: [u64; 3] = [32 << 10, 256 << 10, 2 << 20];
const PACKS_IN_A_FULL_TIER: usize = 16;

/// The packs that one round of gc retires.
#[derive(Default)]
pub(super) struct GcPlan {
    /// Nothing needed lies in these or has a base in them.
    pub dead: BTreeSet<FileName>,
    pub repacked: BTreeSet<FileName>,
    /// About how much is written again.
    pub moved_bytes: u64,
    /// About how much waste stays.
    pub waste_left: u64,
    /// Whether more would have been repacked, but for the budget.
    pub unfinished: bool,
}

/// What one round of gc is to achieve, and with how much writing.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    /// Leave no waste at all.
    pub full: bool,
    /// The packs whose writers had not seen this entry all go, as they are sealed under an old master key.
    pub stale_before: u64,
    /// About how many bytes may move. If no pack fits in this, one goes all the same.
    pub budget: u64,
}

/// The size of some objects.
#[derive(Clone, Copy, Default)]
struct Amount {
    /// Their own bytes. This is exact.
    plain: u64,
    /// Their share of their blocks' stored bytes, as if all members of a block compressed alike.
    stored: f64,
}

impl Amount {
    fn add(&mut self, other: Self) {
        self.plain += other.plain;
        self.stored += other.stored;
    }

    fn subtract(&mut self, other: Self) {
        self.plain -= other.plain;
        self.stored -= other.stored;
    }
}

struct PackUsage {
    name: FileName,
    info: PackInfo,
    all: Amount,
    used: Amount,
    /// The positions of the groups that lie in it or have a base in it.
    groups: Vec<usize>,
    /// Whether the plan retires it.
    chosen: bool,
    spared: bool,
}

impl PackUsage {
    fn is_candidate(&self) -> bool {
        !self.chosen && !self.spared
    }

    /// An estimate in stored bytes. It is 0 only if all of the pack is of use.
    fn waste(&self) -> u64 {
        if self.used.plain == 0 {
            return self.info.size;
        }
        if self.used.plain >= self.all.plain {
            return 0;
        }
        let share = (1.0 - self.used.stored / self.all.stored).clamp(0.0, 1.0);
        ((self.info.size as f64 * share) as u64).max(1)
    }
}

/// Needed objects that lie in one pack and have their bases in the same others. They move if any of those packs goes.
struct ObjectGroup {
    /// The position of the pack that they lie in.
    home: usize,
    /// Nothing, once the plan has moved them.
    amount: Amount,
}

/// What follows from retiring one more pack.
struct Consequence {
    moved_bytes: u64,
    /// The waste that this adds to packs which could still be chosen.
    added_waste: u64,
}

pub(super) struct Usage {
    /// In the order of the index, so a row's `pack` is a position in here.
    packs: Vec<PackUsage>,
    groups: Vec<ObjectGroup>,
    /// The packs that the budget had no room for, each as the bytes that would have moved and its position.
    put_off: Vec<(u64, usize)>,
}

impl Usage {
    pub fn measure(index: &Index, needs: &Needs, spared: &BTreeSet<FileName>) -> Result<Self> {
        let mut packs = Vec::new();
        for &(name, info) in index.packs() {
            packs.push(PackUsage {
                name,
                info,
                all: Amount::default(),
                used: Amount::default(),
                groups: Vec::new(),
                chosen: false,
                spared: spared.contains(&name),
            });
        }
        let blocks = block_sizes(index)?;
        for (&(pack, _), size) in &blocks {
            packs[pack as usize].all.add(Amount { plain: size.plain.into(), stored: size.stored.into() });
        }
        let mut groups = Vec::new();
        for (GroupKey { home, base_packs }, amount) in needed_by_group(index, needs, &blocks)? {
            let home = home as usize;
            packs[home].used.add(amount);
            packs[home].groups.push(groups.len());
            for pack in base_packs {
                packs[pack as usize].groups.push(groups.len());
            }
            groups.push(ObjectGroup { home, amount });
        }
        Ok(Self { packs, groups, put_off: Vec::new() })
    }

    /// A pack that is not marked as damaged, though neither a segment nor its own directory says what it holds.
    pub fn unknown_pack(&self) -> Option<FileName> {
        self.packs.iter().find(|pack| pack.all.stored == 0.0 && !pack.info.damaged).map(|pack| pack.name)
    }

    /// The waste in the packs that could still be chosen.
    pub fn waste(&self) -> u64 {
        self.packs.iter().filter(|pack| pack.is_candidate()).map(PackUsage::waste).sum()
    }

    pub fn plan(mut self, aim: Aim) -> GcPlan {
        let mut plan = GcPlan { dead: self.choose_dead(), ..GcPlan::default() };
        let allowed_waste = if aim.full { 0 } else { self.allowed_waste() };
        self.choose_damaged(&mut plan);
        self.choose_stale_and_small(&mut plan, aim);
        self.choose_wasteful(&mut plan, allowed_waste, aim.budget);
        if plan.moved_bytes == 0
            && let Some(&(_, cheapest)) = self.put_off.iter().min()
        {
            plan.moved_bytes += self.choose(cheapest).moved_bytes;
        }
        plan.unfinished = self.put_off.iter().any(|(_, position)| !self.packs[*position].chosen);
        self.choose_emptied();
        plan.waste_left = self.waste();
        let chosen = self.packs.iter().filter(|pack| pack.chosen).map(|pack| pack.name);
        plan.repacked = chosen.filter(|name| !plan.dead.contains(name)).collect();
        plan
    }

    fn choose_dead(&mut self) -> BTreeSet<FileName> {
        let mut dead = BTreeSet::new();
        for pack in &mut self.packs {
            if !pack.spared && !pack.info.damaged && pack.groups.is_empty() {
                pack.chosen = true;
                dead.insert(pack.name);
            }
        }
        dead
    }

    /// How much waste may stay.
    fn allowed_waste(&self) -> u64 {
        let useful: u64 = self.packs.iter().map(|pack| pack.info.size - pack.waste()).sum();
        let waste = self.waste();
        if waste * WASTE_PARTS > useful + waste {
            return useful / (2 * WASTE_PARTS);
        }
        // Repacking is not due, but replacing damaged or small packs may add waste. That is allowed up to about where
        // repacking would start: a tenth of the whole, which is a little over eleven hundredths of the useful part.
        useful / WASTE_PARTS + useful / WASTE_PARTS.pow(2)
    }

    /// These go whatever the budget.
    fn choose_damaged(&mut self, plan: &mut GcPlan) {
        for position in 0..self.packs.len() {
            if self.packs[position].info.damaged {
                plan.moved_bytes += self.choose(position).moved_bytes;
            }
        }
    }

    fn choose_stale_and_small(&mut self, plan: &mut GcPlan, aim: Aim) {
        let candidates = self.packs.iter().filter(|pack| pack.is_candidate());
        let small = packs_to_gather(candidates.map(|pack| (&pack.name, &pack.info)));
        for position in 0..self.packs.len() {
            let pack = &self.packs[position];
            if !pack.chosen && (pack.name.seen < aim.stale_before || small.contains(&pack.name)) {
                self.choose_if_it_fits(position, plan, aim.budget);
            }
        }
    }

    /// Chooses the most wasteful packs until little enough waste is left, or no more fit in the budget.
    fn choose_wasteful(&mut self, plan: &mut GcPlan, allowed_waste: u64, budget: u64) {
        let mut too_large = BTreeSet::new();
        loop {
            let mut waste = self.waste();
            if waste <= allowed_waste {
                return;
            }
            let mut ranking = self.most_wasteful_first();
            ranking.retain(|(position, _)| !too_large.contains(position));
            let Some(&(_, highest_share)) = ranking.first() else { return };
            for (position, share) in ranking {
                // Each choice may make other packs wasteful. So before a pack is taken that has under half the
                // highest share of waste, the packs are ranked again.
                if waste <= allowed_waste || share < highest_share / 2.0 {
                    break;
                }
                let own_waste = self.packs[position].waste();
                match self.choose_if_it_fits(position, plan, budget) {
                    Some(consequence) => waste = waste - own_waste + consequence.added_waste,
                    None => {
                        too_large.insert(position);
                    }
                }
            }
            // A later round has room for these, and is better spent on them than this one on packs with little waste.
            if !too_large.is_empty() && plan.moved_bytes > 0 {
                return;
            }
        }
    }

    fn choose_if_it_fits(&mut self, position: usize, plan: &mut GcPlan, budget: u64) -> Option<Consequence> {
        let cost =
            self.packs[position].groups.iter().map(|&group| self.groups[group].amount.stored).sum::<f64>() as u64;
        if plan.moved_bytes.saturating_add(cost) > budget {
            self.put_off.push((cost, position));
            return None;
        }
        let consequence = self.choose(position);
        plan.moved_bytes += consequence.moved_bytes;
        Some(consequence)
    }

    /// The positions of the candidates that have waste, each with the share of it that is waste.
    fn most_wasteful_first(&self) -> Vec<(usize, f64)> {
        let mut ranking = Vec::new();
        for (position, pack) in self.packs.iter().enumerate() {
            let share = pack.waste() as f64 / pack.info.size as f64;
            if pack.is_candidate() && share > 0.0 {
                ranking.push((position, share));
            }
        }
        ranking.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        ranking
    }

    /// Chooses the packs that cost nothing more to drop, as all that was of use in them moves anyway.
    fn choose_emptied(&mut self) {
        for pack in &mut self.packs {
            if pack.is_candidate() && pack.groups.iter().all(|&group| self.groups[group].amount.plain == 0) {
                pack.chosen = true;
            }
        }
    }

    /// Retires a pack. What had a base in it will be stored again, and so becomes waste where it lies.
    fn choose(&mut self, position: usize) -> Consequence {
        self.packs[position].chosen = true;
        let mut moved = 0.0;
        let mut added_waste = 0;
        for group in std::mem::take(&mut self.packs[position].groups) {
            let group = &mut self.groups[group];
            let amount = std::mem::take(&mut group.amount);
            let home = &mut self.packs[group.home];
            let waste_before = home.waste();
            home.used.subtract(amount);
            if home.is_candidate() {
                added_waste += home.waste().saturating_sub(waste_before);
            }
            moved += amount.stored;
        }
        Consequence { moved_bytes: moved as u64, added_waste }
    }
}

struct BlockSize {
    stored: u32,
    plain: u32,
}

/// The size of each block, by its pack and its offset.
type BlockSizes = HashMap<(u32, u32), BlockSize>;

fn block_sizes(index: &Index) -> Result<BlockSizes> {
    let mut blocks = BlockSizes::new();
    for row in index.rows() {
        let row = row?;
        let size = blocks.entry((row.pack, row.offset)).or_insert(BlockSize { stored: row.length, plain: 0 });
        // A row may come twice, so the sizes are not summed. The block ends where its last member does.
        size.plain = size.plain.max(row.start + row.size);
    }
    Ok(blocks)
}

/// What the objects of a [`ObjectGroup`] have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    home: u32,
    /// The other packs that hold their bases, in order.
    base_packs: Vec<u32>,
}

/// How much each group holds of the needed objects that are present.
fn needed_by_group(index: &Index, needs: &Needs, blocks: &BlockSizes) -> Result<BTreeMap<GroupKey, Amount>> {
    let mut groups: BTreeMap<GroupKey, Amount> = BTreeMap::new();
    for (id, _) in &needs.objects {
        let chain = index.chain(id)?.unwrap_or_default();
        let Some((row, bases)) = chain.split_last() else { continue };
        let mut base_packs: Vec<u32> = bases.iter().map(|base| base.pack).filter(|pack| *pack != row.pack).collect();
        base_packs.sort_unstable();
        base_packs.dedup();
        let block_bytes = blocks.get(&(row.pack, row.offset)).map_or(0, |size| size.plain).max(1);
        let stored = f64::from(row.length) * f64::from(row.size) / f64::from(block_bytes);
        let group = groups.entry(GroupKey { home: row.pack, base_packs }).or_default();
        group.add(Amount { plain: row.size.into(), stored });
    }
    Ok(groups)
}

/// The packs in every tier that is full.
pub(super) fn packs_to_gather<'a>(packs: impl Iterator<Item = (&'a FileName, &'a PackInfo)>) -> BTreeSet<FileName> {
    let mut tiers: [Vec<FileName>; TIERS.len()] = Default::default();
    for (name, info) in packs {
        if let Some(tier) = TIERS.iter().position(|limit| info.size < *limit) {
            tiers[tier].push(*name);
        }
    }
    tiers.into_iter().filter(|tier| tier.len() >= PACKS_IN_A_FULL_TIER).flatten().collect()
}
