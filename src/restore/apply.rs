//! Carrying out a plan: safety snapshot, staging, journal, swap. Any failure leaves the old state.

use std::collections::{BTreeMap, BTreeSet};

use super::fill::Filler;
use super::journal::{Header, Journal, Phase};
use super::plan::{Action, Item, Plan, Restore};
use super::settings;
use crate::capture::{Capture, Draft, SnapshotWriter, check_secrets, lock_settings, until_not_overtaken};
use crate::disk::{Attributes, Stat, Xattr};
use crate::error::{Error, ErrorKind, Result};
use crate::live::{JOURNAL_SUFFIXES, Kept, Put, Scan, Selection, Staging, Step, Swap, Touch, Unmet};
use crate::path::RelPath;
use crate::snapshot::{Entry, Origin, Snapshot, Trees};
use crate::store::{Change, Reader};
use crate::text::escape_path;

#[derive(Default)]
pub(crate) struct Applied {
    pub safety: Option<Snapshot>,
    pub unmet: Vec<Unmet>,
    pub kept: Vec<Kept>,
    /// The root is restored, but its staging directory is left for the next command to remove.
    pub untidy: Option<Error>,
}

/// `last_check` runs just before the swap.
pub(crate) fn apply(
    restore: &Restore<'_>,
    plan: &Plan,
    journal: &Journal,
    last_check: &mut dyn FnMut() -> Result<()>,
) -> Result<Applied> {
    let store = restore.trees.reader().store();
    drop(restore.hold_databases(plan)?);
    let stale_journals = stale_journals(restore, plan)?;
    let paths = plan.items.iter().map(|item| item.path.clone()).chain(stale_journals.iter().cloned()).collect();
    let (safety, scan) = save(restore, plan, paths)?;

    let Stat { inode: root_inode, mode: root_mode, mtime: root_mtime, .. } = scan.stat;
    let staging =
        Staging { token: u64::from_le_bytes(store.system().random_bytes()), root_inode, root_mode, root_mtime };
    let safety_id = safety.as_ref().map(|safety| (safety.source.clone(), safety.listing.id));
    let mut header = Header { phase: Phase::Staging, staging, safety: safety_id.clone() };
    let job = Job { restore, plan, scan: &scan, journal };
    match job.swap(&mut header, &stale_journals, last_check) {
        Ok((swap, unmet)) => {
            let (kept, untidy) = journal
                .close(restore.root, &header, &swap)
                .map_or_else(|error| (Vec::new(), Some(error)), |kept| (kept, None));
            Ok(Applied { safety, unmet, kept, untidy })
        }
        Err(error) => {
            let recovered = journal.recover(restore.root).map_err(|failure| {
                let hint = "the next snapkeep command on this source rolls the restore back";
                Error::new(error.kind(), format!("{error}; and rolling back failed: {failure}")).with_hint(hint)
            })?;
            // Left in the list, it would be what the next `undo` takes.
            let _ = safety_id.map(|(source, id)| store.commit(|_| Ok(vec![Change::Forget(source.clone(), id)])));
            Err(recovered.kept.iter().fold(error, |error, kept| error.within(kept)))
        }
    }
}

/// The journals that must not outlive the databases that the plan replaces.
fn stale_journals(restore: &Restore<'_>, plan: &Plan) -> Result<BTreeSet<RelPath>> {
    let mut journals = BTreeSet::new();
    for database in plan.databases() {
        for suffix in JOURNAL_SUFFIXES {
            let path = database.with_suffix(suffix)?;
            let planned = plan.items.binary_search_by(|item| item.path.cmp(&path)).is_ok();
            if !planned && restore.trees.find(&restore.snapshot.record.root, &path)?.is_none() {
                journals.insert(path);
            }
        }
    }
    Ok(journals)
}

/// Walks exactly these paths and, unless told not to, takes a safety snapshot of them.
fn save(restore: &Restore<'_>, plan: &Plan, paths: BTreeSet<RelPath>) -> Result<(Option<Snapshot>, Scan)> {
    let gone = || Error::io("restore into", restore.root.path(), &std::io::ErrorKind::NotFound.into());
    let list: Vec<u8> = paths.iter().flat_map(|path| path.as_bytes().iter().copied().chain([0])).collect();
    let filter = restore.filter(Selection::Exactly(paths));
    if restore.options.no_undo {
        return Ok((None, restore.root.scan(&filter)?.ok_or_else(gone)?));
    }
    let store = restore.trees.reader().store();
    let is_broken = |path: &RelPath| {
        plan.items.iter().any(|item| item.path == *path && matches!(item.action, Action::ReplaceBroken(_)))
    };
    let saved = until_not_overtaken(|| {
        let trees = Trees::new(Reader::open(store)?.into());
        let writer = SnapshotWriter::new(&trees)?;
        let created = store.system().clock.now().into();
        let capture = Capture {
            root: restore.root,
            filter: &filter,
            writer: &writer,
            earlier: restore.earlier,
            stat_cache: restore.stat_cache,
            tolerates: &is_broken,
            ignore_constraints: true,
            vet: &|scan| check_secrets(store, &filter.policy, scan),
        };
        let captured = capture.run("Saving what is there now")?.ok_or_else(gone)?;
        let (source, origin, rules) =
            (restore.target.clone(), Origin::Safety(writer.bytes(&list, None)?), filter.policy.rules());
        let draft = Draft {
            source,
            name: None,
            created,
            origin,
            root: captured.root,
            totals: captured.totals,
            outside: Vec::new(),
            rules,
        };
        Ok((Some(writer.commit(draft, &mut || Ok(()))?), captured.scan))
    });
    saved.map_err(|error| match error.kind() {
        ErrorKind::Interrupted => error,
        _ => error
            .within("cannot take the safety snapshot")
            .with_hint("nothing was changed; --no-undo restores without one"),
    })
}

struct Job<'a> {
    restore: &'a Restore<'a>,
    plan: &'a Plan,
    /// The plan's paths as the safety snapshot has them.
    scan: &'a Scan,
    journal: &'a Journal,
}

/// A step, with the item whose file it stages, if any.
type Planned<'a> = (Step, Option<&'a Item>);

impl<'a> Job<'a> {
    fn swap(
        &self,
        header: &mut Header,
        stale_journals: &BTreeSet<RelPath>,
        last_check: &mut dyn FnMut() -> Result<()>,
    ) -> Result<(Swap, Vec<Unmet>)> {
        let (root, system) = (self.restore.root, self.restore.trees.reader().store().system());
        let planned = self.steps(stale_journals)?;
        let touches = self.touches(&planned)?;
        self.journal.write(header, &Swap::default())?;
        root.begin_staging(&header.staging)?;
        let mut unmet = self.stage(&header.staging, &planned)?;
        let staged = root.seal_staging(&header.staging, planned.len())?;
        let steps = planned.iter().zip(staged).map(|((step, _), new)| Step { new, ..step.clone() }).collect();
        let swap = Swap { steps, touches };

        last_check()?;
        system.check_interrupt()?;
        let mut held = vec![self.restore.hold_databases(self.plan)?];
        let mut locks = BTreeSet::new();
        for item in
            self.plan.items.iter().filter(|item| matches!(item.action, Action::Merge(_) | Action::ReplaceBroken(_)))
        {
            let rules = settings::key_rules(self.restore.policy, &item.path)
                .or(settings::key_rules(&self.plan.made_under, &item.path));
            if let Some(rules) = rules.filter(|rules| locks.insert(&rules.lock_dir)) {
                held.push(lock_settings(root, rules, system)?);
            }
        }
        let swapping = Header { phase: Phase::Swapping, ..header.clone() };
        self.journal.write(&swapping, &swap)?;
        unmet.extend(root.swap(&header.staging, &swap)?);
        header.phase = Phase::Done;
        if let Some(Touch { new: Some(new), .. }) = swap.touches.first().filter(|touch| touch.path.is_root()) {
            (header.staging.root_mode, header.staging.root_mtime) = (new.mode, new.mtime);
        }
        // A write that fails may still have landed, and the caller is about to report a failure.
        self.journal.write(header, &swap).inspect_err(|_| drop(self.journal.write(&swapping, &swap)))?;
        unmet.sort();
        Ok((swap, unmet))
    }

    /// What is at `path` now, with a directory's extended attributes.
    fn found(&self, path: &RelPath) -> Option<(Stat, &'a [Xattr])> {
        if path.is_root() {
            return Some((self.scan.stat, &self.scan.root.xattrs));
        }
        self.scan.find(path).map(|found| (found.stat, found.folder().map_or(&[][..], |folder| &folder.xattrs)))
    }

    fn outdated(&self, path: &RelPath) -> Error {
        let message =
            format!("{} has changed since the plan was made", escape_path(&self.restore.root.path().join(path)));
        Error::new(ErrorKind::Busy, message).with_hint("nothing was changed; restore again")
    }

    fn steps(&self, stale_journals: &BTreeSet<RelPath>) -> Result<Vec<Planned<'a>>> {
        let mut steps = Vec::new();
        for item in self.plan.items.iter().filter(|item| !matches!(item.action, Action::Retouch | Action::Retime)) {
            let old = self.found(&item.path).map(|(stat, _)| stat);
            if old.is_some_and(|old| old.is_dir() != item.live.as_ref().is_some_and(Entry::is_dir)) {
                return Err(self.outdated(&item.path));
            }
            let make_dir = item.wanted.as_ref().is_some_and(Entry::is_dir);
            let keep_old = matches!(item.action, Action::ReplaceBroken(_));
            let staged = !make_dir && !matches!(item.action, Action::Remove);
            steps.push((Step { path: item.path.clone(), old, new: None, make_dir, keep_old }, staged.then_some(item)));
        }
        for path in stale_journals {
            let old = self.found(path).map(|(stat, _)| stat).filter(|stat| !stat.is_dir());
            // One that is absent is a step too, so that the swap stops if it has appeared by then.
            if old.is_some() || self.found(path).is_none() {
                steps.push((Step { path: path.clone(), old, new: None, make_dir: false, keep_old: false }, None));
            }
        }
        steps.sort_by(|a, b| a.0.path.cmp(&b.0.path));
        Ok(steps)
    }

    fn touches(&self, steps: &[Planned<'_>]) -> Result<Vec<Touch>> {
        let as_it_is = |stat: Stat, xattrs: &[Xattr]| {
            (
                stat,
                Attributes {
                    mode: stat.mode,
                    owner: Some((stat.uid, stat.gid)),
                    mtime: stat.mtime,
                    xattrs: xattrs.to_vec(),
                },
            )
        };
        let mut touches = BTreeMap::new();
        for Item { path, action, live, wanted } in &self.plan.items {
            let retouched = matches!(action, Action::Retouch | Action::Retime);
            let old = match (self.found(path), live) {
                (Some((stat, xattrs)), _) if stat.is_dir() => Some(as_it_is(stat, xattrs)),
                (Some((stat, _)), Some(live))
                    if retouched && !live.is_dir() && stat.is_file() && stat.mtime == live.meta.mtime =>
                {
                    Some(as_it_is(stat, &live.meta.xattrs))
                }
                _ if retouched => return Err(self.outdated(path)),
                _ => None,
            };
            let new = wanted
                .as_ref()
                .filter(|wanted| retouched || wanted.is_dir())
                .map(|wanted| self.plan.owners.attributes(wanted));
            if old.is_some() || new.is_some() {
                touches.insert(
                    path.clone(),
                    Touch { path: path.clone(), old, new, incidental: matches!(action, Action::Retime) },
                );
            }
        }
        for path in steps.iter().filter_map(|(step, _)| step.path.parent()).chain([RelPath::root()]) {
            let old = self.found(&path).filter(|(stat, _)| stat.is_dir() && !touches.contains_key(&path));
            if let Some(old) = old.map(|(stat, xattrs)| as_it_is(stat, xattrs)) {
                touches
                    .insert(path.clone(), Touch { path, new: Some(old.1.clone()), old: Some(old), incidental: true });
            }
        }
        Ok(touches.into_values().collect())
    }

    /// Writes each step's new file under the step's number.
    fn stage(&self, staging: &Staging, steps: &[Planned<'_>]) -> Result<Vec<Unmet>> {
        let Restore { trees, root, .. } = *self.restore;
        let system = trees.reader().store().system();
        let real_path = |at: &RelPath| {
            at.to_string()
                .parse()
                .ok()
                .and_then(|number: usize| steps.get(number))
                .map_or(at.clone(), |(step, _)| step.path.clone())
        };
        let put = |batch: &[(RelPath, Put<'_>)]| root.stage(staging, batch);
        let on_damage = |at: &RelPath, error: Error| {
            Err(error
                .within(real_path(at))
                .with_hint("nothing was changed; `--to DIR --allow-partial` gets all that is undamaged"))
        };
        let wanted = steps.iter().filter_map(|(_, item)| item.and_then(|item| item.wanted.as_ref()));
        system.progress.begin("Restoring", wanted.map(Entry::size).fold(0, u64::saturating_add));
        let mut filler = Filler::new(trees, &self.plan.owners, &put, &on_damage);
        let mut unmet = Vec::new();
        for (number, item) in steps.iter().enumerate().filter_map(|(number, (_, item))| Some((number, (*item)?))) {
            let at = RelPath::new(number.to_string().into_bytes())?;
            match (&item.action, &item.wanted) {
                (Action::Merge(_) | Action::ReplaceBroken(_), _) => {
                    let (bytes, attributes) = self.merged_settings(item)?;
                    unmet.extend(put(&[(at, Put::File(&bytes, attributes))])?);
                }
                (_, wanted) => wanted.iter().try_for_each(|wanted| filler.add(at.clone(), wanted))?,
            }
        }
        unmet.extend(filler.finish()?.unmet);
        Ok(unmet.into_iter().map(|one| Unmet { path: real_path(&one.path), ..one }).collect())
    }

    /// Merges again, as the program may have rewritten its other keys since the plan was made.
    fn merged_settings(&self, item: &Item) -> Result<(Vec<u8>, Attributes)> {
        let merged = settings::merge(self.restore, &self.plan.made_under, &item.path, item.wanted.as_ref())?;
        let same_kind =
            |(action, _): &(Action, _)| std::mem::discriminant(action) == std::mem::discriminant(&item.action);
        let (_, bytes) = merged.filter(same_kind).ok_or_else(|| self.outdated(&item.path))?;
        let attributes = match (&item.live, &item.wanted) {
            // The live file holds more than the snapshot knows of, so who may read it stays as it is.
            (Some(Entry { meta, .. }), wanted) => {
                let now = self.restore.trees.reader().store().system().clock.now().into();
                let mtime = wanted.as_ref().filter(|_| self.restore.is_undo()).map_or(now, |wanted| wanted.meta.mtime);
                Attributes { mode: meta.mode, owner: Some((meta.uid, meta.gid)), mtime, xattrs: meta.xattrs.clone() }
            }
            (None, wanted) => {
                self.plan.owners.attributes_of_new(wanted.as_ref().ok_or_else(|| self.outdated(&item.path))?)
            }
        };
        Ok((bytes, attributes))
    }
}
