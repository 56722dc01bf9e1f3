//! One entry of a snapshot, as `ls` and `diff` show it.

use snapkeep::RelPath;
use snapkeep::report::{EntryInfo, EntryType};

/// A path, with a slash after it if it is a directory's.
pub(crate) fn with_slash(path: &RelPath, is_dir: bool) -> String {
    if is_dir { format!("{path}/") } else { path.to_string() }
}

pub(crate) fn name_of(entry: &EntryInfo) -> String {
    with_slash(&entry.path, entry.entry_type == EntryType::Directory)
}

/// The type and the permissions, as `ls -l` has them: `drwxr-xr-x`.
pub(crate) fn mode_of(entry: &EntryInfo) -> String {
    const SET_UID: u16 = 0o4000;
    const SET_GID: u16 = 0o2000;
    const STICKY: u16 = 0o1000;
    let mut text = String::from(match entry.entry_type {
        EntryType::File => '-',
        EntryType::Directory => 'd',
        EntryType::Symlink => 'l',
        EntryType::Fifo => 'p',
        EntryType::CharDevice => 'c',
        EntryType::BlockDevice => 'b',
        _ => '?',
    });
    // The owner, the group and the others each have three bits, and one special bit that shows in place of the `x`.
    for (shift, special_bit, letter) in [(6, SET_UID, 's'), (3, SET_GID, 's'), (0, STICKY, 't')] {
        let bits = entry.mode >> shift;
        text.push(if bits & 0o4 != 0 { 'r' } else { '-' });
        text.push(if bits & 0o2 != 0 { 'w' } else { '-' });
        text.push(match (entry.mode & special_bit != 0, bits & 0o1 != 0) {
            (true, true) => letter,
            (true, false) => letter.to_ascii_uppercase(),
            (false, true) => 'x',
            (false, false) => '-',
        });
    }
    text
}
