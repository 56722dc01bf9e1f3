//! Finding histories and snapshots in the store's state. Order is commit order, never the clock's.

use std::fmt;
use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::relative_time::RelativeTime;
use super::selector::{Pick, Selector, could_be_id};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::{distinct_times, escape, nearest};
use crate::format::store::{Listing, State, Version};
use crate::format::{HistoryId, Label};

/// The name under which the nightly job saves snapkeep's own config. That history is listed only if it is asked for.
pub(crate) const CONFIG_HISTORY: &str = "snapkeep.config";

pub(crate) fn is_config_history(history: &HistoryId) -> bool {
    history.name.as_str() == CONFIG_HISTORY
}

/// A source as a user names it: `NAME` or `NAME@HOST`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceRef {
    /// The source's name.
    pub name: Label,
    /// Whose history is meant. Without it, it is this host's or, for reading, that of the only host that has one.
    pub host: Option<Label>,
}

impl From<Label> for SourceRef {
    fn from(name: Label) -> Self {
        Self { name, host: None }
    }
}

impl FromStr for SourceRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('@') {
            Some((name, host)) => Ok(Self { name: name.parse()?, host: Some(host.parse()?) }),
            None => Ok(Self { name: text.parse()?, host: None }),
        }
    }
}

impl fmt::Display for SourceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Some(host) => write!(f, "{}@{host}", self.name),
            None => write!(f, "{}", self.name),
        }
    }
}

impl SourceRef {
    /// The history that this names exactly: a bare name is this host's.
    pub(crate) fn on(&self, this_host: &Label) -> HistoryId {
        HistoryId { name: self.name.clone(), host: self.host.as_ref().unwrap_or(this_host).clone() }
    }

    /// The history to read from: a bare name falls back on the only other host that has one.
    pub(crate) fn resolve(&self, state: &State, this_host: &Label) -> Result<HistoryId> {
        let exact = self.on(this_host);
        let others = other_hosts(state, &exact);
        let listed = || others.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        match others.as_slice() {
            _ if has_snapshots(state, &exact) => Ok(exact),
            [only] if self.host.is_none() => Ok((*only).clone()),
            // A host that has only restored so far has nothing but its safety snapshots.
            [] if !state.snapshots(&exact).is_empty() => Ok(exact),
            [] => {
                let names = state.all_snapshots().map(|(source, _)| source.name.as_str());
                let error = Error::new(ErrorKind::NotFound, format!("the store has no snapshots of {self}"));
                Err(match nearest(self.name.as_str(), names) {
                    Some(name) => error.with_hint(format!("did you mean `{name}`?")),
                    None => error.with_remedy(Remedy::ListSnapshots),
                })
            }
            _ => {
                let kind = if self.host.is_none() { ErrorKind::Ambiguous } else { ErrorKind::NotFound };
                Err(Error::new(kind, format!("the store has no snapshots of {exact}, but has {}", listed()))
                    .with_hint("name one of those, as NAME@HOST"))
            }
        }
    }
}

fn has_snapshots(state: &State, source: &HistoryId) -> bool {
    state.snapshots(source).iter().any(|listing| !listing.version.is_safety())
}

/// The other hosts' histories that have this source's name.
pub(crate) fn other_hosts<'a>(state: &'a State, source: &HistoryId) -> Vec<&'a HistoryId> {
    let namesakes = state.histories.keys().filter(|other| other.name == source.name && other.host != source.host);
    namesakes.filter(|other| has_snapshots(state, other)).collect()
}

fn saved(snapshots: &[Listing]) -> impl DoubleEndedIterator<Item = &Listing> {
    snapshots.iter().filter(|listing| matches!(listing.version, Version::Saved(_)))
}

/// The highest version, passing over backdated imports unless there is nothing else.
pub(crate) fn latest(snapshots: &[Listing]) -> Option<&Listing> {
    saved(snapshots).max_by_key(|listing| (!listing.backdated, listing.version))
}

/// The one snapshot of `source` that a selector stands for.
pub(crate) fn select<'a>(
    state: &'a State,
    source: &HistoryId,
    selector: &Selector,
    now: &ZonedDateTime,
) -> Result<&'a Listing> {
    let all = state.snapshots(source);
    let matches = matching(all, selector, now);
    let (kind, problem, candidates) = match matches.as_slice() {
        [only] => return Ok(only),
        [] => (ErrorKind::NotFound, "no", all.iter().filter(|one| !one.version.is_safety()).collect()),
        _ => (ErrorKind::Ambiguous, "more than one", matches),
    };
    let words = match &selector.0 {
        Pick::Latest => "latest".to_owned(),
        Pick::Version(version) => version.to_string(),
        Pick::BeforeLatest(steps) => format!("latest~{steps}"),
        Pick::Name(name) => name.to_string(),
        Pick::Relative(text) => format!("\"{}\"", escape(text)),
        Pick::At(moment) => moment.text.clone(),
        Pick::AsOf(moment) => format!("\"as of {}\"", moment.text),
    };
    let candidates = describe(&candidates, now.time_zone());
    if all.iter().any(|listing| listing.checkpoint().is_some()) {
        let message = format!("{problem} checkpoint matches {words}{candidates}");
        return Err(Error::new(kind, message).with_remedy(Remedy::SeeTimeline));
    }
    let message = format!("{problem} snapshot of {source} matches {words}{candidates}");
    Err(Error::new(kind, message).with_remedy(Remedy::ListAllSnapshots { source: source.to_string() }))
}

fn matching<'a>(all: &'a [Listing], selector: &Selector, now: &ZonedDateTime) -> Vec<&'a Listing> {
    let zone = now.time_zone();
    let (found, text): (Vec<&Listing>, &str) = match &selector.0 {
        Pick::Latest => return latest(all).into_iter().collect(),
        Pick::Version(version) => return all.iter().filter(|one| one.version == *version).collect(),
        Pick::BeforeLatest(steps) => {
            let newest_first = saved(all).rev().filter(|one| !one.backdated);
            return newest_first.skip(*steps as usize).take(1).collect();
        }
        Pick::Relative(text) => return as_of_relative_time(all, text, now).into_iter().collect(),
        Pick::AsOf(moment) => return last_of(all, |created| moment.ends_after(created, zone)).into_iter().collect(),
        Pick::Name(name) => (all.iter().filter(|one| one.name.as_ref() == Some(name)).collect(), name.as_str()),
        Pick::At(moment) => {
            let mut found: Vec<&Listing> =
                all.iter().filter(|one| moment.contains(one.created.timestamp(), zone)).collect();
            // Safety snapshots are not listed by default, so they must not make a listed time ambiguous.
            if found.iter().any(|one| !one.version.is_safety()) {
                found.retain(|one| !one.version.is_safety());
            }
            (found, &moment.text)
        }
    };
    if !found.is_empty() {
        return found;
    }
    // The start of an id can look like a name or a date, and counts only if it is neither.
    if could_be_id(text) {
        return all.iter().filter(|one| one.id.to_string().starts_with(text)).collect();
    }
    let checkpoint = all.iter().find(|one| one.checkpoint().is_some() && one.version_text() == text);
    checkpoint.or_else(|| as_of_relative_time(all, text, now)).into_iter().collect()
}

fn as_of_relative_time<'a>(all: &'a [Listing], text: &str, now: &ZonedDateTime) -> Option<&'a Listing> {
    let end = RelativeTime::parse(text)?.end(now)?;
    last_of(all, |created| created < end)
}

/// The newest snapshot that was made early enough.
fn last_of(all: &[Listing], is_early_enough: impl Fn(Timestamp) -> bool) -> Option<&Listing> {
    saved(all).filter(|one| is_early_enough(one.created.timestamp())).max_by_key(|one| (one.created, one.version))
}

fn describe(candidates: &[&Listing], zone: &TimeZone) -> String {
    const SHOWN: usize = 10;
    let newest = &candidates[candidates.len().saturating_sub(SHOWN)..];
    let mut text = match candidates.len() {
        0 => String::new(),
        count if count > SHOWN => format!(". The newest {SHOWN} of {count} candidates:"),
        _ => ". Candidates:".to_owned(),
    };
    let times = distinct_times(newest.iter().map(|listing| listing.created.timestamp()), zone);
    for (listing, time) in newest.iter().zip(times) {
        text += &format!("\n  {:<5} {time}", listing.version_text());
        if let Some(name) = &listing.name {
            text += &format!("  {name}");
        }
    }
    text
}

pub(crate) fn check_name_is_free(state: &State, source: &HistoryId, name: Option<&Label>) -> Result<()> {
    if let Some(name) = name
        && let Some(holder) = state.snapshots(source).iter().find(|other| other.name.as_ref() == Some(name))
    {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("{} {} is already named {name}", source.name, holder.version),
        )
        .with_remedy(Remedy::ChooseAnotherName));
    }
    Ok(())
}
