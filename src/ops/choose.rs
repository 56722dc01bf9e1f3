//! From the words that a user has for a snapshot to the snapshot itself.

use std::sync::Arc;

use super::live::recover_if_possible;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::config::{Context, Stores, host_for_reading};
use crate::format::HistoryId;
use crate::format::store::{Listing, State, Version};
use crate::snapshot::{Selector, Snapshot, SourceRef, Trees, select};
use crate::store::Store;

/// A snapshot, and the means to read it.
pub(crate) struct Chosen {
    pub trees: Arc<Trees>,
    pub snapshot: Snapshot,
}

impl Chosen {
    pub fn load(store: &Store, source: &HistoryId, listing: &Listing) -> Result<Self> {
        let trees = Arc::new(Trees::open(store)?);
        Ok(Self { snapshot: Snapshot::load(&trees, source, listing)?, trees })
    }

    /// Data that is missing because the snapshot has been forgotten and collected since is no damage.
    pub fn explain(&self, error: Error) -> Error {
        let Snapshot { source, listing, .. } = &self.snapshot;
        if error.kind() == ErrorKind::Damaged && self.trees.store().has_forgotten(source, listing.id) {
            return Error::new(
                ErrorKind::NotFound,
                format!("{source} {} has been forgotten meanwhile", listing.version),
            );
        }
        error
    }
}

/// The history that a user means. They are told if that is another host's.
pub(crate) fn choose_history(context: &Context, store: &Store, source: &SourceRef) -> Result<HistoryId> {
    let host = host_for_reading(context)?;
    let id = source.resolve(&store.state(), &host)?;
    if source.host.is_none() && id.host != host {
        context.note(Topic::OtherHost, format!("This host has no snapshots of {}; using {id}.", id.name));
    }
    Ok(id)
}

/// The history that a user means to change. Unlike the verbs that only read, those never fall back on another host's.
pub(crate) fn choose_exact_history(context: &Context, state: &State, source: &SourceRef) -> Result<HistoryId> {
    let host = host_for_reading(context)?;
    SourceRef { name: source.name.clone(), host: Some(source.on(&host).host) }.resolve(state, &host)
}

/// An interrupted restore of the source is rolled back first, since that takes its safety snapshot off the list.
pub(crate) fn choose(context: &Context, store: &Store, source: &SourceRef, selector: &Selector) -> Result<Chosen> {
    recover_if_possible(context, &source.name, Some(store));
    // Safety snapshots are filed under the host that restored, even if it restored another host's snapshot.
    let id = if selector.is_safety() {
        source.on(&host_for_reading(context)?)
    } else {
        choose_history(context, store, source)?
    };
    Chosen::load(store, &id, select(&store.state(), &id, selector, &context.now())?)
}

/// As [`choose`], in the main store. If that lacks the source, the error points to a remote that has it.
pub(crate) fn choose_to_restore(context: &Context, source: &SourceRef, selector: &Selector) -> Result<Chosen> {
    let stores = Stores::new(context);
    let mut has_history = false;
    let chosen = stores.main().and_then(|store| {
        has_history = store.state().all_snapshots().any(|(id, one)| id.name == source.name && !one.version.is_safety());
        choose(context, &store, source, selector)
    });
    match chosen {
        Err(error) if error.kind() == ErrorKind::NotFound && !has_history && !context.is_about_checkpoints() => {
            let has_source = |store: Store| store.state().all_snapshots().any(|(id, _)| id.name == source.name);
            match context.config.remotes.keys().find(|name| stores.remote(name).is_ok_and(has_source)) {
                Some(remote) => Err(error
                    .with_remedy(Remedy::RestoreFromRemote { remote: remote.to_string(), source: source.to_string() })),
                None => Err(error),
            }
        }
        chosen => chosen,
    }
}

/// The safety snapshot that an undo puts back: the one with this number, or else the newest.
pub(crate) fn choose_undo(context: &Context, store: &Store, source: &SourceRef, number: Option<u64>) -> Result<Chosen> {
    let state = store.state();
    let snapshots = state.snapshots(&source.on(&host_for_reading(context)?));
    let numbers = snapshots.iter().filter_map(|listing| match listing.version {
        Version::Safety(number) => Some(number),
        _ => None,
    });
    let Some(number) = number.or(numbers.max()) else {
        return Err(Error::new(ErrorKind::NotFound, format!("there is no restore of {source} to undo"))
            .with_remedy(Remedy::NothingToUndo));
    };
    choose(context, store, source, &Selector::safety(number))
}
