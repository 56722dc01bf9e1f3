//! The trusted machine's retention goes by when the storage got each snapshot.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, SystemTime};

use super::trusted_and_client;
use crate::format::ObjectId;
use crate::format::store::log::entry_name;
use crate::format::store::{Change, Listing, Version};
use crate::ops::maintenance::{MaintenanceOptions, maintain};
use crate::os::Clock;
use crate::snapshot::KeepCounts;
use crate::store::{EntriesOfFormat1, Urgency};
use crate::testing::World;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// Dates the newest entry as the storage would have, had it really come at the client's time.
fn stamp_newest_entry(client: &World) {
    let name = entry_name(*client.entries().last().unwrap());
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(client.clock.now().as_second() as u64);
    fs::File::open(client.store_path().join(name)).unwrap().set_modified(time).unwrap();
}

fn pass_a_night(trusted: &World, client: &World) {
    trusted.clock.sleep(DAY);
    client.clock.sleep(DAY);
    client.write("notes/diary", client.clock.now().to_string());
    client.create("notes").unwrap();
    stamp_newest_entry(client);
}

/// Adds 400 listings that claim to be as large as the real ones, and are dated one on each of the days before.
fn flood(client: &World) {
    let store = client.store().unwrap();
    let source = client.history_id("notes");
    let last = store.state().snapshots(&source).last().unwrap().clone();
    let Version::Saved(number) = last.version else { panic!("it is an ordinary snapshot") };
    let listing = |at: u64| Listing {
        id: ObjectId::of(&at.to_le_bytes()),
        version: Version::Saved(number + at),
        created: (client.clock.now() - DAY * (400 - at as u32)).into(),
        ..last.clone()
    };
    client.append(&store, (1..=400).map(|at| Change::AddSnapshot(source.clone(), listing(at))).collect(), |_| {});
    stamp_newest_entry(client);
}

fn would_forget(trusted: &World, keep: KeepCounts) -> BTreeSet<u64> {
    let options = MaintenanceOptions { keep: Some(keep), dry_run: true };
    let report = trusted.run(|context| maintain(context, &options)).unwrap();
    report.forgotten.iter().map(|snapshot| snapshot.version.unwrap()).collect()
}

#[test]
fn the_last_14_days_are_spared_and_a_flood_with_false_dates_displaces_nothing() {
    let (trusted, client) = trusted_and_client();
    for _ in 0..40 {
        pass_a_night(&trusted, &client);
    }
    let none = KeepCounts::default();
    let policies = [KeepCounts { last: 3, ..none }, KeepCounts { daily: 5, ..none }, KeepCounts { weekly: 2, ..none }];
    let before = policies.map(|keep| would_forget(&trusted, keep));
    assert_eq!(before[0], (1..=22).collect());
    assert_eq!(before[1], (1..=20).collect());
    assert_eq!(before[2].len(), 23);

    flood(&client);
    assert_eq!(policies.map(|keep| would_forget(&trusted, keep)), before);

    // The arrivals outlast both the entries that showed them and the machine's own ledger.
    let store = trusted.store().unwrap();
    store.raise_floor(Urgency::Now).unwrap();
    store.delete_void_log_files(EntriesOfFormat1::Delete).unwrap();
    fs::remove_dir_all(trusted.path(".local/state/snapkeep/ledgers")).unwrap();
    assert_eq!(policies.map(|keep| would_forget(&trusted, keep)), before);
}

#[test]
fn a_flood_takes_one_days_place_and_is_thinned_once_it_is_old() {
    let (trusted, client) = trusted_and_client();
    for _ in 0..5 {
        pass_a_night(&trusted, &client);
    }
    flood(&client);
    for _ in 0..16 {
        pass_a_night(&trusted, &client);
    }
    let forgotten = would_forget(&trusted, KeepCounts { last: 4, ..KeepCounts::default() });
    assert_eq!(forgotten, (1..=2).chain(6..=401).collect());
}
