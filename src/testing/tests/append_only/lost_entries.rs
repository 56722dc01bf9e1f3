//! What settling salvages when an entry is lost in both its copies, and what it leaves forgotten.

use super::after_three_nights;
use crate::format::store::log::entry_name;
use crate::format::store::{Change, Listing, Version};
use crate::ops::writers::{self, Verdict};

#[test]
fn a_revert_salvages_the_snapshot_of_an_entry_that_is_lost() {
    // The lost entry is the last, or a summary has come since.
    for later_entries in [0, 105] {
        let (trusted, client, _) = after_three_nights();
        trusted.collect_all().unwrap();
        client.write("notes/only", "in the lost entry's snapshot");
        client.create("notes").unwrap();
        let (image, lost) = (client.image("notes"), client.entries());
        client.write("notes/only", "later");
        for _ in 0..later_entries {
            client.create("notes").unwrap();
        }
        for &entry in &lost[if later_entries == 0 { 0 } else { lost.len() - 1 }..] {
            trusted.lose_entry(entry);
        }
        let new = trusted.neighbour("new");

        new.review(Verdict::Revert).unwrap();

        new.collect_all().unwrap();
        let state = new.store().unwrap().state();
        let (_, salvaged) = state.all_snapshots().find(|(_, listing)| listing.version == Version::Salvaged).unwrap();
        assert_eq!(new.restored("notes@client", &salvaged.id.to_string()).unwrap(), image);
    }
}

#[test]
fn a_revert_salvages_a_snapshot_whose_packs_were_committed_before_its_lost_entry() {
    let (trusted, client, _) = after_three_nights();
    let store = client.store().unwrap();
    let number = store.log().head + 1;
    client.write("notes/only", "in the lost entry's snapshot");
    client.create("notes").unwrap();
    // A long push commits its packs, with the records in them, before it lists the snapshots.
    let mut changes = store.log_files().read_entry(number).unwrap().unwrap().entry.changes;
    for change in &mut changes {
        // An edit lists nothing, and the version in it is not to be believed.
        if let Change::AddSnapshot(source, listing) = change.clone() {
            *change = Change::Relist(source, listing.id, Listing { version: Version::Saved(u64::MAX), ..listing });
        }
    }
    trusted.lose_entry(number);
    client.append(&store, changes, |_| {});
    client.plant(&entry_name(number + 1), b"damaged");

    trusted.review(Verdict::Revert).unwrap();

    trusted.collect_all().unwrap();
    let state = trusted.store().unwrap().state();
    let (_, salvaged) = state.all_snapshots().find(|(_, listing)| listing.version == Version::Salvaged).unwrap();
    assert_eq!(trusted.restored("notes@client", &salvaged.id.to_string()).unwrap(), client.image("notes"));
}

#[test]
fn a_forgotten_snapshot_stays_so_although_the_entry_that_raised_the_floor_is_lost() {
    let (trusted, client, _) = after_three_nights();
    let store = trusted.store().unwrap();
    let (source, history) = store.state().histories.clone().pop_first().unwrap();
    store.commit(|_| Ok(vec![Change::Forget(source.clone(), history.snapshots[1].id)])).unwrap();
    // This shortens the log, and leaves the forgotten snapshot's pack.
    trusted.run(writers::make_append_only).unwrap();
    let raised_floor = trusted.store().unwrap().state().floor() + 1;
    client.write("notes/diary", "later");
    client.create("notes").unwrap();
    trusted.lose_entry(raised_floor);
    let new = trusted.neighbour("new");

    assert!(new.review(Verdict::Revert).unwrap().settled);

    let versions: Vec<_> = new.store().unwrap().state().snapshots(&source).iter().map(|one| one.version).collect();
    assert_eq!(versions, [1, 3, 4].map(Version::Saved));
}
