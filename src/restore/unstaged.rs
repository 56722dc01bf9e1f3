//! Files that the target could not hold. A swap never takes away what one of them was to replace.

use std::collections::BTreeSet;

use super::plan::{Plan, Restore};
use super::safety::Saved;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::root::{JOURNAL_SUFFIXES, Step, Swap, Unmet, database_of};

/// Takes out of a swap the steps that must not happen without a file that could not be staged.
/// Returns the staged files that this holds back.
pub(super) fn keep_what_has_no_replacement(
    restore: &Restore<'_>,
    plan: &Plan,
    saved: &Saved,
    swap: &mut Swap,
) -> Result<Vec<Unmet>> {
    check_settings_are_staged(restore, saved, swap)?;
    let staying = names_that_stay(restore, plan, swap)?;
    if staying.is_empty() {
        return Ok(Vec::new());
    }
    let stays = |path: &RelPath| restore.compiled.comparable(path).ancestors().any(|name| staying.contains(&name));
    let mut held_back = Vec::new();
    for step in swap.steps.iter_mut().filter(|step| !step.make_dir && stays(&step.path)) {
        step.keep_old = true;
        if step.new.take().is_some() {
            let what = "all of the database that this is part of, so it is left out".to_owned();
            held_back.push(Unmet { path: step.path.clone(), what });
        }
    }
    for touch in swap.touches.iter_mut().filter(|touch| touch.new.is_none() && stays(&touch.path)) {
        touch.new = touch.old.as_ref().map(|(_, attributes)| attributes.clone());
        touch.incidental = true;
    }
    check_parents_stay(restore, swap)?;
    Ok(held_back)
}

/// The paths that get no new file, as the disk compares them.
/// A database and its journals change together or not at all.
fn names_that_stay(restore: &Restore<'_>, plan: &Plan, swap: &Swap) -> Result<BTreeSet<RelPath>> {
    let is_lacking = |step: &&Step| {
        step.new.is_none() && !step.make_dir && plan.item(&step.path).is_some_and(|item| item.wanted.is_some())
    };
    let databases = plan.database_names(restore.compiled);
    let mut names = BTreeSet::new();
    for step in swap.steps.iter().filter(is_lacking) {
        let name = restore.compiled.comparable(&step.path).into_owned();
        for database in database_of(&name).into_iter().chain([name.clone()]).filter(|path| databases.contains(path)) {
            for suffix in JOURNAL_SUFFIXES {
                names.insert(database.with_suffix(suffix)?);
            }
            names.insert(database);
        }
        names.insert(name);
    }
    Ok(names)
}

/// A settings file is rewritten from a live one, which no snapshot has whole.
fn check_settings_are_staged(restore: &Restore<'_>, saved: &Saved, swap: &Swap) -> Result<()> {
    let is_rewritten = |step: &Step| saved.rewrites.get(&step.path).is_some_and(|rewrite| rewrite.file.is_some());
    match swap.steps.iter().find(|step| step.new.is_none() && is_rewritten(step)) {
        Some(step) => Err(restore.refusal(&step.path, "it is too large for the target")),
        None => Ok(()),
    }
}

/// Where case is ignored, a directory may be about to give way to its other spelling.
fn check_parents_stay(restore: &Restore<'_>, swap: &Swap) -> Result<()> {
    let goes = |dir: &RelPath| {
        let step = swap.steps.binary_search_by(|step| step.path.cmp(dir)).map(|at| &swap.steps[at]);
        step.is_ok_and(|step| step.old.is_some() && !step.keep_old)
    };
    let mut staying = swap.steps.iter().filter(|step| step.keep_old && step.old.is_some() && step.new.is_none());
    match staying.find(|step| step.path.parent().is_some_and(|parent| goes(&parent))) {
        Some(step) => Err(restore
            .refusal(&step.path, "the target cannot hold what would replace it")
            .with_hint("nothing was changed; spell its directory as the snapshot does, then restore again")),
        None => Ok(()),
    }
}
