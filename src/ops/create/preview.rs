//! What a create would take in. It fails where a create would be refused, and stores nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::account::remarks;
use super::contract::{check_root, lacks_its_files};
use super::elsewhere::state_outside;
use super::missing::missing_places;
use super::new_roots::stays_out;
use super::options::CreateOptions;
use super::save::CreateRun;
use super::target::{CreateTarget, find_target};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::capture::SecretsGate;
use crate::config::{Context, Source, Stores, host_for_reading, report_ineffective_excludes};
use crate::format::{HistoryId, Label};
use crate::manifest::Verb;
use crate::ops::live::{Guards, enter, foreign_restores, missing_root, open_each_root};
use crate::os::Lock;
use crate::report::{CreatePreview, PathReason};
use crate::root::{Detail, Root, Scan, database_of};
use crate::snapshot::{check_name_is_free, in_snapshot};

pub(crate) fn preview(context: &Context, target: &CreateTarget, options: &CreateOptions) -> Result<CreatePreview> {
    let found = find_target(context, target, &options.excludes)?;
    let source = &found.source;
    let store = Stores::new(context).main_if_any()?;
    let id = &HistoryId { name: source.name.clone(), host: found.host.clone().unwrap_or(host_for_reading(context)?) };
    let gate = store.as_ref().map(|store| SecretsGate::new(store, id));
    let mut run = None;
    if let (Some(store), Some(gate)) = (&store, &gate) {
        check_name_is_free(&store.state(), id, options.name.as_ref().map(|name| &name.0))?;
        options.annotations().check(store)?;
        run = Some(CreateRun { context, source, store, gate, id, options });
    }
    preview_source(context, source, run.as_ref(), &[])
}

/// Without a `run`, nothing is asked of a store.
fn preview_source(
    context: &Context,
    source: &Source,
    run: Option<&CreateRun<'_>>,
    covered: &[PathBuf],
) -> Result<CreatePreview> {
    let mut preview = CreatePreview {
        source: source.name.clone(),
        dry_run: true,
        files: 0,
        bytes: 0,
        paths: Vec::new(),
        left_out: Vec::new(),
        warnings: Vec::new(),
        coverable: Vec::new(),
        unreadable: Vec::new(),
        remarks: Vec::new(),
    };
    for live in open_each_root(context, source)? {
        let is_first = live.source.root_name.is_none();
        let _lock = enter(&live, Lock::Shared, None)?;
        Guards::new(&live, Verb::Create).check()?;
        if let Some(run) = run
            && stays_out(source, &live, run.earlier())?
        {
            continue;
        }
        let mut filter = live.filter()?;
        let scan = filter.scan(live.root())?;
        let was_saved = |path: &RelPath| run.is_some_and(|run| run.earlier().had_content(live.source, path));
        preview.warnings.extend(missing_places(source, live.source, scan.as_ref(), was_saved));
        let Some(mut scan) = scan.filter(|scan| !lacks_its_files(live.source, scan)) else {
            if is_first {
                return Err(missing_root(source));
            }
            continue;
        };
        scan.left_out.retain(|left_out| live.source.concerns(&left_out.path));
        if is_first {
            report_ineffective_excludes(context, source, Some(&scan));
            preview.remarks = remarks(source.compiled.rules(), &scan.left_out);
        }
        match run {
            Some(run) => run.check_walk(live.source, &filter, &scan)?,
            None => check_root(live.source, &scan, &BTreeSet::new())?,
        }
        for outside in state_outside(source, &live, &scan)? {
            if !outside.coverable.as_ref().is_some_and(|place| covered.contains(place)) {
                preview.warnings.push(outside.sentence);
            }
            preview.coverable.extend(outside.coverable);
        }
        preview.warnings.extend(foreign_restores(&live, &scan.left_out)?);
        let root_name = live.source.root_name.as_ref();
        preview.left_out.extend(PathReason::list_in(root_name, &scan.left_out));
        count_files(root_name, &scan, &folded_journals(live.root(), &scan)?, &mut preview);
    }
    Ok(preview)
}

/// What a first snapshot of a source would hold. It need not be in the config. The real paths in `covered` are about to
/// become its roots, so there is no warning of those.
pub(crate) fn preview_draft(context: &Context, source: &Source, covered: &[PathBuf]) -> Result<CreatePreview> {
    preview_source(context, source, None, covered)
}

fn count_files(root_name: Option<&Label>, scan: &Scan, journals: &BTreeSet<RelPath>, preview: &mut CreatePreview) {
    scan.each(&mut |dir, found| {
        let in_root = dir.join(&found.name);
        let path = in_snapshot(root_name, &in_root);
        match &found.detail {
            Detail::Dir(_) => {}
            Detail::Unreadable(reason) => preview.unreadable.push(PathReason { path, reason: reason.to_string() }),
            Detail::Moving => {
                preview
                    .unreadable
                    .push(PathReason { path, reason: "it was moved or removed at every look".to_owned() });
            }
            _ if journals.contains(&in_root) => {}
            _ => {
                if found.stat.is_file() {
                    preview.bytes = preview.bytes.saturating_add(found.stat.size);
                }
                preview.files += 1;
                preview.paths.push(path);
            }
        }
    });
}

/// The files that a create would fold into their databases. A name that merely ends in `-wal` is not one.
fn folded_journals(root: &dyn Root, scan: &Scan) -> Result<BTreeSet<RelPath>> {
    let mut candidates = Vec::new();
    let mut databases = Vec::new();
    scan.each(&mut |dir, found| {
        let path = dir.join(&found.name);
        if let Some(database) = database_of(&path)
            && scan.find(&database).is_some_and(|found| found.stat.is_file())
        {
            databases.push(database);
            candidates.push(path);
        }
    });
    let mut journals = BTreeSet::new();
    for (path, finding) in candidates.into_iter().zip(root.find_databases(&databases)?) {
        if let Ok(Some(database)) = finding
            && database.own_suffixes().any(|suffix| path.bytes().ends_with(suffix.as_bytes()))
        {
            journals.insert(path);
        }
    }
    Ok(journals)
}
