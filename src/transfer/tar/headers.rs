//! The headers that export writes: for each entry a PAX header, and then a plain ustar one.
//!
//! What does not fit a field of the plain header goes in a PAX record, so nothing is ever cut short.

use tar::{EntryType, Header};

use super::block::BLOCK;
use super::fields::PERMISSION_BITS;
use super::pax;
use crate::base::path::RelPath;
use crate::format::major_and_minor;
use crate::format::snapshot::{Entry, Meta, Node, Record};

/// The room in the plain header for a path, and for an owner's name without the NUL that must end it.
const MAX_PATH_LENGTH: usize = 100;
const MAX_OWNER_LENGTH: usize = 31;

/// The largest numbers that the plain header has octal digits for: an id, and a size or a time.
const MAX_ID: u64 = 0o7777777;
const MAX_NUMBER: u64 = 0o77777777777;

/// The texts that describe an entry.
struct Texts<'a> {
    path: &'a [u8],
    link_target: &'a [u8],
    user: &'a [u8],
    group: &'a [u8],
}

/// Both headers of an entry. With `hard_link_to` it is written as another name of that earlier entry.
pub(super) fn headers(path: &RelPath, entry: &Entry, hard_link_to: Option<&RelPath>, record: &Record) -> Vec<u8> {
    let meta = &entry.meta;
    let mut header = Header::new_ustar();
    let mut records = Vec::new();

    let link_target: &[u8] = match (hard_link_to, &entry.node) {
        (Some(first_name), _) => &first_name.bytes(),
        (None, Node::Symlink(target)) => target,
        (None, _) => b"",
    };
    let texts = Texts {
        path: &member_name(path, entry),
        link_target,
        user: record.users.get(&meta.uid).map(String::as_bytes).unwrap_or_default(),
        group: record.groups.get(&meta.gid).map(String::as_bytes).unwrap_or_default(),
    };
    set_texts(&mut header, &mut records, &texts);

    if hard_link_to.is_some() {
        header.set_entry_type(EntryType::Link);
        set_device(&mut header, 0);
        set_numbers(&mut header, &mut records, meta, 0);
    } else {
        header.set_entry_type(entry_type(&entry.node));
        set_device(&mut header, device(&entry.node));
        set_numbers(&mut header, &mut records, meta, entry.size());
    }
    header.set_cksum();
    for xattr in &meta.xattrs {
        pax::push(&mut records, &pax::xattr_key(&xattr.name), &xattr.value);
    }

    let pax_header = pax_header(records.len() as u64);
    records.resize(records.len().next_multiple_of(BLOCK as usize), 0);
    [pax_header.as_bytes(), &records[..], header.as_bytes()].concat()
}

fn member_name(path: &RelPath, entry: &Entry) -> Vec<u8> {
    let mut name = if path.is_root() { b".".to_vec() } else { path.bytes().into_owned() };
    if entry.is_dir() {
        name.push(b'/');
    }
    name
}

fn entry_type(node: &Node) -> EntryType {
    match node {
        Node::Dir(_) => EntryType::Directory,
        Node::Symlink(_) => EntryType::Symlink,
        Node::Fifo => EntryType::Fifo,
        Node::CharDevice(_) => EntryType::Char,
        Node::BlockDevice(_) => EntryType::Block,
        Node::File(..) | Node::Gap(_) => EntryType::Regular,
    }
}

fn device(node: &Node) -> u64 {
    match node {
        Node::CharDevice(device) | Node::BlockDevice(device) => *device,
        _ => 0,
    }
}

fn set_device(header: &mut Header, device: u64) {
    let fields = header.as_ustar_mut().expect("it was made as one");
    let (major, minor) = major_and_minor(device);
    fields.set_device_major(major);
    fields.set_device_minor(minor);
}

/// A text field of the plain header, with what belongs in it and the key of the record that can stand in for it.
struct TextField<'a> {
    key: &'static [u8],
    text: &'a [u8],
    room: &'a mut [u8],
}

impl TextField<'_> {
    fn overflows(&self) -> bool {
        self.text.len() > self.room.len()
    }
}

fn set_texts(header: &mut Header, records: &mut Vec<u8>, texts: &Texts<'_>) {
    let ustar = header.as_ustar_mut().expect("it was made as one");
    let fields = [
        TextField { key: b"path", text: texts.path, room: &mut ustar.name[..MAX_PATH_LENGTH] },
        TextField { key: b"linkpath", text: texts.link_target, room: &mut ustar.linkname[..MAX_PATH_LENGTH] },
        TextField { key: b"uname", text: texts.user, room: &mut ustar.uname[..MAX_OWNER_LENGTH] },
        TextField { key: b"gname", text: texts.group, room: &mut ustar.gname[..MAX_OWNER_LENGTH] },
    ];
    // A record's text is taken for UTF-8 unless it is marked. The plain header's fields are just bytes.
    if fields.iter().any(|field| field.overflows() && str::from_utf8(field.text).is_err()) {
        pax::push(records, b"hdrcharset", b"BINARY");
    }
    for field in fields {
        let fitting = field.text.len().min(field.room.len());
        field.room[..fitting].copy_from_slice(&field.text[..fitting]);
        if field.overflows() {
            pax::push(records, field.key, field.text);
        }
    }
}

fn set_numbers(header: &mut Header, records: &mut Vec<u8>, meta: &Meta, size: u64) {
    header.set_uid(fit_or_record(records, b"uid", meta.uid.into(), MAX_ID));
    header.set_gid(fit_or_record(records, b"gid", meta.gid.into(), MAX_ID));
    header.set_size(fit_or_record(records, b"size", size, MAX_NUMBER));
    header.set_mode(u32::from(meta.mode) & PERMISSION_BITS);
    // The plain header has no room for fractions of a second, so the time always gets a record too.
    header.set_mtime(meta.mtime.seconds.clamp(0, MAX_NUMBER as i64) as u64);
    pax::push(records, b"mtime", pax::time_text(meta.mtime).as_bytes());
}

/// What to put in the plain header: `number` if it fits, and otherwise 0, after adding a record for it.
fn fit_or_record(records: &mut Vec<u8>, key: &[u8], number: u64, most: u64) -> u64 {
    if number <= most {
        return number;
    }
    pax::push(records, key, number.to_string().as_bytes());
    0
}

/// The header that announces `size` bytes of records.
fn pax_header(size: u64) -> Header {
    let mut header = Header::new_ustar();
    header.set_path("PaxHeader").expect("the name is short");
    header.set_mode(0o600);
    header.set_size(size);
    header.set_entry_type(EntryType::XHeader);
    header.set_cksum();
    header
}
