//! Files that the target could not hold. A swap never takes away what one of them was to replace.

use std::collections::BTreeSet;

use tracing::debug;

use super::safety::BeforeRestore;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::restore::plan::Plan;
use crate::restore::request::Restore;
use crate::root::{JOURNAL_SUFFIXES, Limitation, Swap, SwapStep, Unmet, database_of};

/// Takes out of a swap the steps that must not happen without a file that could not be staged.
/// Returns the staged files that this holds back.
pub(super) fn keep_what_has_no_replacement(
    restore: &Restore<'_>,
    plan: &Plan,
    saved: &BeforeRestore,
    swap: &mut Swap,
) -> Result<Vec<Unmet>> {
    check_settings_are_staged(restore, saved, swap)?;
    let staying = names_that_stay(restore, plan, swap)?;
    if staying.is_empty() {
        return Ok(Vec::new());
    }
    debug!(paths = staying.len(), "some paths stay as they are, since the target cannot hold their replacements");
    let stays = |path: &RelPath| restore.compiled.comparable(path).ancestors().any(|name| staying.contains(&name));
    let mut held_back = Vec::new();
    for step in &mut swap.steps {
        if step.make_dir || !stays(&step.path) {
            continue;
        }
        step.keep_old = true;
        if step.new.is_some() {
            step.new = None;
            let what = "all of the database that this is part of, so it is left out".to_owned();
            held_back.push(Unmet { path: step.path.clone(), what: Limitation::Other(what) });
        }
    }
    // A directory that was to be removed now stays, and gets back the attributes that it has.
    for touch in &mut swap.touches {
        if touch.new.is_none() && stays(&touch.path) {
            touch.new = touch.old.as_ref().map(|(_, attributes)| attributes.clone());
            touch.incidental = true;
        }
    }
    check_parents_stay(restore, swap)?;
    Ok(held_back)
}

/// The paths that get no new file, as the disk compares them.
/// A database and its journals change together or not at all.
fn names_that_stay(restore: &Restore<'_>, plan: &Plan, swap: &Swap) -> Result<BTreeSet<RelPath>> {
    let databases = plan.database_names(restore.compiled);
    let mut names = BTreeSet::new();
    for step in swap.steps.iter().filter(|step| lacks_its_file(plan, step)) {
        let name = restore.compiled.comparable(&step.path).into_owned();
        if let Some(database) = database_of(&name)
            && databases.contains(&database)
        {
            insert_with_journals(&mut names, database)?;
        }
        if databases.contains(&name) {
            insert_with_journals(&mut names, name)?;
        } else {
            names.insert(name);
        }
    }
    Ok(names)
}

fn lacks_its_file(plan: &Plan, step: &SwapStep) -> bool {
    step.new.is_none() && !step.make_dir && plan.item(&step.path).is_some_and(|item| item.wanted().is_some())
}

fn insert_with_journals(names: &mut BTreeSet<RelPath>, database: RelPath) -> Result<()> {
    for suffix in JOURNAL_SUFFIXES {
        names.insert(database.with_suffix(suffix)?);
    }
    names.insert(database);
    Ok(())
}

/// A rewritten settings file has bytes that are in no snapshot, so the restore must not go on without it.
fn check_settings_are_staged(restore: &Restore<'_>, saved: &BeforeRestore, swap: &Swap) -> Result<()> {
    for step in &swap.steps {
        if step.new.is_none() && saved.rewrites.get(&step.path).is_some_and(|rewrite| rewrite.file.is_some()) {
            return Err(restore.refusal(&step.path, "it is too large for the target"));
        }
    }
    Ok(())
}

/// Where case is ignored, a directory may be about to give way to its other spelling. A file that has to stay in it
/// makes that impossible.
fn check_parents_stay(restore: &Restore<'_>, swap: &Swap) -> Result<()> {
    for step in &swap.steps {
        let stays = step.keep_old && step.old.is_some() && step.new.is_none();
        if stays && step.path.parent().is_some_and(|parent| is_taken_away(swap, &parent)) {
            let refusal = restore.refusal(&step.path, "the target cannot hold what would replace it");
            return Err(
                refusal.with_hint("nothing was changed; spell its directory as the snapshot does, then restore again")
            );
        }
    }
    Ok(())
}

fn is_taken_away(swap: &Swap, path: &RelPath) -> bool {
    match swap.steps.binary_search_by(|step| step.path.cmp(path)) {
        Ok(at) => swap.steps[at].old.is_some() && !swap.steps[at].keep_old,
        Err(_) => false,
    }
}
