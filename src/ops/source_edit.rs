//! Changing a source of the config.

use std::path::PathBuf;

use super::create::ExcludeOptions;
use super::sources::{SourceRules, settle_before_change};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::text::{escape, escape_path};
use crate::config::{Context, Registry, Source, SourceConfig, Sources, report_ineffective_excludes};
use crate::format::Label;
use crate::report::SourceInfo;
use crate::snapshot::KeepCounts;

/// What changes in a source. All else stays, its comments and its snapshots too.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceChanges {
    /// Its new directory, or its new file.
    pub root: Option<PathBuf>,
    /// Its new rules: everything, a profile or a manifest.
    pub rules: Option<SourceRules>,
    /// Directories and files that it saves from now on, besides its root.
    pub add_roots: Vec<PathBuf>,
    /// Other roots that it no longer saves, by name or by path.
    pub remove_roots: Vec<PathBuf>,
    /// Drop all of its excludes, before any are added.
    pub clear_excludes: bool,
    /// Exclude patterns that it no longer has.
    pub remove_excludes: Vec<String>,
    /// What it leaves out from now on, besides.
    pub add_excludes: ExcludeOptions,
    /// Its new retention policy. One that keeps nothing takes the policy away, so that no snapshot is forgotten.
    pub keep: Option<KeepCounts>,
}

pub(crate) fn edit_source(context: &Context, name: &Label, changes: &SourceChanges) -> Result<SourceInfo> {
    settle_before_change(context, name)?;
    let registry = Registry::new(context);
    let before = Sources::new(context).get(name);
    let source = registry.change(name, |config| {
        if let Some(root) = &changes.root {
            registry.set_root(config, root)?;
        }
        if let Some(rules) = &changes.rules {
            set_rules(&registry, name, config, rules)?;
        }
        change_excludes(context, config, changes)?;
        for which in &changes.remove_roots {
            registry.remove_root(name, config, which)?;
        }
        for path in &changes.add_roots {
            registry.add_root(name, config, path)?;
        }
        if let Some(counts) = changes.keep {
            config.keep = counts.try_into().ok();
        }
        Ok(())
    })?;
    report_ineffective_excludes(context, &source, None);
    if let Ok(before) = before {
        warn_of_losses(context, &before, &source, changes);
    }
    if changes.root.is_some() && source.via.is_none() && !source.root.exists() {
        context.warn(Topic::Source, format!("{} does not exist yet", escape_path(&source.root)));
    }
    Ok(SourceInfo::of(&context.places, &source))
}

/// Names what has gone with a change that did not ask for that in so many words.
fn warn_of_losses(context: &Context, before: &Source, after: &Source, changes: &SourceChanges) {
    if before.config.keep.is_some() && after.config.keep.is_some() && changes.keep.is_some() {
        context.warn(Topic::Source, "this policy replaces all of the earlier one");
    }
    let still_saved: Vec<PathBuf> = after.each_root().flat_map(Source::places).collect();
    for place in before.others.iter().flat_map(Source::places) {
        if changes.remove_roots.is_empty() && !still_saved.iter().any(|saved| place.starts_with(saved)) {
            context.warn(Topic::Source, format!("{} is no longer a root of {}", escape_path(&place), after.name));
        }
    }
}

fn set_rules(registry: &Registry<'_>, name: &Label, config: &mut SourceConfig, rules: &SourceRules) -> Result<()> {
    // The new rules may have another usual root, or none.
    config.root = config.root.take().or(registry.root_of(name));
    config.profile = None;
    config.manifest = None;
    match rules {
        SourceRules::Everything => {}
        SourceRules::Profile(profile) => config.profile = Some(profile.clone()),
        SourceRules::Manifest(path) => registry.set_manifest(name, config, path)?,
        SourceRules::ByName | SourceRules::From(_) => {
            return Err(Error::new(ErrorKind::Usage, "a source's new rules are a profile, a manifest or everything"));
        }
    }
    Ok(())
}

fn change_excludes(context: &Context, config: &mut SourceConfig, changes: &SourceChanges) -> Result<()> {
    for pattern in &changes.remove_excludes {
        if !config.exclude.contains(pattern) {
            return Err(Error::new(ErrorKind::NotFound, format!("the source has no exclude `{}`", escape(pattern))));
        }
        config.exclude.retain(|other| other != pattern);
    }
    if changes.clear_excludes {
        config.clear_excludes();
    }
    Registry::new(context).add_excludes(config, &changes.add_excludes.to_config(context)?)
}
