//! What a create would take in. It fails where a create would be refused, and stores nothing.

use std::collections::BTreeSet;

use super::account::remarks;
use super::contract::check_root;
use super::elsewhere::state_outside;
use super::options::CreateOptions;
use super::save::CreateRun;
use super::target::{CreateTarget, find_target};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::config::{Context, Stores, host_for_reading, report_ineffective_excludes};
use crate::format::HistoryId;
use crate::manifest::Verb;
use crate::ops::live::{Guards, LiveRoot, enter, foreign_restores, missing_root};
use crate::os::Lock;
use crate::report::{CreatePreview, PathReason};
use crate::root::{Detail, Root, Scan, database_of};
use crate::snapshot::check_name_is_free;

pub(crate) fn preview(context: &Context, target: &CreateTarget, options: &CreateOptions) -> Result<CreatePreview> {
    let found = find_target(context, target, &options.excludes)?;
    let source = &found.source;
    let store = Stores::new(context).main_if_any()?;
    let live = LiveRoot::open(context, source)?;
    let _lock = enter(&live, Lock::Shared, None)?;
    Guards::new(&live, Verb::Create).check()?;
    let mut filter = live.filter()?;
    let scan = filter.scan(live.root())?.ok_or_else(|| missing_root(source))?;
    report_ineffective_excludes(context, source, Some(&scan));
    match &store {
        Some(store) => {
            let host = match &found.host {
                Some(host) => host.clone(),
                None => host_for_reading(context)?,
            };
            let id = &HistoryId { name: source.name.clone(), host };
            check_name_is_free(&store.state(), id, options.name.as_ref().map(|name| &name.0))?;
            options.annotations().check(store)?;
            CreateRun { live: &live, store, id, options }.check_walk(&filter, &scan)?;
        }
        None => check_root(source, &scan, &BTreeSet::new())?,
    }

    let journals = folded_journals(live.root(), &scan)?;
    let mut warnings = state_outside(&live, &scan)?;
    warnings.extend(foreign_restores(&live, &scan.left_out)?);
    let mut preview = CreatePreview {
        source: source.name.clone(),
        dry_run: true,
        files: 0,
        bytes: 0,
        paths: Vec::new(),
        left_out: PathReason::list(&scan.left_out),
        warnings,
        unreadable: Vec::new(),
        remarks: remarks(source, &scan.left_out),
    };
    count_files(&scan, &journals, &mut preview);
    Ok(preview)
}

fn count_files(scan: &Scan, journals: &BTreeSet<RelPath>, preview: &mut CreatePreview) {
    scan.each(&mut |dir, found| {
        let path = dir.join(&found.name);
        match &found.detail {
            Detail::Dir(_) => {}
            Detail::Unreadable(reason) => preview.unreadable.push(PathReason { path, reason: reason.to_string() }),
            Detail::Moving => {
                preview
                    .unreadable
                    .push(PathReason { path, reason: "it was moved or removed at every look".to_owned() });
            }
            _ if journals.contains(&path) => {}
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
