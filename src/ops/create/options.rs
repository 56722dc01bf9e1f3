//! What a caller can ask of a create.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::config::{Context, Registry, SourceConfig};
use crate::format::Label;
use crate::snapshot::{Annotations, SnapshotName};

/// How a snapshot is made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CreateOptions {
    /// A name to find the snapshot by. Retention never forgets a named snapshot.
    pub name: Option<SnapshotName>,
    /// What to say about the snapshot, in up to 4,096 bytes. It needs a store of format 2.
    pub message: Option<String>,
    /// Up to 32 tags. They need a store of format 2.
    pub tags: Vec<Label>,
    /// What to leave out besides the source's own excludes. A directory that becomes a source keeps these.
    pub excludes: ExcludeOptions,
    /// Save what can be read, and name the gaps.
    pub allow_partial: bool,
    /// Accept a root that has become empty.
    pub allow_empty: bool,
    /// Read every file, even those that seem unchanged.
    pub reread: bool,
}

impl CreateOptions {
    pub(super) fn annotations(&self) -> Annotations {
        Annotations::new(self.message.as_deref(), &self.tags)
    }
}

/// What to leave out on top of a profile or a manifest.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExcludeOptions {
    /// Patterns, as in `.gitignore`.
    pub patterns: Vec<String>,
    /// Files with a pattern on each line.
    pub files: Vec<PathBuf>,
    /// Leave out directories that hold a `CACHEDIR.TAG`.
    pub caches: bool,
    /// Leave out directories on other filesystems.
    pub one_file_system: bool,
}

impl ExcludeOptions {
    /// A source's config with these and nothing else. A file that can be read only once is read here.
    pub(crate) fn to_config(&self, context: &Context) -> Result<SourceConfig> {
        let mut config = SourceConfig {
            exclude: self.patterns.clone(),
            exclude_file: self.files.clone(),
            exclude_caches: self.caches,
            one_file_system: self.one_file_system,
            ..SourceConfig::default()
        };
        Registry::new(context).keep_one_time_excludes(&mut config)?;
        Ok(config)
    }
}
