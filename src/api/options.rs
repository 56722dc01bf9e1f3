//! What the calls take. Start from `default()`, and set the fields that you need: a later release may add more.

pub use crate::checkpoints::{CheckpointOptions, RewindOptions, TimelineOptions, When};
pub use crate::config::{KeySource, Rate, RemoteOptions, Size};
pub use crate::format::store::{Parity, StoreFormat};
pub use crate::nightly::schedule::ScheduleOptions;
pub use crate::nightly::{BackupOptions, StatusOptions};
pub use crate::ops::copy::CopyOptions;
pub use crate::ops::create::{CreateOptions, CreateTarget, ExcludeOptions, ImportFrom, ImportOptions, StreamFrom};
pub use crate::ops::diff::DiffOptions;
pub use crate::ops::edit::{EditOptions, NameChange};
pub use crate::ops::export::ExportOptions;
pub use crate::ops::forget::{ForgetOptions, ForgetWhich};
pub use crate::ops::list::ListOptions;
pub use crate::ops::read::EntriesOptions;
pub use crate::ops::restore::{ExtractOptions, PathMove, RestoreOptions, UndoOptions};
pub use crate::ops::rewrite::RewriteOptions;
pub use crate::ops::rotate::RotateOptions;
pub use crate::ops::source_edit::SourceChanges;
pub use crate::ops::sources::{SourceOptions, SourceRules};
pub use crate::ops::stores::InitOptions;
pub use crate::ops::upgrade::UpgradeOptions;
pub use crate::ops::upkeep::{GcOptions, RepairOptions, VerifyDepth, VerifyOptions};
pub use crate::recover::RecoverOptions;
pub use crate::restore::Owner;
pub use crate::setup::SetupOptions;
pub use crate::snapshot::{KeepCounts, TimeSpan};
pub use crate::store::Compression;
