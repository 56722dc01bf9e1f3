//! A number of bytes as users write it.

use serde::Deserialize;

use crate::base::error::{Error, ErrorKind};

/// A number of bytes, parsed from text such as `500k`, `100MB`, `1.5 GB` or `2GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Size(pub u64);

impl Size {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let scale: u64 = match unit.to_ascii_lowercase().trim_end_matches('b') {
            "" => 1,
            "k" => 1_000,
            "m" => 1_000_000,
            "g" => 1_000_000_000,
            "t" => 1_000_000_000_000,
            "ki" => 1 << 10,
            "mi" => 1 << 20,
            "gi" => 1 << 30,
            "ti" => 1 << 40,
            _ => return None,
        };
        let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
        Some(Self((number * scale as f64) as u64))
    }
}

impl std::str::FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text).ok_or_else(|| Error::new(ErrorKind::Usage, "expected a size, such as \"100MB\" or \"5GB\""))
    }
}

impl TryFrom<String> for Size {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
