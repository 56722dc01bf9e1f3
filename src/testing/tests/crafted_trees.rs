//! A store is untrusted input: whatever its trees say, a restore writes only beneath its target.

use std::os::unix::ffi::OsStrExt;

use crate::ErrorKind;
use crate::base::path::{Name, RelPath};
use crate::capture::SnapshotWriter;
use crate::config::Stores;
use crate::format::snapshot::{Content, Entry, Extent, Form, Node, Shard, Tree};
use crate::format::{ObjectId, ObjectKind, codec};
use crate::maintain::{GcOptions, gc};
use crate::snapshot::Trees;
use crate::testing::{Crafter, World, entry};

/// Restores a crafted root into a new and an existing directory. Both have to fail and leave no trace.
#[track_caller]
fn refusal(build: impl FnOnce(&Crafter, Entry) -> Entry + Send) -> crate::Error {
    let world = World::new();
    world.write("place/victim/secret", "untouched");
    world.write("place/existing/other", "untouched");
    let link = entry(Node::Symlink(world.path("place/victim").as_os_str().as_bytes().to_vec()));
    world.craft("evil", "{}", |craft| build(craft, link));
    let victim = world.image("place/victim");
    let names: Vec<_> = world.image("place").into_keys().collect();
    let errors = ["place/new", "place/existing"].map(|to| world.extract("evil", "v1", to).err().expect("a refusal"));
    assert_eq!(world.image("place/victim"), victim);
    assert_eq!(world.image("place").into_keys().collect::<Vec<_>>(), names);
    errors[0].clone()
}

fn object(craft: &Crafter, tree: &Tree) -> Entry {
    entry(Node::Dir(craft.object(ObjectKind::Tree, &codec::encode(tree))))
}

fn shard(first: &str, leaf: Entry) -> Shard {
    Shard { first: Name::new(first.as_bytes()).unwrap(), leaf: leaf.tree().unwrap() }
}

#[test]
fn names_that_could_leave_the_target_are_refused() {
    for name in ["..", ".", "", "../victim/secret", "/absolute", "a/b", "nul\0"] {
        let error = refusal(|craft, _| craft.dir(&[("dir", craft.dir(&[(name, craft.file("evil"))]))]));
        assert!(error.to_string().contains("not a valid file name"), "{name:?}: {error}");
    }
}

#[test]
fn names_out_of_order_are_refused() {
    let errors = [
        refusal(|craft, link| craft.dir(&[("a", link), ("b", craft.file("x")), ("a", craft.file("evil"))])),
        refusal(|craft, link| {
            let first = shard("a", craft.dir(&[("a", craft.file("x")), ("c", link)]));
            object(craft, &Tree::Split(vec![first, shard("b", craft.dir(&[("b", craft.file("x"))]))]))
        }),
    ];
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Damaged), "{errors:?}");
}

#[test]
fn a_repeated_name_is_read_once_and_never_leads_through_a_link() {
    let world = World::new();
    world.write("victim/secret", "untouched");
    let victim = world.image("victim");
    let link = entry(Node::Symlink(world.path("victim").as_os_str().as_bytes().to_vec()));
    world.craft("twice", "{}", |craft| {
        let inside = craft.dir(&[("secret", craft.file("inside"))]);
        let gap = entry(Node::Gap("unreadable".to_owned()));
        let first =
            craft.dir(&[("a", link.clone()), ("a", inside.clone()), ("b", gap), ("b", craft.file("b")), ("c", link)]);
        object(craft, &Tree::Split(vec![shard("a", first), shard("c", craft.dir(&[("c", inside)]))]))
    });

    world.run(|context| gc(&Stores::new(context).main()?, GcOptions::default())).unwrap();
    world.extract("twice", "v1", "out").unwrap();

    assert!(world.path("out/a").is_symlink());
    assert_eq!(std::fs::read(world.path("out/b")).unwrap(), b"b");
    assert_eq!(std::fs::read(world.path("out/c/secret")).unwrap(), b"inside");
    assert_eq!(world.image("victim"), victim);
}

#[test]
fn the_writer_refuses_a_name_that_repeats() {
    let world = World::new();
    let trees = Trees::open(&world.store().unwrap()).unwrap();
    let writer = SnapshotWriter::looking(&trees);
    let mut tree = writer.tree(None, &[]);
    let name = Name::new(*b"twice").unwrap();
    tree.push(name.clone(), entry(Node::Fifo)).unwrap();
    assert_eq!(tree.push(name, entry(Node::Fifo)).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_hard_link_never_reaches_through_a_symbolic_one() {
    let world = World::new();
    world.write("victim/secret", "untouched");
    let link = entry(Node::Symlink(world.path("victim").as_os_str().as_bytes().to_vec()));
    world.craft("evil", "{}", |craft| {
        let through = Entry { link: Some(RelPath::new(*b"a/secret").unwrap()), ..craft.file("evil") };
        craft.dir(&[("a", link), ("b", through)])
    });
    let victim = world.image("victim");
    world.extract("evil", "v1", "out").unwrap();
    assert_eq!(std::fs::read(world.path("out/b")).unwrap(), b"evil");
    assert_eq!(world.image("victim"), victim);
}

#[test]
fn lengths_that_lie_and_objects_that_are_missing_are_damage() {
    let file = |extent| entry(Node::File(Content(vec![extent]), Form::Plain));
    let chunk = |craft: &Crafter| craft.object(ObjectKind::Chunk, b"four");
    let errors = [
        refusal(|craft, _| craft.dir(&[("a", file(Extent::Chunk(chunk(craft), 5)))])),
        refusal(|craft, _| craft.dir(&[("a", file(Extent::Chunk(ObjectId::of(b"absent"), 6)))])),
        refusal(|craft, _| craft.dir(&[("a", file(Extent::List(chunk(craft), 4)))])),
        refusal(|craft, _| {
            let wrap = |inner| Extent::List(craft.object(ObjectKind::List, &codec::encode(&Content(vec![inner]))), 4);
            craft.dir(&[("a", file((0..9).fold(Extent::Chunk(chunk(craft), 4), |inner, _| wrap(inner))))])
        }),
        // A leaf that claims 2^63 entries.
        refusal(|craft, _| entry(Node::Dir(craft.object(ObjectKind::Tree, b"\0\0\xfd\0\0\0\0\0\0\0\x80")))),
        refusal(|craft, _| craft.file("a root that is no directory")),
    ];
    assert!(errors.iter().all(|error| error.kind() == ErrorKind::Damaged), "{errors:?}");
}

#[test]
fn a_tree_deeper_than_the_limit_is_refused() {
    let error = refusal(|craft, _| (0..1030).fold(craft.dir(&[]), |inner, _| craft.dir(&[("d", inner)])));
    assert_eq!(error.kind(), ErrorKind::Limit);
}
