//! `push` and `pull`, which differ only in direction.

use serde_json::json;

use super::Exit;
use super::report::sent_summary;
use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::some_of;
use crate::config::{Machine, Open, User};
use crate::format::{Label, SourceId};
use crate::maintain::check_packs_exist;
use crate::snapshot::{SourceRef, latest};
use crate::store::Store;
use crate::transfer::{Sent, not_listed, send};

pub(super) const PUSH_EXAMPLES: &str = "\
Examples:
  snapkeep push offsite                          All that the remote lacks
  snapkeep push offsite pi projects
  snapkeep push offsite pi --as-host laptop-2    Beside another history of the same name";

pub(super) const PULL_EXAMPLES: &str = "\
Examples:
  snapkeep pull offsite                          Every source of every host
  snapkeep pull offsite pi@laptop-k3f9";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A name from `snapkeep remote list`
    remote: Label,
    /// NAME or NAME@HOST [default: all]
    #[arg(value_name = "SOURCE")]
    sources: Vec<SourceRef>,
    /// File the snapshots under this host at the destination
    #[arg(long, value_name = "LABEL")]
    as_host: Option<Label>,
}

pub(super) fn push(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let spec = machine.remote_spec(&args.remote)?;
    let from = machine.store(Open::Existing)?;
    let sources = histories(&args, &from, machine)?;
    copy_all(&from, &machine.open_store(&spec)?, &sources, &args, "Pushed", ui)
}

pub(super) fn pull(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let from = machine.open_store(&machine.remote_spec(&args.remote)?)?;
    let sources = histories(&args, &from, machine)?;
    copy_all(&from, &machine.store(Open::ToWrite)?, &sources, &args, "Pulled", ui)
}

/// The histories that were named, or else all.
fn histories(args: &Args, from: &Store, machine: &Machine) -> Result<Vec<SourceId>> {
    let (state, host) = (from.state(), machine.reading_host()?);
    let mut sources = args.sources.iter().map(|named| named.resolve(&state, &host)).collect::<Result<Vec<_>>>()?;
    if sources.is_empty() {
        sources.extend(state.histories.keys().filter(|source| latest(state.snapshots(source)).is_some()).cloned());
    }
    sources.sort();
    sources.dedup();
    match sources.windows(2).find(|pair| pair[0].name == pair[1].name) {
        Some([one, other]) if args.as_host.is_some() => {
            Err(Error::new(ErrorKind::Usage, format!("--as-host would give {one} and {other} the same name"))
                .with_hint("name the sources to copy, as NAME@HOST"))
        }
        _ => Ok(sources),
    }
}

fn copy_all(from: &Store, to: &Store, sources: &[SourceId], args: &Args, verb: &str, ui: &Ui) -> Result<Exit> {
    if from.is(to) {
        return Err(Error::new(ErrorKind::Usage, format!("the remote {} is the store in use", args.remote))
            .with_hint("name the store at the other end with --store"));
    }
    let (mut copied, mut failed) = (Vec::new(), Vec::new());
    if let Err(error) = check_packs_exist(to) {
        if error.kind() != ErrorKind::Damaged {
            return Err(error);
        }
        ui.error(&error);
        failed.push(json!({ "source": null, "host": null, "error": error }));
    }
    for source in sources {
        match send(from, to, source, args.as_host.as_ref()) {
            Ok(sent) => {
                ui.say(sent_summary(verb, &sent));
                passed_over(from, to, source, &sent).inspect(|note| ui.note(note));
                copied.push(sent);
            }
            // These concern one history, and the others are still worth copying.
            Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Refused | ErrorKind::Damaged) => {
                ui.error(&error);
                failed.push(json!({ "source": source.name, "host": source.host, "error": error }));
            }
            Err(error) => return Err(error),
        }
    }
    if sources.is_empty() {
        ui.say(format!("There are no snapshots in {}.", from.address()));
    }
    let mut document = json!({ "remote": args.remote, "copied": copied, "failed": failed });
    failed.first().inspect(|first| document["error"] = first["error"].clone());
    ui.document(&document);
    Ok(if failed.is_empty() { Exit::Done } else { Exit::Failed })
}

/// Names the versions that were not copied because the destination has had them.
fn passed_over(from: &Store, to: &Store, source: &SourceId, sent: &Sent) -> Option<String> {
    let target = SourceId { name: sent.source.clone(), host: sent.host.clone() };
    let absent: Vec<String> =
        not_listed(&from.state(), source, &to.state(), &target).map(|number| format!("v{number}")).collect();
    let (versions, from) = (some_of(&absent), from.address());
    (!absent.is_empty())
        .then(|| format!("Not copied, as the destination has forgotten them: {versions}. They restore from {from}."))
}
