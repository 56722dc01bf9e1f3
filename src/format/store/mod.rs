//! The store's own files: the config, the keys, the log, packs and segments, and the pin that a machine keeps of them.
//!
//! These are the types and constants alone. `crate::store` reads, seals and writes the files.

pub(crate) mod config;
pub(crate) mod frame;
mod history;
pub(crate) mod key;
pub(crate) mod log;
pub(crate) mod pack;
pub(crate) mod pin;
pub(crate) mod segment;
mod state;

pub(crate) use config::{StoreId, StoredConfig};
pub(crate) use history::{History, Listing, Version};
pub(crate) use key::{Derivation, KeyId, KeySlot};
pub(crate) use log::{EntryHash, LogEntry};
pub(crate) use pack::{Base, Block, MAX_DELTA_DEPTH, Member};
pub(crate) use pin::Pin;
pub(crate) use segment::Row;
pub(crate) use state::{Change, PackInfo, ResumePoint, SegmentInfo, State};
