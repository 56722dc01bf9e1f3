//! Adding sources to the config and removing them. What is saved means the same to any later call.

use std::path::{Component, Path, PathBuf};

use toml_edit::{DocumentMut, Item, Table};

use super::context::Context;
use super::edit::{edit_config, path_text, remove_from, section};
use super::file::{RootConfig, SourceConfig};
use super::links::real_path;
use super::merge::save_named_file;
use super::one_time::{is_one_time, lasting_equivalent};
use super::portable::manifest_name;
use super::source::Source;
use super::source_table::table_of;
use super::sources::Sources;
use super::usual_roots::usual_root;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::format::Label;
use crate::manifest::{Excludes, MAX_TEXT, Manifest, Rules, parse_toml, profile};
use crate::snapshot::CONFIG_HISTORY;

/// A source that is to be added. Its paths are absolute, or relative to the working directory.
#[derive(Clone, Debug, Default)]
pub(crate) struct NewSource {
    pub config: SourceConfig,
    /// Its guards, each as the TOML of one table.
    pub guards: Vec<String>,
}

impl From<SourceConfig> for NewSource {
    fn from(config: SourceConfig) -> Self {
        Self { config, guards: Vec::new() }
    }
}

/// Changes the config's list of sources.
pub(crate) struct Registry<'a> {
    pub(super) context: &'a Context,
    pub(super) sources: Sources<'a>,
}

impl<'a> Registry<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, sources: Sources::new(context) }
    }

    /// The source as it would be. Nothing is saved.
    pub fn draft(&self, name: &Label, new: &NewSource) -> Result<Source> {
        self.load_table(name, self.table_for(name, new)?)
    }

    /// Adding the very same source again changes nothing.
    pub fn add(&self, name: &Label, new: &NewSource) -> Result<Source> {
        if name.as_str() == CONFIG_HISTORY {
            return Err(Error::new(ErrorKind::Usage, format!("snapkeep saves its own config under the name {name}")));
        }
        let table = self.table_for(name, new)?;
        let source = self.load_table(name, table.clone())?;
        edit_config(self.context, |current, document| match current.sources.get(name) {
            None => {
                section(document, "sources")?.insert(name.as_str(), Item::Table(table));
                Ok(())
            }
            Some(other) if self.spelled_out(other) == self.spelled_out(&source.config) => Ok(()),
            Some(_) => Err(Error::new(ErrorKind::Conflict, format!("there is already a source named {name}"))
                .with_remedy(Remedy::RemoveSourceFirst { name: name.to_string() })),
        })?;
        Ok(source)
    }

    /// Release 0.1 wrote no `~/`.
    fn spelled_out(&self, config: &SourceConfig) -> SourceConfig {
        let mut config = config.clone();
        for path in config.root.iter_mut().chain(&mut config.manifest).chain(&mut config.exclude_file) {
            *path = self.context.places.lengthen(path);
        }
        config
    }

    /// Its snapshots stay in the store.
    pub fn remove(&self, name: &Label) -> Result<()> {
        edit_config(self.context, |_, document| {
            if !remove_from(document, "sources", name.as_str())? {
                return Err(self.sources.not_found(name).with_remedy(Remedy::ListSources));
            }
            Ok(())
        })
    }

    /// A source of the config with further excludes, for one run.
    pub fn narrowed(&self, name: &Label, extra: &SourceConfig) -> Result<Source> {
        let mut config = self.context.config.sources.get(name).ok_or_else(|| self.sources.not_found(name))?.clone();
        self.add_excludes(&mut config, extra)?;
        self.sources.load(name, config)
    }

    /// Takes on a snapshot's rules. Those that are no built-in profile's are written out as a manifest.
    pub fn adopt_rules(&self, name: &Label, rules: &Rules, config: &mut SourceConfig) -> Result<()> {
        config.exclude.splice(0..0, rules.excludes.patterns.iter().cloned());
        config.add_conditions(&rules.excludes);
        let rules = rules.without_excludes();
        if rules.profile.as_ref().is_some_and(|name| profile::load(name).is_ok()) {
            config.profile = rules.profile;
        } else if rules != Rules::default() {
            config.manifest = Some(self.save_manifest(name, &rules.to_manifest_text())?);
        }
        Ok(())
    }

    /// Reads the exclude files that can be read only once, and puts their patterns in their place.
    pub fn keep_one_time_excludes(&self, config: &mut SourceConfig) -> Result<()> {
        let mut patterns = Vec::new();
        for path in config.exclude_file.extract_if(.., |path| is_one_time(path)) {
            let bytes = self.context.system.disk.read(&path, MAX_TEXT).at("read", &path)?;
            patterns.extend(Excludes::lines(&bytes, &path)?);
        }
        config.exclude.splice(0..0, patterns);
        Ok(())
    }

    /// Copies a manifest that can be read only once to a file beside the config.
    pub fn keep_one_time_manifest(&self, name: &Label, config: &mut SourceConfig) -> Result<()> {
        let Some(path) = config.manifest.take_if(|path| is_one_time(path)) else { return Ok(()) };
        let bytes = self.sources.read_manifest(&path)?;
        Manifest::parse(&bytes, &path)?;
        config.manifest = Some(self.save_manifest(name, &String::from_utf8_lossy(&bytes))?);
        Ok(())
    }

    /// Writes a source's manifest beside the config, and returns its path.
    fn save_manifest(&self, name: &Label, text: &str) -> Result<PathBuf> {
        let path = self.context.places.config.join(manifest_name(name.as_str()));
        match save_named_file(self.context, &path, text.as_bytes()) {
            Ok(()) => Ok(path),
            Err(error) if error.kind() == ErrorKind::Conflict => Err(error.with_remedy(Remedy::UseExistingManifest)),
            Err(error) => Err(error),
        }
    }

    /// The source's table in the config, with its roots settled and every path spelled to last.
    fn table_for(&self, name: &Label, new: &NewSource) -> Result<Table> {
        let mut config = new.config.clone();
        for path in config.manifest.iter_mut().chain(&mut config.exclude_file) {
            *path = self.lasting_spelling(path)?;
        }
        let manifest = self.sources.manifest_of(name, &config)?;
        let usual = usual_root(self.context, &manifest);
        let root = match &config.root {
            root if config.via.is_some() => root_inside(root.as_deref())?,
            Some(root) => {
                let place = self.place_at(root)?;
                config.files.extend(place.files);
                place.root
            }
            None => usual.clone().ok_or_else(|| needs_directory(name))?,
        };
        if config.via.is_none() && usual.is_some_and(|usual| real_path(&usual) == real_path(&root)) {
            config.roots.extend(self.moved_roots(&manifest, &root));
        }
        config.root = Some(root);
        table_of(&self.context.places, &config, &new.guards)
    }

    /// The manifest's other roots that a later call would not find by itself, since it may lack today's variables.
    fn moved_roots(&self, manifest: &Manifest, root: &Path) -> Vec<(Label, RootConfig)> {
        let is_default = |manifest: &Manifest, root: &Path| {
            manifest.root.as_ref().is_some_and(|default| self.context.places.resolve(default) == root)
        };
        let mut moved = Vec::new();
        for (name, other) in &manifest.roots {
            if let Some(place) = usual_root(self.context, other)
                && !(is_default(manifest, root) && is_default(other, &place))
            {
                moved.push((name.clone(), RootConfig { root: place, files: Vec::new() }));
            }
        }
        moved
    }

    /// The root for a path from the caller. That of a file is the directory which holds the file itself, and no link.
    pub(super) fn place_at(&self, typed: &Path) -> Result<RootConfig> {
        let path = self.lasting_spelling(typed)?;
        if !path.is_file() {
            return Ok(RootConfig { root: path, files: Vec::new() });
        }
        let file = if path.is_symlink() { real_path(&path) } else { path };
        let name = path_text(file.file_name().unwrap_or_default().as_ref())?.to_owned();
        Ok(RootConfig { root: file.parent().unwrap_or(&file).to_owned(), files: vec![name] })
    }

    /// Loads a source from the very text that would be saved, so that a later call cannot read it otherwise.
    fn load_table(&self, name: &Label, table: Table) -> Result<Source> {
        let text = DocumentMut::from(table).to_string();
        let source = self.sources.load(name, parse_toml(text.as_bytes(), &self.context.places.config_file())?)?;
        source.check_exclude_files()?;
        Ok(source)
    }

    /// A path from the caller, spelled so that it means the same in any other process and working directory.
    pub(super) fn lasting_spelling(&self, path: &Path) -> Result<PathBuf> {
        if path.starts_with("~") {
            return Ok(self.context.places.resolve(path));
        }
        let full = std::path::absolute(path).at("find", path)?;
        if is_one_time(&full) {
            lasting_equivalent(&full)
        } else if full.components().any(|component| component == Component::ParentDir) {
            Ok(real_path(&full))
        } else {
            Ok(full.components().collect())
        }
    }
}

fn needs_directory(name: &Label) -> Error {
    let profiles = profile::names().collect::<Vec<_>>().join(", ");
    Error::new(ErrorKind::Usage, format!("source {name} needs a directory"))
        .with_hint(format!("give one with the name; only these profiles have a usual root: {profiles}"))
}

/// Neither this machine's home nor its working directory means anything in a sandbox.
fn root_inside(typed: Option<&Path>) -> Result<PathBuf> {
    match typed {
        Some(root) if root.is_absolute() => Ok(root.components().collect()),
        _ => Err(Error::new(ErrorKind::Usage, "with `via`, the directory has to be given as its absolute path inside")
            .with_remedy(Remedy::GiveRootInside)),
    }
}
