//! Adding, finding, listing and removing sources, and the built-in profiles that they can use.

use std::path::PathBuf;

use super::choose::choose;
use super::create::ExcludeOptions;
use super::explain::undeclared_paths;
use super::live::{LiveRoot, journal_of, recover};
use crate::base::error::{ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::{escape, escape_path, some_of};
use crate::config::{
    Context, NewSource, Registry, Source, SourceConfig, Sources, Stores, installed_agents, report_ineffective_excludes,
};
use crate::format::Label;
use crate::manifest::profile;
use crate::report::{ProfileInfo, ProfileText, Removed, SourceInfo};
use crate::snapshot::{Selector, SourceRef, rules_of};

/// What decides which paths a source keeps.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum SourceRules {
    /// The built-in profile that has the source's name, if there is one, and otherwise everything. With a root, the
    /// names of the profiles that came after release 0.1 mean everything too.
    #[default]
    ByName,
    /// Everything, credentials too, whatever the source is called.
    Everything,
    /// This built-in profile.
    Profile(String),
    /// The manifest in this file.
    Manifest(PathBuf),
    /// The rules of this source's latest snapshot.
    From(SourceRef),
}

/// A source that is to be added.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceOptions {
    /// Its directory, or its one file. By default it is the profile's or the manifest's usual one.
    pub root: Option<PathBuf>,
    /// What it keeps.
    pub rules: SourceRules,
    /// What it leaves out on top of that.
    pub excludes: ExcludeOptions,
    /// Conditions that block a snapshot or a restore, each as the TOML of one `guard` table.
    pub guards: Vec<String>,
    /// Reach the root through this command, which is run with `sh` as its last argument.
    pub via: Option<String>,
    /// With `via`: use the snapkeep that is installed at this path inside, and send none.
    pub helper: Option<PathBuf>,
}

pub(crate) fn add_source(context: &Context, name: &Label, options: &SourceOptions) -> Result<SourceInfo> {
    let registry = Registry::new(context);
    let SourceOptions { root, via, helper, guards, .. } = options.clone();
    let mut config = SourceConfig { root, via, helper, ..options.excludes.to_config(context)? };
    match &options.rules {
        SourceRules::ByName if selects_profile(context, name, options) => config.profile = Some(name.to_string()),
        SourceRules::ByName | SourceRules::Everything => {}
        SourceRules::Profile(profile) => config.profile = Some(profile.clone()),
        SourceRules::Manifest(path) => {
            config.manifest = Some(path.clone());
            registry.keep_one_time_manifest(name, &mut config)?;
        }
        SourceRules::From(other) => {
            let chosen = choose(context, &Stores::new(context).main()?, other, &Selector::latest())?;
            registry.adopt_rules(name, &rules_of(&chosen.snapshot.record)?, &mut config)?;
        }
    }
    let new = NewSource { config, guards };
    // A `via` command that does not work is found out before anything is saved.
    let root_exists = LiveRoot::open(context, &registry.draft(name, &new)?)?.exists()?;
    let source = registry.add(name, &new)?;
    report_ineffective_excludes(context, &source, None);
    if !root_exists {
        context.warn(Topic::Source, format!("{} does not exist yet", escape_path(&source.root)));
    }
    Ok(SourceInfo::of(&context.places, &source))
}

fn selects_profile(context: &Context, name: &Label, options: &SourceOptions) -> bool {
    if profile::text(name.as_str()).is_err() {
        return false;
    }
    let selects = options.root.is_none() || profile::is_implied_for_directories(name.as_str());
    if !selects {
        let advice = context.advise(Remedy::NameProfile { name: name.to_string() });
        context.note(Topic::Source, format!("This is a plain directory, and all of it is kept; {advice}."));
    }
    selects
}

/// Tells of the paths that a new source's manifest does not know of, and that it therefore leaves out.
fn warn_of_undeclared(context: &Context, source: &Source) {
    if let Ok(paths) = LiveRoot::open(context, source).and_then(|live| undeclared_paths(&live))
        && !paths.is_empty()
    {
        let hint = source.compiled.rules().hint.as_ref().map(|hint| format!(". {}", escape(hint))).unwrap_or_default();
        let message =
            format!("{} leaves out what its profile does not declare: {}{hint}", source.name, some_of(&paths));
        context.warn(Topic::Source, message);
    }
}

/// Adds every known agent that is installed here and is no source yet.
pub(crate) fn detect_sources(context: &Context, excludes: &ExcludeOptions) -> Result<Vec<SourceInfo>> {
    let excludes = excludes.to_config(context)?;
    let mut added = Vec::new();
    for agent in installed_agents(context) {
        let root = Some(agent.root.clone());
        let config = SourceConfig { root, profile: Some(agent.profile.to_owned()), ..excludes.clone() };
        match Registry::new(context).add(&agent.profile.parse()?, &config.into()) {
            Ok(source) => {
                warn_of_undeclared(context, &source);
                added.push(SourceInfo::of(&context.places, &source));
            }
            Err(error) if error.kind() == ErrorKind::Conflict => {
                context.warn(Topic::Source, format!("{} was not added: {error}", escape_path(&agent.root)));
            }
            Err(error) => {
                // The error takes the place of the list, and what has been added stays.
                for source in &added {
                    context.note(Topic::Source, format!("Added source {}.", source.name));
                }
                return Err(error);
            }
        }
    }
    Ok(added)
}

/// One whose config has a mistake is listed too, with a warning.
pub(crate) fn list_sources(context: &Context) -> Vec<SourceInfo> {
    let mut listed = Vec::new();
    for (name, config) in &context.config.sources {
        let places = &context.places;
        let (info, checked) = match Sources::new(context).get(name) {
            Ok(source) => (SourceInfo::of(places, &source), source.check_exclude_files()),
            Err(error) => {
                let root = config.root.as_ref().map(|root| places.lengthen(root));
                (SourceInfo::new(places, name, root, config), Err(error))
            }
        };
        if let Err(error) = checked {
            context.warn(Topic::Source, format!("source {name}: {error}"));
        }
        listed.push(info);
    }
    listed
}

pub(crate) fn remove_source(context: &Context, name: &Label) -> Result<Removed> {
    settle_before_change(context, name)?;
    Registry::new(context).remove(name)?;
    Ok(Removed { removed: name.to_string() })
}

/// Rolls back an interrupted restore, which no call would find once the source has other roots or none.
pub(super) fn settle_before_change(context: &Context, name: &Label) -> Result<()> {
    if let Ok(source) = Sources::new(context).get(name)
        && source.each_root().any(|root| journal_of(context, root).exists().unwrap_or(true))
    {
        match recover(context, &source, None) {
            Ok(()) => {}
            // The sandbox may be gone for good.
            Err(error) if source.via.is_some() && error.kind() == ErrorKind::Io => {
                context.warn(Topic::Rollback, format!("an interrupted restore of {name} was not rolled back: {error}"));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The built-in profiles, which say what to keep of each known agent's state.
pub fn profiles() -> Result<Vec<ProfileInfo>> {
    let mut profiles = Vec::new();
    for name in profile::names() {
        let root = profile::load(name)?.root.unwrap_or_default();
        profiles.push(ProfileInfo { name: name.to_owned(), root, about: profile::about(name).to_owned() });
    }
    Ok(profiles)
}

/// The manifest of one built-in profile.
pub fn profile(name: &str) -> Result<ProfileText> {
    let manifest = profile::load(name)?;
    let mut credentials = manifest.rules.kept_credentials();
    let mut runs = manifest.rules.things_that_run();
    for other in manifest.roots.values() {
        let root = other.root.as_deref().unwrap_or_default().trim_end_matches('/');
        credentials.extend(other.rules.kept_credentials().iter().map(|pattern| format!("{root}/{pattern}")));
        runs.extend(other.rules.things_that_run().iter().map(|pattern| format!("{root}/{pattern}")));
    }
    Ok(ProfileText {
        name: name.to_owned(),
        manifest: profile::text(name)?.to_owned(),
        credentials,
        runs,
        keeps_only_declared: manifest.rules.leaves_out_undeclared(),
    })
}
