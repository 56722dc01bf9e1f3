//! Targets for what decides the walk of a project: git's files, and the watcher's messages.

use std::sync::Arc;

use super::home::Home;
use super::support::{SEPARATOR, pieces};
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::format::store::Limits;
use crate::manifest::Rules;
use crate::os::Disk;
use crate::root::{Filter, LocalRoot, ProjectFilter, ProjectRules, Root, Scratch, is_in_git, watcher_fuzzing};

const HASH_BYTES: usize = 20;

/// The files that the pieces of an input become. The project is a linked work tree with a split index.
const GIT_FILES: [&str; 6] = [
    "repository/tree/index",
    "repository/tree/sharedindex.1111111111111111111111111111111111111111",
    "app/.gitignore",
    "repository/info/exclude",
    "app/.git",
    "repository/tree/commondir",
];

/// The sample ignores these, but also tracks them.
const TRACKED: [&str; 2] = ["build/tracked", "src/kept.log"];

/// An index of one file. Version 4 spells a path by what it shares with the one before, and has no padding.
fn index(version: u8, path: &str, extensions: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    const MODE_AT: usize = 24;
    const STATUS_BYTES: usize = 40;
    let mut entry = vec![0; STATUS_BYTES + HASH_BYTES];
    entry[MODE_AT..][..4].copy_from_slice(&0o100644_u32.to_be_bytes());
    entry.extend((path.len() as u16).to_be_bytes());
    if version == 4 {
        entry.extend([&[0], path.as_bytes(), &[0]].concat());
    } else {
        entry.extend(path.as_bytes());
        entry.resize((entry.len() + 1).next_multiple_of(8), 0);
    }
    let mut index = [b"DIRC", &[0, 0, 0, version, 0, 0, 0, 1][..], &entry].concat();
    for (name, data) in extensions {
        index.extend([&name[..], &(data.len() as u32).to_be_bytes(), data].concat());
    }
    index.extend([0; HASH_BYTES]);
    index
}

pub(super) fn git_sample() -> Vec<u8> {
    let tree = [&b"\x001 1\n"[..], &[2; HASH_BYTES], b"build\x00-1 0\n"].concat();
    let empty_bitmap = [&[0, 0, 0, 0, 0, 0, 0, 1][..], &[0; 12]].concat();
    let link = [&[0x11; HASH_BYTES][..], &empty_bitmap, &empty_bitmap].concat();
    [
        &index(2, TRACKED[0], &[(b"link", &link), (b"TREE", &tree)])[..],
        &index(4, TRACKED[1], &[]),
        "\u{feff}# built\r\n/build/\n**/[a-k]*.l?g\n!\\#keep\\ \n".as_bytes(),
        b"*.[[:alpha:]]mp\n",
        b"gitdir: ../repository/tree\n",
        b"..\n",
    ]
    .join(SEPARATOR)
}

pub(super) fn git_files(input: &[u8]) -> Result<()> {
    let home = Home::new();
    for (path, bytes) in GIT_FILES.into_iter().zip(pieces(input)) {
        home.write(path, bytes);
    }
    for path in TRACKED.into_iter().chain(["build/out", "src/a.tmp"]) {
        home.write(format!("app/{path}"), "text");
    }
    let root = home.path("app");
    let system = &home.context.system;
    let limits = Limits { max_file: 1 << 20, max_ignored_file: 0, enters_ignored_directories: false };
    let rules = ProjectRules::live(&system.disk, &root, limits, &home.path("no global patterns"));
    let project = ProjectFilter { rule_sets: vec![Arc::new(rules)], ..ProjectFilter::default() };
    let filter = Filter { project, ..Filter::new(Rules::default().compile()?.into()) };
    let scan = LocalRoot::new(&root, system, Scratch::default()).scan(&filter)?.expect("the root is there");
    assert!(scan.left_out.iter().all(|one| !is_in_git(&one.path)));
    for path in TRACKED {
        scan.find(&RelPath::new(path.as_bytes())?).ok_or_else(|| Error::damaged("the index has lost a file"))?;
    }
    Ok(())
}

pub(super) fn watcher_sample() -> Vec<u8> {
    watcher_fuzzing::report_of_a_walk()
}

/// The project is no [`Home`], since a watcher vouches for nothing on a filesystem in memory.
pub(super) fn watcher(input: &[u8]) -> Result<()> {
    let project = tempfile::tempdir().expect("a directory can be made");
    let deep = project.path().join("src/deep");
    std::fs::create_dir_all(&deep).and_then(|()| std::fs::write(deep.join("file"), "text")).expect("it is ours");
    let disk = Disk::default();
    let can_be_watched = disk.open_dir(&deep).expect("it is ours").as_file().can_be_watched();
    if watcher_fuzzing::hear(&disk, project.path(), input)?.is_empty() && can_be_watched {
        return Err(Error::damaged("the watcher vouches for nothing"));
    }
    Ok(())
}
