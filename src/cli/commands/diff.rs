//! `diff`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use snapkeep::options::DiffOptions;
use snapkeep::report::{Change, ChangeKind, EntryInfo, EntryType, SnapshotInfo};
use snapkeep::text::{escape, size};
use snapkeep::{Result, Selector};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SelectorArgs;
use crate::cli::show::entry::name_of;
use crate::cli::show::words::key_value;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep diff pi                            What has changed since the latest snapshot
  snapkeep diff pi v3 v5
  snapkeep diff openclaw v3 --path workspace/SOUL.md --patch")]
#[command(mut_arg("selector", |from| from.value_name("FROM").index(2)))]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    #[arg(index = 1)]
    source: PathBuf,
    #[command(flatten)]
    from: SelectorArgs,
    /// The snapshot to compare it with [default: the live root]
    #[arg(index = 3)]
    to: Option<Selector>,
    /// Compare only this path and what lies beneath it
    #[arg(long)]
    path: Option<PathBuf>,
    /// Show the lines that differ in text files, and the values of accepted keys
    #[arg(long, short)]
    patch: bool,
    /// Exit with 1 if anything differs
    #[arg(long)]
    exit_code: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let ui = &app.ui;
    let mut options = DiffOptions::default();
    options.from = args.from.get();
    options.to = args.to;
    options.path = args.path;
    options.patch = args.patch;
    let exit =
        |differs, is_complete| if args.exit_code && differs { Exit::Failed } else { Exit::gaps_unless(is_complete) };
    if ui.json {
        let diff = call.diff(&source, &options)?;
        ui.document(&diff);
        return Ok(exit(diff.changes.iter().any(Change::is_certain), diff.is_complete()));
    }

    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    let mut differs = false;
    let compared = call.diff_each(&source, &options, |change| {
        *counts.entry(change.change.to_string()).or_default() += 1;
        differs |= change.is_certain();
        ui.stream(lines(&change, options.patch).as_bytes())
    });
    let Some(sides) = ui.unless_unread(compared)? else { return Ok(exit(differs, true)) };
    let totals: Vec<String> = counts.iter().map(|(word, number)| format!("{number} {word}")).collect();
    let totals = if totals.is_empty() { "no changes".to_owned() } else { totals.join(", ") };
    let to = sides.to.as_ref().map_or("the live root".to_owned(), SnapshotInfo::version_text);
    ui.say(format!("From {} to {to}: {totals}", sides.from.version_text()));
    Ok(exit(differs, sides.is_complete()))
}

fn lines(change: &Change, with_values: bool) -> String {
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
fn details(change: &Change) -> Vec<String> {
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
