//! A time that is given by its distance from now.

use jiff::civil::Time;
use jiff::{Span, Timestamp, ZonedDateTime};

/// It is parsed from text such as `20m`, `2 hours ago`, `yesterday` or `16:19`.
#[derive(Clone, Copy, Debug)]
pub(super) enum RelativeTime {
    Ago(Span),
    Yesterday,
    /// The last time that the clock showed this, and for how long it did.
    OnTheClock(Time, Span),
}

impl RelativeTime {
    pub fn parse(text: &str) -> Option<Self> {
        if text == "yesterday" {
            return Some(Self::Yesterday);
        }
        if let Ok(time) = Time::strptime("%H:%M", text) {
            return Some(Self::OnTheClock(time, Span::new().minutes(1)));
        }
        if let Ok(time) = Time::strptime("%H:%M:%S", text) {
            return Some(Self::OnTheClock(time, Span::new().seconds(1)));
        }
        // A span can also be written as `-1h`, `P1D` or `25:00:00`, none of which says how long ago something was.
        if !text.starts_with(|character: char| character.is_ascii_digit()) || text.contains(':') {
            return None;
        }
        Some(Self::Ago(text.parse::<Span>().ok()?.abs()))
    }

    /// The first instant after it. `None` if that lies outside the calendar.
    pub fn end(self, now: &ZonedDateTime) -> Option<Timestamp> {
        let end = match self {
            Self::Ago(span) => now.checked_sub(span).ok()?,
            Self::Yesterday => now.start_of_day().ok()?,
            Self::OnTheClock(time, length) => {
                let day = if time <= now.time() { now.date() } else { now.date().yesterday().ok()? };
                day.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok()?.checked_add(length).ok()?
            }
        };
        Some(end.timestamp())
    }
}
