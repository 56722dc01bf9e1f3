//! A restore that release 0.1 was killed in, in the middle of its swap, is rolled back to the whole old state.
//!
//! The half-swapped root is rebuilt from a listing. Its files then have other inodes and another owner, so those
//! numbers are replaced in the journal's bytes. Nothing here parses a record: all else is as release 0.1 wrote it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{fixture, is_recording, load, machine, save};
use crate::support::machine::NOBODY;
use crate::support::{Machine, image};

const ROOT: &str = "work";
/// How many digits of the hash of a root's path name the directory of its journal.
const NAME_DIGITS: usize = 32;

/// What the restore is on its way to.
const SNAPSHOT: &str = "
    mkdir -p work/added-dir; cd work
    for name in added added-dir/file replaced-1 replaced-2; do echo \"$name, as in the snapshot\" > $name; done
    for name in attributes-1 attributes-2 same; do echo $name > $name; done";
/// What makes the old state of that.
const EDITS: &str = "
    cd work; rm -r added added-dir; mkdir removed-dir
    for name in removed removed-dir/file replaced-1 replaced-2; do echo \"$name, live\" > $name; done
    chmod 600 attributes-*; chmod 750 removed-dir; touch -d 2026-01-10T12:00:00.5Z attributes-* removed-dir .";

#[test]
fn a_swap_that_was_killed_among_its_renames_is_rolled_back() {
    // The first rename of this name moves the old file aside, and the second would put the new one in its place.
    rolls_back("among-renames", "-P replaced-2 -e inject=renameat2:signal=KILL:when=2");
}

#[test]
fn a_swap_that_was_killed_among_its_changes_of_attributes_is_rolled_back() {
    // They come after all renames, and in reverse order, so `attributes-2` has had its turn.
    rolls_back("among-attributes", "-P \"$PWD/work/attributes-1\" -e inject=fchmod:signal=KILL");
}

/// Each path in a root, the root's own being empty.
type Listing = BTreeMap<PathBuf, Entry>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    /// `None` for a directory.
    text: Option<String>,
    /// In octal.
    mode: String,
    /// In nanoseconds since 1970.
    modified: u64,
    device: u64,
    inode: u64,
}

/// `kill` holds the options of strace that made the fixture.
fn rolls_back(case: &str, kill: &str) {
    let [old, killed, journal] = ["old.json", "killed.json", "journal"].map(|file| format!("swaps/{case}/{file}"));
    if is_recording() {
        let (old_root, killed_root, bytes) = kill_a_restore(kill);
        save(&old, &old_root);
        save(&killed, &killed_root);
        fs::write(fixture(&journal), bytes).unwrap();
    }
    let (old, killed): (Listing, Listing) = (load(&old), load(&killed));
    let machine = machine();
    rebuild(&machine, &killed);
    machine.ok("source add work work");
    let replacements = new_identities(&machine, &killed);
    machine.write(journal_path(&machine), patched(&fs::read(fixture(&journal)).unwrap(), &replacements));
    assert!(has_unfinished_restore(&machine));

    machine.ok("snapshot create work").tells("rolled back");

    assert_eq!(without_identities(&list(&machine.path(ROOT))), without_identities(&old));
    assert!(!has_unfinished_restore(&machine));
    machine.ok("snapshot restore work --to saved");
    assert_eq!(without_identities(&list(&machine.path("saved"))), without_identities(&old));
}

/// Returns the root before the restore and after the kill, and the journal.
fn kill_a_restore(kill: &str) -> (Listing, Listing, Vec<u8>) {
    let machine = machine();
    assert_eq!(machine.home.metadata().unwrap().uid(), NOBODY, "record as root, so that the owner is a known one");
    machine.sh(SNAPSHOT);
    machine.ok("snapshot create work");
    machine.sh(EDITS);
    let old = list(&machine.path(ROOT));
    let binary = &machine.binary;
    machine.sh(&format!("! strace -f -o /dev/null {kill} {binary:?} snapshot restore work --yes --threads 1"));
    let killed = list(&machine.path(ROOT));
    let is_distinctive = |entry: &Entry| entry.inode > u16::MAX.into();
    assert!(killed.values().all(is_distinctive), "a small inode number could be mistaken for another field");
    (old, killed, fs::read(journal_path(&machine)).unwrap())
}

fn has_unfinished_restore(machine: &Machine) -> bool {
    machine.run("status --json").json()["sources"][0]["unfinished_restore"].as_bool().unwrap()
}

fn journal_path(machine: &Machine) -> PathBuf {
    let hash = blake3::hash(machine.path(ROOT).as_os_str().as_bytes()).to_hex();
    machine.path(format!(".local/state/snapkeep/restores/{}/journal", &hash[..NAME_DIGITS]))
}

fn list(root: &Path) -> Listing {
    let mut listing = Listing::new();
    for path in image(root).into_keys() {
        let metadata = root.join(&path).symlink_metadata().unwrap();
        let modified = metadata.modified().unwrap().duration_since(SystemTime::UNIX_EPOCH).unwrap();
        let entry = Entry {
            text: if metadata.is_dir() { None } else { Some(fs::read_to_string(root.join(&path)).unwrap()) },
            mode: format!("{:o}", metadata.mode() & 0o7777),
            modified: modified.as_nanos().try_into().unwrap(),
            device: metadata.dev(),
            inode: metadata.ino(),
        };
        listing.insert(path, entry);
    }
    listing
}

fn without_identities(listing: &Listing) -> Vec<(&PathBuf, &Option<String>, &String, u64)> {
    listing.iter().map(|(path, entry)| (path, &entry.text, &entry.mode, entry.modified)).collect()
}

fn rebuild(machine: &Machine, listing: &Listing) {
    let root = machine.path(ROOT);
    for (path, entry) in listing {
        match &entry.text {
            Some(text) => machine.write(root.join(path), text),
            None => machine.mkdir(root.join(path)),
        }
    }
    for (path, entry) in listing {
        let modified = SystemTime::UNIX_EPOCH + Duration::from_nanos(entry.modified);
        fs::File::open(root.join(path)).unwrap().set_modified(modified).unwrap();
        machine.chmod(root.join(path), u32::from_str_radix(&entry.mode, 8).unwrap());
    }
}

/// Bytes in the recorded journal, and those that take their place.
type Replacement = (Vec<u8>, Vec<u8>);

fn new_identities(machine: &Machine, recorded: &Listing) -> Vec<Replacement> {
    let root = machine.path(ROOT).metadata().unwrap();
    let mut replacements = vec![(encoded((NOBODY, NOBODY)), encoded((root.uid(), root.gid())))];
    for (path, now) in list(&machine.path(ROOT)) {
        let then = &recorded[&path];
        replacements.push((encoded((then.device, then.inode)), encoded((now.device, now.inode))));
    }
    // The header has the root's inode without its device.
    replacements.push((encoded(recorded[Path::new("")].inode), encoded(root.ino())));
    replacements
}

fn encoded(numbers: impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(numbers, bincode::config::standard()).unwrap()
}

/// A journal is a row of records, each after its length in four bytes, and then the BLAKE3 hash of all that.
fn patched(journal: &[u8], replacements: &[Replacement]) -> Vec<u8> {
    let (mut rest, checksum) = journal.split_last_chunk().unwrap();
    assert_eq!(blake3::hash(rest).as_bytes(), checksum, "the fixture has been changed");
    let mut bytes = Vec::new();
    while let Some((length, records)) = rest.split_first_chunk() {
        let (record, later) = records.split_at(u32::from_le_bytes(*length) as usize);
        let record = replaced(record, replacements);
        bytes.extend(u32::try_from(record.len()).unwrap().to_le_bytes());
        bytes.extend(record);
        rest = later;
    }
    let checksum = blake3::hash(&bytes);
    bytes.extend(checksum.as_bytes());
    bytes
}

/// In one pass, since a new inode number may be another file's recorded one.
fn replaced(mut record: &[u8], replacements: &[Replacement]) -> Vec<u8> {
    let mut bytes = Vec::new();
    while !record.is_empty() {
        if let Some((old, new)) = replacements.iter().find(|(old, _)| record.starts_with(old)) {
            bytes.extend(new);
            record = &record[old.len()..];
        } else {
            bytes.push(record[0]);
            record = &record[1..];
        }
    }
    bytes
}
