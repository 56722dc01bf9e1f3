//! Which paths of a project are left out. Nothing in a `.git` ever is for its size, and nothing that git tracks.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;
use serde::{Deserialize, Serialize};

use super::files::GitFiles;
use super::objects::{has_lost_its_objects, is_inner_repository};
use super::repository::{Repository, beneath};
use super::undone::UndoneRewind;
use crate::base::error::Result;
use crate::base::path::{Name, RelPath};
use crate::base::text::size;
use crate::format::codec;
use crate::format::snapshot::Entry;
use crate::format::store::Limits;
use crate::manifest::Reason;
use crate::os::{Dir, DirEntry, Disk, Stat};
use crate::root::sqlite::{JOURNAL_SUFFIXES, database_of};
use crate::snapshot::Trees;

pub(crate) const GIT: &str = ".git";

const IGNORED: &str = "ignored by git";

/// git holds this while it changes its index. If a rewind brought it back, git would refuse to work.
const INDEX_LOCK: &[u8] = b"index.lock";

/// What a walk of a project leaves out. The default, for any other root, leaves out nothing.
#[derive(Clone, Default)]
pub(crate) struct ProjectFilter {
    /// A path is left out if any of these leaves it out.
    pub rule_sets: Vec<Arc<ProjectRules>>,
    /// Leave out every `.git` that still holds a repository.
    pub spares_git: bool,
    /// Paths that are left out whatever the rules say, because an earlier rewind left them alone.
    pub spared: Arc<HashSet<RelPath>>,
    /// Present for an undo.
    pub undone: Option<UndoneRewind>,
}

/// A project's rules at one time.
pub(crate) struct ProjectRules {
    /// With none, all that git ignores is left out, and nothing for its size.
    limits: Option<Limits>,
    files: GitFiles,
    /// The user's patterns for every repository.
    global_patterns: Option<Vec<u8>>,
}

/// What one set of rules knows of the directory that a walk is in.
#[derive(Clone)]
pub(in crate::root) struct Scope {
    rules: Arc<ProjectRules>,
    repository: Option<Arc<Repository>>,
    /// In rising precedence.
    ignore_files: Vec<Arc<IgnoreFile>>,
    is_ignored: bool,
    has_dot_git: bool,
    /// A hash of the limits, the repository's place and all ignore files; and the same for the directory above.
    digest: RulesDigest,
    outer_digest: RulesDigest,
    /// Whether a verdict in this directory has depended on git's index.
    has_asked_index: Arc<AtomicBool>,
}

type RulesDigest = [u8; 32];

/// All that the verdicts in and beneath a directory rest on, apart from the files there.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Basis {
    rules: RulesDigest,
    /// The status of git's index, if that was asked.
    pub index: Option<Stat>,
}

/// The same for all sets.
#[derive(Clone)]
pub(in crate::root) enum Scopes {
    NoProject,
    InGit { filter: Arc<ProjectFilter> },
    InWorkTree { scopes: Vec<Scope>, filter: Arc<ProjectFilter> },
}

struct IgnoreFile {
    /// Its patterns start here.
    dir: RelPath,
    patterns: Vec<Pattern>,
}

impl ProjectFilter {
    /// Whether the `.git` in `dir`, whose status is `stat`, is left out.
    fn spares_repository(&self, dir: &Dir, name: &Name, path: &RelPath, stat: &Stat) -> bool {
        if !self.spares_git {
            return false;
        }
        let git = if stat.is_dir() { dir.open_dir(name).ok() } else { None };
        match &self.undone {
            Some(undone) => git.is_some_and(|git| undone.has_later_objects(path, &git)),
            None => !git.is_some_and(|git| has_lost_its_objects(&git)),
        }
    }

    /// The same for a directory inside a `.git` that is not left out, which may hold a submodule's later commits.
    fn spares_inner_repository(&self, dir: &Dir, name: &Name, path: &RelPath) -> bool {
        if !self.spares_git {
            return false;
        }
        let Ok(inner) = dir.open_dir(name) else { return false };
        is_inner_repository(&inner) && self.undone.as_ref().is_none_or(|undone| undone.has_later_objects(path, &inner))
    }

    /// Whether this is an undo, and the path is its to change whatever the rules say.
    fn takes_back(&self, path: &RelPath, stat: &Stat) -> bool {
        self.undone.as_ref().is_some_and(|undone| stat.is_dir() || undone.wrote(path, stat))
    }
}

impl ProjectRules {
    /// Today's rules. `global_file` has the user's patterns for every repository.
    pub fn live(disk: &Disk, root: &Path, limits: Limits, global_file: &Path) -> Self {
        Self::new(GitFiles::live(disk, root), limits, global_file)
    }

    /// The rules of the checkpoint whose root entry is `entry`.
    pub fn stored(trees: &Arc<Trees>, entry: &Entry, root: &Path, limits: Limits, global_file: &Path) -> Result<Self> {
        Ok(Self::new(GitFiles::stored(trees, root, entry)?, limits, global_file))
    }

    /// The rules of a source with `gitignore`. The user's own patterns do not count, as they differ between machines.
    pub(in crate::root) fn ignoring_as_git_does(disk: &Disk, root: &Path) -> Self {
        Self { limits: None, files: GitFiles::live(disk, root), global_patterns: None }
    }

    fn new(files: GitFiles, limits: Limits, global_file: &Path) -> Self {
        Self { limits: Some(limits), global_patterns: files.read(global_file), files }
    }
}

impl Scopes {
    /// What holds before the root is entered.
    pub fn new(filter: &ProjectFilter) -> Self {
        let outside = |rules: &Arc<ProjectRules>| Scope {
            rules: rules.clone(),
            repository: None,
            ignore_files: Vec::new(),
            is_ignored: false,
            has_dot_git: false,
            digest: blake3::hash(&codec::encode(&rules.limits)).into(),
            outer_digest: RulesDigest::default(),
            has_asked_index: Arc::default(),
        };
        if filter.rule_sets.is_empty() {
            return Self::NoProject;
        }
        Self::InWorkTree { scopes: filter.rule_sets.iter().map(outside).collect(), filter: Arc::new(filter.clone()) }
    }

    /// What holds in the child directory at `path`, whose names are `listing`.
    pub fn enter(&self, path: &RelPath, listing: &[DirEntry]) -> Self {
        match self {
            Self::InWorkTree { filter, .. } if path.names().next_back().is_some_and(|name| is_git(&name)) => {
                Self::InGit { filter: filter.clone() }
            }
            Self::InWorkTree { scopes, filter } => {
                let scopes = scopes.iter().map(|scope| scope.enter(path, listing)).collect();
                Self::InWorkTree { scopes, filter: filter.clone() }
            }
            Self::NoProject | Self::InGit { .. } => self.clone(),
        }
    }

    /// The basis of the directory that has been looked at under these scopes, given those of its subdirectories.
    /// `None` if a later walk could not tell from outside that it still holds.
    pub fn basis(&self, subdirectories: &[Basis]) -> Option<Basis> {
        let scope = match self {
            Self::InGit { .. } => return Some(Basis::default()),
            Self::InWorkTree { scopes, .. } if scopes.len() == 1 => &scopes[0],
            _ => return None,
        };
        if scope.has_dot_git || !subdirectories.iter().all(|inner| scope.upholds(inner)) {
            return None;
        }
        let has_asked_index =
            scope.has_asked_index.load(Ordering::Relaxed) || subdirectories.iter().any(|inner| inner.index.is_some());
        Some(Basis { rules: scope.outer_digest, index: if has_asked_index { scope.index_status() } else { None } })
    }

    /// Whether the child directory `name` would be judged now as it was on this basis.
    pub fn upholds(&self, name: &Name, basis: &Basis) -> bool {
        match self {
            Self::InWorkTree { scopes, .. } if !is_git(name) => scopes.iter().all(|scope| scope.upholds(basis)),
            _ => *basis == Basis::default(),
        }
    }

    /// Why the child `name` of the open directory `dir` is left out, if it is.
    pub fn leaves_out(&self, dir: &Dir, name: &Name, path: &RelPath, stat: &Stat) -> Option<Reason> {
        let (scopes, filter) = match self {
            Self::NoProject => return None,
            Self::InGit { filter } if stat.is_dir() => {
                return filter.spares_inner_repository(dir, name, path).then_some(Reason::Repository);
            }
            Self::InGit { .. } => return (name.as_bytes() == INDEX_LOCK).then(|| "git's lock".into()),
            Self::InWorkTree { scopes, filter } => (scopes, filter),
        };
        if is_git(name) {
            return filter.spares_repository(dir, name, path, stat).then_some(Reason::Repository);
        }
        let any_reason = |path: &RelPath, stat| {
            let reason = scopes.iter().find_map(|scope| scope.leaves_out(path, stat));
            match reason {
                Some(_) if filter.takes_back(path, stat) => None,
                None if filter.spared.contains(path) => {
                    Some(Reason::Ignored("left alone by the rewind before".to_owned()))
                }
                reason => reason,
            }
        };
        if let Some(reason) = any_reason(path, stat) {
            return Some(reason);
        }
        // A journal that was saved or put back without its database would corrupt that.
        if !stat.is_file() || !JOURNAL_SUFFIXES.iter().any(|suffix| name.as_bytes().ends_with(suffix.as_bytes())) {
            return None;
        }
        let database = database_of(path)?;
        let database_stat = dir.stat(database.names().next_back()?).ok().filter(Stat::is_file)?;
        any_reason(&database, &database_stat).map(|reason| Reason::Ignored(format!("its database is {reason}")))
    }
}

/// Whether the path is a `.git`, or lies in one.
pub(crate) fn is_in_git(path: &RelPath) -> bool {
    path.names().any(|name| is_git(&name))
}

fn is_git(name: &Name) -> bool {
    name.as_bytes() == GIT.as_bytes()
}

impl Scope {
    fn enter(&self, path: &RelPath, listing: &[DirEntry]) -> Self {
        let ProjectRules { files, global_patterns, .. } = &*self.rules;
        let mut inner = self.clone();
        let dot_git = files.find(path, listing, GIT);
        inner.has_dot_git = dot_git.is_some();
        inner.outer_digest = self.digest;
        inner.has_asked_index = Arc::default();
        if path.is_root() || dot_git.is_some() {
            inner.repository = dot_git.map(|dot_git| Arc::new(Repository::open(files, path, dot_git)));
            inner.is_ignored = false;
            inner.ignore_files.clear();
            inner.add_to_digest(path, inner.repository.clone().as_deref().map_or(b"", Repository::place));
            inner.add_patterns(path, global_patterns.clone());
            inner.add_patterns(path, inner.repository.as_ref().and_then(|repository| repository.exclude_file(files)));
        } else {
            inner.is_ignored = self.ignores(path, true);
        }
        inner.add_patterns(path, files.find(path, listing, ".gitignore").and_then(|file| files.read(&file)));
        inner
    }

    fn add_patterns(&mut self, dir: &RelPath, text: Option<Vec<u8>>) {
        if let Some(text) = text {
            self.add_to_digest(dir, &text);
            let patterns = gix_ignore::parse(&text, false).map(|(pattern, _, _)| pattern).collect();
            self.ignore_files.push(Arc::new(IgnoreFile { dir: dir.clone(), patterns }));
        }
    }

    fn add_to_digest(&mut self, dir: &RelPath, bytes: &[u8]) {
        self.digest = blake3::Hasher::new().update(&codec::encode(&(self.digest, dir))).update(bytes).finalize().into();
    }

    fn index_status(&self) -> Option<Stat> {
        self.repository.as_ref().map(|repository| repository.index_status(&self.rules.files))
    }

    fn upholds(&self, inner: &Basis) -> bool {
        inner.rules == self.digest && (inner.index.is_none() || inner.index == self.index_status())
    }

    fn leaves_out(&self, path: &RelPath, stat: &Stat) -> Option<Reason> {
        let reason = match self.rules.limits {
            Some(limits) => self.beyond_limits(limits, path, stat)?,
            None if self.ignores(path, stat.is_dir()) => Reason::Ignored(IGNORED.to_owned()),
            None => return None,
        };
        self.has_asked_index.store(true, Ordering::Relaxed);
        let is_tracked = self
            .repository
            .as_ref()
            .is_some_and(|repository| repository.tracks(&self.rules.files, path, stat.is_dir()));
        if is_tracked { None } else { Some(reason) }
    }

    fn beyond_limits(&self, limits: Limits, path: &RelPath, stat: &Stat) -> Option<Reason> {
        let Limits { max_file, max_ignored_file, enters_ignored_directories } = limits;
        if !enters_ignored_directories && (self.is_ignored || (stat.is_dir() && self.ignores(path, true))) {
            Some(Reason::Ignored(IGNORED.to_owned()))
        } else if stat.is_file() && stat.size > max_file {
            Some(Reason::TooLarge(format!("over {}", size(max_file))))
        } else if stat.is_file() && stat.size > max_ignored_file && self.ignores(path, false) {
            Some(Reason::Ignored(format!("{IGNORED}, and over {}", size(max_ignored_file))))
        } else {
            None
        }
    }

    /// As in git, the last pattern that matches decides, and none brings back what lies in an ignored directory.
    fn ignores(&self, path: &RelPath, is_dir: bool) -> bool {
        if self.is_ignored {
            return true;
        }
        let bytes = path.bytes();
        for file in self.ignore_files.iter().rev() {
            let inside = beneath(&file.dir, &bytes);
            let name_start = inside.iter().rposition(|byte| *byte == b'/').map(|slash| slash + 1);
            for pattern in file.patterns.iter().rev() {
                let mode = Mode::NO_MATCH_SLASH_LITERAL;
                if pattern.matches_repo_relative_path(inside.into(), name_start, Some(is_dir), Case::Sensitive, mode) {
                    return !pattern.is_negative();
                }
            }
        }
        false
    }
}
