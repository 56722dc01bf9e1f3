//! Short forms of the commonest verbs, which take text and no options.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

use super::client::Client;
use super::options::{
    CreateOptions, CreateTarget, ExtractOptions, InitOptions, ListOptions, RestoreOptions, SourceOptions, SourceRules,
};
use crate::base::error::Result;
use crate::config::{StoreSpec, Stores};
use crate::format::Label;
use crate::ops;
use crate::report::{KeptFile, PathReason, SnapshotInfo, SnapshotKind, Unmet};
use crate::snapshot::SourceRef;

/// A snapshot that has a version, as the short forms give it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// It counts from 1 for each source and host.
    pub version: u64,
    /// The name that the user gave it.
    pub name: Option<String>,
    /// When it was begun.
    pub created: SystemTime,
    /// 64 hexadecimal digits, the same in every store. It works as a selector.
    pub id: String,
    /// How many entries are not directories.
    pub files: u64,
    /// The bytes in those.
    pub bytes: u64,
    /// What it added to the store.
    pub added_bytes: u64,
    /// How much of what belongs in it could not be saved. From [`Client::create`], it also counts what was saved and
    /// may be wrong, such as a file that kept changing while it was read.
    pub gaps: u64,
}

/// The outcome of a restore that succeeded, as the short forms give it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restored {
    /// The paths that are not as they were when they were saved.
    pub gaps: Vec<Gap>,
    /// If it changed a root, the selector of the safety snapshot. Restoring that one undoes it.
    pub undo: Option<String>,
    /// What the snapshot holds and the source's rules did not let the restore put back.
    pub not_restored: Vec<Gap>,
    /// Files that other programs wrote meanwhile, and where they are now.
    pub kept: Vec<KeptFile>,
    /// Why the staging directory is still in the root, if it is. The next snapshot of the source removes it.
    pub untidy: Option<String>,
}

/// A path that a restore did not put back as it was saved.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Relative to the root.
    pub path: PathBuf,
    /// Why, in words for people.
    pub reason: String,
}

/// # Short forms
///
/// A source is `NAME` or, where snapshots are only read, `NAME@HOST`. A selector is `latest`, a version such as `v3`,
/// a name or a timestamp. Warnings go to [`on_notice`](Self::on_notice).
impl Client {
    /// Makes the store, encrypted if a key is set. A key file that is absent is made.
    ///
    /// Without a key, the default store needs no `init`.
    pub fn init(&self) -> Result<()> {
        self.call().run(|context| {
            let encrypt = StoreSpec::main(context)?.key.is_some();
            ops::stores::init(context, &InitOptions { encrypt, ..InitOptions::default() })?;
            Ok(())
        })
    }

    /// Adds a source to the config. Adding the same one again changes nothing.
    ///
    /// With no profile it keeps everything, credentials too, whatever it is called.
    /// [`Call::add_source`](crate::Call::add_source) picks the profile by the name, as the command does.
    pub fn add_source(&mut self, name: &str, root: impl Into<PathBuf>, profile: Option<&str>) -> Result<()> {
        let rules = match profile {
            Some(profile) => SourceRules::Profile(profile.to_owned()),
            None => SourceRules::Everything,
        };
        let options = SourceOptions { root: Some(root.into()), rules, ..SourceOptions::default() };
        self.call().add_source(&name.parse()?, &options)?;
        Ok(())
    }

    /// Saves a source, all or nothing. All of it was saved if [`Snapshot::gaps`] is zero.
    pub fn create(&self, source: &str) -> Result<Snapshot> {
        let target = CreateTarget::Source(source.parse::<Label>()?.into());
        let created = self.call().create(&target, &CreateOptions::default())?;
        let mut snapshot = Snapshot::of(&created.snapshot).expect("a create gives a version");
        if !created.is_complete() {
            snapshot.gaps = (snapshot.gaps + created.doubtful.len() as u64).max(1);
        }
        Ok(snapshot)
    }

    /// A source's snapshots that have a version, oldest first.
    pub fn list(&self, source: &str) -> Result<Vec<Snapshot>> {
        let source: SourceRef = source.parse()?;
        self.call().run(|context| {
            let listed =
                ops::list::list(context, &ListOptions { source: Some(source.clone()), ..ListOptions::default() })?
                    .snapshots;
            // The result does not say whose each snapshot is, so several hosts' are refused as ambiguous.
            if listed.iter().any(|snapshot| snapshot.host != listed[0].host) {
                ops::choose::choose_history(context, &Stores::new(context).main()?, &source)?;
            }
            Ok(listed.iter().filter_map(Snapshot::of).collect())
        })
    }

    /// Restores into a directory, overwriting nothing.
    pub fn restore_to(&self, source: &str, selector: &str, to: impl AsRef<Path>) -> Result<Restored> {
        let options = ExtractOptions::default();
        let report = self.call().restore_to(&source.parse()?, &selector.parse()?, to.as_ref(), &options)?;
        Ok(Restored { gaps: Gap::list(&report.gaps, &report.unmet), ..Restored::default() })
    }

    /// Restores a source of the config in place, all or nothing, after taking a safety snapshot.
    pub fn restore(&self, source: &str, selector: &str) -> Result<Restored> {
        let source: SourceRef = source.parse()?;
        let options = RestoreOptions { into: Some(source.name.clone().into()), ..RestoreOptions::default() };
        let report = self.call().restore(&source, &selector.parse()?, &options, |_| Ok(()))?;
        Ok(Restored {
            gaps: Gap::list(&report.gaps, &report.unmet),
            undo: report.undo,
            not_restored: Gap::list(&report.not_restored, &[]),
            kept: report.kept,
            untidy: report.untidy.map(|error| error.to_string()),
        })
    }
}

impl Snapshot {
    fn of(info: &SnapshotInfo) -> Option<Self> {
        if info.kind != SnapshotKind::Snapshot {
            return None;
        }
        Some(Self {
            version: info.version?,
            name: info.name.as_ref().map(ToString::to_string),
            created: system_time(info.created),
            id: info.id.clone(),
            files: info.files,
            bytes: info.bytes,
            added_bytes: info.added_bytes,
            gaps: info.gaps,
        })
    }
}

fn system_time(time: Timestamp) -> SystemTime {
    let since = time.as_duration();
    if since.is_negative() { UNIX_EPOCH - since.unsigned_abs() } else { UNIX_EPOCH + since.unsigned_abs() }
}

impl Gap {
    fn list(paths: &[PathReason], unmet: &[Unmet]) -> Vec<Self> {
        let reasons =
            paths.iter().map(|one| (&one.path, &one.reason)).chain(unmet.iter().map(|one| (&one.path, &one.what)));
        reasons.map(|(path, reason)| Self { path: path.to_path().into_owned(), reason: reason.clone() }).collect()
    }
}
