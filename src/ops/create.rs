//! `snapshot create`: recover, guard, capture, guard again, commit. A failure leaves no snapshot.

use std::collections::BTreeSet;

use super::contract::check_root;
use super::guards::Guards;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::{escape_path, some_of};
use crate::capture::{Capture, Draft, Problem, SnapshotWriter, check_secrets};
use crate::config::{Machine, Source};
use crate::format::SourceId;
use crate::maintain::mark_lost_packs;
use crate::manifest::{Class, LeftOut, Reason, Rules, Verb};
use crate::os::{Lock, Phase};
use crate::root::{DatabaseStat, Filter, Root, Scan, Selection, StatCache, database_of, reserved};
use crate::snapshot::{Entry, Origin, Record, Snapshot, SnapshotName, Trees, check_name_is_free, latest};
use crate::store::{Store, retry_if_overtaken, unless_damaged};

#[derive(Clone, Debug, Default)]
pub(crate) struct CreateOptions {
    pub name: Option<SnapshotName>,
    pub allow_partial: bool,
    pub allow_empty: bool,
    /// Read every file, whatever the stat cache says.
    pub reread: bool,
}

pub(crate) struct Created {
    pub snapshot: Snapshot,
    /// What the rules left out.
    pub left_out: Vec<LeftOut>,
    pub problems: Vec<(RelPath, Problem)>,
    /// Which of the manifest's required and optional paths the snapshot has.
    pub items: Vec<RelPath>,
}

pub(crate) struct Preview {
    pub scan: Scan,
    /// The files in `scan` that would be folded into their databases.
    pub journals: BTreeSet<RelPath>,
    /// As in a snapshot's record.
    pub outside: Vec<String>,
}

impl Created {
    /// Whether something that belongs in the snapshot is not in it as it should be.
    pub fn has_gaps(&self) -> bool {
        self.snapshot.record.gaps > 0 || self.problems.iter().any(|(_, problem)| problem.is_shortfall())
    }
}

/// The root entry of a source's latest snapshot, if it has one that can be read.
pub(crate) fn latest_root(trees: &Trees, source: &SourceId) -> Result<Option<Entry>> {
    let state = trees.store().state();
    let record = latest(state.snapshots(source)).map(|listing| unless_damaged(Record::load(trees, &listing.id)));
    Ok(record.transpose()?.flatten().map(|record| record.root))
}

/// The source's rules, with the paths that they would keep and that were left out for what was found there.
pub(super) fn rules_as_applied(source: &Source, left_out: &[LeftOut]) -> Rules {
    let is_kept = |path| {
        matches!(source.compiled.classify(path, true), Class::Keep(_))
            || matches!(source.compiled.classify(path, false), Class::Keys(_))
    };
    let found = left_out
        .iter()
        .filter(|one| one.reason != Reason::Socket && reserved(&one.path).is_none() && is_kept(&one.path));
    let mut rules = source.compiled.rules().clone();
    rules.excludes.found = found.map(|one| one.path.to_string()).collect();
    rules
}

pub(crate) fn missing_root(source: &Source) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("the root of {} does not exist: {}", source.name, escape_path(&source.root)),
    )
    .with_hint("check that its disk is mounted")
}

/// Refuses a walk that must not become a snapshot.
fn vet(
    store: &Store,
    source: &Source,
    filter: &Filter,
    id: &SourceId,
    options: &CreateOptions,
    scan: &Scan,
) -> Result<()> {
    check_root(source, scan, &BTreeSet::new())?;
    check_secrets(store, &filter.compiled, scan)?;
    let had_files = latest(store.state().snapshots(id)).is_some_and(|listing| listing.files > 0);
    if had_files && scan.root.children.is_empty() && !options.allow_empty {
        let message = format!("{} has nothing to save, though its last snapshot had", escape_path(&source.root));
        return Err(Error::new(ErrorKind::Refused, message).with_remedy(Remedy::AllowEmpty));
    }
    Ok(())
}

impl Machine {
    /// The filter for a source's whole root.
    pub fn filter_of(&self, source: &Source, root: &dyn Root) -> Result<Filter> {
        source.check_exclude_files()?;
        let own_files = self.own_files()?;
        if root.is_local() && root.stat(&RelPath::root())?.is_some_and(|stat| own_files.contains(&stat.identity())) {
            let message =
                format!("{} is one of snapkeep's own directories, which are never sources", escape_path(&source.root));
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let mut compiled = source.compiled.clone();
        if compiled.has_patterns() && root.ignores_case(&RelPath::root())? == Some(true) {
            compiled = compiled.ignoring_case_in(vec![RelPath::root()])?.into();
        }
        Ok(Filter { compiled, selection: Selection::All, own_files, keep_empty_ancestors: false })
    }

    /// What a create would take in. It fails where a create would be refused, and stores nothing.
    pub fn preview(&self, store: Option<&Store>, source: &Source, options: &CreateOptions) -> Result<Preview> {
        let root = self.root_of(source)?;
        let _entered = self.enter(source, &*root, Lock::Shared, None)?;
        Guards::new(self, source, &*root, Verb::Create).check()?;
        let filter = &mut self.filter_of(source, &*root)?;
        let scan = filter.scan(&*root)?.ok_or_else(|| missing_root(source))?;
        self.report_ineffective_excludes(source, Some(&scan));
        match store {
            Some(store) => {
                let id = SourceId { name: source.name.clone(), host: self.reading_host()? };
                check_name_is_free(&store.state(), &id, options.name.as_ref().map(|name| &name.0))?;
                vet(store, source, filter, &id, options, &scan)?;
            }
            None => check_root(source, &scan, &BTreeSet::new())?,
        }
        let (mut journals, mut owners) = (Vec::new(), Vec::new());
        scan.each(&mut |dir, found| {
            let path = dir.join(&found.name);
            if let Some(owner) = database_of(&path)
                && scan.find(&owner).is_some_and(|found| found.stat.is_file())
            {
                owners.push(owner);
                journals.push(path);
            }
        });
        let journals = journals.into_iter().zip(root.find_databases(&owners)?);
        let is_own = |journal: &RelPath, database: &DatabaseStat| {
            database.own_suffixes().any(|suffix| journal.bytes().ends_with(suffix.as_bytes()))
        };
        let journals =
            journals.filter_map(|(journal, database)| is_own(&journal, &database.ok()??).then_some(journal)).collect();
        let mut outside = self.state_outside(source, &*root, &scan)?;
        outside.extend(self.foreign_restores(source, &*root, &scan.left_out)?);
        Ok(Preview { outside, journals, scan })
    }

    pub fn create(&self, store: &Store, source: &Source, options: &CreateOptions) -> Result<Created> {
        let id = SourceId { name: source.name.clone(), host: self.host()? };
        check_name_is_free(&store.state(), &id, options.name.as_ref().map(|name| &name.0))?;
        let root = self.root_of(source)?;
        let _entered = self.enter(source, &*root, Lock::Shared, Some(store))?;
        let mut guards = Guards::new(self, source, &*root, Verb::Create);
        guards.check()?;
        self.avoid_lost_packs(store, options.reread)?;
        let created = retry_if_overtaken(|| self.capture(store, source, &id, &*root, options, &mut guards));
        self.system.progress.end();
        created
    }

    /// Keeps a new snapshot from resting on packs that are gone, and says so if there are any.
    /// Listing a remote store costs requests and time, so that is done only on demand.
    pub(super) fn avoid_lost_packs(&self, store: &Store, even_if_remote: bool) -> Result<()> {
        if store.backend().is_remote() && !even_if_remote {
            return Ok(());
        }
        let faults = mark_lost_packs(store)?;
        if !faults.is_empty() {
            self.user.warn(&format!(
                "in {}, {}; this snapshot does without, and `snapkeep verify` shows which earlier ones are affected",
                store.address(),
                some_of(&faults)
            ));
        }
        Ok(())
    }

    fn capture(
        &self,
        store: &Store,
        source: &Source,
        id: &SourceId,
        root: &dyn Root,
        options: &CreateOptions,
        guards: &mut Guards<'_>,
    ) -> Result<Created> {
        let created = self.system.clock.now().into();
        let trees = Trees::open(store)?;
        let writer = SnapshotWriter::new(&trees)?;
        let stat_cache = if options.reread { StatCache::default() } else { StatCache::load(store.cache(), id) };
        let (earlier, items) = (latest_root(&trees, id)?, source.compiled.items());
        let allow_partial = options.allow_partial || source.config.allow_partial;
        let captured = self.filter_of(source, root)?.fitting_to_mounts(root, |filter, check| {
            let capture = Capture {
                root,
                filter,
                writer: &writer,
                earlier: earlier.as_ref(),
                stat_cache: &stat_cache,
                // What other programs do to their files is nothing that the user can mend, so it never costs the rest.
                tolerates: &|path, problem| {
                    (allow_partial || !matches!(problem, Problem::Unreadable(_))) && !source.compiled.is_essential(path)
                },
                ignore_constraints: false,
                vet: &|scan| check(scan).and_then(|()| vet(store, source, filter, id, options, scan)),
            };
            capture.run(Phase::Saving)
        });
        let captured = captured.map_err(|error| match error.kind() {
            _ if error.hint().is_some() => error,
            ErrorKind::Unreadable if allow_partial || !items.is_empty() => {
                error.with_hint("nothing was saved; make it readable")
            }
            ErrorKind::Unreadable => error.with_remedy(Remedy::AllowPartialSnapshot),
            _ => error,
        });
        let mut captured = captured?.ok_or_else(|| missing_root(source))?;
        let vanished = captured
            .problems
            .extract_if(.., |(_, problem)| *problem == Problem::Vanished)
            .map(|(path, _)| path)
            .collect();
        check_root(source, &captured.scan, &vanished)?;
        self.report_ineffective_excludes(source, Some(&captured.scan));
        let mut outside = self.state_outside(source, root, &captured.scan)?;
        outside.extend(self.foreign_restores(source, root, &captured.scan.left_out)?);
        let items = items
            .iter()
            .filter(|item| captured.scan.find(item).is_some() && !vanished.contains(item))
            .cloned()
            .collect();
        let Scan { left_out, root: walked, .. } = captured.scan;
        drop(walked);

        let (name, rules) = (options.name.clone().map(|name| name.0), &rules_as_applied(source, &left_out));
        let draft = Draft {
            source: id.clone(),
            name,
            created,
            origin: Origin::Create,
            root: captured.root,
            totals: captured.totals,
            outside,
            rules,
        };
        let snapshot = writer.commit(draft, &mut || guards.check())?;
        stat_cache.save(store.cache(), id);
        Ok(Created { snapshot, left_out, problems: captured.problems, items })
    }
}
