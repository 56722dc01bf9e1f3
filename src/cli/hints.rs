//! Each remedy in the command's own terms: which command to run, or which flag to pass.

use snapkeep::Remedy;
use snapkeep::text::{escape_path, shell_word};

pub(crate) fn in_words(remedy: &Remedy) -> String {
    let words = match remedy {
        Remedy::VerifyAndRepair => "`snapkeep verify` shows what is affected, and `snapkeep repair` mends what it can",
        Remedy::Repair => "`snapkeep repair` mends what it can, and with --from fetches the rest",
        Remedy::RepairLog => "run `snapkeep repair`; until then the store can be read but not changed",
        Remedy::RepairDestination => "run `snapkeep repair` with that store as --store, and a sound one as --from",
        Remedy::RepairOrForget => {
            "`snapkeep verify` names the snapshots; mend them with `snapkeep repair --from STORE`, or \
                 forget them"
        }
        Remedy::RetryAfterGc => "try again when no `snapkeep gc` is running",
        Remedy::CheckOutcome => {
            "nothing was deleted; `snapkeep snapshot list` shows the outcome once the store answers"
        }
        Remedy::AcceptStoreChange => {
            "check that the right disk is mounted; if the change is expected, run this once with \
                 --accept-store-change"
        }
        Remedy::AcceptRollback => {
            "check that the right disk is mounted; `snapkeep repair --accept-store-change` takes the store \
                 as it is, and salvages the snapshots of lost entries; for an append-only store, give that flag to \
                 `snapkeep store review`"
        }
        Remedy::CheckKey => "check --key-file, --password-command or SNAPKEEP_PASSWORD",
        Remedy::MakeEncryptedStore => {
            "make an encrypted one with `snapkeep init --encrypt --store PATH`, and push to it"
        }
        Remedy::AddKeyFirst => "add another first, with `snapkeep key add`",
        Remedy::UseEncryptedRemote => "use an encrypted store: `snapkeep remote add NAME STORE --create` makes one",
        Remedy::InstallSsh => "install OpenSSH's client, or name one with --ssh-command",
        Remedy::CopyAsOtherHost => "nothing was changed; `--as-host LABEL` files this one under another host",
        Remedy::ListProfiles => "`snapkeep profile list` shows them all",
        Remedy::ListSnapshots => "`snapkeep snapshot list` shows what there is",
        Remedy::ListAllSnapshots { source } => &format!("`snapkeep snapshot list {source} --all` shows them all"),
        Remedy::ChooseAnotherName => "choose another --name",
        Remedy::SeeHistory => "`snapkeep history` shows which snapshots hold a path",
        Remedy::SeeContentsAndHistory => {
            "`snapkeep ls` shows what a snapshot holds, and `snapkeep history` which ones hold a path"
        }
        Remedy::ReachDatabaseInside => "stop its program, or reach the root with --via if that runs across a mount",
        Remedy::ImportWhatIsThere => "nothing was saved; --allow-partial imports the members that are there",
        Remedy::MakeReadableOrNarrow => "make it readable, or choose other paths with --path",
        Remedy::MakeReadableOrSkipUndo => "make it readable; --no-undo replaces it without saving it first",
        Remedy::ChooseOtherPaths => "choose another snapshot, or other paths with --path",
        Remedy::UnmountOrExtract => "unmount it, or restore into another directory with --to",
        Remedy::RestoreMountFirst { mount } => &format!(
            "restore what is on that filesystem first, with `--path {}`",
            shell_word(mount.as_os_str().as_encoded_bytes())
        ),
        Remedy::SkipSafetySnapshot => "nothing was changed; --no-undo restores without one",
        Remedy::ChooseNewDirectory => {
            "--to never overwrites: choose a new directory, or leave it out to restore in place"
        }
        Remedy::AllowPartialRestore => {
            "--allow-partial restores all that is undamaged; `snapkeep verify` lists the rest"
        }
        Remedy::ExtractUndamaged => "nothing was changed; `--to DIR --allow-partial` gets all that is undamaged",
        Remedy::ReplaceBrokenSettings => "mend the file, or let --replace-broken move it aside",
        Remedy::RollBackLater => "the next snapshot or restore of this source rolls the restore back",
        Remedy::RollBackAsOtherUser => {
            "run `snapkeep snapshot list` on this source as the user who began that restore; \
             if its journal is lost, move that directory out of the root and restore again"
        }
        Remedy::AddSource { name } => &format!("add it with `snapkeep source add {name} DIR`"),
        Remedy::AddSources => {
            "add them with `snapkeep setup`, `snapkeep source add --detect` or `snapkeep source add NAME DIR`"
        }
        Remedy::AddSourceUnderOwnName { dir } => &format!(
            "give this one a name of its own with `snapkeep source add NAME {}`",
            shell_word(dir.as_os_str().as_encoded_bytes())
        ),
        Remedy::SaveProfileRoot { name, root } => &format!(
            "`snapkeep snapshot create {name}` saves the state in {}; for all of it, use `snapkeep source \
                 add` with another name",
            escape_path(root)
        ),
        Remedy::RemoveSourceFirst { name } => {
            &format!("choose another name, or run `snapkeep source remove {name}` first")
        }
        Remedy::ListSources => "`snapkeep source list` shows them all",
        Remedy::UseExistingManifest => "remove it, or use it with --manifest",
        Remedy::GiveRootInside => "as in `snapkeep source add pi /sandbox/.pi/agent --via 'ssh box'`",
        Remedy::AddRemote { name } => &format!("add it with `snapkeep remote add {name} STORE`"),
        Remedy::RemoveRemoteFirst { name } => {
            &format!("choose another name, or first run `snapkeep remote remove {name}`")
        }
        Remedy::CreateRemote => "check the address; --create makes a new store there",
        Remedy::JoinRemote => "without --create, `remote add` joins it",
        Remedy::NameOtherStore => "name the store at the other end with --store",
        Remedy::GiveKey => "pass --key-file or --password-command, or set SNAPKEEP_PASSWORD",
        Remedy::GiveNewKey => "pass --new-key-file or --new-password-command, or set SNAPKEEP_NEW_PASSWORD",
        Remedy::ListKeys => "`snapkeep key list` shows them",
        Remedy::InitEncrypted => "`snapkeep init --encrypt` makes one that is",
        Remedy::SaveSomethingFirst => "run `snapkeep snapshot create DIR`, or name another store with --store",
        Remedy::InitStore { address } => &format!(
            "check the address, and that its disk is mounted; `snapkeep init --store {}` makes a new store",
            shell_word(address)
        ),
        Remedy::AllowEmpty => "check that its disk is mounted, or pass --allow-empty",
        Remedy::AllowPartialSnapshot => "nothing was saved; --allow-partial saves the rest and names the gaps",
        Remedy::StripComponents => {
            "paths have to start at the root; --strip-components drops an archive's leading directories"
        }
        Remedy::SayWhereItBelongs { name, history } => {
            &format!("use --to DIR, or say where it belongs with `snapkeep source add {name} DIR --from {history}`")
        }
        Remedy::ChooseLocalSource => "--into takes a source from `snapkeep source list`",
        Remedy::NothingToUndo => "only a restore in place, on this host and without --no-undo, can be undone",
        Remedy::SayWhatToForget => "name them, pass --keep-daily or the like, or set `keep` in the config",
        Remedy::SeeContents => "`snapkeep ls -l` shows what a snapshot holds",
        Remedy::SeeContentsAndRules => {
            "`snapkeep ls` shows what a snapshot holds, and `snapkeep source explain` what is left out"
        }
        Remedy::ReadBytes => "leave out --json to get the bytes themselves",
        Remedy::ChooseArchiveName => {
            "end the name in .tar, .tar.zst or .tar.gz, or pipe `--output -` through another tool"
        }
        Remedy::FindAffected => "`snapkeep verify` shows which earlier ones are affected",
        Remedy::ReachRootInside => "if its program runs on the far side of a mount, reach the root there with --via",
        Remedy::InstallCron => "install cron, or use --systemd",
        Remedy::UseCron => "nothing was installed; --cron uses the crontab instead",
        Remedy::SeeStatus => "this one has done nothing; `snapkeep status` shows whether the sources are current",
        Remedy::UpgradeStore => "run `snapkeep upgrade` on that store; release 0.1 cannot use it afterwards",
        Remedy::RepairConfig => "`snapkeep repair` writes the store's config again",
        Remedy::KeepOrDropKeys => {
            "nothing was changed; keep each with --keep-key-file or --keep-password-command, or give it up with --drop ID"
        }
        Remedy::RepairCheckpoints => "run `snapkeep repair --checkpoints`",
        Remedy::TakeCheckpoint => "`snapkeep checkpoint` takes one, and `snapkeep hook install` has your agents do so",
        Remedy::SeeTimeline => "`snapkeep timeline` shows the checkpoints",
        Remedy::FinishRotation => "every snapshot can be read meanwhile, and `snapkeep gc` finishes the work",
        Remedy::RunHooks => "--hooks runs them",
        Remedy::SaveStream => "--stdin and --stdin-command save a stream",
        Remedy::AllowEmptyStream => "nothing was saved; --allow-empty accepts that",
        Remedy::Relocate => "--relocate rewrites their paths",
        Remedy::RelocateByHand => "name the old one, as in `--relocate /home/ann=~`",
        Remedy::NameProfile { name } => &format!("`--profile {name}` would apply the profile"),
        Remedy::RestoreFromRemote { remote, source } => &format!(
            "the remote {remote} has snapshots of {source}: add `--store {remote}`, or bring back every source with \
             `snapkeep recover --store {remote}`"
        ),
        Remedy::ChooseHost => "name one with --from-host",
        Remedy::ApproveSetting { key } => {
            &format!("if it is yours, recover that source again with `--approve {}`", shell_word(key))
        }
        Remedy::RecoverEarlier { name, time } => {
            &format!("to have the earlier one, first recover with `{name} --as-of {time}`, and then the others by name")
        }
        Remedy::NameStoreToRecoverFrom => "name it with --store, and its key with --key-file",
        Remedy::HaveOneWriter => {
            "several machines cannot commit safely there; make the store with --single-writer, or give \
             an existing one a single writer with `snapkeep store take-over`"
        }
        Remedy::TakeOver => {
            "once no other machine writes there, `snapkeep store take-over --store STORE` makes this \
             one the writer"
        }
        Remedy::Review => {
            "nothing was deleted; `snapkeep store review --store STORE` shows them, and can --accept \
             or --revert them"
        }
        Remedy::UseTrustedMachine => {
            "do it there; `snapkeep store append-only` makes a machine that may delete the trusted one"
        }
        Remedy::ShareFirst => "`snapkeep store share` lets every machine write, if the place has an atomic create",
        Remedy::ListForgotten => "`snapkeep snapshot list --forgotten` shows what gc has not yet taken",
        Remedy::TrustAMachine => "run `snapkeep store append-only` on the machine that is to keep it",
        _ => &remedy.to_string(),
    };
    words.to_owned()
}
