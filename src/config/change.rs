//! Changing a source that is in the config. Nothing is saved with which the source could not be loaded.

use std::path::{Path, PathBuf};

use super::edit::{edit_config, section};
use super::file::{RootConfig, SourceConfig};
use super::links::real_path;
use super::register::Registry;
use super::source::Source;
use super::source_table::{apply_changes, table_of};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::escape_path;
use crate::format::Label;

impl Registry<'_> {
    /// `change` gets the source's settings as the file has them now.
    pub fn change(&self, name: &Label, change: impl FnOnce(&mut SourceConfig) -> Result<()>) -> Result<Source> {
        let places = &self.context.places;
        let mut changed = None;
        edit_config(self.context, |current, document| {
            let before = current.sources.get(name).ok_or_else(|| self.sources.not_found(name))?;
            let mut after = before.clone();
            change(&mut after)?;
            let source = self.sources.load(name, after.clone())?;
            source.check_exclude_files()?;
            changed = Some(source);
            let table = section(document, "sources")?.get_mut(name.as_str()).and_then(|item| item.as_table_like_mut());
            let table = table.ok_or_else(|| self.sources.not_found(name))?;
            apply_changes(table, &table_of(places, before, &[])?, &table_of(places, &after, &[])?);
            Ok(())
        })?;
        changed.ok_or_else(|| self.sources.not_found(name))
    }

    pub fn root_of(&self, name: &Label) -> Option<PathBuf> {
        self.sources.get(name).ok().map(|source| source.root)
    }

    /// Points the source at another directory or file.
    pub fn set_root(&self, config: &mut SourceConfig, typed: &Path) -> Result<()> {
        let place = match config.via {
            Some(_) => RootConfig { root: typed.to_owned(), files: config.files.clone() },
            None => self.place_at(typed)?,
        };
        config.root = Some(place.root);
        config.files = place.files;
        Ok(())
    }

    pub fn set_manifest(&self, name: &Label, config: &mut SourceConfig, typed: &Path) -> Result<()> {
        config.manifest = Some(typed.to_owned());
        self.keep_one_time_manifest(name, config)?;
        config.manifest = config.manifest.as_deref().map(|path| self.lasting_spelling(path)).transpose()?;
        Ok(())
    }

    /// Has the source save a directory or a file besides its root. One that it saves already changes nothing.
    pub fn add_root(&self, name: &Label, config: &mut SourceConfig, typed: &Path) -> Result<()> {
        let path = self.lasting_spelling(typed)?;
        path.metadata().at("open", &path)?;
        let RootConfig { root, files } = self.place_at(&path)?;
        let real = real_path(&path);
        let unskipped = self.sources.load(name, SourceConfig { skip_roots: Vec::new(), ..config.clone() })?;
        if let Some(holder) = unskipped.each_root().find(|one| one.keeps(&real, !files.is_empty())) {
            config.skip_roots.retain(|skipped| Some(skipped) != holder.root_name.as_ref());
            return Ok(());
        }

        let source = self.sources.load(name, config.clone())?;
        if let Some(outer) = source.each_root().find(|one| one.files.is_empty() && real.starts_with(one.real_root())) {
            let message =
                format!("{} lies in {}, whose rules leave it out", escape_path(&path), escape_path(&outer.root));
            return Err(Error::new(ErrorKind::Refused, message).with_path(path));
        }
        // The files of one directory are one root.
        let sharing = source.each_root().find(|one| !files.is_empty() && one.real_root() == real_path(&root));
        match sharing.map(|one| one.root_name.clone()) {
            Some(None) => config.files.extend(files),
            Some(Some(name)) => {
                config.roots.entry(name).or_insert(RootConfig { root, files: Vec::new() }).files.extend(files);
            }
            None => {
                config.roots.insert(self.free_name(&source, &root)?, RootConfig { root, files });
            }
        }
        Ok(())
    }

    /// `which` is the name of one of the source's other roots, or its path, or that of one of its files.
    pub fn remove_root(&self, name: &Label, config: &mut SourceConfig, which: &Path) -> Result<()> {
        let source = self.sources.load(name, config.clone())?;
        let real = real_path(&self.lasting_spelling(which)?);
        let is_at = |place: &PathBuf| real_path(place) == real;
        for other in &source.others {
            let Some(root_name) = &other.root_name else { continue };
            if let Some(configured) = config.roots.get_mut(root_name)
                && other.files.len() > 1
                && let Some(at) = configured.files.iter().position(|file| is_at(&other.root.join(file)))
            {
                configured.files.remove(at);
                return Ok(());
            }
            if which == Path::new(root_name.as_str()) || other.places().iter().any(is_at) {
                config.roots.remove(root_name);
                if source.manifest.roots.contains_key(root_name) {
                    config.skip_roots.push(root_name.clone());
                }
                return Ok(());
            }
        }
        Err(Error::new(ErrorKind::NotFound, format!("{} is none of the other roots of {name}", escape_path(which))))
    }

    fn free_name(&self, source: &Source, root: &Path) -> Result<Label> {
        let is_home = real_path(root) == real_path(&self.context.places.home);
        let last_name = if is_home { "home".into() } else { root.file_name().unwrap_or_default().to_string_lossy() };
        Label::unused(&last_name, |name| {
            source.config.roots.contains_key(name) || source.manifest.roots.contains_key(name)
        })
    }

    /// Adds the excludes that `extra` has.
    pub fn add_excludes(&self, config: &mut SourceConfig, extra: &SourceConfig) -> Result<()> {
        for pattern in &extra.exclude {
            config.exclude.retain(|earlier| earlier != pattern);
            config.exclude.push(pattern.clone());
        }
        for path in &extra.exclude_file {
            config.exclude_file.push(self.lasting_spelling(path)?);
        }
        config.add_conditions(&extra.conditions());
        config.exclude_larger_than = extra.exclude_larger_than.or(config.exclude_larger_than);
        Ok(())
    }
}
