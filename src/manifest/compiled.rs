//! Rules compiled for asking what a snapshot does with a path.
//!
//! An exclude beats everything. Otherwise the rule that matches the most names of the path decides, so a rule about
//! `a/b` beats one about `a`. `precedence.rs` breaks ties. Traits are gathered from all rules that match the path or
//! one of its ancestors, so a file in a secret directory is secret whichever rule keeps it.

use std::borrow::Cow;

use super::keys::KeyRules;
use super::left_out::Reason;
use super::marks::{CompiledMarks, Secrecy};
use super::matcher::{MatchState, Matcher, MatcherPattern};
use super::pattern::Part;
use super::precedence::{Effect, RankedRule, Ranking};
use super::rules::{Elsewhere, Rules, Undeclared};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::text::escape;

/// What a snapshot does with a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class<'a> {
    Keep(Traits),
    /// It is a settings file, and only its accepted keys are kept.
    Keys(&'a KeyRules),
    /// A rule leaves it out, for this reason.
    Skip(&'a str),
    /// One of the user's exclude patterns matches.
    Excluded,
    /// No rule matches, and the manifest has such paths left out and named.
    Undeclared,
}

impl Class<'_> {
    /// Why a path of this class is left out, if it is.
    pub fn reason(&self) -> Option<Reason> {
        match self {
            Self::Keep(_) | Self::Keys(_) => None,
            Self::Skip(words) => Some(Reason::from(*words)),
            Self::Excluded => Some(Reason::Excluded),
            Self::Undeclared => Some(Reason::Undeclared),
        }
    }
}

/// Which of the manifest's fields of these names cover a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    pub optional: bool,
    pub secret: bool,
    pub host_only: bool,
}

/// What the rules say of a path.
#[derive(Clone, Copy, Default)]
struct Judgement<'a> {
    /// The rule that decides, if any matches.
    rule: Option<&'a RankedRule>,
    /// How many names of the path `rule` matched.
    depth: usize,
    /// Whether `rule` is an exclude, which no deeper rule can overturn.
    excluded: bool,
    traits: Traits,
}

pub(crate) struct CompiledRules {
    rules: Rules,
    /// In rising precedence. The matchers know each rule by its index here.
    ranked: Vec<RankedRule>,
    matcher: Matcher,
    /// The directories beneath which names that differ only in case are one name: the root, or mount points in it.
    ignores_case_in: Vec<RelPath>,
    /// The same patterns with their case folded, for the paths beneath those directories. `None` if there are none.
    folded_matcher: Option<Matcher>,
    /// Those of both layers, each once.
    elsewhere: Vec<Elsewhere>,
    marks: CompiledMarks,
}

impl Rules {
    pub fn compile(&self) -> Result<CompiledRules> {
        self.compile_for(&[])
    }

    /// Beneath the directories that ignore case, a rule matches every spelling of its names.
    pub fn compile_for(&self, ignores_case_in: &[RelPath]) -> Result<CompiledRules> {
        let Ranking { rules: ranked, patterns } = Ranking::of(self)?;
        let mut folded_matcher = None;
        if !ignores_case_in.is_empty() {
            let folded = patterns.iter().map(|parts| parts.iter().cloned().map(Part::folded).collect());
            folded_matcher = Some(matcher_of(&ranked, folded)?);
        }
        let matcher = matcher_of(&ranked, patterns.into_iter())?;
        let mut elsewhere = self.base.elsewhere.clone();
        for own in &self.paths.elsewhere {
            if !self.base.elsewhere.contains(own) {
                elsewhere.push(own.clone());
            }
        }
        let ignores_case_in = ignores_case_in.to_vec();
        let marks = CompiledMarks::new(&self.marks)?;
        Ok(CompiledRules { rules: self.clone(), ranked, matcher, ignores_case_in, folded_matcher, elsewhere, marks })
    }
}

/// `patterns` has one item for each of the rules.
fn matcher_of(rules: &[RankedRule], patterns: impl Iterator<Item = Vec<Part>>) -> Result<Matcher> {
    Matcher::new(patterns.zip(rules).map(|(parts, rule)| MatcherPattern { parts, keeps: rule.effect.keeps() }))
}

impl CompiledRules {
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn elsewhere(&self) -> &[Elsewhere] {
        &self.elsewhere
    }

    pub fn where_case_is_ignored(&self) -> &[RelPath] {
        &self.ignores_case_in
    }

    /// Whether names that differ only in case are one name in `dir`.
    pub fn ignores_case_in(&self, dir: &RelPath) -> bool {
        self.ignores_case_in.iter().any(|top| dir.starts_with(top))
    }

    /// The same rules, matching in any case beneath these directories too.
    pub fn ignoring_case_in(&self, mut dirs: Vec<RelPath>) -> Result<Self> {
        dirs.extend_from_slice(&self.ignores_case_in);
        self.rules.compile_for(&dirs)
    }

    /// Whether there is any rule at all whose outcome depends on a path's names.
    pub fn has_patterns(&self) -> bool {
        !self.ranked.is_empty()
    }

    /// What a snapshot does with the path. A trailing slash limits an exclude to directories, as in `.gitignore`. In a
    /// manifest it does not, so `name/` also matches a link or a file of that name.
    pub fn classify(&self, path: &RelPath, is_dir: bool) -> Class<'_> {
        self.class(self.judge(path, is_dir), path, is_dir)
    }

    /// The traits of a path whatever its class, such as a file with accepted keys in a secret directory.
    pub fn traits(&self, path: &RelPath, is_dir: bool) -> Traits {
        let mut traits = self.judge(path, is_dir).traits;
        traits.secret |= self.is_credential(path);
        traits
    }

    pub fn secrecy(&self, path: &RelPath, is_dir: bool) -> Secrecy {
        if self.traits(path, is_dir).secret {
            Secrecy::Known
        } else if self.marks.is_presumed_secret(path, is_dir) {
            Secrecy::Presumed
        } else {
            Secrecy::Public
        }
    }

    pub fn is_credential(&self, path: &RelPath) -> bool {
        self.marks.is_credential(path)
    }

    /// Whether it is code, or a setting that can name a program.
    pub fn runs(&self, path: &RelPath) -> bool {
        self.marks.runs(path)
    }

    /// Whether a walk must enter `dir`. If not, nothing beneath it is kept.
    pub fn may_keep_beneath(&self, dir: &RelPath) -> bool {
        if dir.is_root() {
            return true;
        }
        let (matcher, comparable) = self.matcher_for(dir, self.ignores_case_in(dir));
        let (judgement, state) = self.descend(matcher, &comparable.bytes(), true);
        if judgement.excluded {
            return false;
        }
        state.keeps_beneath() || matches!(self.class(judgement, dir, true), Class::Keep(_))
    }

    /// The rule that decides, as it is written: `skip.credential "auth.json"`.
    pub fn explain(&self, path: &RelPath, is_dir: bool) -> String {
        if path.is_root() {
            return "the root is always kept".to_owned();
        }
        let Some(rule) = self.deciding_rule(path, is_dir) else {
            return match self.rules.undeclared {
                Undeclared::Keep => "no rule matches, and undeclared paths are kept".to_owned(),
                Undeclared::Report => "no rule matches, and undeclared paths are left out".to_owned(),
            };
        };
        let field = match &rule.effect {
            Effect::Keep => "keep",
            Effect::Required => "required",
            Effect::Secret => "secret",
            Effect::HostOnly => "host_only",
            Effect::Optional => "optional",
            Effect::Keys(_) => "keys",
            Effect::Lock => "lock_dir",
            Effect::Skip(reason) => &format!("skip.{reason}"),
            Effect::Exclude { .. } => "exclude",
        };
        escape(format!("{field} \"{}\"", rule.text))
    }

    /// The path in a form that is equal for all spellings that the disk takes for one.
    pub fn comparable<'p>(&self, path: &'p RelPath) -> Cow<'p, RelPath> {
        self.matcher_for(path, self.ignores_case_of(path)).1
    }

    pub(super) fn deciding_rule(&self, path: &RelPath, is_dir: bool) -> Option<&RankedRule> {
        self.judge(path, is_dir).rule
    }

    fn class<'a>(&self, judgement: Judgement<'a>, path: &RelPath, is_dir: bool) -> Class<'a> {
        match judgement.rule.map(|rule| &rule.effect) {
            None if self.rules.undeclared == Undeclared::Report && !path.is_root() => Class::Undeclared,
            Some(Effect::Exclude { .. }) => Class::Excluded,
            Some(Effect::Skip(reason)) => Class::Skip(reason),
            Some(Effect::Lock) => Class::Skip("transient"),
            Some(Effect::Keys(rules)) if !is_dir && judgement.depth == path.depth() => Class::Keys(rules),
            // A directory has the name of the settings file. Keeping what is in it would get around the accepted keys.
            Some(Effect::Keys(_)) => Class::Skip("not a settings file"),
            _ => Class::Keep(judgement.traits),
        }
    }

    /// Whether the case of the path's own name is ignored. A mount point's name belongs to the disk around it.
    fn ignores_case_of(&self, path: &RelPath) -> bool {
        self.ignores_case_in.iter().any(|top| path != top && path.starts_with(top))
    }

    /// The matcher to ask, and the path in the form that it expects.
    fn matcher_for<'p>(&self, path: &'p RelPath, ignores_case: bool) -> (&Matcher, Cow<'p, RelPath>) {
        match &self.folded_matcher {
            Some(folded) if ignores_case => (folded, Cow::Owned(path.folded())),
            _ => (&self.matcher, Cow::Borrowed(path)),
        }
    }

    fn judge(&self, path: &RelPath, is_dir: bool) -> Judgement<'_> {
        if self.ranked.is_empty() || path.is_root() {
            return Judgement::default();
        }
        let (matcher, path) = self.matcher_for(path, self.ignores_case_of(path));
        let bytes = path.bytes();
        let (mut own, _) = self.descend(matcher, &bytes, is_dir);
        // A journal holds its database's rows, so it is as secret, or as unwanted, as they are.
        if !is_dir
            && !own.excluded
            && let Some(database_path) = database_of(&bytes)
        {
            let depth = path.depth();
            let (database, _) = self.descend(matcher, database_path, false);
            if database.extends_to_journals(depth) {
                let has_rule_of_its_own = own.depth == depth;
                if !has_rule_of_its_own {
                    return database;
                }
                own.traits.secret |= database.traits.secret;
            }
        }
        own
    }

    /// Goes through the path name by name. Also returns the matcher's state at the end.
    fn descend<'a>(&'a self, matcher: &'a Matcher, path: &[u8], is_dir: bool) -> (Judgement<'a>, MatchState<'a>) {
        let mut judgement = Judgement::default();
        let mut state = matcher.root();
        let mut names = path.split(|byte| *byte == b'/').peekable();
        let mut depth = 0;
        while let Some(name) = names.next() {
            depth += 1;
            state.step(name);
            let is_ancestor = names.peek().is_some();
            if let Some(rule) = self.winner(&state, is_dir || is_ancestor, &mut judgement.traits) {
                judgement.rule = Some(rule);
                judgement.depth = depth;
                judgement.excluded = matches!(rule.effect, Effect::Exclude { .. });
            }
            if judgement.excluded {
                break;
            }
        }
        (judgement, state)
    }

    /// The rule that wins among those that match exactly where `state` is. The traits of them all go into `traits`.
    fn winner(&self, state: &MatchState<'_>, is_dir: bool, traits: &mut Traits) -> Option<&RankedRule> {
        let mut last_of_manifest = None;
        let mut last_exclude = None;
        for index in state.matches() {
            match self.ranked[index].effect {
                Effect::Exclude { only_dirs, .. } => {
                    if is_dir || !only_dirs {
                        last_exclude = last_exclude.max(Some(index));
                    }
                    continue;
                }
                Effect::Secret => traits.secret = true,
                Effect::HostOnly => traits.host_only = true,
                Effect::Optional => traits.optional = true,
                _ => {}
            }
            last_of_manifest = last_of_manifest.max(Some(index));
        }
        // A `!` pattern only takes back an exclude. It never keeps what the manifest leaves out.
        if let Some(index) = last_exclude
            && matches!(self.ranked[index].effect, Effect::Exclude { includes: false, .. })
        {
            return Some(&self.ranked[index]);
        }
        last_of_manifest.map(|index| &self.ranked[index])
    }
}

impl Judgement<'_> {
    /// For a database whose path has `depth` names: whether a rule names that very file, and leaves it out or keeps it
    /// as a secret. A rule about one of its ancestors covers the journals anyway.
    fn extends_to_journals(&self, depth: usize) -> bool {
        let Some(rule) = self.rule else { return false };
        let is_written_as_directory = rule.text.ends_with('/');
        if self.depth != depth || is_written_as_directory {
            return false;
        }
        match rule.effect {
            Effect::Skip(_) | Effect::Exclude { .. } => true,
            Effect::Keys(_) | Effect::Lock => false,
            _ => self.traits.secret,
        }
    }
}

/// The SQLite database that `path` would be a journal of.
fn database_of(path: &[u8]) -> Option<&[u8]> {
    let name = path.rsplit(|byte| *byte == b'/').next()?;
    let stem = match name.strip_suffix(b"-journal") {
        // People name files `work-journal` too, so this suffix counts only after a name with a dot.
        Some(stem) if stem.contains(&b'.') => stem,
        _ => name.strip_suffix(b"-wal").or_else(|| name.strip_suffix(b"-shm"))?,
    };
    if stem.is_empty() {
        return None;
    }
    let suffix_length = name.len() - stem.len();
    Some(&path[..path.len() - suffix_length])
}
