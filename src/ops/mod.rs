//! The verbs: for each, its options and the order of its steps. `api/` has one method for each, and adds nothing.
//!
//! A verb on a live root runs as: lock and recover, check the guards, act. `live/` has those shared steps.

mod adopt;
pub(crate) mod changes;
pub(crate) mod choose;
pub(crate) mod copy;
pub(crate) mod create;
pub(crate) mod diff;
pub(crate) mod edit;
pub(crate) mod explain;
pub(crate) mod export;
pub(crate) mod forget;
pub(crate) mod history;
pub(crate) mod hooks;
pub(crate) mod keys;
pub(crate) mod list;
pub(crate) mod live;
pub(crate) mod maintenance;
pub(crate) mod read;
pub(crate) mod restore;
pub(crate) mod rewrite;
pub(crate) mod rotate;
pub(crate) mod runs;
pub(crate) mod saved_config;
pub(crate) mod search;
pub(crate) mod source_edit;
pub(crate) mod sources;
pub(crate) mod stores;
pub(crate) mod timeline;
pub(crate) mod unforget;
pub(crate) mod upgrade;
pub(crate) mod upkeep;
pub(crate) mod usage;
pub(crate) mod writers;
