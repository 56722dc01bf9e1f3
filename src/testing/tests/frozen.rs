//! The stores in `fixtures/format-1` and `fixtures/format-2`, which every release has to open whole. Never change or replace them.
//!
//! `FREEZE=DIR` has the test of today's writer leave its stores there, for a later format's fixtures.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::commits::lengthen_log;
use crate::base::error::Result;
use crate::base::path::{Name, RelPath};
use crate::config::{KeySource, Stores};
use crate::format::snapshot::{Content, Entry, Extent, Form, Node, Origin, Record, Shard, Tree};
use crate::format::store::parity::Protection;
use crate::format::store::{Change, History, Listing, LogFile, LogFileKind, State, StoreFormat, Version};
use crate::format::{Folder, ObjectId, ObjectKind, Time, Xattr, codec};
use crate::maintain::edit;
use crate::ops::create::{CreateOptions, ImportFrom, ImportOptions, import};
use crate::ops::rotate::{RotateOptions, rotate};
use crate::restore::Options;
use crate::snapshot::{Next, Reach, Trees, walk};
use crate::store::{Reader, Secret, Store, Urgency, Writer};
use crate::testing::tests::upkeep::FULL;
use crate::testing::{World, entry, key, label, noise, prose};

const STORES: [(&str, Option<&str>); 2] = [("plain", None), ("encrypted", Some("encrypted.key"))];
const PASSWORD: &str = "correct horse";

fn fixtures(format: StoreFormat) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/format-{}", format.number()))
}

pub(super) fn copy(from: &Path, to: &Path) {
    assert!(std::process::Command::new("cp").arg("-rT").args([from, to]).status().unwrap().success());
}

/// Snapshots, deltas, accepted keys, a database, and a safety snapshot with each kind of note.
fn live_a_little(world: &World) {
    world.declare(&[(
        "app",
        "[keys.'settings.json']\naccept.theme = { type = 'string' }\naccept.size = { type = 'integer' }",
    )]);
    world.write("app/settings.json", r#"{"theme": "dark", "size": "rejected"}"#);
    world.write_database("app/memory.db", "a row");
    for night in 0..4 {
        world.write("app/sessions/first.jsonl", [prose(1, 3000), noise(2, 600 + 20 * night)].concat());
        world.create("app").unwrap();
    }
    world.forget("app", "v1").unwrap();
    world.gc(FULL).unwrap();
    for settings in [r#"{ "theme":"light" }"#, "{ broken"] {
        world.write("app/settings.json", settings);
        world.restore_into("app", "app", &Options { replace_broken: true, ..Options::default() }).unwrap();
    }
    world.undo_restore("app").unwrap();
}

/// Secrets, state outside the root, and rules that have every field between them.
fn follow_profiles(world: &World) -> Result<()> {
    let manifest = "extends = 'netclaw'\nrequired = ['a']\noptional = ['b/']\nhost_only = ['c']\ntogether = [['a', 'c']]\n\
        needs = { c = 'a' }\nlinks = 'refuse'\nnote = 'A note.'";
    world.write(".config/snapkeep/claw.toml", manifest);
    for path in ["claw/a", "claw/c", "pi/sessions/one.jsonl", "pi/auth.json", "pi/prompts/draft.tmp"] {
        world.write(path, path);
    }
    world.write("claw/config/netclaw.json", r#"{"Workspaces": {"Directory": "/elsewhere"}}"#);
    world.write("pi/themes/cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
    let sources = "[sources.claw]\nroot = '~/claw'\nmanifest = 'claw.toml'\n\
        [sources.pi]\nroot = '~/pi'\nprofile = 'pi'\nexclude = ['*.tmp']\nexclude_caches = true\none_file_system = true\n";
    world.write(".config/snapkeep/config.toml", world.text_of(".config/snapkeep/config.toml") + sources);
    assert_eq!(world.create("claw")?.snapshot.record.outside.len(), 1);
    assert!(world.create("pi")?.snapshot.record.secret);
    Ok(())
}

/// What a test cannot find on a disk: devices, a gap, and split trees and nested lists that are still small.
fn craft_oddities(world: &World) {
    world.craft("odd", "{}", |crafter| {
        let chunk = Extent::Chunk(crafter.object(ObjectKind::Chunk, b"data"), 4);
        let list = |extents: Vec<Extent>| {
            let content = Content(extents);
            Extent::List(crafter.object(ObjectKind::List, &codec::encode(&content)), content.size())
        };
        let nested = Content(vec![list(vec![list(vec![chunk.clone(), Extent::Hole(8192)]), chunk])]);
        let mut linked = Entry { link: Some(RelPath::new(*b"linked").unwrap()), ..crafter.file("twice") };
        linked.meta.xattrs = vec![Xattr { name: b"user.note".to_vec(), value: vec![0, 255] }];
        linked.meta.mtime = Time { seconds: -2, nanos: 300 };
        let leaf = |name: &[u8]| {
            let first = Name::new(name).unwrap();
            let tree = Tree::Leaf(vec![(first.clone(), crafter.file(name))]);
            Shard { first, leaf: crafter.object(ObjectKind::Tree, &codec::encode(&tree)) }
        };
        let split = codec::encode(&Tree::Split(vec![leaf(b"a"), leaf(b"\xff not UTF-8")]));
        crafter.dir(&[
            ("block", entry(Node::BlockDevice(0x0700))),
            ("character", entry(Node::CharDevice(0x0103))),
            ("empty", crafter.dir(&[])),
            ("fifo", entry(Node::Fifo)),
            ("gap", entry(Node::Gap("permission denied".to_owned()))),
            ("linked", linked.clone()),
            ("linked too", linked),
            ("sparse", entry(Node::File(nested, Form::Unsteady))),
            ("split", entry(Node::Dir(crafter.object(ObjectKind::Tree, &split)))),
            ("symlink", entry(Node::Symlink(b"linked".to_vec()))),
        ])
    });
}

fn fill(world: &World) -> Result<()> {
    live_a_little(world);
    follow_profiles(world)?;
    craft_oddities(world);
    world.write("old/note", "from before");
    world.run(|context| {
        let time = Some("1970-01-01T00:00:01Z".parse()?);
        let options = ImportOptions { name: Some("imported".parse()?), time, ..ImportOptions::default() };
        import(context, &"odd".parse()?, ImportFrom::Path(&world.path("old")), &options)
    })?;

    world.create("old")?;
    world.create("old")?;
    let lost = world.store()?.log().head;
    fs::write(world.store_path().join(crate::format::store::log::entry_name(lost)), "damaged").unwrap();
    world.repair(None)?;

    world.run(|context| {
        let store = Stores::new(context).main()?;
        if store.is_encrypted() {
            store.keys().add(&Secret::new(PASSWORD.into())?)?;
            store.keys().remove(store.keys().add(&key(b'8'))?)?;
        }
        let writer = Writer::new(&Reader::open(&store)?.into())?;
        writer.put(ObjectId::of(b"spare"), ObjectKind::Chunk, b"spare", || None)?;
        let before = store.state();
        let after = writer.commit(|_| Ok(Vec::new()))?;
        let (spare, mut info) =
            after.packs.clone().into_iter().find(|(name, _)| !before.packs.contains_key(name)).unwrap();
        info.resume_point = Some(crate::format::store::ResumePoint { writer: 7, time: Time::default() });
        let inherit = Change::Inherit(world.history_id("copied"), ObjectId::of(b"elsewhere"));
        // Recording the loss again brings a summary, which then has a value in every field.
        let changes = [
            Change::AddPack(spare, info),
            Change::MarkDamaged(spare),
            inherit,
            Change::Fence(1),
            Change::RecordLoss(lost),
        ];
        store.commit(|_| Ok(changes.to_vec()))?;
        store.commit(|_| Ok(vec![Change::RetirePack(spare)])).map(drop)
    })?;
    world.create("old").map(drop)
}

/// Every snapshot, path, attribute and byte, as text.
pub(super) fn contents(store: &Store) -> Result<String> {
    let (trees, mut text) = (Trees::open(store)?, String::new());
    for (source, listing) in store.state().all_snapshots() {
        let record = trees.record(&listing.id)?;
        crate::snapshot::rules_of(&record)?.compile()?;
        let name = listing.name.as_ref().map_or("-", |name| name.as_str());
        writeln!(text, "{source} {} {name} {} {}", listing.version, listing.created.seconds, listing.id).unwrap();
        let Record { files, bytes, gaps, secret, outside, users, groups, rules, .. } = &record;
        writeln!(text, "  {files} {bytes} {gaps} {secret} {outside:?} {users:?} {groups:?} {rules}").unwrap();
        walk(&trees, &RelPath::root(), &record.root, &mut |path, Entry { meta, node, link }| {
            let what = match node {
                Node::File(content, form) => format!(
                    "file {} {}",
                    hex::encode(codec::encode(form)),
                    blake3::hash(&trees.read(content, 1 << 20)?)
                ),
                Node::Dir(_) => "directory".to_owned(),
                Node::Symlink(target) => format!("link to {}", target.escape_ascii()),
                Node::Fifo => "fifo".to_owned(),
                Node::CharDevice(number) => format!("character device {number}"),
                Node::BlockDevice(number) => format!("block device {number}"),
                Node::Gap(reason) => format!("gap: {reason}"),
            };
            let (path, Time { seconds, nanos }) = (path.bytes().escape_ascii().to_string(), meta.mtime);
            write!(text, "  /{path} {:o} {}:{} {seconds}.{nanos:09} {what}", meta.mode, meta.uid, meta.gid).unwrap();
            for Xattr { name, value } in &meta.xattrs {
                write!(text, " {}={}", name.escape_ascii(), hex::encode(value)).unwrap();
            }
            text.extend(link.iter().map(|first| format!(" = {first}")).chain(["\n".to_owned()]));
            Ok(Next::Descend)
        })?;
    }
    Ok(text)
}

/// The store has every kind of change, version and origin, and summaries, deltas and every kind of object.
fn assert_has_everything(store: &Store) -> Result<()> {
    let entries: Vec<_> = (1..=store.log().head)
        .filter_map(|number| store.log_files().read_entry(number).unwrap())
        .map(|opened| opened.entry)
        .collect();
    let kinds = |values: Vec<Vec<u8>>| values.iter().map(|record| record[1]).collect::<BTreeSet<u8>>().len();
    let changes = entries.iter().flat_map(|entry| &entry.changes).map(codec::encode);
    assert_eq!(kinds(changes.collect()), if store.is_encrypted() { 12 } else { 11 });
    assert!(entries[1..].iter().any(|entry| entry.previous == [0; 32]));
    let summary = entries.iter().rev().find_map(|entry| entry.summary.as_ref()).unwrap();
    assert!(summary.fence > 0 && summary.packs.values().any(|pack| pack.damaged && pack.resume_point.is_some()));
    assert_eq!((summary.lost_entries.len(), summary.removed_keys.len()), (1, store.is_encrypted().into()));

    let (trees, state) = (Trees::open(store)?, store.state());
    let (versions, origins): (Vec<Version>, Vec<Origin>) =
        state.all_snapshots().map(|(_, one)| (one.version, trees.record(&one.id).unwrap().origin)).unzip();
    assert_eq!(kinds(versions.iter().map(codec::encode).collect()), 3);
    assert_eq!(kinds(origins.iter().map(codec::encode).collect()), 3);
    let (mut reach, mut objects) = (Reach::new(&trees), BTreeSet::new());
    for (_, listing) in state.all_snapshots() {
        reach.snapshot(listing.id, &mut |_, kind| {
            objects.insert(kind);
            Ok(())
        })?;
    }
    assert_eq!(objects, ObjectKind::ALL.into());
    assert!(trees.reader().index().rows().any(|row| row.unwrap().depth() > 1));
    Ok(())
}

/// What format 2 adds, on top of a store of format 1 that is upgraded, or in one that is new.
fn fill_format_2(world: &World) -> Result<()> {
    world.upgrade("2%")?;
    world.write("new/tiny", "in its tree");
    world.write("new/secret", "taken out");
    world.write("new/large", noise(1, 40_000));
    let options = CreateOptions {
        message: Some("Why\nit was made".to_owned()),
        tags: vec![label("a"), label("b")],
        ..CreateOptions::default()
    };
    world.create_with("new", &options)?;
    if world.store()?.is_encrypted() {
        let keep = [PASSWORD].map(|password| KeySource::Password(Secret::new(password.into()).unwrap())).into();
        world.run(|context| rotate(context, &RotateOptions { keep, drop: Vec::new() }))?;
    }
    world.gc(FULL)?;
    lengthen_log(world, 98);
    world.run(|context| Stores::new(context).main()?.raise_floor(Urgency::Now))?;
    world.store()?.delete_void_log_files(crate::store::EntriesOfFormat1::Delete)?;
    let id = world.create("new")?.snapshot.listing.id;
    let (store, source) = (world.store()?, world.history_id("new"));
    edit(&store, &source, id, |name, said| {
        *name = Some(label("edited"));
        said.tags.insert(label("c"));
    })?;
    world.rewrite("new", "secret")?;
    store.commit(|_| Ok(vec![Change::SetOnHistory(source.clone(), History::AWAITED.set_to(&[1].into()))]))?;
    Ok(())
}

/// The store has each kind of file, change and field that format 2 adds.
fn assert_has_everything_of_format_2(store: &Store) -> Result<()> {
    let state = store.state();
    let files = store.log_files().list(1)?;
    for kind in [LogFileKind::Entry, LogFileKind::Summary, LogFileKind::Base] {
        assert!(files.keys().any(|file| file.kind == kind), "{kind:?}");
    }
    assert!(files.contains_key(&LogFile::entry(store.log().head).copy()));
    assert_eq!(
        (state.rotation().is_some(), state.fields.get(&State::UPGRADED_AT).is_some()),
        (store.is_encrypted(), store.is_encrypted())
    );
    let (_, history) = state.histories.iter().find(|(source, _)| source.name.as_str() == "new").unwrap();
    assert!(history.rewrites()[0].patterns == ["secret"] && history.fields.get(&History::LAST_CREATED).is_some());
    assert_eq!(history.awaited(), [1].into());
    let [first, second] = &history.snapshots[..] else { panic!("{history:?}") };
    assert_eq!(first.fields.get(&Listing::MESSAGE).unwrap(), "Why\nit was made");
    assert_eq!((first.tags(), second.tags()), ([label("a"), label("b")].into(), [label("c")].into()));
    assert_eq!(second.fields.get(&Listing::TAKEN_OUT).unwrap(), ["secret"]);
    assert!(
        second.edits() == 1 && second.renames() == 1 && second.needs_format_2() && second.original_id() != second.id
    );
    let trees = Trees::open(store)?;
    let record = trees.record(&first.id)?;
    assert!(record.fields.get(&Record::ROOT).unwrap().ends_with(b"/new") && record.fields.get(&Record::HOME).is_some());
    let tiny = trees.find(&record.root, &RelPath::new(*b"tiny")?)?.unwrap();
    assert!(matches!(tiny.content().unwrap().0[..], [Extent::Inline(_)]));
    let mut kinds = BTreeSet::new();
    for name in state.packs.keys() {
        let file = store.backend().read(&Folder::Parity.path(name), 0..1 << 20)?;
        kinds.insert(matches!(Protection::from_file(&file).unwrap(), Protection::Copy(_)));
    }
    assert_eq!(kinds.len(), 2);
    Ok(())
}

#[test]
fn todays_writer_makes_every_kind_of_record() {
    for (name, key) in STORES {
        let world = if key.is_some() {
            World::encrypted_of_format(StoreFormat::One)
        } else {
            World::of_format(StoreFormat::One)
        };
        fill(&world).unwrap();
        assert_has_everything(&world.store().unwrap()).unwrap();

        let world = if key.is_some() { world } else { World::new() };
        if key.is_none() {
            live_a_little(&world);
            craft_oddities(&world);
        }
        fill_format_2(&world).unwrap();
        assert_has_everything_of_format_2(&world.store().unwrap()).unwrap();
        if let Some(to) = std::env::var_os("FREEZE").map(PathBuf::from) {
            copy(&world.store_path(), &to.join(name));
            fs::write(to.join(name).with_extension("txt"), contents(&world.store().unwrap()).unwrap()).unwrap();
            key.inspect(|key| fs::write(to.join(key), "7".repeat(64)).unwrap());
        }
    }
}

/// Copies of the frozen stores, once for each secret that opens them, with what they have to hold.
fn frozen(format: StoreFormat) -> Vec<(World, String)> {
    let fixtures = fixtures(format);
    let key = fs::read(fixtures.join("encrypted.key")).unwrap();
    let mut stores = Vec::new();
    for (name, secret) in [("plain", None), ("encrypted", Some(key)), ("encrypted", Some(PASSWORD.into()))] {
        let mut world = World::new();
        copy(&fixtures.join(name), &world.path("frozen"));
        world.settings.store = Some(world.path("frozen").into());
        world.settings.key = secret.map(|secret| KeySource::Password(Secret::new(secret).unwrap()));
        stores.push((world, fs::read_to_string(fixtures.join(name).with_extension("txt")).unwrap()));
    }
    stores
}

fn assert_whole_and_writable(world: &World, expected: &str) {
    let store = world.store().unwrap();
    assert_eq!(contents(&store).unwrap(), expected);
    assert!(crate::maintain::verify(&store, None, crate::maintain::Depth::Everything).unwrap().is_sound());

    crate::maintain::gc(&store, FULL).unwrap();
    assert_eq!(contents(&store).unwrap(), expected);
    world.write("app/new", "written by a later release");
    assert_eq!(world.create("app").unwrap().snapshot.listing.version, Version::Saved(5));
    world.undo_restore("app").unwrap();
    assert_eq!(world.text_of("app/new"), "written by a later release");
}

#[test]
fn the_stores_of_format_1_open_whole_and_can_be_written_to() {
    for (world, expected) in frozen(StoreFormat::One) {
        assert_has_everything(&world.store().unwrap()).unwrap();
        assert_whole_and_writable(&world, &expected);
        assert_eq!(world.store().unwrap().format(), StoreFormat::One);
    }
}

#[test]
fn the_stores_of_format_1_are_whole_after_an_upgrade() {
    for (world, expected) in frozen(StoreFormat::One) {
        world.upgrade("2%").unwrap();
        assert_whole_and_writable(&world, &expected);
    }
}

#[test]
fn the_stores_of_format_2_open_whole_and_can_be_written_to() {
    for (world, expected) in frozen(StoreFormat::Two) {
        assert_has_everything_of_format_2(&world.store().unwrap()).unwrap();
        assert_whole_and_writable(&world, &expected);
    }
}
