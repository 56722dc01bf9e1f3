//! The store: objects in packs, an index that finds them, and a log that says what exists.
//!
//! Objects are opaque here. `crate::format::store` declares what is stored, and `store-format.md` describes every byte.
//!
//! - A [`Location`] opens or makes a [`Store`], which is the handle that the other layers hold.
//! - `log/` reads the state and commits changes to it, without locks.
//! - `index/` says where an object lies in one state.
//! - `pack/` reads and writes objects, through a [`Reader`] and a [`Writer`].
//! - `parity/` protects packs against damage, and mends them in memory.
//! - `crypto/` seals files, and keeps the config and the keys.
//! - `role.rs` says what this machine may do, and `gate.rs` holds every write to that.
//! - `storage.rs` is what they all share: the backend, the sealer and the local cache.

mod cache;
mod crypto;
mod damage;
mod files;
mod gate;
mod handle;
mod index;
mod log;
mod lost_config;
mod machine;
mod open;
mod pack;
mod pages;
pub(crate) mod parity;
mod pin;
mod probe;
mod reserve;
mod role;
mod storage;
#[cfg(test)]
mod vectors;
mod writers;

pub(crate) use cache::Cache;
pub(crate) use crypto::Keys;
pub use crypto::Secret;
pub(crate) use damage::{is_damage, unless_damaged};
pub(crate) use files::{DuplicatedFile, StoredFiles};
pub(crate) use handle::Store;
pub(crate) use index::Index;
pub(crate) use log::{EntriesOfFormat1, LogView, Stance, Urgency, readable, retry_if_overtaken};
pub(crate) use open::{Location, NewStore, Writers};
pub use pack::Compression;
pub(crate) use pack::{Batch, PendingCommit, Reader, Wanted, Writer, copy};
pub(crate) use pin::{check_never_pinned, last_seen};
pub(crate) use role::Role;
