//! The plan of a restore in place. Removals come first, since they are what a user can least afford to miss.

use serde_json::json;

use super::fold::fold;
use super::keys::{WithKeys, shown_value};
use crate::base::path::RelPath;
use crate::base::text::{count, escape};
use crate::manifest::KeyChange;
use crate::restore::{Action, Item, Plan};
use crate::snapshot::Entry;

/// How many lines the removals are folded to, if they can be, and how many each other kind of change may take.
const REMOVAL_LINES: usize = 40;
const OTHER_LINES: usize = 10;

/// A plan with no more paths than this is never folded.
const SHORT: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    EveryPath,
    /// A directory with many changes takes one line.
    Folded,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Remove,
    Change,
    Add,
}

impl Kind {
    fn word(self) -> &'static str {
        match self {
            Self::Remove => "remove",
            Self::Change => "change",
            Self::Add => "add",
        }
    }
}

/// An item that is worth showing.
struct Change<'a> {
    item: &'a Item,
    kind: Kind,
    word: &'static str,
    keys: &'a [KeyChange],
}

impl<'a> Change<'a> {
    fn of(item: &'a Item) -> Option<Self> {
        let (kind, word, keys): (_, _, &[KeyChange]) = match &item.action {
            Action::Add => (Kind::Add, "add", &[]),
            Action::Replace => (Kind::Change, "change", &[]),
            Action::Remove => (Kind::Remove, "remove", &[]),
            Action::SetAttributes => (Kind::Change, "attributes", &[]),
            Action::SetMtime => return None,
            Action::Merge(keys) if item.live.is_some() => (Kind::Change, "keys", keys),
            Action::Merge(keys) => (Kind::Add, "add", keys),
            Action::ReplaceBroken(keys) => (Kind::Change, "replace", keys),
            Action::Reinstate { .. } => (Kind::Change, "replace", &[]),
        };
        Some(Self { item, kind, word, keys })
    }

    fn lines(&self) -> Vec<String> {
        let Item { path, live, wanted, .. } = self.item;
        let slash = if wanted.as_ref().or(live.as_ref()).is_some_and(Entry::is_dir) { "/" } else { "" };
        let value = |value: &Option<String>| value.as_deref().map_or("(unset)".to_owned(), shown_value);
        let mut lines = vec![line(self.word, &format!("{path}{slash}"))];
        for KeyChange { key, old, new } in self.keys {
            lines.push(line("", &format!("  {}: {} -> {}", escape(key), value(old), value(new))));
        }
        lines
    }
}

fn line(word: &str, text: &str) -> String {
    format!("  {word:<10} {text}")
}

/// In path order.
pub(crate) fn changes_json(plan: &Plan) -> Vec<WithKeys<&[KeyChange]>> {
    let mut documents = Vec::new();
    for Change { item, word, keys, .. } in plan.items.iter().filter_map(Change::of) {
        documents.push(WithKeys { change: json!({ "path": item.path, "action": word }), keys: Some(keys) });
    }
    documents
}

pub(crate) fn plan_lines(plan: &Plan, detail: Detail) -> Vec<String> {
    if plan.items.is_empty() {
        return vec!["Nothing to change.".to_owned()];
    }
    let changes: Vec<Change<'_>> = plan.items.iter().filter_map(Change::of).collect();
    if changes.is_empty() {
        return vec!["Only the times of directories change.".to_owned()];
    }
    let of_kind = |kind| changes.iter().filter(move |change| change.kind == kind);
    let mut lines = Vec::new();
    let mut is_whole = true;
    for kind in [Kind::Remove, Kind::Change, Kind::Add] {
        let room = if kind == Kind::Remove { REMOVAL_LINES } else { OTHER_LINES };
        if detail == Detail::EveryPath || changes.len() <= SHORT || of_kind(kind).count() <= room {
            lines.extend(of_kind(kind).flat_map(Change::lines));
            continue;
        }
        // Changed keys are always shown, however long the plan is.
        let (plain, with_keys): (Vec<_>, Vec<_>) = of_kind(kind).partition(|change| change.keys.is_empty());
        lines.extend(with_keys.into_iter().flat_map(Change::lines));
        lines.extend(folded_lines(kind, &plain, room));
        is_whole = false;
    }
    if !is_whole {
        lines.push("  (--dry-run shows every path)".to_owned());
    }
    lines.push(format!(
        "{} to add, {} to change, {} to remove. Files will belong to {}.",
        of_kind(Kind::Add).count(),
        of_kind(Kind::Change).count(),
        of_kind(Kind::Remove).count(),
        plan.owners.describe()
    ));
    lines
}

fn folded_lines(kind: Kind, changes: &[&Change<'_>], room: usize) -> Vec<String> {
    let paths: Vec<&RelPath> = changes.iter().map(|change| &change.item.path).collect();
    let groups = fold(&paths, room);
    // Any removal may be the one that matters, so none is cut off.
    let shown = if kind == Kind::Remove { groups.len() } else { room };
    let mut lines = Vec::new();
    for group in groups.iter().take(shown) {
        let first = changes[group.members.start];
        let beneath = group.members.len() - usize::from(first.item.path == group.path);
        if group.members.len() == 1 {
            lines.extend(first.lines());
        } else if first.item.path == group.path && kind != Kind::Change {
            lines.push(line(kind.word(), &format!("{}/ and the {} in it", group.path, count(beneath, "path"))));
        } else {
            lines.push(line(kind.word(), &format!("{} in {}/", count(beneath, "path"), group.path)));
        }
    }
    let unshown: usize = groups.iter().skip(shown).map(|group| group.members.len()).sum();
    if unshown > 0 {
        lines.push(line(kind.word(), &format!("... and {}", count(unshown, "more path"))));
    }
    lines
}
