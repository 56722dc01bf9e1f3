//! A source with its manifest and its excludes read: all that a verb needs to know of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::SourceConfig;
use super::links::real_path;
use super::places::Places;
use super::project::Project;
use super::root_patterns::RootPlace;
use crate::base::error::{Error, Result};
use crate::base::path::{RelPath, without_dots};
use crate::format::Label;
use crate::manifest::{CompiledRules, Guard, Manifest};
use crate::root::Via;
use crate::snapshot::in_snapshot;

#[derive(Clone)]
pub(crate) struct Source {
    pub name: Label,
    pub root: PathBuf,
    /// The names in the root that are the source, if not all are.
    pub files: Vec<String>,
    /// Its other roots. Each is like a source of the same name, and has none of its own.
    pub others: Vec<Source>,
    /// Its name among those, if it is one.
    pub root_name: Option<Label>,
    pub manifest: Arc<Manifest>,
    /// `None` if the root is on this machine.
    pub via: Option<Via>,
    pub compiled: Arc<CompiledRules>,
    pub guards: Vec<Guard>,
    pub config: SourceConfig,
    /// What it stands in for, if it is no source of the config.
    pub project: Option<Project>,
    pub(super) written_excludes: WrittenExcludes,
}

/// The exclude patterns as the user wrote them.
#[derive(Clone, Default)]
pub(super) struct WrittenExcludes {
    pub patterns: Vec<String>,
    /// An exclude file that lay in the root and is gone. Only a restore, which may bring it back, does without it.
    pub lost_file: Option<PathBuf>,
}

impl Source {
    /// The command that leads to the root. Two sources' paths can be compared only if this is the same.
    pub fn via_command(&self) -> Option<&[String]> {
        self.via.as_ref().map(|via| &via.command[..])
    }

    /// The root with its links followed. Those inside a sandbox cannot be followed from here.
    pub fn real_root(&self) -> PathBuf {
        if self.via.is_some() { self.root.clone() } else { real_path(&self.root) }
    }

    /// The home of the root's machine. That behind a command is another user's, and unknown.
    pub fn home<'a>(&self, places: &'a Places) -> Option<&'a Path> {
        self.via.is_none().then_some(&places.home)
    }

    /// What its manifest says of one of its other roots, unless that is the user's own.
    pub fn declaration_of(&self, root: &Self) -> Option<&Manifest> {
        self.manifest.roots.get(root.root_name.as_ref()?)
    }

    /// Itself, and then its other roots.
    pub fn each_root(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.others)
    }

    /// Whether a path in the root is the source's concern at all, kept or not.
    pub fn concerns(&self, path: &RelPath) -> bool {
        self.files.is_empty() || self.files.iter().any(|file| path.to_path().starts_with(file))
    }

    /// The root, or the files in it that are the source.
    pub fn places(&self) -> Vec<PathBuf> {
        if self.files.is_empty() {
            return vec![self.root.clone()];
        }
        self.files.iter().map(|file| self.root.join(file)).collect()
    }

    /// Whether it keeps what is at this real path, which is a directory unless `is_file`.
    pub fn keeps(&self, real: &Path, is_file: bool) -> bool {
        let inside = real.strip_prefix(self.real_root()).ok().and_then(|inside| RelPath::typed(inside, None).ok());
        inside.is_some_and(|inside| {
            self.concerns(&inside) && self.compiled.classify(&inside, !is_file).reason().is_none()
        })
    }

    /// Takes a path as the user typed it: relative to the root, or absolute inside one of the roots. In a project, a relative one
    /// starts at the directory that the user named.
    pub fn relative_path(&self, typed: &Path) -> Result<RelPath> {
        if let Some(project) = &self.project
            && !typed.as_os_str().is_empty()
        {
            let path = without_dots(&project.named_by.join(typed));
            let real = real_path(path.parent().unwrap_or(&path)).join(path.file_name().unwrap_or_default());
            return RelPath::typed(&path, Some(&self.root)).or_else(|_| RelPath::typed(&real, Some(&self.root)));
        }
        if typed.is_absolute() {
            for other in &self.others {
                if let Ok(inside) = other.relative_path(typed)
                    && other.concerns(&inside)
                {
                    return Ok(in_snapshot(other.root_name.as_ref(), &inside));
                }
            }
        }
        RelPath::typed(typed, Some(&self.root)).or_else(|_| RelPath::typed(typed, Some(&real_path(&self.root))))
    }

    /// Fails if some of the excludes are unknown, so that what they are there to keep out is never read.
    pub fn check_exclude_files(&self) -> Result<()> {
        let Some(path) = self.lost_exclude_file() else { return Ok(()) };
        Err(Error::io("read", path, &rustix::io::Errno::NOENT.into())
            .with_hint("restore it, make it again, or take it out of `exclude_file` in the config"))
    }

    pub fn lost_exclude_file(&self) -> Option<&Path> {
        self.written_excludes.lost_file.as_deref()
    }

    /// The source with these patterns in place of those of its lost exclude file.
    pub fn with_stand_in(&self, patterns: Vec<String>) -> Result<Self> {
        let mut rules = self.compiled.rules().clone();
        rules.excludes.patterns.splice(0..0, patterns.clone());
        let mut source = self.clone();
        source.compiled = Arc::new(rules.compile()?);
        source.written_excludes.lost_file = None;
        for other in &mut source.others {
            *other = other.with_stand_in(patterns.clone())?;
        }
        Ok(source)
    }

    pub fn place(&self) -> RootPlace {
        RootPlace { name: self.root_name.clone(), root: self.root.clone() }
    }

    /// The source with these patterns after its own excludes, for one run. `home` is that of the root's machine.
    pub fn excluding(&self, patterns: &[String], home: Option<&Path>) -> Result<Self> {
        let mut rules = self.compiled.rules().clone();
        rules.excludes.patterns.extend(self.place().patterns_inside(patterns, home));
        let mut source = Self { compiled: Arc::new(rules.compile()?), ..self.clone() };
        for other in &mut source.others {
            *other = other.excluding(patterns, home)?;
        }
        Ok(source)
    }
}
