//! Golden bytes, written out from `store-format.md`. A change here makes existing stores unreadable.

use std::collections::BTreeMap;

use crate::base::path::{Name, RelPath};
use crate::capture::Cut;
use crate::format::snapshot::{Content, Entry, Extent, Form, Meta, Node, Origin, Record, Shard, Tree};
use crate::format::store::{Change, History, Listing, LogEntry, Machine, Rewrite, State, Version};
use crate::format::{FileName, HistoryId, ObjectId, Time, Xattr, codec};
use crate::testing::{World, label, noise};

const ID: ObjectId = ObjectId([0x11; 32]);
const FILE: FileName = FileName { seen: 7, salt: [0x22; 32] };
const TIME: Time = Time { seconds: -2, nanos: 300 };

/// In `expected`, spaces mean nothing, and ID, FILE, TIME and SOURCE stand for the values above.
#[track_caller]
fn golden<T: serde::Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug>(value: T, expected: &str) {
    let expected = expected
        .replace("ID", &format!("20{}", "11".repeat(32)))
        .replace("FILE", &format!("07 20{}", "22".repeat(32)))
        .replace("TIME", "03 fb2c01")
        .replace("SOURCE", "0173 0168")
        .replace(' ', "");
    assert_eq!(hex::encode(codec::encode(&value)), expected);
    let bytes = hex::decode(expected).unwrap();
    assert_eq!(codec::decode::<T>(&bytes, "it").unwrap(), value);
    assert!(codec::decode::<T>(&[&bytes[..], &[0]].concat(), "it").is_err());
    assert!(codec::decode::<T>(&bytes[..bytes.len() - 1], "it").is_err());
}

fn source() -> HistoryId {
    HistoryId { name: label("s"), host: label("h") }
}

fn directory() -> Entry {
    Entry {
        meta: Meta { mode: 0o755, uid: 0, gid: 1, mtime: TIME, xattrs: Vec::new() },
        node: Node::Dir(ID),
        link: None,
    }
}

#[test]
fn trees_keep_their_bytes() {
    let name = Name::new(*b"a").unwrap();
    let xattrs = vec![Xattr { name: b"k".to_vec(), value: vec![0xff] }];
    let content = Content(vec![Extent::Chunk(ID, 250), Extent::Hole(251), Extent::List(ID, 1 << 32)]);
    let file = Entry {
        meta: Meta { mode: 0o644, uid: 100_000, gid: 5, mtime: TIME, xattrs },
        node: Node::File(content, Form::Plain),
        link: Some(RelPath::new(*b"d/a").unwrap()),
    };
    golden(
        Tree::Leaf(vec![(name.clone(), file)]),
        "00 00 01 0161 fba401 fca0860100 05 TIME 01 016b 01ff 00 03 00IDfa 01fbfb00 02IDfd0000000001000000 00 01 03642f61",
    );
    let meta = Meta { mode: 0o777, uid: 0, gid: 1000, mtime: TIME, xattrs: Vec::new() };
    let link = Entry { meta, node: Node::Symlink(b"t".to_vec()), link: None };
    golden(Tree::Leaf(vec![(name.clone(), link)]), "00 00 01 0161 fbff01 00 fbe803 TIME 00 020174 00");
    golden(Tree::Split(vec![Shard { first: name, leaf: ID }]), "00 01 01 0161 ID");
    golden(
        vec![
            Node::Symlink(b"t".to_vec()),
            Node::Fifo,
            Node::CharDevice(1),
            Node::BlockDevice(2),
            Node::Gap("x".into()),
        ],
        "00 05 020174 03 0401 0502 060178",
    );
    golden(vec![Form::Database, Form::Unsteady, Form::Keys { rejected: vec!["k".into()] }], "00 03 01 02 0301016b");
}

#[test]
fn snapshot_records_keep_their_bytes() {
    let record = Record {
        source: source(),
        name: Some(label("n")),
        created: TIME,
        nonce: [0x33; 16],
        origin: Origin::Create,
        root: directory(),
        files: 1,
        bytes: 2,
        gaps: 3,
        outside: vec!["o".into()],
        secret: true,
        rules: "{}".into(),
        users: BTreeMap::from([(0, "r".into())]),
        groups: BTreeMap::new(),
        fields: Default::default(),
    };
    let nonce = "33".repeat(16);
    golden(
        record,
        &format!("00 SOURCE 01016e TIME 10{nonce} 00 fbed01 00 01 TIME 00 01ID 00 010203 01016f 01 027b7d 01000172 00"),
    );
    golden(vec![Origin::Import, Origin::Safety(Content::default())], "00 02 01 0200");
}

#[test]
fn changes_and_summaries_keep_their_bytes() {
    let listing = Listing {
        id: ID,
        version: Version::Saved(9),
        name: None,
        created: TIME,
        files: 1,
        bytes: 2,
        added_bytes: 3,
        gaps: 4,
        backdated: false,
        fields: Default::default(),
    };
    let added = Change::AddSnapshot(source(), listing);
    golden(added.clone(), "00 05 SOURCE ID 0009 00 TIME 01020304 00");
    golden(
        vec![
            Change::RetirePack(FILE),
            Change::MarkDamaged(FILE),
            Change::RetireSegment(FILE),
            Change::Forget(source(), ID),
            Change::Reserve(source(), Version::Safety(2)),
            Change::Fence(3),
            Change::RecordLoss(4),
            Change::Inherit(source(), ID),
        ],
        "00 08 01FILE 02FILE 04FILE 06SOURCEID 07SOURCE0102 0803 0a04 0bSOURCEID",
    );
    golden(
        State::default().after(&[added, Change::Fence(3), Change::RecordLoss(4)]),
        "00 01 SOURCE 09 01ID 00 01ID 01 ID 0009 00 TIME 01020304 00 00 00 03 00 0104",
    );
}

#[test]
fn the_records_of_format_2_keep_their_bytes() {
    let mut entry = LogEntry {
        previous: ID.0,
        time: TIME,
        changes: vec![Change::SetOnStore(State::FLOOR.set_to(&300))],
        summary: None,
        fields: Default::default(),
    };
    entry.fields.set(&State::FLOOR, &300);
    let expected = format!("01 01010103fb2c01 20{} 03fb2c01 01 0d 01 01 03fb2c01 00", "11".repeat(32));
    assert_eq!(hex::encode(codec::encode_with_fields(&entry)), expected.replace(' ', ""));

    golden(Content(vec![Extent::Inline((*b"ab").into())]), "00 01 03 026162");
    let rewrites = vec![Rewrite { time: TIME, patterns: vec!["p".into()] }];
    golden(
        vec![
            Change::SetOnHistory(source(), History::REWRITES.set_to(&rewrites)),
            Change::SetOnStore(State::PARITY.unset()),
        ],
        "00 02 0e SOURCE 02 01 08 01 TIME 01 0170  0d 03 00",
    );
}

#[test]
fn who_may_write_keeps_its_bytes() {
    let machine = Machine { key: ID.0, name: label("h") };
    let state = State::default();
    golden(
        state.naming_writer(Some(&machine)),
        &format!("00 02 0d 06 01 23 ID 0168 0d 02 01 0f 01 0d {}", hex::encode("single-writer")),
    );
    golden(
        state.naming_trusted(Some(machine)),
        &format!("00 02 0d 07 01 24 01 ID 0168 0d 02 01 0d 01 0b {}", hex::encode("append-only")),
    );
}

fn cuts(cut: Cut, mut bytes: &[u8]) -> Vec<usize> {
    std::iter::from_fn(|| cut.first(bytes, true).inspect(|length| bytes = &bytes[*length..])).collect()
}

#[test]
fn cut_points_stay_where_they_are() {
    let bytes = noise(1, 1_500_000);
    let hash = |end: &usize| {
        u32::from_le_bytes(bytes[end - 4..*end].try_into().unwrap()).wrapping_mul(0x915f_77f5).wrapping_add(0x3463_6463)
    };
    assert_eq!(Cut::ByContent.first(&bytes, false), (131_072..=393_216).min_by_key(hash));
    assert_eq!(cuts(Cut::ByContent, &bytes), [334_302, 267_794, 252_156, 283_135, 362_613]);
    assert_eq!(cuts(Cut::ByContent, &[0; 600_000]), [131_072, 131_072, 337_856]);
    assert_eq!(cuts(Cut::ByPages, &bytes[..150_000]), [65_536, 65_536, 18_928]);
}

#[test]
fn an_unknown_format_or_feature_is_refused_by_name_and_nothing_is_written() {
    for (from, to, named) in [(":2,", ":3,", "format version 3"), ("[]", "[\"teleport\"]", "feature \"teleport\"")] {
        let world = World::new();
        world.write("work/file", "content");
        let text = std::fs::read_to_string(world.store_path().join("config")).unwrap().replacen(from, to, 1);
        let body = text.lines().take(2).collect::<Vec<_>>().join("\n");
        world.write(world.store_path().join("config"), format!("{body}\n{}\n", blake3::hash(body.as_bytes())));

        let error = world.create("work").err().unwrap();
        assert!(error.kind() == crate::ErrorKind::Unsupported && error.to_string().contains(named), "{error}");
        assert_eq!(world.store_files(""), ["config", "config.copy"]);
    }
}
