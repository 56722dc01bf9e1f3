//! A day or a time as a user types it.

use std::ops::Range;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;

/// The digits of each field from the year to the second, and the separators that may stand before it.
const FIELDS: [(usize, &str); 6] = [(4, ""), (2, "-"), (2, "-"), (2, "Tt -_"), (2, ":-"), (2, ":-")];

/// Without a time of day, digits count as a date only in these years. Others are left to be a name or an id.
const LIKELY_YEARS: Range<i16> = 1900..3000;

const NANOSECOND_DIGITS: u32 = 9;

/// A day or a time, parsed from text such as `2026-08`, `2026-08-04` or `2026-08-04T09:40+02:00`.
///
/// It stands for all the time that its last digit leaves open.
#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    pub(crate) text: String,
    span: Range<DateTime>,
    /// `None` for local time.
    offset: Option<Offset>,
}

impl Moment {
    fn on_its_clock(&self, time: Timestamp, local: &TimeZone) -> DateTime {
        self.zone(local).to_datetime(time)
    }

    fn zone(&self, local: &TimeZone) -> TimeZone {
        match self.offset {
            Some(offset) => TimeZone::fixed(offset),
            None => local.clone(),
        }
    }

    pub(crate) fn contains(&self, time: Timestamp, local: &TimeZone) -> bool {
        self.span.contains(&self.on_its_clock(time, local))
    }

    pub(crate) fn ends_after(&self, time: Timestamp, local: &TimeZone) -> bool {
        self.on_its_clock(time, local) < self.span.end
    }

    pub(crate) fn start(&self, local: &TimeZone) -> Option<Timestamp> {
        self.zone(local).to_timestamp(self.span.start).ok()
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (clock, offset) = split_offset(text)?;
        let mut rest = clock;
        let mut fields = Vec::new();
        for (width, separators) in FIELDS {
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
        let step = 10_i32.pow(NANOSECOND_DIGITS.checked_sub(fraction.len() as u32)?);
        let field = |at: usize, otherwise| fields.get(at).map_or(otherwise, |field| *field as i8);
        let year = *fields.first().filter(|year| LIKELY_YEARS.contains(*year) || fields.len() > 3)?;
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

pub(super) fn is_digits(text: &str) -> bool {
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
