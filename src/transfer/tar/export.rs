//! Writing a snapshot as a PAX archive, so that nobody needs snapkeep to get at their files.

use std::collections::HashMap;

use rustix::fs::{major, minor};
use serde::Serialize;
use tar::{EntryType, Header};

use super::{BLOCK, padding, pax};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::manifest::LeftOut;
use crate::os::Phase;
use crate::snapshot::{Entry, Form, Next, Node, Record, Trees, walk};

/// The room that a header has for a name, for an owner's name, for an id, and for a size or a time.
const NAME: usize = 100;
const OWNER: usize = 31;
const MAX_ID: u64 = 0o7777777;
const MAX_NUMBER: u64 = 0o77777777777;

#[derive(Default, Serialize)]
pub(crate) struct Exported {
    pub files: u64,
    pub bytes: u64,
    /// The outermost secret paths, whether they were written or omitted.
    pub secrets: Vec<RelPath>,
    /// The settings files that hold only their accepted keys.
    pub keys_only: Vec<RelPath>,
    pub gaps: Vec<LeftOut>,
}

/// Gives the whole archive to `write`, piece by piece.
pub(crate) fn export(
    trees: &Trees,
    record: &Record,
    omit_secrets: bool,
    write: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<Exported> {
    let (compiled, progress) = (record.rules()?.compile()?, &trees.system().progress);
    let mut exported = Exported { gaps: record.gaps_outside().collect(), ..Exported::default() };
    let mut first_names: HashMap<RelPath, (RelPath, Entry)> = HashMap::new();
    progress.begin(Phase::Exporting, record.bytes);
    walk(trees, &RelPath::root(), &record.root, &mut |path, entry| {
        if compiled.traits(path, entry.is_dir()).secret {
            let is_outermost = !exported.secrets.last().is_some_and(|outer| path.starts_with(outer));
            exported.secrets.extend(is_outermost.then(|| path.clone()));
            if omit_secrets {
                return Ok(Next::Skip);
            }
        }
        match &entry.node {
            Node::Gap(reason) => {
                exported.gaps.push(LeftOut::gap(path, reason));
                return Ok(Next::Skip);
            }
            Node::File(_, Form::Keys { .. }) => exported.keys_only.push(path.clone()),
            _ => {}
        }
        let first = entry.link.clone().filter(|_| !entry.is_dir()).and_then(|group| {
            let (first, same) = first_names.entry(group).or_insert_with(|| (path.clone(), entry.clone()));
            (first != path && same == entry).then(|| first.clone())
        });
        write(&headers(path, entry, first.as_ref(), record))?;
        if let (Some(content), None) = (entry.content(), first) {
            let mut piece = |bytes: &[u8]| write(bytes).map(|()| progress.advance(bytes.len() as u64));
            trees.stream(content, &mut piece).map_err(|error| error.within(path))?;
            write(&[0; BLOCK as usize][..padding(content.size()) as usize])?;
        }
        exported.files += u64::from(!entry.is_dir());
        exported.bytes = exported.bytes.saturating_add(entry.size());
        Ok(Next::Descend)
    })?;
    write(&[0; 2 * BLOCK as usize]).map(|()| exported)
}

/// The PAX header and the plain one of an entry. `first` is the earlier name of the same file, if it has one.
fn headers(path: &RelPath, entry: &Entry, first: Option<&RelPath>, record: &Record) -> Vec<u8> {
    let (meta, mut header, mut records) = (&entry.meta, Header::new_ustar(), Vec::new());
    let (kind, target, device): (_, &[u8], _) = match (first, &entry.node) {
        (Some(first), _) => (EntryType::Link, &first.bytes(), 0),
        (_, Node::Dir(_)) => (EntryType::Directory, b"", 0),
        (_, Node::Symlink(target)) => (EntryType::Symlink, target, 0),
        (_, Node::Fifo) => (EntryType::Fifo, b"", 0),
        (_, Node::CharDevice(device)) => (EntryType::Char, b"", *device),
        (_, Node::BlockDevice(device)) => (EntryType::Block, b"", *device),
        (_, Node::File(..) | Node::Gap(_)) => (EntryType::Regular, b"", 0),
    };
    let bytes = path.bytes();
    let name = [if path.is_root() { b"." } else { &bytes[..] }, if entry.is_dir() { b"/" } else { b"" }].concat();
    let [user, group] = [record.users.get(&meta.uid), record.groups.get(&meta.gid)]
        .map(|name| name.map_or(&b""[..], |name| name.as_bytes()));

    let fields = header.as_ustar_mut().expect("it was made as one");
    let texts: [(&str, &[u8], &mut [u8]); 4] = [
        ("path", &name, &mut fields.name[..NAME]),
        ("linkpath", target, &mut fields.linkname[..NAME]),
        ("uname", user, &mut fields.uname[..OWNER]),
        ("gname", group, &mut fields.gname[..OWNER]),
    ];
    // A record's text is taken for UTF-8 unless it is marked. The plain header's fields are just bytes.
    if texts.iter().any(|(_, text, field)| text.len() > field.len() && str::from_utf8(text).is_err()) {
        pax::push(&mut records, b"hdrcharset", b"BINARY");
    }
    for (key, text, field) in texts {
        let fitting = text.len().min(field.len());
        field[..fitting].copy_from_slice(&text[..fitting]);
        if text.len() > field.len() {
            pax::push(&mut records, key.as_bytes(), text);
        }
    }
    fields.set_device_major(major(device));
    fields.set_device_minor(minor(device));
    let mut within = |key: &str, number: u64, most: u64| {
        if number > most {
            pax::push(&mut records, key.as_bytes(), number.to_string().as_bytes());
        }
        if number > most { 0 } else { number }
    };
    header.set_uid(within("uid", meta.uid.into(), MAX_ID));
    header.set_gid(within("gid", meta.gid.into(), MAX_ID));
    header.set_size(within("size", if first.is_some() { 0 } else { entry.size() }, MAX_NUMBER));
    header.set_mtime(meta.mtime.seconds.clamp(0, MAX_NUMBER as i64) as u64);
    header.set_mode((meta.mode & 0o7777).into());
    header.set_entry_type(kind);
    header.set_cksum();
    pax::push(&mut records, b"mtime", pax::time_text(meta.mtime).as_bytes());
    meta.xattrs.iter().for_each(|xattr| pax::push(&mut records, &pax::xattr_key(&xattr.name), &xattr.value));

    let mut extension = Header::new_ustar();
    extension.set_path("PaxHeader").expect("the name is short");
    extension.set_mode(0o600);
    extension.set_size(records.len() as u64);
    extension.set_entry_type(EntryType::XHeader);
    extension.set_cksum();
    records.resize(records.len().next_multiple_of(BLOCK as usize), 0);
    [extension.as_bytes(), &records[..], header.as_bytes()].concat()
}
