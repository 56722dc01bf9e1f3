//! How much room checkpoints have: no more than their budget, and never the last of a disk's free space.

use super::find::open_store;
use super::keep::protected;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::size;
use crate::config::Context;
use crate::format::HistoryId;
use crate::format::store::State;
use crate::maintain::Scale;
use crate::snapshot::Trees;
use crate::store::Store;

/// Unless the config says otherwise, one part in this many of the disk stays free, but no more than `MOST_KEPT_FREE`.
const PARTS_OF_DISK: u64 = 20;
const MOST_KEPT_FREE: u64 = 2_000_000_000;

pub(super) struct Room {
    pub used: u64,
    pub budget: u64,
    free: u64,
    min_free: u64,
}

pub(super) fn bytes_used(state: &State) -> u64 {
    let packs = state.packs.values().map(|pack| pack.size);
    packs.chain(state.segments.values().map(|segment| segment.size)).fold(0, u64::saturating_add)
}

impl Room {
    pub fn measure(context: &Context, store: &Store) -> Result<Self> {
        let config = &context.config.checkpoints;
        let path = context.places.checkpoint_store();
        let dir = context.system.disk.open_dir(&path).at("open", &path)?;
        let min_free = match config.min_free {
            Some(configured) => configured.0,
            None => (dir.as_file().total_space().at("read", &path)? / PARTS_OF_DISK).min(MOST_KEPT_FREE),
        };
        let free = dir.as_file().free_space().at("read", &path)?.unwrap_or(u64::MAX);
        Ok(Self { used: bytes_used(&store.state()), budget: config.budget.0, free, min_free })
    }

    fn free_to_use(&self) -> u64 {
        self.free.saturating_sub(self.min_free)
    }

    /// What a checkpoint may add while all others stay.
    pub fn unused(&self) -> u64 {
        self.budget.saturating_sub(self.used).min(self.free_to_use())
    }

    /// What a checkpoint may add if all others go that the budget may take. They go afterwards, so the disk has to hold
    /// both for a moment.
    pub fn after_thinning(&self, context: &Context, prompted: Option<&HistoryId>) -> Result<u64> {
        // The caller's handle may know only the latest checkpoints.
        let Some(store) = open_store(context)? else { return Ok(0) };
        let needed = Scale::new(&Trees::open(&store)?)?.add(protected(context, &store.state(), prompted))?;
        Ok(self.budget.saturating_sub(needed).min(self.free_to_use()))
    }

    /// What a rewind may add for its undo. A disk that is short of space may be the very reason for it.
    pub fn for_undo(&self) -> u64 {
        self.free_to_use().max(self.free / 2)
    }

    /// The most that checkpoints may take, given that `needed` bytes cannot be given up. If giving up all the rest
    /// would not free enough of the disk, something else has filled that, and nothing is given up for it.
    pub fn limit(&self, needed: u64) -> u64 {
        let on_disk = self.used.saturating_add(self.free).saturating_sub(self.min_free);
        if on_disk > needed { self.budget.min(on_disk) } else { self.budget }
    }

    pub fn refusal(&self) -> Error {
        let (why, setting) = if self.free_to_use() < self.budget.saturating_sub(self.used) {
            (
                format!("it would leave less than {} of the disk free", size(self.min_free)),
                "free some space, or lower `min_free`",
            )
        } else {
            let budget = size(self.budget);
            (format!("the budget of {budget} cannot hold it beside those that have to stay"), "raise `budget`")
        };
        Error::new(ErrorKind::Limit, format!("there is no room for a checkpoint: {why}"))
            .with_hint(format!("remove or ignore what is large, or {setting} under [checkpoints] in the config"))
    }
}
