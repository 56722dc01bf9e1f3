//! Restoring into a directory of the user's choice, overwriting nothing.

use std::path::{Path, PathBuf};

use super::relocate::{Destination, PathMove, relocate_if_asked};
use super::target::Target;
use crate::base::error::{At, Result};
use crate::base::path::RelPath;
use crate::config::{Context, host_for_reading};
use crate::manifest::{CompiledRules, Rules};
use crate::ops::choose::{Chosen, choose_to_restore};
use crate::report::{ExtractReport, PathReason, SnapshotInfo, Unmet};
use crate::restore::{Extracted, Extraction, Owner, Owners, expand_globs, select_paths};
use crate::root::{LocalRoot, Scratch, WritableRoot};
use crate::snapshot::{Selector, SourceRef, gaps_outside_root, rules_of, sparing_root_index};

/// How a snapshot is restored into a directory.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExtractOptions {
    /// Restore only these paths and what lies beneath them. Each is relative to the root, or absolute inside it.
    /// One that the snapshot lacks is read as a glob.
    pub paths: Vec<PathBuf>,
    /// Do not restore what matches these patterns, as in `.gitignore`.
    pub excludes: Vec<String>,
    /// Rewrite the absolute paths that the source's manifest knows of: by these moves, and from the home that the
    /// snapshot was made in to this one.
    pub relocate: Option<Vec<PathMove>>,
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
    let mut chosen = choose_to_restore(context, source, selector)?;
    if let Some(moves) = &options.relocate {
        let target = Target::of(context, &chosen.snapshot)?.source;
        chosen = relocate_if_asked(context, chosen, &target, Destination::Elsewhere, Some(moves))?;
    }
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
    let paths = expand_globs(trees, &record.root, &relative_paths(context, chosen, &options.paths)?)?;
    let selection = select_paths(trees, &record.root, &paths, &[&rules_of(record)?.compile()?])?;
    let actor = LocalRoot::new(to, &context.system, Scratch::default()).actor()?;
    let is_from_this_host = record.source.host == host_for_reading(context)?;
    let owners = Owners::extracting(actor, options.owner, record, is_from_this_host)?;
    let extraction = Extraction {
        trees,
        snapshot,
        selection: &selection,
        excludes: &excludes_for(context, chosen, &options.excludes)?,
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

/// Rules that leave out what the patterns match. Those may spell out the root that a restore in place would have.
fn excludes_for(context: &Context, chosen: &Chosen, patterns: &[String]) -> Result<CompiledRules> {
    let mut rules = Rules::default();
    if patterns.is_empty() {
        return rules.compile();
    }
    let mut from_top = patterns.to_vec();
    if let Ok(Target { source, .. }) = Target::of(context, &chosen.snapshot) {
        let home = Some(context.places.home.as_path());
        from_top = source.place().patterns_inside(patterns, home);
        from_top.extend(source.others.iter().flat_map(|other| other.place().patterns_from_top(patterns, home)));
    }
    rules.excludes.patterns = sparing_root_index(&from_top);
    rules.compile()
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
