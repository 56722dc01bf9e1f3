//! Helpers shared by the manifest tests.

mod classify;
mod keys;
mod mistakes;
mod profiles;
mod stored;

use std::path::Path;

use proptest::test_runner::{Config, RngSeed};

use super::{Class, CompiledRules, Manifest, Rules};
use crate::base::path::RelPath;

fn manifest(text: &str) -> Manifest {
    Manifest::parse(text.as_bytes(), Path::new("m.toml")).unwrap()
}

fn rules(text: &str, excludes: &[&str]) -> Rules {
    let mut rules = manifest(text).rules;
    rules.excludes.patterns = excludes.iter().map(ToString::to_string).collect();
    rules
}

fn compiled(text: &str) -> CompiledRules {
    rules(text, &[]).compile().unwrap()
}

fn path(text: &str) -> RelPath {
    RelPath::new(text.trim_end_matches('/').as_bytes()).unwrap()
}

/// A class in a word: a skip's reason, or a kept path's traits. A trailing slash marks a directory.
fn class(compiled: &CompiledRules, text: &str) -> String {
    match compiled.classify(&path(text), text.ends_with('/')) {
        Class::Keep(traits) => {
            let words = [(traits.optional, "optional"), (traits.secret, "secret"), (traits.host_only, "host_only")];
            let words = Vec::from_iter(words.into_iter().filter_map(|(has, word)| has.then_some(word)));
            if words.is_empty() { "keep".to_owned() } else { words.join("+") }
        }
        Class::Keys(_) => "keys".to_owned(),
        Class::Excluded => "excluded".to_owned(),
        Class::Skip(reason) => reason.to_owned(),
        Class::Undeclared => "undeclared".to_owned(),
    }
}

/// Each row is a class and the paths that must have it, separated by spaces.
#[track_caller]
fn assert_classes(compiled: &CompiledRules, table: &[(&str, &str)]) {
    for (expected, paths) in table {
        for path in paths.split_whitespace() {
            assert_eq!(class(compiled, path), *expected, "{path}");
        }
    }
}

fn seeded() -> Config {
    Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
