//! Random live trees, snapshots and manifests, against a model that knows nothing of the planner.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::base::error::ErrorKind;
use crate::base::path::RelPath;
use crate::restore::Options;
use crate::testing::{Image, Seeded, World};

const NAMES: [&str; 3] = ["a", "a-b", "c"];

/// Few names, contents and times, so that two trees often agree in some and differ in others.
fn grow(random: &Seeded, dir: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    let finish = |path: &Path, modes: [u32; 2]| {
        let time = UNIX_EPOCH + Duration::from_secs(1000 + random.below(2) as u64);
        fs::File::open(path).unwrap().set_modified(time).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(modes[random.below(4) / 3])).unwrap();
    };
    fs::create_dir(dir).unwrap();
    for path in NAMES.map(|name| dir.join(name)) {
        match random.below(10) {
            0 => {}
            1 => symlink(["a", "..", "../c"][random.below(3)], path).unwrap(),
            2 if !files.is_empty() => fs::hard_link(&files[random.below(files.len())], path).unwrap(),
            kind if kind >= 4 + 2 * depth => grow(random, &path, depth + 1, files),
            _ => {
                fs::write(&path, ["", "one", "one", "two"][random.below(4)]).unwrap();
                finish(&path, [0o644, 0o400]);
                files.push(path);
            }
        }
    }
    finish(dir, [0o755, 0o500]);
}

struct Rules {
    keeps_undeclared: bool,
    /// The field that each path is listed under.
    fields: BTreeMap<PathBuf, &'static str>,
}

impl Rules {
    fn random(random: &Seeded, count: usize) -> Self {
        let path = || (0..=random.below(2)).map(|_| NAMES[random.below(3)]).collect();
        let field = || ["keep", "keep", "skip.why", "skip.why", "optional"][random.below(5)];
        let fields = (0..count).map(|_| (path(), field())).collect();
        Self { keeps_undeclared: count < 3 || random.below(2) > 0, fields }
    }

    fn manifest(&self) -> String {
        let list = |field| {
            let paths: Vec<_> =
                self.fields.iter().filter(|(_, other)| **other == field).map(|(path, _)| path).collect();
            format!("{field} = {paths:?}\n")
        };
        let undeclared = if self.keeps_undeclared { "undeclared = 'keep'\n" } else { "undeclared = 'report'\n" };
        let used =
            ["keep", "optional", "skip.why"].into_iter().filter(|field| self.fields.values().any(|used| used == field));
        undeclared.to_owned() + &used.map(list).collect::<String>()
    }

    fn keeps(&self, path: &Path) -> bool {
        path.ancestors()
            .find_map(|path| self.fields.get(path))
            .map_or(self.keeps_undeclared, |field| *field != "skip.why")
    }

    fn is_optional(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.fields.get(path) == Some(&"optional"))
    }
}

fn is_dir(line: Option<&String>) -> bool {
    line.is_some_and(|line| line.starts_with("40"))
}

/// A restore cannot link a file to a name that it may not touch.
fn without_links(mut image: Image) -> Image {
    for line in image.values_mut() {
        if let (Some(start), Some(end)) = (line.find(" = "), line.rfind(" {")) {
            line.replace_range(start..end, "");
        }
    }
    image
}

/// Returns whether the restore changed anything.
fn try_seed(seed: u64) -> bool {
    let (world, random) = (World::new(), Seeded::new(seed));
    let is_whole = seed.is_multiple_of(4);
    let rules = [(); 2].map(|()| Rules::random(&random, if is_whole { 0 } else { random.below(5) }));
    world.declare(&[("from", &rules[0].manifest()), ("into", &rules[1].manifest())]);
    ["from", "into"].iter().for_each(|root| grow(&random, &world.path(root), 0, &mut Vec::new()));
    world.create("from").unwrap();
    let picture = |root| {
        let mut image = if is_whole { world.image(root) } else { without_links(world.image(root)) };
        image.remove(Path::new(""));
        image
    };
    let (saved, before) = (picture("from"), picture("into"));
    let choices: Vec<_> = saved.keys().filter(|path| rules[0].keeps(path)).collect();
    let only = (seed % 4 == 1 && !choices.is_empty()).then(|| choices[random.below(choices.len())]);
    let paths = only.iter().map(|path| RelPath::typed(path, None).unwrap()).collect();
    let options = Options { paths, no_delete: !is_whole && random.below(6) == 0, ..Options::default() };

    let outcome = world.restore_into("from", "into", &options);

    let after = picture("into");
    let is_kept = |path: &Path| rules.iter().all(|rules| rules.keeps(path));
    let is_allowed = |path: &Path| is_kept(path) && only.is_none_or(|only| path.starts_with(only));
    let in_snapshot = |path: &Path| saved.keys().any(|inner| inner.starts_with(path) && rules[0].keeps(inner));
    let is_spared = |path: &Path| options.no_delete || rules.iter().any(|rules| rules.is_optional(path));
    let holds_what_stays = |dir: &Path| {
        before.keys().any(|path| path != dir && path.starts_with(dir) && (!is_allowed(path) || is_spared(path)))
    };
    let is_refused = saved.iter().any(|(path, line)| {
        is_allowed(path) && !is_dir(Some(line)) && holds_what_stays(path) && is_reachable(path, &before, &is_kept)
    });
    let (_, applied) = match outcome {
        Err(error) => {
            assert!(is_refused && error.kind() == ErrorKind::Refused && after == before, "seed {seed}: {error}");
            return false;
        }
        Ok(restored) => restored,
    };
    let is_put_back =
        |path: &Path| is_allowed(path) && saved.contains_key(path) && is_reachable(path, &before, &is_kept);
    for path in saved.keys().chain(before.keys()).chain(after.keys()).collect::<BTreeSet<_>>() {
        let (was, is) = (before.get(path), after.get(path));
        let context =
            format!("seed {seed}, {path:?}, only {only:?}\n{}--\n{}", rules[0].manifest(), rules[1].manifest());
        if is_put_back(path) {
            assert_eq!(is, saved.get(path), "{context}");
        } else if !is_dir(was) && saved.keys().any(|inner| inner.starts_with(path) && is_put_back(inner)) {
            assert!(is_dir(is), "{context}");
        } else if is_allowed(path) && !in_snapshot(path) && !is_spared(path) && !holds_what_stays(path) {
            assert_eq!(is, None, "{context}");
        } else {
            assert_eq!(is, was, "{context}");
        }
    }
    if applied.is_some() {
        for (expected, what) in [(&before, "undo"), (&after, "redo")] {
            world.undo_restore("into").unwrap_or_else(|error| panic!("seed {seed}, {what}: {error}"));
            assert_eq!(&picture("into"), expected, "seed {seed}, {what}");
        }
    }
    before != after
}

/// Whether no file that has to stay lies where `path` needs a directory.
fn is_reachable(path: &Path, live: &Image, is_kept: &dyn Fn(&Path) -> bool) -> bool {
    path.ancestors().skip(1).all(|dir| is_kept(dir) || !live.contains_key(dir) || is_dir(live.get(dir)))
}

#[test]
fn allowed_paths_equal_the_snapshot_all_others_stay_and_undo_returns_the_start() {
    const SEEDS: u64 = 600;
    let changed = (0..SEEDS).filter(|seed| try_seed(*seed)).count();
    assert!(changed as u64 > SEEDS / 2, "only {changed} restores changed anything");
}
