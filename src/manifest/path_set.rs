//! A set of paths that is given by patterns, as a manifest spells them.

use super::matcher::{Matcher, MatcherPattern};
use super::pattern::{Part, Pattern, WILDCARDS};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape;

pub(crate) struct PathSet {
    /// `None` if there are no patterns.
    matcher: Option<Matcher>,
}

/// How a path stands to a [`PathSet`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Membership {
    /// A pattern matches it, or a directory that it lies in.
    Inside,
    /// A pattern may match something beneath it.
    OnTheWay,
    Outside,
}

impl PathSet {
    pub(super) fn new(patterns: &[Pattern]) -> Result<Self> {
        Self::of_parts(patterns.iter().map(|pattern| pattern.parts.clone()).collect())
    }

    /// A set that has to be asked about folded paths.
    pub(super) fn folded(patterns: &[Pattern]) -> Result<Self> {
        Self::of_parts(patterns.iter().map(|one| one.parts.iter().cloned().map(Part::folded).collect()).collect())
    }

    /// The set that a path stands for if it is read as a glob; `None` if it has no wildcard.
    pub fn of_glob(glob: &RelPath) -> Result<Option<Self>> {
        let text = String::from_utf8_lossy(&glob.bytes()).into_owned();
        if !text.contains(WILDCARDS) {
            return Ok(None);
        }
        let pattern = Pattern::new(text).map_err(|cause| Error::new(ErrorKind::NotFound, escape(cause)))?;
        Self::new(&[pattern]).map(Some)
    }

    fn of_parts(patterns: Vec<Vec<Part>>) -> Result<Self> {
        if patterns.is_empty() {
            return Ok(Self { matcher: None });
        }
        let matcher = Matcher::new(patterns.into_iter().map(|parts| MatcherPattern { parts, keeps: true }))?;
        Ok(Self { matcher: Some(matcher) })
    }

    pub fn is_empty(&self) -> bool {
        self.matcher.is_none()
    }

    pub fn covers(&self, path: &RelPath) -> bool {
        self.membership(path) == Membership::Inside
    }

    pub fn membership(&self, path: &RelPath) -> Membership {
        let Some(matcher) = &self.matcher else { return Membership::Outside };
        let mut state = matcher.root();
        for name in path.names() {
            state.step(name.as_bytes());
            if state.matches().next().is_some() {
                return Membership::Inside;
            }
        }
        if state.keeps_beneath() { Membership::OnTheWay } else { Membership::Outside }
    }
}
