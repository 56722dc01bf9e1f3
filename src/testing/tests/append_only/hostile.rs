//! Each thing that a client can do to the log, and that none of it costs a snapshot.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{after_three_nights, trusted_and_client};
use crate::base::error::ErrorKind;
use crate::config::Stores;
use crate::format::store::log::entry_name;
use crate::format::store::{
    Change, Derivation, History, KeyId, KeySlot, Listing, LogFile, PackInfo, Rotation, State, StoreFormat, Summary,
    Version,
};
use crate::format::{HistoryId, ObjectId, ObjectKind};
use crate::maintain::{self, Share};
use crate::ops::keys::remove_key;
use crate::ops::writers::{self, Verdict};
use crate::store::{EntriesOfFormat1, Reader, Store, Urgency, Writer};
use crate::testing::image::{Image, noise};
use crate::testing::{World, key};

type Attack = fn(&World, &Store);

/// Each with words of the finding that it must lead to.
const ATTACKS: &[(&str, Attack)] = &[
    ("forgets 3 snapshots", |client, store| client.append(store, forgetting_all(store), |_| {})),
    ("rewrites 1 snapshot", |client, store| {
        let (source, [first, _, last]) = listings(store);
        client.append(store, vec![Change::Relist(source, first.id, Listing { id: last.id, ..first })], |_| {});
    }),
    ("in the place of others", |client, store| {
        let (source, [first, _, last]) = listings(store);
        client.append(store, vec![Change::AddSnapshot(source, Listing { id: first.id, ..last })], |_| {});
    }),
    ("removes 1 key", |client, store| {
        client.append(store, vec![Change::RemoveKey(store.keys().in_use().unwrap())], |_| {});
    }),
    ("format or features", |client, store| {
        let features = BTreeSet::from(["none".to_owned()]);
        client.append(store, vec![Change::SetOnStore(State::NEEDED_TO_WRITE.set_to(&features))], |_| {});
    }),
    ("a later release", |client, store| {
        let features = BTreeSet::from(["none".to_owned()]);
        client.append(store, Vec::new(), |entry| entry.fields.set(&State::NEEDED_TO_READ, &features));
    }),
    ("replaces the whole list", |client, store| {
        client.append(store, Vec::new(), |entry| entry.summary = Some(State::default()));
    }),
    ("declares the earlier log void", |client, store| {
        let head = store.log().head;
        plant_empty_summary(client, store, LogFile::base(head));
        client.append(store, Vec::new(), |entry| entry.fields.set(&State::FLOOR, &head));
    }),
    ("reads differently", |client, store| {
        while store.log().head < 100 {
            client.append(store, Vec::new(), |_| {});
            store.refresh().unwrap();
        }
        plant_empty_summary(client, store, LogFile::summary(100));
    }),
    ("yet has a summary", |client, store| plant_empty_summary(client, store, LogFile::base(500))),
    ("yet has a summary", |client, store| plant_empty_summary(client, store, LogFile::base(500).copy())),
    ("uses up the versions", |client, store| {
        client.append(store, vec![Change::Reserve(listings(store).0, Version::Saved(u64::MAX))], |_| {});
    }),
    ("as damaged", |client, store| {
        client.append(store, store.state().packs.keys().copied().map(Change::MarkDamaged).collect(), |_| {});
    }),
    ("retires", |client, store| {
        let state = store.state();
        let packs = state.packs.keys().copied().map(Change::RetirePack);
        client.append(store, packs.chain(state.segments.keys().copied().map(Change::RetireSegment)).collect(), |_| {});
    }),
    ("falsely", |client, store| {
        client.append(
            store,
            store.state().packs.keys().map(|name| Change::AddPack(*name, PackInfo::of_size(1))).collect(),
            |_| {},
        );
    }),
    ("shuts out", |client, store| client.append(store, vec![Change::Fence(u64::MAX)], |_| {})),
    ("notes of", |client, store| {
        let (source, _) = listings(store);
        client.append(store, vec![Change::SetOnHistory(source, History::UNDO_BARRIER.set_to(&9))], |_| {});
    }),
    ("who may write", |client, store| {
        let me = store.this_machine("thief".parse().unwrap()).unwrap();
        client.append(store, [store.state().naming_trusted(Some(me)), forgetting_all(store)].concat(), |_| {});
    }),
    ("replaces the master key", |client, store| {
        let known = [store.keys().in_use().unwrap()];
        // It stores the new slots and the bridge, and is then refused the commit.
        store.keys().begin_rotation(&[key(b'7')], &known).unwrap_err();
        let rotation = Rotation { at: store.log().head + 1, master: known[0] };
        client.append(
            store,
            vec![Change::SetOnStore(State::ROTATION.set_to(&rotation)), Change::RemoveKey(known[0])],
            |_| {},
        );
    }),
    ("only its second copy", |client, store| {
        let name = LogFile::entry(store.log().head + 1);
        client.append(store, Vec::new(), |_| {});
        std::fs::rename(client.store_path().join(name.path()), client.store_path().join(name.copy().path())).unwrap();
    }),
    ("rubbish", |client, store| client.plant(&entry_name(store.log().head + 1), b"rubbish")),
    ("after a gap", |client, _| client.plant(&entry_name(5000), b"rubbish")),
    ("after a gap", |client, _| client.plant(&entry_name(999_999_999_999), b"rubbish")),
    ("does not follow", |client, store| client.append(store, Vec::new(), |entry| entry.previous = [1; 32])),
];

fn listings(store: &Store) -> (HistoryId, [Listing; 3]) {
    let (source, history) = store.state().histories.clone().pop_first().unwrap();
    (source, history.snapshots.try_into().unwrap())
}

fn forgetting_all(store: &Store) -> Vec<Change> {
    store.state().all_snapshots().map(|(source, listing)| Change::Forget(source.clone(), listing.id)).collect()
}

fn plant_empty_summary(client: &World, store: &Store, name: LogFile) {
    let state = State { fields: store.state().fields.clone(), ..State::default() };
    let summary = Summary { entry: store.log().head_hash, state };
    client.plant(&name.path(), &store.log_files().seal_summary(&name.path(), &summary).unwrap());
}

#[track_caller]
fn restores(machine: &World, images: &[Image], what: &str) {
    for (number, image) in (1..).zip(images) {
        let restored = machine.restored("notes@client", &format!("v{number}"));
        assert_eq!(&restored.unwrap_or_else(|error| panic!("{what}: {error}")), image, "{what}");
    }
}

#[test]
fn the_trusted_machine_stops_at_each_attack_and_a_revert_leaves_every_snapshot_whole() {
    for (what, attack) in ATTACKS {
        let (trusted, client, images) = after_three_nights();
        attack(&client, &client.store().unwrap());

        let files = trusted.store_files("");
        assert_eq!(trusted.collect_all().unwrap_err().kind(), ErrorKind::Refused, "{what}");
        let store = trusted.store().unwrap();
        assert_eq!(maintain::repair(&store, &[], Share::ALL).unwrap_err().kind(), ErrorKind::Refused, "{what}");
        maintain::forget(&store, &client.history_id("notes"), <[Listing]>::to_vec).unwrap_err();
        assert_eq!(trusted.store_files(""), files, "{what}");
        let findings = trusted.review(Verdict::Undecided).unwrap().findings;
        assert!(findings.iter().any(|finding| finding.what.contains(what)), "{what}: {findings:?}");
        restores(&trusted, &images, what);

        assert!(trusted.review(Verdict::Revert).unwrap().settled, "{what}");
        assert!(trusted.review(Verdict::Undecided).unwrap().findings.is_empty(), "{what}");
        trusted.collect_all().unwrap_or_else(|error| panic!("{what}: {error}"));
        let stranger = trusted.neighbour("stranger");
        restores(&stranger, &images, what);
        assert!(stranger.is_sound(), "{what}");
        client.create("notes").unwrap_or_else(|error| panic!("{what}: {error}"));
        trusted.collect_all().unwrap();
    }
}

#[test]
fn with_the_trusted_machine_lost_too_a_new_one_sees_through_each_attack_and_takes_its_place() {
    for (what, attack) in ATTACKS {
        let (trusted, client, images) = after_three_nights();
        attack(&client, &client.store().unwrap());

        let new = trusted.neighbour("new");
        let vetted = new.run(|context| Stores::new(context).main_vetted()).unwrap();
        assert_eq!(vetted.state().snapshots(&client.history_id("notes")).len(), 3, "{what}");
        assert_eq!(new.run(writers::make_append_only).unwrap_err().kind(), ErrorKind::Refused, "{what}");
        new.review(Verdict::Revert).unwrap();
        new.collect_all().unwrap();
        restores(&trusted.neighbour("stranger"), &images, what);
        // The old one must not take the new one's work for an attack, and go back to what it last saw.
        assert!(trusted.store().unwrap().role().is_client(), "{what}");
        assert!(trusted.review(Verdict::Undecided).unwrap().findings.is_empty(), "{what}");
    }
}

#[test]
fn what_is_accepted_counts_and_what_came_after_a_lie_stays_either_way() {
    for (verdict, left) in [(Verdict::Accept, &["v2", "v3", "v4"][..]), (Verdict::Revert, &["v1", "v2", "v3", "v4"])] {
        let (trusted, client, _) = after_three_nights();
        let store = client.store().unwrap();
        client.append(&store, forgetting_all(&store)[..1].to_vec(), |_| {});
        client.create("notes").unwrap();

        let report = trusted.review(verdict).unwrap();
        assert_eq!(report.at_stake.iter().map(|one| one.version).collect::<Vec<_>>(), [Some(1)]);
        assert!(trusted.neighbour("stranger").review(Verdict::Undecided).unwrap().findings.is_empty());
        trusted.collect_all().unwrap();
        assert_eq!(client.versions("notes"), left);
        assert!(client.is_sound());
    }
}

#[test]
fn accepting_lets_only_the_listed_changes_count_and_never_a_summary_or_the_loss_of_ones_own_key() {
    let (trusted, client, images) = after_three_nights();
    let store = client.store().unwrap();
    let hidden = State { packs: Default::default(), ..State::clone(&store.state()) };
    client.append(&store, vec![Change::Fence(u64::MAX)], |entry| entry.summary = Some(hidden));
    trusted.review(Verdict::Accept).unwrap();
    trusted.collect_all().unwrap();
    restores(&trusted.neighbour("stranger"), &images, "a summary");
    client.create("notes").unwrap();

    let store = client.store().unwrap();
    client.append(&store, vec![Change::RemoveKey(store.keys().in_use().unwrap())], |_| {});
    assert!(trusted.review(Verdict::Accept).unwrap_err().to_string().contains("the key that this machine uses"));
}

#[test]
fn giving_a_named_snapshot_another_name_is_a_finding() {
    let (trusted, client, _) = after_three_nights();
    let store = client.store().unwrap();
    let (source, [first, ..]) = listings(&store);
    for (name, findings) in [("golden", 0), ("other", 1)] {
        maintain::edit(&store, &source, first.id, |old, _| *old = name.parse().ok()).unwrap();
        assert_eq!(trusted.review(Verdict::Undecided).unwrap().findings.len(), findings);
    }
}

#[test]
fn a_stale_ledger_is_not_revived_by_putting_its_last_entry_back() {
    let (old, client, images) = after_three_nights();
    let name = entry_name(old.store().unwrap().log().head);
    let entry = std::fs::read(old.store_path().join(&name)).unwrap();
    let new = old.neighbour("new");
    new.run(writers::make_append_only).unwrap();
    client.create("notes").unwrap();
    new.collect_all().unwrap();
    client.plant(&name, &entry);
    assert!(old.review(Verdict::Undecided).unwrap().findings.is_empty());
    assert_eq!(old.store().unwrap().state().all_snapshots().count(), 4);
    restores(&old, &images, "a stale ledger");
}

#[test]
fn a_revert_keeps_the_snapshots_even_if_a_copy_of_the_store_has_made_a_stale_base_the_oldest() {
    let (trusted, client) = trusted_and_client();
    let name = LogFile::base(trusted.store().unwrap().state().floor()).path();
    let stale = std::fs::read(trusted.store_path().join(&name)).unwrap();
    client.write("notes/diary", "the only copy");
    client.create("notes").unwrap();
    trusted.collect_all().unwrap();
    client.plant(&name, &stale);
    std::fs::File::open(trusted.store_path().join(&name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();

    let new = trusted.neighbour("new");
    assert!(new.review(Verdict::Revert).unwrap().settled);
    new.collect_all().unwrap();
    restores(&new, &[client.image("notes")], "a stale base");
}

#[test]
fn gc_finishes_a_conversion_that_was_cut_short() {
    let trusted = World::encrypted();
    trusted.write("notes/diary", "first");
    trusted.create("notes").unwrap();
    let store = trusted.store().unwrap();
    let machine = store.this_machine("here".parse().unwrap()).unwrap();
    store.commit(|state| Ok(state.naming_trusted(Some(machine.clone())))).unwrap();
    store.vet_from_here().unwrap();
    let stranger = trusted.neighbour("stranger");
    assert!(stranger.review(Verdict::Undecided).unwrap_err().to_string().contains("half made"));
    for _ in 0..2 {
        maintain::gc(&store, Default::default()).unwrap();
        assert_eq!(store.state().floor(), 2);
    }
    stranger.review(Verdict::Undecided).unwrap();
}

#[test]
fn no_false_base_outlasts_the_one_that_was_there_before_it() {
    let (trusted, client, _) = after_three_nights();
    let store = trusted.store().unwrap();
    store.raise_floor(Urgency::Now).unwrap();
    plant_empty_summary(&client, &store, LogFile::base(store.log().head).copy());
    client.create("notes").unwrap();
    store.delete_void_log_files(EntriesOfFormat1::Delete).unwrap();
    let bases = trusted
        .store_files("log")
        .into_iter()
        .filter_map(|name| LogFile::parse(&name).filter(|_| name.contains(".base")));
    assert_eq!(bases.map(|base| base.number).collect::<Vec<_>>(), [store.state().floor(); 2]);
}

#[test]
fn an_honest_entry_that_has_rotted_is_salvaged_by_accepting_its_loss() {
    let (trusted, client, _) = after_three_nights();
    trusted.lose_entry(client.store().unwrap().log().head - 1);
    trusted.review(Verdict::Accept).unwrap();
    trusted.collect_all().unwrap();
    assert_eq!(client.versions("notes").len(), 3);
    assert!(client.is_sound());
}

#[test]
fn a_false_copy_of_an_object_does_not_cost_the_true_one_or_its_base() {
    for only_deltas in [false, true] {
        let (trusted, client, images) = after_three_nights();
        let store = client.store().unwrap();
        let index = Reader::open(&store).unwrap().index();
        let rows = index.rows().map(Result::unwrap);
        let chunks = rows.filter(|row| row.kind == ObjectKind::Chunk && (row.base.is_some() || !only_deltas));
        let ids: BTreeSet<ObjectId> = chunks.map(|row| row.id).collect();
        assert!(!ids.is_empty());
        let forger = Writer::new(&Reader::at(&store, Arc::default()).unwrap().into()).unwrap();
        for id in ids {
            forger.put(id, ObjectKind::Chunk, &noise(1, 20_003), || None).unwrap();
        }
        forger.commit(|_| Ok(Vec::new())).unwrap();

        let store = trusted.store().unwrap();
        maintain::forget(&store, &client.history_id("notes"), |all| all[..2].to_vec()).unwrap();
        trusted.collect_all().unwrap();
        assert_eq!(trusted.neighbour("stranger").restored("notes@client", "v3").unwrap(), images[2]);
    }
}

#[test]
fn a_false_base_that_waits_for_the_trusted_machine_is_not_taken_for_its_own() {
    let (trusted, client, images) = after_three_nights();
    let store = trusted.store().unwrap();
    plant_empty_summary(&client, &store, LogFile::base(store.log().head));
    store.raise_floor(Urgency::Now).unwrap();
    restores(&trusted.neighbour("stranger"), &images, "a false base");
}

#[test]
fn an_honest_client_neither_removes_nor_deletes_anything() {
    let (trusted, client, _) = after_three_nights();
    let files = BTreeSet::from_iter(trusted.store_files(""));
    let store = client.store().unwrap();
    assert_eq!(store.format(), StoreFormat::Two);
    let forgotten = maintain::forget(&store, &client.history_id("notes"), <[Listing]>::to_vec);
    assert!(forgotten.unwrap_err().to_string().contains("only its trusted machine, here,"));
    assert_eq!(client.collect_all().unwrap_err().kind(), ErrorKind::Refused);
    // These are enough for a summary to be due, and for segments that would be merged.
    for night in 0..105 {
        client.write("notes/diary", format!("night {night}"));
        client.create("notes").unwrap();
    }
    assert!(files.is_subset(&BTreeSet::from_iter(trusted.store_files(""))));
    assert!(trusted.review(Verdict::Undecided).unwrap().findings.is_empty());
    maintain::gc_if_worthwhile(&trusted.store().unwrap()).unwrap();
    assert_eq!(trusted.store_files("index").len(), 1);
}

#[test]
fn the_packs_of_a_rewrite_that_a_client_made_elsewhere_take_nothing_out_of_a_snapshot() {
    let (trusted, client, images) = after_three_nights();
    let mut forger = client.neighbour("forger");
    let copy = forger.path("copy");
    assert!(std::process::Command::new("cp").arg("-a").args([&client.store_path(), &copy]).status().unwrap().success());
    forger.settings.store = Some(copy.clone().into());
    forger.run(writers::make_append_only).unwrap();
    forger.rewrite("notes@client", "diary").unwrap();
    for pack in forger.store_files("packs").iter().filter(|pack| !client.store_path().join(pack).exists()) {
        client.plant(pack, &std::fs::read(copy.join(pack)).unwrap());
    }

    trusted.repair(None).unwrap();
    trusted.collect_all().unwrap();

    restores(&trusted, &images, "a rewrite from elsewhere");
}

#[test]
fn no_slot_that_a_client_adds_shuts_a_machine_out_or_stops_a_rotation() {
    let derivations = [
        Derivation::Key,
        Derivation::Argon2id { memory_kib: 8, passes: 17, lanes: 1 },
        Derivation::Argon2id { memory_kib: 0, passes: 0, lanes: 0 },
    ];
    for derivation in derivations {
        let (trusted, client, images) = after_three_nights();
        let store = client.store().unwrap();
        let true_slot = store.keys().list().unwrap().remove(0);
        // The first has the name of a bridge.
        let ids = [store.keys().fingerprint(), KeyId([0; 8])];
        for id in ids {
            client.plant(&id.path(), &KeySlot { id, derivation, ..true_slot.clone() }.to_file());
        }

        for machine in [&trusted, &client, &trusted.neighbour("new")] {
            restores(machine, &images, "a false slot");
        }
        trusted.rotate(&[], &ids).unwrap();
        assert_eq!(trusted.store_files("keys").len(), 2);
    }
}

#[test]
fn the_loss_of_the_only_entry_above_the_base_stops_clients_until_a_review_has_settled_it() {
    let (trusted, client, images) = after_three_nights();
    trusted.collect_all().unwrap();
    trusted.lose_entry(*trusted.entries().last().unwrap());
    assert_eq!(client.forgetful().create("notes").err().unwrap().kind(), ErrorKind::Damaged);

    assert!(trusted.forgetful().review(Verdict::Revert).unwrap().settled);

    trusted.collect_all().unwrap();
    client.create("notes").unwrap();
    restores(&client, &images, "a lost head");
}

#[test]
fn a_machine_without_a_ledger_deletes_nothing_when_a_client_says_that_the_store_is_an_ordinary_one() {
    let (trusted, client, images) = after_three_nights();
    client.append(&client.store().unwrap(), Vec::new(), |entry| entry.summary = Some(State::default()));
    let new = trusted.neighbour("new");
    let files = new.store_files("");

    assert_eq!(new.collect_all().unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(new.repair(None).unwrap_err().kind(), ErrorKind::Refused);

    assert_eq!(new.store_files(""), files);
    new.review(Verdict::Revert).unwrap();
    new.collect_all().unwrap();
    restores(&new, &images, "a summary of an ordinary store");
}

#[test]
fn no_key_is_removed_from_a_store_that_a_client_has_disguised() {
    let (trusted, client) = trusted_and_client();
    let second = trusted.store().unwrap().keys().add(&key(b'8')).unwrap();
    client.append(&client.store().unwrap(), Vec::new(), |entry| entry.summary = Some(State::default()));
    let keys = trusted.store_files("keys");

    let refusal = trusted.neighbour("new").run(|context| remove_key(context, &second.to_string())).unwrap_err();

    assert_eq!((refusal.kind(), trusted.store_files("keys")), (ErrorKind::Refused, keys));
}
