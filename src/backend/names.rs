//! The names of a store's files, which have `/` between folders. The store's own directory is the folder "".

/// The folder that holds `name`, and the last part of `name`.
pub(super) fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

pub(super) fn parent(name: &str) -> &str {
    split(name).0
}

/// Whether a name beneath `folder` can sort at or after `from`. If not, a listing need not enter it.
pub(super) fn may_hold_names_from(folder: &str, from: &str) -> bool {
    // Every name beneath a folder sorts before the folder's name followed by `0`, the byte after `/`.
    format!("{folder}0").as_str() > from
}
