//! The safety snapshot: exactly the paths that a restore changes, the absent ones too.
//!
//! Like any snapshot, it holds no more of a settings file than its accepted keys.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::plan::{Plan, Restore};
use super::settings::{self, Rewrites};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::capture::{Capture, Draft, SnapshotWriter, check_secrets};
use crate::format::{Time, codec};
use crate::manifest::Edit;
use crate::os::Phase;
use crate::root::{Filter, Readable, Scan, Selection, StatCache};
use crate::snapshot::{Content, Origin, Record, Snapshot, Trees};
use crate::store::{Reader, retry_if_overtaken};

/// What an undo has to know about a settings file, beyond its accepted keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Note {
    /// Keys were merged into it, and these edits give it back its layout.
    Merged(Vec<Edit>),
    /// It was moved aside whole, under this mark.
    SetAside(u32),
    /// It was replaced by a malformed file that had been set aside.
    Unmended,
}

/// What a safety snapshot is about.
pub(super) struct Scope {
    pub paths: BTreeSet<RelPath>,
    pub notes: BTreeMap<RelPath, Note>,
}

impl Scope {
    /// `None` unless the record is a safety snapshot's.
    pub fn load(trees: &Trees, record: &Record) -> Result<Option<Self>> {
        let Some((paths, notes)) = record.safety_scope(trees)? else { return Ok(None) };
        let notes = if notes.is_empty() { BTreeMap::new() } else { codec::decode(&notes, "a safety snapshot")? };
        Ok(Some(Self { paths, notes }))
    }

    fn store(&self, writer: &SnapshotWriter<'_>) -> Result<Content> {
        let mut paths = Vec::with_capacity(self.paths.len());
        let mut end = 0;
        for path in &self.paths {
            end += path.bytes().len() as u64 + 1;
            paths.push((end, path));
        }
        let notes =
            if self.notes.is_empty() { Vec::new() } else { [b"/".to_vec(), codec::encode(&self.notes)].concat() };
        let size = end + notes.len() as u64;
        writer.readable(&StoredScope { paths, notes }, size, None)
    }
}

/// A scope as it is stored: each path followed by NUL, then `/` and the notes, if it has any.
/// The paths can be long and many, so their bytes are made only as they are read.
struct StoredScope<'a> {
    /// Each with the offset at which it ends.
    paths: Vec<(u64, &'a RelPath)>,
    notes: Vec<u8>,
}

impl Readable for StoredScope<'_> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let before = buffer.len();
        let mut take = |start: u64, bytes: &[u8]| {
            bytes.read_into(range.start.saturating_sub(start)..range.end.saturating_sub(start), buffer)
        };
        let first = self.paths.partition_point(|(end, _)| *end <= range.start);
        for (end, path) in &self.paths[first..] {
            let bytes = [&path.bytes()[..], &[0]].concat();
            take(end - bytes.len() as u64, &bytes)?;
            if *end >= range.end {
                break;
            }
        }
        take(self.paths.last().map_or(0, |(end, _)| *end), &self.notes)?;
        Ok(buffer.len() - before)
    }
}

/// The plan's paths as they are just before the restore. The swap insists on finding them so.
pub(super) struct Saved {
    pub safety: Option<Snapshot>,
    pub scan: Scan,
    /// Worked out after the walk, so that they rest on nothing older than it.
    pub rewrites: Rewrites,
}

/// Walks the plan's paths and, unless told not to, commits a snapshot of them. `mark` is the restore's own.
pub(super) fn save(restore: &Restore<'_>, plan: &Plan, created: Time, mark: u32) -> Result<Saved> {
    let paths = plan.items.iter().map(|item| &item.path).chain(&plan.stale_journals).cloned().collect::<BTreeSet<_>>();
    let filter = restore.filter(Selection::Exactly(paths.clone()));
    if restore.options.no_undo {
        let scan = restore.root.scan(&filter)?.ok_or_else(|| restore.root_gone())?;
        return Ok(Saved { safety: None, scan, rewrites: settings::rewrite_all(restore, plan)? });
    }
    retry_if_overtaken(|| commit(restore, plan, &filter, paths.clone(), created, mark))
}

fn commit(
    restore: &Restore<'_>,
    plan: &Plan,
    filter: &Filter,
    paths: BTreeSet<RelPath>,
    created: Time,
    mark: u32,
) -> Result<Saved> {
    let store = restore.trees.store();
    let trees = Trees::new(Reader::open(store).map_err(explain)?.into());
    let writer = SnapshotWriter::new(&trees).map_err(explain)?.reading_back();
    let capture = Capture {
        root: restore.root,
        filter,
        writer: &writer,
        earlier: restore.earlier,
        // These files are about to go, so no cache may speak for them.
        stat_cache: &StatCache::default(),
        tolerates: &|path, _| plan.item(path).is_some_and(|item| item.action.sets_aside()),
        ignore_constraints: true,
        vet: &|scan| check_secrets(store, &filter.compiled, scan),
    };
    let captured = capture.run(Phase::SavingForUndo).map_err(explain)?.ok_or_else(|| restore.root_gone())?;
    let rewrites = settings::rewrite_all(restore, plan)?;
    let notes = rewrites.iter().filter_map(|(path, rewrite)| Some((path.clone(), rewrite.note(mark)?))).collect();
    let draft = Draft {
        source: restore.target.clone(),
        name: None,
        created,
        origin: Origin::Safety(Scope { paths, notes }.store(&writer).map_err(explain)?),
        root: captured.root,
        totals: captured.totals,
        outside: Vec::new(),
        rules: filter.compiled.rules(),
    };
    let safety = writer.commit(draft, &mut || Ok(())).map_err(explain)?;
    Ok(Saved { safety: Some(safety), scan: captured.scan, rewrites })
}

fn explain(error: Error) -> Error {
    if error.kind() == ErrorKind::Interrupted {
        return error;
    }
    error.within("cannot take the safety snapshot").with_remedy(Remedy::SkipSafetySnapshot)
}
