//! Targets for what a machine keeps beside a store: the ledger, a single writer's last entry, and the caches.

use std::fs;
use std::path::PathBuf;

use super::home::Home;
use super::log::{trusted, with_snapshot};
use super::support::{HEAD_HASH, SEPARATOR, commit_file, label, pieces, sealed, source, with_head_hash};
use crate::base::error::{Error, Result};
use crate::format::snapshot::Form;
use crate::format::store::log::entry_name;
use crate::format::store::{Change, LastSent, Ledger, LogEntry, Summary, Version};
use crate::format::{Time, codec};
use crate::os::Stat;
use crate::root::{Fingerprint, StatCache};
use crate::store::{Store, Writers};

/// The one note in a folder of the state directory.
fn note_in(home: &Home, folder: &str) -> PathBuf {
    let files = fs::read_dir(home.context.places.state.join(folder)).expect("the store has made it");
    let is_note = |path: &PathBuf| path.extension().is_none();
    files.flatten().map(|file| file.path()).find(is_note).expect("the store has made it")
}

fn add_snapshot(store: &Store) -> Result<()> {
    commit_file(store, &[b"more"], Form::Plain).map(drop)
}

pub(super) fn ledger_sample() -> Vec<u8> {
    let home = Home::new();
    let view = with_snapshot(&home, trusted()).expect("it is in memory").0.log();
    let summary = Summary { entry: HEAD_HASH, state: (*view.state).clone() };
    let arrivals = [((source(), Version::Saved(1)), Time::default())].into();
    codec::encode_with_fields(&Ledger { head: view.head, summary, arrivals })
}

/// The input is the ledger without its checksum. One that is malformed counts as none.
pub(super) fn ledger(input: &[u8]) -> Result<()> {
    let home = Home::new();
    let (store, _) = with_snapshot(&home, trusted())?;
    let record = with_head_hash(input, &store);
    home.write(note_in(&home, "ledgers"), [&record[..], blake3::hash(&record).as_bytes()].concat());
    let reopened = home.open_store()?;
    let decoded = codec::decode_with_fields::<Ledger>(input, "the ledger");
    assert!(decoded.is_ok() || reopened.state() == store.state());
    add_snapshot(&reopened)?;
    decoded.map(drop)
}

fn single_writer() -> Writers {
    Writers::Single(label("here"))
}

/// The note of a run that was killed while it sent an entry.
pub(super) fn last_sent_sample() -> Vec<u8> {
    let home = Home::new();
    let (store, _) = with_snapshot(&home, single_writer()).expect("it is in memory");
    let changes = vec![Change::Reserve(source(), Version::Safety(1))];
    let entry =
        LogEntry { previous: HEAD_HASH, time: Time::default(), changes, summary: None, fields: Default::default() };
    let in_doubt = Some(codec::encode_with_fields(&entry).into());
    codec::encode(&vec![LastSent {
        address: store.address().to_owned(),
        number: store.log().head + 1,
        hash: [0; 32],
        in_doubt,
    }])
}

/// The input is the note, with each entry in doubt not yet sealed.
pub(super) fn last_sent(input: &[u8]) -> Result<()> {
    let mut notes: Vec<LastSent> = codec::decode(input, "the note")?;
    let home = Home::new();
    let (store, _) = with_snapshot(&home, single_writer())?;
    for LastSent { number, in_doubt, .. } in &mut notes {
        if let Some(record) = in_doubt {
            *record = sealed(&store, &entry_name(*number), &with_head_hash(record, &store)).into();
        }
    }
    home.write(note_in(&home, "turns"), codec::encode(&notes));
    add_snapshot(&home.open_store()?)
}

pub(super) fn caches_sample() -> Vec<u8> {
    let home = Home::new();
    let (store, _) = with_snapshot(&home, Writers::Many).expect("it is in memory");
    let view = store.log();
    let digest = codec::encode_with_fields(&Summary { entry: HEAD_HASH, state: (*view.state).clone() });
    let fingerprints: Vec<u8> = (0..4_u128).flat_map(|number| (number << 126).to_le_bytes()).collect();
    [[&view.head.to_le_bytes()[..], &digest].concat(), fingerprints.clone(), fingerprints].join(SEPARATOR)
}

/// The first piece is the digest, before it is sealed. The others are the two files of the stat cache.
pub(super) fn caches(input: &[u8]) -> Result<()> {
    let mut home = Home::new();
    let (store, _) = with_snapshot(&home, Writers::Many)?;
    let pieces = pieces(input);
    let cache = store.cache();
    for (ending, bytes) in ["", "~recent"].into_iter().zip(&pieces[1..]) {
        cache.put(&format!("stat/{}{ending}", source()), bytes);
    }
    let stat_cache = StatCache::load(cache, &source());
    let stat = Stat { ctime: Time::default(), ..Stat::UNKNOWN };
    stat_cache.learn([&stat], &"content", store.system().clock.now().into());
    stat_cache.save(cache, &source());
    assert!(StatCache::load(cache, &source()).confirm(Fingerprint::new([&stat], &"content")));

    let (head, record) = pieces[0].split_first_chunk().ok_or_else(|| Error::damaged("the digest is too short"))?;
    let digest = sealed(&store, &format!("digest/{}", u64::from_le_bytes(*head)), &with_head_hash(record, &store));
    cache.put("digest/state", &[&head[..], &digest].concat());
    home.location.digest_will_do = true;
    add_snapshot(&home.open_store()?)?;
    codec::decode_with_fields::<Summary>(record, "the digest").map(drop)
}
