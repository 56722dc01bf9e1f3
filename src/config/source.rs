//! A source with its manifest and its excludes read: all that a verb needs to know of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::SourceConfig;
use super::links::real_path;
use super::project::Project;
use crate::base::error::{Error, Result};
use crate::base::path::{RelPath, without_dots};
use crate::format::Label;
use crate::manifest::{CompiledRules, Guard};
use crate::root::Via;

#[derive(Clone)]
pub(crate) struct Source {
    pub name: Label,
    pub root: PathBuf,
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

    /// Takes a path as the user typed it: relative to the root, or absolute inside it. In a project, a relative one
    /// starts at the directory that the user named.
    pub fn relative_path(&self, typed: &Path) -> Result<RelPath> {
        if let Some(project) = &self.project
            && !typed.as_os_str().is_empty()
        {
            let path = without_dots(&project.named_by.join(typed));
            let real = real_path(path.parent().unwrap_or(&path)).join(path.file_name().unwrap_or_default());
            return RelPath::typed(&path, Some(&self.root)).or_else(|_| RelPath::typed(&real, Some(&self.root)));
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
        rules.excludes.patterns.splice(0..0, patterns);
        let mut source = self.clone();
        source.compiled = Arc::new(rules.compile()?);
        source.written_excludes.lost_file = None;
        Ok(source)
    }
}
