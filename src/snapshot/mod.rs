//! Snapshots as data: records and trees, finding one, comparing two, and listing what they need.

mod annotations;
mod arrival;
mod catalog;
mod compare;
mod content_reader;
#[cfg(test)]
mod content_reader_tests;
mod delta_bases;
mod moment;
mod previous;
mod reach;
mod record;
mod relative_time;
mod retention;
mod roots;
mod scope;
mod selector;
#[cfg(test)]
mod selector_tests;
mod time_span;
mod trees;

pub(crate) use annotations::{Annotations, copy_edits, relisting};
pub(crate) use arrival::judge_by_arrival;
pub use catalog::SourceRef;
pub(crate) use catalog::{CONFIG_HISTORY, check_name_is_free, is_config_history, latest, other_hosts, select};
pub(crate) use compare::{Next, compare, walk};
pub(crate) use content_reader::ContentReader;
pub(crate) use delta_bases::DeltaBases;
pub use moment::Moment;
pub(crate) use previous::previous_root;
pub(crate) use reach::{ObjectVisitor, Reach, Seen, check_present};
pub(crate) use record::{Snapshot, add_excludes, gaps_outside_root, listing_of, meta_of, rules_of};
pub use retention::{KeepCounts, KeepReason};
pub(crate) use retention::{Retention, has_shrunk, judge};
pub(crate) use roots::{
    IndexedRoot, OTHER_ROOTS, ROOT_INDEX, RootIndex, SnapshotRules, in_other_root, in_snapshot,
    is_directory_of_other_roots, mark_other_roots, other_roots_path, patterns_within, root_index_path,
    sparing_root_index,
};
pub(crate) use selector::Pick;
pub use selector::{Selector, SnapshotName};
pub use time_span::TimeSpan;
pub(crate) use trees::{Children, Trees, entries_of_shard, of_size};
