//! Push and pull, which differ only in direction.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::some_of;
use crate::capture::takes_secrets;
use crate::config::{Context, StoreSpec, Stores, host_for_reading, note_up_to_date};
use crate::format::store::Version;
use crate::format::{HistoryId, Label};
use crate::maintain::{check_packs_exist, holds_taken_out};
use crate::report::{CopiedHistory, CopyFailure, CopyReport, Event};
use crate::snapshot::{SourceRef, Trees, is_config_history, latest};
use crate::store::Store;
use crate::transfer::{not_listed, send};

/// What a push or a pull copies.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CopyOptions {
    /// By default it is every source of every host.
    pub sources: Vec<SourceRef>,
    /// File the snapshots under this host at the destination.
    pub as_host: Option<Label>,
}

/// Hears of each step as it ends.
pub(crate) type Tell<'a> = &'a (dyn Fn(Event<'_>) + Sync);

pub(crate) fn push(context: &Context, remote: &Label, options: &CopyOptions, tell: Tell<'_>) -> Result<CopyReport> {
    let stores = Stores::new(context);
    let spec = StoreSpec::remote(context, remote)?;
    let from = stores.main()?;
    if from.state().holds_checkpoints() {
        return Err(Error::new(ErrorKind::Refused, "checkpoints stay on this machine, and are not pushed"));
    }
    let histories = histories_to_copy(context, &from, options)?;
    let report =
        CopyRun { context, remote, from: &from, to: &stores.open(&spec)?, tell }.copy_all(&histories, options)?;
    if report.failed.is_empty() && options.sources.is_empty() {
        note_up_to_date(context, spec.removable);
    }
    Ok(report)
}

pub(crate) fn pull(context: &Context, remote: &Label, options: &CopyOptions, tell: Tell<'_>) -> Result<CopyReport> {
    let stores = Stores::new(context);
    let from = stores.remote(remote)?;
    let histories = histories_to_copy(context, &from, options)?;
    CopyRun { context, remote, from: &from, to: &stores.main_for_writing()?, tell }.copy_all(&histories, options)
}

/// Copies what the destination lacks of one history.
pub(crate) fn copy_history(
    context: &Context,
    from: &Store,
    to: &Store,
    history: &HistoryId,
    as_host: Option<&Label>,
) -> Result<CopiedHistory> {
    let sent = send(from, to, history, as_host)?;
    if let Some(warning) = &sent.warning {
        context.warn(Topic::Key, warning);
    }
    let filed_as = HistoryId { name: sent.source.clone(), host: sent.host.clone() };
    warn_of_taken_out(context, to, &filed_as, &sent.snapshots)?;
    let forgotten_there = not_listed(&from.state(), history, &to.state(), &filed_as).collect();
    Ok(CopiedHistory::new(sent, forgotten_there))
}

/// Copies the saved config along with the sources. A store that may not have it goes without.
pub(crate) fn copy_config(
    context: &Context,
    from: &Store,
    to: &Store,
    history: &HistoryId,
    as_host: Option<&Label>,
) -> Result<()> {
    match send(from, to, history, as_host) {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == ErrorKind::Refused && !takes_secrets(to) => {
            let message =
                format!("The config names commands, so it is not copied to the unencrypted {}.", to.address());
            context.note(Topic::Key, message);
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// A snapshot from before a rewrite at the destination may bring in what that took out.
fn warn_of_taken_out(context: &Context, to: &Store, history: &HistoryId, arrived: &[u64]) -> Result<()> {
    let state = to.state();
    if arrived.is_empty() || state.histories.get(history).is_none_or(|history| history.rewrites().is_empty()) {
        return Ok(());
    }
    let trees = Trees::open(to)?;
    let mut holding = Vec::new();
    for listing in state.snapshots(history) {
        if matches!(listing.version, Version::Saved(number) if arrived.contains(&number))
            && holds_taken_out(&trees, &state, history, listing)?
        {
            holding.push(listing.version);
        }
    }
    if !holding.is_empty() {
        let (versions, store) = (some_of(&holding), to.address());
        context.warn(
            Topic::Exclude,
            format!(
                "a path that a rewrite took out of {store} has come back with {history} {versions}; rewrite it again"
            ),
        );
    }
    Ok(())
}

/// Whether the other histories are still worth copying after this failure. Any other kind is likely to befall the
/// next history too, after as long a wait.
pub(crate) fn concerns_one_history(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Refused | ErrorKind::Damaged)
}

/// The histories that were named, or else all that have a snapshot to copy.
fn histories_to_copy(context: &Context, from: &Store, options: &CopyOptions) -> Result<Vec<HistoryId>> {
    let state = from.state();
    let host = host_for_reading(context)?;
    let mut histories: Vec<HistoryId> = if options.sources.is_empty() {
        state.histories.keys().filter(|history| latest(state.snapshots(history)).is_some()).cloned().collect()
    } else {
        options.sources.iter().map(|named| named.resolve(&state, &host)).collect::<Result<_>>()?
    };
    histories.sort();
    histories.dedup();
    // Under one host there is room for only one machine's config.
    if options.as_host.is_some() && histories.iter().filter(|history| is_config_history(history)).count() > 1 {
        histories.retain(|history| !is_config_history(history));
    }
    if let Some(host) = &options.as_host
        && let Some([one, other]) = histories.array_windows().find(|[one, other]| one.name == other.name)
    {
        return Err(Error::new(ErrorKind::Usage, format!("{one} and {other} would have the same name under {host}"))
            .with_hint("name the sources to copy, as NAME@HOST"));
    }
    Ok(histories)
}

struct CopyRun<'a> {
    context: &'a Context,
    remote: &'a Label,
    from: &'a Store,
    to: &'a Store,
    tell: Tell<'a>,
}

impl CopyRun<'_> {
    fn copy_all(&self, histories: &[HistoryId], options: &CopyOptions) -> Result<CopyReport> {
        let Self { remote, from, to, .. } = *self;
        if from.is_same_store(to) {
            return Err(Error::new(ErrorKind::Usage, format!("the remote {remote} is the store in use"))
                .with_remedy(Remedy::NameOtherStore));
        }
        to.check_may_add()?;
        let mut copied = Vec::new();
        let mut failed = Vec::new();
        // Packs that the destination has lost are marked, so that what follows does not rely on them.
        match check_packs_exist(to) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::Damaged => failed.push(self.failure(None, error)),
            Err(error) => return Err(error),
        }
        for history in histories {
            if options.sources.is_empty() && is_config_history(history) {
                match copy_config(self.context, from, to, history, options.as_host.as_ref()) {
                    Err(error) if concerns_one_history(&error) => failed.push(self.failure(Some(history), error)),
                    outcome => outcome?,
                }
                continue;
            }
            match copy_history(self.context, from, to, history, options.as_host.as_ref()) {
                Ok(history) => {
                    (self.tell)(Event::Copied { remote, from: from.address(), history: &history });
                    copied.push(history);
                }
                Err(error) if concerns_one_history(&error) => failed.push(self.failure(Some(history), error)),
                Err(error) => return Err(error),
            }
        }
        let error = failed.first().map(|failure| failure.error.clone());
        Ok(CopyReport { remote: remote.clone(), copied, failed, error, from: from.address().to_owned() })
    }

    fn failure(&self, history: Option<&HistoryId>, error: Error) -> CopyFailure {
        let failure = CopyFailure {
            source: history.map(|history| history.name.clone()),
            host: history.map(|history| history.host.clone()),
            error: self.context.reword(error),
        };
        (self.tell)(Event::CopyFailed(&failure));
        failure
    }
}
