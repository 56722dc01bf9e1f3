//! A snapshot of several roots.
//!
//! The other roots lie in its tree, each in a directory of its name beneath [`OTHER_ROOTS`]. So there is one commit and
//! one version for all, and whatever reads, copies or forgets snapshots needs to know nothing of them. An index beside
//! them has the rules of each.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::record::{Snapshot, rules_of};
use super::trees::Trees;
use crate::base::error::{Error, Result};
use crate::base::path::{Name, RelPath};
use crate::format::Label;
use crate::format::snapshot::Record;
use crate::format::store::Listing;
use crate::manifest::{CompiledRules, Excludes, Rules, Secrecy};

pub(crate) const OTHER_ROOTS: &str = ".snapkeep-roots";

/// No root has this name, since a label starts with a letter or a digit.
pub(crate) const ROOT_INDEX: &str = ".index.json";

/// Rules name each path that was left out for what was found there, so they can be long.
const MAX_INDEX: u64 = 256 << 20;

/// What the index says of one root. Its serialised form is frozen.
#[derive(Serialize, Deserialize)]
pub(crate) struct IndexedRoot {
    /// Where it was, starting with `~/` if that was in the home.
    pub root: String,
    /// The names in it that were saved, if not all were.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    pub rules: Box<RawValue>,
}

pub(crate) type RootIndex = BTreeMap<Label, IndexedRoot>;

fn name(text: &str) -> Name {
    Name::new(text.as_bytes()).expect("labels and our own names are names of files")
}

pub(crate) fn other_roots_path() -> RelPath {
    RelPath::root().join(&name(OTHER_ROOTS))
}

pub(crate) fn root_index_path() -> RelPath {
    other_roots_path().join(&name(ROOT_INDEX))
}

/// The path in a snapshot of `path` in the root of this name. The first root has no name.
pub(crate) fn in_snapshot(root: Option<&Label>, path: &RelPath) -> RelPath {
    let Some(root) = root else { return path.clone() };
    let mut whole = other_roots_path().join(&name(root.as_str()));
    for name in path.names() {
        whole = whole.join(&name);
    }
    whole
}

/// Takes back [`in_snapshot`] for one of the other roots. `None` if the path does not lie in that one.
pub(crate) fn in_other_root(root: &Label, path: &RelPath) -> Option<RelPath> {
    let mut names = path.names();
    if names.next()?.as_bytes() != OTHER_ROOTS.as_bytes() || names.next()?.as_bytes() != root.as_str().as_bytes() {
        return None;
    }
    let mut inside = RelPath::root();
    for name in names {
        inside = inside.join(&name);
    }
    Some(inside)
}

/// Exclude patterns that are about a whole snapshot, as they count in one of its roots.
pub(crate) fn patterns_within(root: Option<&Label>, patterns: &[String]) -> Vec<String> {
    let Some(root) = root else { return patterns.to_vec() };
    let mut within = Vec::new();
    for pattern in patterns {
        let (negation, path) = Excludes::split_negation(pattern);
        let path = path.trim_start_matches('/');
        if path.starts_with("**/") || !pattern.trim_end_matches('/').contains('/') {
            within.push(pattern.clone());
        }
        let mut names = path.splitn(3, '/');
        if names.next() == Some(OTHER_ROOTS) {
            let which = names.next().filter(|name| !name.is_empty());
            if which.is_none_or(|name| name == root.as_str() || name == "*" || name == "**") {
                within.push(format!("{negation}/{}", names.next().filter(|rest| !rest.is_empty()).unwrap_or("*")));
            }
        }
    }
    within
}

/// The patterns as they are matched from the top of a snapshot. The directories around the other roots and their index are
/// not the user's, so a pattern that names one of those directories means what the roots in it hold.
pub(crate) fn sparing_root_index(patterns: &[String]) -> Vec<String> {
    let mut sparing = patterns.to_vec();
    for pattern in patterns {
        match Vec::from_iter(pattern.trim_matches('/').split('/'))[..] {
            [OTHER_ROOTS] => sparing.push(format!("/{OTHER_ROOTS}/*/*")),
            [OTHER_ROOTS, name] => sparing.push(format!("/{OTHER_ROOTS}/{name}/*")),
            _ => {}
        }
    }
    sparing.extend([format!("!/{OTHER_ROOTS}"), format!("!/{OTHER_ROOTS}/*")]);
    sparing
}

/// Says that a snapshot's tree has other roots. Its rules name their directory as a path that was left out, which
/// keeps every release from restoring it into the first root, and which no directory that was saved can be.
pub(crate) fn mark_other_roots(rules: &mut Rules) {
    rules.excludes.found.insert(OTHER_ROOTS.to_owned());
}

pub(crate) fn is_directory_of_other_roots(made_under: &CompiledRules, path: &RelPath) -> bool {
    made_under.rules().excludes.found.contains(OTHER_ROOTS) && *path.bytes() == *OTHER_ROOTS.as_bytes()
}

impl Trees {
    /// The other roots of a snapshot; none if it has only one.
    pub fn root_index(&self, record: &Record) -> Result<RootIndex> {
        if !record.rules.contains(OTHER_ROOTS) || !rules_of(record)?.excludes.found.contains(OTHER_ROOTS) {
            return Ok(RootIndex::new());
        }
        // The mark is also there if a directory of that name was really left out.
        if self.find(&record.root, &other_roots_path())?.is_none() {
            return Ok(RootIndex::new());
        }
        let entry = self.find(&record.root, &root_index_path())?;
        let content = entry.as_ref().and_then(|entry| entry.content());
        let content = content.ok_or_else(|| Error::damaged("the index of a snapshot's roots is missing"))?;
        serde_json::from_slice(&self.read(content, MAX_INDEX)?)
            .map_err(|_| Error::damaged("the index of a snapshot's roots is malformed"))
    }

    /// Whether a snapshot has a file at this path, or a directory that holds more than the other roots.
    pub fn has_content_in(&self, record: &Record, path: &RelPath) -> Result<bool> {
        let Some(top) = self.find(&record.root, path)? else { return Ok(false) };
        if !top.is_dir() {
            return Ok(true);
        }
        for child in self.children(top.tree())? {
            if child?.0.as_bytes() != OTHER_ROOTS.as_bytes() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Each of the other roots, as if it were a snapshot of its own.
    pub fn other_roots(&self, snapshot: &Snapshot) -> Result<BTreeMap<Label, Snapshot>> {
        let taken_out: Vec<String> = snapshot.listing.fields.get(&Listing::TAKEN_OUT).unwrap_or_default();
        let mut roots = BTreeMap::new();
        for (name, indexed) in self.root_index(&snapshot.record)? {
            let top = self.find(&snapshot.record.root, &in_snapshot(Some(&name), &RelPath::root()))?;
            let Some(root) = top.filter(|entry| entry.is_dir()) else { continue };
            let mut rules = Rules::from_json(indexed.rules.get())?;
            rules.excludes.patterns.extend(patterns_within(Some(&name), &taken_out));
            let record = Record { root, rules: rules.to_json(), outside: Vec::new(), ..snapshot.record.clone() };
            roots.insert(name, Snapshot { record, ..snapshot.clone() });
        }
        Ok(roots)
    }
}

/// The rules of all of a snapshot's roots, to be asked about paths in its tree.
pub(crate) struct SnapshotRules {
    first: CompiledRules,
    others: BTreeMap<Label, CompiledRules>,
}

impl SnapshotRules {
    pub fn load(trees: &Trees, record: &Record) -> Result<Self> {
        let mut others = BTreeMap::new();
        for (name, indexed) in trees.root_index(record)? {
            others.insert(name, Rules::from_json(indexed.rules.get())?.compile()?);
        }
        Ok(Self { first: rules_of(record)?.compile()?, others })
    }

    /// The rules of the root that a path lies in, and the path in that root.
    pub fn at(&self, path: &RelPath) -> (&CompiledRules, RelPath) {
        for (name, compiled) in &self.others {
            if let Some(inside) = in_other_root(name, path) {
                return (compiled, inside);
            }
        }
        (&self.first, path.clone())
    }

    pub fn secrecy(&self, path: &RelPath, is_dir: bool) -> Secrecy {
        if !self.others.is_empty() && path.depth() <= 2 && path.starts_with(&other_roots_path()) {
            return Secrecy::Public;
        }
        let (compiled, inside) = self.at(path);
        compiled.secrecy(&inside, is_dir)
    }
}
