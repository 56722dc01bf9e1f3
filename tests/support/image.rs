//! All that can be seen of a directory, so that two can be compared, and content to fill one with.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Each path, the root's being empty, with one line that describes it.
pub type Image = BTreeMap<PathBuf, String>;

/// Types, bytes, modes, owners, times, extended attributes and which names are one file.
pub fn image(root: impl AsRef<Path>) -> Image {
    let (mut image, mut first_names) = (Image::new(), BTreeMap::new());
    let mut pending = vec![PathBuf::new()];
    while let Some(path) = pending.pop() {
        let full = root.as_ref().join(&path);
        let metadata = fs::symlink_metadata(&full).unwrap_or_else(|cause| panic!("{}: {cause}", full.display()));
        let content = if metadata.is_dir() {
            let mut names: Vec<_> =
                fs::read_dir(&full).unwrap().map(|entry| path.join(entry.unwrap().file_name())).collect();
            names.sort_by(|a, b| b.cmp(a));
            pending.extend(names);
            String::new()
        } else if metadata.is_file() {
            format!("{} bytes {:.16}", metadata.len(), blake3::hash(&fs::read(&full).unwrap()).to_hex())
        } else {
            fs::read_link(&full)
                .map_or_else(|_| format!("device {}", metadata.rdev()), |target| format!("-> {target:?}"))
        };
        let first = first_names.entry(metadata.ino()).or_insert_with(|| path.clone());
        let link = if *first == path { String::new() } else { format!(" = {first:?}") };
        let (mode, uid, gid, seconds, nanos) =
            (metadata.mode(), metadata.uid(), metadata.gid(), metadata.mtime(), metadata.mtime_nsec());
        image.insert(path, format!("{mode:o} {uid}:{gid} {seconds}.{nanos:09} {content}{link} {:?}", xattrs(&full)));
    }
    image
}

fn xattrs(path: &Path) -> BTreeMap<String, String> {
    let mut names = [0; 4096];
    let length = rustix::fs::llistxattr(path, &mut names).unwrap_or(0);
    let read = |name: &[u8]| {
        let mut value = [0; 4096];
        let length = rustix::fs::lgetxattr(path, name, &mut value).unwrap();
        (name.escape_ascii().to_string(), value[..length].escape_ascii().to_string())
    };
    names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(read).collect()
}

/// Bytes that do not compress. One seed always gives the same ones.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

/// Text that compresses about as well as a transcript does.
pub fn prose(seed: u64, length: usize) -> Vec<u8> {
    const WORDS: [&str; 16] = [
        "the ", "agent ", "wrote ", "a ", "note ", "about ", "its ", "memory", ".\n", "tool ", "call ", "and ",
        "read ", "back ", "every ", "file ",
    ];
    let mut text = Vec::with_capacity(length + 8);
    for pick in noise(seed, length / 2 + 1) {
        if text.len() < length {
            text.extend_from_slice(WORDS[usize::from(pick) % WORDS.len()].as_bytes());
        }
    }
    text.truncate(length);
    text
}
