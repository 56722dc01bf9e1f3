//! What a directory holds, read without changing it: names, types, bytes and the commits of databases.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs, io};

use crate::database;

/// Each path beneath the root, relative to it.
pub type Image = BTreeMap<String, Entry>;

/// The files that hold part of a database's state. Its `-shm` does not: SQLite rebuilds that.
const JOURNALS: [&str; 2] = ["-journal", "-wal"];
const SHARED_INDEX: &str = "-shm";

/// libfuse gives such a name to a file that is deleted while it is open.
const HIDDEN_BY_FUSE: &str = ".fuse_hidden";

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Directory,
    Link(String),
    File(Vec<u8>),
    EmptyDatabase,
    Database { seed: u32, commits: u32 },
    DamagedDatabase(String),
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(bytes) => {
                let hash = blake3::hash(bytes).to_hex();
                write!(f, "{} bytes, first {:?}, last {:?}, hash {hash:.8}", bytes.len(), bytes.first(), bytes.last())
            }
            other => write!(f, "{other:?}"),
        }
    }
}

pub fn read(root: &Path) -> Image {
    let mut image = Image::new();
    read_directory(root, "", &mut image).unwrap_or_else(|cause| panic!("reading {}: {cause}", root.display()));
    image
}

fn read_directory(directory: &Path, prefix: &str, image: &mut Image) -> io::Result<()> {
    for child in fs::read_dir(directory)? {
        let child = child?;
        let name = child.file_name().to_string_lossy().into_owned();
        if name.starts_with(HIDDEN_BY_FUSE) || belongs_to_a_database(&name) {
            continue;
        }
        let kind = child.file_type()?;
        let entry = if kind.is_dir() {
            read_directory(&child.path(), &format!("{prefix}{name}/"), image)?;
            Entry::Directory
        } else if kind.is_symlink() {
            Entry::Link(fs::read_link(child.path())?.to_string_lossy().into_owned())
        } else if name.ends_with(database::ENDING) {
            read_database(directory, &name)?
        } else {
            Entry::File(fs::read(child.path())?)
        };
        image.insert(format!("{prefix}{name}"), entry);
    }
    Ok(())
}

fn belongs_to_a_database(name: &str) -> bool {
    match name.split_once(database::ENDING) {
        Some((_, suffix)) => JOURNALS.contains(&suffix) || suffix == SHARED_INDEX,
        None => false,
    }
}

/// Audits a copy together with its journals, so that a stale journal does the harm that it would do to a user.
fn read_database(directory: &Path, name: &str) -> io::Result<Entry> {
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join(name);
    fs::write(&copy, fs::read(directory.join(name))?)?;
    for suffix in JOURNALS {
        let journal = format!("{name}{suffix}");
        match fs::read(directory.join(&journal)) {
            Ok(bytes) => fs::write(scratch.path().join(&journal), bytes)?,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(database::audit(&copy).unwrap_or_else(|cause| Entry::DamagedDatabase(cause.to_string())))
}
