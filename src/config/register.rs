//! Adding sources to the config, finding the one that a directory belongs to, and removing them.

use std::path::{Path, PathBuf};

use toml_edit::{Array, ArrayOfTables, Item, Table, value};

use super::edit::{path_text, remove_from, section};
use super::one_time::lasting_equivalent;
use super::{Machine, Source, SourceConfig, check_lasting_command, is_one_time, real_path};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::{escape_path, shell_word};
use crate::format::Label;
use crate::manifest::{Manifest, Rules, parse_toml, profile};

/// A source that is to be added. Its paths are absolute, or relative to the working directory.
#[derive(Clone, Debug, Default)]
pub(crate) struct NewSource {
    pub config: SourceConfig,
    /// The NemoClaw sandbox whose Shields guard it.
    pub shields: Option<Label>,
}

impl Machine {
    /// Where a manifest's program keeps its state here.
    pub fn usual_root(&self, manifest: &Manifest) -> Option<PathBuf> {
        let set = manifest.root_env.as_ref().and_then(|name| self.user.variable(name)).map(PathBuf::from);
        let set = set.and_then(|path| if path.starts_with("~") { Some(path) } else { std::path::absolute(path).ok() });
        Some(self.places.resolve(set.or(manifest.root.clone().map(PathBuf::from))?))
    }

    /// The built-in profiles with their usual roots here. Of two with one root, the preferred comes first.
    fn usual_roots(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        profile::names().filter_map(|name| Some((name, self.usual_root(&profile::load(name).ok()?)?)))
    }

    /// The source whose root this is, on this machine.
    pub fn source_at(&self, dir: &Path) -> Option<Label> {
        let root_of = |name: &Label, config: &SourceConfig| match &config.root {
            Some(root) => Some(self.places.resolve(root)),
            None => self.source(name).ok().map(|source| source.root),
        };
        let dir = real_path(dir);
        let has_root = |(name, config): &(&Label, &SourceConfig)| {
            config.via.is_none() && root_of(name, config).is_some_and(|root| real_path(&root) == dir)
        };
        self.config.sources.iter().find(has_root).map(|(name, _)| name.clone())
    }

    /// The name and profile under which a directory that is no source yet would become one.
    pub fn identify(&self, dir: &Path) -> Result<(Label, Option<&'static str>)> {
        let real = real_path(dir);
        let name = dir.file_name().or(real.file_name()).map_or("root".into(), |name| name.to_string_lossy());
        let name = Label::closest_to(&name, usize::MAX).map_or_else(|| "files".parse(), Ok)?;
        if self.config.sources.contains_key(&name) {
            let add = format!("snapkeep source add NAME {}", shell_word(dir.as_os_str().as_encoded_bytes()));
            return Err(Error::new(ErrorKind::Conflict, format!("the name {name} belongs to another directory"))
                .with_hint(format!("give this one a name of its own with `{add}`")));
        }
        let profile = self.usual_roots().find(|(_, root)| real_path(root) == real).map(|(profile, _)| profile);
        let namesake =
            self.usual_roots().find(|(other, root)| *other == name.as_str() && real_path(root).starts_with(&real));
        if let (None, Some((_, root))) = (profile, namesake) {
            let message = format!(
                "{} would be saved whole, credentials too, under the name of the {name} profile",
                escape_path(dir)
            );
            return Err(Error::new(ErrorKind::Conflict, message).with_hint(format!(
        "`snapkeep snapshot create {name}` saves the state in {}; for all of it, use `snapkeep source add` with another name", escape_path(&root))));
        }
        Ok((name, profile))
    }

    /// The agents that are installed here and are no sources yet.
    pub fn detect(&self) -> Vec<(&'static str, PathBuf)> {
        let mut found: Vec<(&str, PathBuf)> = Vec::new();
        for (name, root) in self.usual_roots().filter(|(_, root)| root.is_dir()) {
            if !found.iter().any(|(_, other)| root.starts_with(other)) {
                found.push((name, root));
            }
        }
        found.retain(|(_, root)| self.source_at(root).is_none());
        found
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

    /// Writes a source's manifest beside the config, and returns its path.
    pub(super) fn save_manifest(&self, name: &Label, text: &str) -> Result<PathBuf> {
        let path = self.places.config.join(format!("{name}.manifest.toml"));
        if super::save_first(&self.system.disk, &path, text).at("write", &path)? != text.as_bytes() {
            return Err(Error::new(ErrorKind::Conflict, format!("{} already exists", escape_path(&path)))
                .with_remedy(Remedy::UseExistingManifest));
        }
        Ok(path)
    }

    /// The source as it would be, and its table in the config. Nothing is saved.
    pub fn draft_source(&self, name: &Label, new: &NewSource) -> Result<(Source, Table)> {
        let absolute = |path: &PathBuf| self.lasting_spelling(path);
        let mut config = new.config.clone();
        config.manifest = config.manifest.as_ref().map(absolute).transpose()?;
        config.exclude_file = config.exclude_file.iter().map(absolute).collect::<Result<_>>()?;
        let usual = self.usual_root(&self.manifest_of(name, &config)?);
        let given = match &config.via {
            Some(_) => Some(root_inside(config.root.as_deref())?),
            None => config.root.as_ref().map(absolute).transpose()?,
        };
        let root = given.or(usual).ok_or_else(|| {
            let profiles = profile::names().collect::<Vec<_>>().join(", ");
            Error::new(ErrorKind::Usage, format!("source {name} needs a directory"))
                .with_hint(format!("give one after the name; only these profiles have a usual root: {profiles}"))
        })?;
        config.root = Some(root);
        let table = table_of(&config, new.shields.as_ref())?;
        let saved =
            parse_toml(toml_edit::DocumentMut::from(table.clone()).to_string().as_bytes(), &self.places.config_file())?;
        let source = self.load_source(name, saved)?;
        source.check_exclude_files()?;
        Ok((source, table))
    }

    /// A path from the command line, spelled so that it means the same to any later command.
    fn lasting_spelling(&self, path: &Path) -> Result<PathBuf> {
        if path.starts_with("~") {
            return Ok(self.places.resolve(path));
        }
        let full = std::path::absolute(path).at("find", path)?;
        let has_dots = full.components().any(|component| component == std::path::Component::ParentDir);
        if is_one_time(&full) {
            return lasting_equivalent(&full);
        }
        Ok(if has_dots { real_path(&full) } else { full.components().collect() })
    }

    /// Adding the very same source again changes nothing.
    pub fn add_source(&mut self, name: &Label, new: &NewSource) -> Result<Source> {
        let (source, table) = self.draft_source(name, new)?;
        self.edit_config(|current, document| {
            match current.sources.get(name) {
                None => drop(section(document, "sources")?.insert(name.as_str(), Item::Table(table))),
                Some(other) if *other == source.config => {}
                Some(_) => {
                    return Err(Error::new(ErrorKind::Conflict, format!("there is already a source named {name}"))
                        .with_hint(format!("choose another name, or run `snapkeep source remove {name}` first")));
                }
            }
            Ok(())
        })?;
        Ok(source)
    }

    /// Its snapshots stay in the store.
    pub fn remove_source(&mut self, name: &Label) -> Result<()> {
        let unknown = self.no_such_source(name).with_remedy(Remedy::ListSources);
        self.edit_config(|_, document| remove_from(document, "sources", name.as_str())?.then_some(()).ok_or(unknown))
    }

    /// A source with further excludes, for one run.
    pub fn narrowed(&self, source: &Source, extra: &SourceConfig) -> Result<Source> {
        let mut config = source.config.clone();
        config.exclude.extend(extra.exclude.iter().cloned());
        for path in &extra.exclude_file {
            config.exclude_file.push(self.lasting_spelling(path)?);
        }
        config.exclude_caches |= extra.exclude_caches;
        config.one_file_system |= extra.one_file_system;
        self.load_source(&source.name, config)
    }
}

/// Neither this machine's home nor its working directory means anything in a sandbox.
fn root_inside(typed: Option<&Path>) -> Result<PathBuf> {
    typed.filter(|root| root.is_absolute()).map(|root| root.components().collect()).ok_or_else(|| {
        Error::new(ErrorKind::Usage, "with --via, the directory has to be given as its absolute path inside")
            .with_remedy(Remedy::GiveRootInside)
    })
}

fn table_of(config: &SourceConfig, shields: Option<&Label>) -> Result<Table> {
    let mut table = Table::new();
    for (key, path) in [("root", &config.root), ("helper", &config.helper), ("manifest", &config.manifest)] {
        table.extend(path.as_deref().map(path_text).transpose()?.map(|text| (key, value(text))));
    }
    config.via.as_deref().map(check_lasting_command).transpose()?;
    table.extend(config.via.as_ref().map(|via| ("via", value(via))));
    table.extend(config.profile.as_ref().map(|profile| ("profile", value(profile))));
    let files = config.exclude_file.iter().map(|path| path_text(path)).collect::<Result<Array>>()?;
    for (key, list) in [("exclude", config.exclude.iter().collect::<Array>()), ("exclude_file", files)] {
        table.extend((!list.is_empty()).then(|| (key, value(list))));
    }
    for (key, set) in [("exclude_caches", config.exclude_caches), ("one_file_system", config.one_file_system)] {
        table.extend(set.then(|| (key, value(true))));
    }
    if let Some(sandbox) = shields {
        let text = include_str!("shields.toml").replace("SANDBOX", sandbox.as_str());
        let guard = text.parse::<toml_edit::DocumentMut>().expect("a label needs no quoting");
        table.insert("guard", Item::ArrayOfTables(ArrayOfTables::from_iter([guard.into_table()])));
    }
    Ok(table)
}
