//! One member of an archive, and how its headers are understood. A PAX record overrides the plain header's field.

use std::ops::Range;

use tar::Header;

use super::fields::{self, PERMISSION_BITS, type_flag};
use super::pax::{self, Records};
use super::sparse::Layout;
use crate::base::error::{Error, ErrorKind};
use crate::base::text::escape;
use crate::format::snapshot::{Meta, Node};
use crate::format::{Time, Xattr, device_number};

/// How many characters of a member's name a message shows. An archive may hold a name of megabytes.
const MAX_SHOWN_NAME: usize = 200;

pub(super) struct TarMember {
    /// As the archive spells it.
    pub name: Vec<u8>,
    pub meta: Meta,
    /// The names of its owner and its group, which may be empty.
    pub user: String,
    pub group: String,
    pub kind: MemberKind,
}

pub(super) enum MemberKind {
    /// Its stretches of data can be read from the archive.
    File(Layout),
    Dir,
    /// Another name for the earlier member with this name.
    HardLink(Vec<u8>),
    /// A symbolic link, a device or a FIFO.
    Special(Node),
}

/// A member's name as a message shows it.
pub(super) fn quoted(name: &[u8]) -> String {
    format!("\"{:.MAX_SHOWN_NAME$}\"", escape(name))
}

/// The error for a member that cannot be imported.
pub(super) fn refusal(name: &[u8], problem: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("{} in the archive {problem}", quoted(name)))
}

/// A member's plain header, with what the extended and global headers before it say.
///
/// The methods that return an `Option` give `None` for a malformed field, unless they say otherwise.
pub(super) struct MemberHeaders {
    pub plain: Header,
    pub records: Records,
}

impl MemberHeaders {
    fn type_flag(&self) -> u8 {
        self.plain.entry_type().as_byte()
    }

    fn record(&self, key: &str) -> Option<&[u8]> {
        pax::get(&self.records, key)
    }

    fn has_key_starting_with(&self, start: &str) -> bool {
        self.records.keys().any(|key| key.starts_with(start.as_bytes()))
    }

    fn number(&self, field: Range<usize>, key: &str) -> Option<u64> {
        match self.record(key) {
            Some(text) => pax::number(text),
            None => fields::read(&self.plain, field),
        }
    }

    pub fn name(&self) -> Vec<u8> {
        // A sparse member's `path` is a made-up name, for archivers that do not understand its map.
        match self.record("GNU.sparse.name").or(self.record("path")) {
            Some(name) => name.to_vec(),
            None => self.plain.path_bytes().into_owned(),
        }
    }

    /// Why the member cannot be imported exactly, or `None` if it can.
    pub fn unsupported(&self) -> Option<&'static str> {
        if self.has_acl_only_as_text() {
            return Some("has an ACL only as text; unpack the archive and import the directory");
        }
        match self.type_flag() {
            type_flag::REGULAR..=type_flag::CONTIGUOUS | type_flag::GNU_SPARSE => None,
            _ => Some("is of a kind that cannot be imported, such as part of an incremental or multi-volume archive"),
        }
    }

    /// A snapshot keeps an ACL as its extended attribute, so one that is given only as text would be lost.
    fn has_acl_only_as_text(&self) -> bool {
        // GNU tar also writes a plain mode as an ACL. One that says more than the mode always has a mask.
        let has_mask = |acl: &[u8]| acl.windows(b"mask:".len()).any(|word| word == b"mask:");
        let has_access_acl =
            self.record("SCHILY.acl.access").is_some_and(has_mask) || self.has_key_starting_with("SCHILY.acl.ace");
        let has_default_acl = self.record("SCHILY.acl.default").is_some();
        (has_access_acl && !self.has_key_starting_with("SCHILY.xattr.system.posix_acl_access"))
            || (has_default_acl && !self.has_key_starting_with("SCHILY.xattr.system.posix_acl_default"))
    }

    /// How many bytes follow the headers.
    pub fn stored_size(&self) -> Option<u64> {
        self.number(fields::SIZE, "size")
    }

    /// Old archivers write a directory as a regular file whose name ends with `/`.
    pub fn is_regular_file(&self, name: &[u8]) -> bool {
        matches!(self.type_flag(), type_flag::REGULAR | type_flag::CONTIGUOUS | type_flag::GNU_SPARSE)
            && !name.ends_with(b"/")
    }

    /// The kind of a member that is no regular file.
    pub fn kind_without_data(&self, stored_size: u64) -> Option<MemberKind> {
        let kind = match self.type_flag() {
            type_flag::DIRECTORY => MemberKind::Dir,
            // Archivers disagree on whether data follows any other kind that has a size.
            _ if stored_size > 0 => return None,
            type_flag::HARD_LINK => MemberKind::HardLink(self.link_target()?),
            type_flag::SYMLINK => {
                MemberKind::Special(Node::Symlink(self.link_target().filter(|target| !target.contains(&0))?))
            }
            type_flag::CHAR_DEVICE => MemberKind::Special(Node::CharDevice(self.device()?)),
            type_flag::BLOCK_DEVICE => MemberKind::Special(Node::BlockDevice(self.device()?)),
            type_flag::FIFO => MemberKind::Special(Node::Fifo),
            // What is left is a regular file whose name ends with `/`.
            _ => MemberKind::Dir,
        };
        Some(kind)
    }

    fn link_target(&self) -> Option<Vec<u8>> {
        match self.record("linkpath") {
            Some(target) => Some(target.to_vec()),
            None => Some(self.plain.link_name_bytes()?.into_owned()),
        }
    }

    fn device(&self) -> Option<u64> {
        let major = fields::read(&self.plain, fields::DEVICE_MAJOR)?;
        let minor = fields::read(&self.plain, fields::DEVICE_MINOR)?;
        Some(device_number(major, minor))
    }

    pub fn meta(&self) -> Option<Meta> {
        let mtime = match self.record("mtime") {
            Some(text) => pax::time(text)?,
            None => Time { seconds: fields::read(&self.plain, fields::MTIME)?, nanos: 0 },
        };
        Some(Meta {
            mode: (fields::read::<u32>(&self.plain, fields::MODE)? & PERMISSION_BITS) as u16,
            uid: self.number(fields::UID, "uid")?.try_into().ok()?,
            gid: self.number(fields::GID, "gid")?.try_into().ok()?,
            mtime,
            xattrs: self.xattrs(),
        })
    }

    fn xattrs(&self) -> Vec<Xattr> {
        let mut xattrs = Vec::new();
        for (key, value) in &self.records {
            if let Some(name) = pax::xattr_name(key, &self.records) {
                xattrs.push(Xattr { name, value: value.clone() });
            }
        }
        // Two keys can spell one name, with and without escapes.
        xattrs.sort();
        xattrs.dedup_by(|later, earlier| later.name == earlier.name);
        xattrs
    }

    pub fn user(&self) -> String {
        String::from_utf8_lossy(self.record("uname").or(self.plain.username_bytes()).unwrap_or_default()).into_owned()
    }

    pub fn group(&self) -> String {
        String::from_utf8_lossy(self.record("gname").or(self.plain.groupname_bytes()).unwrap_or_default()).into_owned()
    }
}
