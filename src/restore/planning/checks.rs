//! The plans that are refused, by name and before anything is changed.

use super::planner::Planner;
use crate::base::error::{Error, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::format::snapshot::{Entry, Node};
use crate::manifest::CompiledRules;
use crate::restore::plan::{Action, Item};

impl Planner<'_> {
    /// Refuses to write one of a group of paths that go together without the others.
    pub fn check_companions(&self) -> Result<()> {
        if self.plan.is_undo {
            return Ok(());
        }
        for compiled in self.rule_sets() {
            for lacking in self.unavailable_paths(compiled) {
                for companion in compiled.companions(&lacking) {
                    if !lacking.starts_with(&companion) && self.writes_a_file_within(&companion) {
                        let problem = format!(
                            "it goes together with {lacking}, which this snapshot cannot give or the rules leave out"
                        );
                        return Err(self.restore.refusal(&companion, &problem).with_remedy(Remedy::ChooseOtherPaths));
                    }
                }
            }
        }
        Ok(())
    }

    /// What the rules need and the snapshot lacks, what the restore withholds, and the snapshot's gaps.
    fn unavailable_paths(&self, compiled: &CompiledRules) -> Vec<RelPath> {
        let restore = self.restore;
        let in_snapshot = |path: &RelPath| matches!(restore.trees.find(restore.wanted_root(), path), Ok(Some(_)));
        let mut paths = Vec::new();
        for (path, _) in compiled.missing(&in_snapshot) {
            if !compiled.items().contains(&path) {
                paths.push(path);
            }
        }
        paths.extend(self.plan.not_restored.iter().chain(&self.plan.gaps).map(|left_out| left_out.path.clone()));
        paths
    }

    fn writes_a_file_within(&self, path: &RelPath) -> bool {
        self.items_within(path).any(|item| item.wanted().is_some_and(|wanted| !wanted.is_dir()))
    }

    /// Refuses to destroy what could not be saved first. Without a safety snapshot an unreadable file may go, but
    /// an unreadable directory may not, since nobody can tell whether it holds something that has to stay.
    pub fn check_readable(&self) -> Result<()> {
        for item @ Item { path, action, .. } in self.items.values() {
            if let Some(live) = &item.live()
                && live.is_gap()
                && matches!(action, Action::Change | Action::Remove)
                && (!self.restore.options.no_undo || self.is_live_dir(path, live))
            {
                return Err(self.unreadable(path, live));
            }
        }
        Ok(())
    }

    /// The refusal for a live path whose entry is a gap.
    pub fn unreadable(&self, path: &RelPath, live: &Entry) -> Error {
        let reason = if let Node::Gap(reason) = &live.node { reason.as_str() } else { "" };
        let remedy =
            if self.is_live_dir(path, live) { Remedy::MakeReadableOrNarrow } else { Remedy::MakeReadableOrSkipUndo };
        self.restore.refusal(path, &format!("what is there now cannot be read ({reason})")).with_remedy(remedy)
    }
}
