//! A create as a caller sees it: which sources, their hooks, and the report.

use super::options::CreateOptions;
use super::save::save;
use super::target::{CreateTarget, FoundTarget, configured_name, find_target};
use crate::base::error::{ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::config::{Context, Source, Stores, host_for_writing};
use crate::format::HistoryId;
use crate::ops::adopt::{add_after_use, reserve_name};
use crate::ops::hooks;
use crate::report::{CreateReport, SeveralCreated, SourceFailure};
use crate::snapshot::check_name_is_free;
use crate::store::Store;

/// Saves a target in the main store.
pub(crate) fn create(context: &Context, target: &CreateTarget, options: &CreateOptions) -> Result<CreateReport> {
    let name = configured_name(context, target);
    let config = name.as_ref().map(|name| &context.config.sources[name]);
    let Some((name, config)) =
        name.as_ref().zip(config.filter(|config| config.before.is_some() || config.after.is_some()))
    else {
        return find_and_save(context, target, options);
    };
    if !options.hooks {
        context.warn(Topic::Source, format!("the hooks of {name} are not run; {}", context.advise(Remedy::RunHooks)));
        return find_and_save(context, target, options);
    }
    // The source is loaded only after the hook, which may be what mounts its manifest or its exclude files.
    let created = hooks::before(context, config).and_then(|()| find_and_save(context, target, options));
    match (created, hooks::after(context, config)) {
        (Ok(mut created), Err(error)) => {
            created.warnings.push(error.to_string());
            created.is_complete = false;
            Ok(created)
        }
        (Err(first), Err(error)) => {
            context.warn(Topic::Source, error.to_string());
            Err(first)
        }
        (created, Ok(())) => created,
    }
}

fn find_and_save(context: &Context, target: &CreateTarget, options: &CreateOptions) -> Result<CreateReport> {
    let found = find_target(context, target, &options.excludes)?;
    let store = Stores::for_one_create(context).main_for_writing()?;
    let _name = if found.new.is_some() { Some(reserve_name(context, &found.source)?) } else { None };
    let id = history_of(context, &found)?;
    let mut report = save(context, &store, &found.source, &id, options)?.report(context, found.source.compiled.rules());
    store.save_digest();
    // A directory becomes a source only now, so that a second try with other excludes is the one that is remembered.
    if let Some(new) = &found.new {
        report.added_source = add_after_use(context, &id.name, new);
    }
    Ok(report)
}

fn history_of(context: &Context, found: &FoundTarget) -> Result<HistoryId> {
    let host = match &found.host {
        Some(host) => host.clone(),
        None => host_for_writing(context)?,
    };
    Ok(HistoryId { name: found.source.name.clone(), host })
}

/// Saves each target. A mistyped one, or a name that one of them has already, fails the call before any is saved.
pub(crate) fn create_several(
    context: &Context,
    targets: &[CreateTarget],
    options: &CreateOptions,
) -> Result<SeveralCreated> {
    let options = &CreateOptions { excludes: options.excludes.read_once(context)?, ..options.clone() };
    let state = Stores::new(context).main_if_any()?.map(|store| store.state()).unwrap_or_default();
    let mut distinct: Vec<(&CreateTarget, HistoryId, Source)> = Vec::new();
    for target in targets {
        let found = find_target(context, target, &options.excludes)?;
        let id = history_of(context, &found)?;
        check_name_is_free(&state, &id, options.name.as_ref().map(|name| &name.0))?;
        if !distinct.iter().any(|(_, other, source)| *other == id && source.places() == found.source.places()) {
            distinct.push((target, id, found.source));
        }
    }
    let mut report = SeveralCreated::default();
    for (target, id, _) in distinct {
        match create(context, target, options) {
            Ok(created) => report.saved.push(created),
            Err(error) if error.kind() == ErrorKind::Interrupted && report.saved.is_empty() => return Err(error),
            Err(error) => report.failed.push(SourceFailure { source: id.name, error: context.reword(error) }),
        }
    }
    Ok(report)
}

/// Saves a source of the config in a store that is open already.
pub(crate) fn create_in(context: &Context, store: &Store, source: &Source) -> Result<CreateReport> {
    let id = HistoryId { name: source.name.clone(), host: host_for_writing(context)? };
    Ok(save(context, store, source, &id, &CreateOptions::default())?.report(context, source.compiled.rules()))
}
