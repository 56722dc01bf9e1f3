//! Rules compiled for asking about paths.
//!
//! An exclude beats everything. Otherwise the deepest level of a path that any rule matches decides. On a
//! tie a manifest beats its base, then skip beats keys beats keep. Traits gather from every level.

use std::borrow::Cow;

use super::exclude::Exclude;
use super::keys::KeyRules;
use super::left_out::Reason;
use super::matcher::{Cursor, Matcher};
use super::pattern::{Literal, Part};
use super::rules::{Elsewhere, Layer, Rules, Undeclared};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape;

/// What a snapshot does with a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class<'a> {
    Keep(Traits),
    Keys(&'a KeyRules),
    /// With the reason to show.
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    pub optional: bool,
    pub secret: bool,
    pub host_only: bool,
}

enum Effect {
    Keep,
    Required,
    Secret,
    HostOnly,
    Optional,
    Keys(KeyRules),
    /// The lock directory of a file with accepted keys.
    Lock,
    Skip(String),
    Exclude {
        includes: bool,
        only_dirs: bool,
    },
}

struct Rule {
    effect: Effect,
    text: String,
    inherited: bool,
}

/// What the levels of a path have said so far.
#[derive(Clone, Copy, Default)]
struct Verdict<'a> {
    rule: Option<&'a Rule>,
    /// How many names of the path `rule` matched.
    depth: usize,
    excluded: bool,
    traits: Traits,
}

pub(crate) struct CompiledRules {
    rules: Rules,
    /// In rising precedence, numbered as in `matcher`.
    ranked: Vec<Rule>,
    matcher: Matcher,
    elsewhere: Vec<Elsewhere>,
    /// The root, or mount points in it. A path beneath one is folded, and meets `folded` in place of `matcher`.
    ignores_case_in: Vec<RelPath>,
    /// The same patterns with their case folded, if any path needs them.
    folded: Option<Matcher>,
}

impl CompiledRules {
    pub(super) fn new(rules: Rules, ignores_case_in: &[RelPath]) -> Result<Self> {
        let mut all = ranked(&rules.base, true);
        all.extend(ranked(&rules.paths, false));
        for text in &rules.excludes.patterns {
            let Exclude { parts, includes, only_dirs } =
                Exclude::new(text).map_err(|cause| Error::new(ErrorKind::Invalid, escape(cause)))?;
            let effect = Effect::Exclude { includes, only_dirs };
            all.push((Rule { effect, text: text.clone(), inherited: false }, parts));
        }
        let (ranked, parts): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let keeps = |rule: &Rule| !matches!(rule.effect, Effect::Lock | Effect::Skip(_) | Effect::Exclude { .. });
        let folded = if ignores_case_in.is_empty() {
            None
        } else {
            let parts = parts.iter().map(|parts| parts.iter().cloned().map(Part::folded).collect());
            Some(Matcher::new(parts.zip(ranked.iter().map(keeps)))?)
        };
        let matcher = Matcher::new(parts.into_iter().zip(ranked.iter().map(keeps)))?;
        let mut elsewhere = rules.base.elsewhere.clone();
        elsewhere.extend(rules.paths.elsewhere.iter().filter(|own| !rules.base.elsewhere.contains(own)).cloned());
        Ok(Self { rules, ranked, matcher, elsewhere, ignores_case_in: ignores_case_in.to_vec(), folded })
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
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

    /// Whether any rule is about a name.
    pub fn has_patterns(&self) -> bool {
        !self.ranked.is_empty()
    }

    /// A manifest's `name/` also matches a link or a file of that name; an exclude's does not.
    pub fn classify(&self, path: &RelPath, is_dir: bool) -> Class<'_> {
        self.class(self.judge(path, is_dir), path, is_dir)
    }

    /// The traits of a path whatever its class, such as a file with accepted keys in a secret directory.
    pub fn traits(&self, path: &RelPath, is_dir: bool) -> Traits {
        self.judge(path, is_dir).traits
    }

    /// Whether a walk must enter `dir`. If not, nothing beneath it is kept.
    pub fn may_keep_beneath(&self, dir: &RelPath) -> bool {
        if dir.is_root() {
            return true;
        }
        let (matcher, comparable) = self.matcher_for(dir, self.ignores_case_in(dir));
        let (verdict, cursor) = self.descend(matcher, &comparable.bytes(), true);
        !verdict.excluded && (cursor.keeps_beneath() || matches!(self.class(verdict, dir, true), Class::Keep(_)))
    }

    /// The rule that decides, as it is written: `skip.credential "auth.json"`.
    pub fn explain(&self, path: &RelPath, is_dir: bool) -> String {
        let Some(rule) = self.judge(path, is_dir).rule else {
            return match self.rules.undeclared {
                _ if path.is_root() => "the root is always kept",
                Undeclared::Keep => "no rule matches, and undeclared paths are kept",
                Undeclared::Report => "no rule matches, and undeclared paths are left out",
            }
            .to_owned();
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

    /// Each path that is of no use without another, with that other.
    pub fn needs(&self) -> impl Iterator<Item = (&RelPath, &RelPath)> {
        self.needs_as_written().map(|(first, second)| (&first.path, &second.path))
    }

    fn needs_as_written(&self) -> impl Iterator<Item = (&Literal, &Literal)> {
        self.rules.layers().into_iter().flat_map(|layer| &layer.needs)
    }

    /// The paths that a snapshot must have and would lack, each with a clause that says why.
    pub fn missing(&self, exists: &dyn Fn(&RelPath) -> bool) -> Vec<(RelPath, String)> {
        let required = self.required().map(|path| (path, "the manifest requires it".to_owned()));
        let needed = self
            .needs_as_written()
            .filter(|(first, _)| self.keeps(first) && exists(&first.path))
            .map(|(first, second)| (second, format!("{} needs it", first.path)));
        let mut missing = Vec::new();
        for (wanted, why) in required.chain(needed) {
            if !exists(&wanted.path) {
                missing.push((wanted.path.clone(), why));
            } else if !self.keeps(wanted) {
                let rule = self.explain(&wanted.path, wanted.text.ends_with('/'));
                missing.push((wanted.path.clone(), format!("{why}, but it is left out: {rule}")));
            }
        }
        let mut seen = std::collections::HashSet::new();
        missing.retain(|(path, _)| seen.insert(path.clone()));
        missing
    }

    /// What else `--path` must select with `path`, so that no `together` group is restored in part.
    /// That includes a member of which `path` is only a part.
    pub fn companions(&self, path: &RelPath) -> Vec<RelPath> {
        let mut selected = vec![path.clone()];
        let mut next = 0;
        while let Some(chosen) = selected.get(next).cloned() {
            let touches = |member: &Literal| member.path.starts_with(&chosen) || chosen.starts_with(&member.path);
            let groups = self.rules.layers().into_iter().flat_map(|layer| &layer.together);
            for member in groups.filter(|group| group.iter().any(touches)).flatten() {
                if !selected.iter().any(|path| member.path.starts_with(path)) {
                    selected.push(member.path.clone());
                }
            }
            next += 1;
        }
        selected.split_off(1)
    }

    /// The required paths and the literal optional ones, sorted; none unless something is required.
    pub fn items(&self) -> Vec<RelPath> {
        let mut items: Vec<_> = self.required().map(|required| required.path.clone()).collect();
        if !items.is_empty() {
            let optional = self.rules.layers().into_iter().flat_map(|layer| &layer.optional);
            items.extend(
                optional
                    .filter_map(|pattern| Literal::new(pattern.text.clone()).ok())
                    .filter(|item| self.keeps(item))
                    .map(|item| item.path),
            );
        }
        items.sort();
        items.dedup();
        items
    }

    /// Every path that [`Self::missing`] or [`Self::items`] is about.
    pub fn named_paths(&self) -> impl Iterator<Item = RelPath> {
        let needs = self.rules.layers().into_iter().flat_map(|layer| &layer.needs);
        needs.flat_map(|(first, second)| [first.path.clone(), second.path.clone()]).chain(self.items())
    }

    /// Whether a snapshot that cannot read `path` has to fail, even one that may be partial.
    pub fn is_essential(&self, path: &RelPath) -> bool {
        let needed = self.rules.layers().into_iter().flat_map(|layer| layer.needs.values());
        let overlaps = |other: &Literal| path.starts_with(&other.path) || other.path.starts_with(path);
        self.required().chain(needed).any(overlaps) || self.traits(path, true).optional
    }

    pub fn elsewhere(&self) -> &[Elsewhere] {
        &self.elsewhere
    }

    /// A manifest releases a path that its base requires by skipping it or making it optional.
    fn required(&self) -> impl Iterator<Item = &Literal> {
        let released = |required: &Literal| {
            let rule = self.judge(&required.path, required.text.ends_with('/')).rule;
            rule.is_some_and(|rule| !rule.inherited && matches!(rule.effect, Effect::Optional | Effect::Skip(_)))
        };
        self.rules.base.required.iter().filter(move |required| !released(required)).chain(&self.rules.paths.required)
    }

    fn keeps(&self, literal: &Literal) -> bool {
        matches!(self.classify(&literal.path, literal.text.ends_with('/')), Class::Keep(_) | Class::Keys(_))
    }

    fn class<'a>(&self, verdict: Verdict<'a>, path: &RelPath, is_dir: bool) -> Class<'a> {
        match verdict.rule.map(|rule| &rule.effect) {
            None if self.rules.undeclared == Undeclared::Report && !path.is_root() => Class::Undeclared,
            Some(Effect::Exclude { .. }) => Class::Excluded,
            Some(Effect::Skip(reason)) => Class::Skip(reason),
            Some(Effect::Lock) => Class::Skip("transient"),
            Some(Effect::Keys(rules)) if !is_dir && verdict.depth == path.depth() => Class::Keys(rules),
            Some(Effect::Keys(_)) => Class::Skip("not a settings file"),
            _ => Class::Keep(verdict.traits),
        }
    }

    /// The path in a form that is equal for all spellings that the disk takes for one.
    pub fn comparable<'p>(&self, path: &'p RelPath) -> Cow<'p, RelPath> {
        self.matcher_for(path, self.ignores_case_of(path)).1
    }

    /// A mount point's own name belongs to the disk around it.
    fn ignores_case_of(&self, path: &RelPath) -> bool {
        self.ignores_case_in.iter().any(|top| path != top && path.starts_with(top))
    }

    fn matcher_for<'p>(&self, path: &'p RelPath, ignores_case: bool) -> (&Matcher, Cow<'p, RelPath>) {
        match &self.folded {
            Some(folded) if ignores_case => (folded, Cow::Owned(path.folded())),
            _ => (&self.matcher, Cow::Borrowed(path)),
        }
    }

    fn judge(&self, path: &RelPath, is_dir: bool) -> Verdict<'_> {
        if self.ranked.is_empty() || path.is_root() {
            return Verdict::default();
        }
        let (matcher, path) = self.matcher_for(path, self.ignores_case_of(path));
        let mut verdict = self.descend(matcher, &path.bytes(), is_dir).0;
        if let Some(database) = database_of(&path.bytes()).filter(|_| !is_dir && !verdict.excluded) {
            // A journal holds its database's rows, so it is as secret, or as unwanted, as they are.
            let (theirs, depth) = (self.descend(matcher, database, false).0, path.depth());
            let named = theirs.rule.filter(|rule| theirs.depth == depth && !rule.text.ends_with('/'));
            let follows = named.is_some_and(|rule| match rule.effect {
                Effect::Skip(_) | Effect::Exclude { .. } => true,
                Effect::Keys(_) | Effect::Lock => false,
                _ => theirs.traits.secret,
            });
            if follows && verdict.depth < depth {
                return theirs;
            }
            verdict.traits.secret |= follows && theirs.traits.secret;
        }
        verdict
    }

    fn descend<'a>(&'a self, matcher: &'a Matcher, path: &[u8], is_dir: bool) -> (Verdict<'a>, Cursor<'a>) {
        let (mut verdict, mut cursor) = (Verdict::default(), matcher.root());
        let mut names = path.split(|byte| *byte == b'/').zip(1..).peekable();
        while let Some((name, depth)) = names.next() {
            cursor.step(name);
            let is_dir = is_dir || names.peek().is_some();
            let (mut declared, mut exclude) = (None, None);
            for number in cursor.matches() {
                match self.ranked[number].effect {
                    Effect::Exclude { only_dirs, .. } => {
                        exclude = exclude.max((is_dir || !only_dirs).then_some(number));
                        continue;
                    }
                    Effect::Secret => verdict.traits.secret = true,
                    Effect::HostOnly => verdict.traits.host_only = true,
                    Effect::Optional => verdict.traits.optional = true,
                    _ => {}
                }
                declared = declared.max(Some(number));
            }
            let exclude =
                exclude.filter(|&number| matches!(self.ranked[number].effect, Effect::Exclude { includes: false, .. }));
            if let Some(number) = exclude.or(declared) {
                verdict = Verdict { rule: Some(&self.ranked[number]), depth, excluded: exclude.is_some(), ..verdict };
            }
            if verdict.excluded {
                break;
            }
        }
        (verdict, cursor)
    }
}

/// The SQLite database that `path` would be a journal of. People name files `work-journal` too, so
/// that suffix counts only after a name with a dot.
fn database_of(path: &[u8]) -> Option<&[u8]> {
    let name = path.rsplit(|byte| *byte == b'/').next()?;
    let rollback = || name.strip_suffix(b"-journal").filter(|stem| stem.contains(&b'.'));
    let stem = name.strip_suffix(b"-wal").or_else(|| name.strip_suffix(b"-shm")).or_else(rollback)?;
    (!stem.is_empty()).then(|| &path[..path.len() - name.len() + stem.len()])
}

/// A layer's rules in rising precedence.
fn ranked(layer: &Layer, inherited: bool) -> Vec<(Rule, Vec<Part>)> {
    let mut rules = Vec::new();
    let mut add = |effect, text: &str, parts| rules.push((Rule { effect, text: text.to_owned(), inherited }, parts));
    let exactly = |path: &RelPath| path.names().map(Part::Name).collect::<Vec<_>>();
    layer.keep.iter().for_each(|it| add(Effect::Keep, &it.text, it.parts.clone()));
    layer.required.iter().for_each(|it| add(Effect::Required, &it.text, exactly(&it.path)));
    layer.secret.iter().for_each(|it| add(Effect::Secret, &it.text, it.parts.clone()));
    layer.host_only.iter().for_each(|it| add(Effect::HostOnly, &it.text, it.parts.clone()));
    layer.optional.iter().for_each(|it| add(Effect::Optional, &it.text, it.parts.clone()));
    for (file, keys) in &layer.keys {
        add(Effect::Keys(keys.clone()), &file.text, exactly(&file.path));
        keys.lock_dir.iter().for_each(|lock| add(Effect::Lock, &lock.to_string(), exactly(lock)));
    }
    for (reason, patterns) in &layer.skip {
        patterns.iter().for_each(|it| add(Effect::Skip(reason.clone()), &it.text, it.parts.clone()));
    }
    rules
}
