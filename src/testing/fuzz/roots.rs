//! The target for the index of a snapshot's other roots, with the rules in it.

use super::support::{SEPARATOR, empty_store, entry, name, pieces, record_of, source};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::format::snapshot::{Content, Extent, Form, Node, Tree};
use crate::format::store::{Listing, Version};
use crate::format::{ObjectId, codec};
use crate::manifest::Rules;
use crate::snapshot::{
    OTHER_ROOTS, ROOT_INDEX, Snapshot, SnapshotRules, Trees, in_snapshot, listing_of, mark_other_roots, rules_of,
};

pub(super) fn sample() -> Vec<u8> {
    let index = r#"{"skills": {"root": "~/skills", "files": ["a"], "rules": {
        "paths": {"keep": ["a/**"], "secret": ["a/key"]},
        "marks": {"public": [], "credentials": ["a/b"], "runs": ["*.sh"], "strict_json": ["c.json"]},
        "excludes": {"patterns": ["*.{a,b}", "!/c/"], "larger_than": 9, "if_present": [".no"], "found": ["d\\x01"]}}}}"#;
    [index, "/.snapkeep-roots/*/a"].map(str::as_bytes).join(SEPARATOR)
}

/// The first piece is the index, and the others are patterns that a rewrite has taken out.
pub(super) fn root_index(input: &[u8]) -> Result<()> {
    let pieces = pieces(input);
    let trees = Trees::open(&empty_store()?)?;
    let object = |bytes: &[u8]| {
        let id = ObjectId::of(bytes);
        trees.reader().remember(id, bytes);
        id
    };
    let dir = |children| entry(Node::Dir(object(&codec::encode(&Tree::Leaf(children)))));
    let index = Content(vec![Extent::Chunk(object(pieces[0]), pieces[0].len() as u64)]);
    let others = dir(vec![
        (name(ROOT_INDEX.as_bytes()), entry(Node::File(index, Form::Plain))),
        (name(b"skills"), dir(Vec::new())),
    ]);
    let mut rules = Rules::default();
    mark_other_roots(&mut rules);
    let record = record_of(dir(vec![(name(OTHER_ROOTS.as_bytes()), others)]), rules.to_json());
    let mut listing = listing_of(&record, ObjectId::of(b""), Version::Saved(1), 0);
    let taken_out = pieces[1..].iter().map(|pattern| String::from_utf8_lossy(pattern).into_owned()).collect();
    listing.fields.set(&Listing::TAKEN_OUT, &taken_out);

    let all_rules = SnapshotRules::load(&trees, &record)?;
    let inside = RelPath::new(*b"a/key")?;
    for (root, snapshot) in trees.other_roots(&Snapshot { source: source(), listing, record })? {
        let path = in_snapshot(Some(&root), &inside);
        assert_eq!(all_rules.at(&path).1, inside);
        let _ = all_rules.secrecy(&path, false);
        let _ = rules_of(&snapshot.record)?.compile()?.explain(&inside, false);
    }
    Ok(())
}
