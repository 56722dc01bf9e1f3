//! What a caller can ask of a create.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::config::{Context, Registry, Size, SourceConfig};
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
    /// Make no snapshot if it would be like the latest. One that is to have a name, a message or a tag is always made.
    pub if_changed: bool,
    /// Run the source's `before` and `after` hooks, as the nightly job does.
    pub hooks: bool,
}

impl CreateOptions {
    pub(super) fn annotations(&self) -> Annotations {
        Annotations::new(self.message.as_deref(), &self.tags)
    }

    pub(super) fn skips_if_unchanged(&self) -> bool {
        self.if_changed && self.name.is_none() && self.message.is_none() && self.tags.is_empty()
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
    /// Leave out what git ignores and does not track.
    pub gitignore: bool,
    /// Leave out the files that are larger than this.
    pub larger_than: Option<Size>,
    /// Leave out the directories that hold a file with one of these names.
    pub if_present: Vec<String>,
}

impl ExcludeOptions {
    /// The same, with the patterns of the files that can be read only once in place of those files.
    pub(super) fn read_once(&self, context: &Context) -> Result<Self> {
        let config = self.to_config(context)?;
        Ok(Self { patterns: config.exclude, files: config.exclude_file, ..self.clone() })
    }

    /// A source's config with these and nothing else. A file that can be read only once is read here.
    pub(crate) fn to_config(&self, context: &Context) -> Result<SourceConfig> {
        let mut config = SourceConfig {
            exclude: self.patterns.clone(),
            exclude_file: self.files.clone(),
            exclude_caches: self.caches,
            one_file_system: self.one_file_system,
            gitignore: self.gitignore,
            exclude_larger_than: self.larger_than,
            exclude_if_present: self.if_present.clone(),
            ..SourceConfig::default()
        };
        Registry::new(context).keep_one_time_excludes(&mut config)?;
        Ok(config)
    }
}
