//! Golden bytes of the store's own files. The seals are the test vectors of `store-format.md`, which
//! were computed with other libraries than ours. A change here makes existing stores unreadable.

use super::Secret;
use super::crypto::{Key, Sealer, config, slots};
use crate::ErrorKind;
use crate::format::store::log::entry_name;
use crate::format::store::segment::rows_of;
use crate::format::store::{
    Base, Block, Change, LogEntry, Member, PackInfo, ResumePoint, SegmentInfo, State, StoreFormat,
};
use crate::format::{FileName, Folder, Label, ObjectId, ObjectKind, Time, codec};
use crate::os::System;
use crate::testing::World;
use crate::testing::memory::{Memory, location_in_memory};

const STORE_ID: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
const FILE: FileName = FileName { seen: 7, salt: [0x22; 32] };
const MASTER: [u8; 32] = [0x44; 32];

/// Spaces mean nothing, and ID and FILE stand for an id of `11`s and for [`FILE`].
fn bytes(text: &str) -> Vec<u8> {
    let text = text.replace("ID", &format!("20{}", "11".repeat(32)));
    hex::decode(text.replace("FILE", &format!("07 20{}", "22".repeat(32))).replace(' ', "")).unwrap()
}

#[test]
fn frames_keep_their_seals_and_open_only_in_their_place() {
    let cases = [
        (None, "68656c6c6f00572db2b30b0f23c82b4b86ec0ed7f4c4"),
        (Some(Key::new(MASTER)), "d81dd06c49474ff55c45f3fcda536d964f9e9ac7c78a"),
    ];
    for (master, expected) in cases {
        let sealer = Sealer::new(STORE_ID, master.clone());
        let path = Folder::Packs.path(&FILE);
        let seal = sealer.for_file(&path, &FILE.salt);
        let mut frame = b"hello\0".to_vec();
        seal.seal(300, &mut frame);
        assert_eq!(hex::encode(&frame), expected);

        assert_eq!(seal.open(300, frame.clone()).unwrap(), b"hello\0");
        assert_eq!(seal.open(301, frame.clone()), None);
        assert_eq!(sealer.for_file(&Folder::Index.path(&FILE), &FILE.salt).open(300, frame.clone()), None);
        assert_eq!(Sealer::new([0; 16], master).for_file(&path, &FILE.salt).open(300, frame), None);
    }
}

#[test]
fn the_config_keeps_its_text() {
    let lines = [
        r#"{"format":1,"features":[],"id":"000102030405060708090a0b0c0d0e0f","encrypted":false}"#,
        "b5fbeec20a70d39a203fcc87c53dc537bfb5b87b7abb604737fe843b3d0c1587",
        "fe690f52500483e20703c386190a4d135f0313cdd75e0a2ac153dc5486e62916\n",
    ];
    assert_eq!(config::new(StoreFormat::One, &Sealer::new(STORE_ID, None)).text, lines.join("\n"));
}

fn unlock_slot_with_costs(costs: &str) -> crate::Result<Key> {
    let wrapped = "866b6454a1e5b0186e75ccfc0809b173151b2127ecb7eb6553367c7d1f7cee5e91a3f188b82caf0109d3a209b02b20af";
    let id = "55".repeat(8);
    let store_id = hex::encode(STORE_ID);
    let salt = hex::encode(FILE.salt);
    let body = bytes(&format!("00 08{id} 10{store_id} 0000 01{costs} 20{salt} 30{wrapped}"));
    let world = World::new();
    world.write(world.store_path().join("keys").join(id), [&body[..], blake3::hash(&body).as_bytes()].concat());
    let secret = Secret::new(b"password\r\n".to_vec())?;
    slots::unlock(world.store()?.backend(), STORE_ID, &secret, |_, sealer| Ok(sealer.master.unwrap()))
}

#[test]
fn a_password_unwraps_the_same_master_key() {
    assert_eq!(*unlock_slot_with_costs("fc00000100 03 04").unwrap(), MASTER);
}

#[test]
fn a_slot_that_asks_too_much_of_argon2_is_refused() {
    for costs in ["fc01001000 03 04", "fc00000100 11 04"] {
        assert_eq!(unlock_slot_with_costs(costs).err().unwrap().kind(), ErrorKind::Limit);
    }
}

#[test]
fn pack_directories_and_index_rows_keep_their_bytes() {
    let id = ObjectId([0x11; 32]);
    let member = |kind, size| Member { id, kind, size };
    let blocks = vec![
        Block { length: 300, base: None, members: vec![member(ObjectKind::List, 5), member(ObjectKind::Record, 6)] },
        Block { length: 40, base: Some(Base { id, depth: 8 }), members: vec![member(ObjectKind::Chunk, 7)] },
    ];
    assert_eq!(codec::encode(&blocks), bytes("00 02  fb2c01 00 02 ID0105 ID0306  28 01ID08 01 ID0007"));
    assert_eq!(
        codec::encode(&rows_of(&blocks, 9)),
        bytes("00 03  ID 09 00 fb2c01 00 05 01 00  ID 09 00 fb2c01 05 06 03 00  ID 09 fb2c01 28 00 07 00 01ID08")
    );
}

#[test]
fn log_entries_keep_their_names_and_bytes() {
    assert_eq!(entry_name(1234), "log/000000001/000000001234");
    let time = Time { seconds: 1, nanos: 2 };
    let changes = vec![
        Change::AddPack(
            FILE,
            PackInfo { size: 3, resume_point: Some(ResumePoint { writer: 4, time }), damaged: false },
        ),
        Change::AddSegment(FILE, SegmentInfo { size: 5, rows: 6 }),
        Change::RemoveKey(codec::decode(&bytes("00 08 5555555555555555"), "it").unwrap()),
    ];
    let summary = Some(State::default().after(&changes));
    assert_eq!(
        codec::encode(&LogEntry { previous: [0x11; 32], time, changes, summary, fields: Default::default() }),
        bytes(
            "00 ID 0202  03 00FILE 03 01040202 00  03FILE 0506  09 085555555555555555 \
             01 00 01FILE 03 01040202 00  01FILE 0506  00  01 085555555555555555  00"
        )
    );
}

#[test]
fn a_log_entry_of_a_later_version_stops_readers_and_writers_by_name() {
    let location = location_in_memory(Memory::new(), System::real());
    let store = location.init(None, &Default::default()).unwrap();
    let mut frame = vec![2, 0];
    store.storage().sealer.for_file(&entry_name(1), &[0; 32]).seal(32, &mut frame);
    let _ = store.backend().create(&entry_name(1), &[&[0; 32][..], &frame].concat()).unwrap();

    let committed = store.commit(|_| Ok(vec![Change::RecordLoss(1)]));

    for error in [committed.err().unwrap(), location.open(&|| unreachable!()).err().unwrap()] {
        assert_eq!((error.kind(), error.hint()), (ErrorKind::Unsupported, Some("upgrade snapkeep")));
    }
}

#[test]
fn a_stored_label_may_have_letters_that_this_build_does_not_know_but_nothing_that_acts_on_a_terminal() {
    let decodes = |text: &str| codec::decode::<Label>(&codec::encode(&text), "it").is_ok();
    assert!(decodes("\u{50000}-a") && "\u{50000}-a".parse::<Label>().is_err());
    assert!(!["a\u{9b}", "a\u{202e}", "a/b", "-a", ""].into_iter().any(decodes));
}
