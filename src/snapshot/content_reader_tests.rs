use std::sync::Arc;

use super::content_reader::ContentReader;
use super::trees::Trees;
use crate::base::error::ErrorKind;
use crate::format::snapshot::{Content, Extent, Form, MAX_LIST_DEPTH, Node};
use crate::format::{ObjectId, ObjectKind, codec};
use crate::testing::{Crafter, World, entry};

/// Numbers that are the same in every run.
struct Dice(blake3::OutputReader);

impl Dice {
    fn new(seed: u64) -> Self {
        Self(blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof())
    }

    fn below(&mut self, limit: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.fill(&mut bytes);
        u64::from_le_bytes(bytes) % limit
    }

    fn bytes(&mut self, count: u64) -> Vec<u8> {
        let mut bytes = vec![0; count as usize];
        self.0.fill(&mut bytes);
        bytes
    }
}

fn chunk(craft: &Crafter, bytes: &[u8]) -> Extent {
    Extent::Chunk(craft.object(ObjectKind::Chunk, bytes), bytes.len() as u64)
}

fn list(craft: &Crafter, extents: Vec<Extent>) -> Extent {
    let content = Content(extents);
    Extent::List(craft.object(ObjectKind::List, &codec::encode(&content)), content.size())
}

/// Chunks and holes, and in their midst a list that is `depth` lists deep.
fn random_extents(craft: &Crafter, dice: &mut Dice, depth: usize) -> Vec<Extent> {
    let mut extents = Vec::new();
    for at in 0..6 {
        let size = 1 + dice.below(300);
        if depth > 0 && (at == 2 || (depth < 3 && at == 3)) {
            extents.push(list(craft, random_extents(craft, dice, depth - 1)));
        } else if dice.below(3) == 0 {
            extents.push(Extent::Hole(size));
        } else {
            extents.push(chunk(craft, &dice.bytes(size)));
        }
    }
    extents
}

/// Stores a file with the extents that `build` makes.
fn stored(world: &World, build: impl FnOnce(&Crafter) -> Vec<Extent> + Send) -> (Arc<Trees>, Content) {
    let mut content = Content::default();
    world.craft("files", "{}", |craft| {
        content = Content(build(craft));
        craft.dir(&[("file", entry(Node::File(content.clone(), Form::Plain)))])
    });
    (Arc::new(Trees::open(&world.store().unwrap()).unwrap()), content)
}

fn reader_of(world: &World, build: impl FnOnce(&Crafter) -> Vec<Extent> + Send) -> ContentReader {
    let (trees, content) = stored(world, build);
    ContentReader::new(trees, content)
}

fn read(reader: &ContentReader, offset: u64, count: usize) -> Result<Vec<u8>, ErrorKind> {
    // A buffer that starts with zeros would hide a hole that is not filled.
    let mut buffer = vec![0xff; count];
    let count = reader.read_at(offset, &mut buffer).map_err(|error| error.kind())?;
    buffer.truncate(count);
    Ok(buffer)
}

#[test]
fn reads_at_random_offsets_on_two_threads_agree_with_reading_the_whole_file() {
    let world = World::new();
    for depth in [0, 1, 2, MAX_LIST_DEPTH] {
        let (trees, content) = stored(&world, |craft| random_extents(craft, &mut Dice::new(depth as u64), depth));
        let whole = trees.read(&content, u64::MAX).unwrap();
        let reader = ContentReader::new(trees, content);
        assert_eq!(reader.size(), whole.len() as u64);
        assert_eq!(read(&reader, 0, whole.len() + 1).unwrap(), whole);

        let read_at_random = |seed| {
            let mut dice = Dice::new(seed);
            for _ in 0..300 {
                let offset = dice.below(reader.size() + 50);
                let count = dice.below(700) as usize;
                let expected: Vec<u8> = whole.iter().skip(offset as usize).take(count).copied().collect();
                assert_eq!(read(&reader, offset, count).unwrap(), expected, "{count} bytes at {offset}");
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| read_at_random(1));
            read_at_random(2);
        });
    }
}

#[test]
fn nothing_is_read_from_an_empty_file_or_past_the_end() {
    let world = World::new();
    assert_eq!(read(&reader_of(&world, |_| Vec::new()), 0, 4).unwrap(), b"");
    let reader = reader_of(&world, |craft| vec![chunk(craft, b"four")]);
    for offset in [4, 5, u64::MAX] {
        assert_eq!(read(&reader, offset, 4).unwrap(), b"");
    }
}

#[test]
fn what_lies_before_the_offset_is_not_fetched() {
    const HOLE: u64 = 1 << 50;
    let absent = ObjectId::of(b"absent");
    let world = World::new();
    let reader = reader_of(&world, |craft| {
        let inner = vec![Extent::Chunk(absent, 6), Extent::Hole(HOLE), chunk(craft, b"end")];
        vec![Extent::List(absent, 10), list(craft, inner)]
    });
    assert_eq!(read(&reader, 16 + HOLE - 2, 10).unwrap(), b"\0\0end");
    assert_eq!(read(&reader, 9, 1), Err(ErrorKind::Damaged));
    assert_eq!(read(&reader, 15, 1), Err(ErrorKind::Damaged));
}

#[test]
fn small_reads_in_one_chunk_fetch_it_and_its_lists_once() {
    let world = World::new();
    let (trees, content) = stored(&world, |craft| vec![list(craft, vec![list(craft, vec![chunk(craft, b"abcd")])])]);
    let reader = ContentReader::new(trees.clone(), content.clone());
    assert_eq!(read(&reader, 0, 1).unwrap(), b"a");

    // From here on, fetching any of the file's objects would give rubbish.
    let mut ids = Vec::new();
    let mut collect = |_, extent: Extent| {
        ids.push(extent.id().unwrap());
        Ok(())
    };
    trees.extents(&content, &mut collect).unwrap();
    for id in ids {
        trees.reader().remember(id, b"rubbish");
    }

    assert_eq!(read(&reader, 1, 1).unwrap(), b"b");
    assert_eq!(read(&reader, 2, 9).unwrap(), b"cd");
}

#[test]
fn sizes_that_lie_are_damage_even_after_the_object_was_read() {
    let world = World::new();
    let reader = reader_of(&world, |craft| {
        let honest = chunk(craft, b"four");
        let honest_list = list(craft, vec![honest.clone()]);
        vec![honest_list.clone(), Extent::List(honest_list.id().unwrap(), 9), Extent::Chunk(honest.id().unwrap(), 9)]
    });
    assert_eq!(read(&reader, 0, 4).unwrap(), b"four");
    for offset in 4..reader.size() {
        assert_eq!(read(&reader, offset, 1), Err(ErrorKind::Damaged), "at {offset}");
    }
}

#[test]
fn lists_that_are_malformed_or_nested_too_deeply_are_damage() {
    let world = World::new();
    let too_deep = reader_of(&world, |craft| {
        let mut extent = chunk(craft, b"four");
        for _ in 0..=MAX_LIST_DEPTH {
            extent = list(craft, vec![extent]);
        }
        vec![extent]
    });
    let no_list = reader_of(&world, |craft| vec![Extent::List(chunk(craft, b"text").id().unwrap(), 4)]);
    let empty_extent = reader_of(&world, |craft| vec![list(craft, vec![Extent::Hole(0), Extent::Hole(4)])]);
    for reader in [too_deep, no_list, empty_extent] {
        assert_eq!(read(&reader, 0, 4), Err(ErrorKind::Damaged));
    }
}

#[test]
fn empty_extents_are_passed_over_and_sizes_that_overflow_end_at_the_largest_offset() {
    let world = World::new();
    let reader = reader_of(&world, |craft| {
        let overflowing = list(craft, vec![Extent::Hole(u64::MAX), Extent::Hole(u64::MAX)]);
        vec![Extent::Hole(0), chunk(craft, b"ab"), Extent::Hole(0), overflowing, chunk(craft, b"beyond")]
    });
    assert_eq!(reader.size(), u64::MAX);
    assert_eq!(read(&reader, 0, 3).unwrap(), b"ab\0");
    assert_eq!(read(&reader, u64::MAX - 2, 9).unwrap(), [0, 0]);
}
