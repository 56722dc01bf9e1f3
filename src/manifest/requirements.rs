//! What the rules demand of a snapshot as a whole: the paths that it must have, and those that are restored together.
//!
//! These keep a create or a restore from leaving a program with half of its state.

use std::collections::HashSet;

use super::compiled::{Class, CompiledRules};
use super::pattern::Literal;
use super::precedence::Effect;
use crate::base::path::RelPath;

impl CompiledRules {
    /// Each path that is of no use without another, with that other.
    pub fn needs(&self) -> impl Iterator<Item = (&RelPath, &RelPath)> {
        self.needs_as_written().map(|(dependent, needed)| (&dependent.path, &needed.path))
    }

    /// The paths that a snapshot must have and would lack, each with a clause that says why.
    pub fn missing(&self, exists: &dyn Fn(&RelPath) -> bool) -> Vec<(RelPath, String)> {
        let mut wanted = Vec::new();
        for required in self.required() {
            wanted.push((required, "the manifest requires it".to_owned()));
        }
        for (dependent, needed) in self.needs_as_written() {
            if self.keeps(dependent) && exists(&dependent.path) {
                wanted.push((needed, format!("{} needs it", dependent.path)));
            }
        }

        let mut missing = Vec::new();
        let mut named = HashSet::new();
        for (literal, why) in wanted {
            let why = if !exists(&literal.path) {
                why
            } else if !self.keeps(literal) {
                format!("{why}, but it is left out: {}", self.explain(&literal.path, literal.is_dir()))
            } else {
                continue;
            };
            if named.insert(&literal.path) {
                missing.push((literal.path.clone(), why));
            }
        }
        missing
    }

    /// What else a restore of `path` must select, so that no `together` group is restored in part.
    /// That includes a member of which `path` is only a part.
    pub fn companions(&self, path: &RelPath) -> Vec<RelPath> {
        // A companion may be in further groups, so the list is worked through while it grows.
        let mut selected = vec![path.clone()];
        let mut next = 0;
        while let Some(chosen) = selected.get(next).cloned() {
            for group in self.rules().layers().into_iter().flat_map(|layer| &layer.together) {
                if !group.iter().any(|member| member.overlaps(&chosen)) {
                    continue;
                }
                for member in group {
                    if !selected.iter().any(|path| member.path.starts_with(path)) {
                        selected.push(member.path.clone());
                    }
                }
            }
            next += 1;
        }
        selected.split_off(1)
    }

    /// The required paths and the optional ones that have no wildcard, sorted; none unless something is required.
    pub fn items(&self) -> Vec<RelPath> {
        let mut items: Vec<RelPath> = self.required().map(|required| required.path.clone()).collect();
        if items.is_empty() {
            return items;
        }
        for pattern in self.rules().layers().into_iter().flat_map(|layer| &layer.optional) {
            if let Ok(literal) = Literal::new(pattern.text.clone())
                && self.keeps(&literal)
            {
                items.push(literal.path);
            }
        }
        items.sort();
        items.dedup();
        items
    }

    /// Every path that [`Self::missing`] or [`Self::items`] is about.
    pub fn named_paths(&self) -> impl Iterator<Item = RelPath> {
        self.needs().flat_map(|(dependent, needed)| [dependent.clone(), needed.clone()]).chain(self.items())
    }

    /// Whether a snapshot that cannot read `path` has to fail, even one that may be partial. An optional path may be
    /// absent, but if it is there it has to be saved.
    pub fn is_essential(&self, path: &RelPath) -> bool {
        self.required().any(|required| required.overlaps(path))
            || self.needs_as_written().any(|(_, needed)| needed.overlaps(path))
            || self.traits(path, true).optional
    }

    fn needs_as_written(&self) -> impl Iterator<Item = (&Literal, &Literal)> {
        self.rules().layers().into_iter().flat_map(|layer| &layer.needs)
    }

    fn required(&self) -> impl Iterator<Item = &Literal> {
        let inherited = self.rules().base.required.iter().filter(|required| !self.is_released(required));
        inherited.chain(&self.rules().paths.required)
    }

    /// A manifest releases a path that its profile requires by skipping it or by making it optional.
    fn is_released(&self, required: &Literal) -> bool {
        let rule = self.deciding_rule(&required.path, required.is_dir());
        rule.is_some_and(|rule| !rule.inherited && matches!(rule.effect, Effect::Optional | Effect::Skip(_)))
    }

    fn keeps(&self, literal: &Literal) -> bool {
        matches!(self.classify(&literal.path, literal.is_dir()), Class::Keep(_) | Class::Keys(_))
    }
}
