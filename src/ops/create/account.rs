//! Giving an account of a new snapshot: what it lacks, and why.

use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape;
use crate::capture::Problem;
use crate::config::{Context, Source};
use crate::manifest::{Class, LeftOut, Reason, Rules};
use crate::report::{CreateReport, PathReason, SnapshotInfo};
use crate::root::reserved;
use crate::snapshot::Snapshot;

/// A snapshot that has just been committed.
pub(crate) struct Saved {
    pub snapshot: Snapshot,
    /// What the rules left out.
    pub left_out: Vec<LeftOut>,
    pub problems: Vec<(RelPath, Problem)>,
    /// Which of the manifest's required and optional paths the snapshot has.
    pub items: Vec<RelPath>,
    /// Nothing had changed, so `snapshot` is the one that was the latest already.
    pub is_unchanged: bool,
}

impl Saved {
    /// Whether something that belongs in the snapshot is not in it as it should be.
    pub fn has_gaps(&self) -> bool {
        self.snapshot.record.gaps > 0 || self.problems.iter().any(|(_, problem)| problem.is_shortfall())
    }

    pub(super) fn report(self, context: &Context, rules: &Rules) -> CreateReport {
        let mut not_saved = Vec::new();
        let mut doubtful = Vec::new();
        let mut warnings = Vec::new();
        for (path, problem) in &self.problems {
            let reason = in_words(context, problem);
            warnings.push(format!("{path}: {reason}"));
            if problem.reason_for_gap().is_some() || matches!(problem, Problem::RejectedKey(_)) {
                not_saved.push(PathReason { path: path.clone(), reason });
            } else if problem.is_shortfall() {
                doubtful.push(PathReason { path: path.clone(), reason });
            }
        }
        for sentence in &self.snapshot.record.outside {
            warnings.push(sentence.clone());
            not_saved.push(PathReason { path: RelPath::root(), reason: sentence.clone() });
        }
        let mut left_out = PathReason::list(&self.left_out);
        left_out.extend(not_saved.iter().cloned());
        CreateReport {
            snapshot: SnapshotInfo::of(&self.snapshot),
            remarks: remarks(rules, &self.left_out),
            is_complete: !self.has_gaps(),
            left_out,
            not_saved,
            warnings,
            items: self.items,
            doubtful,
            unchanged: self.is_unchanged,
            undeclared: undeclared(&self.left_out),
            added_source: None,
        }
    }
}

/// The paths that are not saved as they should be.
pub(crate) fn describe_problems(context: &Context, problems: &[(RelPath, Problem)]) -> Vec<PathReason> {
    let shortfalls = problems.iter().filter(|(_, problem)| problem.is_shortfall());
    shortfalls.map(|(path, problem)| PathReason { path: path.clone(), reason: in_words(context, problem) }).collect()
}

fn in_words(context: &Context, problem: &Problem) -> String {
    let not_saved = || format!("not saved: {}", escape(problem.reason_for_gap().unwrap_or_default()));
    match problem {
        Problem::Unreadable(_) | Problem::Moving => not_saved(),
        Problem::Busy => format!("{}; {}", not_saved(), context.advise(Remedy::ReachRootInside)),
        Problem::Replaced => "was replaced at every look, so what had this name before may not be saved".to_owned(),
        Problem::MayBeTorn => "is locked by a writer that keeps no journal on disk, so what was saved may hold \
                               part of a transaction"
            .to_owned(),
        Problem::NoAttributes(reason) => format!("its extended attributes were not saved: {}", escape(reason)),
        Problem::Unsteady => "kept changing while it was read, so what was saved may be a mixture".to_owned(),
        Problem::Vanished => "vanished before it could be read".to_owned(),
        Problem::NotADatabase(reason) => {
            format!("has SQLite's header but is no sound database, and was saved as it lay ({})", escape(reason))
        }
        Problem::RejectedKey(key) => {
            format!("the key {} was left out, as its value is not an accepted one", escape(key))
        }
    }
}

/// The paths that are left out only because the manifest does not know of them.
pub(crate) fn undeclared(left_out: &[LeftOut]) -> Vec<RelPath> {
    left_out.iter().filter(|one| one.reason == Reason::Undeclared).map(|one| one.path.clone()).collect()
}

/// What the manifest has to say: its hint if something undeclared was left out, and its note.
pub(super) fn remarks(rules: &Rules, left_out: &[LeftOut]) -> Vec<String> {
    let has_undeclared = left_out.iter().any(|one| one.reason == Reason::Undeclared);
    let mut remarks = Vec::new();
    if has_undeclared && let Some(hint) = &rules.hint {
        remarks.push(hint.clone());
    }
    if let Some(note) = &rules.note {
        remarks.push(note.clone());
    }
    remarks
}

/// The rules that a snapshot stores. They name the paths that the patterns would keep, and that were left out for
/// what was found there, such as a cache tag or a mount, so that a restore leaves those alone too.
pub(crate) fn rules_as_applied(source: &Source, left_out: &[LeftOut]) -> Rules {
    let mut rules = source.compiled.rules().clone();
    rules.excludes.found.clear();
    for LeftOut { path, reason } in left_out {
        let patterns_keep_it = matches!(source.compiled.classify(path, true), Class::Keep(_))
            || matches!(source.compiled.classify(path, false), Class::Keys(_));
        if patterns_keep_it && *reason != Reason::Socket && reserved(path).is_none() {
            rules.excludes.found.insert(path.to_string());
        }
    }
    rules
}
