//! Patterns, literal paths and key names as a manifest spells them. Each is checked when it is made, so
//! code that holds one need not check it again. Their spelling is stored in snapshots; see `Rules`.

use std::cmp::Ordering;

use globset::{Glob, GlobBuilder};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;

use super::input::{MAX_NESTING, checked};
use crate::base::path::{Name, RelPath, fold_name};

pub(crate) const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Bounds the work that one name with wildcards can ask of the glob compiler.
const MAX_GLOB: usize = 255;

/// What stands between two slashes of a pattern.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    Name(Name),
    /// `*`
    AnyName,
    Glob(Glob),
    /// `**`: any number of directories, or none.
    AnyDepth,
}

impl Part {
    /// The part that matches the folded form of every name that this matches in any case or normalisation.
    pub fn folded(self) -> Self {
        match self {
            Self::Name(name) => Self::Name(Name::new(fold_name(name.as_bytes())).unwrap_or(name)),
            Self::Glob(glob) => Self::Glob(folded_glob(glob)),
            Self::AnyName | Self::AnyDepth => self,
        }
    }
}

fn folded_glob(glob: Glob) -> Glob {
    let mut text = String::new();
    for letter in glob.glob().nfc() {
        // ASCII is left to the glob compiler, since folding the ends of a range such as `[Z-a]` would change the range.
        if letter.is_ascii() {
            text.push(letter);
        } else {
            text.push_str(&String::from_utf8_lossy(&fold_name(letter.to_string().as_bytes())));
        }
    }
    GlobBuilder::new(&text).case_insensitive(true).build().unwrap_or(glob)
}

/// Splits a pattern that has no leading or trailing slash.
pub(super) fn parts(pattern: &str) -> Result<Vec<Part>, String> {
    let mut parts = pattern.split('/').map(part).collect::<Result<Vec<_>, _>>()?;
    parts.dedup_by(|a, b| *a == Part::AnyDepth && *b == Part::AnyDepth);
    // `dir/**` is what lies in `dir`, without `dir` itself.
    if parts.last() == Some(&Part::AnyDepth) {
        parts.push(Part::AnyName);
    }
    Ok(parts)
}

fn part(text: &str) -> Result<Part, String> {
    match text {
        "**" => Ok(Part::AnyDepth),
        "*" => Ok(Part::AnyName),
        _ if !text.contains(WILDCARDS) => Name::new(text.as_bytes())
            .map(Part::Name)
            .map_err(|_| "it must name something inside the root, without `.`, `..` or `//`".to_owned()),
        _ if text.len() > MAX_GLOB => Err(format!("a name with wildcards may have at most {MAX_GLOB} bytes")),
        // A glob only ever sees one name, so no wildcard can cross a slash.
        _ => GlobBuilder::new(text).build().map(Part::Glob).map_err(|error| error.kind().to_string()),
    }
}

/// Whether a path in a manifest is absolute or in the home directory, and so is not relative to the root.
pub(super) fn is_host_path(text: &str) -> bool {
    text.starts_with('/') || text.starts_with("~/")
}

/// A manifest's text without its trailing slash, if it is relative to the root.
fn relative(text: &str) -> Result<&str, String> {
    if is_host_path(text) {
        return Err("write it relative to the root".to_owned());
    }
    Ok(text.strip_suffix('/').unwrap_or(text))
}

/// A manifest's glob, anchored at the root.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pattern {
    pub text: String,
    pub parts: Vec<Part>,
}

impl Pattern {
    pub fn new(text: String) -> Result<Self, String> {
        if text.starts_with('!') {
            return Err(format!("`{text}` is not a valid pattern: a manifest has no `!`; use `keep` or `skip`"));
        }
        let parts = relative(&text).and_then(parts).map_err(|why| format!("`{text}` is not a valid pattern: {why}"))?;
        Ok(Self { text, parts })
    }

    /// The pattern that matches one name in the root, whatever characters that has.
    pub fn of_name(name: &str) -> Result<Self, String> {
        let mut text = String::new();
        for character in name.chars() {
            if WILDCARDS.contains(&character) || matches!(character, '!' | '}' | ']') {
                text.push('\\');
            }
            text.push(character);
        }
        Self::new(text)
    }
}

/// One path, where a glob would make no sense. It compares as its path does.
#[derive(Clone, Debug)]
pub(super) struct Literal {
    pub text: String,
    pub path: RelPath,
}

impl Literal {
    pub fn new(text: String) -> Result<Self, String> {
        if text.contains(WILDCARDS) {
            return Err(format!("`{text}` is a pattern, but this field takes one exact path"));
        }
        let path = exact_path(&text).map_err(|why| format!("`{text}` is not a valid path: {why}"))?;
        Ok(Self { text, path })
    }

    /// Whether it is written with a trailing slash.
    pub fn is_dir(&self) -> bool {
        self.text.ends_with('/')
    }

    /// Whether the two are the same path, or one lies beneath the other.
    pub fn overlaps(&self, other: &RelPath) -> bool {
        self.path.starts_with(other) || other.starts_with(&self.path)
    }
}

fn exact_path(text: &str) -> Result<RelPath, String> {
    let inner = relative(text)?;
    // This refuses `.`, `..` and `//` in the same words as in a pattern.
    parts(inner)?;
    RelPath::new(inner.as_bytes()).map_err(|error| error.to_string())
}

impl Ord for Literal {
    fn cmp(&self, other: &Self) -> Ordering {
        self.path.cmp(&other.path)
    }
}

impl PartialOrd for Literal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Eq for Literal {}

/// The name of a JSON key, in which a dot steps into an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyName {
    pub text: String,
}

impl KeyName {
    pub fn new(text: String) -> Result<Self, String> {
        if text.split('.').any(str::is_empty) || text.split('.').count() > MAX_NESTING {
            return Err(format!("`{text}` is not a valid key: write 1 to {MAX_NESTING} names joined by dots"));
        }
        Ok(Self { text })
    }

    pub fn names(&self) -> Vec<&str> {
        self.text.split('.').collect()
    }

    /// Whether `names` lead to this key, in which a `*` stands for any one name.
    pub fn matches(&self, names: &[impl AsRef<str>]) -> bool {
        let mut own = self.text.split('.');
        names.iter().all(|name| own.next().is_some_and(|own| own == "*" || own == name.as_ref()))
            && own.next().is_none()
    }

    /// Whether the two are the same key, or one lies inside the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.text.split('.').zip(other.text.split('.')).all(|(a, b)| a == b)
    }
}

/// Makes a type serialise as its `text`, and deserialise through its `new`.
macro_rules! spelled_as_text {
    ($type:ty, $expected:literal) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(&self.text)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                checked(from, $expected, Self::new)
            }
        }
    };
}

spelled_as_text!(Pattern, "a pattern");
spelled_as_text!(Literal, "a path");
spelled_as_text!(KeyName, "the name of a key");
