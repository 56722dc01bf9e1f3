//! The target for the short texts that users type. What has a spelling has to be read back from it.

use std::ffi::OsStr;
use std::fmt::{Debug, Display};
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::support::source;
use crate::backend::Address;
use crate::base::error::{Error, Result};
use crate::checkpoints::When;
use crate::config::{Rate, Size};
use crate::format::store::{History, Listing, Parity, State, Version};
use crate::format::{ObjectId, Time};
use crate::options::PathMove;
use crate::snapshot::{Selector, SourceRef, TimeSpan, select};

type Parser = fn(&str) -> Result<()>;

/// The parser for each line of an input, with a sample.
const LINES: [(Parser, &str); 12] = [
    (address, "sftp://me@[::1]:22/~/a b"),
    (address, "s3://bucket/a//é/"),
    (address, "rclone:My Drive:/a/./b"),
    (time, "2 hours 3min ago"),
    (time, "16:19:05"),
    (time, "2026-08-04"),
    (spelled::<TimeSpan>, "2w 3d 90min"),
    (spelled::<Parity>, "2.55%"),
    (spelled::<SourceRef>, "app@here"),
    (parsed::<Size>, "1.5 GiB"),
    (parsed::<Rate>, "500kB/s"),
    (parsed::<PathMove>, "/home/a=b=~/c"),
];

pub(super) fn sample() -> Vec<u8> {
    LINES.map(|(_, sample)| sample).join("\n").into_bytes()
}

pub(super) fn words(input: &[u8]) -> Result<()> {
    let mut outcome = Ok(());
    for ((parser, _), line) in LINES.into_iter().zip(String::from_utf8_lossy(input).split('\n')) {
        outcome = outcome.and(parser(line));
    }
    outcome
}

fn parsed<T: FromStr<Err = Error>>(text: &str) -> Result<()> {
    text.parse::<T>().map(drop)
}

fn spelled<T: FromStr<Err = Error> + Display + Debug + PartialEq>(text: &str) -> Result<()> {
    let value: T = text.parse()?;
    assert_eq!(value.to_string().parse::<T>().ok(), Some(value));
    Ok(())
}

/// A local path is shown with escapes, so only a server's address can be read back.
fn address(text: &str) -> Result<()> {
    let address = Address::parse(OsStr::new(text))?;
    if address.local_path().is_none() {
        assert_eq!(Address::parse(OsStr::new(&address.to_string())).ok(), Some(address));
    }
    Ok(())
}

/// Chooses by it in a history of one old snapshot, in a zone with summer time.
fn time(text: &str) -> Result<()> {
    let _ = text.parse::<When>();
    let listing = Listing {
        id: ObjectId::of(b""),
        version: Version::Saved(1),
        name: None,
        created: Time::default(),
        files: 0,
        bytes: 0,
        added_bytes: 0,
        gaps: 0,
        backdated: false,
        fields: Default::default(),
    };
    let history = History { snapshots: vec![listing], ..History::default() };
    let state = State { histories: [(source(), history)].into(), ..State::default() };
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("a valid rule");
    let now = "2030-03-31T12:00:00Z".parse::<Timestamp>().expect("a time").to_zoned_datetime(zone);
    select(&state, &source(), &Selector::parse_as_of(text)?, &now).map(drop)
}
