//! A length of time, as a policy gives it.

use std::fmt;
use std::str::FromStr;

use jiff::fmt::friendly::{Designator, SpanPrinter};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::Deserialize;

use crate::base::error::{Error, ErrorKind, Result};

/// A time above zero, parsed from text such as `90min`, `48h`, `7d` or `2w`. A day has 24 hours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct TimeSpan(SignedDuration);

impl TimeSpan {
    /// How long it is.
    pub fn duration(self) -> SignedDuration {
        self.0
    }
}

/// As text that it can be parsed from.
impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&SpanPrinter::new().designator(Designator::Short).duration_to_string(&self.0))
    }
}

impl FromStr for TimeSpan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Other backup tools read `6m` as months. Taken for minutes, it would have nearly every snapshot forgotten.
        if text.split(|character: char| !character.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m")) {
            return Err(Error::new(ErrorKind::Usage, "`m` may mean minutes or months: write 30min, or 180d"));
        }
        match text.parse().and_then(|span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
            Ok(duration) if duration.is_positive() => Ok(Self(duration)),
            _ => Err(Error::new(ErrorKind::Usage, "expected a time above zero, such as 90min, 48h, 7d or 2w")),
        }
    }
}

impl TryFrom<String> for TimeSpan {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
