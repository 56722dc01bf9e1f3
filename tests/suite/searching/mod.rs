//! `grep`, `find` and `du`, and what completes `history` and `export`.

mod databases;
mod lines;
mod names;
mod paths;
mod space;

use serde_json::Value;

use crate::support::noise;

/// "v1-v3,v5".
fn versions_of(found: &Value) -> String {
    let text = |range: &Value| match (range["first"].as_str().unwrap(), range["last"].as_str().unwrap()) {
        (first, last) if first == last => first.to_owned(),
        (first, last) => format!("{first}-{last}"),
    };
    found["versions"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(",")
}

/// Whether a snapshot is among those that have a hit.
fn is_in(found: &Value, version: u64) -> bool {
    let number = |selector: &Value| selector.as_str().unwrap()[1..].parse::<u64>().unwrap();
    found["versions"]
        .as_array()
        .unwrap()
        .iter()
        .any(|range| (number(&range["first"])..=number(&range["last"])).contains(&version))
}

/// Seeded letters from `a` to `z`.
fn letters(seed: u64, length: usize) -> String {
    noise(seed, length).into_iter().map(|byte| char::from(b'a' + byte % 26)).collect()
}
