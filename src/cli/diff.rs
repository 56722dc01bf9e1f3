//! `diff`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::Exit;
use super::args::SelectorArgs;
use super::args::one_path;
use super::report::entry::{Described, caveat, link_target, shown, type_of};
use super::report::keys::{WithChanges, WithKeys, shown_value};
use super::report::snapshot_json;
use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::{escape, size};
use crate::browse::{Difference, Kind, Patch, Side, diff, patch};
use crate::config::{Machine, Open};
use crate::manifest::KeyChange;
use crate::snapshot::{Entry, Selector, Snapshot, SourceRef};
use crate::store::Version;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep diff pi                            What has changed since the latest snapshot
  snapkeep diff pi v3 v5
  snapkeep diff openclaw v3 --path workspace/SOUL.md --patch")]
#[command(mut_arg("selector", |from| from.value_name("FROM").index(2)))]
pub(super) struct Args {
    /// NAME or NAME@HOST
    #[arg(index = 1)]
    source: SourceRef,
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
}

pub(super) fn run(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let store = machine.store(Open::Existing)?;
    let from = machine.choose(&store, &args.source, &args.from.get())?;
    let path = one_path(machine, &args.source, args.path)?;
    let old = Side::stored(&from.trees, &from.snapshot.record)?;
    let comparison = |to| Comparison { from: &from.snapshot, to, path: &path, with_patch: args.patch, ui };
    let Some(to) = &args.to else {
        let source = machine.source(&args.source.name).map_err(|error| match error.kind() {
            ErrorKind::NotFound if !machine.config.sources.contains_key(&args.source.name) => {
                error.with_hint("without a live root, name two snapshots to compare")
            }
            _ => error,
        })?;
        return machine.look(&from.trees, &source, &path, |live| comparison(None).show(&old, live));
    };
    // Naming the host that was settled on keeps the user from being told about it twice.
    let is_safety = from.snapshot.listing.version.is_safety() || matches!(to, Selector::Version(Version::Safety(_)));
    let host = if is_safety { args.source.host.clone() } else { Some(from.snapshot.source.host.clone()) };
    let to = machine.choose(&store, &SourceRef { host, ..args.source }, to)?.snapshot;
    comparison(Some(&to)).show(&old, &Side::stored(&from.trees, &to.record)?)
}

struct Comparison<'a> {
    from: &'a Snapshot,
    /// `None` for the live root.
    to: Option<&'a Snapshot>,
    path: &'a RelPath,
    with_patch: bool,
    ui: &'a Ui,
}

impl Comparison<'_> {
    fn show(&self, old: &Side<'_>, new: &Side<'_>) -> Result<Exit> {
        let (ui, path, from) = (self.ui, self.path, self.from.listing.version);
        let to = self.to.map_or("the live root".to_owned(), |to| to.listing.version.to_string());
        if old.find(path)?.is_none() && new.find(path)?.is_none() {
            return Err(Error::new(ErrorKind::NotFound, format!("{path} is in neither {from} nor {to}"))
                .with_hint("`snapkeep history` shows which snapshots hold a path"));
        }
        let (mut changes, mut counts, mut heard) = (Vec::new(), BTreeMap::<&str, u64>::new(), true);
        let compared = diff(old, new, path, &mut |difference| {
            *counts.entry(difference.kind.word()).or_default() += 1;
            let patch = if self.with_patch { patch(old, new, &difference)? } else { None };
            if ui.json {
                changes.push(change_json(difference, patch));
            } else {
                heard = ui.write(self.lines(&difference, patch).as_bytes());
            }
            if heard { Ok(()) } else { Err(Error::new(ErrorKind::Interrupted, "nobody is reading")) }
        });
        compared.or_else(|error| if heard { Err(error) } else { Ok(()) })?;
        let totals: Vec<String> = counts.iter().map(|(word, number)| format!("{number} {word}")).collect();
        let totals = if totals.is_empty() { "no changes".to_owned() } else { totals.join(", ") };
        ui.say(format!("From {from} to {to}: {totals}"));
        let named = |snapshot: &Snapshot| snapshot_json(&snapshot.source, &snapshot.listing);
        ui.document(&WithChanges { document: json!({ "from": named(self.from), "to": self.to.map(named) }), changes });
        Ok(Exit::gaps_if(counts.contains_key(Kind::Unreadable.word())))
    }

    fn lines(&self, difference: &Difference<'_>, patch: Option<Patch>) -> String {
        let Difference { path, kind, old, new, keys } = difference;
        let name = new.or(*old).map(|entry| shown(path, entry)).unwrap_or_default();
        let detail = detail(difference).map(|detail| format!("  ({detail})")).unwrap_or_default();
        let mut text = format!("{:<10} {name}{detail}\n", kind.word());
        for key in keys.iter().flatten().filter(|_| self.with_patch) {
            let absent = if difference.rejected().contains(&key.key) { "(not an accepted value)" } else { "(unset)" };
            let [was, is] = [(&key.old, "(unset)"), (&key.new, absent)]
                .map(|(value, absent)| value.as_deref().map_or(absent.to_owned(), shown_value));
            text += &format!("  {}: {was} -> {is}\n", escape(&key.key));
        }
        let header = |entry: &Option<&Entry>, side| entry.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"));
        match patch {
            Some(Patch::Text(hunks)) => text + &format!("--- {}\n+++ {}\n{hunks}", header(old, 'a'), header(new, 'b')),
            Some(Patch::Withheld(reason)) => text + &format!("  no patch: {reason}\n"),
            None => text,
        }
    }
}

/// In a few words, how the two entries differ.
fn detail(difference: &Difference<'_>) -> Option<String> {
    if difference.kind == Kind::Unreadable {
        return difference.new.into_iter().chain(difference.old).find(|entry| entry.is_gap()).and_then(caveat);
    }
    let (old, new) = difference.old.zip(difference.new)?;
    if difference.changes_type() {
        return Some(format!("{} -> {}", type_of(old).0, type_of(new).0));
    }
    let both = |label: &str, of: &dyn Fn(&Entry) -> String| {
        (of(old) != of(new)).then(|| format!("{label}{} -> {}", of(old), of(new)))
    };
    let keys = difference.keys.iter().flatten().map(|key| escape(&key.key));
    let parts = [
        both("", &|entry| size(entry.size())).filter(|_| difference.keys.is_none()),
        both("target ", &|entry| link_target(entry).unwrap_or_default()),
        both("mode ", &|entry| format!("{:04o}", entry.meta.mode)),
        both("owner ", &|entry| format!("{}:{}", entry.meta.uid, entry.meta.gid)),
        (old.meta.xattrs != new.meta.xattrs).then(|| "extended attributes".to_owned()),
        (old.link.is_some() != new.link.is_some()).then(|| "hard links".to_owned()),
    ];
    Some(keys.chain(parts.into_iter().flatten()).collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

fn change_json(difference: Difference<'_>, patch: Option<Patch>) -> WithKeys<Vec<KeyChange>> {
    let Difference { path, kind, old, new, keys } = difference;
    let [old, new] = [old, new].map(|entry| entry.map(|entry| Described::new(path, entry)));
    let mut change = json!({ "path": path, "change": kind.word(), "old": old, "new": new });
    match patch {
        Some(Patch::Text(hunks)) => change["patch"] = hunks.into(),
        Some(Patch::Withheld(reason)) => change["no_patch"] = reason.into(),
        None => {}
    }
    WithKeys { change, keys }
}
