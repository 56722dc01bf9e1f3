//! The objects of a snapshot: a record at the top, a tree for each directory, and the extents of each file.

mod content;
mod entry;
mod record;
mod safety;
mod tree;

pub(crate) use content::{Content, Extent, MAX_LIST_DEPTH, check_list_depth};
pub(crate) use entry::{Entry, Form, Meta, Node};
pub(crate) use record::{Origin, Record};
pub(crate) use safety::{Edit, MAX_SCOPE, NOTES_START, Note, PATH_END};
pub(crate) use tree::{Shard, Tree};
