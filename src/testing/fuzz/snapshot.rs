//! Targets for a snapshot's objects, and for the selectors that find one.

use jiff::tz::TimeZone;

use super::support::{SEPARATOR, empty_store, name, pieces, source};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::format::snapshot::{Content, Entry, Extent, Form, Meta, Node, Origin, Record, Shard, Tree};
use crate::format::{ObjectId, Time, codec};
use crate::snapshot::{Next, Pick, Reach, Selector, SnapshotName, Trees, rules_of, walk};
use crate::store::Reader;

// A few objects can describe any number of files and bytes. Reading them all would be slow without being a fault,
// so these limits keep one input short.
const MAX_OBJECTS: usize = 16;
const MAX_SCOPE_BYTES: u64 = 1 << 16;
const MAX_VISITS: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 12;

/// Stands for the id of the object in this piece of the input.
fn stand_in(piece: usize) -> ObjectId {
    ObjectId([b'A' + piece as u8; 32])
}

pub(super) fn tree_sample() -> Vec<u8> {
    let entry = |node| Entry { meta: Meta::default(), node, link: None };
    let scope = Content(vec![Extent::Chunk(stand_in(0), 5)]);
    let file = entry(Node::File(Content(vec![Extent::List(stand_in(1), 7)]), Form::Plain));
    let tiny = entry(Node::File(Content(vec![Extent::Inline([7; 3].into())]), Form::Plain));
    let mut record = Record {
        source: source(),
        name: None,
        created: Time::default(),
        nonce: [0; 16],
        origin: Origin::Safety(scope),
        root: entry(Node::Dir(stand_in(3))),
        files: 2,
        bytes: 7,
        gaps: 0,
        outside: Vec::new(),
        secret: false,
        rules: r#"{"paths":{"keep":["a/**"]}}"#.to_owned(),
        users: [(0, "root".to_owned())].into(),
        groups: [].into(),
        fields: Default::default(),
    };
    record.fields.set(&Record::MESSAGE, &"why".to_owned());
    [
        b"a\0b\0/".to_vec(),
        codec::encode(&Content(vec![Extent::Chunk(stand_in(0), 5), Extent::Hole(2)])),
        codec::encode(&Tree::Leaf(vec![
            (name(b"a"), file),
            (name(b"b"), entry(Node::Symlink(b"a".to_vec()))),
            (name(b"c"), tiny),
        ])),
        codec::encode(&Tree::Split(vec![Shard { first: name(b"a"), leaf: stand_in(2) }])),
        codec::encode_with_fields(&record),
    ]
    .join(SEPARATOR)
}

/// Replaces the stand-ins in a piece by the ids of the earlier pieces, which the fuzzer could never guess.
fn with_real_ids(piece: &[u8], ids: &[ObjectId]) -> Vec<u8> {
    let mut bytes = piece.to_vec();
    for (number, ObjectId(id)) in ids.iter().enumerate() {
        while let Some(at) = bytes.windows(id.len()).position(|window| window == stand_in(number).0) {
            bytes[at..at + id.len()].copy_from_slice(id);
        }
    }
    bytes
}

/// Each piece is an object that may refer to earlier ones. The last is a snapshot record.
pub(super) fn tree(input: &[u8]) -> Result<()> {
    let trees = Trees::new(Reader::open(&empty_store()?)?.into());
    let mut ids = Vec::new();
    for piece in pieces(input).into_iter().take(MAX_OBJECTS) {
        let bytes = with_real_ids(piece, &ids);
        let id = ObjectId::of(&bytes);
        trees.reader().remember(id, &bytes);
        ids.push(id);
    }
    let id = *ids.last().expect("there is always a piece");
    let record = trees.record(&id)?;
    let _ = Reach::past_damage(&trees, Default::default()).snapshot(id, &mut |_, _| Ok(()));
    if matches!(&record.origin, Origin::Safety(scope) if scope.size() < MAX_SCOPE_BYTES) {
        let _ = trees.safety_scope(&record);
    }
    let mut visits = 0;
    walk(&trees, &RelPath::root(), &record.root, &mut |path, entry| {
        visits += 1;
        if visits > MAX_VISITS {
            return Err(Error::new(ErrorKind::Limit, "enough"));
        }
        assert_eq!(RelPath::new(path.bytes()).ok().as_ref(), Some(path));
        if let Ok(found) = trees.find(&record.root, path) {
            assert_eq!(found.as_ref(), Some(entry));
        }
        if let Some(content) = entry.content() {
            assert_eq!(trees.read(content, MAX_FILE_BYTES)?.len() as u64, content.size());
        }
        Ok(Next::Descend)
    })?;
    rules_of(&record)?.compile()?;
    Ok(())
}

pub(super) fn selector_sample() -> Vec<u8> {
    b"2026-08-04T09:40:09.760+02:00".to_vec()
}

pub(super) fn selector(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    let selector: Selector = text.parse()?;
    if text.parse::<SnapshotName>().is_ok() {
        assert!(matches!(selector.0, Pick::Name(_)), "a snapshot's name has to select it");
    }
    let zone = TimeZone::UTC;
    if let Pick::At(moment) = selector.0
        && let Some(start) = moment.start(&zone)
    {
        assert!(moment.contains(start, &zone) && moment.ends_after(start, &zone));
    }
    Ok(())
}
