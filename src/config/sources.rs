//! Finding and loading the sources of the config. What is wrong with one of them does not stop the others.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::excludes::read_excludes;
use super::file::{RootConfig, SourceConfig, read_config};
use super::links::real_path;
use super::other_roots::{other_roots, without_nested};
use super::project::Project;
use super::root_patterns::RootPlace;
use super::source::{Source, WrittenExcludes};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::base::remedy::Remedy;
use crate::base::text::{escape, escape_path, nearest};
use crate::format::Label;
use crate::manifest::{Excludes, MAX_TEXT, Manifest, profile, toml_position};
use crate::os;
use crate::root::{JOURNAL_SUFFIXES, Via};

/// What a root behind a command may cost in one run, unless its config says otherwise.
const MAX_WAIT: Duration = Duration::from_secs(2 * 60 * 60);
const MAX_READ_GB: u32 = 100;

const GIGABYTE: u64 = 1_000_000_000;

/// The sources of one call.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    context: &'a Context,
}

impl<'a> Sources<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context }
    }

    pub fn contains(&self, name: &Label) -> bool {
        self.project_named(name).is_some() || self.context.config.sources.contains_key(name)
    }

    fn project_named(&self, name: &Label) -> Option<&'a Project> {
        self.context.project().filter(|project| project.history.name == *name)
    }

    pub fn get(&self, name: &Label) -> Result<Source> {
        if let Some(project) = self.project_named(name) {
            let source =
                self.load(name, SourceConfig { root: Some(project.root.clone()), ..SourceConfig::default() })?;
            return Ok(Source { project: Some(project.clone()), ..source });
        }
        match self.context.config.sources.get(name) {
            Some(config) => self.load(name, config.clone()),
            None => Err(self.not_found(name)),
        }
    }

    /// Each source that can be loaded.
    pub fn loadable(self) -> impl Iterator<Item = Source> + 'a {
        self.context.config.sources.keys().filter_map(move |name| self.get(name).ok())
    }

    /// The source whose root this is, on this machine.
    pub fn with_root(&self, dir: &Path) -> Option<Label> {
        let dir = real_path(dir);
        for (name, config) in &self.context.config.sources {
            if config.via.is_some() || !config.files.is_empty() {
                continue;
            }
            let root = match &config.root {
                Some(root) => Some(self.context.places.resolve(root)),
                None => self.get(name).ok().map(|source| source.root),
            };
            if root.is_some_and(|root| real_path(&root) == dir) {
                return Some(name.clone());
            }
        }
        None
    }

    /// The source that is this one file, on this machine.
    pub fn of_file(&self, file: &Path) -> Option<Label> {
        let is_it = |source: &Source| matches!(&source.places()[..], [only] if real_path(only) == real_path(file));
        let mut sources = self.loadable().filter(|source| source.via.is_none() && !source.files.is_empty());
        sources.find(is_it).map(|source| source.name)
    }

    /// Takes a path as the user typed it: relative, or absolute inside the root if this machine has the source.
    pub fn relative_path(&self, name: &Label, typed: &Path) -> Result<RelPath> {
        match self.get(name) {
            Ok(source) => source.relative_path(typed),
            Err(_) => RelPath::typed(typed, None),
        }
    }

    pub fn not_found(&self, name: &Label) -> Error {
        let error = Error::new(ErrorKind::NotFound, format!("there is no source named {name} on this machine"));
        match nearest(name.as_str(), self.context.config.sources.keys().map(Label::as_str)) {
            Some(known) => error.with_hint(format!("did you mean `{known}`?")),
            None => error.with_remedy(Remedy::AddSource { name: name.to_string() }),
        }
    }

    /// Reads the manifest and the exclude files that `config` names. It need not be in the config file.
    pub fn load(&self, name: &Label, config: SourceConfig) -> Result<Source> {
        let manifest = self.manifest_of(name, &config)?;
        let Some(root) = config.root.clone().or(manifest.root.as_ref().map(PathBuf::from)) else {
            return Err(self.mistake(name, "root", "has no `root`"));
        };
        let root = self.context.places.resolve(root);
        let written_excludes = read_excludes(self.context, &config, &root)?;
        let place = RootConfig { root, files: config.files.clone() };
        let mut source = self.load_root(name, None, &config, manifest, place, &written_excludes)?;
        source.guards.extend(config.guard.iter().cloned());
        if source.via.is_some() && !config.roots.is_empty() {
            return Err(self.mistake(name, "roots", "has `via`, so it cannot have `roots`; give each a source"));
        }
        let mut others = Vec::new();
        for (root_name, (manifest, place)) in other_roots(self.context, &source) {
            others.push(self.load_root(name, Some(root_name), &config, manifest, place, &written_excludes)?);
        }
        source.others = without_nested(&source, others).map_err(|mistake| self.mistake(name, "roots", &mistake))?;
        Ok(source)
    }

    /// The source as if it had only this root.
    fn load_root(
        &self,
        name: &Label,
        root_name: Option<Label>,
        config: &SourceConfig,
        manifest: Manifest,
        RootConfig { root, files }: RootConfig,
        written_excludes: &WrittenExcludes,
    ) -> Result<Source> {
        let context = self.context;
        let via = self.via_of(name, config)?;
        if via.is_none()
            && files.is_empty()
            && let Some(manifest) = &config.manifest
        {
            self.check_manifest_is_outside(&context.places.resolve(manifest), &root)?;
        }
        for (key, names) in [("files", &files), ("exclude_if_present", &config.exclude_if_present)] {
            if let Some(wrong) = names.iter().find(|name| Name::new(name.as_bytes()).is_err()) {
                return Err(self.mistake(
                    name,
                    key,
                    &format!("has `{}` in `{key}`, which is no file's name", escape(wrong)),
                ));
            }
        }

        let mut rules = manifest.rules.clone();
        if !files.is_empty() {
            rules.keep_only(&with_journals(&files)).map_err(|cause| self.mistake(name, "files", &escape(cause)))?;
        }
        let place = RootPlace { name: root_name.clone(), root: root.clone() };
        let patterns = place.patterns_inside(&written_excludes.patterns, via.is_none().then_some(&context.places.home));
        rules.excludes = Excludes { patterns, ..config.conditions() };
        let compiled = rules.compile().map_err(|error| match context.config.sources.get(name) {
            Some(saved) if !saved.exclude.iter().all(|pattern| Excludes::is_valid(pattern)) => {
                self.locate(error, name, "exclude")
            }
            _ => error,
        })?;
        Ok(Source {
            name: name.clone(),
            root,
            files,
            others: Vec::new(),
            root_name,
            via,
            compiled: Arc::new(compiled),
            guards: manifest.guards.clone(),
            manifest: Arc::new(manifest),
            config: config.clone(),
            project: None,
            written_excludes: written_excludes.clone(),
        })
    }

    fn check_manifest_is_outside(&self, manifest: &Path, root: &Path) -> Result<()> {
        let config_dir = &self.context.places.config;
        let real = real_path(manifest);
        if !real.starts_with(real_path(root))
            || [config_dir, &self.context.places.cache].iter().any(|own| real.starts_with(real_path(own)))
        {
            return Ok(());
        }
        let message =
            format!("the manifest {} lies inside the root, where the agent could rewrite it", escape_path(manifest));
        Err(Error::new(ErrorKind::Refused, message)
            .with_path(manifest)
            .with_hint(format!("move it to {}", escape_path(config_dir))))
    }

    fn via_of(&self, name: &Label, config: &SourceConfig) -> Result<Option<Via>> {
        let Some(line) = &config.via else {
            if config.helper.is_some() || config.max_wait.is_some() || config.max_read_gb.is_some() {
                return Err(self.mistake(name, "via", "has `helper`, `max_wait` or `max_read_gb`, but no `via`"));
            }
            return Ok(None);
        };
        if !config.root.as_ref().is_some_and(|root| root.is_absolute()) {
            return Err(self.mistake(name, "root", "has `via`, so its `root` has to be the absolute path inside"));
        }
        Ok(Some(Via {
            command: os::split_command_line(line).map_err(|error| error.within(format!("source {name}")))?,
            helper: config.helper.clone(),
            program: self.context.settings.program.clone(),
            max_wait: config.max_wait.map_or(MAX_WAIT, |wait| wait.0),
            max_read: u64::from(config.max_read_gb.map_or(MAX_READ_GB, Into::into)) * GIGABYTE,
        }))
    }

    pub(super) fn manifest_of(&self, name: &Label, config: &SourceConfig) -> Result<Manifest> {
        match (&config.profile, &config.manifest) {
            (Some(_), Some(_)) => Err(self.mistake(name, "manifest", "has both a `profile` and a `manifest`")),
            (Some(profile), None) => {
                profile::load(profile).map_err(|error| match self.context.config.sources.get(name) {
                    Some(saved) if saved.profile == config.profile => self.locate(error, name, "profile"),
                    _ => error,
                })
            }
            (None, Some(path)) => {
                let path = self.context.places.resolve(path);
                Manifest::parse(&self.read_manifest(&path)?, &path)
            }
            (None, None) => Ok(Manifest::default()),
        }
    }

    pub(super) fn read_manifest(&self, path: &Path) -> Result<Vec<u8>> {
        let bytes = self.context.system.disk.read(path, MAX_TEXT).at("read", path)?;
        // A failed save leaves a file empty. Taken at its word, that would let credentials into the store.
        if bytes.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, format!("the manifest {} is empty", escape_path(path)))
                .with_path(path)
                .with_hint("to keep everything, write `undeclared = \"keep\"` in it"));
        }
        Ok(bytes)
    }

    fn mistake(&self, name: &Label, key: &str, mistake: &str) -> Error {
        self.locate(Error::new(ErrorKind::Invalid, format!("source {name} {mistake}")), name, key)
    }

    /// Puts before the message where a source's key stands in the config.
    fn locate(&self, error: Error, name: &Label, key: &str) -> Error {
        let path = self.context.places.config_file();
        let bytes = read_config(&self.context.system.disk, &path).unwrap_or_default();
        let is_at_fault = |pattern: &str| !Excludes::is_valid(pattern);
        error.within(toml_position(&bytes, &path, &["sources", name.as_str(), key], &is_at_fault)).with_path(path)
    }
}

/// A database that is not sound is saved as it lies, with its journals.
fn with_journals(files: &[String]) -> Vec<String> {
    let mut names = files.to_vec();
    for file in files {
        names.extend(JOURNAL_SUFFIXES.iter().map(|suffix| format!("{file}{suffix}")));
    }
    names
}
