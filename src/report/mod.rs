//! What the calls return. Serialised with `serde_json`, each is the document that the command prints with `--json`.
//!
//! `docs/schema.json` is generated from these types. A later release may add fields, and never changes or removes
//! one. A field that is marked "Not in JSON" is there for programs that use the library.
//!
//! Text that came from a root or a store is given as it is, unless its field says otherwise. Pass it through
//! [`text::escape`](crate::text::escape) before printing it on a terminal.

mod checkpoints;
mod copy;
mod create;
mod diff;
mod entry;
mod event;
mod machine;
mod nightly;
mod paths;
mod restore;
mod rewrite;
mod search;
mod setup;
mod snapshot;
mod status;
mod upkeep;
mod usage;
mod wrappers;
mod writers;

pub use checkpoints::{
    Changes, Checkpoint, CheckpointFailure, CheckpointReport, CheckpointStep, HookInfo, HookState, ProjectInfo,
    Projects, Timeline,
};
pub use copy::{CopiedHistory, CopyFailure, CopyReport, ExportReport};
pub use create::{CreatePreview, CreateReport, SeveralCreated, SourceFailure};
pub use diff::{Change, ChangeKind, Diff, History, KeyChange, Revision};
pub use entry::{EntryInfo, EntryType, FileText};
pub use event::Event;
pub use machine::{HeldSetting, PlannedSource, RecoverReport, SetupPlan, SetupReport, SignIn};
pub use nightly::{BackupReport, CheckReport, Healed, Pushed, Skipped, Step, StepFailure};
pub use paths::{KeptFile, PathReason, Unmet};
pub use restore::{Action, ExtractReport, PlannedChange, RestoreReport};
pub use rewrite::{RemoteHolding, RewriteReport, RewrittenSnapshot};
pub use search::{Cell, Excerpt, FindReport, FoundPath, GrepReport, Hit, NotSearched, Occurrence, VersionRange};
pub use setup::{
    AddedKey, AddedRemote, Explanation, InitReport, KeptKey, KeyInfo, KeyKind, ProfileInfo, ProfileText, Recovery,
    RecoveryKey, RemoteInfo, Removed, RootInfo, RotateReport, Server, SourceInfo, UpgradeReport,
};
pub use snapshot::{SnapshotDetails, SnapshotInfo, SnapshotKind, SnapshotList, SourceStep, SourceTimeline};
pub use status::{
    InstalledSchedule, Outcome, RemoteStatus, Schedule, ScheduleRemoved, Scheduler, SourceStatus, Status, StoreStatus,
};
pub use upkeep::{
    AffectedSnapshot, Collected, DamagedFile, ForgetReport, GcReport, JudgedSnapshot, RepairReport, Verified,
    VerifyReport,
};
pub use usage::{Freed, Growth, PathUsage, Usage};
pub use wrappers::{AddressDocument, ErrorDocument, Mounted, TextDocument};
pub use writers::{Finding, MaintenanceReport, ReviewReport, UnforgetReport, WritersInfo};

pub use crate::browse::{DiffRow, Line, Lines, Message, NumberedLine, Part, Speaker};
pub use crate::format::store::Trigger;
pub use crate::snapshot::KeepReason;
