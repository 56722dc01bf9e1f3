//! The steps after a failure that a front end has a command, a flag or a button for.
//!
//! The library words each one without naming any of those. A front end can put its own words in their place.

use std::fmt;
use std::path::PathBuf;

use super::text::{escape, escape_path};

/// What would mend a failure. `Display` gives the library's own words for it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Stored data is damaged.
    VerifyAndRepair,
    /// The store of checkpoints is damaged.
    RepairCheckpoints,
    /// A directory has no checkpoints.
    TakeCheckpoint,
    /// A selector matches no checkpoint.
    SeeTimeline,
    /// A verify has found damage.
    Repair,
    /// An entry of the log is lost.
    RepairLog,
    /// The store that is copied to lacks packs.
    RepairDestination,
    /// Damaged snapshots stand in the way of gc.
    RepairOrForget,
    /// gc removed what a run relied on.
    RetryAfterGc,
    /// A commit got no answer.
    CheckOutcome,
    /// Another store, or none, is at the address.
    AcceptStoreChange,
    /// The store's log is shorter than it was.
    AcceptRollback,
    /// The key does not open the store.
    CheckKey,
    /// A plain store has no keys.
    MakeEncryptedStore,
    /// The last key cannot be removed.
    AddKeyFirst,
    /// Secret paths would go to a plain remote.
    UseEncryptedRemote,
    /// `ssh` cannot be started.
    InstallSsh,
    /// Two stores hold different histories under one name.
    CopyAsOtherHost,
    /// No profile has that name.
    ListProfiles,
    /// The store has no such history.
    ListSnapshots,
    /// A selector matches no snapshot, or several.
    ListAllSnapshots {
        /// The history, as `NAME@HOST`.
        source: String,
    },
    /// A snapshot's name is taken.
    ChooseAnotherName,
    /// The snapshot lacks the path.
    SeeHistory,
    /// The snapshot lacks a path that is to be restored.
    SeeContentsAndHistory,
    /// A database never held still.
    ReachDatabaseInside,
    /// An archive lacks its end mark.
    ImportWhatIsThere,
    /// A directory that a restore would change cannot be read.
    MakeReadableOrNarrow,
    /// A file that a restore would replace cannot be read.
    MakeReadableOrSkipUndo,
    /// The snapshot has only some of the paths that go together.
    ChooseOtherPaths,
    /// A restore would replace a mount point.
    UnmountOrExtract,
    /// A restore would change two filesystems.
    RestoreMountFirst {
        /// The mount point's path in the root.
        mount: PathBuf,
    },
    /// The safety snapshot failed.
    SkipSafetySnapshot,
    /// A restore into a directory would overwrite something.
    ChooseNewDirectory,
    /// A restore into a directory met damage.
    AllowPartialRestore,
    /// A restore in place met damage.
    ExtractUndamaged,
    /// A live settings file is malformed.
    ReplaceBrokenSettings,
    /// A restore failed, and so did its rollback.
    RollBackLater,
    /// A root holds an unfinished restore that this user has no journal of.
    RollBackAsOtherUser,
    /// The config has no such source.
    AddSource {
        /// The name in question.
        name: String,
    },
    /// The config has no sources.
    AddSources,
    /// The name that a directory would get is taken.
    AddSourceUnderOwnName {
        /// The directory.
        dir: PathBuf,
    },
    /// A directory has the name of a profile whose root lies inside it.
    SaveProfileRoot {
        /// The name in question.
        name: String,
        /// The profile's usual root.
        root: PathBuf,
    },
    /// A source's name is taken.
    RemoveSourceFirst {
        /// The name in question.
        name: String,
    },
    /// There is no such source to remove.
    ListSources,
    /// A manifest would be overwritten.
    UseExistingManifest,
    /// A root behind a command is not an absolute path.
    GiveRootInside,
    /// The config has no such remote.
    AddRemote {
        /// The name in question.
        name: String,
    },
    /// A remote's name is taken.
    RemoveRemoteFirst {
        /// The name in question.
        name: String,
    },
    /// There is no store for a remote to join.
    CreateRemote,
    /// There is a store where a remote was to make one.
    JoinRemote,
    /// A remote is the store in use.
    NameOtherStore,
    /// An encrypted store was given no key.
    GiveKey,
    /// There is no key to add.
    GiveNewKey,
    /// An id matches no key, or several.
    ListKeys,
    /// A key was given for a store that is not encrypted.
    InitEncrypted,
    /// The default store has not been made yet.
    SaveSomethingFirst,
    /// There is no store at the address.
    InitStore {
        /// The store's address.
        address: String,
    },
    /// A root has become empty.
    AllowEmpty,
    /// A path cannot be read.
    AllowPartialSnapshot,
    /// The rules keep nothing of what is imported.
    StripComponents,
    /// This machine has no root for a snapshot.
    SayWhereItBelongs {
        /// The name in question.
        name: String,
        /// The snapshot's history, as `NAME@HOST`.
        history: String,
    },
    /// The source to restore into is another host's.
    ChooseLocalSource,
    /// There is no safety snapshot.
    NothingToUndo,
    /// There is neither a selector nor a policy.
    SayWhatToForget,
    /// The path is not a regular file.
    SeeContents,
    /// No snapshot holds the path.
    SeeContentsAndRules,
    /// A file cannot be given as text.
    ReadBytes,
    /// Export does not write that compression.
    ChooseArchiveName,
    /// Packs are missing from the store that a snapshot is saved in.
    FindAffected,
    /// A database that never held still was left as a gap.
    ReachRootInside,
    /// There is no `crontab` command.
    InstallCron,
    /// systemd or launchd did not take the job.
    UseCron,
    /// Another nightly job is running.
    SeeStatus,
    /// A store of format 1 cannot hold what was asked for.
    UpgradeStore,
    /// Neither copy of a store's config can be read.
    RepairConfig,
    /// A rotation would shut out keys that were not accounted for.
    KeepOrDropKeys,
    /// The master key has been replaced, and some files are still sealed under the old one.
    FinishRotation,
    /// A recovery was given no store.
    NameStoreToRecoverFrom,
    /// A snapshot has far less than an earlier one.
    RecoverEarlier {
        /// The source.
        name: String,
        /// When the earlier one was made.
        time: String,
    },
    /// A setting from a store has not been approved.
    ApproveSetting {
        /// Its key in the config.
        key: String,
    },
    /// A store has the snapshots of several machines.
    ChooseHost,
    /// A remote has the snapshots that the main store lacks.
    RestoreFromRemote {
        /// The remote.
        remote: String,
        /// The source.
        source: String,
    },
    /// A plain directory has the name of a profile.
    NameProfile {
        /// The profile.
        name: String,
    },
    /// The home that a snapshot was made in is not known.
    RelocateByHand,
    /// A snapshot was made in another home.
    Relocate,
    /// A stream had no bytes.
    AllowEmptyStream,
    /// What is to be saved is a pipe or a device.
    SaveStream,
    /// A source has hooks, and they were not asked for.
    RunHooks,
    /// A store that has been used is not at its address.
    AttachStore,
    /// The place has no atomic create.
    HaveOneWriter,
    /// Another machine is, or has acted as, the single writer.
    TakeOver,
    /// An append-only store has changes that wait for its user.
    Review,
    /// A client cannot remove anything from an append-only store.
    UseTrustedMachine,
    /// A store with a single writer cannot be append-only.
    ShareFirst,
    /// A selector matches no forgotten snapshot.
    ListForgotten,
    /// A store is not append-only, or has no trusted machine.
    TrustAMachine,
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self {
            Self::VerifyAndRepair => {
                "verifying the store shows what is affected, and repairing it mends what can be mended"
            }
            Self::Repair => "a repair mends what it can, and can fetch the rest from another store",
            Self::RepairLog => "repair the store; until then it can be read but not changed",
            Self::RepairDestination => "repair that store, fetching from a sound one",
            Self::RepairOrForget => {
                "verifying the store names the snapshots; repair them from another store, or forget them"
            }
            Self::RetryAfterGc => "try again when no gc is running",
            Self::CheckOutcome => "nothing was deleted; the list of snapshots shows the outcome once the store answers",
            Self::AcceptStoreChange => {
                "check that the right disk is mounted; if the change is expected, accept it once"
            }
            Self::AcceptRollback => {
                "check that the right disk is mounted; a repair that accepts the change takes the store as it \
                 is"
            }
            Self::CheckKey => "check the key file, the password or the password command",
            Self::MakeEncryptedStore => "make an encrypted store, and push to it",
            Self::AddKeyFirst => "add another key first",
            Self::UseEncryptedRemote => "use an encrypted store",
            Self::InstallSsh => "install OpenSSH's client, or set another ssh command",
            Self::CopyAsOtherHost => "nothing was changed; copy this history under another host's label",
            Self::ListProfiles => "the list of profiles shows them all",
            Self::ListSnapshots => "the list of snapshots shows what there is",
            Self::ListAllSnapshots { source } => &format!("the full list of the snapshots of {source} shows them all"),
            Self::ChooseAnotherName => "choose another name",
            Self::SeeHistory => "the history of a path shows which snapshots hold it",
            Self::SeeContentsAndHistory => {
                "list the snapshot's entries, or see in the path's history which snapshots hold it"
            }
            Self::ReachDatabaseInside => {
                "stop its program or, if that runs across a mount, reach the root there with `via`"
            }
            Self::ImportWhatIsThere => "nothing was saved; a partial import takes the members that are there",
            Self::MakeReadableOrNarrow => "make it readable, or choose other paths",
            Self::MakeReadableOrSkipUndo => "make it readable; a restore without a safety snapshot replaces it unsaved",
            Self::ChooseOtherPaths => "choose another snapshot, or other paths",
            Self::UnmountOrExtract => "unmount it, or restore into another directory",
            Self::RestoreMountFirst { mount } => &format!("first restore only {}", escape_path(mount)),
            Self::SkipSafetySnapshot => "nothing was changed; a restore can be told to take no safety snapshot",
            Self::ChooseNewDirectory => "nothing is overwritten: choose a new directory, or restore in place",
            Self::AllowPartialRestore => {
                "a partial restore gets all that is undamaged, and verifying the store lists the rest"
            }
            Self::ExtractUndamaged => {
                "nothing was changed; a partial restore into another directory gets all that is undamaged"
            }
            Self::ReplaceBrokenSettings => "mend the file, or let the restore move broken settings files aside",
            Self::RollBackLater => "the next call on this source rolls the restore back",
            Self::RollBackAsOtherUser => {
                "take a snapshot of this source as the user who began that restore; \
                 if its journal is lost, move that directory out of the root and restore again"
            }
            Self::AddSource { name } => &format!("add a source named {name} first"),
            Self::AddSources => "add a source first",
            Self::AddSourceUnderOwnName { dir } => {
                &format!("add {} as a source under a name of its own", escape_path(dir))
            }
            Self::SaveProfileRoot { name, root } => &format!(
                "the profile {name} saves the state in {}; for all of it, add a source with another name",
                escape_path(root)
            ),
            Self::RemoveSourceFirst { name } => &format!("choose another name, or remove the source {name} first"),
            Self::ListSources => "the list of sources shows them all",
            Self::UseExistingManifest => "remove it, or name it as the source's manifest",
            Self::GiveRootInside => "give a path such as /sandbox/.pi/agent",
            Self::AddRemote { name } => &format!("add a remote named {name} first"),
            Self::RemoveRemoteFirst { name } => &format!("choose another name, or remove the remote {name} first"),
            Self::CreateRemote => "check the address, or have a new store made there",
            Self::JoinRemote => "join that store instead of making one",
            Self::NameOtherStore => "set the store at the other end as the one in use",
            Self::GiveKey => "give a key file, a password or a password command",
            Self::GiveNewKey => "give the new key file, password or password command",
            Self::ListKeys => "the list of keys shows them",
            Self::InitEncrypted => "initialising a new store with the key makes one that is encrypted",
            Self::SaveSomethingFirst => "create a snapshot first, or name another store",
            Self::InitStore { address } => &format!(
                "check that {} is right and that its disk is mounted, or initialise a new store there",
                escape(address)
            ),
            Self::AllowEmpty => "check that its disk is mounted, or allow an empty snapshot",
            Self::AllowPartialSnapshot => "nothing was saved; a partial snapshot saves the rest and names the gaps",
            Self::StripComponents => {
                "paths have to start at the root; an import can strip an archive's leading directories"
            }
            Self::SayWhereItBelongs { name, history } => {
                &format!("restore into a directory, or add a source named {name} with the rules of {history}")
            }
            Self::ChooseLocalSource => "restore into one of this machine's sources",
            Self::NothingToUndo => "only a restore in place, on this host and with a safety snapshot, can be undone",
            Self::SayWhatToForget => "name them, give a policy, or set `keep` in the config",
            Self::SeeContents => "the snapshot's entries show what it holds",
            Self::SeeContentsAndRules => "list a snapshot's entries, or have the source's rules explained",
            Self::ReadBytes => "read its bytes instead",
            Self::ChooseArchiveName => "end the name in .tar, .tar.zst or .tar.gz, or export to a stream",
            Self::FindAffected => "verifying the store shows which earlier ones are affected",
            Self::ReachRootInside => "if its program runs on the far side of a mount, reach the root there with `via`",
            Self::InstallCron => "install cron, or choose systemd",
            Self::UseCron => "nothing was installed; cron may do instead",
            Self::SeeStatus => "this one has done nothing; the status shows whether the sources are current",
            Self::UpgradeStore => "upgrade the store first; release 0.1 cannot use it afterwards",
            Self::RepairConfig => "repairing the store writes its config again",
            Self::KeepOrDropKeys => {
                "nothing was changed; give the secret of each key that is to stay, and drop the others"
            }
            Self::RepairCheckpoints => "repair the store of checkpoints",
            Self::TakeCheckpoint => "take a checkpoint, or install the agents' hooks",
            Self::SeeTimeline => "the timeline shows the checkpoints",
            Self::FinishRotation => "every snapshot can be read meanwhile, and the next gc finishes the work",
            Self::AttachStore => "a store has been used there: check that its disk is plugged in and mounted",
            Self::RunHooks => "a create can be told to run them",
            Self::SaveStream => "save it as a stream",
            Self::AllowEmptyStream => "nothing was saved; an empty snapshot has to be allowed",
            Self::Relocate => "a restore that relocates rewrites their paths",
            Self::RelocateByHand => "give the restore the old path and the new one",
            Self::NameProfile { name } => &format!("the profile {name} has to be asked for"),
            Self::RestoreFromRemote { remote, source } => &format!("the remote {remote} has snapshots of {source}"),
            Self::ChooseHost => "say which of them is to be recovered",
            Self::ApproveSetting { key } => &format!("approve {} if it is yours", escape(key)),
            Self::RecoverEarlier { name, time } => {
                &format!("recovering {name} as of {time} brings back the earlier one")
            }
            Self::NameStoreToRecoverFrom => "give the client the address of the store, or the name of a remote",
            Self::HaveOneWriter => "only a store with a single writer can lie there",
            Self::TakeOver => "make sure that no other machine writes there any more, then take the store over",
            Self::Review => "nothing was deleted; review them, then accept or revert them",
            Self::UseTrustedMachine => "do it on the trusted machine",
            Self::ShareFirst => "let every machine write to it first",
            Self::ListForgotten => "list the forgotten snapshots that gc has not yet taken",
            Self::TrustAMachine => "make it append-only from the machine that is to keep it",
        };
        f.write_str(words)
    }
}
