//! `snapshot restore` and `undo`: which snapshot, which root, and the order of the steps.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::create::latest_root;
use super::guards::Guards;
use super::overlap::check_no_foreign_restore;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::base::remedy::Remedy;
use crate::config::{Machine, NewSource, Source, SourceConfig};
use crate::format::{Label, SourceId};
use crate::manifest::{CompiledRules, LeftOut, Verb, profile};
use crate::os::Lock;
use crate::restore::{Applied, Extracted, Extraction, Options, Owner, Owners, Plan, Restore, apply, select_paths};
use crate::root::{
    CaseCheck, LocalRoot, LockRequest, Root, STAGING, Scratch, StatCache, WritableRoot, fitting_rules_to_mounts,
};
use crate::snapshot::{Selector, Snapshot, SourceRef, Trees, select};
use crate::store::{Store, Version};

/// A snapshot, and the means to read it.
pub(crate) struct Chosen {
    pub trees: Trees,
    pub snapshot: Snapshot,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ExtractOptions {
    pub paths: Vec<RelPath>,
    pub owner: Option<Owner>,
    pub allow_partial: bool,
    pub dry_run: bool,
}

impl Chosen {
    pub fn load(store: &Store, source: &SourceId, listing: &crate::store::Listing) -> Result<Self> {
        let trees = Trees::open(store)?;
        Ok(Self { snapshot: Snapshot::load(&trees, source, listing)?, trees })
    }
}

impl Source {
    /// Paths as the user typed them: relative to the root, or absolute inside it.
    pub fn paths(&self, typed: &[PathBuf]) -> Result<Vec<RelPath>> {
        paths_at(Some(&self.root), typed)
    }
}

fn paths_at(root: Option<&Path>, typed: &[PathBuf]) -> Result<Vec<RelPath>> {
    let real = root.map(crate::config::real_path);
    typed.iter().map(|path| RelPath::typed(path, root).or_else(|_| RelPath::typed(path, real.as_deref()))).collect()
}

/// The state that had been moved out of the root, which a restore of the whole snapshot lacks.
fn gaps_outside(snapshot: &Snapshot, paths: &[RelPath]) -> impl Iterator<Item = LeftOut> {
    snapshot.record.gaps_outside().filter(|_| paths.is_empty())
}

impl Machine {
    /// The history that a user means. They are told if that is another host's.
    pub fn history(&self, store: &Store, source: &SourceRef) -> Result<SourceId> {
        let host = self.reading_host()?;
        let id = source.resolve(&store.state(), &host)?;
        if source.host.is_none() && id.host != host {
            self.user.note(&format!("This host has no snapshots of {}; using {id}.", id.name));
        }
        Ok(id)
    }

    pub fn choose(&self, store: &Store, source: &SourceRef, selector: &Selector) -> Result<Chosen> {
        self.recover_if_possible(&source.name, Some(store));
        // Safety snapshots are filed under the host that restored, whosever snapshot it restored.
        let id = match selector {
            Selector::Version(Version::Safety(_)) => source.on(&self.reading_host()?),
            _ => self.history(store, source)?,
        };
        Chosen::load(store, &id, select(&store.state(), &id, selector, &self.zone)?)
    }

    /// The safety snapshot that `undo` puts back: the one named, or else the newest.
    pub fn choose_undo(&self, store: &Store, source: &SourceRef, version: Option<Version>) -> Result<Chosen> {
        let state = store.state();
        let versions = state.snapshots(&source.on(&self.reading_host()?)).iter().map(|listing| listing.version);
        let version = version.or(versions.filter(|version| version.is_safety()).max()).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no restore of {source} to undo"))
                .with_remedy(Remedy::NothingToUndo)
        })?;
        self.choose(store, source, &Selector::Version(version))
    }

    /// Paths as the user typed them: relative to the root of the source with this name, or absolute inside it.
    pub fn paths_in(&self, name: &Label, typed: &[PathBuf]) -> Result<Vec<RelPath>> {
        paths_at(self.source(name).ok().map(|source| source.root).as_deref(), typed)
    }

    /// Restores into a directory, overwriting nothing.
    pub fn extract(&self, chosen: &Chosen, to: &Path, options: &ExtractOptions) -> Result<Extracted> {
        let Chosen { trees, snapshot } = chosen;
        let (record, to) = (&snapshot.record, std::path::absolute(to).at("find", to)?);
        let selection = select_paths(trees, &record.root, &options.paths, &[&record.rules()?.compile()?])?;
        let actor = LocalRoot::new(&to, &self.system, Scratch::default()).actor()?;
        let owners = Owners::extracting(actor, options.owner, record, record.source.host == self.reading_host()?)?;
        let extraction = Extraction {
            trees,
            snapshot,
            selection: &selection,
            owners: &owners,
            to: &to,
            allow_partial: options.allow_partial,
        };
        let extracted = if options.dry_run { extraction.preview() } else { extraction.run() };
        self.system.progress.end();
        let mut extracted = extracted?;
        extracted.gaps.extend(gaps_outside(snapshot, &options.paths));
        Ok(extracted)
    }

    /// The source that a snapshot is restored into, with what has to be added to the config if there is none.
    /// The store can only ever suggest a built-in profile, whose usual root is then used.
    pub fn target_of(&self, snapshot: &Snapshot) -> Result<(Source, Option<NewSource>)> {
        let name = &snapshot.source.name;
        if self.config.sources.contains_key(name) {
            return Ok((self.source(name)?, None));
        }
        let rules = snapshot.record.rules()?;
        let manifest = rules.profile.as_ref().and_then(|name| profile::load(name).ok());
        let Some(root) = manifest.and_then(|manifest| self.usual_root(&manifest)) else {
            let hint = format!(
                "use --to DIR, or say where it belongs with `snapkeep source add {name} DIR --from {}`",
                snapshot.source
            );
            return Err(self.no_such_source(name).with_hint(hint));
        };
        if let Some(existing) = self.source_at(&root) {
            return Ok((self.source(&existing)?, None));
        }
        let mut new = NewSource { config: SourceConfig { root: Some(root), ..SourceConfig::default() }, shields: None };
        self.adopt_rules(name, &rules, &mut new.config)?;
        Ok((self.draft_source(name, &new)?.0, Some(new)))
    }

    /// Plans a restore in place, and carries it out if there is anything to do and `approve` agrees.
    pub fn restore(
        &self,
        chosen: &Chosen,
        target: &Source,
        options: &Options,
        approve: &mut dyn FnMut(&Plan) -> Result<bool>,
    ) -> Result<(Plan, Option<Applied>)> {
        let target = &self.with_known_excludes(target, chosen)?;
        let Chosen { trees, snapshot } = chosen;
        let (store, root) = (trees.store(), self.root_of(target)?);
        let id = SourceId { name: target.name.clone(), host: self.host()? };
        let mut entered = self.enter(target, &*root, Lock::Exclusive, Some(store))?;
        let mut guards = Guards::new(self, target, &*root, Verb::Restore);
        guards.check()?;
        let earlier = latest_root(trees, &id)?;
        let own_files = self.filter_of(target, &*root)?.own_files;
        let stat_cache = StatCache::load(store.cache(), &id);
        let ignores_case = root.ignores_case(&RelPath::root())?;
        let mut compiled = target.compiled.clone();
        if ignores_case == Some(true) {
            compiled = Arc::new(compiled.ignoring_case_in(vec![RelPath::root()])?);
        }
        let restore = Restore {
            trees,
            snapshot,
            options,
            root: &*root,
            target: &id,
            compiled: &target.compiled,
            own_files: &own_files,
            earlier: earlier.as_ref(),
            stat_cache: &stat_cache,
        };
        let plan_under = |compiled: &Arc<CompiledRules>, check: &CaseCheck<'_>| {
            make_plan(&Restore { compiled, ..restore }, &guards, check)
        };
        let mut plan = fitting_rules_to_mounts(&*root, &mut compiled, plan_under)?;
        if !approve(&plan)? || plan.items.is_empty() {
            return Ok((plan, None));
        }
        root.make()?;
        entered.lock_root(target, &*root, Lock::Exclusive)?;
        let base = plan.base.clone();
        let ignores_case = if base.is_root() { ignores_case } else { root.ignores_case(&base)? };
        if ignores_case.is_none() && proves_to_ignore_case(&*root, &base)? {
            compiled = Arc::new(compiled.ignoring_case_in(vec![base])?);
            plan = fitting_rules_to_mounts(&*root, &mut compiled, plan_under)?;
        }
        let restore = Restore { compiled: &compiled, ..restore };
        let applied = apply(&restore, &plan, &self.journal_of(target), &mut || guards.check());
        self.system.progress.end();
        Ok((plan, Some(applied?)))
    }
}

fn make_plan(restore: &Restore<'_>, guards: &Guards<'_>, check: &CaseCheck<'_>) -> Result<Plan> {
    let mut plan = restore.plan(check)?;
    check_no_foreign_restore(restore.root, &plan.untouched)?;
    plan.gaps.extend(gaps_outside(restore.snapshot, &restore.options.paths));
    plan.untouched.retain(|left_out| !guards.made.contains(&left_out.path));
    drop(restore.hold_databases(&plan)?);
    Ok(plan)
}

/// An empty disk shows whether it ignores case only once something is on it, so this puts a directory there for a moment.
fn proves_to_ignore_case(root: &dyn Root, dir: &RelPath) -> Result<bool> {
    let _held = root.lock(&LockRequest::Directory(dir.join(&Name::new(STAGING.as_bytes())?)))?;
    Ok(root.ignores_case(dir)? == Some(true))
}
