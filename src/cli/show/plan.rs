//! The plan of a restore in place. Removals come first, since they are what a user can least afford to miss.

use snapkeep::RelPath;
use snapkeep::report::{Action, PlannedChange, RestoreReport};
use snapkeep::text::{count, escape, escape_path};

use super::entry::with_slash;
use super::fold::fold;
use super::words::key_value;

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
    fn of(change: &PlannedChange) -> Self {
        match change.action {
            Action::Remove => Self::Remove,
            Action::Add => Self::Add,
            _ => Self::Change,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Remove => "remove",
            Self::Change => "change",
            Self::Add => "add",
        }
    }
}

/// A path in one of the other roots is shown where it is on the disk.
pub(crate) fn shown(plan: &RestoreReport, path: &RelPath, is_dir: bool) -> String {
    match plan.place_of(path) {
        Some(place) => escape_path(&place).trim_end_matches('/').to_owned() + if is_dir { "/" } else { "" },
        None => with_slash(path, is_dir),
    }
}

/// What is worth knowing of some changes, with a space before it.
fn marks(changes: &[&PlannedChange]) -> &'static str {
    match (changes.iter().any(|change| change.credential), changes.iter().any(|change| change.runs)) {
        (true, true) => "  [credentials, runs]",
        (true, false) => "  [credentials]",
        (false, true) => "  [runs]",
        (false, false) => "",
    }
}

fn lines_of(plan: &RestoreReport, change: &PlannedChange) -> Vec<String> {
    let mut lines =
        vec![line(&change.action.to_string(), &(shown(plan, &change.path, change.is_dir) + marks(&[change])))];
    for key in &change.keys {
        let old = key_value(key.old.as_deref(), "(unset)");
        let new = key_value(key.new.as_deref(), "(unset)");
        lines.push(line("", &format!("  {}: {old} -> {new}", escape(&key.key))));
    }
    lines
}

fn line(word: &str, text: &str) -> String {
    format!("  {word:<10} {text}")
}

pub(crate) fn plan_lines(plan: &RestoreReport, detail: Detail) -> Vec<String> {
    let changes = &plan.changes;
    if !plan.changes_root {
        return vec!["Nothing to change.".to_owned()];
    }
    if changes.is_empty() {
        return vec!["Only the times of directories change.".to_owned()];
    }
    let of_kind = |kind| changes.iter().filter(move |change| Kind::of(change) == kind);
    let mut lines = Vec::new();
    let mut is_whole = true;
    for kind in [Kind::Remove, Kind::Change, Kind::Add] {
        let room = if kind == Kind::Remove { REMOVAL_LINES } else { OTHER_LINES };
        if detail == Detail::EveryPath || changes.len() <= SHORT || of_kind(kind).count() <= room {
            lines.extend(of_kind(kind).flat_map(|change| lines_of(plan, change)));
            continue;
        }
        // Changed keys are always shown, however long the plan is.
        let (plain, with_keys): (Vec<_>, Vec<_>) = of_kind(kind).partition(|change| change.keys.is_empty());
        lines.extend(with_keys.into_iter().flat_map(|change| lines_of(plan, change)));
        let (mut in_others, in_first): (Vec<_>, Vec<_>) =
            plain.into_iter().partition(|one| plan.place_of(&one.path).is_some());
        lines.extend(folded_lines(plan, kind, &in_first, room));
        // Each root is folded by itself, since no directory holds two.
        while let Some(first) = in_others.first() {
            let top = first.path.prefix(2);
            let in_one: Vec<_> = in_others.extract_if(.., |change| change.path.prefix(2) == top).collect();
            lines.extend(folded_lines(plan, kind, &in_one, room));
        }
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
        plan.owners
    ));
    lines
}

fn folded_lines(plan: &RestoreReport, kind: Kind, changes: &[&PlannedChange], room: usize) -> Vec<String> {
    let paths: Vec<&RelPath> = changes.iter().map(|change| &change.path).collect();
    let groups = fold(&paths, room);
    // Any removal may be the one that matters, so none is cut off.
    let room = if kind == Kind::Remove { groups.len() } else { room };
    let mut lines = Vec::new();
    for group in groups.iter().take(room) {
        let first = changes[group.members.start];
        let beneath = group.members.len() - usize::from(first.path == group.path);
        let dir = shown(plan, &group.path, true);
        let marks = marks(&changes[group.members.clone()]);
        if group.members.len() == 1 {
            lines.extend(lines_of(plan, first));
        } else if first.path == group.path && kind != Kind::Change {
            lines.push(line(kind.word(), &format!("{dir} and the {} in it{marks}", count(beneath, "path"))));
        } else {
            lines.push(line(kind.word(), &format!("{} in {dir}{marks}", count(beneath, "path"))));
        }
    }
    let unshown: Vec<_> = groups.iter().skip(room).flat_map(|group| &changes[group.members.clone()]).copied().collect();
    if !unshown.is_empty() {
        lines.push(line(kind.word(), &format!("... and {}{}", count(unshown.len(), "more path"), marks(&unshown))));
    }
    lines
}
