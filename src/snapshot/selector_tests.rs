//! Every form of selector, against one history.

use jiff::Timestamp;
use jiff::tz::{TimeZone, offset};

use super::{Selector, SnapshotName, select};
use crate::base::error::{ErrorKind, Result};
use crate::format::store::{Change, Listing, State, Version};
use crate::format::{HistoryId, ObjectId};

const NOW: &str = "2026-08-04T23:00:00Z";

/// The version that a selector picks, two hours east of Greenwich.
fn pick(selector: Result<Selector>) -> Result<String> {
    let source = HistoryId { name: "pi".parse()?, host: "here".parse()? };
    let mut state = State::default();
    for (version, name, created, backdated) in [
        (Version::Saved(1), None, "2026-03-20T10:00:00Z", false),
        (Version::Saved(2), Some("before-upgrade"), "2026-08-04T09:40:09.760Z", false),
        (Version::Saved(3), Some("V3"), "2026-08-04T22:30:00Z", false),
        (Version::Saved(4), None, "2025-01-01T00:00:00Z", true),
        (Version::Safety(1), None, "2026-09-01T00:00:00Z", false),
    ] {
        let listing = Listing {
            id: ObjectId::of(created.as_bytes()),
            version,
            name: name.map(str::parse).transpose()?,
            created: created.parse::<Timestamp>().unwrap().into(),
            files: 0,
            bytes: 0,
            added_bytes: 0,
            gaps: 0,
            backdated,
            fields: Default::default(),
        };
        state.apply(&[Change::AddSnapshot(source.clone(), listing)]);
    }
    Ok(select(
        &state,
        &source,
        &selector?,
        &NOW.parse::<jiff::Timestamp>().unwrap().to_zoned_datetime(TimeZone::fixed(offset(2))),
    )?
    .version
    .to_string())
}

#[test]
fn versions_names_ids_and_timestamps_each_pick_their_snapshot() {
    let id = ObjectId::of(b"2026-03-20T10:00:00Z").to_string();
    for (version, selectors) in [
        ("v1", &["v1", "20260320-120000", "20260320", "2026-03", "2026-03-20T12", &id, &id[..12]][..]),
        ("v2", &["before-upgrade", "2026-08-04", "2026-08-04T09-40-09-760Z", "2026-08-04T09:40:09.76Z"]),
        ("v2", &["2026-08-04T11:40:09", "2026-08-04 11:40", "2026-08-04T04:40:09-05:00", "2026-08-04t15:10:09+05:30"]),
        ("v3", &["latest", "V3", "2026-08-05", "2026-08-04T22:30Z"]),
        ("v4", &["v4", "2025"]),
        ("u1", &["u1", "2026-09-01"]),
    ] {
        for selector in selectors {
            assert_eq!(pick(selector.parse()).unwrap(), version, "{selector}");
        }
    }
}

#[test]
fn as_of_takes_the_last_snapshot_up_to_the_end_of_the_moment() {
    let as_of = |date: &str| pick(date.parse().map(Selector::as_of));
    for (date, version) in
        [("2026-08-04", "v2"), ("2026-08-04T11:40", "v2"), ("2026-08-04T11:39", "v1"), ("2027", "v3")]
    {
        assert_eq!(as_of(date).unwrap(), version, "{date}");
    }
    assert_eq!(as_of("2024-12-31").unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(as_of("2026-02-30").unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn an_ambiguous_or_unknown_selector_lists_the_candidates() {
    for (selector, kind) in [
        ("2026-08", ErrorKind::Ambiguous),
        ("v0", ErrorKind::NotFound),
        ("before", ErrorKind::NotFound),
        ("2026-08-04T09:40:09", ErrorKind::NotFound),
    ] {
        let error = pick(selector.parse()).unwrap_err();
        assert_eq!(error.kind(), kind, "{selector}");
        assert!(error.to_string().contains("v2    2026-08-04T11:40:09  before-upgrade"), "{error}");
    }
}

#[test]
fn a_name_cannot_pass_for_another_selector() {
    let (longest, too_long) = ("n".repeat(63), "n".repeat(64));
    for name in ["a", "7", "v1.2", "2026-release", "Before_Upgrade.2", &longest] {
        assert!(name.parse::<SnapshotName>().is_ok(), "{name}");
    }
    for name in [
        "",
        "v3",
        "u1",
        "latest",
        "2026",
        "2026-08-04",
        "20260320-120000",
        "3fa9c2d1",
        "-a",
        ".a",
        "a b",
        "é",
        &too_long,
    ] {
        assert_eq!(name.parse::<SnapshotName>().unwrap_err().kind(), ErrorKind::Usage, "{name}");
    }
}

#[test]
fn relative_times_pick_the_last_snapshot_up_to_then() {
    for (text, version) in [
        ("20m", "v3"),
        ("31min", "v2"),
        ("2 hours ago", "v2"),
        ("1 month ago", "v1"),
        ("yesterday", "v2"),
        ("00:30", "v3"),
        ("0:29", "v2"),
        ("11:40:09", "v2"),
        ("11:39", "v1"),
        ("latest~0", "v3"),
        ("latest~2", "v1"),
    ] {
        assert_eq!(pick(text.parse()).unwrap(), version, "{text}");
    }
    assert_eq!(pick(Selector::parse_as_of("yesterday")).unwrap(), "v2");
    for text in ["latest~3", "5 years ago", "c1", "19998y"] {
        assert_eq!(pick(text.parse()).unwrap_err().kind(), crate::base::error::ErrorKind::NotFound, "{text}");
    }
}
