//! A length of time in the config.

use std::time::Duration;

use serde::Deserialize;

/// Written as `90s`, `10m` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Timeout(pub Duration);

impl TryFrom<String> for Timeout {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.parse::<jiff::SignedDuration>() {
            Ok(time) if time.is_positive() => Ok(Self(time.unsigned_abs())),
            _ => Err("expected a time above zero, such as \"90s\", \"10m\" or \"48h\""),
        }
    }
}
