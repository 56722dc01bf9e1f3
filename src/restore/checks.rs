//! The plans that are refused, by name and before anything is changed.

use super::plan::{Action, Item};
use super::planner::Planner;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::snapshot::{Entry, Node};

impl Planner<'_> {
    pub fn refusal(&self, path: &RelPath, problem: &str, hint: &str) -> Error {
        self.restore.refusal(path, problem).with_hint(hint)
    }

    pub fn unreadable(&self, path: &RelPath, live: &Entry) -> Error {
        let reason = if let Node::Gap(reason) = &live.node { reason.as_str() } else { "" };
        let remedy =
            if self.is_live_dir(path, live) { Remedy::MakeReadableOrNarrow } else { Remedy::MakeReadableOrSkipUndo };
        self.restore.refusal(path, &format!("what is there now cannot be read ({reason})")).with_remedy(remedy)
    }

    /// Refuses to write one of a group of paths that go together without the others.
    pub fn check_companions(&self) -> Result<()> {
        if self.plan.is_undo {
            return Ok(());
        }
        let root = &self.restore.snapshot.record.root;
        let in_snapshot = |path: &RelPath| self.restore.trees.find(root, path).is_ok_and(|entry| entry.is_some());
        for compiled in self.rule_sets() {
            let needed = compiled
                .missing(&in_snapshot)
                .into_iter()
                .map(|(path, _)| path)
                .filter(|path| !compiled.items().contains(path));
            let unavailable = self.plan.withheld.iter().chain(&self.plan.gaps).map(|left_out| left_out.path.clone());
            for lacking in needed.chain(unavailable) {
                let is_written = |path: &RelPath| {
                    self.items_within(path).any(|item| item.wanted.as_ref().is_some_and(|wanted| !wanted.is_dir()))
                };
                let mut companions =
                    compiled.companions(&lacking).into_iter().filter(|path| !lacking.starts_with(path));
                if let Some(path) = companions.find(is_written) {
                    let problem = format!("it goes together with {lacking}, which this snapshot cannot give");
                    return Err(self.restore.refusal(&path, &problem).with_remedy(Remedy::ChooseOtherPaths));
                }
            }
        }
        Ok(())
    }

    /// Refuses to destroy what could not be saved first.
    pub fn check_readable(&self) -> Result<()> {
        for Item { path, live, action, .. } in self.items.values() {
            let unreadable =
                live.as_ref().filter(|live| live.is_gap() && matches!(action, Action::Replace | Action::Remove));
            if let Some(live) = unreadable.filter(|live| !self.restore.options.no_undo || self.is_live_dir(path, live))
            {
                return Err(self.unreadable(path, live));
            }
        }
        Ok(())
    }
}
