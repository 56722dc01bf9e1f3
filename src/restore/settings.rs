//! Restoring a settings file: its accepted keys are merged into the live one, and no other byte changes.

use super::plan::{Action, Restore};
use crate::capture::lock_settings;
use crate::error::{ErrorKind, Result};
use crate::manifest::{Accepted, Class, KeyRules, MAX_TEXT, Policy, merge_keys};
use crate::path::RelPath;
use crate::snapshot::{Entry, Form, Node};

pub(super) fn key_rules<'a>(policy: &'a Policy, path: &RelPath) -> Option<&'a KeyRules> {
    if let Class::Keys(rules) = policy.classify(path, false) { Some(rules) } else { None }
}

/// What the live file calls for as it is now, and the bytes that it would then have.
pub(super) fn merge(
    restore: &Restore<'_>,
    made_under: &Policy,
    path: &RelPath,
    wanted: Option<&Entry>,
) -> Result<Option<(Action, Vec<u8>)>> {
    // An undo puts back the values that were there, whatever they were.
    let rules_in = |policy| {
        key_rules(policy, path).map(|rules| if restore.is_undo() { rules.without_constraints() } else { rules.clone() })
    };
    let (theirs, ours) = (rules_in(made_under), rules_in(restore.policy));
    let stored = match wanted.map(|wanted| &wanted.node) {
        Some(Node::File(content, form)) => {
            let rejected = if let Form::Keys { rejected } = form { rejected.clone() } else { Vec::new() };
            Accepted { json: restore.trees.read(content, MAX_TEXT).map_err(|error| error.within(path))?, rejected }
        }
        _ => Accepted { json: b"{}".to_vec(), rejected: Vec::new() },
    };
    let system = restore.trees.reader().store().system();
    let held = ours.as_ref().or(theirs.as_ref()).map(|rules| lock_settings(restore.root, rules, system)).transpose()?;
    let live = restore.root.read(path, MAX_TEXT)?;
    drop(held);

    let shown = restore.root.path().join(path);
    let into = |live: Option<&[u8]>| merge_keys(live, &stored, theirs.as_ref(), ours.as_ref(), &shown);
    let afresh = into(None)?;
    let Some(live) = live else { return Ok(wanted.map(|_| (Action::Merge(afresh.changes), afresh.bytes))) };
    match into(Some(&live)) {
        Ok(merged) if restore.is_undo() && wanted.is_none() && holds_nothing(&merged.bytes) => {
            Ok(Some((Action::Remove, Vec::new())))
        }
        Ok(merged) => Ok((!merged.changes.is_empty()).then_some((Action::Merge(merged.changes), merged.bytes))),
        Err(error) if error.kind() != ErrorKind::Invalid => Err(error),
        Err(_) if restore.options.replace_broken => Ok(Some((Action::ReplaceBroken(afresh.changes), afresh.bytes))),
        Err(error) => Err(error.with_hint("mend the file, or let --replace-broken move it aside")),
    }
}

fn holds_nothing(json: &[u8]) -> bool {
    json.iter().filter(|byte| !byte.is_ascii_whitespace()).eq(b"{}")
}
