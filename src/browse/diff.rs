//! What differs between two sides. How a file was cut, and a directory's time, are no difference.

use std::mem::discriminant;

use super::Side;
use super::same::same_bytes;
use crate::base::error::{ErrorKind, Result};
use crate::base::path::RelPath;
use crate::manifest::{Accepted, KeyChange, Merge};
use crate::snapshot::{Entry, Form, Next, Node, compare};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Added,
    Removed,
    Changed,
    /// The mode, the owner, extended attributes or hard links differ, and the content does not.
    Attributes,
    /// Only the time of something other than a directory differs.
    Touched,
    /// One side could not read it, so nothing is known.
    Unreadable,
    /// The snapshot has it, and the live root's rules now leave it out.
    LeftOut,
}

impl Kind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
            Self::Attributes => "attributes",
            Self::Touched => "touched",
            Self::Unreadable => "unreadable",
            Self::LeftOut => "excluded",
        }
    }
}

pub(crate) struct Difference<'a> {
    pub path: &'a RelPath,
    pub kind: Kind,
    pub old: Option<&'a Entry>,
    pub new: Option<&'a Entry>,
    /// For a settings file, the accepted keys that differ.
    pub keys: Option<Vec<KeyChange>>,
}

/// Visits each difference at or beneath `path`, in path order.
pub(crate) fn diff<'a>(
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    path: &RelPath,
    visit: &mut dyn FnMut(Difference<'_>) -> Result<()>,
) -> Result<()> {
    compare(new.trees, path, old.find(path)?.as_ref(), new.find(path)?.as_ref(), &mut |path, before, after| {
        if !old.scope.covers(path) || !new.scope.covers(path) {
            return Ok(if old.scope.reaches(path) && new.scope.reaches(path) { Next::Descend } else { Next::Skip });
        }
        let keys = changed_keys(path, (old, before), (new, after))?;
        let kind = match (before, after) {
            _ if before.into_iter().chain(after).any(Entry::is_gap) => Some(Kind::Unreadable),
            (_, None) if new.leaves_out(path) => Some(Kind::LeftOut),
            (_, None) => Some(Kind::Removed),
            (None, _) => Some(Kind::Added),
            (Some(before), Some(after)) => {
                let same = match (&keys, before.content().zip(after.content())) {
                    (Some(keys), Some(_)) => keys.is_empty() && rejected(before) == rejected(after),
                    (_, Some((one, other))) => {
                        same_bytes(path, (old, one), (new, other)).map_err(|error| error.within(path))?
                    }
                    _ => before.holds_the_same(after),
                };
                // A settings file's time also moves when a key that is not ours does.
                if same { outward(before, after, keys.is_none()) } else { Some(Kind::Changed) }
            }
        };
        if let Some(kind) = kind {
            visit(Difference { path, kind, old: before, new: after, keys })?;
        }
        Ok(if matches!(kind, Some(Kind::Unreadable | Kind::LeftOut)) { Next::Skip } else { Next::Descend })
    })
}

impl Difference<'_> {
    /// The accepted keys whose new values break their constraints, and so are not known.
    pub fn rejected(&self) -> &[String] {
        self.new.map_or(&[], rejected)
    }

    pub fn changes_type(&self) -> bool {
        self.old.zip(self.new).is_some_and(|(old, new)| discriminant(&old.node) != discriminant(&new.node))
    }
}

fn rejected(entry: &Entry) -> &[String] {
    if let Node::File(_, Form::Keys { rejected }) = &entry.node { rejected } else { &[] }
}

/// How two entries with the same content differ.
fn outward(old: &Entry, new: &Entry, with_time: bool) -> Option<Kind> {
    let (was, is) = (&old.meta, &new.meta);
    if (was.mode, was.uid, was.gid, &was.xattrs, old.link.is_some())
        != (is.mode, is.uid, is.gid, &is.xattrs, new.link.is_some())
    {
        return Some(Kind::Attributes);
    }
    (with_time && !new.is_dir() && was.mtime != is.mtime).then_some(Kind::Touched)
}

type File<'a> = (&'a Side<'a>, Option<&'a Entry>);

/// If either side holds only a file's accepted keys, no other part of it can be compared.
fn changed_keys(path: &RelPath, old: File<'_>, new: File<'_>) -> Result<Option<Vec<KeyChange>>> {
    let (theirs, ours) = (old.0.key_rules(path, old.1)?, new.0.key_rules(path, new.1)?);
    if theirs.or(ours).is_none() {
        return Ok(None);
    }
    let read = |(side, entry): File<'_>| {
        entry.filter(|entry| entry.content().is_some()).map_or(Ok(b"{}".to_vec()), |entry| side.read(path, entry))
    };
    let changes = read(old).and_then(|before| {
        let after = Accepted { json: read(new)?, rejected: Vec::new() };
        Ok(Merge::new(Some(&before), &after, theirs, ours, &path.to_path())?.changes())
    });
    match changes {
        // A side that holds the whole file may hold a malformed one, which is then compared as any file is.
        Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Limit) => Ok(None),
        changes => changes.map(Some),
    }
}
