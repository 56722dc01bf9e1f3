//! How objects come to lie in a store: deltas, shards, lists and segments, and what encryption hides.

use std::fs;
use std::os::unix::fs::FileExt;

use crate::base::path::RelPath;
use crate::format::snapshot::{Extent, Tree};
use crate::format::{ObjectId, ObjectKind};
use crate::os::Op;
use crate::store::Index;
use crate::testing::{FORMATS, World, noise, prose};

fn added(world: &World) -> u64 {
    world.create("work").unwrap().snapshot.listing.added_bytes
}

#[test]
fn deltas_chain_eight_deep_and_then_start_again_from_the_whole_base() {
    let world = World::new();
    let text = |version: usize| noise(1, 50_000 + 100 * version);
    for version in 0..12 {
        world.write("work/log", text(version));
        assert_eq!(added(&world) < 5000, version > 0, "version {version}");
    }
    let store = world.store().unwrap();
    let index = Index::open(&store, store.state()).unwrap();
    let chains: Vec<_> = (0..12).map(|version| index.chain(&ObjectId::of(&text(version))).unwrap().unwrap()).collect();
    assert_eq!(chains.iter().map(|chain| chain.len() - 1).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3]);
    assert!(chains.iter().all(|chain| chain[0].id == ObjectId::of(&text(0))));
    world.extract("work", "v9", "out").unwrap();
    assert!(fs::read(world.path("out/log")).unwrap() == text(8));

    world.write("work/log", noise(2, 50_000));
    world.create("work").unwrap();
    let store = world.store().unwrap();
    let unrelated = Index::open(&store, store.state()).unwrap().chain(&ObjectId::of(&noise(2, 50_000)));
    assert_eq!(unrelated.unwrap().unwrap().len(), 1);
}

#[test]
fn segments_are_merged_and_every_version_is_still_found() {
    let world = World::new();
    for version in 1..=40 {
        world.write(format!("work/{version}"), version.to_string());
        world.create("work").unwrap();
    }
    assert!(world.store().unwrap().state().segments.len() < 12);
    let newcomer = world.neighbour("new");
    for version in [1, 7, 8, 9, 40] {
        assert_eq!(newcomer.restored("work", &format!("v{version}")).unwrap().len(), version + 1);
    }
}

#[test]
fn without_its_index_a_store_is_read_from_the_packs() {
    let world = World::encrypted();
    world.write("work/notes", prose(1, 3000));
    world.create("work").unwrap();
    fs::remove_dir_all(world.store_path().join("index")).unwrap();
    assert_eq!(world.neighbour("new").restored("work", "v1").unwrap(), world.image("work"));
}

#[test]
fn a_huge_directory_is_split_and_one_new_file_rewrites_one_shard() {
    let world = World::new();
    (0..4500).for_each(|number| world.write(format!("work/{number}"), ""));
    let shards = || {
        world.create("work").unwrap();
        let chosen = world.choose("work", "latest").unwrap();
        let root = &chosen.snapshot.record.root;
        for name in ["0", "2500", "999"] {
            assert!(chosen.trees.find(root, &RelPath::new(name.as_bytes()).unwrap()).unwrap().is_some());
        }
        let Tree::Split(shards) = chosen.trees.tree(&root.tree().unwrap()).unwrap() else { panic!("not split") };
        shards
    };
    let before = shards();
    world.write("work/2500-new", "");
    assert_eq!(shards().iter().filter(|shard| !before.contains(shard)).count(), 1);
    assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"));
}

#[test]
fn a_long_file_has_a_chunk_list_and_an_insertion_costs_little() {
    let mut world = World::new();
    world.threads = 3;
    let mut bytes = noise(1, 10 << 20);
    world.write("work/big", &bytes);
    world.create("work").unwrap();
    bytes.splice(3_000_000..3_000_000, *b"an insertion");
    world.write("work/big", &bytes);
    assert!(added(&world) < 20_000);

    let chosen = world.choose("work", "v2").unwrap();
    let entry = chosen.trees.find(&chosen.snapshot.record.root, &RelPath::new(*b"big").unwrap()).unwrap().unwrap();
    assert!(entry.content().unwrap().0.iter().all(|extent| matches!(extent, Extent::List(..))));
    assert_eq!(world.restored("work", "v2").unwrap(), world.image("work"));
}

#[test]
fn in_format_2_a_very_small_file_costs_no_object() {
    for (format, chunks) in FORMATS.into_iter().zip([4, 1]) {
        let world = World::of_format(format);
        for size in [1, 100, 256, 257] {
            world.write(format!("work/{size}"), noise(1, size));
        }
        world.create("work").unwrap();
        let store = world.store().unwrap();
        let index = Index::open(&store, store.state()).unwrap();
        assert_eq!(index.rows().filter(|row| row.as_ref().unwrap().kind == ObjectKind::Chunk).count(), chunks);
        assert_eq!(world.restored("work", "v1").unwrap(), world.image("work"));
    }
}

#[test]
fn a_restore_reads_each_block_once() {
    let world = World::new();
    (0..300).for_each(|number| world.write(format!("work/{number}"), noise(number, 10_000)));
    world.create("work").unwrap();
    let calls = world.disk.calls_of(|| drop(world.extract("work", "v1", "out").unwrap()));
    let packs = world.store_path().join("packs");
    let reads = calls.iter().filter(|call| call.op == Op::Read && call.path.starts_with(&packs)).count();
    assert!((2..=4).contains(&reads), "{reads} reads for three blocks of chunks and one of structure");
}

#[test]
fn a_flipped_byte_anywhere_in_a_pack_never_gives_wrong_bytes() {
    for world in [World::new(), World::encrypted()] {
        world.write("work/notes", noise(1, 300));
        world.create("work").unwrap();
        let mut refusals = 0;
        for pack in world.store_files("packs") {
            let file = fs::File::options().write(true).open(world.store_path().join(&pack)).unwrap();
            for (at, byte) in (0..).zip(fs::read(world.store_path().join(&pack)).unwrap()).step_by(23) {
                file.write_at(&[byte ^ 1], at).unwrap();
                match world.restored("work", "v1") {
                    Ok(image) => assert_eq!(image, world.image("work")),
                    Err(error) => refusals += usize::from(error.kind() == crate::ErrorKind::Damaged),
                }
                file.write_at(&[byte], at).unwrap();
            }
        }
        // Only the frame with the file's bytes has no parity.
        assert!((10..=15).contains(&refusals), "{refusals}");
    }
}

#[test]
fn an_encrypted_store_shows_no_content_name_or_id_where_a_plain_one_does() {
    let content = noise(1, 2000);
    let id = ObjectId::of(&content);
    let needles: [&[u8]; 4] = [&content[..32], b"Qx7-Zk2_file", b"Jw9-Vb4_source", &id.0];
    for (world, visible) in [(World::new(), true), (World::encrypted(), false)] {
        world.write("Jw9-Vb4_source/Qx7-Zk2_file", &content);
        let record = world.create("Jw9-Vb4_source").unwrap().snapshot.listing.id;
        let names = world.store_files("");
        let bytes: Vec<u8> = names.iter().flat_map(|name| fs::read(world.store_path().join(name)).unwrap()).collect();
        for needle in needles {
            assert_eq!(
                bytes.windows(needle.len()).any(|window| window == needle),
                visible,
                "{}",
                needle.escape_ascii()
            );
        }
        assert!([id, record].iter().all(|id| !names.concat().contains(&format!("{id:.12}"))));
    }
}
