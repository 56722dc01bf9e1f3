//! The names in a directory, as a listing gives them.

use std::ffi::CStr;
use std::io;

use rustix::fs::FileType;

use crate::base::path::Name;

/// A name in a directory, with what the listing says of it without touching the file.
#[derive(Hash)]
pub(crate) struct DirEntry {
    pub name: Name,
    pub inode: u64,
    /// Some filesystems do not say.
    pub is_dir: Option<bool>,
}

impl DirEntry {
    /// `None` for `.` and `..`.
    pub(super) fn new(name: &CStr, inode: u64, file_type: FileType) -> io::Result<Option<Self>> {
        let name = match name.to_bytes() {
            b"." | b".." => return Ok(None),
            name => Name::new(name).map_err(io::Error::other)?,
        };
        let is_dir = match file_type {
            FileType::Unknown => None,
            file_type => Some(file_type == FileType::Directory),
        };
        Ok(Some(Self { name, inode, is_dir }))
    }
}

/// A name that is removed and made again while its directory is being listed can come twice.
pub(super) fn sorted_without_repeats(mut listing: Vec<DirEntry>) -> Vec<DirEntry> {
    listing.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    listing.dedup_by(|a, b| a.name == b.name);
    listing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_listed_twice_counts_once() {
        let listed = |name: &str, inode| DirEntry { name: Name::new(name.as_bytes()).unwrap(), inode, is_dir: None };
        let listing = sorted_without_repeats(vec![listed("remade", 1), listed("other", 2), listed("remade", 3)]);
        assert_eq!(listing.iter().map(|one| one.name.to_string()).collect::<Vec<_>>(), ["other", "remade"]);
    }
}
