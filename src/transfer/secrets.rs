//! Looking through a stored snapshot for paths that may not go to another store.

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::capture::SecretsGate;
use crate::format::snapshot::Record;
use crate::manifest::Secrecy;
use crate::snapshot::{Next, SnapshotRules, Trees, compare, rules_of};

/// Gives the record back if it may go. What it has in common with one that was `checked` is not looked at again.
pub(super) fn check_snapshot(
    gate: &SecretsGate<'_>,
    trees: &Trees,
    record: Record,
    checked: Option<&Record>,
    name: &str,
) -> Result<Record> {
    // The record's own word covers what was known when it was made, and a profile may have learnt more since.
    if record.secret || rules_of(&record)?.marks_secrets() || !trees.root_index(&record)?.is_empty() {
        let rules = SnapshotRules::load(trees, &record)?;
        let common = checked.filter(|checked| checked.rules == record.rules).map(|checked| &checked.root);
        compare(trees, &RelPath::root(), common, Some(&record.root), &mut |path, _, entry| {
            let Some(entry) = entry else { return Ok(Next::Skip) };
            if !entry.is_dir() {
                gate.check(rules.secrecy(path, false), || format!("{path} in {name}"))?;
            }
            Ok(Next::Descend)
        })?;
    }
    if record.secret {
        gate.check(Secrecy::Known, || format!("a path in {name}"))?;
    }
    Ok(record)
}
