//! A create: lock and recover, guard, capture, guard again, commit. A failure leaves no snapshot.

use std::collections::BTreeSet;

use super::account::{Saved, rules_as_applied};
use super::contract::check_root;
use super::elsewhere::state_outside;
use super::options::CreateOptions;
use super::target::{CreateTarget, find_target};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::{escape_path, some_of};
use crate::capture::{Capture, Captured, Draft, Extras, Problem, SnapshotWriter, check_secrets};
use crate::config::{Context, Source, Stores, host_for_writing, report_ineffective_excludes};
use crate::format::HistoryId;
use crate::format::snapshot::Origin;
use crate::maintain::mark_lost_packs;
use crate::manifest::Verb;
use crate::ops::adopt::{add_after_use, reserve_name};
use crate::ops::live::{Guards, LiveRoot, enter, foreign_restores, missing_root};
use crate::os::{Lock, Phase};
use crate::report::CreateReport;
use crate::root::{Filter, Scan, StatCache};
use crate::snapshot::{Trees, check_name_is_free, latest, previous_root};
use crate::store::{Store, retry_if_overtaken};

/// Saves a target in the main store.
pub(crate) fn create(context: &Context, target: &CreateTarget, options: &CreateOptions) -> Result<CreateReport> {
    let found = find_target(context, target, &options.excludes)?;
    let store = Stores::for_one_create(context).main_for_writing()?;
    let _name = if found.new.is_some() { Some(reserve_name(context, &found.source)?) } else { None };
    let host = match found.host {
        Some(host) => host,
        None => host_for_writing(context)?,
    };
    let id = HistoryId { name: found.source.name.clone(), host };
    let mut report = save(context, &store, &found.source, &id, options)?.report(context, &found.source);
    store.save_digest();
    // A directory becomes a source only now, so that a second try with other excludes is the one that is remembered.
    if let Some(new) = &found.new {
        report.added_source = add_after_use(context, &id.name, new);
    }
    Ok(report)
}

/// Saves a source of the config in a store that is open already.
pub(crate) fn create_in(context: &Context, store: &Store, source: &Source) -> Result<CreateReport> {
    let id = HistoryId { name: source.name.clone(), host: host_for_writing(context)? };
    Ok(save(context, store, source, &id, &CreateOptions::default())?.report(context, source))
}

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
    let live = LiveRoot::open(context, source)?;
    let _lock = enter(&live, Lock::Shared, Some(store))?;
    let mut guards = Guards::new(&live, Verb::Create);
    guards.check()?;
    // Listing a remote store costs requests and time, so that is done only on demand.
    if !store.is_slow() || options.reread {
        avoid_lost_packs(context, store)?;
    }
    let run = CreateRun { live: &live, store, id, options };
    let saved = retry_if_overtaken(|| run.capture_and_commit(&mut guards));
    context.system.progress.end();
    saved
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

/// One create, of a root that is locked.
pub(super) struct CreateRun<'a> {
    pub live: &'a LiveRoot<'a>,
    pub store: &'a Store,
    pub id: &'a HistoryId,
    pub options: &'a CreateOptions,
}

impl CreateRun<'_> {
    fn capture_and_commit(&self, guards: &mut Guards<'_>) -> Result<Saved> {
        let Self { live, store, id, options } = *self;
        let LiveRoot { context, source, .. } = *live;
        let created = context.system.clock.now().into();
        let trees = Trees::open(store)?;
        let writer = SnapshotWriter::new(&trees)?;
        let stat_cache = if options.reread { StatCache::default() } else { StatCache::load(store.cache(), id) };
        let mut captured = self.capture(&writer, &stat_cache)?;

        // A file that was removed after the walk is no problem, unless the manifest requires it.
        let vanished = captured.problems.extract_if(.., |(_, problem)| *problem == Problem::Vanished);
        let vanished: BTreeSet<RelPath> = vanished.map(|(path, _)| path).collect();
        check_root(source, &captured.scan, &vanished)?;
        report_ineffective_excludes(context, source, Some(&captured.scan));
        let mut outside = state_outside(live, &captured.scan)?;
        outside.extend(foreign_restores(live, &captured.scan.left_out)?);
        let mut items = source.compiled.items();
        items.retain(|item| captured.scan.find(item).is_some() && !vanished.contains(item));

        // The walk is the largest thing in memory, and the commit does not need it.
        let Scan { left_out, root: walked, .. } = captured.scan;
        drop(walked);

        let draft = Draft {
            source: id.clone(),
            name: options.name.clone().map(|name| name.0),
            created,
            origin: Origin::Create,
            root: captured.root,
            totals: captured.totals,
            outside,
            rules: &rules_as_applied(source, &left_out),
            extras: Extras {
                annotations: options.annotations(),
                root: Some(&source.root),
                // A root that is reached through a command belongs to another user's home.
                home: source.via.is_none().then_some(&context.places.home),
                ..Extras::default()
            },
        };
        let snapshot = writer.commit(draft, &mut || guards.check())?;
        stat_cache.save(store.cache(), id);
        Ok(Saved { snapshot, left_out, problems: captured.problems, items })
    }

    /// Walks the root, and hands its files to the writer.
    fn capture(&self, writer: &SnapshotWriter<'_>, stat_cache: &StatCache) -> Result<Captured> {
        let source = self.live.source;
        let root = self.live.root();
        let previous = previous_root(writer.trees, self.id)?;
        let allow_partial = self.options.allow_partial || source.config.allow_partial;
        // The user can make a file readable, but cannot keep other programs from changing or moving theirs. So only an
        // unreadable path fails the snapshot, or any problem with a path that the manifest makes essential.
        let tolerates = |path: &RelPath, problem: &Problem| {
            (allow_partial || !matches!(problem, Problem::Unreadable(_))) && !source.compiled.is_essential(path)
        };
        let captured = self.live.filter()?.retry_if_a_mount_ignores_case(root, |filter, check_case| {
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
                    self.check_walk(filter, scan)
                },
            };
            capture.run(Phase::Saving)
        });
        match captured {
            Ok(Some(captured)) => Ok(captured),
            Ok(None) => Err(missing_root(source)),
            // A busy database and a path that keeps moving are unreadable too, and come with advice of their own.
            Err(error) if error.kind() != ErrorKind::Unreadable || error.hint().is_some() => Err(error),
            // A partial snapshot was asked for already, or the manifest may require the very path.
            Err(error) if allow_partial || !source.compiled.items().is_empty() => {
                Err(error.with_hint("nothing was saved; make it readable"))
            }
            Err(error) => Err(error.with_remedy(Remedy::AllowPartialSnapshot)),
        }
    }

    /// Refuses a walk that must not become a snapshot, before any file is read.
    pub fn check_walk(&self, filter: &Filter, scan: &Scan) -> Result<()> {
        let source = self.live.source;
        check_root(source, scan, &BTreeSet::new())?;
        check_secrets(self.store, &filter.compiled, scan)?;
        let had_files = latest(self.store.state().snapshots(self.id)).is_some_and(|listing| listing.files > 0);
        if had_files && scan.root.children.is_empty() && !self.options.allow_empty {
            let message = format!("{} has nothing to save, though its last snapshot had", escape_path(&source.root));
            return Err(Error::new(ErrorKind::Refused, message)
                .with_path(&source.root)
                .with_remedy(Remedy::AllowEmpty));
        }
        Ok(())
    }
}
