//! gc, verify and repair of the main store. `maintain/` does the work of each.

use std::collections::HashSet;
use std::ffi::OsString;

use tracing::debug;

use super::choose::choose_history;
use super::runs::note_verify;
use crate::base::error::{Error, ErrorKind, Result};
use crate::config::{Context, StoreSpec, Stores};
use crate::format::ObjectId;
use crate::maintain::{self, Depth, Share};
use crate::report::{Collected, GcReport, RepairReport, Verified, VerifyReport};
use crate::snapshot::{Selector, SourceRef, select};
use crate::store::Store;

/// How thorough gc is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GcOptions {
    /// Also remove what is under a day old. A create that is running then stores its data again.
    pub now: bool,
    /// Leave no byte of forgotten data, however much has to be rewritten. It implies `now`.
    pub full: bool,
    /// Estimate what would be freed, and change nothing.
    pub dry_run: bool,
}

/// How much of the data a verify reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum VerifyDepth {
    /// All of it.
    #[default]
    Everything,
    /// All but the contents of files.
    Structure,
    /// The structure, and the contents of a random share of the packs, above 0 and up to 1.
    Sample(f64),
}

/// What a verify checks.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Only what this source's snapshots need.
    pub source: Option<SourceRef>,
    /// Only what this one of them needs. It goes with `source`.
    pub selector: Option<Selector>,
    /// How much of that is read.
    pub depth: VerifyDepth,
}

/// Where a repair looks for what is lost.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RepairOptions {
    /// A second store to fetch from: a remote's name, or an address.
    pub from: Option<OsString>,
}

pub(crate) fn gc(context: &Context, options: &GcOptions) -> Result<GcReport> {
    let GcOptions { now, full, dry_run } = *options;
    let collected = maintain::gc(&Stores::new(context).main()?, maintain::GcOptions { now, full, dry_run })?;
    Ok(GcReport { collected: Collected::of(&collected), dry_run })
}

pub(crate) fn verify(context: &Context, options: &VerifyOptions) -> Result<VerifyReport> {
    let depth = match options.depth {
        VerifyDepth::Everything => Depth::Everything,
        VerifyDepth::Structure => Depth::Structure,
        VerifyDepth::Sample(share) if share > 0.0 && share <= 1.0 => Depth::Sample(share),
        VerifyDepth::Sample(_) => return Err(Error::new(ErrorKind::Usage, "a sample is a share above 0 and up to 1")),
    };
    let store = Stores::new(context).main()?;
    let only = snapshots_to_verify(context, &store, options)?;
    let verified = maintain::verify(&store, only.as_ref(), depth)?;
    // One sound source says nothing of the whole store. The note only feeds the status, so a machine whose state is
    // read-only can verify too.
    if (only.is_none() || !verified.is_sound())
        && let Err(error) = note_verify(context, verified.damage(), None)
    {
        debug!("this verify is not noted for the status: {error}");
    }
    Ok(VerifyReport { verified: Verified::of(&verified), error: verified.damage().map(|error| context.reword(error)) })
}

/// `None` for the whole store.
fn snapshots_to_verify(context: &Context, store: &Store, options: &VerifyOptions) -> Result<Option<HashSet<ObjectId>>> {
    let Some(source) = &options.source else {
        if options.selector.is_some() {
            return Err(Error::new(ErrorKind::Usage, "a selector needs a source"));
        }
        return Ok(None);
    };
    let history = choose_history(context, store, source)?;
    let state = store.state();
    Ok(Some(match &options.selector {
        Some(selector) => HashSet::from([select(&state, &history, selector, &context.now())?.id]),
        None => state.snapshots(&history).iter().map(|listing| listing.id).collect(),
    }))
}

pub(crate) fn repair(context: &Context, options: &RepairOptions) -> Result<RepairReport> {
    let stores = Stores::new(context);
    let (store, config_was_lost) = open_for_repair(&stores, &StoreSpec::main(context)?, || stores.main())?;
    let mut others = Vec::new();
    if let Some(name) = &options.from {
        others.push(stores.open(&StoreSpec::other(context, name)?)?);
    }
    let mut repaired = maintain::repair(&store, &others, Share::ALL)?;
    if config_was_lost {
        repaired.add_lost_config();
    }
    let report = RepairReport::of(repaired);
    // A repair reads the whole store, so the damage that the last verify found is gone with it.
    if report.is_complete()
        && let Err(error) = note_verify(context, None, None)
    {
        debug!("this repair is not noted for the status: {error}");
    }
    Ok(report)
}

/// Opens a store by means of `open`, after writing its config again if that is lost. Also says whether it was.
pub(crate) fn open_for_repair(
    stores: &Stores<'_>,
    spec: &StoreSpec,
    open: impl Fn() -> Result<Store>,
) -> Result<(Store, bool)> {
    match open() {
        Err(error) if error.kind() == ErrorKind::Damaged => {
            if stores.restore_config(spec)? {
                Ok((open()?, true))
            } else {
                Err(error)
            }
        }
        opened => Ok((opened?, false)),
    }
}
