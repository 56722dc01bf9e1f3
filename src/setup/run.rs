//! The steps of a set-up. A hook or a schedule that cannot be installed is reported, and does not stop the backup.

use std::collections::HashSet;
use std::ffi::OsStr;

use super::agents::new_agents;
use super::plan::{SetupOptions, parity, plan_setup, policy};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::{escape, escape_path};
use crate::capture::takes_secrets;
use crate::config::{
    Absence, Context, Registry, RemoteOptions, StoreSpec, Stores, host_for_reading, real_path, remove_remote,
};
use crate::format::{HistoryId, Label};
use crate::hooks;
use crate::maintain::{self, Depth};
use crate::nightly::schedule::{self, ScheduleOptions};
use crate::nightly::{BackupOptions, backup_all};
use crate::ops::copy::Tell;
use crate::ops::stores::{add_remote, recovery};
use crate::report::{AddedRemote, Recovery, SetupPlan, SetupReport};
use crate::snapshot::latest;
use crate::store::Store;

pub(crate) fn setup(context: &Context, options: &SetupOptions, tell: Tell<'_>) -> Result<SetupReport> {
    let plan = plan_setup(context, options)?;
    check_cover(&plan, options)?;
    // The remote comes first, since a wrong address or key is the likeliest failure, and then nothing has changed.
    let mut remote = None;
    if let Some(address) = options.remote_address(context).filter(|_| plan.remote.is_some()) {
        remote = Some(join_or_make_remote(context, &address, options, &plan)?);
    }
    let mut context = context.reloaded()?;
    let main_is_encrypted = Stores::new(&context).main_if_any()?.is_some_and(|store| store.is_encrypted());
    if !main_is_encrypted && context.config.remotes.values().all(|remote| remote.has_own_key()) {
        // The key was the remote's, which has it in the config now.
        context.settings.key = None;
    }
    let store = Stores::new(&context).main_for_writing()?;
    if plan.parity_percent.is_some() {
        maintain::upgrade(&store, Some(parity()?))?;
    }
    add_sources(&context, &plan)?;

    let context = &context.reloaded()?;
    let mut problems = Vec::new();
    let hooks = if plan.hooks.is_empty() { Vec::new() } else { hooks::install(context, &plan.hooks)? };
    problems.extend(
        hooks.iter().filter_map(|hook| Some(hook.error.clone()?.within(format!("the hook for {}", hook.agent)))),
    );
    let backup = backup_all(context, &BackupOptions::default(), tell)?;
    // Only now, so that a run which the scheduler catches up on cannot get in the way of this one.
    let mut schedule = None;
    if plan.schedule {
        match schedule::install(context, &ScheduleOptions::default()) {
            Ok(installed) => schedule = Some(installed),
            Err(error) => problems.push(context.reword(error.within("the schedule"))),
        }
    }
    let mut report = SetupReport {
        recovery: card_for(context, &store, &StoreSpec::main(context)?),
        plan,
        hooks,
        remote,
        schedule,
        backup,
        read_back: Vec::new(),
        problems,
    };
    prove(context, &mut report);
    Ok(report)
}

fn check_cover(plan: &SetupPlan, options: &SetupOptions) -> Result<()> {
    for path in &options.cover {
        let real = real_path(path);
        let is_offered = plan.sources.iter().any(|planned| planned.coverable.contains(&real));
        let is_covered = plan
            .sources
            .iter()
            .flat_map(|planned| &planned.source.roots)
            .any(|other| real.starts_with(real_path(&other.root)));
        if !is_offered && !is_covered {
            let message = format!("no link or setting of a source points to {}", escape_path(path));
            return Err(Error::new(ErrorKind::Usage, message).with_path(path));
        }
    }
    Ok(())
}

fn join_or_make_remote(
    context: &Context,
    address: &OsStr,
    options: &SetupOptions,
    plan: &SetupPlan,
) -> Result<AddedRemote> {
    let name = Label::unused("offsite", |name| context.config.remotes.contains_key(name))?;
    let RemoteOptions { endpoint, region, aws_profile, append_only, removable, .. } = options.remote_options.clone();
    let joining = RemoteOptions { endpoint, region, aws_profile, append_only, removable, ..RemoteOptions::default() };
    match add_remote(context, &name, address, &joining) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Ok(joined) => return unless_plain(context, joined, plan),
        Err(error) => return Err(error),
    }
    // A remote's policy is for all sources, so there is one only if each gets it here too.
    let keep = plan.sources.iter().all(|planned| planned.gets_policy).then(policy);
    let single_writer = options.remote_options.single_writer;
    add_remote(
        context,
        &name,
        address,
        &RemoteOptions { create: true, single_writer, parity: parity()?, keep, ..joining },
    )
}

/// A store that takes no secrets would refuse every agent's snapshot, each night.
fn unless_plain(context: &Context, joined: AddedRemote, plan: &SetupPlan) -> Result<AddedRemote> {
    let context = &context.reloaded()?;
    let name = &joined.remote.name;
    if !plan.sources.iter().any(|planned| planned.is_new) || takes_secrets(&Stores::new(context).remote(name)?) {
        return Ok(joined);
    }
    remove_remote(context, name)?;
    let message =
        format!("an agent's state is secret, and the store at {} is not encrypted", escape(&joined.remote.store));
    Err(Error::new(ErrorKind::Refused, message).with_remedy(Remedy::UseEncryptedRemote))
}

fn add_sources(context: &Context, plan: &SetupPlan) -> Result<()> {
    let registry = Registry::new(context);
    for (name, new) in new_agents(context)? {
        registry.add(&name, &new)?;
    }
    for planned in &plan.sources {
        let name = &planned.source.name;
        let is_broken = planned.error.is_some() && !planned.is_new;
        if is_broken || (!planned.gets_policy && planned.covered.is_empty()) {
            continue;
        }
        registry.change(name, |config| {
            if planned.gets_policy {
                config.keep = Some(policy().try_into()?);
            }
            planned.covered.iter().try_for_each(|place| registry.add_root(name, config, place))
        })?;
    }
    Ok(())
}

/// Reads back every byte of the new snapshots: from the main store, and from a remote if it or the source is new.
fn prove(context: &Context, report: &mut SetupReport) {
    let stores = Stores::new(context);
    let saved = report.backup.histories();
    let mut attempts = vec![(stores.main(), saved.clone())];
    let mut card: Option<Recovery> = None;
    for (name, config) in &context.config.remotes {
        let is_new = report.remote.as_ref().is_some_and(|added| added.remote.name == *name);
        if report.backup.failed.iter().any(|failure| failure.remote.as_ref() == Some(name)) {
            continue;
        }
        let opened = stores.remote(name);
        if opened.as_ref().is_err_and(|error| Absence::of(context, config, error).is_some()) {
            continue;
        }
        if let (Ok(remote), Ok(spec)) = (&opened, StoreSpec::remote(context, name))
            && (is_new || card.is_none())
        {
            card = Some(card_for(context, remote, &spec));
        }
        let is_new_source =
            |id: &HistoryId| report.plan.sources.iter().any(|one| one.is_new && one.source.name == id.name);
        attempts.push((opened, saved.iter().filter(|id| is_new || is_new_source(id)).cloned().collect()));
    }
    for (opened, histories) in attempts.into_iter().filter(|(_, histories)| !histories.is_empty()) {
        match opened.and_then(|store| read_back(&store, &histories)) {
            Ok(address) => report.read_back.push(address),
            Err(error) => report.problems.push(context.reword(error.within("reading the backup back"))),
        }
    }
    if let Some(card) = card {
        report.recovery = card;
    }
}

fn card_for(context: &Context, store: &Store, spec: &StoreSpec) -> Recovery {
    let is_shared = |host: &Label| store.state().histories.keys().any(|history| history.host != *host);
    Recovery { host: host_for_reading(context).ok().filter(is_shared), ..recovery(store, spec) }
}

/// Returns the store's address.
fn read_back(store: &Store, histories: &[HistoryId]) -> Result<String> {
    let state = store.state();
    let mut ids = HashSet::new();
    for history in histories {
        let missing = || Error::new(ErrorKind::NotFound, format!("{} has no snapshot of {history}", store.address()));
        ids.insert(latest(state.snapshots(history)).ok_or_else(missing)?.id);
    }
    match maintain::verify(store, Some(&ids), Depth::Everything)?.damage() {
        Some(damage) => Err(damage),
        None => Ok(store.address().to_owned()),
    }
}
