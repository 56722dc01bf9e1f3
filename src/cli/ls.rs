//! `ls`, and how an entry is shown wherever one comes up.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::Exit;
use super::args::SelectorArgs;
use super::ui::Ui;
use crate::browse::Side;
use crate::error::Result;
use crate::machine::{Machine, Need};
use crate::path::RelPath;
use crate::snapshot::{Entry, Form, Next, Node, Record, SourceRef, walk};
use crate::source::Chosen;
use crate::text::escape;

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
        machine.choose(&machine.store(Need::Existing)?, &args.source, &args.selector.get())?;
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

/// What `--path` names; the root if it was not given.
pub(super) fn one_path(machine: &Machine, source: &SourceRef, typed: Option<PathBuf>) -> Result<RelPath> {
    Ok(machine.paths_in(&source.name, typed.as_slice())?.pop().unwrap_or_default())
}

/// A path, with a slash after it if it is a directory's.
pub(super) fn shown(path: &RelPath, entry: &Entry) -> String {
    format!("{path}{}", if entry.is_dir() { "/" } else { "" })
}

/// The word for an entry's type, and the letter that `ls -l` has for it.
pub(super) fn type_of(entry: &Entry) -> (&'static str, char) {
    match entry.node {
        Node::File(..) => ("file", '-'),
        Node::Dir(_) => ("directory", 'd'),
        Node::Symlink(_) => ("symlink", 'l'),
        Node::Fifo => ("fifo", 'p'),
        Node::CharDevice(_) => ("char_device", 'c'),
        Node::BlockDevice(_) => ("block_device", 'b'),
        Node::Gap(_) => ("gap", '?'),
    }
}

/// What keeps an entry from being simply a copy of what was there.
pub(super) fn caveat(entry: &Entry) -> Option<String> {
    match &entry.node {
        Node::Gap(reason) => Some(format!("not saved: {}", escape(reason))),
        Node::File(_, Form::Keys { .. }) => Some("accepted keys only".to_owned()),
        Node::File(_, Form::Unsteady) => Some("kept changing while it was read".to_owned()),
        _ => None,
    }
}

pub(super) fn link_target(entry: &Entry) -> Option<String> {
    if let Node::Symlink(target) = &entry.node { Some(escape(target)) } else { None }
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

/// An entry in JSON.
#[derive(Serialize)]
pub(super) struct Described {
    path: RelPath,
    r#type: &'static str,
    size: u64,
    mode: String,
    uid: u32,
    gid: u32,
    modified: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl Described {
    pub fn new(path: &RelPath, entry: &Entry) -> Self {
        Self {
            path: path.clone(),
            r#type: type_of(entry).0,
            size: entry.size(),
            mode: format!("{:04o}", entry.meta.mode),
            uid: entry.meta.uid,
            gid: entry.meta.gid,
            modified: entry.meta.mtime.timestamp(),
            target: link_target(entry),
            note: caveat(entry),
        }
    }
}
