//! Finding histories and snapshots in the store's state. Order is commit order, never the clock's.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use jiff::tz::TimeZone;

use super::Selector;
use super::selector::could_be_id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::nearest;
use crate::format::{Label, SourceId};
use crate::store::{Listing, State, Version};

/// A source as a user names it: `NAME` or `NAME@HOST`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SourceRef {
    pub name: Label,
    pub host: Option<Label>,
}

impl FromStr for SourceRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, host) = text.split_once('@').map_or((text, None), |(name, host)| (name, Some(host)));
        Ok(Self { name: name.parse()?, host: host.map(str::parse).transpose()? })
    }
}

impl fmt::Display for SourceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        self.host.iter().try_for_each(|host| write!(f, "@{host}"))
    }
}

impl SourceRef {
    /// The history that this names exactly: a bare name is this host's.
    pub fn on(&self, this_host: &Label) -> SourceId {
        SourceId { name: self.name.clone(), host: self.host.as_ref().unwrap_or(this_host).clone() }
    }

    /// The history to read from: a bare name falls back on the only other host that has one.
    pub fn resolve(&self, state: &State, this_host: &Label) -> Result<SourceId> {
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

fn has_snapshots(state: &State, source: &SourceId) -> bool {
    state.snapshots(source).iter().any(|listing| !listing.version.is_safety())
}

/// The other hosts' histories that have this source's name.
pub(crate) fn other_hosts<'a>(state: &'a State, source: &SourceId) -> Vec<&'a SourceId> {
    let namesakes = state.histories.keys().filter(|other| other.name == source.name && other.host != source.host);
    namesakes.filter(|other| has_snapshots(state, other)).collect()
}

fn saved(snapshots: &[Listing]) -> impl Iterator<Item = &Listing> {
    snapshots.iter().filter(|listing| matches!(listing.version, Version::Saved(_)))
}

/// The highest version, passing over backdated imports unless there is nothing else.
pub(crate) fn latest(snapshots: &[Listing]) -> Option<&Listing> {
    saved(snapshots).max_by_key(|listing| (!listing.backdated, listing.version))
}

/// The one snapshot of `source` that a selector stands for.
pub(crate) fn select<'a>(
    state: &'a State,
    source: &SourceId,
    selector: &Selector,
    zone: &TimeZone,
) -> Result<&'a Listing> {
    let all = state.snapshots(source);
    let ordinary = || all.iter().filter(|listing| !listing.version.is_safety());
    let with_id = |start: &str| -> Vec<_> {
        all.iter().filter(|listing| could_be_id(start) && listing.id.to_string().starts_with(start)).collect()
    };
    let or_id = |found: Vec<&'a Listing>, text: &str| if found.is_empty() { with_id(text) } else { found };
    let (matches, words): (Vec<&Listing>, String) = match selector {
        Selector::Latest => (latest(all).into_iter().collect(), "latest".to_owned()),
        Selector::Version(version) => (all.iter().filter(|one| one.version == *version).collect(), version.to_string()),
        Selector::Name(name) => {
            (or_id(all.iter().filter(|one| one.name.as_ref() == Some(name)).collect(), name.as_str()), name.to_string())
        }
        Selector::At(moment) => {
            let at = |one: &&Listing| moment.contains(one.created.timestamp(), zone);
            let found: Vec<_> = ordinary().filter(at).collect();
            (
                or_id(if found.is_empty() { all.iter().filter(at).collect() } else { found }, &moment.text),
                moment.text.clone(),
            )
        }
        Selector::AsOf(moment) => {
            let before = saved(all).filter(|one| moment.ends_after(one.created.timestamp(), zone));
            (
                before.max_by_key(|one| (one.created, one.version)).into_iter().collect(),
                format!("the end of {}", moment.text),
            )
        }
    };
    let (kind, problem, candidates) = match matches.as_slice() {
        [only] => return Ok(only),
        [] => (ErrorKind::NotFound, "no snapshot", ordinary().collect()),
        _ => (ErrorKind::Ambiguous, "more than one snapshot", matches),
    };
    let message = format!("{problem} of {source} matches {words}{}", describe(&candidates, zone));
    Err(Error::new(kind, message).with_remedy(Remedy::ListAllSnapshots { source: source.to_string() }))
}

fn describe(candidates: &[&Listing], zone: &TimeZone) -> String {
    const SHOWN: usize = 10;
    let newest = &candidates[candidates.len().saturating_sub(SHOWN)..];
    let line = |(listing, time): (&&Listing, String)| {
        let name = listing.name.as_ref().map(|name| format!("  {name}")).unwrap_or_default();
        format!("\n  {:<5} {time}{name}", listing.version)
    };
    let lines: String = newest.iter().zip(printed_times(newest, zone)).map(line).collect();
    match candidates.len() {
        0 => String::new(),
        count if count > SHOWN => format!(". The newest {SHOWN} of {count} candidates:{lines}"),
        _ => format!(". Candidates:{lines}"),
    }
}

/// Each snapshot's local time, with as many digits as it takes to select it among these.
pub(crate) fn printed_times(snapshots: &[&Listing], zone: &TimeZone) -> Vec<String> {
    let local = |listing: &&Listing| format!("{:.9}", zone.to_datetime(listing.created.timestamp()));
    let exact: Vec<String> = snapshots.iter().map(local).collect();
    let cuts = |time: &str| [time.len() - 10, time.len() - 6];
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for time in &exact {
        cuts(time).into_iter().for_each(|cut| *uses.entry(&time[..cut]).or_default() += 1);
    }
    let shortest = |time: &String| {
        cuts(time).into_iter().map(|cut| &time[..cut]).find(|short| uses[short] == 1).unwrap_or(time).to_owned()
    };
    exact.iter().map(shortest).collect()
}

pub(crate) fn check_name_is_free(state: &State, source: &SourceId, name: Option<&Label>) -> Result<()> {
    let holder = state.snapshots(source).iter().find(|other| name.is_some() && other.name.as_ref() == name);
    holder.zip(name).map_or(Ok(()), |(holder, name)| {
        Err(Error::new(ErrorKind::Conflict, format!("{} {} is already named {name}", source.name, holder.version))
            .with_remedy(Remedy::ChooseAnotherName))
    })
}
