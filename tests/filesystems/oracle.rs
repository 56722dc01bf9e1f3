//! Judges a directory against the writers' ledgers, or against another directory.
//!
//! It knows nothing of the product, and nothing of time: every interleaving of a create with the writers is legal.

use std::collections::BTreeSet;

use crate::image::{Entry, Image};
use crate::ledger::{Ledger, Version};

/// The paths that a command named as gaps. A directory covers all beneath it.
#[derive(Debug, Default)]
pub struct Gaps(pub Vec<String>);

impl Gaps {
    pub fn cover(&self, path: &str) -> bool {
        self.0.iter().any(|gap| is_root(gap) || gap == path || path.starts_with(&format!("{gap}/")))
    }
}

fn is_root(path: &str) -> bool {
    path.is_empty() || path == "."
}

fn holds(entry: &Entry, version: &Version) -> bool {
    match (entry, version) {
        (Entry::Directory, Version::Directory) | (Entry::EmptyDatabase, Version::EmptyDatabase) => true,
        (Entry::Link(found), Version::Link(target)) => found == target,
        (Entry::File(found), Version::File(bytes)) => *found == bytes.to_vec(),
        (Entry::File(found), Version::Growing(bytes)) => bytes.to_vec().starts_with(found),
        (Entry::Database { .. }, &Version::Database { seed, commits }) => *entry == Entry::Database { seed, commits },
        _ => false,
    }
}

/// The violations of two rules, outside the gaps: whatever existed throughout is there under one of
/// its names, and whatever is there is a version that the ledgers have for that name.
///
/// For ledgers of a round in which nothing changed, that is an exact match.
pub fn judge(image: &Image, ledgers: &[Ledger], gaps: &Gaps) -> Vec<String> {
    let mut violations = Vec::new();
    let mut explained = BTreeSet::new();
    for ledger in ledgers {
        for (&id, thing) in &ledger.things {
            let paths = ledger.all_paths(id);
            let mut is_there = false;
            for path in &paths {
                if let Some(entry) = image.get(path)
                    && thing.versions.iter().any(|version| holds(entry, version))
                {
                    explained.insert(path.clone());
                    is_there = true;
                }
            }
            if thing.existed_throughout() && !is_there && !paths.iter().any(|path| gaps.cover(path)) {
                violations.push(format!(
                    "missing: {}, which was {:?} at first and had {} names",
                    ledger.path(id),
                    thing.versions[0],
                    thing.places.len()
                ));
            }
        }
    }
    for (path, entry) in image {
        if !explained.contains(path) && !gaps.cover(path) {
            violations.push(format!("stale or never written: {path} is {entry}"));
        }
    }
    violations
}

/// The paths outside the gaps at which two images differ.
pub fn compare(image: &Image, expected: &Image, gaps: &Gaps) -> Vec<String> {
    let shown = |entry: Option<&Entry>| entry.map_or("absent".to_owned(), Entry::to_string);
    let paths: BTreeSet<&String> = image.keys().chain(expected.keys()).collect();
    let mut violations = Vec::new();
    for path in paths {
        let found = image.get(path);
        let wanted = expected.get(path);
        if found != wanted && !gaps.cover(path) {
            violations.push(format!("differs: {path} is {}, and should be {}", shown(found), shown(wanted)));
        }
    }
    violations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Bytes, Place};

    fn bytes(seed: u64) -> Bytes {
        Bytes::new(seed, 100)
    }

    fn file(seed: u64) -> Entry {
        Entry::File(bytes(seed).to_vec())
    }

    fn gaps(path: &str) -> Gaps {
        Gaps(vec![path.to_owned()])
    }

    /// Before the round, `top/old` went from version 1 to 2. During it, it became `top/new` and version 3.
    fn judge_renamed(path: &str, entry: Option<Entry>, gaps: &Gaps) -> Vec<String> {
        let mut ledger = Ledger::new("top");
        let id = ledger.add(Place::inside(Ledger::TOP, "old"), Version::File(bytes(1)));
        ledger.changed(id, Version::File(bytes(2)));
        ledger.begin_round();
        ledger.moved(id, Place::inside(Ledger::TOP, "new"));
        ledger.changed(id, Version::File(bytes(3)));
        let mut image = Image::from([("top".to_owned(), Entry::Directory)]);
        image.extend(entry.map(|entry| (path.to_owned(), entry)));
        judge(&image, &[ledger], gaps)
    }

    #[test]
    fn any_version_of_the_round_passes_under_any_name_of_the_round() {
        for (path, seed) in [("top/old", 2), ("top/old", 3), ("top/new", 2), ("top/new", 3)] {
            assert_eq!(judge_renamed(path, Some(file(seed)), &Gaps::default()), [""; 0]);
        }
    }

    #[test]
    fn a_stale_torn_or_misplaced_file_is_a_violation() {
        let torn = Entry::File([&bytes(2).to_vec()[..50], &bytes(3).to_vec()[50..]].concat());
        let cut_short = Entry::File(bytes(2).to_vec()[..50].to_vec());
        for (path, entry) in [("top/old", file(1)), ("top/old", torn), ("top/old", cut_short), ("top/else", file(2))] {
            let violations = judge_renamed(path, Some(entry), &Gaps::default());
            assert!(violations[0].starts_with("missing"));
            assert!(violations[1].starts_with("stale or never written"));
        }
    }

    #[test]
    fn a_missing_file_passes_only_if_it_or_a_directory_above_it_is_named() {
        for gap in ["top/old", "top/new", "top"] {
            assert_eq!(judge_renamed("top/old", None, &gaps(gap)), [""; 0]);
        }
        for gap in ["top/else", "top/ol", "to"] {
            assert_eq!(judge_renamed("top/old", None, &gaps(gap)).len(), 1);
        }
    }

    #[test]
    fn a_database_must_hold_the_commits_from_before_the_round() {
        let mut ledger = Ledger::new("top");
        let id = ledger.add(Place::inside(Ledger::TOP, "a.db"), Version::Database { seed: 7, commits: 1 });
        ledger.changed(id, Version::Database { seed: 7, commits: 2 });
        ledger.begin_round();
        ledger.changed(id, Version::Database { seed: 7, commits: 3 });
        for (commits, passes) in [(1, false), (2, true), (3, true), (4, false)] {
            let database = Entry::Database { seed: 7, commits };
            let image = Image::from([("top".to_owned(), Entry::Directory), ("top/a.db".to_owned(), database)]);
            assert_eq!(judge(&image, &[ledger.clone()], &Gaps::default()).is_empty(), passes);
        }
    }

    #[test]
    fn a_comparison_sees_what_is_changed_lacking_or_extra() {
        let image = Image::from([("changed".to_owned(), file(1)), ("extra".to_owned(), file(2))]);
        let expected = Image::from([("changed".to_owned(), file(3)), ("lacking".to_owned(), file(4))]);
        assert_eq!(compare(&image, &expected, &Gaps::default()).len(), 3);
        assert_eq!(compare(&image, &expected, &gaps("extra")).len(), 2);
    }
}
