//! Stores in memory whose files have any content under valid seals, for the fuzzer.

use std::sync::Arc;

use super::entry::{LogEntry, name_of};
use super::pack::{Base, Block, Member, Row, rows_of};
use super::seal::TAG;
use super::state::SegmentInfo;
use super::{Change, Compression, Listing, Location, PackInfo, Reader, Store, Version};
use crate::backend::Memory;
use crate::base::error::{Error, Result};
use crate::format::{FileName, Folder, ObjectId, ObjectKind, SourceId, Time, codec};
use crate::os::{Disk, System};

/// Parts one piece of an input from the next.
pub(crate) const GAP: &[u8] = b"\n----\n";

const FILE: FileName = FileName { seen: 0, salt: [7; 32] };
const OBJECTS: [&[u8]; 3] = [b"one", &[b'2'; 300], &[b'2'; 301]];

/// At least one.
pub(crate) fn pieces(mut input: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while let Some(at) = input.windows(GAP.len()).position(|window| window == GAP) {
        pieces.push(&input[..at]);
        input = &input[at + GAP.len()..];
    }
    pieces.push(input);
    pieces
}

impl Location {
    /// Nothing local outlasts a command there: no cache, and no pin.
    pub fn in_memory(backend: Memory, system: System) -> Self {
        let disk = Disk::simulated(Arc::new(|_, _, _| Err(std::io::ErrorKind::NotFound.into())));
        let (state_dir, cache_dir, system) = ("/state".into(), "/cache".into(), System { disk, ..system });
        let (backend, address) = (Arc::new(backend), "memory".to_owned());
        Self { backend, address, system, state_dir, cache_dir, compression: Compression::Fast, accept_change: false }
    }
}

fn raw(content: &[u8]) -> Vec<u8> {
    [content, &[0]].concat()
}

/// The directory and the insides of a solid block and a delta.
fn sample_blocks() -> (Vec<Block>, [Vec<u8>; 2]) {
    let mut insides = [Compression::Fast.packed(OBJECTS[..2].concat()), Vec::new()];
    Compression::Fast.delta(OBJECTS[2], OBJECTS[1], &mut insides[1]);
    let member = |bytes: &&[u8]| Member { id: ObjectId::of(bytes), kind: ObjectKind::Chunk, size: bytes.len() as u32 };
    let block = |at: usize, base, objects: &[&[u8]]| Block {
        length: (insides[at].len() + TAG) as u32,
        base,
        members: objects.iter().map(member).collect(),
    };
    let base = Base { id: ObjectId::of(OBJECTS[1]), depth: 1 };
    (vec![block(0, None, &OBJECTS[..2]), block(1, Some(base), &OBJECTS[2..])], insides)
}

pub(crate) fn pack_sample() -> Vec<u8> {
    let (blocks, [solid, delta]) = sample_blocks();
    [solid, delta, codec::encode(&blocks)].join(GAP)
}

/// A store of one pack. Each piece is the inside of a block, but for the last, which is the directory.
fn with_pack(input: &[u8]) -> Result<(Store, u64)> {
    let store = Location::in_memory(Memory::new(), System::real()).init(None)?;
    let (seal, pieces, mut pack) = (store.seal_for(Folder::Packs, &FILE), pieces(input), Vec::new());
    for (number, piece) in (1..).zip(&pieces) {
        let mut frame = if number == pieces.len() { raw(piece) } else { piece.to_vec() };
        seal.seal(pack.len() as u64, &mut frame);
        frame.extend((number == pieces.len()).then_some((frame.len() as u32).to_le_bytes()).into_iter().flatten());
        pack.extend(frame);
    }
    let (size, _) = (pack.len() as u64, store.backend().create(&Folder::Packs.path(&FILE), &pack)?);
    store.commit(|_| Ok(vec![Change::AddPack(FILE, PackInfo { size, resume_point: None, damaged: false })]))?;
    Ok((store, size))
}

/// Reads every object in both ways. What is handed out has to be right.
fn read_all(store: &Store) -> Result<()> {
    let reader = Reader::open(store)?;
    let ids = reader.index().rows().map(|row| Ok(row?.id)).take(50).collect::<Result<Vec<_>>>()?;
    let check = |id: &ObjectId, bytes: &[u8]| assert_eq!(ObjectId::of(bytes), *id);
    let together = reader.get_many(&ids, |batch| {
        batch.iter().try_for_each(|(at, bytes)| bytes.clone().map(|bytes| check(&ids[*at], bytes)))
    });
    ids.iter().try_for_each(|id| reader.get(id).map(|bytes| check(id, &bytes))).and(together)
}

pub(crate) fn pack(input: &[u8]) -> Result<()> {
    let (store, size) = with_pack(input)?;
    let unsealed = FileName { seen: 1, ..FILE };
    let _ = store.backend().create(&Folder::Packs.path(&unsealed), input)?;
    assert!(store.pack_rows(&unsealed, input.len() as u64, 0).is_err());
    store.pack_rows(&FILE, size, 0).and_then(|_| read_all(&store))
}

pub(crate) fn segment_sample() -> Vec<u8> {
    let mut rows = rows_of(&sample_blocks().0, 0);
    rows.sort();
    [codec::encode(&vec![FILE]), codec::encode(&rows)].join(GAP)
}

/// Each piece is the content of a frame.
pub(crate) fn segment(input: &[u8]) -> Result<()> {
    let (store, _) = with_pack(&pack_sample())?;
    let (seal, mut segment, mut rows) = (store.seal_for(Folder::Index, &FILE), Vec::new(), 0);
    for piece in pieces(input) {
        rows += codec::decode::<Vec<Row>>(piece, "").map_or(0, |rows| rows.len() as u64);
        let mut frame = raw(piece);
        seal.seal(segment.len() as u64 + 4, &mut frame);
        segment.extend((frame.len() as u32).to_le_bytes().into_iter().chain(frame));
    }
    let _ = store.backend().create(&Folder::Index.path(&FILE), &segment)?;
    let info = SegmentInfo { size: segment.len() as u64, rows };
    store.commit(|_| Ok(vec![Change::AddSegment(FILE, info)]))?;
    read_all(&store)?;
    store.compact_index(&Reader::open(&store)?.index())?;
    store.read_segment(&FILE, &info, |_| {}).map(drop)
}

pub(crate) fn entry_sample() -> Vec<u8> {
    let (store, _) = with_pack(&pack_sample()).expect("it is in memory");
    let source = SourceId { name: "a".parse().expect("a label"), host: "b".parse().expect("a label") };
    let (id, version, created) = (ObjectId::of(OBJECTS[0]), Version::Saved(1), Time::default());
    let listing =
        Listing { id, version, name: None, created, files: 1, bytes: 2, added_bytes: 3, gaps: 0, backdated: false };
    let changes = vec![
        Change::AddSnapshot(source.clone(), listing),
        Change::AddSegment(FILE, SegmentInfo { size: 9, rows: 9 }),
        Change::Reserve(source, Version::Safety(2)),
    ];
    codec::encode(&LogEntry { previous: [0; 32], time: created, summary: Some(store.state().after(&changes)), changes })
}

/// A store of one pack, whose second log entry has this content.
pub(crate) fn with_entry(input: &[u8]) -> Result<Store> {
    let (store, _) = with_pack(&pack_sample())?;
    let mut frame = raw(input);
    if let Some(previous) = frame.get_mut(2..34) {
        previous.copy_from_slice(&store.log().head_hash);
    }
    store.0.sealer.for_file(&name_of(2), &FILE.salt).seal(32, &mut frame);
    let _ = store.backend().create(&name_of(2), &[&FILE.salt[..], &frame].concat())?;
    store.refresh()?;
    if store.log().lost.is_empty() { Ok(store) } else { Err(Error::damaged("the entry is malformed")) }
}
