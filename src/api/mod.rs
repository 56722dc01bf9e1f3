//! The library's interface: a [`Client`] holds settings, and each [`Call`] has one method for each verb.
//!
//! Nothing is decided here. `ops/` and `nightly/` have the steps of each verb, and `report/` the results.

mod call;
mod checkpoints;
mod client;
mod machine;
mod open_snapshot;
pub mod options;
#[doc(hidden)]
pub mod process;
mod runner;
mod search;
mod shortcuts;
mod view;
mod writers;

pub use call::Call;
pub use client::Client;
pub use open_snapshot::{OpenSnapshot, SnapshotFile};
pub use shortcuts::{Gap, Restored, Snapshot};
