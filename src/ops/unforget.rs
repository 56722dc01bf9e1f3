//! Putting forgotten snapshots back on the list, for as long as gc has not taken them.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::config::{Context, Stores, host_for_reading};
use crate::maintain;
use crate::report::{SnapshotInfo, UnforgetReport};
use crate::snapshot::{Selector, SourceRef, select};

/// Without selectors, it brings back all of the source's.
pub(crate) fn unforget(context: &Context, source: &SourceRef, selectors: &[Selector]) -> Result<UnforgetReport> {
    let store = Stores::new(context).main()?;
    store.check_writable()?;
    let forgotten = maintain::forgotten(&store)?;
    if forgotten.histories.keys().all(|history| history.name != source.name) {
        let message = format!("the store has no forgotten snapshot of {source} that is still whole");
        return Err(Error::new(ErrorKind::NotFound, message).with_remedy(Remedy::ListForgotten));
    }
    let among_forgotten =
        |error: Error| error.within("among the forgotten snapshots").with_remedy(Remedy::ListForgotten);
    let history = source.resolve(&forgotten, &host_for_reading(context)?).map_err(among_forgotten)?;
    let mut chosen = Vec::new();
    for selector in selectors {
        chosen.push(select(&forgotten, &history, selector, &context.now()).map_err(among_forgotten)?.clone());
    }
    let listings = if selectors.is_empty() { forgotten.snapshots(&history) } else { &chosen };
    let listed = maintain::unforget(&store, &history, listings)?;
    Ok(UnforgetReport { snapshots: listed.iter().map(|listing| SnapshotInfo::new(&history, listing)).collect() })
}
