//! Remotes on disks that are not always there. One that is away is no failure until it has been away for too long.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use toml_edit::{InlineTable, Item, value};
use tracing::debug;

use super::context::Context;
use super::file::{RemoteConfig, Removable};
use super::store_spec::names_address;
use super::stores::Stores;
use crate::backend::Address;
use crate::base::error::{Error, ErrorKind};
use crate::format::Label;
use crate::format::store::StoreId;

/// Two disks that are swapped each week, and a week to spare.
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_hours(14 * 24);

/// Far more than a timestamp takes.
const MAX_NOTE: u64 = 1024;

/// A removable remote whose disk is not there.
pub(crate) struct Absence {
    /// When it was last brought up to date from this machine.
    pub since: Option<Timestamp>,
    pub is_overdue: bool,
}

impl Absence {
    /// `error` is why the remote cannot be opened.
    pub fn of(context: &Context, remote: &RemoteConfig, error: &Error) -> Option<Self> {
        let Removable { store_id, overdue_after } =
            remote.removable.filter(|_| error.kind() == ErrorKind::NotFound || error.is_missing_device())?;
        let note = context.system.disk.read(&note_path(context, store_id), MAX_NOTE).unwrap_or_default();
        let since = String::from_utf8_lossy(&note).trim().parse::<Timestamp>().ok();
        let allowed = overdue_after.map_or(OVERDUE_AFTER, |span| span.duration());
        let is_overdue = since.is_none_or(|since| context.system.clock.now().duration_since(since).abs() > allowed);
        Some(Self { since, is_overdue })
    }

    /// Completes "the remote NAME ...".
    pub fn in_words(&self, context: &Context) -> String {
        let state = if self.is_overdue { "is away and overdue" } else { "is away" };
        match self.since {
            Some(since) => {
                format!("{state}, and was last brought up to date on {}", context.zone.get().to_datetime(since).date())
            }
            None => format!("{state}, and has never been brought up to date from here"),
        }
    }
}

/// Notes that the store on a removable disk is up to date. Without the note it only counts as overdue sooner.
pub(crate) fn note_up_to_date(context: &Context, removable: Option<StoreId>) {
    let Some(id) = removable else { return };
    if let Err(cause) =
        context.system.disk.save(&note_path(context, id), context.system.clock.now().to_string().as_bytes())
    {
        debug!(%cause, "cannot note that a removable remote is up to date");
    }
}

fn note_path(context: &Context, id: StoreId) -> PathBuf {
    context.places.state.join("removable").join(hex::encode(id))
}

/// The remotes at a local address, each with the id of the store that was last seen as it.
pub(super) fn remotes_at<'a>(context: &'a Context, address: &Address) -> Vec<(&'a Label, StoreId)> {
    let mut found = Vec::new();
    for (name, remote) in &context.config.remotes {
        if address.local_path().is_some() && names_address(context, &remote.store, address) {
            let pinned = || Stores::new(context).last_seen_of(name).map(|pin| pin.store_id);
            found.extend(remote.removable.map(|disk| disk.store_id).or_else(pinned).map(|id| (name, id)));
        }
    }
    found
}

/// The value of a remote's `removable` in the config.
pub(super) fn removable_item(id: StoreId) -> Item {
    value(InlineTable::from_iter([("store_id", hex::encode(id))]))
}
