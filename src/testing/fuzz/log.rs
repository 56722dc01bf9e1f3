//! Targets for what format 2 adds to the log: a base, the entries of an append-only store, and a project's history.

use std::fs;

use aws_lc_rs::signature::Ed25519KeyPair;

use super::home::Home;
use super::support::{HEAD_HASH, SEPARATOR, commit_file, empty_store, label, pieces, sealed, source, with_head_hash};
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::checkpoints;
use crate::format::snapshot::Form;
use crate::format::store::log::{entry_hash, entry_name};
use crate::format::store::{
    ARRIVALS, Change, History, IdleSteps, Listing, LogEntry, LogFile, Move, ProjectRoot, Rewrite, State, Step, Summary,
    Trigger, UnlistedMove, Version,
};
use crate::format::{Fields, ObjectId, Time, codec};
use crate::maintain::{Depth, GcOptions, Share, gc, repair, verify};
use crate::snapshot::{Trees, judge_by_arrival};
use crate::store::{Store, Urgency, Writers};

/// So that one input cannot take long.
const MAX_ENTRIES: usize = 8;

/// A store with one snapshot, and that snapshot's listing.
pub(super) fn with_snapshot(home: &Home, writers: Writers) -> Result<(Store, Listing)> {
    let store = home.make_store(writers)?;
    let listing = commit_file(&store, &[b"content"], Form::Plain)?;
    Ok((store, listing))
}

pub(super) fn trusted() -> Writers {
    Writers::AppendOnly { trusted: Some(label("here")) }
}

pub(super) fn base_sample() -> Vec<u8> {
    let home = Home::new();
    let (store, listing) = with_snapshot(&home, Writers::Many).expect("it is in memory");
    let rewrites = vec![Rewrite { time: Time::default(), patterns: vec!["*.key".to_owned()] }];
    let mut rewritten = listing.clone();
    rewritten.fields.set(&Listing::TAKEN_OUT, &rewrites[0].patterns);
    rewritten.fields.set(&Listing::ORIGINAL_ID, &ObjectId::of(b"before"));
    rewritten.fields.set(&Listing::TAGS, &[label("tag")].into());
    let changes = [
        Change::Relist(source(), listing.id, rewritten),
        Change::SetOnHistory(source(), History::REWRITES.set_to(&rewrites)),
    ];
    codec::encode_with_fields(&Summary { entry: HEAD_HASH, state: store.state().after(&changes) })
}

/// The input is the record of the base at the floor.
pub(super) fn base(input: &[u8]) -> Result<()> {
    let home = Home::new();
    let (store, _) = with_snapshot(&home, Writers::Many)?;
    let record = with_head_hash(input, &store);
    store.raise_floor(Urgency::Now)?;
    let base = LogFile::base(store.state().floor());
    for path in [base.path(), base.copy().path()] {
        store.backend().delete(&path)?;
        let _ = store.backend().create(&path, &sealed(&store, &base.path(), &record))?;
    }
    let store = home.open_store()?;
    let verified = verify(&store, None, Depth::Everything);
    let _ = repair(&store, &[], Share::ALL);
    let _ = gc(&store, GcOptions { now: true, full: true, dry_run: false });
    if verified?.is_sound() { Ok(()) } else { Err(Error::damaged("the base is malformed")) }
}

pub(super) fn append_only_sample() -> Vec<u8> {
    let home = Home::new();
    let (_, listing) = with_snapshot(&home, trusted()).expect("it is in memory");
    let entry = |changes, fields| {
        let entry = LogEntry { previous: [0; 32], time: Time::default(), changes, summary: None, fields };
        codec::encode_with_fields(&entry)
    };
    let added = Listing { id: ObjectId::of(b"a client's"), version: Version::Saved(2), ..listing.clone() };
    let additions = vec![
        Change::Relist(source(), listing.id, Listing { name: Some(label("named")), ..listing }),
        Change::AddSnapshot(source(), added.clone()),
        Change::Reserve(source(), Version::Safety(1)),
        Change::SetOnHistory(source(), History::AWAITED.set_to(&[1].into())),
    ];
    let mut signed = Fields::default();
    signed.set(&LogEntry::SIGNATURE, &Default::default());
    signed.set(&ARRIVALS, &[((source(), Version::Saved(1)), Time::default())].into());
    [entry(additions, Fields::default()), entry(vec![Change::Forget(source(), added.id)], signed)].join(SEPARATOR)
}

/// Each piece is an entry, which gets the hash of the one before. If its signature is empty, it gets the trusted
/// machine's. Without that, no entry may cost the store its snapshot.
pub(super) fn append_only(input: &[u8]) -> Result<()> {
    let home = Home::new();
    let (store, listing) = with_snapshot(&home, trusted())?;
    let seed = fs::read(home.context.places.state.join("machine.key")).expect("the machine has a key");
    let key = Ed25519KeyPair::from_seed_unchecked(&seed).expect("it is a key");
    let mut previous = store.log().head_hash;
    let mut is_any_signed = false;
    for (number, piece) in (store.log().head + 1..).zip(pieces(input)).take(MAX_ENTRIES) {
        let mut record = piece.to_vec();
        if let Ok(mut entry) = codec::decode_with_fields::<LogEntry>(piece, "") {
            entry.previous = previous;
            if entry.fields.get(&LogEntry::SIGNATURE).is_some_and(|signature| signature.is_empty()) {
                sign(&key, &store, number, &mut entry);
                is_any_signed = true;
            }
            record = codec::encode_with_fields(&entry);
        }
        let file = sealed(&store, &entry_name(number), &record);
        previous = entry_hash(&file);
        let _ = store.backend().create(&entry_name(number), &file)?;
    }

    let store = home.open_store()?;
    let seen = store.log();
    let listings = seen.state.snapshots(&source());
    assert!(is_any_signed || listings.iter().any(|listed| listed.id == listing.id));
    let arrivals: Vec<_> = listings.iter().map(|listed| listed.created.timestamp()).collect();
    let now = store.system().clock.now();
    assert_eq!(judge_by_arrival(listings, &arrivals, None, home.context.zone.get(), now).len(), listings.len());
    if seen.findings.is_empty() {
        return Ok(());
    }
    store.settle_as(State::clone(&seen.state), &seen)?;
    assert!(is_any_signed || store.state().snapshots(&source()).iter().any(|listed| listed.id == listing.id));
    Err(Error::damaged("an entry is more than an addition"))
}

fn sign(key: &Ed25519KeyPair, store: &Store, number: u64, entry: &mut LogEntry) {
    entry.fields.assign(&LogEntry::SIGNATURE.unset());
    let record = codec::encode_with_fields(entry);
    let signature = key.sign(&[b"snapkeep 2 log entry", &store.id()[..], &number.to_le_bytes(), &record].concat());
    entry.fields.set(&LogEntry::SIGNATURE, &signature.as_ref().to_vec().into());
}

pub(super) fn project_sample() -> Vec<u8> {
    let plain = commit_file(&empty_store().expect("it is in memory"), &[b"content"], Form::Plain).expect("likewise");
    let path = RelPath::new(*b"file").expect("a valid path");
    let step = Step {
        time: Time::default(),
        trigger: Trigger::Prompt,
        agent: "pi".to_owned(),
        session: "1".to_owned(),
        message: "tidy up".to_owned(),
    };
    let rewind = Move::Rewind { checkpoint: 1, paths: vec![path.clone()], continues: true };
    let mut history = History { last_saved: 3, last_safety: 2, ..History::default() };
    for version in [Version::Saved(1), Version::Saved(2), Version::Safety(1), Version::Safety(2), Version::Saved(3)] {
        let mut fields = Fields::default();
        match version {
            Version::Saved(number) => {
                fields.set(&Listing::STEP, &step);
                fields.set(&Listing::IDLE_STEPS, &IdleSteps { checkpoint: number - 1, steps: vec![step.clone()] });
            }
            Version::Safety(1) => fields.set(&Listing::MOVE, &rewind),
            _ => fields.set(&Listing::MOVE, &Move::Undo { safety: 1 }),
        }
        history.snapshots.push(Listing { version, fields, ..plain.clone() });
    }
    history.fields.set(&History::PROJECT, &ProjectRoot { path: b"/app".to_vec().into(), is_work_tree: true });
    history.fields.set(&History::GONE_SINCE, &Time::default());
    history.fields.set(&History::SPARED, &[(path, 1)].into());
    history.fields.set(&History::UNDO_BARRIER, &0);
    history.fields.set(&History::UNLISTED_MOVES, &vec![UnlistedMove { last_saved: 2, last_safety: 0, moved: rewind }]);
    codec::encode_with_fields(&State { histories: [(source(), history)].into(), ..State::default() })
}

/// The input is the state of a store of checkpoints.
pub(super) fn project_history(input: &[u8]) -> Result<()> {
    let state: State = codec::decode_with_fields(input, "the state")?;
    assert_eq!(codec::decode_with_fields::<State>(&codec::encode_with_fields(&state), "").ok().as_ref(), Some(&state));
    let store = empty_store()?;
    commit_file(&store, &[b"content"], Form::Plain)?;
    checkpoints::fuzzing::follow(&Home::new().context, &Trees::open(&store)?.into(), &state)
}
