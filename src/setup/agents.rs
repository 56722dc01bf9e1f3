//! The agents on this machine that are no sources yet, each with the profile that loses nothing.

use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::config::{Context, NewSource, SourceConfig, Sources, installed_agents, usual_roots};
use crate::format::Label;
use crate::manifest::profile;

pub(super) fn new_agents(context: &Context) -> Result<Vec<(Label, NewSource)>> {
    let mut found: Vec<(Label, NewSource)> = Vec::new();
    let mut add = |name: &str, root: PathBuf, profile: &str| -> Result<()> {
        let name = Label::unused(name, |name| {
            Sources::new(context).contains(name) || found.iter().any(|(taken, _)| taken == name)
        })?;
        found.push((
            name,
            SourceConfig { root: Some(root), profile: Some(profile.to_owned()), ..SourceConfig::default() }.into(),
        ));
        Ok(())
    };
    for agent in installed_agents(context) {
        let profile = fullest_profile(context, &agent.root)?.unwrap_or(agent.profile);
        add(agent.profile, agent.root, profile)?;
    }
    for profile in profile::names() {
        let Some(start) = profile::load(profile)?.instances else { continue };
        for (name, root) in directories_starting_with(&context.places.home, &start) {
            if Sources::new(context).with_root(&root).is_none() {
                add(&name, root, profile)?;
            }
        }
    }
    Ok(found)
}

/// Of the profiles for this root, the first that also keeps what it does not know of.
fn fullest_profile(context: &Context, root: &Path) -> Result<Option<&'static str>> {
    for usual in usual_roots(context).into_iter().filter(|usual| usual.root == root) {
        if !profile::load(usual.profile)?.rules.leaves_out_undeclared() {
            return Ok(Some(usual.profile));
        }
    }
    Ok(None)
}

fn directories_starting_with(home: &Path, start: &str) -> Vec<(String, PathBuf)> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(home).into_iter().flatten().flatten() {
        if let Ok(name) = entry.file_name().into_string()
            && name.starts_with(start)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
        {
            found.push((name, entry.path()));
        }
    }
    found.sort();
    found
}
