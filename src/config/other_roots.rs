//! A source's other roots: those that its manifest declares, and those that the user has added.

use std::collections::BTreeMap;
use std::path::Path;

use super::context::Context;
use super::file::RootConfig;
use super::links::real_path;
use super::source::Source;
use crate::base::text::escape_path;
use crate::format::Label;
use crate::manifest::Manifest;

/// Each with its rules and its absolute place.
///
/// The manifest's count by themselves only for a source at the manifest's own root. Any other source may be a copy, or
/// another user's, and must not reach into this home.
pub(super) fn other_roots(context: &Context, source: &Source) -> BTreeMap<Label, (Manifest, RootConfig)> {
    let places = &context.places;
    let mut roots = BTreeMap::new();
    if source.via.is_some() {
        return roots;
    }
    if source.manifest.root.as_ref().is_some_and(|usual| real_path(&places.resolve(usual)) == source.real_root()) {
        for (name, manifest) in &source.manifest.roots {
            let root = places.resolve(manifest.root.as_deref().unwrap_or_default());
            roots.insert(name.clone(), (manifest.clone(), RootConfig { root, files: manifest.files.clone() }));
        }
    }
    for (name, configured) in &source.config.roots {
        let manifest = match source.manifest.roots.get(name) {
            Some(declared) => declared.clone(),
            None => Manifest::for_root_beside(&source.manifest),
        };
        let mut files = manifest.files.clone();
        files.extend(configured.files.iter().filter(|file| !manifest.files.contains(file)).cloned());
        roots.insert(name.clone(), (manifest, RootConfig { root: places.resolve(&configured.root), files }));
    }
    roots.retain(|name, _| !source.config.skip_roots.contains(name));
    roots
}

/// Drops each root that lies in another, which has it already. No path is then in two, so all can be locked at once.
pub(super) fn without_nested(source: &Source, mut others: Vec<Source>) -> Result<Vec<Source>, String> {
    // Outer roots sort first, and a whole directory comes before some of its files.
    others.sort_by_cached_key(|other| (other.real_root(), !other.files.is_empty()));
    let mut apart: Vec<Source> = Vec::new();
    for other in others {
        let real = other.real_root();
        if std::iter::once(source).chain(&apart).any(|outer| holds(outer, &real)) {
            continue;
        }
        let shares_directory = std::iter::once(source).chain(&apart).any(|earlier| earlier.real_root() == real);
        if shares_directory || holds(&other, &source.real_root()) {
            return Err(format!("has a root at {}, which holds another of its roots", escape_path(&other.root)));
        }
        apart.push(other);
    }
    apart.sort_by(|one, other| one.root_name.cmp(&other.root_name));
    Ok(apart)
}

fn holds(outer: &Source, real: &Path) -> bool {
    outer.files.is_empty() && real.starts_with(outer.real_root())
}
