//! Names and paths inside a root. They are bytes, and by construction none can leave the root.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use unicode_normalization::UnicodeNormalization;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{escape, escape_path};

/// How many directories may lie inside one another.
pub(crate) const MAX_DEPTH: usize = 1024;

/// The path without `.`, and with each `..` taking away the name before it. No link is looked at.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

/// Refuses a directory that lies too deep to be entered.
pub(crate) fn check_depth(dir: &RelPath) -> Result<()> {
    /// Such a path has thousands of characters, and its start is enough to find it.
    const SHOWN_CHARACTERS: usize = 60;
    if dir.depth() > MAX_DEPTH {
        let message = format!("{dir:.SHOWN_CHARACTERS$}... is nested deeper than the limit of {MAX_DEPTH} directories");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}

/// One component of a path: not empty, not `.` or `..`, and without `/` or NUL.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Name(Box<[u8]>);

impl Name {
    pub fn new(bytes: impl Into<Box<[u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        check_name(&bytes)?;
        Ok(Self(bytes))
    }

    /// For bytes that were taken from a name.
    pub fn from_checked(bytes: &[u8]) -> Self {
        debug_assert!(check_name(bytes).is_ok());
        Self(bytes.into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

fn check_name(bytes: &[u8]) -> Result<()> {
    if matches!(bytes, b"" | b"." | b"..") || bytes.iter().any(|byte| matches!(byte, b'/' | 0)) {
        return Err(Error::new(ErrorKind::Invalid, format!("\"{}\" is not a valid file name", escape(bytes))));
    }
    Ok(())
}

/// A path inside a root: names joined by `/`. The empty path is the root itself.
///
/// `Display` is safe to print on a terminal, and shows the root as `.`.
///
/// Paths sort as a walk meets them: a directory, then all that it holds, then its next sibling.
#[derive(Clone, Default)]
pub struct RelPath {
    /// The directory that `tail` is in, unless that is the root. A walk holds a path for each level, and at the
    /// greatest depth they would take hundreds of megabytes if each had all its bytes to itself.
    head: Option<Arc<RelPath>>,
    /// A restore has each path in several lists, which share these bytes.
    tail: Arc<[u8]>,
}

/// A path that would grow longer than this shares its start with its directory's.
const LONGEST_TAIL: usize = 1024;

impl RelPath {
    pub(crate) fn root() -> Self {
        Self::default()
    }

    /// Takes the exact form: no leading, trailing or doubled `/`.
    pub(crate) fn new(bytes: impl Into<Box<[u8]>>) -> Result<Self> {
        let path = Self { head: None, tail: bytes.into().into() };
        if !path.is_root() {
            for name in path.tail.split(|byte| *byte == b'/') {
                check_name(name)?;
            }
        }
        Ok(path)
    }

    /// Takes a path as a user types it: relative to `root`, or absolute inside it.
    pub(crate) fn typed(path: &Path, root: Option<&Path>) -> Result<Self> {
        let inside = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        let mut names = Vec::new();
        for component in inside.components() {
            match component {
                Component::Normal(name) => names.push(name.as_bytes()),
                Component::CurDir => {}
                _ => {
                    return Err(Error::new(ErrorKind::Usage, format!("{} is not inside the root", escape_path(path)))
                        .with_hint("give the path relative to the source's root, without `..`"));
                }
            }
        }
        Self::new(names.join(&b'/'))
    }

    /// Whether it is the root itself.
    pub fn is_root(&self) -> bool {
        self.tail.is_empty()
    }

    /// Its exact bytes.
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self.head {
            None => Cow::Borrowed(&self.tail),
            Some(_) => Cow::Owned(self.pieces().collect::<Vec<_>>().join(&b'/')),
        }
    }

    /// The same as a relative [`Path`]. The root is the empty one.
    pub fn to_path(&self) -> Cow<'_, Path> {
        match self.bytes() {
            Cow::Borrowed(bytes) => Cow::Borrowed(Path::new(OsStr::from_bytes(bytes))),
            Cow::Owned(bytes) => Cow::Owned(OsString::from_vec(bytes).into()),
        }
    }

    pub(crate) fn join(&self, name: &Name) -> Self {
        if self.is_root() {
            Self { head: None, tail: name.as_bytes().into() }
        } else if self.tail.len() + name.0.len() < LONGEST_TAIL {
            // A walk does this for every file, so it is worth sparing it a second allocation.
            let mut joined = [b'/'; LONGEST_TAIL];
            let name_start = self.tail.len() + 1;
            let end = name_start + name.0.len();
            joined[..self.tail.len()].copy_from_slice(&self.tail);
            joined[name_start..end].copy_from_slice(&name.0);
            Self { head: self.head.clone(), tail: joined[..end].into() }
        } else {
            Self { head: Some(Arc::new(self.clone())), tail: name.as_bytes().into() }
        }
    }

    /// The same path, holding no copy of the directories that it has in common with `other`.
    pub(crate) fn sharing_with(self, other: &Self) -> Self {
        if self.tail.len() < LONGEST_TAIL {
            return self;
        }
        let common = self.parts().zip(other.parts()).take_while(|(ours, theirs)| ours == theirs).count();
        let mut path = other.ancestors().nth(other.depth() - common).unwrap_or_default();
        for name in self.names().skip(common) {
            path = path.join(&name);
        }
        path
    }

    /// The parent and the last name; `None` for the root.
    pub(crate) fn split(&self) -> Option<(Self, Name)> {
        if self.is_root() {
            return None;
        }
        Some(match self.tail.iter().rposition(|byte| *byte == b'/') {
            Some(at) => {
                (Self { head: self.head.clone(), tail: self.tail[..at].into() }, Name(self.tail[at + 1..].into()))
            }
            None => (self.head.as_deref().cloned().unwrap_or_default(), Name(self.tail[..].into())),
        })
    }

    /// The directory that it is in; `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        self.split().map(|(parent, _)| parent)
    }

    /// This path, then each parent, ending with the root.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// The path that is made of its first `depth` names; `None` if it has fewer.
    pub fn prefix(&self, depth: usize) -> Option<Self> {
        let mut names = self.names();
        let mut prefix = Self::root();
        for _ in 0..depth {
            prefix = prefix.join(&names.next()?);
        }
        Some(prefix)
    }

    pub(crate) fn names(&self) -> impl DoubleEndedIterator<Item = Name> + '_ {
        self.parts().map(|part| Name(part.into()))
    }

    /// How many names it has.
    pub fn depth(&self) -> usize {
        self.parts().count()
    }

    /// Whether this is `other` or lies beneath it.
    pub fn starts_with(&self, other: &Self) -> bool {
        other.is_root()
            || self.bytes().strip_prefix(&*other.bytes()).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    }

    /// This path with `suffix` added to its last name, as in `state.db-wal`.
    pub(crate) fn with_suffix(&self, suffix: &str) -> Result<Self> {
        Self::new([&self.bytes(), suffix.as_bytes()].concat())
    }

    /// Equal for all paths that differ only in case.
    pub(crate) fn folded(&self) -> Self {
        Self { head: None, tail: fold_name(&self.bytes()).into() }
    }

    fn parts(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.pieces().flat_map(|piece| piece.split(|byte| *byte == b'/')).filter(|part| !part.is_empty())
    }

    /// The tails of all heads, outermost first, and then its own.
    fn pieces(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        let heads: Vec<&Self> = std::iter::successors(self.head.as_deref(), |head| head.head.as_deref()).collect();
        heads.into_iter().rev().chain([self]).map(|path| &*path.tail)
    }
}

impl PartialEq for RelPath {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Eq for RelPath {}

impl Hash for RelPath {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes().hash(state);
    }
}

/// Text in one case and one Unicode normalisation, as filesystems compare it. Case goes letter for letter: `ß` is not
/// `ss`. Bytes that are not UTF-8 stay.
pub(crate) fn fold_name(bytes: &[u8]) -> Vec<u8> {
    if bytes.is_ascii() {
        return bytes.to_ascii_lowercase();
    }
    let mut folded = Vec::with_capacity(bytes.len());
    for piece in bytes.utf8_chunks() {
        folded.extend(piece.valid().nfd().map(fold_letter).nfc().collect::<String>().bytes());
        folded.extend(piece.invalid());
    }
    folded
}

/// It goes through the capital, so that letters which share one, such as `σ` and `ς`, fold alike.
fn fold_letter(letter: char) -> char {
    fn single(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        if letters.len() == 1 { letters.next() } else { None }
    }
    let upper = single(letter.to_uppercase()).unwrap_or(letter);
    single(upper.to_lowercase()).unwrap_or(upper)
}

impl Ord for RelPath {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        if self.head.is_some() || other.head.is_some() {
            return self.parts().cmp(other.parts());
        }
        // No name holds NUL, so it can stand for a separator that sorts first.
        let rank = |byte: &u8| if *byte == b'/' { 0 } else { *byte };
        self.tail.iter().map(rank).cmp(other.tail.iter().map(rank))
    }
}

impl PartialOrd for RelPath {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl AsRef<Path> for Name {
    fn as_ref(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }
}

macro_rules! bytes_as_text {
    ($type:ty, $bytes:ident) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let bytes = self.$bytes();
                f.pad(&if bytes.is_empty() { ".".to_owned() } else { escape(&bytes[..]) })
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "\"{self}\"")
            }
        }

        /// Text in JSON, bytes in records.
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let bytes = &self.$bytes()[..];
                if to.is_human_readable() { to.serialize_str(&json_text(bytes)) } else { to.serialize_bytes(bytes) }
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Self::new(serde_bytes::ByteBuf::deserialize(from)?.into_vec()).map_err(de::Error::custom)
            }
        }
    };
}

bytes_as_text!(Name, as_bytes);
bytes_as_text!(RelPath, bytes);

/// JSON escapes control characters itself, so only what is not UTF-8 needs our escapes.
fn json_text(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => escape(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_is_the_same_whether_it_was_joined_or_parsed() {
        let mut joined = RelPath::root();
        let mut names = Vec::new();
        for level in 0..40 {
            let name = Name::new(vec![b'a' + level % 26; 1 + usize::from(level) * 6]).unwrap();
            let parent = joined;
            joined = parent.join(&name);
            names.push(name.clone());
            let parsed = RelPath::new(names.iter().map(Name::as_bytes).collect::<Vec<_>>().join(&b'/')).unwrap();

            assert!(joined == parsed && joined.cmp(&parsed).is_eq() && parent < joined);
            assert_eq!(parsed.sharing_with(&parent.join(&Name::new(*b"sibling").unwrap())), joined);
            assert!(joined.starts_with(&parent) && !parent.starts_with(&joined));
            assert_eq!(joined.names().collect::<Vec<_>>(), names);
            assert_eq!(joined.split(), Some((parent, name)));
        }
        assert!(joined.head.is_some());
    }
}
