//! What a store has of a lost machine: its config, and one snapshot of each source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::options::RecoverOptions;
use super::undo::Receipt;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::{count, size, some_of};
use crate::config::{Context, PortableConfig, RootConfig, SourceConfig, Sources, manifest_name, usual_root};
use crate::format::store::{Listing, State, Version};
use crate::format::{HistoryId, Label};
use crate::manifest::{Rules, profile};
use crate::ops::choose::Chosen;
use crate::ops::saved_config::{config_history, load_config};
use crate::report::{SnapshotDetails, SourceFailure};
use crate::snapshot::{Trees, has_shrunk, is_config_history, latest, rules_of, select};
use crate::store::Store;

pub(super) struct LostMachine {
    pub host: Label,
    /// It has an entry for each of `snapshots`.
    pub config: PortableConfig,
    pub snapshots: BTreeMap<Label, Chosen>,
    pub not_recovered: Vec<SourceFailure>,
    pub warnings: Vec<String>,
}

pub(super) fn find(context: &Context, store: &Store, options: &RecoverOptions) -> Result<LostMachine> {
    let state = store.state();
    let host = choose_host(context, &state, options)?;
    let (config, saved_at) = saved_config(context, store, &host, options)?.unzip();
    let config = config.unwrap_or_default();
    let configured: BTreeSet<Label> = config.sources().filter_map(|(name, _)| name.parse().ok()).collect();

    let mut names: BTreeSet<Label> = options.sources.iter().cloned().collect();
    if names.is_empty() {
        names.clone_from(&configured);
        let mut removed = Vec::new();
        for history in
            saved_histories(&state).filter(|history| history.host == host && !configured.contains(&history.name))
        {
            // The config is saved whenever it has changed, so an older history that it lacks is no source any more.
            if latest(state.snapshots(history))
                .is_some_and(|last| Some(last.created) > saved_at.as_ref().map(|saved| saved.created))
            {
                names.insert(history.name.clone());
            } else {
                removed.push(&history.name);
            }
        }
        if !removed.is_empty() {
            let message =
                format!("Passing over what was no source any more, unless it is named: {}.", some_of(&removed));
            context.note(Topic::Source, message);
        }
        // Settings that are approved later must not bring in sources without their files.
        if options.settings_only && names.iter().any(|name| context.config.sources.contains_key(name)) {
            names.retain(|name| context.config.sources.contains_key(name));
        }
    }

    let mut lost =
        LostMachine { host, config, snapshots: BTreeMap::new(), not_recovered: Vec::new(), warnings: Vec::new() };
    // Of two sources that are both taken to belong at a profile's root, the one with a profile's name does.
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|name| profile::text(name.as_str()).is_err());
    for name in names {
        if let Err(error) = lost.add(context, store, &name, options, configured.contains(&name)) {
            if error.kind() == ErrorKind::Interrupted {
                return Err(error);
            }
            lost.not_recovered.push(SourceFailure { source: name, error: context.reword(error) });
        }
    }
    Ok(lost)
}

fn saved_histories(state: &State) -> impl Iterator<Item = &HistoryId> {
    state.histories.keys().filter(|history| !is_config_history(history) && latest(state.snapshots(history)).is_some())
}

fn choose_host(context: &Context, state: &State, options: &RecoverOptions) -> Result<Label> {
    let mut hosts = BTreeMap::new();
    for history in
        saved_histories(state).filter(|one| options.sources.is_empty() || options.sources.contains(&one.name))
    {
        let last = hosts.entry(&history.host).or_insert(None);
        *last = latest(state.snapshots(history)).map(|listing| listing.created).max(*last);
    }
    let mut listed = Vec::new();
    for (host, last) in &hosts {
        listed.extend(
            last.map(|last| format!("{host} (last saved {:.0})", context.zone.get().to_datetime(last.timestamp()))),
        );
    }
    let listed = listed.join(", ");
    let of_what = if options.sources.is_empty() { String::new() } else { format!(" of {}", some_of(&options.sources)) };
    // An approval is about the last recovery, even if this machine has saved snapshots of its own since.
    let last_host = Receipt::last_host(context).filter(|host| options.goes_on() && hosts.contains_key(host));
    match (&options.host.clone().or(last_host), &Vec::from_iter(hosts.keys())[..]) {
        (Some(host), _) if hosts.contains_key(host) => Ok(host.clone()),
        (None, [only]) => Ok((**only).clone()),
        (_, []) => Err(Error::new(ErrorKind::NotFound, format!("the store has no snapshots{of_what}"))
            .with_remedy(Remedy::ListSnapshots)),
        (Some(host), _) => {
            let message = format!("the store has no snapshots{of_what} from {host}, but from {listed}");
            Err(Error::new(ErrorKind::NotFound, message).with_remedy(Remedy::ChooseHost))
        }
        (None, _) => {
            let message = format!("the store has snapshots{of_what} from several machines: {listed}");
            Err(Error::new(ErrorKind::Ambiguous, message).with_remedy(Remedy::ChooseHost))
        }
    }
}

/// The config of the chosen time or, if none was saved by then, the first.
fn saved_config(
    context: &Context,
    store: &Store,
    host: &Label,
    options: &RecoverOptions,
) -> Result<Option<(PortableConfig, Listing)>> {
    let state = store.state();
    let id = config_history(host)?;
    let Some(listing) = select(&state, &id, &options.selector, &context.now()).ok().or(state.snapshots(&id).first())
    else {
        context.note(
            Topic::Source,
            format!("The store has no config of {host}, so its sources are taken from their snapshots."),
        );
        return Ok(None);
    };
    match load_config(&Trees::open(store)?, listing) {
        Ok(config) => Ok(Some((config, listing.clone()))),
        Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Invalid | ErrorKind::Limit) => {
            context.warn(
                Topic::Damage,
                format!("the saved config cannot be read, so the sources are taken from their snapshots: {error}"),
            );
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

impl LostMachine {
    fn add(
        &mut self,
        context: &Context,
        store: &Store,
        name: &Label,
        options: &RecoverOptions,
        is_configured: bool,
    ) -> Result<()> {
        let state = store.state();
        let id = HistoryId { name: name.clone(), host: self.host.clone() };
        let listing = select(&state, &id, &options.selector, &context.now())?;
        let chosen = Chosen::load(store, &id, listing)?;
        if !is_configured && !context.config.sources.contains_key(name) {
            self.configure_from_snapshot(context, &chosen)?;
        }
        if let Some(before) = before_wipe(state.snapshots(&id), listing) {
            let holds =
                |one: &Listing| format!("{} has {} of {}", one.version, count(one.files, "file"), size(one.bytes));
            let time = format!("{:.0}", context.zone.get().to_datetime(before.created.timestamp()));
            let advice = context.advise(Remedy::RecoverEarlier { name: name.to_string(), time });
            self.warnings.push(format!(
                "{name} may have been wiped: {}, where {}; {advice}",
                holds(listing),
                holds(before)
            ));
        }
        self.snapshots.insert(name.clone(), chosen);
        Ok(())
    }

    fn has_source_at(&self, context: &Context, root: &Path) -> bool {
        let mut roots = self.config.sources().filter_map(|(_, source)| source.get("root")?.as_str());
        roots.any(|other| context.places.resolve(other) == root) || Sources::new(context).with_root(root).is_some()
    }

    /// For a source that the saved config lacks, as every one does that release 0.1 saved.
    fn configure_from_snapshot(&mut self, context: &Context, Chosen { trees, snapshot }: &Chosen) -> Result<()> {
        let name = snapshot.source.name.as_str();
        let rules = rules_of(&snapshot.record)?;
        let manifest = rules.profile.as_ref().and_then(|name| profile::load(name).ok());
        let SnapshotDetails { root, home, .. } = SnapshotDetails::of(snapshot);
        let root = match (root, home) {
            (Some(root), Some(home)) => {
                Some(root.strip_prefix(home).map(|rest| Path::new("~").join(rest)).unwrap_or(root))
            }
            // It was in a sandbox.
            (Some(_), None) => None,
            (None, _) => {
                let usual = manifest.as_ref().and_then(|manifest| usual_root(context, manifest));
                usual.filter(|usual| profile::text(name).is_ok() || !self.has_source_at(context, usual))
            }
        };
        if root.is_none() {
            let remedy = Remedy::SayWhereItBelongs { name: name.to_owned(), history: snapshot.source.to_string() };
            return Err(Error::new(ErrorKind::NotFound, "the store does not say where it belongs").with_remedy(remedy));
        }

        let mut config = SourceConfig { root, exclude: rules.excludes.patterns.clone(), ..SourceConfig::default() };
        config.add_conditions(&rules.excludes);
        for (name, other) in trees.root_index(&snapshot.record)? {
            config.roots.insert(name, RootConfig { root: other.root.into(), files: other.files });
        }
        let rules = rules.without_excludes();
        if manifest.is_some() {
            config.profile = rules.profile;
        } else if rules != Rules::default() {
            self.config.files.insert(manifest_name(name), rules.to_manifest_text().into_bytes());
            config.manifest = Some(PathBuf::from(manifest_name(name)));
        }
        self.config.add_source(&context.places, name, &config)
    }
}

/// The last snapshot before the source shrank to half or less, unless it had grown back by `chosen`.
fn before_wipe<'a>(snapshots: &'a [Listing], chosen: &Listing) -> Option<&'a Listing> {
    let is_earlier =
        |one: &&Listing| matches!(one.version, Version::Saved(_)) && !one.backdated && one.version <= chosen.version;
    let mut earlier: Vec<&Listing> = snapshots.iter().filter(is_earlier).collect();
    earlier.sort_by_key(|listing| listing.version);
    let mut shrinks = earlier.array_windows().rev().filter(|[before, after]| has_shrunk(before, after));
    shrinks.find(|[before, _]| has_shrunk(before, chosen)).map(|[before, _]| *before)
}
