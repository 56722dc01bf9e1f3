//! A view of a store that is untrusted, asked with inodes and cursors that may be made up.

use std::ops::ControlFlow;

use crate::base::path::{Name, RelPath};
use crate::format::snapshot::{Content, Entry, Extent, Form, Node, Shard, Tree};
use crate::format::{ObjectId, ObjectKind, Time, codec};
use crate::testing::{Crafter, World, entry};
use crate::view::{Cursor, Inode, Status, View, ViewOptions};
use crate::{ErrorKind, Result};

struct Crafted {
    view: View,
    _world: World,
}

impl Crafted {
    fn new(build: impl FnOnce(&Crafter) -> Entry + Send) -> Self {
        let world = World::new();
        world.craft("evil", "{}", build);
        Self { view: world.run(|context| View::open(context, &ViewOptions::default())).unwrap(), _world: world }
    }

    /// `path` is relative to the snapshot's root, and has to exist.
    fn status(&self, path: &str) -> Result<Status> {
        let mut status = self.view.status(Inode::ROOT)?;
        for name in ["evil", "v1"].into_iter().chain(path.split_terminator('/')) {
            status = self.view.lookup(status.inode, name.as_ref())?.unwrap();
        }
        Ok(status)
    }

    fn read(&self, path: &str) -> Result<Vec<u8>> {
        let mut bytes = vec![0; 100];
        let length = self.view.read_at(self.status(path)?.inode, 0, &mut bytes)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Lists one entry at a time, up to the end or to the first error.
    fn names(&self, path: &str) -> (Vec<String>, Option<ErrorKind>) {
        let directory = self.status(path).unwrap().inode;
        let mut names = Vec::new();
        let mut next = Some(Cursor::START);
        while let Some(cursor) = next.take() {
            let listed = self.view.list(directory, cursor, |entry| {
                names.push(entry.name.display().to_string());
                next = Some(entry.next);
                ControlFlow::Break(())
            });
            if let Err(error) = listed {
                return (names, Some(error.kind()));
            }
        }
        (names, None)
    }
}

fn split(craft: &Crafter, shards: &[(&str, &[&str])]) -> Entry {
    let mut built = Vec::new();
    for (first, names) in shards {
        let files: Vec<_> = names.iter().map(|name| (*name, craft.file(format!("{name} in {first}")))).collect();
        built.push(Shard { first: Name::new(first.as_bytes()).unwrap(), leaf: craft.dir(&files).tree().unwrap() });
    }
    entry(Node::Dir(craft.object(ObjectKind::Tree, &codec::encode(&Tree::Split(built)))))
}

#[test]
fn a_name_that_ends_one_shard_and_begins_the_next_is_shown_once() {
    let crafted = Crafted::new(|craft| split(craft, &[("a", &["a", "b"]), ("b", &["b", "c"])]));
    assert_eq!(crafted.names(""), (["a", "b", "c"].map(String::from).to_vec(), None));
    assert_eq!(crafted.read("b").unwrap(), b"b in b");
}

#[test]
fn a_shard_that_does_not_fit_fails_the_listing_and_spares_the_other_shards() {
    let crafted = Crafted::new(|craft| split(craft, &[("a", &["a"]), ("m", &["m", "y"]), ("x", &["x"])]));
    assert_eq!(crafted.names(""), (vec!["a".to_owned()], Some(ErrorKind::Damaged)));
    assert_eq!(crafted.status("m").unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(crafted.read("x").unwrap(), b"x in x");
}

#[test]
fn a_name_that_could_leave_its_directory_is_never_listed() {
    for name in ["..", "", "a/b"] {
        let crafted = Crafted::new(|craft| craft.dir(&[("dir", craft.dir(&[(name, craft.file("evil"))]))]));
        assert_eq!(crafted.names("dir"), (Vec::new(), Some(ErrorKind::Damaged)));
    }
}

#[test]
fn a_false_hard_link_shows_its_own_bytes() {
    let linked = |entry| Entry { link: Some(RelPath::new(&b"a"[..]).unwrap()), ..entry };
    let crafted = Crafted::new(|craft| {
        let lost = entry(Node::Dir(ObjectId::of(b"a tree that is not there")));
        let [a, b, c] = ["first", "other", "first"].map(|bytes| linked(craft.file(bytes)));
        craft.dir(&[("a", a), ("b", b), ("c", c), ("d", linked(craft.dir(&[]))), ("lost", lost)])
    });
    assert_eq!(["a", "b", "c"].map(|name| crafted.read(name).unwrap()), [b"first", b"other", b"first"]);
    assert_eq!(["a", "b", "c", "d"].map(|name| crafted.status(name).unwrap().links), [2, 1, 2, 1]);
}

#[test]
fn equal_directories_have_different_inodes_and_their_own_parents() {
    let crafted = Crafted::new(|craft| {
        let twin = craft.dir(&[("inner", craft.dir(&[]))]);
        craft.dir(&[("a", twin.clone()), ("b", twin)])
    });
    let inode = |path| crafted.status(path).unwrap().inode;
    assert_ne!(inode("a/inner"), inode("b/inner"));
    for (child, parent) in [("a/inner", "a"), ("b/inner", "b"), ("b", "")] {
        assert_eq!(crafted.view.parent(inode(child)).unwrap(), inode(parent));
    }
}

#[test]
fn sizes_and_times_that_cannot_be_are_no_panic() {
    let crafted = Crafted::new(|craft| {
        let chunk = craft.object(ObjectKind::Chunk, b"four");
        let file = |extents| entry(Node::File(Content(extents), Form::Plain));
        let mut endless = file(vec![Extent::Hole(u64::MAX), Extent::Hole(u64::MAX), Extent::Chunk(chunk, 4)]);
        endless.meta.mtime = Time { seconds: i64::MAX, nanos: u32::MAX };
        let mut longer = file(vec![Extent::Chunk(chunk, 5)]);
        longer.meta.mtime = Time { seconds: i64::MIN, nanos: 0 };
        craft.dir(&[("endless", endless), ("longer", longer), ("no-list", file(vec![Extent::List(chunk, 9)]))])
    });
    assert_eq!(crafted.names("").1, None);
    assert_eq!(crafted.read("endless").unwrap(), [0; 100]);
    assert_eq!(crafted.view.next_data(crafted.status("endless").unwrap().inode, 0).unwrap(), None);
    for name in ["longer", "no-list"] {
        assert_eq!(crafted.read(name).unwrap_err().kind(), ErrorKind::Damaged);
    }
}

#[test]
fn the_ranges_stored_with_a_byte_pass_over_holes_and_are_bounded() {
    const MIB: u64 = 1 << 20;
    let crafted = Crafted::new(|craft| {
        let chunk = Extent::Chunk(craft.object(ObjectKind::Chunk, &[7; MIB as usize]), MIB);
        let file = |extents| entry(Node::File(Content(extents), Form::Plain));
        let sparse = file(vec![chunk.clone(), chunk.clone(), Extent::Hole(MIB), chunk.clone()]);
        craft.dir(&[("repeats", file(vec![chunk; 100])), ("sparse", sparse)])
    });
    let ranges = |name, offset| crafted.view.ranges_stored_with(crafted.status(name).unwrap().inode, offset).unwrap();
    assert_eq!(ranges("sparse", 5), [0..2 * MIB, 3 * MIB..4 * MIB]);
    assert!(ranges("sparse", 2 * MIB).is_empty() && ranges("sparse", 4 * MIB).is_empty());
    assert_eq!(ranges("repeats", 50 * MIB).iter().map(|range| range.end - range.start).sum::<u64>(), 8 * MIB);
}

#[test]
fn inodes_and_cursors_that_were_never_given_out_find_nothing() {
    let crafted = Crafted::new(|craft| craft.dir(&[("file", craft.file("bytes"))]));
    let view = &crafted.view;
    let (root, file) = (crafted.status("").unwrap().inode, crafted.status("file").unwrap().inode);
    for inode in [0, 1000, file.0 + 1, u64::MAX].map(Inode) {
        assert_eq!(view.status(inode).unwrap_err().kind(), ErrorKind::Usage);
        assert_eq!(view.read_at(inode, 0, &mut [0]).unwrap_err().kind(), ErrorKind::Usage);
    }
    assert_eq!(view.lookup(file, "name".as_ref()).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(view.link_target(file).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(view.read_at(file, u64::MAX, &mut [0]).unwrap(), 0);
    for directory in [Inode::ROOT, root] {
        for cursor in [1000, u64::MAX].map(Cursor) {
            view.list(directory, cursor, |entry| panic!("{entry:?} lies past the end")).unwrap();
        }
    }
}
