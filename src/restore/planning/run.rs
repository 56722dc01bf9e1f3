//! The steps of making a plan, in order. A path changes only if the rules of both the snapshot and the target allow it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tracing::debug;

use super::planner::{ALREADY_THERE, Planner};
use super::twins::with_live_spellings;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::capture::{Capture, Captured, SnapshotWriter};
use crate::manifest::{CompiledRules, LeftOut, Reason};
use crate::os::Phase;
use crate::restore::owners::Owners;
use crate::restore::plan::{Action, Plan};
use crate::restore::request::Restore;
use crate::restore::select::{select_paths, select_paths_or_absences, select_saved_paths};
use crate::root::{CaseCheck, Filter, Selection};
use crate::snapshot::rules_of;

impl Restore<'_> {
    /// Compares the live root with the snapshot.
    pub fn plan(&self, check: &CaseCheck<'_>) -> Result<Plan> {
        let record = &self.snapshot.record;
        let made_under = rules_of(record)?.compile_for(self.compiled.where_case_is_ignored())?;
        let rule_sets = [&made_under, self.compiled];

        let mut is_undo = false;
        let mut notes = BTreeMap::new();
        let selection = match self.trees.safety_scope(record)? {
            _ if self.options.passes_over_root => Selection::Exactly(BTreeSet::new()),
            Some(scope) => {
                let scope = scope.within(self.root_name());
                let saved_notes = scope.notes()?;
                // An undo is spared some rules, so a safety snapshot of another root must not pass for one.
                if self.snapshot.source == *self.target && self.snapshot.listing.version.is_safety() {
                    is_undo = true;
                    notes = saved_notes;
                }
                select_saved_paths(scope.paths, &self.options.paths, &rule_sets)?
            }
            // What a checkpoint lacks is selected in order to be removed.
            None if self.snapshot.listing.checkpoint().is_some() => {
                select_paths_or_absences(self.trees, &record.root, &self.options.paths, &rule_sets)?
            }
            None => select_paths(self.trees, &record.root, &self.options.paths, &rule_sets)?,
        };
        let selection = self.in_every_spelling(selection)?;

        let owners = Owners::in_place(self.root.actor()?, self.options.owner, self.same_host())?;
        let live = self.look(selection.clone(), &made_under, check)?;
        let empty = Plan {
            items: Vec::new(),
            not_restored: Vec::new(),
            left_as_it_is: live.as_ref().map(|live| live.scan.left_out.clone()).unwrap_or_default(),
            gaps: Vec::new(),
            unmet: Vec::new(),
            owners,
            is_undo,
            base: RelPath::root(),
            others: Vec::new(),
            made_under,
            stale_journals: BTreeSet::new(),
            notes,
        };
        let plan = Planner::new(self, &selection, live.as_ref(), empty).run()?;
        debug!(
            changes = plan.items.len(),
            not_restored = plan.not_restored.len(),
            left_as_it_is = plan.left_as_it_is.len(),
            gaps = plan.gaps.len(),
            is_undo,
            base = %plan.base,
            "planned a restore in place"
        );
        Ok(plan)
    }

    /// Where case is ignored, a selected path may be in the root under another spelling, which the walk has to find.
    fn in_every_spelling(&self, selection: Selection) -> Result<Selection> {
        if self.compiled.where_case_is_ignored().is_empty() || selection == Selection::All {
            return Ok(selection);
        }
        match self.root.scan(&self.filter(Selection::All))? {
            Some(scan) => with_live_spellings(selection, &scan, self.compiled),
            None => Ok(selection),
        }
    }

    /// The live root as a snapshot would have it, unless it is missing. Nothing is stored, and only changed files
    /// are read.
    fn look(
        &self,
        selection: Selection,
        made_under: &CompiledRules,
        check: &CaseCheck<'_>,
    ) -> Result<Option<Captured>> {
        // If the snapshot left out caches, large files or the like, the restore must not remove them. No rule names
        // their paths, so the walk has to recognise them and leave them out too.
        let mut rules = self.compiled.rules().clone();
        rules.excludes.add_conditions_of(&made_under.rules().excludes);
        let compiled = Arc::new(rules.compile_for(self.compiled.where_case_is_ignored())?);
        let capture = Capture {
            root: self.root,
            filter: &Filter { compiled, ..self.filter(selection) },
            writer: &SnapshotWriter::looking(self.trees),
            previous: self.previous,
            stat_cache: self.stat_cache,
            tolerates: &|_, _| true,
            ignore_constraints: true,
            reuses_directories: false,
            vet: check,
        };
        let live = capture.run(Phase::Comparing);
        self.system().progress.end();
        live
    }
}

impl Planner<'_> {
    fn run(mut self) -> Result<Plan> {
        self.compare(&RelPath::root(), self.live.map(|live| &live.root), Some(self.restore.wanted_root()))?;
        self.change_owner_of_the_rest()?;
        self.spare_own_paths();
        self.keep_journals_with_their_databases()?;
        self.spare_occupied_directories()?;
        self.drop_empty_ancestors();
        self.keep_hard_links_together()?;
        self.find_stale_journals()?;
        self.check_companions()?;
        self.plan.base = self.choose_base()?;
        self.check_readable()?;
        Ok(self.finish())
    }

    fn finish(mut self) -> Plan {
        // Making a file that the rules leave out changes the root's mtime too, so that alone is no difference.
        if self.items.values().all(|item| item.path.is_root() && matches!(item.action, Action::SetMtime)) {
            self.items.clear();
        }
        let stale = &self.plan.stale_journals;
        self.plan.left_as_it_is.retain(|LeftOut { path, reason }| match reason {
            Reason::Repository => true,
            // An ignored directory is named for the paths that are selected in it.
            Reason::Ignored(_) => self.selection.reaches(path) && !stale.contains(path),
            _ => self.selection.covers(path) && !stale.contains(path),
        });
        self.plan.left_as_it_is.sort();
        self.plan.not_restored.retain(|left_out| left_out.reason.as_str() != ALREADY_THERE);
        Plan { items: self.items.into_values().collect(), ..self.plan }
    }
}
