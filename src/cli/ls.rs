//! `ls`.

use std::path::PathBuf;

use super::Exit;
use super::args::{SelectorArgs, one_path};
use super::report::entry::{Described, caveat, link_target, shown, type_of};
use super::ui::Ui;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::browse::Side;
use crate::config::{Machine, Open};
use crate::ops::Chosen;
use crate::snapshot::{Entry, Next, Record, SourceRef, walk};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep ls pi                              Everything in the latest snapshot
  snapkeep ls projects v3 --path docs -l
  snapkeep ls projects --depth 1              Only the top level")]
pub(super) struct Args {
    /// NAME or NAME@HOST
    source: SourceRef,
    #[command(flatten)]
    selector: SelectorArgs,
    /// List only this path and what lies beneath it
    #[arg(long)]
    path: Option<PathBuf>,
    /// Show mode, owner, size and time too
    #[arg(short, long)]
    long: bool,
    /// Go no more than this many levels down
    #[arg(long, value_name = "N")]
    depth: Option<std::num::NonZeroUsize>,
}

pub(super) fn run(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let Chosen { trees, snapshot } =
        machine.choose(&machine.store(Open::Existing)?, &args.source, &args.selector.get())?;
    let top = one_path(machine, &args.source, args.path)?;
    let deepest = args.depth.map_or(usize::MAX, |depth| top.depth().saturating_add(depth.get()));
    let (mut listed, mut heard) = (Vec::new(), true);
    walk(&trees, &top, &Side::stored(&trees, &snapshot.record)?.get(&top)?, &mut |path, entry| {
        match (*path == top && entry.is_dir(), ui.json) {
            (true, _) => {}
            (_, true) => listed.push(Described::new(path, entry)),
            _ if args.long => heard = ui.write(long_line(path, entry, &snapshot.record, machine).as_bytes()),
            _ => heard = ui.write(format!("{}{}\n", shown(path, entry), gap_remark(entry)).as_bytes()),
        }
        Ok(if heard && path.depth() < deepest { Next::Descend } else { Next::Skip })
    })?;
    ui.document(&listed);
    Ok(Exit::Done)
}

fn gap_remark(entry: &Entry) -> &'static str {
    if entry.is_gap() { "  (not saved)" } else { "" }
}

fn permissions(mode: u16) -> String {
    let triple = |(shift, special, [with, without]): (u16, u16, [char; 2])| {
        let has = |bit: u16| (mode >> shift) & bit != 0;
        let last = match (mode & special != 0, has(1)) {
            (true, true) => with,
            (true, false) => without,
            (false, true) => 'x',
            (false, false) => '-',
        };
        [if has(4) { 'r' } else { '-' }, if has(2) { 'w' } else { '-' }, last]
    };
    [(6, 0o4000, ['s', 'S']), (3, 0o2000, ['s', 'S']), (0, 0o1000, ['t', 'T'])].into_iter().flat_map(triple).collect()
}

fn long_line(path: &RelPath, entry: &Entry, record: &Record, machine: &Machine) -> String {
    let meta = &entry.meta;
    let [user, group] = [(&record.users, meta.uid), (&record.groups, meta.gid)]
        .map(|(names, id)| names.get(&id).map_or_else(|| id.to_string(), escape));
    let time = machine.zone.to_datetime(meta.mtime.timestamp());
    let target = link_target(entry).map(|target| format!(" -> {target}")).unwrap_or_default();
    let caveat = caveat(entry).map(|caveat| format!("  ({caveat})")).unwrap_or_default();
    let (letter, mode, size, path) = (type_of(entry).1, permissions(meta.mode), entry.size(), shown(path, entry));
    format!("{letter}{mode} {user:<8} {group:<8} {size:>12} {time:.0} {path}{target}{caveat}\n")
}
