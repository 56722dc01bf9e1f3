//! Which snapshots are worth a line about what forgetting would free.

use snapkeep::report::{Freed, Usage};

/// So many of each kind are shown.
const SNAPSHOTS: usize = 4;

/// The snapshot that was asked for, the one before it, those that would free most alone, and a few at even steps.
pub(crate) fn worth_showing(usage: &Usage) -> Vec<&Freed> {
    let forgetting = &usage.forgetting;
    let version = usage.snapshot.selector_text();
    let asked = forgetting.iter().position(|freed| freed.version == version);
    let mut by_weight: Vec<usize> = (0..forgetting.len()).collect();
    by_weight.sort_by_key(|at| std::cmp::Reverse(forgetting[*at].alone_bytes));
    by_weight.truncate(SNAPSHOTS);
    let step = forgetting.len().div_ceil(SNAPSHOTS);

    let mut shown = Vec::new();
    for (at, freed) in forgetting.iter().enumerate() {
        if at % step == 0 || by_weight.contains(&at) || asked == Some(at) || asked == Some(at + 1) {
            shown.push(freed);
        }
    }
    shown
}
