//! The paths in a root by which snapkeep reaches its own files. Snapshots hold them like any others, but a restore that
//! changed one could cut off the store with its safety snapshot, or put another config in place.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::context::Context;
use super::links::way_to;
use super::source::Source;
use super::store_spec::{key_files, own_directories};
use crate::base::path::RelPath;

/// The paths need not exist.
#[derive(Default)]
pub(crate) struct OwnPaths {
    /// The way to snapkeep's own directories, the local stores and their key files.
    pub to_stores: BTreeSet<RelPath>,
    /// The config file and the manifests, which can name commands, and the way to each.
    pub to_settings: BTreeSet<RelPath>,
}

impl OwnPaths {
    /// A root behind a command has none, since its paths are not this machine's.
    pub fn in_root(context: &Context, source: &Source) -> Self {
        if source.via.is_some() {
            return Self::default();
        }
        let root = source.real_root();
        let ways_to = |paths: Vec<PathBuf>| {
            let steps = paths.iter().flat_map(|path| way_to(path));
            let inside = steps.filter_map(|step| RelPath::typed(step.strip_prefix(&root).ok()?, None).ok());
            inside.filter(|path| !path.is_root()).collect()
        };
        let mut stores = own_directories(context);
        stores.extend(key_files(context));
        let manifests = context.config.sources.values().filter_map(|source| source.manifest.as_ref());
        let mut settings = vec![context.places.config_file()];
        settings.extend(manifests.map(|path| context.places.resolve(path)));
        Self { to_stores: ways_to(stores), to_settings: ways_to(settings) }
    }
}
