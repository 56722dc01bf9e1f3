//! Adding sources to the config and removing them. What is saved means the same to any later call.

use std::path::{Component, Path, PathBuf};

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::context::Context;
use super::edit::{edit_config, path_text, remove_from, save_unless_present, section};
use super::file::SourceConfig;
use super::links::real_path;
use super::one_time::{check_lasting_command, is_one_time, lasting_equivalent};
use super::source::Source;
use super::sources::Sources;
use super::usual_roots::usual_root;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::{escape, escape_path};
use crate::format::Label;
use crate::manifest::{Excludes, MAX_TEXT, Manifest, Rules, parse_toml, profile};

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
    context: &'a Context,
    sources: Sources<'a>,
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
        let table = self.table_for(name, new)?;
        let source = self.load_table(name, table.clone())?;
        edit_config(self.context, |current, document| match current.sources.get(name) {
            None => {
                section(document, "sources")?.insert(name.as_str(), Item::Table(table));
                Ok(())
            }
            Some(other) if *other == source.config => Ok(()),
            Some(_) => Err(Error::new(ErrorKind::Conflict, format!("there is already a source named {name}"))
                .with_remedy(Remedy::RemoveSourceFirst { name: name.to_string() })),
        })?;
        Ok(source)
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
        config.exclude.extend(extra.exclude.iter().cloned());
        for path in &extra.exclude_file {
            config.exclude_file.push(self.lasting_spelling(path)?);
        }
        config.exclude_caches |= extra.exclude_caches;
        config.one_file_system |= extra.one_file_system;
        self.sources.load(name, config)
    }

    /// Takes on a snapshot's rules. Those that are no built-in profile's are written out as a manifest.
    pub fn adopt_rules(&self, name: &Label, rules: &Rules, config: &mut SourceConfig) -> Result<()> {
        config.exclude.splice(0..0, rules.excludes.patterns.iter().cloned());
        config.exclude_caches |= rules.excludes.caches;
        config.one_file_system |= rules.excludes.one_file_system;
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
        let path = self.context.places.config.join(format!("{name}.manifest.toml"));
        if save_unless_present(&self.context.system.disk, &path, text).at("write", &path)? != text.as_bytes() {
            return Err(Error::new(ErrorKind::Conflict, format!("{} already exists", escape_path(&path)))
                .with_path(&path)
                .with_remedy(Remedy::UseExistingManifest));
        }
        Ok(path)
    }

    /// The source's table in the config, with its root settled and every path spelled to last.
    fn table_for(&self, name: &Label, new: &NewSource) -> Result<Table> {
        let mut config = new.config.clone();
        for path in config.manifest.iter_mut().chain(&mut config.exclude_file) {
            *path = self.lasting_spelling(path)?;
        }
        let manifest = self.sources.manifest_of(name, &config)?;
        let root = match &config.root {
            root if config.via.is_some() => root_inside(root.as_deref())?,
            Some(root) => self.lasting_spelling(root)?,
            None => usual_root(self.context, &manifest).ok_or_else(|| needs_directory(name))?,
        };
        config.root = Some(root);
        table_of(&config, &new.guards)
    }

    /// Loads a source from the very text that would be saved, so that a later call cannot read it otherwise.
    fn load_table(&self, name: &Label, table: Table) -> Result<Source> {
        let text = DocumentMut::from(table).to_string();
        let source = self.sources.load(name, parse_toml(text.as_bytes(), &self.context.places.config_file())?)?;
        source.check_exclude_files()?;
        Ok(source)
    }

    /// A path from the caller, spelled so that it means the same in any other process and working directory.
    fn lasting_spelling(&self, path: &Path) -> Result<PathBuf> {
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

fn table_of(config: &SourceConfig, guards: &[String]) -> Result<Table> {
    let mut table = Table::new();
    for (key, path) in [("root", &config.root), ("helper", &config.helper), ("manifest", &config.manifest)] {
        if let Some(path) = path {
            table.insert(key, value(path_text(path)?));
        }
    }
    if let Some(via) = &config.via {
        check_lasting_command(via)?;
        table.insert("via", value(via));
    }
    if let Some(profile) = &config.profile {
        table.insert("profile", value(profile));
    }
    if !config.exclude.is_empty() {
        table.insert("exclude", value(config.exclude.iter().collect::<Array>()));
    }
    if !config.exclude_file.is_empty() {
        let files = config.exclude_file.iter().map(|path| path_text(path)).collect::<Result<Array>>()?;
        table.insert("exclude_file", value(files));
    }
    for (key, is_set) in [("exclude_caches", config.exclude_caches), ("one_file_system", config.one_file_system)] {
        if is_set {
            table.insert(key, value(true));
        }
    }
    if !guards.is_empty() {
        let tables = guards.iter().map(|text| guard_table(text)).collect::<Result<ArrayOfTables>>()?;
        table.insert("guard", Item::ArrayOfTables(tables));
    }
    Ok(table)
}

fn guard_table(text: &str) -> Result<Table> {
    match text.parse::<DocumentMut>() {
        Ok(document) => Ok(document.into_table()),
        Err(cause) => Err(Error::new(ErrorKind::Invalid, format!("a guard is not TOML: {}", escape(cause.message())))),
    }
}
