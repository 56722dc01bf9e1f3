//! Fitting a long list of paths into a few lines, by letting one line stand for a directory.

use std::ops::Range;

use snapkeep::RelPath;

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
    let mut groups = split(paths, &Group { path: RelPath::default(), members: 0..paths.len() });
    while let Some((at, parts)) = next_to_open(paths, &groups, room) {
        groups.splice(at..=at, parts);
    }
    groups
}

/// The position and the parts of the smallest directory whose parts still fit.
fn next_to_open(paths: &[&RelPath], groups: &[Group], room: usize) -> Option<(usize, Vec<Group>)> {
    let mut smallest: Option<(usize, Vec<Group>)> = None;
    for (at, group) in groups.iter().enumerate() {
        let can_open = group.members.len() > 1 && *paths[group.members.start] != group.path;
        let is_smaller = smallest.as_ref().is_none_or(|(other, _)| group.members.len() < groups[*other].members.len());
        if can_open && is_smaller {
            let parts = split(paths, group);
            if groups.len() - 1 + parts.len() <= room {
                smallest = Some((at, parts));
            }
        }
    }
    smallest
}

/// One group for each name in the directory, and one for the root if that is in the list.
fn split(paths: &[&RelPath], group: &Group) -> Vec<Group> {
    let depth = group.path.depth();
    let mut parts = Vec::new();
    let mut start = group.members.start;
    while start < group.members.end {
        let rest = &paths[start..group.members.end];
        let (path, length) = match rest[0].prefix(depth + 1) {
            Some(path) => {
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
