//! All patterns of a set of rules as one trie that a path descends name by name.
//!
//! The same descent says which patterns match at each level and which could still match further down,
//! so the two answers cannot disagree. Literal names are looked up, never compiled.

use std::collections::HashMap;

use globset::{Candidate, Glob, GlobSet};

use super::pattern::Part;
use crate::base::error::{Error, ErrorKind, Result};

/// A place in the trie. Its edges hold the indexes of other nodes.
#[derive(Default)]
struct TrieNode {
    names: HashMap<Box<[u8]>, usize>,
    /// The edge for `*`.
    any_name: Option<usize>,
    /// The edge for `**`. It is taken without using up a name, since `**` also matches no directory at all.
    any_depth: Option<usize>,
    globs: Vec<(Glob, usize)>,
    /// `globs`, compiled.
    glob_set: GlobSet,
    /// This node is a `**`, which any name leads back to.
    loops: bool,
    /// The numbers of the patterns that end here.
    ends: Vec<usize>,
    /// A pattern that keeps something ends beneath this node.
    keeps_beneath: bool,
}

/// The index of the node at which all patterns start.
const ROOT: usize = 0;

pub(super) struct MatcherPattern {
    pub parts: Vec<Part>,
    /// Whether its rule keeps what it matches.
    pub keeps: bool,
}

pub(super) struct Matcher {
    nodes: Vec<TrieNode>,
}

impl Matcher {
    /// The patterns are numbered from 0, in the order in which they come.
    pub fn new(patterns: impl IntoIterator<Item = MatcherPattern>) -> Result<Self> {
        let mut nodes = vec![TrieNode::default()];
        // For finding a node's edge for a glob without a search through all of its globs.
        let mut glob_edges = HashMap::new();
        for (number, MatcherPattern { parts, keeps }) in patterns.into_iter().enumerate() {
            let mut at = ROOT;
            for part in parts {
                // The node that the edge leads to if it does not exist yet.
                let new = nodes.len();
                let loops = part == Part::AnyDepth;
                let node = &mut nodes[at];
                node.keeps_beneath |= keeps;
                at = match part {
                    Part::Name(name) => *node.names.entry(name.as_bytes().into()).or_insert(new),
                    Part::AnyName => *node.any_name.get_or_insert(new),
                    Part::AnyDepth => *node.any_depth.get_or_insert(new),
                    Part::Glob(glob) => {
                        let next = *glob_edges.entry((at, glob.glob().to_owned())).or_insert(new);
                        if next == new {
                            node.globs.push((glob, new));
                        }
                        next
                    }
                };
                if at == new {
                    nodes.push(TrieNode { loops, ..TrieNode::default() });
                }
            }
            nodes[at].ends.push(number);
        }
        for node in nodes.iter_mut().filter(|node| !node.globs.is_empty()) {
            node.glob_set = GlobSet::new(node.globs.iter().map(|(glob, _)| glob)).map_err(|error| {
                Error::new(ErrorKind::Limit, format!("the patterns are too complex: {}", error.kind()))
            })?;
        }
        Ok(Self { nodes })
    }

    /// The state before the first name of a path.
    pub fn root(&self) -> MatchState<'_> {
        let mut here = vec![ROOT];
        if let Some(any_depth) = self.nodes[ROOT].any_depth {
            here.push(any_depth);
        }
        MatchState { nodes: &self.nodes, here, spare: Vec::new() }
    }
}

/// Where a path has got to in every pattern that it still fits.
#[derive(Clone)]
pub(super) struct MatchState<'a> {
    nodes: &'a [TrieNode],
    here: Vec<usize>,
    /// The buffer for the next `here`, which saves an allocation for each name.
    spare: Vec<usize>,
}

impl MatchState<'_> {
    /// Follows every edge that the path's next name fits.
    pub fn step(&mut self, name: &[u8]) {
        let next = &mut self.spare;
        next.clear();
        for &at in &self.here {
            let node = &self.nodes[at];
            if let Some(&named) = node.names.get(name) {
                next.push(named);
            }
            if let Some(any_name) = node.any_name {
                next.push(any_name);
            }
            if node.loops {
                next.push(at);
            }
            if !node.globs.is_empty() {
                for hit in node.glob_set.matches_candidate(&Candidate::from_bytes(name)) {
                    next.push(node.globs[hit].1);
                }
            }
        }
        // No pattern has two `**` in a row, so the nodes that this adds need no turn of their own.
        for index in 0..next.len() {
            if let Some(any_depth) = self.nodes[next[index]].any_depth {
                next.push(any_depth);
            }
        }
        next.sort_unstable();
        next.dedup();
        std::mem::swap(&mut self.here, next);
    }

    /// The numbers of the patterns that match the path so far.
    pub fn matches(&self) -> impl Iterator<Item = usize> {
        self.here.iter().flat_map(|&at| &self.nodes[at].ends).copied()
    }

    /// Whether a pattern that keeps something could match a path beneath this one.
    pub fn keeps_beneath(&self) -> bool {
        self.here.iter().any(|&at| self.nodes[at].keeps_beneath)
    }
}
