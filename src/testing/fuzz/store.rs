//! Targets for packs, their parity, index segments and log entries. Each puts its input in a store in memory, under valid seals.

use super::support::{HEAD_HASH, SEPARATOR, empty_store, pieces, sealed, with_head_hash};
use crate::base::error::{Error, Result};
use crate::format::store::frame::{LENGTH_BYTES, RAW, TAG};
use crate::format::store::log::entry_name;
use crate::format::store::parity::{Protection, Shards, checksum};
use crate::format::store::segment::rows_of;
use crate::format::store::{
    Base, Block, Change, History, Listing, LogEntry, Member, PackInfo, Parity, Row, SegmentInfo, State, Version,
};
use crate::format::{FileName, Folder, HistoryId, ObjectId, ObjectKind, Time, codec};
use crate::maintain::{Depth, GcOptions, Share, gc, repair, verify};
use crate::store::{Compression, Reader, Store};

const FILE: FileName = FileName { seen: 0, salt: [7; 32] };
const OBJECTS: [&[u8]; 3] = [b"one", &[b'2'; 300], &[b'2'; 301]];

/// Small enough that the sample pack has several.
const SHARD: usize = 64;

/// How many objects of a store are read, so that one input cannot take long.
const MAX_OBJECTS_READ: usize = 50;

/// The inside of a frame that holds `content` uncompressed.
fn raw(content: &[u8]) -> Vec<u8> {
    [content, &[RAW]].concat()
}

/// A pack with a block of two objects, and a delta on the second of them.
struct SamplePack {
    solid_inside: Vec<u8>,
    delta_inside: Vec<u8>,
    directory: Vec<Block>,
}

impl SamplePack {
    fn new() -> Self {
        let solid_inside = Compression::Fast.compress(OBJECTS[..2].concat());
        let mut delta_inside = Vec::new();
        Compression::Fast.try_delta(OBJECTS[2], OBJECTS[1], &mut delta_inside);
        let base = Base { id: ObjectId::of(OBJECTS[1]), depth: 1 };
        let directory =
            vec![block(&solid_inside, None, &OBJECTS[..2]), block(&delta_inside, Some(base), &OBJECTS[2..])];
        Self { solid_inside, delta_inside, directory }
    }
}

fn block(inside: &[u8], base: Option<Base>, objects: &[&[u8]]) -> Block {
    let member = |bytes: &&[u8]| Member { id: ObjectId::of(bytes), kind: ObjectKind::Chunk, size: bytes.len() as u32 };
    Block { length: (inside.len() + TAG) as u32, base, members: objects.iter().map(member).collect() }
}

pub(super) fn pack_sample() -> Vec<u8> {
    let SamplePack { solid_inside, delta_inside, directory } = SamplePack::new();
    [solid_inside, delta_inside, codec::encode(&directory)].join(SEPARATOR)
}

/// A store of one pack, and that pack's size. Each piece is the inside of a block, but for the last, which is the
/// directory.
fn with_pack(input: &[u8]) -> Result<(Store, u64)> {
    let store = empty_store()?;
    let seal = store.seal_for_file(&Folder::Packs.path(&FILE), &FILE.salt);
    let mut insides = pieces(input);
    let mut directory = raw(insides.pop().expect("there is always a piece"));
    let mut pack = Vec::new();
    for inside in insides {
        let mut frame = inside.to_vec();
        seal.seal(pack.len() as u64, &mut frame);
        pack.extend(frame);
    }
    seal.seal(pack.len() as u64, &mut directory);
    pack.extend(&directory);
    pack.extend((directory.len() as u32).to_le_bytes());
    let _ = store.backend().create(&Folder::Packs.path(&FILE), &pack)?;
    let size = pack.len() as u64;
    store.commit(|_| Ok(vec![Change::AddPack(FILE, PackInfo::of_size(size))]))?;
    Ok((store, size))
}

/// Reads every object in bulk and then singly. What is handed out has to be right.
fn read_all(store: &Store) -> Result<()> {
    let reader = Reader::open(store)?;
    let ids: Vec<_> = reader.index().rows().map(|row| Ok(row?.id)).take(MAX_OBJECTS_READ).collect::<Result<_>>()?;
    let in_bulk = reader.get_many(&ids, |batch| {
        for (position, bytes) in batch {
            assert_eq!(ObjectId::of(bytes.clone()?), ids[*position]);
        }
        Ok(())
    });
    for id in &ids {
        assert_eq!(ObjectId::of(&reader.get(id)?), *id);
    }
    in_bulk
}

pub(super) fn pack(input: &[u8]) -> Result<()> {
    let (store, size) = with_pack(input)?;
    let unsealed = FileName { seen: 1, ..FILE };
    let _ = store.backend().create(&Folder::Packs.path(&unsealed), input)?;
    assert!(store.pack_rows(&unsealed, input.len() as u64, 0).is_err());
    store.pack_rows(&FILE, size, 0)?;
    read_all(&store)
}

pub(super) fn parity_sample() -> Vec<u8> {
    let (store, size) = with_pack(&pack_sample()).expect("it is in memory");
    let pack = store.backend().read(&Folder::Packs.path(&FILE), 0..size).expect("it is in memory");
    let shards: Vec<Vec<u8>> = pack.chunks(SHARD).map(|shard| [shard, &[0; SHARD][shard.len()..]].concat()).collect();
    let recovery = reed_solomon_simd::encode(shards.len(), 1, &shards).expect("the sizes are within its limits");
    let checksums: Vec<u8> = shards.iter().flat_map(|shard| checksum(shard)).collect();
    let shards = Shards { shard_size: SHARD as u32, checksums: checksums.into(), recovery: recovery.concat().into() };
    codec::encode(&Protection::ReedSolomon(shards))
}

/// The input is the record of the parity for a pack whose first byte is wrong.
pub(super) fn parity(input: &[u8]) -> Result<()> {
    let (store, size) = with_pack(&pack_sample())?;
    let path = Folder::Packs.path(&FILE);
    let mut pack = store.backend().read(&path, 0..size)?;
    pack[0] ^= 1;
    store.backend().delete(&path)?;
    let _ = store.backend().create(&path, &pack)?;
    let _ = store.backend().create(&Folder::Parity.path(&FILE), &[input, &checksum(input)].concat())?;
    read_all(&store)
}

pub(super) fn segment_sample() -> Vec<u8> {
    let mut rows = rows_of(&SamplePack::new().directory, 0);
    rows.sort();
    [codec::encode(&vec![FILE]), codec::encode(&rows)].join(SEPARATOR)
}

/// Each piece is the content of a frame.
pub(super) fn segment(input: &[u8]) -> Result<()> {
    let (store, _) = with_pack(&pack_sample())?;
    let seal = store.seal_for_file(&Folder::Index.path(&FILE), &FILE.salt);
    let mut segment = Vec::new();
    let mut rows = 0;
    for piece in pieces(input) {
        if let Ok(decoded) = codec::decode::<Vec<Row>>(piece, "") {
            rows += decoded.len() as u64;
        }
        let mut frame = raw(piece);
        seal.seal((segment.len() + LENGTH_BYTES) as u64, &mut frame);
        segment.extend((frame.len() as u32).to_le_bytes());
        segment.extend(frame);
    }
    let _ = store.backend().create(&Folder::Index.path(&FILE), &segment)?;
    let info = SegmentInfo { size: segment.len() as u64, rows };
    store.commit(|_| Ok(vec![Change::AddSegment(FILE, info)]))?;
    read_all(&store)?;
    Reader::open(&store)?.index().compact()?;
    store.check_segment(&FILE, &info)
}

pub(super) fn entry_sample() -> Vec<u8> {
    let (store, _) = with_pack(&pack_sample()).expect("it is in memory");
    let source = HistoryId { name: "a".parse().expect("a label"), host: "b".parse().expect("a label") };
    let created = Time::default();
    let mut listing = Listing {
        id: ObjectId::of(OBJECTS[0]),
        version: Version::Saved(1),
        name: None,
        created,
        files: 1,
        bytes: 2,
        added_bytes: 3,
        gaps: 0,
        backdated: false,
        fields: Default::default(),
    };
    listing.fields.set(&Listing::MESSAGE, &"why".to_owned());
    let changes = vec![
        Change::AddSnapshot(source.clone(), listing.clone()),
        Change::Relist(source.clone(), listing.id, listing),
        Change::SetOnStore(State::PARITY.set_to(&Parity::FOR_STRUCTURE)),
        Change::SetOnHistory(source.clone(), History::AWAITED.set_to(&[1].into())),
        Change::AddSegment(FILE, SegmentInfo { size: 9, rows: 9 }),
        Change::Reserve(source, Version::Safety(2)),
    ];
    let summary = Some(store.state().after(&changes));
    codec::encode_with_fields(&LogEntry {
        previous: HEAD_HASH,
        time: created,
        summary,
        changes,
        fields: Default::default(),
    })
}

/// A store of one pack, whose second log entry has this content.
fn with_entry(input: &[u8]) -> Result<Store> {
    let (store, _) = with_pack(&pack_sample())?;
    let _ = store.backend().create(&entry_name(2), &sealed(&store, &entry_name(2), &with_head_hash(input, &store)))?;
    store.refresh()?;
    if store.log().lost.is_empty() { Ok(store) } else { Err(Error::damaged("the entry is malformed")) }
}

pub(super) fn log_entry(input: &[u8]) -> Result<()> {
    let store = with_entry(input)?;
    let verified = verify(&store, None, Depth::Everything);
    // Both run whatever verify found, since neither may panic on a store that is damaged.
    let _ = repair(&store, &[], Share::ALL);
    let _ = gc(&store, GcOptions { now: true, full: true, dry_run: false });
    verified?;
    Ok(())
}
