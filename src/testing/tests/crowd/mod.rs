//! Writers, readers, editors, forgetters, upgraders and collectors on one store, interleaved at backend calls, with
//! long sleeps, deaths, lost answers and wrong clocks. The log is shortened under them all. The model
//! is only what each of them was told.
//!
//! `SEEDS=1000..2000` runs other seeds.

mod scheduler;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use jiff::SignedDuration;
use rayon::ThreadPool;

use self::scheduler::Scheduler;
use crate::base::error::{ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::base::threads::{lock, thread_pool};
use crate::capture::{Draft, SnapshotWriter, Totals};
use crate::format::snapshot::{Entry, Form, Node, Origin};
use crate::format::store::{Listing, StoreFormat, Version};
use crate::format::{HistoryId, ObjectId, Time};
use crate::maintain::{Depth, GcOptions, edit, forget, gc, upgrade, verify};
use crate::manifest::Rules;
use crate::os::System;
use crate::snapshot::{Trees, previous_root};
use crate::store::NewStore;
use crate::store::{Location, Store, Urgency, retry_if_overtaken};
use crate::testing::memory::{Memory, location_in_memory};
use crate::testing::{FORMATS, Seeded, SimulatedClock, entry, label, noise};

const CLIENTS: usize = 4;
const COMMANDS: usize = 5;
const FILES: [&str; 2] = ["a", "b"];

/// A snapshot's date says what is in it. There are so few contents that clients share them, return to
/// forgotten ones, and store each as a delta on the others.
fn content(created: Time, file: usize) -> Vec<u8> {
    let kind = created.seconds as u64 >> (2 * file) & 3;
    [noise(file as u64 * (1 + kind / 2), 1500), noise(kind + 10, 60)].concat()
}

#[derive(Default)]
struct Model {
    saved: BTreeMap<ObjectId, (HistoryId, Version)>,
    /// Those that someone has tried to forget, and those that someone was told are forgotten.
    doomed: BTreeSet<ObjectId>,
    forgotten: BTreeSet<ObjectId>,
    named: BTreeSet<ObjectId>,
}

fn open(location: &Location) -> Result<Store> {
    location.open(&|| unreachable!("the store is plain"))
}

fn write(store: &Store, source: &HistoryId, created: Time) -> Result<Listing> {
    retry_if_overtaken(|| {
        let trees = Trees::open(store)?;
        let (writer, previous) = (SnapshotWriter::new(&trees)?, previous_root(&trees, source)?);
        let mut tree = writer.tree(previous.as_ref().and_then(Entry::tree), &[]);
        for (file, name) in FILES.iter().enumerate() {
            let before =
                previous.as_ref().and_then(|root| trees.find(root, &RelPath::new(name.as_bytes()).ok()?).ok()?);
            let stored = writer.store_bytes(&content(created, file), before.as_ref().and_then(Entry::content))?;
            tree.push(Name::new(name.as_bytes())?, entry(Node::File(stored, Form::Plain)))?;
        }
        let (root, totals, rules) = (entry(Node::Dir(tree.finish()?)), Totals::default(), &Rules::default());
        let draft = Draft {
            source: source.clone(),
            name: None,
            created,
            origin: Origin::Create,
            root,
            totals,
            outside: Vec::new(),
            rules,
            extras: Default::default(),
        };
        Ok(writer.commit(draft, &mut || Ok(()))?.listing)
    })
}

fn read(store: &Store, listing: &Listing) -> Result<()> {
    let trees = Trees::open(store)?;
    let root = trees.record(&listing.id)?.root;
    for (file, name) in FILES.iter().enumerate() {
        let found = trees.find(&root, &RelPath::new(name.as_bytes())?)?.unwrap();
        assert_eq!(trees.read(found.content().unwrap(), 1 << 20)?, content(listing.created, file));
    }
    Ok(())
}

fn command(location: &Location, random: &Seeded, model: &Mutex<Model>) -> Result<()> {
    let store = open(location)?;
    let (state, source) =
        (store.state(), HistoryId { name: label("app"), host: label(["one", "two"][random.below(2)]) });
    let chosen = state.snapshots(&source).get(random.below(state.snapshots(&source).len().max(1)));
    match (random.below(13), chosen) {
        (0..3, Some(chosen)) => {
            lock(model).doomed.insert(chosen.id);
            forget(&store, &source, |all| all.iter().filter(|one| one.id == chosen.id).cloned().collect())?;
            lock(model).forgotten.insert(chosen.id);
        }
        (3, Some(chosen)) => {
            let outcome = read(&store, chosen);
            return if lock(model).doomed.contains(&chosen.id) { Ok(()) } else { outcome };
        }
        (4..7, _) => {
            gc(&store, GcOptions { now: random.below(2) == 0, full: random.below(2) == 0, dry_run: false })?;
        }
        (7, _) if store.format() == StoreFormat::One => {
            upgrade(&store, None)?;
        }
        (7, _) => {
            store.raise_floor(Urgency::CanWait)?;
            store.delete_void_log_files(crate::store::EntriesOfFormat1::Delete)?;
        }
        (8, Some(chosen)) => {
            let name = label(&format!("n{}", chosen.version));
            let outcome = edit(&store, &source, chosen.id, |old, _| *old = Some(name.clone()));
            if !lock(model).doomed.contains(&chosen.id) {
                outcome?;
                lock(model).named.insert(chosen.id);
            }
        }
        _ => {
            let listing = write(&store, &source, Time { seconds: random.below(16) as i64, nanos: 0 })?;
            lock(model).saved.insert(listing.id, (source, listing.version));
        }
    }
    Ok(())
}

/// Returns how many snapshots were saved.
fn try_seed(seed: u64, pools: &[ThreadPool]) -> usize {
    let (memory, scheduler, model) =
        (Memory::new(), Arc::new(Scheduler::new(seed, CLIENTS)), Mutex::<Model>::default());
    let random = Arc::new(Seeded::new(!seed));
    let system =
        |clock: &Arc<SimulatedClock>| System { clock: clock.clone(), random: random.clone(), ..System::real() };
    let observer = location_in_memory(memory.clone(), system(&Arc::default()));
    // Half of the stores begin as format 1, and most of those are upgraded on the way.
    observer.init(None, &NewStore { format: FORMATS[seed as usize % 2], ..NewStore::default() }).unwrap();
    let client = |me: usize| {
        let (gate, clock) = (scheduler.clone(), Arc::<SimulatedClock>::default());
        let location = location_in_memory(memory.behind(Arc::new(move |call| gate.call(me, call))), system(&clock));
        for _ in 0..COMMANDS {
            scheduler.begin(me);
            clock.set(scheduler.now() + SignedDuration::from_hours([0, 0, 0, 50, -9000][random.below(5)]));
            if let Err(error) = command(&location, &random, &model) {
                assert!(scheduler.is_hurt(me) || error.kind() == ErrorKind::Overtaken, "seed {seed}: {error}");
            }
        }
    };
    std::thread::scope(|scope| {
        for (me, pool) in pools.iter().enumerate() {
            let (client, scheduler) = (&client, &scheduler);
            scope.spawn(move || {
                let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| pool.install(|| client(me))));
                scheduler.leave(me);
                assert!(outcome.is_ok(), "seed {seed}");
            });
        }
    });
    let model = lock(&model);
    pools[0].install(|| compare(&observer, &model)).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    model.saved.len()
}

fn compare(location: &Location, model: &Model) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let demand = |holds: bool, fault: &str| if holds { Ok(()) } else { Err(fault.to_owned()) };
    let store = open(location)?;
    let state = store.state();
    let listed: BTreeMap<ObjectId, _> =
        state.all_snapshots().map(|(source, one)| (one.id, (source.clone(), one.version))).collect();
    let is_right = |(id, told): (_, _)| listed.get(id).map_or(model.doomed.contains(id), |found| found == told);
    demand(model.saved.iter().all(is_right), "a snapshot is gone, or has another version")?;
    demand(!model.forgotten.iter().any(|id| listed.contains_key(id)), "a forgotten snapshot is back")?;
    demand(
        state.all_snapshots().all(|(_, one)| one.name.is_some() || !model.named.contains(&one.id)),
        "a name is gone",
    )?;
    let mut all = listed.clone();
    all.extend(model.saved.clone());
    demand(BTreeSet::from_iter(all.values()).len() == all.len(), "a version was given twice")?;
    state.all_snapshots().try_for_each(|(_, listing)| read(&store, listing))?;
    gc(&store, GcOptions { full: true, ..GcOptions::default() })?;
    Ok(demand(verify(&store, None, Depth::Everything)?.is_sound(), "the store is damaged")?)
}

#[test]
fn whatever_the_interleaving_every_snapshot_that_was_reported_saved_restores() {
    let range = std::env::var("SEEDS").unwrap_or("0..300".to_owned());
    let (start, end) = range.split_once("..").unwrap();
    let seeds = start.parse::<u64>().unwrap()..end.parse().unwrap();
    let pools: Vec<ThreadPool> = (0..CLIENTS).map(|_| thread_pool(1).unwrap()).collect();
    let saved: usize = seeds.clone().map(|seed| try_seed(seed, &pools)).sum();
    assert!(saved > 2 * seeds.count(), "only {saved} snapshots were saved");
}

/// In these, gc shortens the log twice under one reader, or a late writer fills a freed number that the reader is about
/// to read. Few seeds do either.
#[test]
fn a_log_that_is_shortened_under_a_reader_is_not_taken_for_damaged() {
    let pools: Vec<ThreadPool> = (0..CLIENTS).map(|_| thread_pool(1).unwrap()).collect();
    for seed in [41_114, 50_639, 60_114, 81_537] {
        try_seed(seed, &pools);
    }
}

/// In this one, an upgrade is about to copy an entry when gc frees its number and a late writer fills it.
#[test]
fn a_void_entry_gets_no_second_copy() {
    let pools: Vec<ThreadPool> = (0..CLIENTS).map(|_| thread_pool(1).unwrap()).collect();
    try_seed(24_918, &pools);
}
