//! The steps of a recovery: find, vet, plan every restore, ask, write the config, restore.
//!
//! Each source comes back all or nothing, and one that cannot stops no other. Nothing that this machine has is deleted.

use jiff::SignedDuration;
use toml::Table;

use super::approvals::{Approvals, Ask};
use super::find::find;
use super::options::{Approve, RecoverOptions};
use super::plan::{Returning, describe_remotes, plan, restore_options, warnings_of_overlaps};
use super::stores::StoreSettings;
use super::undo::Receipt;
use super::vet::{SourceVetting, is_ours_to_fill};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::{count, escape, escape_path};
use crate::config::{
    Context, Registry, Sources, StoreSpec, Stores, add_to_config, config_with, host_for_writing, note_up_to_date,
};
use crate::format::Label;
use crate::maintain;
use crate::ops::choose::Chosen;
use crate::ops::live::scratch_of;
use crate::ops::restore::RestoreRun;
use crate::report::{HeldSetting, RecoverReport, RestoreReport, SourceFailure};
use crate::restore::Options;
use crate::snapshot::Snapshot;
use crate::store::{NewStore, Role, Store};

/// How long a snapshot may take to reach a remote without that being worth a word.
const USUAL_PUSH: SignedDuration = SignedDuration::from_hours(2);

pub(crate) fn recover(
    context: &Context,
    options: &RecoverOptions,
    ask: Ask<'_>,
    approve: Approve<'_>,
) -> Result<RecoverReport> {
    let context = &with_store_to_recover_from(context)?;
    let store = Stores::new(context).main_vetted()?;
    let mut lost = find(context, &store, options)?;
    let mut report = RecoverReport::new(lost.host.clone(), options.dry_run);
    report.not_recovered = std::mem::take(&mut lost.not_recovered);
    report.warnings = std::mem::take(&mut lost.warnings);

    let mut approvals = Approvals::new(&options.approved, ask);
    let settings = StoreSettings::vet(context, &store, &lost.config, &mut approvals)?;
    report.warnings.extend(warning_of_findings(context, &store));
    for chosen in lost.snapshots.values() {
        report.warnings.extend(warning_of_late_arrival(context, &store, chosen));
    }
    let takes_over = match store.role() {
        Role::Reader { writer } => approvals.allows(HeldSetting::TAKE_OVER, &writer.as_str().into())?,
        _ => false,
    };
    let scratch = scratch_of(context).make(&context.system).at("make", "a temporary directory")?;
    // The stores that the config is about to get are no place for a root either.
    let with_stores = &Context { config: config_with(context, &settings.additions)?, ..context.clone() };
    let mut returning = Vec::new();
    for (name, chosen) in std::mem::take(&mut lost.snapshots) {
        let vetting = SourceVetting { context: with_stores, saved: &lost.config, name: &name, scratch: &scratch.path };
        let planned = vetting
            .run(&mut approvals)
            .and_then(|vetted| plan(with_stores, &lost, vetted, chosen, options, &mut report));
        returning.extend(unless_failed(context, &name, planned, &mut report)?);
    }
    for key in approvals.unknown_keys() {
        context.warn(Topic::Source, format!("{} is no setting that waits for approval", escape(key)));
    }
    report.held = approvals.held;
    if returning.is_empty() {
        return Err(nothing_to_recover(context, report.not_recovered));
    }
    returning.sort_by_key(Returning::precedence);
    report.restores.sort_by_key(|restore| returning.iter().position(|one| one.source.name == restore.target));
    if !options.settings_only {
        report.warnings.extend(warnings_of_overlaps(&returning));
    }
    describe_remotes(context, &settings, &mut report)?;
    if options.dry_run {
        return Ok(report);
    }
    approve(&report)?;

    if takes_over {
        maintain::take_over(&store, &store.this_machine(host_for_writing(context)?)?)?;
    }
    let (here, own_store) = write_config(context, &settings, &returning)?;
    let mut receipt = Receipt::begin(&here, &report, options)?;
    report.restores.clear();
    for one in returning.iter().filter(|_| !options.settings_only) {
        let restored = restore(&here, one, &own_store, &mut report.sources);
        if let Some(restored) = unless_failed(context, &one.source.name, restored, &mut report)? {
            receipt.add(&here, &restored)?;
            report.restores.push(restored);
        }
    }
    Ok(report)
}

fn warning_of_findings(context: &Context, store: &Store) -> Option<String> {
    let findings = store.log().findings.len();
    let advice = context.advise(Remedy::Review);
    let changes = count(findings, "change");
    (findings > 0).then(|| {
        format!("the store is append-only, and is read without {changes} that no client should make; {advice}")
    })
}

/// A client of an append-only store can give a snapshot any date, such as one from before it was broken into.
fn warning_of_late_arrival(context: &Context, store: &Store, chosen: &Chosen) -> Option<String> {
    let Snapshot { source, listing, .. } = &chosen.snapshot;
    let arrival = store.log().arrivals?.get(&(source.clone(), listing.version))?.timestamp();
    let time = context.zone.get().to_datetime(arrival).strftime("%Y-%m-%d %H:%M").to_string();
    (arrival.duration_since(listing.created.timestamp()) > USUAL_PUSH).then(|| {
        format!("{source} {} reached the store only at {time}, hours after the date that it bears", listing.version)
    })
}

/// With no store given and none of its own, a machine that has one remote means that.
fn with_store_to_recover_from(context: &Context) -> Result<Context> {
    let mut context = context.clone();
    if context.settings.store.is_none() && context.config.store.is_none() {
        match &Vec::from_iter(context.config.remotes.keys())[..] {
            [only] => context.settings.store = Some(only.as_str().into()),
            [] if context.places.default_store().exists() => {}
            _ => {
                return Err(Error::new(ErrorKind::Usage, "no store to recover from was given")
                    .with_remedy(Remedy::NameStoreToRecoverFrom));
            }
        }
    }
    Ok(context)
}

fn unless_failed<T>(
    context: &Context,
    name: &Label,
    outcome: Result<T>,
    report: &mut RecoverReport,
) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        // An interrupt promises that nothing has changed.
        Err(error)
            if error.kind() == ErrorKind::Interrupted && report.restores.iter().all(|one| one.undo.is_none()) =>
        {
            Err(error)
        }
        Err(error) => {
            report.not_recovered.push(SourceFailure { source: name.clone(), error: context.reword(error) });
            Ok(None)
        }
    }
}

fn nothing_to_recover(context: &Context, mut failures: Vec<SourceFailure>) -> Error {
    let Some(last) = failures.pop() else { return Error::new(ErrorKind::NotFound, "that machine had no sources") };
    for SourceFailure { source, error } in failures {
        context.warn(Topic::Source, format!("{source}: {error}"));
    }
    last.error.within(last.source)
}

/// Returns the call as it is with the new config, and this machine's own store, where the safety snapshots go.
fn write_config(context: &Context, settings: &StoreSettings, returning: &[Returning]) -> Result<(Context, Store)> {
    let Context { places, system, .. } = context;
    // A restore spares these only if they exist, and a source at the home must not be able to fill them.
    for dir in [&places.config, &places.state, &places.cache, &places.checkpoints(), &places.default_store()] {
        system.disk.make_private_dirs(dir).at("make", dir)?;
    }
    settings.copy_key(context)?;
    let mut here =
        Context { config: config_with(context, &settings.additions)?, ..context.clone() }.without_given_store();
    let stores = Stores::new(&here);
    let store = if settings.encrypts_main {
        stores.init(&StoreSpec::main(&here)?, true, &NewStore::default())?
    } else {
        stores.main_for_writing()?
    };

    let mut sources = Table::new();
    for one in returning {
        sources.insert(one.source.name.to_string(), one.vetted.place_in(context, &places.config)?.into());
    }
    let mut additions = settings.additions.clone();
    additions.insert("sources".to_owned(), sources.into());
    add_to_config(context, &additions)?;
    for Returning { vetted, source, .. } in returning.iter().filter(|one| !one.vetted.approved_roots.is_empty()) {
        Registry::new(context).change(&source.name, |config| {
            config.skip_roots.retain(|name| !vetted.approved_roots.contains(name));
            Ok(())
        })?;
    }
    here = here.reloaded()?;
    // The time that a removable disk may be away starts afresh on this machine.
    for (_, remote) in here.config.remotes.iter().filter(|(name, _)| !context.config.remotes.contains_key(name)) {
        note_up_to_date(&here, remote.removable.map(|disk| disk.store_id));
    }
    Ok((here, store))
}

/// `added` has the sources that this recovery has put into the config.
fn restore(here: &Context, returning: &Returning, own_store: &Store, added: &mut Vec<Label>) -> Result<RestoreReport> {
    let source = Sources::new(here).get(&returning.source.name)?;
    // An earlier source may have brought a link that leads this one out of the home.
    for root in source.each_root().filter(|root| root.via.is_none()) {
        if !is_ours_to_fill(here, root) && !returning.allowed_roots.contains(&root.real_root()) {
            // If it stayed in the config, the nightly job would save whatever the link leads to.
            if added.contains(&source.name) {
                Registry::new(here).remove(&source.name)?;
                added.retain(|name| *name != source.name);
            }
            let message = format!("{} now leads to {}", escape_path(&root.root), escape_path(&root.real_root()));
            return Err(Error::new(ErrorKind::Refused, message).with_path(&root.root));
        }
    }
    let run = RestoreRun { context: here, chosen: &returning.chosen, target: &source, dry_run: false };
    run.approve_and_apply(
        &Options { safety_store: Some(own_store.clone()), ..restore_options(&returning.vetted) },
        &mut |_| Ok(()),
    )
}
