//! Fitting a long list of paths into a few lines, by letting one line stand for a directory.

use std::ops::Range;

use crate::base::path::RelPath;

/// A path, and those of the list that lie at or beneath it.
pub(super) struct Group {
    pub path: RelPath,
    pub members: Range<usize>,
}

/// Groups sorted paths. Directories are opened while there is room, those with the fewest paths first, so
/// that one stray file is named however busy a directory beside it is.
/// A directory that is in the list itself stays one group.
///
/// There are more groups than `room` only if there are that many top-level names.
pub(super) fn fold(paths: &[&RelPath], room: usize) -> Vec<Group> {
    let mut groups = split(paths, &Group { path: RelPath::root(), members: 0..paths.len() });
    loop {
        let openable = groups
            .iter()
            .enumerate()
            .filter(|(_, group)| group.members.len() > 1 && *paths[group.members.start] != group.path);
        let opened = openable.map(|(at, group)| (group.members.len(), at, split(paths, group)));
        let fitting = opened.filter(|(_, _, parts)| groups.len() - 1 + parts.len() <= room);
        let Some((_, at, parts)) = fitting.min_by_key(|(size, ..)| *size) else { return groups };
        groups.splice(at..=at, parts);
    }
}

/// One group for each name in the directory, and one for the root if that is in the list.
fn split(paths: &[&RelPath], group: &Group) -> Vec<Group> {
    let depth = group.path.depth();
    let mut parts = Vec::new();
    let mut start = group.members.start;
    while start < group.members.end {
        let rest = &paths[start..group.members.end];
        let (path, length) = match rest[0].names().nth(depth) {
            Some(name) => {
                let path = group.path.join(&name);
                let length = rest.partition_point(|other| other.starts_with(&path));
                (path, length)
            }
            None => (group.path.clone(), 1),
        };
        parts.push(Group { path, members: start..start + length });
        start += length;
    }
    parts
}
