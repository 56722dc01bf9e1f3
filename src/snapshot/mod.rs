//! Snapshots as data: records and trees, finding one, comparing two, and listing what they need.

mod catalog;
mod compare;
mod delta_bases;
mod entry;
mod reach;
mod record;
mod retention;
mod selector;
#[cfg(test)]
mod selector_tests;
mod tree;

pub(crate) use catalog::{SourceRef, check_name_is_free, latest, other_hosts, printed_times, select};
pub(crate) use compare::{Next, compare, walk};
pub(crate) use delta_bases::DeltaBases;
pub(crate) use entry::{Content, Entry, Extent, Form, Meta, Node};
pub(crate) use reach::{Reach, check_present};
pub(crate) use record::{Origin, Record, Snapshot};
pub(crate) use retention::{Counts, KeepReason, Retention, judge};
pub(crate) use selector::{Moment, Selector, SnapshotName};
pub(crate) use tree::{Children, Shard, Tree, Trees, check_list_depth, of_size};
