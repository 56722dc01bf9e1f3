//! All of a policy's patterns as one trie that a path descends name by name.
//!
//! The same descent says which patterns match at each level and which could still match further down,
//! so the two answers cannot disagree. Literal names are looked up, never compiled.

use std::collections::HashMap;

use globset::{Candidate, Glob, GlobSet};

use super::pattern::Part;
use crate::base::error::{Error, ErrorKind, Result};

#[derive(Default)]
struct Node {
    names: HashMap<Box<[u8]>, usize>,
    any_name: Option<usize>,
    any_depth: Option<usize>,
    globs: Vec<(Glob, usize)>,
    /// `globs`, compiled.
    glob_set: GlobSet,
    /// This node is a `**`, which any name leads back to.
    loops: bool,
    /// The patterns that end here.
    ends: Vec<usize>,
    /// A pattern that keeps something ends beneath this node.
    keeps_beneath: bool,
}

pub(super) struct Matcher {
    nodes: Vec<Node>,
}

impl Matcher {
    /// Takes each pattern's parts and whether it keeps what it matches. Patterns are numbered from 0.
    pub fn new(patterns: impl IntoIterator<Item = (Vec<Part>, bool)>) -> Result<Self> {
        let mut nodes = vec![Node::default()];
        let mut glob_edges = HashMap::new();
        for (number, (parts, keeps)) in patterns.into_iter().enumerate() {
            let mut at = 0;
            for part in parts {
                let (fresh, loops) = (nodes.len(), part == Part::AnyDepth);
                let node = &mut nodes[at];
                node.keeps_beneath |= keeps;
                at = match part {
                    Part::Name(name) => *node.names.entry(name.as_bytes().into()).or_insert(fresh),
                    Part::AnyName => *node.any_name.get_or_insert(fresh),
                    Part::AnyDepth => *node.any_depth.get_or_insert(fresh),
                    Part::Glob(glob) => *glob_edges.entry((at, glob.glob().to_owned())).or_insert_with(|| {
                        node.globs.push((glob, fresh));
                        fresh
                    }),
                };
                if at == fresh {
                    nodes.push(Node { loops, ..Node::default() });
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

    pub fn root(&self) -> Cursor<'_> {
        let mut cursor = Cursor { nodes: &self.nodes, here: vec![0], spare: Vec::new() };
        cursor.here.extend(self.nodes[0].any_depth);
        cursor
    }
}

/// Where a path has got to in every pattern that it still fits.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    nodes: &'a [Node],
    here: Vec<usize>,
    spare: Vec<usize>,
}

impl Cursor<'_> {
    pub fn step(&mut self, name: &[u8]) {
        let next = &mut self.spare;
        next.clear();
        for &at in &self.here {
            let node = &self.nodes[at];
            next.extend(node.names.get(name));
            next.extend(node.any_name);
            next.extend(node.loops.then_some(at));
            if !node.globs.is_empty() {
                let hits = node.glob_set.matches_candidate(&Candidate::from_bytes(name));
                next.extend(hits.into_iter().map(|hit| node.globs[hit].1));
            }
        }
        for index in 0..next.len() {
            next.extend(self.nodes[next[index]].any_depth);
        }
        next.sort_unstable();
        next.dedup();
        std::mem::swap(&mut self.here, next);
    }

    /// The numbers of the patterns that match the path so far.
    pub fn matches(&self) -> impl Iterator<Item = usize> {
        self.here.iter().flat_map(|&at| &self.nodes[at].ends).copied()
    }

    pub fn keeps_beneath(&self) -> bool {
        self.here.iter().any(|&at| self.nodes[at].keeps_beneath)
    }
}
