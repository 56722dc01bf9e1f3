//! What differs between two sides. How a file was cut into chunks is no difference, and neither is a directory's time.

use super::same::same_bytes;
use super::side::{NO_SETTINGS, Side};
use crate::base::error::{ErrorKind, Result};
use crate::base::path::RelPath;
use crate::format::snapshot::{Entry, Form, Node};
use crate::manifest::{Accepted, KeyChange, KeyRules, Merge};
use crate::snapshot::{Next, compare};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DifferenceKind {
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

pub(crate) struct Difference<'a> {
    pub path: &'a RelPath,
    pub kind: DifferenceKind,
    pub old: Option<&'a Entry>,
    pub new: Option<&'a Entry>,
    /// For a settings file, the accepted keys that differ.
    pub keys: Option<Vec<KeyChange>>,
}

impl Difference<'_> {
    /// The accepted keys whose new values break their constraints, and so are not known.
    pub fn rejected(&self) -> &[String] {
        self.new.map_or(&[], rejected_keys)
    }
}

/// Visits each difference at or beneath `path`, in path order.
pub(crate) fn diff<'a>(
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    path: &RelPath,
    visit: &mut dyn FnMut(Difference<'_>) -> Result<()>,
) -> Result<()> {
    let old_entry = old.find(path)?;
    let new_entry = new.find(path)?;
    compare(new.trees, path, old_entry.as_ref(), new_entry.as_ref(), &mut |path, before, after| {
        // Outside its scope a safety snapshot says nothing, so a path that it lacks there is no difference.
        if !old.scope.covers(path) || !new.scope.covers(path) {
            let leads_into_both = old.scope.reaches(path) && new.scope.reaches(path);
            return Ok(if leads_into_both { Next::Descend } else { Next::Skip });
        }
        let pair = EntryPair { path, old, new, before, after };
        let keys = pair.changed_keys()?;
        let Some(kind) = pair.kind(keys.as_deref())? else { return Ok(Next::Descend) };
        visit(Difference { path, kind, old: before, new: after, keys })?;
        // One side knows nothing of what lies beneath such a path.
        Ok(if matches!(kind, DifferenceKind::Unreadable | DifferenceKind::LeftOut) {
            Next::Skip
        } else {
            Next::Descend
        })
    })
}

/// A path whose entries are not equal. That alone does not make it a difference.
struct EntryPair<'a> {
    path: &'a RelPath,
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    before: Option<&'a Entry>,
    after: Option<&'a Entry>,
}

impl EntryPair<'_> {
    /// How the two differ, if they do. `keys` is what [`Self::changed_keys`] gave.
    fn kind(&self, keys: Option<&[KeyChange]>) -> Result<Option<DifferenceKind>> {
        if self.before.is_some_and(Entry::is_gap) || self.after.is_some_and(Entry::is_gap) {
            return Ok(Some(DifferenceKind::Unreadable));
        }
        let (before, after) = match (self.before, self.after) {
            (_, None) if self.new.leaves_out(self.path) => return Ok(Some(DifferenceKind::LeftOut)),
            (_, None) => return Ok(Some(DifferenceKind::Removed)),
            (None, _) => return Ok(Some(DifferenceKind::Added)),
            (Some(before), Some(after)) => (before, after),
        };
        if !self.hold_the_same(before, after, keys)? {
            return Ok(Some(DifferenceKind::Changed));
        }
        if !have_the_same_attributes(before, after) {
            return Ok(Some(DifferenceKind::Attributes));
        }
        // A settings file's time also moves when a key changes that is not accepted, so it says nothing.
        let time_counts = keys.is_none() && !after.is_dir();
        Ok(if time_counts && before.meta.mtime != after.meta.mtime { Some(DifferenceKind::Touched) } else { None })
    }

    fn hold_the_same(&self, before: &Entry, after: &Entry, keys: Option<&[KeyChange]>) -> Result<bool> {
        let (Some(old_content), Some(new_content)) = (before.content(), after.content()) else {
            return Ok(before.holds_the_same(after));
        };
        if let Some(keys) = keys {
            return Ok(keys.is_empty() && rejected_keys(before) == rejected_keys(after));
        }
        same_bytes(self.path, (self.old, old_content), (self.new, new_content)).map_err(|error| error.within(self.path))
    }

    /// The accepted keys that differ, or `None` if this is no settings file. If either side holds only a file's
    /// accepted keys, no other part of it can be compared.
    fn changed_keys(&self) -> Result<Option<Vec<KeyChange>>> {
        let old_rules = self.old.key_rules(self.path, self.before)?;
        let new_rules = self.new.key_rules(self.path, self.after)?;
        if old_rules.is_none() && new_rules.is_none() {
            return Ok(None);
        }
        match self.compare_keys(old_rules, new_rules) {
            Ok(changes) => Ok(Some(changes)),
            // A side that holds the whole file may hold a malformed one, which is then compared as any file is.
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Limit) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The keys that differ are those that a restore of the new file over the old one would change.
    fn compare_keys(&self, old_rules: Option<&KeyRules>, new_rules: Option<&KeyRules>) -> Result<Vec<KeyChange>> {
        let before = read_settings(self.old, self.path, self.before)?;
        let after = Accepted { text: read_settings(self.new, self.path, self.after)?, rejected: Vec::new() };
        Ok(Merge::new(Some(&before), &after, old_rules, new_rules, &self.path.to_path())?.changes())
    }
}

fn read_settings(side: &Side<'_>, path: &RelPath, entry: Option<&Entry>) -> Result<Vec<u8>> {
    match entry {
        Some(entry) if entry.content().is_some() => side.read(path, entry),
        _ => Ok(NO_SETTINGS.to_vec()),
    }
}

fn rejected_keys(entry: &Entry) -> &[String] {
    if let Node::File(_, Form::Keys { rejected }) = &entry.node { rejected } else { &[] }
}

fn have_the_same_attributes(old: &Entry, new: &Entry) -> bool {
    old.has_mode(new.meta.mode)
        && old.meta.uid == new.meta.uid
        && old.meta.gid == new.meta.gid
        && old.meta.xattrs == new.meta.xattrs
        && old.link.is_some() == new.link.is_some()
}
