//! Restoring into a directory of the user's choice, overwriting nothing.

use std::path::{Path, PathBuf};

use super::target::Target;
use crate::base::error::{At, Result};
use crate::base::path::RelPath;
use crate::config::{Context, Stores, host_for_reading};
use crate::ops::choose::{Chosen, choose};
use crate::report::{ExtractReport, PathReason, SnapshotInfo, Unmet};
use crate::restore::{Extracted, Extraction, Owner, Owners, select_paths};
use crate::root::{LocalRoot, Scratch, WritableRoot};
use crate::snapshot::{Selector, SourceRef, gaps_outside_root, rules_of};

/// How a snapshot is restored into a directory.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExtractOptions {
    /// Restore only these paths and what lies beneath them. Each is relative to the root, or absolute inside it.
    pub paths: Vec<PathBuf>,
    /// Give the files to this owner.
    pub owner: Option<Owner>,
    /// Restore all that is undamaged, and name the rest.
    pub allow_partial: bool,
    /// Count what would be restored, and write nothing.
    pub dry_run: bool,
}

pub(crate) fn restore_to(
    context: &Context,
    source: &SourceRef,
    selector: &Selector,
    to: &Path,
    options: &ExtractOptions,
) -> Result<ExtractReport> {
    let chosen = choose(context, &Stores::new(context).main()?, source, selector)?;
    let to = std::path::absolute(to).at("find", to)?;
    let extracted = extract(context, &chosen, &to, options)?;
    Ok(ExtractReport {
        snapshot: SnapshotInfo::of(&chosen.snapshot),
        to,
        dry_run: options.dry_run,
        files: extracted.files,
        bytes: extracted.bytes,
        gaps: PathReason::list(&extracted.gaps),
        unmet: Unmet::list(&extracted.unmet),
    })
}

/// `to` is absolute.
pub(crate) fn extract(context: &Context, chosen: &Chosen, to: &Path, options: &ExtractOptions) -> Result<Extracted> {
    let Chosen { trees, snapshot } = chosen;
    let record = &snapshot.record;
    let paths = relative_paths(context, chosen, &options.paths)?;
    let selection = select_paths(trees, &record.root, &paths, &[&rules_of(record)?.compile()?])?;
    let actor = LocalRoot::new(to, &context.system, Scratch::default()).actor()?;
    let is_from_this_host = record.source.host == host_for_reading(context)?;
    let owners = Owners::extracting(actor, options.owner, record, is_from_this_host)?;
    let extraction = Extraction {
        trees,
        snapshot,
        selection: &selection,
        owners: &owners,
        to,
        allow_partial: options.allow_partial,
    };
    let extracted = if options.dry_run { extraction.preview() } else { extraction.run() };
    context.system.progress.end();
    let mut extracted = extracted?;
    // State that had been moved out of the root is lacking only from a restore of the whole snapshot.
    if paths.is_empty() {
        extracted.gaps.extend(gaps_outside_root(record));
    }
    Ok(extracted)
}

/// An absolute path means the root that a restore in place would have, if there is one.
fn relative_paths(context: &Context, chosen: &Chosen, typed: &[PathBuf]) -> Result<Vec<RelPath>> {
    if typed.is_empty() {
        return Ok(Vec::new());
    }
    match Target::of(context, &chosen.snapshot) {
        Ok(target) => typed.iter().map(|path| target.source.relative_path(path)).collect(),
        Err(_) => typed.iter().map(|path| RelPath::typed(path, None)).collect(),
    }
}
