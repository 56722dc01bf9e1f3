//! The power fails at every call of each verb. What was reported saved restores, the root is wholly old or wholly
//! new, and the next command works unaided.

mod stories;
mod timeline;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use self::timeline::Timeline;
use crate::base::threads::lock;
use crate::testing::{DiskCall, Seeded, World};

/// What must hold after a cut, given whether the work had ended by then. It may change the world.
type Check = Box<dyn Fn(&World, bool) -> Result<(), Box<dyn std::error::Error>>>;

/// A world whose disk is being watched.
struct Watched {
    world: World,
    timeline: Arc<Mutex<Timeline>>,
}

impl Watched {
    fn new(world: World) -> Self {
        let timeline = Timeline::begin(
            &[world.store_path(), world.path(".local"), world.path("app"), world.path("disk")],
            world.path("attic"),
        );
        let watched = Self { world, timeline: Arc::new(timeline.into()) };
        watched.die_at(|_| false);
        watched
    }

    /// The next process dies at the first call that `when` picks. What it has not synced stays in doubt.
    fn die_at(&self, when: impl Fn(&DiskCall) -> bool + Send + Sync + 'static) {
        let (timeline, dead) = (self.timeline.clone(), AtomicBool::new(false));
        self.world.disk.hook(move |call| {
            if dead.fetch_or(when(call), Ordering::Relaxed) || dead.load(Ordering::Relaxed) {
                return Err(Errno::IO.into());
            }
            lock(&timeline).before(call);
            Ok(())
        });
    }

    fn then(self, check: impl Fn(&World, bool) -> Result<(), Box<dyn std::error::Error>> + 'static) -> Story {
        self.world.disk.heal();
        let mut timeline = std::mem::take(&mut *lock(&self.timeline));
        timeline.end();
        Story { world: self.world, timeline, check: Box::new(check) }
    }
}

struct Story {
    world: World,
    timeline: Timeline,
    check: Check,
}

impl Story {
    /// What is wrong after the first cut, from the moment `from` on, that leaves anything wrong.
    fn first_fault(&self, from: usize, lucks: &[usize], ignored: Option<&str>) -> Option<String> {
        let cuts = self.timeline.cuts();
        let (end, _) = cuts[cuts.len() - 1];
        let tries = lucks
            .iter()
            .enumerate()
            .flat_map(|luck| cuts.iter().rev().filter(|(at, _)| *at >= from).map(move |cut| (luck, cut)));
        tries.into_iter().find_map(|((round, &luck), &(at, call))| {
            self.timeline.cut(at, luck, &Seeded::new((round * 100_000 + at) as u64), ignored);
            let _ = std::fs::remove_dir_all(self.world.path(".cache"));
            let fault = (self.check)(&self.world, at == end).err()?;
            Some(format!("cut at {call}, with luck {luck}: {fault}"))
        })
    }
}

macro_rules! stories {
    ($($story:ident),*) => {
        const STORIES: &[fn() -> Story] = &[$(stories::$story),*];

        mod a_power_cut_loses_nothing_in {
            $(#[test]
            fn $story() {
                assert_eq!(super::stories::$story().first_fault(0, &[0, 5, 8], None), None);
            })*
        }
    };
}

stories!(
    init,
    create,
    restore,
    undo,
    setting_aside,
    tidying,
    rollback,
    extraction,
    forget,
    gc,
    repair,
    push,
    upgrade,
    rotation,
    rewrite,
    shortening_after_a_death,
    reading_after_a_death,
    work_after_a_death,
    gc_after_a_death
);

#[test]
#[ignore = "slow"]
fn without_any_one_sync_some_power_cut_does_harm() {
    let mut sites = BTreeSet::new();
    let mut needed = BTreeSet::new();
    // Some harm needs one change to survive and its neighbours not, which takes many draws to come up.
    for lucks in [vec![0, 5, 8], [3, 5, 7].repeat(20)] {
        for story in STORIES.iter().map(|story| story()) {
            for (site, first) in story.timeline.sites() {
                if !needed.contains(&site) && story.first_fault(first, &lucks, Some(&site)).is_some() {
                    needed.insert(site.clone());
                }
                sites.insert(site);
            }
        }
    }
    assert!(needed.len() >= 10, "{needed:#?}");
    assert_eq!(Vec::from_iter(sites.difference(&needed)), [""; 0]);
}
