//! The store's own files: the config, the keys, the log, packs, their parity and segments, and the pin that a
//! machine keeps of them.
//!
//! These are the types and constants alone. `crate::store` reads, seals and writes the files.

mod checkpoint;
pub(crate) mod config;
pub(crate) mod frame;
mod history;
pub(crate) mod key;
mod listings;
pub(crate) mod log;
mod notes;
pub(crate) mod pack;
pub(crate) mod parity;
pub(crate) mod pin;
pub(crate) mod segment;
mod state;
pub(crate) mod writers;

pub use checkpoint::Trigger;
pub(crate) use checkpoint::{IdleSteps, Limits, Move, ProjectRoot, Step, UnlistedMove};
pub use config::StoreFormat;
pub(crate) use config::{StoreId, StoredConfig};
pub(crate) use history::{History, Listing, Rewrite, Version};
pub(crate) use key::{Derivation, KeyId, KeySlot, Rotation};
pub(crate) use log::{EntryHash, LogEntry, LogFile, LogFileKind, Summary};
pub(crate) use notes::{ARRIVALS, Arrivals, LastSent, Ledger};
pub(crate) use pack::{Base, Block, MAX_DELTA_DEPTH, Member};
pub use parity::Parity;
pub(crate) use pin::Pin;
pub(crate) use segment::Row;
pub(crate) use state::{Change, PackInfo, ResumePoint, SegmentInfo, State};
pub(crate) use writers::Machine;
