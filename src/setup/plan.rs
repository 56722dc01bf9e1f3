//! What a set-up would add. It is only ever what the machine lacks.

use std::ffi::OsString;
use std::path::PathBuf;

use super::agents::new_agents;
use crate::backend::Address;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::config::{
    Context, Registry, RemoteOptions, Source, Sources, StoreSpec, Stores, host_for_reading, names_address, real_path,
};
use crate::format::store::{Parity, State, StoreFormat};
use crate::format::{HistoryId, Label};
use crate::hooks;
use crate::nightly::schedule;
use crate::ops::create::preview_draft;
use crate::report::{HookState, PlannedSource, SetupPlan, SourceInfo};
use crate::snapshot::KeepCounts;

/// It mends a few bad sectors in each pack, for a fiftieth more space.
const PARITY: &str = "2%";

/// What a set-up does besides saving the agents that it finds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SetupOptions {
    /// The address of a store to copy every backup to. It is joined, or else made and encrypted.
    pub remote: Option<OsString>,
    /// How that is reached. Only `endpoint`, `region` and `aws_profile` count.
    pub remote_options: RemoteOptions,
    /// Do not put the nightly job on the schedule.
    pub no_schedule: bool,
    /// Install no hooks for checkpoints.
    pub no_hooks: bool,
    /// Those of the plan's `coverable` places that become roots. An agent can write the link or the setting that names
    /// one, so none does unless it is listed here.
    pub cover: Vec<PathBuf>,
}

impl SetupOptions {
    /// An address that was typed at a prompt has not been through a shell.
    pub(super) fn remote_address(&self, context: &Context) -> Option<OsString> {
        self.remote.as_ref().map(|given| context.places.lengthen(given.as_ref()).into())
    }
}

/// A slip is noticed within days, but a lost conversation may not be missed for a year.
pub(super) fn policy() -> KeepCounts {
    KeepCounts { within: "48h".parse().ok(), daily: 14, weekly: 8, monthly: 24, ..KeepCounts::default() }
}

pub(super) fn parity() -> Result<Parity> {
    PARITY.parse()
}

pub(crate) fn plan_setup(context: &Context, options: &SetupOptions) -> Result<SetupPlan> {
    let main = StoreSpec::main(context)?.address;
    let store = Stores::new(context).main_if_any()?;
    let state = store.as_ref().map(|store| store.state()).unwrap_or_default();
    let host = host_for_reading(context)?;
    // A policy would forget snapshots that the user has been keeping.
    let is_unsaved = |name: &Label| state.snapshots(&HistoryId { name: name.clone(), host: host.clone() }).is_empty();

    let cover: Vec<PathBuf> = options.cover.iter().map(|path| real_path(path)).collect();
    let mut sources = Vec::new();
    for (name, new) in new_agents(context)? {
        let source = Registry::new(context).draft(&name, &new)?;
        sources.push(PlannedSource {
            is_new: true,
            gets_policy: is_unsaved(&name),
            ..look_at(context, &source, &cover)
        });
    }
    for (name, config) in &context.config.sources {
        let planned = match Sources::new(context).get(name) {
            Ok(source) => look_at(context, &source, &cover),
            Err(error) => unseen(SourceInfo::new(&context.places, name, None, config), Some(context.reword(error))),
        };
        sources.push(PlannedSource { gets_policy: config.keep.is_none() && is_unsaved(name), ..planned });
    }
    if sources.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, "no agent was found on this machine, and there are no sources")
            .with_remedy(Remedy::AddSource { name: "NAME".to_owned() }));
    }

    let gets_parity = store.is_none_or(|store| store.format() == StoreFormat::Two && !state.fields.has(&State::PARITY));
    let remote = new_remote(context, options)?;
    let KeepCounts { daily, weekly, monthly, .. } = policy();
    Ok(SetupPlan {
        sources,
        policy: format!(
            "all of the last two days, then {daily} daily, {weekly} weekly and {monthly} monthly snapshots"
        ),
        store: escape(main.to_string()),
        parity_percent: if gets_parity { Some(parity()?.percent()) } else { None },
        hooks: if options.no_hooks { Vec::new() } else { agents_without_hook(context)? },
        has_second_place: remote.is_some() || !context.config.remotes.is_empty() || main.local_path().is_none(),
        remote,
        schedule: !options.no_schedule && schedule::show(context).is_ok_and(|shown| shown.installed.is_none()),
    })
}

fn look_at(context: &Context, source: &Source, cover: &[PathBuf]) -> PlannedSource {
    let info = SourceInfo::of(&context.places, source);
    // Its `before` command may be what mounts it, and a plan runs nothing.
    if source.config.before.is_some() {
        return unseen(info, None);
    }
    match preview_draft(context, source, cover) {
        Ok(preview) => PlannedSource {
            file_count: preview.files,
            bytes: preview.bytes,
            left_out: preview.left_out,
            warnings: preview.warnings,
            covered: preview.coverable.iter().filter(|place| cover.contains(place)).cloned().collect(),
            coverable: preview.coverable,
            remarks: preview.remarks,
            ..unseen(info, None)
        },
        Err(error) => unseen(info, Some(context.reword(error))),
    }
}

fn unseen(source: SourceInfo, error: Option<Error>) -> PlannedSource {
    PlannedSource {
        source,
        is_new: false,
        gets_policy: false,
        file_count: 0,
        bytes: 0,
        left_out: Vec::new(),
        warnings: Vec::new(),
        error,
        coverable: Vec::new(),
        covered: Vec::new(),
        remarks: Vec::new(),
    }
}

fn new_remote(context: &Context, options: &SetupOptions) -> Result<Option<String>> {
    let Some(given) = options.remote_address(context).filter(|given| context.config.remote_named(given).is_none())
    else {
        return Ok(None);
    };
    let address = Address::parse(&given)?;
    let is_known = context.config.remotes.values().any(|remote| names_address(context, &remote.store, &address));
    Ok(if is_known { None } else { Some(escape(address.to_string())) })
}

fn agents_without_hook(context: &Context) -> Result<Vec<String>> {
    let hooks = hooks::list(context)?.into_iter();
    Ok(hooks.filter(|hook| hook.agent_found && hook.state != HookState::Installed).map(|hook| hook.agent).collect())
}
