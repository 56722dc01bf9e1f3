//! A create: lock and recover, guard, capture, guard again, commit. A failure leaves no snapshot.

use std::collections::BTreeSet;

use super::account::{Saved, rules_as_applied};
use super::contract::{check_root, lacks_its_files};
use super::elsewhere::state_outside;
use super::missing::{Earlier, had_content, missing_files, missing_places};
use super::new_roots::stays_out;
use super::options::CreateOptions;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::{escape_path, some_of};
use crate::capture::{Capture, Captured, Draft, Extras, Problem, SecretsGate, SnapshotWriter, StoredRoot};
use crate::config::{Context, Source, real_path, report_ineffective_excludes};
use crate::format::HistoryId;
use crate::format::snapshot::Origin;
use crate::maintain::mark_lost_packs;
use crate::manifest::{LeftOut, Verb};
use crate::ops::live::{Guards, LiveRoot, check_all, enter, foreign_restores, missing_root, open_each_root};
use crate::os::{Lock, Phase};
use crate::root::{Filter, Scan, StatCache};
use crate::snapshot::{Trees, check_name_is_free, in_snapshot};
use crate::store::{Store, retry_if_overtaken};

/// Makes the next snapshot of the history `id`.
pub(crate) fn save(
    context: &Context,
    store: &Store,
    source: &Source,
    id: &HistoryId,
    options: &CreateOptions,
) -> Result<Saved> {
    check_name_is_free(&store.state(), id, options.name.as_ref().map(|name| &name.0))?;
    options.annotations().check(store)?;
    let roots = open_each_root(context, source)?;
    let mut locks = Vec::new();
    let mut guards = Vec::new();
    for live in &roots {
        locks.push(enter(live, Lock::Shared, Some(store))?);
        guards.push(Guards::new(live, Verb::Create));
    }
    check_all(&mut guards)?;
    // Listing a remote store costs requests and time, so that is done only on demand.
    if !store.is_slow() || options.reread {
        avoid_lost_packs(context, store)?;
    }
    let gate = SecretsGate::new(store, id);
    let run = CreateRun { context, source, store, gate: &gate, id, options };
    let saved = retry_if_overtaken(|| run.capture_and_commit(&roots, &mut guards));
    context.system.progress.end();
    if saved.is_ok() {
        warn_of_secrets(context, &gate);
    }
    saved
}

pub(super) fn warn_of_secrets(context: &Context, gate: &SecretsGate<'_>) {
    if let Some(warning) = gate.warning() {
        context.warn(Topic::Key, warning);
    }
}

/// Keeps a new snapshot from relying on packs that are gone, and says so if there are any.
pub(crate) fn avoid_lost_packs(context: &Context, store: &Store) -> Result<()> {
    let faults = mark_lost_packs(store)?;
    if !faults.is_empty() {
        let message = format!(
            "in {}, {}; this snapshot does without, and {}",
            store.address(),
            some_of(&faults),
            context.advise(Remedy::FindAffected)
        );
        context.warn(Topic::Damage, message);
    }
    Ok(())
}

/// One create, of roots that are locked.
pub(super) struct CreateRun<'a> {
    pub context: &'a Context,
    pub source: &'a Source,
    pub store: &'a Store,
    pub gate: &'a SecretsGate<'a>,
    pub id: &'a HistoryId,
    pub options: &'a CreateOptions,
}

/// What there is to say about the roots so far, by their paths in the snapshot.
#[derive(Default)]
struct Findings {
    left_out: Vec<LeftOut>,
    problems: Vec<(RelPath, Problem)>,
    outside: Vec<String>,
    items: Vec<RelPath>,
}

impl CreateRun<'_> {
    fn capture_and_commit(&self, roots: &[LiveRoot<'_>], guards: &mut [Guards<'_>]) -> Result<Saved> {
        let Self { context, source, store, id, options, .. } = *self;
        let created = context.system.clock.now().into();
        let trees = Trees::open(store)?;
        let mut writer = SnapshotWriter::new(&trees)?;
        if !source.others.is_empty() {
            writer = writer.remembering_trees();
        }
        let stat_cache = if options.reread { StatCache::default() } else { StatCache::load(store.cache(), id) };
        let mut findings = Findings::default();
        let first = self.store_root(&roots[0], &writer, &stat_cache, &mut findings)?;
        let first = first.ok_or_else(|| missing_root(source))?;
        let mut others = Vec::new();
        for live in &roots[1..] {
            if stays_out(source, live, self.earlier())? {
                continue;
            }
            others.extend(live.as_other_root().zip(self.store_root(live, &writer, &stat_cache, &mut findings)?));
        }
        let StoredRoot { entry, totals, rules } = writer.join_roots(first, others)?;

        let Findings { left_out, problems, outside, items } = findings;
        let home = source.home(&context.places);
        let real_home = home.map(real_path);
        let draft = Draft {
            source: id.clone(),
            name: options.name.clone().map(|name| name.0),
            created,
            origin: Origin::Create,
            root: entry,
            totals,
            outside,
            rules: &rules,
            extras: Extras {
                annotations: options.annotations(),
                root: Some(&source.root),
                home,
                real_home: real_home.as_deref(),
                ..Extras::default()
            },
        };
        let same = if options.skips_if_unchanged() { writer.latest_if_alike(&draft)? } else { None };
        let is_unchanged = same.is_some();
        let snapshot = match same {
            Some(latest) => latest,
            None => writer.commit(draft, &mut || check_all(guards))?,
        };
        stat_cache.save(store.cache(), id);
        Ok(Saved { snapshot, left_out, problems, items, is_unchanged })
    }

    /// `None` if the root is missing, or all the files that it was to have.
    fn store_root(
        &self,
        live: &LiveRoot<'_>,
        writer: &SnapshotWriter<'_>,
        stat_cache: &StatCache,
        findings: &mut Findings,
    ) -> Result<Option<StoredRoot>> {
        let source = live.source;
        let captured = self.capture(live, writer, stat_cache)?;
        let scan = captured.as_ref().map(|captured| &captured.scan);
        let was_saved = |path: &RelPath| had_content(writer.trees, self.id, source, path);
        findings.outside.extend(missing_places(self.source, source, scan, was_saved));
        let Some(mut captured) = captured.filter(|captured| !lacks_its_files(source, &captured.scan)) else {
            return Ok(None);
        };
        // A file that was removed after the walk is no problem, unless the manifest requires it.
        let vanished = captured.problems.extract_if(.., |(_, problem)| *problem == Problem::Vanished);
        let vanished: BTreeSet<RelPath> = vanished.map(|(path, _)| path).collect();
        check_root(source, &captured.scan, &vanished)?;
        captured.scan.left_out.retain(|left_out| source.concerns(&left_out.path));
        let scan = captured.scan;
        if source.root_name.is_none() {
            report_ineffective_excludes(self.context, source, Some(&scan));
        }
        findings.outside.extend(state_outside(self.source, live, &scan)?.into_iter().map(|one| one.sentence));
        findings.outside.extend(foreign_restores(live, &scan.left_out)?);

        let whole = |path: &RelPath| in_snapshot(source.root_name.as_ref(), path);
        let items = source.compiled.items();
        findings
            .items
            .extend(items.iter().filter(|item| scan.find(item).is_some() && !vanished.contains(item)).map(whole));
        findings.problems.extend(captured.problems.into_iter().map(|(path, problem)| (whole(&path), problem)));
        let mut rules = rules_as_applied(source, &scan.left_out);
        // Each single file is like a root of its own, which a restore passes over if the snapshot lacks it.
        rules.excludes.found.extend(missing_files(source, &scan).iter().map(RelPath::to_string));
        findings.left_out.extend(scan.left_out.into_iter().map(|one| LeftOut { path: whole(&one.path), ..one }));
        Ok(Some(StoredRoot { entry: captured.root, totals: captured.totals, rules }))
    }

    /// Walks a root, and hands its files to the writer.
    fn capture(
        &self,
        live: &LiveRoot<'_>,
        writer: &SnapshotWriter<'_>,
        stat_cache: &StatCache,
    ) -> Result<Option<Captured>> {
        let source = live.source;
        let root = live.root();
        let previous = live.previous(writer.trees, self.id)?;
        let allow_partial = self.options.allow_partial || source.config.allow_partial;
        // The user can make a file readable, but cannot keep other programs from changing or moving theirs. So only an
        // unreadable path fails the snapshot, or any problem with a path that the manifest makes essential.
        let tolerates = |path: &RelPath, problem: &Problem| {
            (allow_partial || !matches!(problem, Problem::Unreadable(_))) && !source.compiled.is_essential(path)
        };
        let captured = live.filter()?.retry_if_a_mount_ignores_case(root, |filter, check_case| {
            let capture = Capture {
                root,
                filter,
                writer,
                previous: previous.as_ref(),
                stat_cache,
                tolerates: &tolerates,
                ignore_constraints: false,
                reuses_directories: false,
                vet: &|scan| {
                    check_case(scan)?;
                    self.check_walk(source, filter, scan)
                },
            };
            capture.run(Phase::Saving)
        });
        match captured {
            Ok(captured) => Ok(captured),
            // A busy database and a path that keeps moving are unreadable too, and come with advice of their own.
            Err(error) if error.kind() != ErrorKind::Unreadable || error.hint().is_some() => Err(error),
            // A partial snapshot was asked for already, or the manifest may require the very path.
            Err(error) if allow_partial || !source.compiled.items().is_empty() => {
                Err(error.with_hint("nothing was saved; make it readable"))
            }
            Err(error) => Err(error.with_remedy(Remedy::AllowPartialSnapshot)),
        }
    }

    /// Refuses a walk of one of the roots that must not become a snapshot, before any file is read.
    pub fn check_walk(&self, source: &Source, filter: &Filter, scan: &Scan) -> Result<()> {
        check_root(source, scan, &BTreeSet::new())?;
        self.gate.check_walk(&filter.compiled, scan)?;
        // A root that a manifest adds may well be emptied, and is hardly a disk of its own.
        let is_the_users = self.source.declaration_of(source).is_none();
        let is_empty = source.files.is_empty() && scan.root.children.is_empty();
        if is_empty && is_the_users && !self.options.allow_empty && self.earlier().had_content(source, &RelPath::root())
        {
            let message = format!("{} has nothing to save, though its last snapshot had", escape_path(&source.root));
            return Err(Error::new(ErrorKind::Refused, message)
                .with_path(&source.root)
                .with_remedy(Remedy::AllowEmpty));
        }
        Ok(())
    }

    pub fn earlier(&self) -> Earlier<'_> {
        Earlier { store: self.store, history: self.id }
    }
}
