//! The target for importing a tar archive. Whatever an import accepts has to verify afterwards.

use std::io;
use std::ops::Range;

use tar::{Builder, EntryType, Header};

use super::support::{empty_store, source};
use crate::base::error::Result;
use crate::capture::SecretsGate;
use crate::capture::{Draft, SnapshotWriter};
use crate::format::Time;
use crate::format::snapshot::Origin;
use crate::maintain::{Depth, verify};
use crate::manifest::Rules;
use crate::snapshot::Trees;
use crate::transfer::{Import, Imported};

/// The size of a header, and where its checksum and its magic lie.
const BLOCK: usize = 512;
const CHECKSUM: Range<usize> = 148..156;
const MAGIC_START: usize = 257;

/// A name this long does not fit in a header, so it gets a member of its own.
const LONG_NAME: usize = 120;

pub(super) fn sample() -> Vec<u8> {
    build_sample().expect("it is written to memory")
}

fn build_sample() -> io::Result<Vec<u8>> {
    let mut archive = Builder::new(Vec::new());
    archive.append_pax_extensions([("mtime", &b"1.5"[..]), ("SCHILY.xattr.user.a", b"b"), ("uname", b"me")])?;
    append(&mut archive, EntryType::Regular, "a/b", "text")?;
    append(&mut archive, EntryType::Link, &"c".repeat(LONG_NAME), "")?;
    append(&mut archive, EntryType::Directory, "a", "")?;
    archive.into_inner()
}

fn append(archive: &mut Builder<Vec<u8>>, entry_type: EntryType, path: &str, content: &str) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_entry_type(entry_type);
    header.set_link_name("a/b")?;
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    archive.append_data(&mut header, path, content.as_bytes())
}

/// Gives every block that looks like a header the right checksum.
fn with_checksums(input: &[u8]) -> Vec<u8> {
    let mut archive = input.to_vec();
    for block in archive.as_chunks_mut::<BLOCK>().0 {
        if block[MAGIC_START..].starts_with(b"ustar") {
            // The field counts as spaces in its own sum.
            block[CHECKSUM].fill(b' ');
            let sum: u32 = block.iter().map(|byte| u32::from(*byte)).sum();
            block[CHECKSUM].copy_from_slice(format!("{sum:06o}\0 ").as_bytes());
        }
    }
    archive
}

pub(super) fn tar_import(input: &[u8]) -> Result<()> {
    let store = empty_store()?;
    let rules = &Rules::default();
    let created = Time::default();
    let trees = Trees::open(&store)?;
    let writer = SnapshotWriter::new(&trees)?;
    let import = Import {
        writer: &writer,
        rules: &rules.compile()?,
        gate: &SecretsGate::refusing_known_secrets(&store),
        previous: None,
        strip: 0,
        time: created,
        allow_partial: true,
    };
    let Imported { root, totals, .. } = import.run(&with_checksums(input)[..])?;
    let draft = Draft {
        extras: Default::default(),
        source: source(),
        name: None,
        created,
        origin: Origin::Import,
        root,
        totals,
        outside: Vec::new(),
        rules,
    };
    writer.commit(draft, &mut || Ok(()))?;
    assert!(verify(&store, None, Depth::Everything).expect("an import can be read").is_sound());
    Ok(())
}
