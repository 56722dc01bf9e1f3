//! Where a program keeps absolute paths, as its manifest says. This is never stored: a restore goes by this machine's.

use serde::Deserialize;

use super::path_set::PathSet;
use super::pattern::{KeyName, Pattern};
use crate::base::error::Result;

/// Patterns for the files or directories that one rule is about.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn compile(&self) -> Result<PathSet> {
        PathSet::new(&self.0)
    }
}

/// `[relocate]` in a manifest.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Relocate {
    pub names: Vec<NameRule>,
    pub json: Vec<JsonRule>,
    pub sqlite: Vec<SqliteRule>,
    /// Files that hold one path and nothing else.
    pub text: Vec<Patterns>,
}

/// Directories that are named after a path.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NameRule {
    /// The directories that they lie in.
    pub parents: Patterns,
    /// What stands before the path.
    #[serde(default)]
    pub prefix: String,
    pub dashes: Dashes,
}

/// Which characters of a path become dashes in a name.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Dashes {
    /// Slashes, backslashes and colons.
    Separators,
    /// All but ASCII letters and digits. As in JavaScript, a character counts once for each of its UTF-16 units.
    NonAlphanumeric,
}

/// Fields of JSON files. A file whose name ends in `.jsonl` has one document on each line.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JsonRule {
    pub files: Patterns,
    /// Each holds a path, or an array of paths.
    #[serde(default)]
    pub fields: Vec<KeyName>,
    /// Each is an object whose names are paths.
    #[serde(default)]
    pub names_in: Vec<KeyName>,
    #[serde(default)]
    pub offsets: Vec<Offset<KeyName>>,
}

/// Columns of one table, in SQLite databases.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SqliteRule {
    pub files: Patterns,
    pub table: String,
    #[serde(default)]
    pub columns: Vec<String>,
    #[serde(default)]
    pub offsets: Vec<Offset<String>>,
}

/// A field or a column that counts bytes in one of the `.jsonl` files, and so changes when the lines before it do.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Offset<Place> {
    pub at: Place,
    /// Holds the id that the file's name ends in.
    pub id: Place,
}

impl Relocate {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn extend(&mut self, own: Self) {
        self.names.extend(own.names);
        self.json.extend(own.json);
        self.sqlite.extend(own.sqlite);
        self.text.extend(own.text);
    }
}

impl NameRule {
    /// How the name of a directory starts that stands for `path`, or for something beneath it.
    pub fn start_of_name(&self, path: &str) -> String {
        let mut name = self.prefix.clone();
        for character in path.chars() {
            match self.dashes {
                Dashes::Separators if matches!(character, '/' | '\\' | ':') => name.push('-'),
                Dashes::NonAlphanumeric if !character.is_ascii_alphanumeric() => {
                    name += &"-".repeat(character.len_utf16());
                }
                _ => name.push(character),
            }
        }
        name
    }
}
