//! The words that pick out a snapshot: versions, names and timestamps.

use std::str::FromStr;

use super::moment::{Moment, is_digits};
use super::relative_time::RelativeTime;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::format::Label;
use crate::format::store::Version;

/// The digits of a snapshot's id, which is one more than a name may have.
const ID_DIGITS: usize = 64;

/// How many digits of an id it takes to select by it.
const SHORTEST_ID: usize = 8;

/// Picks one snapshot of a history. The default is the latest.
///
/// It is parsed from `latest`, a version such as `v3` or `u1`, a name, the start of an id, or a timestamp such as
/// `2026-08-04T09:40`. A timestamp without an offset is in the client's time zone.
///
/// `latest~2` is the second before the latest. `20m`, `2 hours ago`, `yesterday` and `16:19` pick the last snapshot
/// up to then, and `c3` picks a checkpoint, unless a snapshot has that very name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(pub(crate) Pick);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Pick {
    #[default]
    Latest,
    Version(Version),
    /// So many snapshots before the latest.
    BeforeLatest(u64),
    /// A snapshot's name or, failing that, the start of its id, a checkpoint's number or a relative time.
    Name(Label),
    /// The last snapshot up to the end of this relative time.
    Relative(String),
    At(Moment),
    /// The last snapshot up to the end of this moment.
    AsOf(Moment),
}

impl Selector {
    /// The highest version, passing over imports that are dated before it.
    pub fn latest() -> Self {
        Self(Pick::Latest)
    }

    /// The snapshot with this version, such as 3 for `v3`.
    pub fn version(number: u64) -> Self {
        Self(Pick::Version(Version::Saved(number)))
    }

    /// The safety snapshot with this number, such as 3 for `u3`.
    pub fn safety(number: u64) -> Self {
        Self(Pick::Version(Version::Safety(number)))
    }

    /// The last snapshot up to the end of this day or moment.
    pub fn as_of(moment: Moment) -> Self {
        Self(Pick::AsOf(moment))
    }

    /// As [`as_of`](Self::as_of), from text that may also be a relative time, such as `yesterday`.
    pub fn parse_as_of(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(moment) => Ok(Self::as_of(moment)),
            Err(_) if RelativeTime::parse(text).is_some() => Ok(Self(Pick::Relative(text.to_owned()))),
            Err(error) => Err(error),
        }
    }

    /// The number of the safety snapshot that it names, if it names one.
    pub fn safety_number(&self) -> Option<u64> {
        if let Pick::Version(Version::Safety(number)) = self.0 { Some(number) } else { None }
    }

    pub(crate) fn is_safety(&self) -> bool {
        self.safety_number().is_some()
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number_after = |letter| text.strip_prefix(letter).filter(|digits| is_digits(digits))?.parse().ok();
        if text == "latest" {
            return Ok(Self::latest());
        }
        if let Some(number) = number_after('v') {
            return Ok(Self::version(number));
        }
        if let Some(number) = number_after('u') {
            return Ok(Self::safety(number));
        }
        if let Some(steps) = text.strip_prefix("latest~").and_then(|digits| digits.parse().ok()) {
            return Ok(Self(Pick::BeforeLatest(steps)));
        }
        if let Some(moment) = Moment::parse(text) {
            return Ok(Self(Pick::At(moment)));
        }
        let name = if text.len() == ID_DIGITS && text.is_ascii() { &text[..ID_DIGITS - 1] } else { text };
        match name.parse() {
            Ok(name) => Ok(Self(Pick::Name(name))),
            Err(_) if RelativeTime::parse(text).is_some() => Ok(Self(Pick::Relative(text.to_owned()))),
            Err(_) => {
                let message = format!("\"{}\" is not a version (v3), a name or a timestamp", escape(text));
                Err(Error::new(ErrorKind::Usage, message))
            }
        }
    }
}

/// A name for a new snapshot, which no other kind of selector could claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnapshotName(pub(crate) Label);

impl FromStr for SnapshotName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name: Label = text.parse()?;
        let problem = match text.parse::<Selector>()?.0 {
            _ if !text.is_ascii() => "has letters other than A to Z",
            Pick::Name(_) if could_be_id(text) => "could be taken for the start of a snapshot's id",
            Pick::Name(_) => return Ok(Self(name)),
            _ => "could be taken for a version or a timestamp",
        };
        Err(Error::new(ErrorKind::Usage, format!("the name \"{name}\" {problem}")))
    }
}

/// Whether this is enough of an id to select by.
pub(super) fn could_be_id(text: &str) -> bool {
    text.len() >= SHORTEST_ID && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
