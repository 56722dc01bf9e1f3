//! The words that pick out a snapshot: versions, names and timestamps.

use std::ops::Range;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::format::Label;
use crate::store::Version;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Selector {
    #[default]
    Latest,
    Version(Version),
    /// A snapshot's name or, failing that, the start of its id.
    Name(Label),
    At(Moment),
    /// The last snapshot up to the end of this moment.
    AsOf(Moment),
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbered = |letter| text.strip_prefix(letter).filter(|digits| is_digits(digits))?.parse().ok();
        let version = numbered('v').map(Version::Saved).or_else(|| numbered('u').map(Version::Safety));
        let special = (text == "latest").then_some(Self::Latest).or(version.map(Self::Version));
        special.or_else(|| text.parse().ok().map(Self::At)).map_or_else(
            || {
                // An id is one byte longer than a name may be.
                let name = if text.len() == 64 && text.is_ascii() { &text[..63] } else { text };
                name.parse().map(Self::Name).map_err(|_| {
                    let message = format!("\"{}\" is not a version (v3), a name or a timestamp", escape(text));
                    Error::new(ErrorKind::Usage, message)
                })
            },
            Ok,
        )
    }
}

/// A name for a new snapshot, which no other kind of selector could claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SnapshotName(pub Label);

impl FromStr for SnapshotName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name: Label = text.parse()?;
        let problem = match text.parse()? {
            _ if !text.is_ascii() => "has letters other than A to Z",
            Selector::Name(_) if could_be_id(text) => "could be taken for the start of a snapshot's id",
            Selector::Name(_) => return Ok(Self(name)),
            _ => "could be taken for a version or a timestamp",
        };
        Err(Error::new(ErrorKind::Usage, format!("the name \"{name}\" {problem}")))
    }
}

/// A timestamp as it was typed. It stands for all the time that its last digit leaves open.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Moment {
    pub text: String,
    span: Range<DateTime>,
    /// `None` for local time.
    offset: Option<Offset>,
}

impl Moment {
    fn on_its_clock(&self, time: Timestamp, local: &TimeZone) -> DateTime {
        self.offset.map_or_else(|| local.to_datetime(time), |offset| offset.to_datetime(time))
    }

    pub fn contains(&self, time: Timestamp, local: &TimeZone) -> bool {
        self.span.contains(&self.on_its_clock(time, local))
    }

    pub fn ends_after(&self, time: Timestamp, local: &TimeZone) -> bool {
        self.on_its_clock(time, local) < self.span.end
    }

    pub fn start(&self, local: &TimeZone) -> Option<Timestamp> {
        self.offset.map_or_else(|| local.clone(), TimeZone::fixed).to_timestamp(self.span.start).ok()
    }

    fn parse(text: &str) -> Option<Self> {
        let (clock, offset) = split_offset(text)?;
        let mut rest = clock;
        let mut fields = Vec::new();
        for (width, separators) in [(4, ""), (2, "-"), (2, "-"), (2, "Tt -_"), (2, ":-"), (2, ":-")] {
            if rest.is_empty() {
                break;
            }
            let digits = rest.strip_prefix(|character| separators.contains(character)).unwrap_or(rest);
            fields.push(digits.get(..width).filter(|digits| is_digits(digits))?.parse::<i16>().ok()?);
            rest = &digits[width..];
        }
        let fraction =
            if rest.is_empty() { "" } else { rest.strip_prefix(['.', '-']).filter(|digits| is_digits(digits))? };
        // Bare digits are a year or a day. Any others are left to be a name, or the start of an id.
        if is_digits(text) && !matches!(text.len(), 4 | 8) {
            return None;
        }
        let step = 10_i32.pow(9_u32.checked_sub(fraction.len() as u32)?);
        let field = |at: usize, otherwise| fields.get(at).map_or(otherwise, |field| *field as i8);
        let year = *fields.first().filter(|year| (1900..3000).contains(*year) || fields.len() > 3)?;
        let nanos = fraction.parse::<i32>().unwrap_or(0) * step;
        let start = DateTime::new(year, field(1, 1), field(2, 1), field(3, 0), field(4, 0), field(5, 0), nanos).ok()?;
        let length = match fields.len() {
            1 => Span::new().years(1),
            2 => Span::new().months(1),
            3 => Span::new().days(1),
            4 => Span::new().hours(1),
            5 => Span::new().minutes(1),
            _ => Span::new().nanoseconds(step),
        };
        Some(Self { text: text.to_owned(), span: start..start.checked_add(length).ok()?, offset })
    }
}

/// Takes a final `Z`, `+02:00` or `-02:00` off a timestamp.
fn split_offset(text: &str) -> Option<(&str, Option<Offset>)> {
    if let Some(clock) = text.strip_suffix(['Z', 'z']) {
        return Some((clock, Some(Offset::UTC)));
    }
    // A `-` after the first `:` can only begin an offset.
    let Some(sign) = text.find('+').or(text.rfind('-').filter(|dash| text[..*dash].contains(':'))) else {
        return Some((text, None));
    };
    let offset = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&text[sign..]).ok()?;
    Some((text[..sign].trim_end(), Some(offset.to_fixed_offset().ok()?)))
}

/// Whether this is enough of an id to select by.
pub(super) fn could_be_id(text: &str) -> bool {
    text.len() >= 8 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| {
            let message = format!("\"{}\" is not a date or time such as 2026-08-04 or 2026-08-04T09:40", escape(text));
            Error::new(ErrorKind::Usage, message)
        })
    }
}
