//! A source of the config, with its manifest read and the way to its root.

use super::Machine;
use super::config::SourceConfig;
use super::excludes::Written;
use super::places::real_path;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::{escape_path, nearest};
use crate::format::Label;
use crate::manifest::{CompiledRules, Excludes, Guard, MAX_TEXT, Manifest, profile, toml_position};
use crate::os::command;
use crate::restore::Journal;
use crate::root::{LocalRoot, Scratch, Via, ViaRoot, WritableRoot};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// What a root behind a command may cost in one run, unless its config says otherwise.
const MAX_WAIT: Duration = Duration::from_secs(2 * 60 * 60);
const MAX_READ_GB: u32 = 100;

/// A source, with its manifest read.
#[derive(Clone)]
pub(crate) struct Source {
    pub name: Label,
    pub root: PathBuf,
    /// `None` if the root is on this machine.
    pub via: Option<Via>,
    pub compiled: Arc<CompiledRules>,
    pub guards: Vec<Guard>,
    pub config: SourceConfig,
    pub(super) written: Written,
}

impl Source {
    /// The command that leads to the root. Two sources' paths can be compared only if this is the same.
    pub fn way(&self) -> Option<&[String]> {
        self.via.as_ref().map(|via| &via.command[..])
    }

    /// Links inside a sandbox cannot be followed from here.
    pub fn real_root(&self) -> PathBuf {
        if self.via.is_some() { self.root.clone() } else { real_path(&self.root) }
    }
}

impl Machine {
    pub fn source(&self, name: &Label) -> Result<Source> {
        let config = self.config.sources.get(name).ok_or_else(|| self.no_such_source(name))?;
        self.load_source(name, config.clone())
    }

    pub fn no_such_source(&self, name: &Label) -> Error {
        let hint = match nearest(name.as_str(), self.config.sources.keys().map(Label::as_str)) {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!("add it with `snapkeep source add {name} DIR`"),
        };
        Error::new(ErrorKind::NotFound, format!("there is no source named {name} on this machine")).with_hint(hint)
    }

    pub fn load_source(&self, name: &Label, config: SourceConfig) -> Result<Source> {
        let Manifest { root, guards, mut rules, .. } = self.manifest_of(name, &config)?;
        let via = self.via_of(name, &config)?;
        let root = config.root.clone().or(root.map(PathBuf::from)).map(|root| self.places.resolve(root));
        let root = root.ok_or_else(|| self.config_mistake(name, "root", "has no `root`"))?;
        if let Some(manifest) = config.manifest.as_ref().map(|path| self.places.resolve(path))
            && via.is_none()
            && real_path(&manifest).starts_with(real_path(&root))
            && !real_path(&manifest).starts_with(real_path(&self.places.config))
        {
            let message = format!(
                "the manifest {} lies inside the root, where the agent could rewrite it",
                escape_path(&manifest)
            );
            return Err(Error::new(ErrorKind::Refused, message)
                .with_hint(format!("move it to {}", escape_path(&self.places.config))));
        }
        let written = self.written_excludes(&config, &root)?;
        let patterns = self.anchored_excludes(&written, &config, &root);
        let (caches, one_file_system) = (config.exclude_caches, config.one_file_system);
        rules.excludes = Excludes { patterns, caches, one_file_system, ..Excludes::default() };
        let guards = guards.into_iter().chain(config.guard.iter().cloned()).collect();
        let compiled = rules.compile().map_err(|error| match self.config.sources.get(name) {
            Some(saved) if !saved.exclude.iter().all(|pattern| Excludes::is_valid(pattern)) => {
                error.within(self.config_position(name, "exclude"))
            }
            _ => error,
        })?;
        Ok(Source { name: name.clone(), root, via, compiled: Arc::new(compiled), guards, config, written })
    }

    fn via_of(&self, name: &Label, config: &SourceConfig) -> Result<Option<Via>> {
        let Some(line) = &config.via else {
            let stray = config.helper.is_some() || config.max_wait.is_some() || config.max_read_gb.is_some();
            let mistake = "has `helper`, `max_wait` or `max_read_gb`, but no `via`";
            return if stray { Err(self.config_mistake(name, "via", mistake)) } else { Ok(None) };
        };
        if !config.root.as_ref().is_some_and(|root| root.is_absolute()) {
            return Err(self.config_mistake(
                name,
                "root",
                "has `via`, so its `root` has to be the absolute path inside",
            ));
        }

        Ok(Some(Via {
            command: command::words(line).map_err(|error| error.within(format!("source {name}")))?,
            helper: config.helper.clone(),
            program: Some(crate::os::own_program().to_owned()),
            max_wait: config.max_wait.map_or(MAX_WAIT, |wait| wait.0),
            max_read: u64::from(config.max_read_gb.map_or(MAX_READ_GB, Into::into)) * 1_000_000_000,
        }))
    }

    pub(super) fn manifest_of(&self, name: &Label, config: &SourceConfig) -> Result<Manifest> {
        match (&config.profile, config.manifest.as_ref().map(|path| self.places.resolve(path))) {
            (Some(_), Some(_)) => Err(self.config_mistake(name, "manifest", "has both a `profile` and a `manifest`")),
            (Some(profile), None) => profile::load(profile).map_err(|error| match self.config.sources.get(name) {
                Some(saved) if saved.profile == config.profile => error.within(self.config_position(name, "profile")),
                _ => error,
            }),
            (None, Some(path)) => Manifest::parse(&self.read_manifest(&path)?, &path),
            (None, None) => Ok(Manifest::default()),
        }
    }

    pub(super) fn read_manifest(&self, path: &Path) -> Result<Vec<u8>> {
        let bytes = self.system.disk.read(path, MAX_TEXT).at("read", path)?;
        // As a failed save leaves it. Taken at its word, it would let credentials into the store.
        if bytes.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, format!("the manifest {} is empty", escape_path(path)))
                .with_hint("to keep everything, write `undeclared = \"keep\"` in it"));
        }
        Ok(bytes)
    }

    fn config_mistake(&self, name: &Label, key: &str, mistake: &str) -> Error {
        Error::new(ErrorKind::Invalid, format!("{}: source {name} {mistake}", self.config_position(name, key)))
    }

    /// Where a source's key is in the config. What is wrong with one source alone does not stop the others.
    fn config_position(&self, name: &Label, key: &str) -> String {
        let path = self.places.config_file();
        let bytes = super::config::read(&self.system.disk, &path).unwrap_or_default();
        toml_position(&bytes, &path, &["sources", name.as_str(), key], &|pattern| !Excludes::is_valid(pattern))
    }

    /// The way to a source's files.
    pub fn root_of(&self, source: &Source) -> Result<Box<dyn WritableRoot>> {
        if let Some(via) = &source.via {
            return Ok(Box::new(ViaRoot::connect(via, &source.root, &self.system)?));
        }
        let scratch = Scratch(vec![self.places.cache.join("scratch"), self.places.state.join("scratch")]);
        Ok(Box::new(LocalRoot::new(&source.root, &self.system, scratch)))
    }

    /// Two sources with one root have one journal.
    pub fn journal_of(&self, source: &Source) -> Journal {
        let mut key: Vec<u8> = source.way().into_iter().flatten().flat_map(|word| word.bytes().chain([0])).collect();
        key.extend(source.real_root().as_os_str().as_encoded_bytes());
        Journal::new(&self.system.disk, &self.places.state, &key)
    }
}
