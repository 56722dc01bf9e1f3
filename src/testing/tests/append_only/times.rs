//! The storage's times: that the server lets no client choose one, and that a false one costs no snapshot.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::trusted_and_client;
use crate::backend::serve_append_only;
use crate::base::error::ErrorKind;
use crate::format::store::log::entry_hash;
use crate::format::store::{KeyId, LogEntry, LogFile, State, StoreFormat, Summary, Version};
use crate::ops::create::CreateOptions;
use crate::ops::writers::{self, Verdict};
use crate::os::{Clock, Op};
use crate::testing::{World, key};

/// Has the server store an empty file under `name`, if it will.
fn upload_through_server(server: &World, name: &str) {
    const HELLO: u8 = 1;
    const OPEN: u8 = 3;
    const CLOSE: u8 = 4;
    const EXTENDED: u8 = 200;
    const WRITE_NEW: u32 = 0x2a;
    let string = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes()[..], bytes].concat();
    let request = |kind: u8, parts: &[Vec<u8>]| string(&[vec![kind, 0, 0, 0, 0], parts.concat()].concat());
    let upload = string(format!("tmp/{}", "ab".repeat(16)).as_bytes());
    let input = [
        string(&[HELLO, 0, 0, 0, 3]),
        request(OPEN, &[upload.clone(), WRITE_NEW.to_be_bytes().into(), vec![0; 4]]),
        request(CLOSE, &[string(&[0; 8])]),
        request(EXTENDED, &[string(b"hardlink@openssh.com"), upload, string(name.as_bytes())]),
    ];
    serve_append_only(&server.store_path(), &input.concat()[..], Vec::new(), &server.system()).unwrap();
}

#[test]
fn the_server_gives_no_file_a_name_under_which_it_may_hold_an_upload() {
    let server = World::new();
    let probe = format!("tmp/probe-{}", "cd".repeat(16));
    upload_through_server(&server, &probe);
    upload_through_server(&server, "tmp/.snapkeep-0123456789abcdef");
    assert!(crate::os::Temporary::could_have_name(".snapkeep-0123456789abcdef"));
    assert_eq!(server.store_files("tmp"), [probe]);
}

#[test]
fn a_file_has_the_time_of_its_naming_however_slow_the_disk_is() {
    let server = World::new();
    let name = LogFile::base(7).path();
    let path = server.store_path().join(&name);
    let (clock, named) = (server.clock.clone(), path.clone());
    server.disk.hook(move |call| {
        if matches!(call.op, Op::Sync | Op::Rename) && !named.exists() {
            clock.advance(Duration::from_secs(60));
        }
        Ok(())
    });
    upload_through_server(&server, &name);
    assert_eq!(path.metadata().unwrap().mtime(), server.clock.now().as_second());
}

/// Two snapshots, one on each side of the floor. Beyond them lies a false log of an empty store, which is whole in
/// itself and whose base is the oldest file.
fn with_backdated_base() -> (World, World) {
    const NUMBER: u64 = 100;
    let (trusted, client) = trusted_and_client();
    client.write("notes/diary", "the only copy");
    client.create("notes").unwrap();
    trusted.collect_all().unwrap();
    client.create("notes").unwrap();

    let store = client.store().unwrap();
    let entry = LogEntry {
        previous: [0; 32],
        time: Default::default(),
        changes: Vec::new(),
        summary: None,
        fields: Default::default(),
    };
    let file = store.log_files().seal_entry(NUMBER, &entry, StoreFormat::Two).unwrap();
    client.plant(&LogFile::entry(NUMBER).path(), &file);
    let mut state = State { fields: store.state().fields.clone(), ..State::default() };
    state.fields.assign(&State::FLOOR.unset());
    let summary = Summary { entry: entry_hash(&file), state };
    for name in [LogFile::summary(NUMBER).path(), LogFile::base(NUMBER).path()] {
        client.plant(&name, &store.log_files().seal_summary(&name, &summary).unwrap());
        fs::File::open(client.store_path().join(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    (trusted, client)
}

#[track_caller]
fn settling_keeps_both_snapshots(machine: &World, client: &World, verdict: Verdict) {
    assert!(machine.review(verdict).unwrap().settled);
    machine.collect_all().unwrap();
    let stranger = machine.neighbour("stranger");
    assert!(stranger.review(Verdict::Undecided).unwrap().findings.is_empty());
    for version in ["v1", "v2"] {
        assert_eq!(stranger.restored("notes@client", version).unwrap(), client.image("notes"));
    }
}

#[test]
fn the_trusted_machine_does_not_give_up_its_ledger_for_a_base_that_looks_older() {
    let (trusted, client) = with_backdated_base();
    assert_eq!(trusted.collect_all().unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(trusted.store().unwrap().state().all_snapshots().count(), 2);
    settling_keeps_both_snapshots(&trusted, &client, Verdict::Revert);
}

#[test]
fn a_trusted_machine_that_has_lost_its_ledger_deletes_nothing_for_a_base_that_looks_older() {
    let (trusted, client) = with_backdated_base();
    fs::remove_dir_all(trusted.path(".local/state/snapkeep/ledgers")).unwrap();
    for _ in 0..2 {
        assert_eq!(trusted.collect_all().unwrap_err().kind(), ErrorKind::Refused);
    }
    settling_keeps_both_snapshots(&trusted, &client, Verdict::Revert);
}

#[test]
fn a_new_machine_takes_over_with_every_snapshot_although_a_false_base_looks_older() {
    for verdict in [Verdict::Revert, Verdict::Accept] {
        let (trusted, client) = with_backdated_base();
        let new = trusted.neighbour("new");
        assert_eq!(new.run(writers::make_append_only).unwrap_err().kind(), ErrorKind::Refused);
        settling_keeps_both_snapshots(&new, &client, verdict);
    }
}

/// Plants a base at the head of the log that looks oldest, and has the true state but for what `alter` does to it.
fn plant_altered_base(client: &World, alter: impl FnOnce(&mut State)) -> fs::File {
    let store = client.store().unwrap();
    let view = store.log();
    let mut state = State::clone(&view.state);
    alter(&mut state);
    let name = LogFile::base(view.head).path();
    client.plant(&name, &store.log_files().seal_summary(&name, &Summary { entry: view.head_hash, state }).unwrap());
    let base = fs::File::open(client.store_path().join(name)).unwrap();
    base.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    base
}

#[test]
fn a_key_that_only_the_oldest_beginning_has_removed_is_named_before_anything_is_deleted() {
    let (trusted, client) = trusted_and_client();
    let second = trusted.store().unwrap().keys().add(&key(b'8')).unwrap();
    client.write("notes/diary", "the only copy");
    client.create("notes").unwrap();
    let made_up = (0..20_u64).map(|number| KeyId(number.to_be_bytes()));
    plant_altered_base(&client, |state| state.removed_keys.extend(made_up.chain([second])));
    let (new, keys) = (trusted.neighbour("new"), trusted.store_files("keys"));

    assert_eq!(new.collect_all().unwrap_err().kind(), ErrorKind::Refused);

    assert_eq!(new.store_files("keys"), keys);
    let findings = new.review(Verdict::Undecided).unwrap().findings;
    assert!(findings.iter().any(|finding| finding.what.ends_with(&format!(", {second}"))));
}

#[test]
fn a_snapshot_keeps_its_true_date_version_and_name_whichever_beginning_denies_them() {
    for is_oldest in [true, false] {
        let (trusted, client) = trusted_and_client();
        client.write("notes/diary", "the only copy");
        let options = CreateOptions { name: Some("precious".parse().unwrap()), ..CreateOptions::default() };
        client.create_with("notes", &options).unwrap();
        let listings = |world: &World| {
            Vec::from_iter(world.store().unwrap().state().all_snapshots().map(|(_, listing)| listing.clone()))
        };
        let before = listings(&client);
        let base = plant_altered_base(&client, |state| {
            let listing = &mut state.histories.values_mut().next().unwrap().snapshots[0];
            (listing.created, listing.version, listing.name) = (Default::default(), Version::Safety(1), None);
            state.packs.clear();
            state.segments.clear();
        });
        if !is_oldest {
            base.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
        }
        let new = trusted.neighbour("new");

        assert!(new.review(Verdict::Revert).unwrap().settled);

        assert_eq!(listings(&new), before);
    }
}

#[test]
fn a_snapshot_whose_name_the_oldest_beginning_gives_to_another_gets_a_free_one() {
    let (trusted, client) = trusted_and_client();
    for name in ["precious", "disputed-1", "worthless"] {
        client.write("notes/diary", name);
        let options = CreateOptions { name: Some(name.parse().unwrap()), ..CreateOptions::default() };
        client.create_with("notes", &options).unwrap();
    }
    plant_altered_base(&client, |state| {
        let snapshots = &mut state.histories.values_mut().next().unwrap().snapshots;
        snapshots[2].name = snapshots[0].name.take();
    });
    let new = trusted.neighbour("new");

    new.review(Verdict::Revert).unwrap();

    let state = new.store().unwrap().state();
    let names: Vec<_> = state.all_snapshots().map(|(_, listing)| listing.name.as_ref().unwrap().to_string()).collect();
    assert_eq!(names, ["disputed-2", "disputed-1", "precious"]);
}
