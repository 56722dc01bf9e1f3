//! The parsers as `fuzz/` drives them. Only the `fuzz` feature exports this, and it promises nothing.
//!
//! A target seals or hashes its input itself, so that no checksum stands between the fuzzer and the parser.

use std::path::Path;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::capture::{Draft, SnapshotWriter};
use crate::format::snapshot::{Content, Entry, Extent, Form, Meta, Node, Origin, Record, Shard, Tree};
use crate::format::{ObjectId, SourceId, Time, codec};
use crate::maintain::{Depth, GcOptions, gc, repair, verify};
use crate::manifest::{Class, Manifest, Merge, Rules, profile, unmerge};
use crate::os::System;
use crate::snapshot::{Next, Pick, Reach, Selector, SnapshotName, Trees, walk};
use crate::store::fuzz::{GAP, pieces};
use crate::store::{self, Location, Reader, Store};
use crate::transfer::{Import, Imported};

pub struct Target {
    pub name: &'static str,
    /// An input that is valid, for the fuzzer to start from.
    pub sample: fn() -> Vec<u8>,
    /// It may fail, but neither panic, hang nor take much memory.
    pub run: fn(&[u8]) -> Result<()>,
}

pub const TARGETS: [Target; 10] = [
    Target { name: "pack", sample: store::fuzz::pack_sample, run: store::fuzz::pack },
    Target { name: "index", sample: store::fuzz::segment_sample, run: store::fuzz::segment },
    Target { name: "log_entry", sample: store::fuzz::entry_sample, run: log_entry },
    Target { name: "tree", sample: tree_sample, run: tree },
    Target { name: "journal", sample: crate::restore::fuzz::sample, run: crate::restore::fuzz::journal },
    Target { name: "manifest", sample: || include_bytes!("../manifest/profiles/pi.toml").to_vec(), run: manifest },
    Target { name: "key_merge", sample: settings_sample, run: key_merge },
    Target { name: "selector", sample: || b"2026-08-04T09:40:09.760+02:00".to_vec(), run: selector },
    Target { name: "tar_import", sample: archive_sample, run: tar_import },
    Target { name: "helper", sample: crate::root::fuzz::sample, run: crate::root::fuzz::conversation },
];

fn empty_store() -> Result<Store> {
    Location::in_memory(crate::backend::Memory::new(), System::real()).init(None)
}

fn source() -> Result<SourceId> {
    Ok(SourceId { name: "app".parse()?, host: "here".parse()? })
}

fn log_entry(input: &[u8]) -> Result<()> {
    let store = store::fuzz::with_entry(input)?;
    let checked = verify(&store, None, Depth::Everything).map(drop);
    let _ = repair(&store, None);
    let _ = gc(&store, GcOptions { now: true, full: true, dry_run: false });
    checked
}

/// Stands for the id of the object in this piece of the input.
fn stand_in(piece: usize) -> ObjectId {
    ObjectId([b'A' + piece as u8; 32])
}

fn tree_sample() -> Vec<u8> {
    let name = |name: &[u8]| Name::new(name).expect("a valid name");
    let entry = |node| Entry { meta: Meta::default(), node, link: None };
    let scope = Content(vec![Extent::Chunk(stand_in(0), 5)]);
    let file = entry(Node::File(Content(vec![Extent::List(stand_in(1), 7)]), Form::Plain));
    let record = Record {
        source: source().expect("valid labels"),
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
    };
    [
        b"a\0b\0/".to_vec(),
        codec::encode(&Content(vec![Extent::Chunk(stand_in(0), 5), Extent::Hole(2)])),
        codec::encode(&Tree::Leaf(vec![(name(b"a"), file), (name(b"b"), entry(Node::Symlink(b"a".to_vec())))])),
        codec::encode(&Tree::Split(vec![Shard { first: name(b"a"), leaf: stand_in(2) }])),
        codec::encode(&record),
    ]
    .join(GAP)
}

/// Each piece is an object that may refer to earlier ones. The last is a snapshot record.
fn tree(input: &[u8]) -> Result<()> {
    let (trees, mut ids) = (Trees::new(Reader::open(&empty_store()?)?.into()), Vec::<ObjectId>::new());
    for piece in pieces(input).into_iter().take(16) {
        let mut bytes = piece.to_vec();
        for (number, id) in ids.iter().enumerate() {
            while let Some(at) = bytes.windows(32).position(|window| window == stand_in(number).0) {
                bytes[at..at + 32].copy_from_slice(&id.0);
            }
        }
        ids.push(ObjectId::of(&bytes));
        trees.remember(ObjectId::of(&bytes), &bytes);
    }
    let id = ids[ids.len() - 1];
    let record = trees.record(&id)?;
    let _ = Reach::past_damage(&trees).snapshot(id, &mut |_, _| Ok(()));
    // A few objects can describe any number of files and bytes, which is work and no fault.
    if matches!(&record.origin, Origin::Safety(scope) if scope.size() < 1 << 16) {
        let _ = trees.safety_scope(&record);
    }
    let mut visits = 0..200;
    walk(&trees, &RelPath::root(), &record.root, &mut |path, entry| {
        visits.next().ok_or_else(|| Error::new(ErrorKind::Limit, "enough"))?;
        assert_eq!(RelPath::new(path.bytes()).ok().as_ref(), Some(path));
        assert!(trees.find(&record.root, path).ok().is_none_or(|found| found.as_ref() == Some(entry)));
        if let Some(content) = entry.content() {
            assert_eq!(trees.read(content, 1 << 12)?.len() as u64, content.size());
        }
        Ok(Next::Descend)
    })?;
    crate::snapshot::rules_of(&record)?.compile().map(drop)
}

fn manifest(input: &[u8]) -> Result<()> {
    let rules = Manifest::parse(input, Path::new("manifest.toml"))?.rules;
    let compiled = rules.compile()?;
    for path in compiled.named_paths().chain(compiled.items()).take(20) {
        let _ = (compiled.explain(&path, true), compiled.companions(&path), compiled.may_keep_beneath(&path));
    }
    assert_eq!(Rules::from_json(&rules.to_json()).expect("stored rules can be read"), rules);
    Manifest::parse(rules.to_manifest_text().as_bytes(), Path::new("")).expect("a written manifest can be read");
    Ok(())
}

fn settings_sample() -> Vec<u8> {
    let live = "\u{feff}{ // mine\r\n \"theme\": \"a\\u00e9\", /* b */ \"shellPath\": [1, null], \"notices\": {},\r\n}";
    [live.as_bytes(), br#"{"quietStartup": "header", "shellPath": "x", "notices": {"cacheMisses": true}}"#].join(GAP)
}

/// The first piece is a live settings file, and the second the one that was saved.
fn key_merge(input: &[u8]) -> Result<()> {
    static PI: std::sync::LazyLock<crate::manifest::CompiledRules> =
        std::sync::LazyLock::new(|| profile::load("pi").and_then(|pi| pi.rules.compile()).expect("a built-in profile"));
    let ([live, saved, ..], origin) = (&[pieces(input), vec![b"{}", b"{}"]].concat()[..], Path::new("")) else {
        unreachable!("two pieces were added")
    };
    let Class::Keys(rules) = PI.classify(&RelPath::new(*b"settings.json")?, false) else { unreachable!("it has keys") };
    let stored = rules.extract(saved, origin)?;
    let (merged, edits) = Merge::new(Some(live), &stored, Some(rules), Some(rules), origin)?.bytes_and_edits()?;
    let again = Merge::new(Some(&merged), &stored, Some(rules), Some(rules), origin).expect("it merged before");
    assert!(again.is_empty() && again.bytes()? == merged);
    let others =
        |bytes| ["shellPath", "notices.command"].map(|key| crate::manifest::json_setting(bytes, key, origin).ok());
    assert!(others(live).iter().zip(others(&merged)).all(|(old, new)| old.is_none() || *old == new));
    let _ = unmerge(&merged, &edits, live.to_vec(), &rules.without_constraints());
    Ok(())
}

fn selector(input: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(input);
    let selector: Selector = text.parse()?;
    let zone = jiff::tz::TimeZone::UTC;
    assert!(text.parse::<SnapshotName>().is_err() || matches!(selector.0, Pick::Name(_)));
    if let Pick::At(moment) = selector.0 {
        assert!(
            moment.start(&zone).is_none_or(|start| moment.contains(start, &zone) && moment.ends_after(start, &zone))
        );
    }
    Ok(())
}

fn archive_sample() -> Vec<u8> {
    let build = || {
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_pax_extensions([("mtime", &b"1.5"[..]), ("SCHILY.xattr.user.a", b"b"), ("uname", b"me")])?;
        for (kind, path, content) in
            [(b'0', "a/b".to_owned(), "text"), (b'1', "c".repeat(120), ""), (b'5', "a".into(), "")]
        {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(tar::EntryType::new(kind));
            header.set_link_name("a/b")?;
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, path, content.as_bytes())?;
        }
        archive.into_inner()
    };
    build().expect("it is written to memory")
}

fn tar_import(input: &[u8]) -> Result<()> {
    let mut archive = input.to_vec();
    for header in archive.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar")) {
        header[148..156].fill(b' ');
        let sum = format!("{:06o}\0", header.iter().map(|byte| u32::from(*byte)).sum::<u32>());
        header[148..155].copy_from_slice(sum.as_bytes());
    }
    let (store, rules, created) = (empty_store()?, &Rules::default(), Time::default());
    let trees = Trees::open(&store)?;
    let writer = SnapshotWriter::new(&trees)?;
    let import = Import {
        writer: &writer,
        rules: &rules.compile()?,
        previous: None,
        strip: 0,
        time: created,
        allow_partial: true,
    };
    let Imported { root, totals, .. } = import.run(&archive[..])?;
    let (source, origin) = (source()?, Origin::Import);
    writer
        .commit(Draft { source, name: None, created, origin, root, totals, outside: Vec::new(), rules }, &mut || {
            Ok(())
        })?;
    assert!(verify(&store, None, Depth::Everything).expect("an import can be read").is_sound());
    Ok(())
}

#[test]
fn each_target_takes_its_sample_and_survives_changes_to_it() {
    let random = crate::testing::Seeded::new(1);
    for Target { name, sample, run } in TARGETS {
        let sample = sample();
        run(&sample).unwrap_or_else(|error| panic!("{name}: {error}"));
        let mutant = |_| {
            let mut bytes = sample.clone();
            bytes[random.below(sample.len().min(2000))] = random.below(256) as u8;
            bytes
        };
        assert!((0..100).map(mutant).filter(|bytes| run(bytes).is_err()).count() > 0, "{name} refuses nothing");
    }
}
