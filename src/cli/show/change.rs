//! One path that differs, with its patch.

use snapkeep::report::{Change, ChangeKind, EntryInfo, EntryType};
use snapkeep::text::{escape, size};

use super::entry::name_of;
use super::words::key_value;

pub(crate) fn change_lines(change: &Change, with_values: bool) -> String {
    let name = change.new.as_ref().or(change.old.as_ref()).map(name_of).unwrap_or_default();
    let mut text = format!("{:<10} {name}", change.change);
    let details = details(change);
    if !details.is_empty() {
        text += &format!("  ({})", details.join(", "));
    }
    text.push('\n');
    if with_values && let Some(keys) = &change.keys {
        for key in keys {
            let old = key_value(key.old.as_deref(), "(unset)");
            let new =
                key_value(key.new.as_deref(), if key.is_rejected { "(not an accepted value)" } else { "(unset)" });
            text += &format!("  {}: {old} -> {new}\n", escape(&key.key));
        }
    }
    if let Some(hunks) = &change.patch {
        text += &format!("--- {}\n+++ {}\n{hunks}", patch_name('a', &change.old), patch_name('b', &change.new));
    }
    if let Some(reason) = &change.no_patch {
        text += &format!("  no patch: {reason}\n");
    }
    text
}

fn patch_name(side: char, entry: &Option<EntryInfo>) -> String {
    match entry {
        Some(entry) => format!("{side}/{}", entry.path),
        None => "/dev/null".to_owned(),
    }
}

/// In a few words each, how the two entries differ.
pub(crate) fn details(change: &Change) -> Vec<String> {
    if change.change == ChangeKind::Unreadable {
        let gap = change.new.iter().chain(&change.old).find(|entry| entry.entry_type == EntryType::Gap);
        return Vec::from_iter(gap.and_then(|gap| gap.note.clone()));
    }
    let (Some(old), Some(new)) = (&change.old, &change.new) else { return Vec::new() };
    if old.entry_type != new.entry_type {
        return vec![format!("{} -> {}", old.entry_type, new.entry_type)];
    }
    let mut details = Vec::new();
    match &change.keys {
        Some(keys) => details.extend(keys.iter().map(|key| escape(&key.key))),
        None if size(old.size) != size(new.size) => details.push(format!("{} -> {}", size(old.size), size(new.size))),
        None => {}
    }
    if let (Some(old), Some(new)) = (&old.target, &new.target)
        && old != new
    {
        details.push(format!("target {old} -> {new}"));
    }
    if old.mode != new.mode {
        details.push(format!("mode {:04o} -> {:04o}", old.mode, new.mode));
    }
    if (old.uid, old.gid) != (new.uid, new.gid) {
        details.push(format!("owner {}:{} -> {}:{}", old.uid, old.gid, new.uid, new.gid));
    }
    if change.xattrs_differ {
        details.push("extended attributes".to_owned());
    }
    if change.hard_links_differ {
        details.push("hard links".to_owned());
    }
    details
}
