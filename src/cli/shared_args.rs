//! The arguments that several commands share.

use std::path::PathBuf;

use clap::Args;
use snapkeep::options::{ExcludeOptions, Parity, StoreFormat};
use snapkeep::{Label, Selector};

#[derive(Args, Default, PartialEq)]
pub(crate) struct ExcludeArgs {
    /// Leave out what matches, as in .gitignore
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Leave out what matches any line of this file
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<PathBuf>,
    /// Leave out directories that hold a CACHEDIR.TAG
    #[arg(long)]
    exclude_caches: bool,
    /// Leave out directories on other filesystems
    #[arg(long)]
    one_file_system: bool,
}

impl ExcludeArgs {
    pub fn into_options(self) -> ExcludeOptions {
        let mut options = ExcludeOptions::default();
        options.patterns = self.exclude;
        options.files = self.exclude_file;
        options.caches = self.exclude_caches;
        options.one_file_system = self.one_file_system;
        options
    }
}

#[derive(Args)]
pub(crate) struct SelectorArgs {
    /// A version (v3, latest~1), a name, a timestamp or an age (20m, yesterday) [default: latest]
    selector: Option<Selector>,
    /// The last snapshot up to the end of this day or moment
    #[arg(long, value_name = "DATE", conflicts_with = "selector", value_parser = Selector::parse_as_of)]
    as_of: Option<Selector>,
}

impl SelectorArgs {
    pub fn get(&self) -> Selector {
        self.selector.clone().or(self.as_of.clone()).unwrap_or_default()
    }
}

#[derive(Args, Default, PartialEq)]
pub(crate) struct AnnotationArgs {
    /// What to say about the snapshot
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<String>,
    /// A tag for the snapshot; several are separated by commas
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<Label>,
}

#[derive(Args)]
pub(crate) struct TagFilter {
    /// Only the snapshots that have this tag; given several, those that have them all
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<Label>,
}

#[derive(Args)]
pub(crate) struct NewStoreArgs {
    /// The new store's format: 1 if a machine with release 0.1 has to use it [default: 2]
    #[arg(long, value_name = "N")]
    pub format: Option<StoreFormat>,
    /// Protect the contents of files in the new store with this much parity, such as 2%
    #[arg(long, value_name = "PERCENT")]
    pub parity: Option<Parity>,
}
