//! What a search through all versions finds.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::entry::EntryType;
use super::paths::lossy_if_any;
use crate::base::path::RelPath;
use crate::format::Label;

/// Snapshots that follow one another. `Display` gives `v3` or `v3-v7`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct VersionRange {
    /// The first of them, as a selector: `v3`, `c3`, `u3`, or the start of the id of a salvaged one.
    pub first: String,
    /// The last of them, likewise.
    pub last: String,
    /// When the first was begun.
    #[cfg_attr(test, schemars(with = "String"))]
    pub first_created: Timestamp,
    /// When the last was begun.
    #[cfg_attr(test, schemars(with = "String"))]
    pub last_created: Timestamp,
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last { f.write_str(&self.first) } else { write!(f, "{}-{}", self.first, self.last) }
    }
}

/// A path in some snapshots of one history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Occurrence {
    /// The source that the snapshots are of.
    pub source: Label,
    /// The host that the store files them under.
    pub host: Label,
    /// The project's directory, if they are checkpoints.
    #[serde(serialize_with = "lossy_if_any")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub project: Option<PathBuf>,
    /// Relative to the root.
    pub path: RelPath,
    /// The exact bytes of a path that is not UTF-8, and that JSON therefore shows with escapes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_hex: Option<String>,
    /// Any safety snapshots, and then the others, oldest first.
    pub versions: Vec<VersionRange>,
    /// Whether the latest snapshot is among them.
    pub in_latest: bool,
}

/// A match of a pattern. For a search of names only, it is a file that has any, and says no more.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Hit {
    /// The file, and the versions that have the match.
    #[serde(flatten)]
    pub file: Occurrence,
    /// In a text file, the line's number in the last of those versions.
    pub line: Option<u64>,
    /// In a database, where the value is.
    pub cell: Option<Cell>,
    /// The match and what stands around it; `None` in binary data.
    pub excerpt: Option<Excerpt>,
}

/// A value in a SQLite database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Cell {
    /// Its table.
    pub table: String,
    /// Its column.
    pub column: String,
    /// Its row; `None` in a table without rowids.
    pub rowid: Option<i64>,
}

/// A line that matches or, if that is long, a window on it. Bytes that are not UTF-8 are replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Excerpt {
    /// What stands before the match.
    pub before: String,
    /// The match.
    pub matched: String,
    /// What stands after it.
    pub after: String,
    /// Whether the line has more at its start.
    pub cut_before: bool,
    /// Whether the line has more at its end.
    pub cut_after: bool,
}

/// A path whose name matches.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FoundPath {
    /// The path, and the versions that have it.
    #[serde(flatten)]
    pub occurrence: Occurrence,
    /// What it was in the last of them.
    #[serde(rename = "type")]
    pub entry_type: EntryType,
    /// Its length there if it was a regular file, or else 0.
    pub size: u64,
}

/// A file or a directory that could not be searched to the end in some versions.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct NotSearched {
    /// The path, and those versions.
    #[serde(flatten)]
    pub occurrence: Occurrence,
    /// Why, safe to print on a terminal.
    pub reason: String,
}

/// The outcome of a search for text.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GrepReport {
    /// By history, by path and by place in the file.
    pub hits: Vec<Hit>,
    /// If there is any, the command exits with 2.
    pub not_searched: Vec<NotSearched>,
}

/// The outcome of a search for names.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FindReport {
    /// By history and by path.
    pub paths: Vec<FoundPath>,
    /// If there is any, the command exits with 3.
    pub not_searched: Vec<NotSearched>,
}
